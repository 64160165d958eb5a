//! rollgate's own theme format.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, de::IgnoredAny};
use strum::VariantNames;
use toml::{Spanned, Value};

use super::{Role, Theme, catalog, parse_color};
use crate::model::text;

const VERSION: i64 = 1;

/// Read first: a later format has keys that this one lacks, and its version makes the clearer error.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    base: Option<Spanned<String>>,
    #[serde(default)]
    colors: BTreeMap<Spanned<String>, Value>,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ThemeError {
    line: usize,
    cause: String,
}

/// Reads a theme. What it leaves out comes from its `base`, or else from `fallback`.
pub fn parse(source: &str, fallback: Theme) -> Result<Theme, ThemeError> {
    let line_of = |span: Range<usize>| source.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
    let mistake = |span, cause| ThemeError { line: line_of(span) + 1, cause };
    let invalid = |error: toml::de::Error| {
        let span = error.span().unwrap_or_default();
        let quoted = source.lines().nth(line_of(span.clone())).unwrap_or_default().trim();
        mistake(span, format!("{}, in `{}`", error.message(), crate::ui::fit::end(quoted, 60)))
    };
    match toml::from_str::<Versioned>(source).map_err(invalid)?.version {
        None => return Err(mistake(0..0, format!("`version` is missing; begin with `version = {VERSION}`"))),
        Some(found) if found.get_ref().as_integer() != Some(VERSION) => {
            let cause =
                format!("`version` is {}; this rollgate reads `version = {VERSION}`", found.get_ref());
            return Err(mistake(found.span(), cause));
        }
        Some(_) => {}
    }
    let file: ThemeFile = toml::from_str(source).map_err(invalid)?;
    let mut theme = match file.base {
        None => fallback,
        Some(base) => catalog::built_in(base.get_ref()).ok_or_else(|| {
            let known = catalog::built_in_names().collect::<Vec<_>>().join(", ");
            mistake(base.span(), format!("`base` is {:?}, which is not one of {known}", base.get_ref()))
        })?,
    };
    for (key, value) in &file.colors {
        let name = key.get_ref();
        let role: Role = name.parse().map_err(|_| {
            let near = text::near(name, Role::VARIANTS.iter().copied()).join(", ");
            mistake(key.span(), format!("there is no `colors.{name}`; did you mean {near}?"))
        })?;
        let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let color = parse_color(&written).ok_or_else(|| {
            let forms = r##""#rrggbb", a name such as "red", 0 to 255, or "default""##;
            mistake(key.span(), format!("`colors.{name}` is {value}, which is no colour; write {forms}"))
        })?;
        theme.set(role, color);
    }
    Ok(theme)
}
