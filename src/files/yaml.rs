//! YAML and JSON, as kubectl reads them.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Location, Options, budget::BudgetBreach};

use super::Error;
use crate::model::text;

const MAX_DEPTH: usize = 64;

/// The documents of `text` that are not empty. `path` is for errors, which never quote a line:
/// it may hold a token.
pub fn parse_yaml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<Vec<T>, Error> {
    parse(path, text, DuplicateKeyPolicy::LastWins)
}

/// For a file of rollgate's own, where a key that is given twice would lose what the first one said.
pub fn parse_strict_yaml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<Vec<T>, Error> {
    parse(path, text, DuplicateKeyPolicy::Error)
}

fn parse<T: DeserializeOwned>(
    path: &Path,
    text: &str,
    duplicates: DuplicateKeyPolicy,
) -> Result<Vec<T>, Error> {
    let mut budget = Budget::default();
    budget.max_depth = MAX_DEPTH;
    let mut options = Options::default();
    options.budget = Some(budget);
    options.with_snippet = false;
    options.duplicate_keys = duplicates;
    // As in `defaultMode: 0644`.
    options.legacy_octal_numbers = true;
    match serde_saphyr::from_multiple_with_options::<Option<T>>(text, options) {
        Ok(documents) => Ok(documents.into_iter().flatten().collect()),
        Err(serde_saphyr::Error::SerdeUnknownField { field, expected, location }) => {
            let way_out = match text::nearest(&field, expected.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the keys here are {}", expected.join(", ")),
            };
            let cause = format!("unknown field `{}`; {way_out}", text::shortened(&field, 60));
            Err(Error::new(path, cause).at(Some(location.line())))
        }
        Err(error) => {
            let key = error
                .location()
                .filter(|_| matches!(duplicates, DuplicateKeyPolicy::Error))
                .and_then(|at| key_before(text, at));
            Err(Error::new(
                path,
                format!("{}{}", key.map(|key| format!("{key}: ")).unwrap_or_default(), cause(&error)),
            ))
        }
    }
}

/// The key whose value begins there, if that is on the same line.
fn key_before(text: &str, at: Location) -> Option<String> {
    let line = text.lines().nth(usize::try_from(at.line()).ok()?.checked_sub(1)?)?;
    let before: String = line.chars().take(usize::try_from(at.column()).ok()?.checked_sub(1)?).collect();
    let key = before.trim_end().strip_suffix(':')?.rsplit([' ', '{', ',']).next()?;
    key.chars().all(|c| c.is_ascii_alphabetic() || c == '-').then(|| key.to_owned())
}

/// The parser's message, which has the line and column. Its own for a limit is a `Debug` dump.
fn cause(error: &serde_saphyr::Error) -> String {
    match error {
        serde_saphyr::Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested more than {MAX_DEPTH} levels deep")
        }
        serde_saphyr::Error::Budget { .. } => "holds too many values; check that it is the right file".into(),
        _ => error
            .to_string()
            .replace("mapping start", "a map such as {name: value}")
            .replace("sequence start", "a list such as [a, b]"),
    }
}
