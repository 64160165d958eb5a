//! Parsers for the values of flags. clap names the flag and the value in each error.

pub use crate::model::text::{parse_namespace as namespace, parse_positive as positive};
use crate::rollout::Code;

pub fn image(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(container, image)| !container.is_empty() && !image.is_empty());
    let parts = parts.filter(|_| !text.contains(char::is_whitespace));
    parts
        .map(|(container, image)| (container.into(), image.into()))
        .ok_or("write it as CONTAINER=IMAGE".into())
}

pub fn code(text: &str) -> Result<Code, String> {
    text.parse().map_err(|_| "no finding has that code; the plan prints each one in [brackets]".into())
}
