//! Parsers for the values of flags. clap names the flag and the value in each error.

use crate::{model::IntOrPercent, rollout::Code};

pub fn positive(text: &str) -> Result<IntOrPercent, String> {
    text.parse().and_then(
        |amount: IntOrPercent| if amount.of(1) > 0 { Ok(amount) } else { Err("it must be above 0".into()) },
    )
}

pub fn image(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(container, image)| !container.is_empty() && !image.is_empty());
    let parts = parts.filter(|_| !text.contains(char::is_whitespace));
    parts
        .map(|(container, image)| (container.into(), image.into()))
        .ok_or("write it as CONTAINER=IMAGE".into())
}

pub fn namespace(text: &str) -> Result<String, String> {
    let is_label =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if is_label {
        Ok(text.into())
    } else {
        Err("a namespace has lower-case letters, digits and dashes".into())
    }
}

pub fn code(text: &str) -> Result<Code, String> {
    text.parse().map_err(|_| "no finding has that code; the plan prints each one in [brackets]".into())
}
