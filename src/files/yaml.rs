//! YAML and JSON, as kubectl reads them.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_saphyr::{Budget, DuplicateKeyPolicy, Options, budget::BudgetBreach};

use super::Error;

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
        Err(error) => Err(Error::new(path, cause(&error))),
    }
}

/// The parser's message, which has the line and column. Its own for a limit is a `Debug` dump.
fn cause(error: &serde_saphyr::Error) -> String {
    match error {
        serde_saphyr::Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            format!("nested more than {MAX_DEPTH} levels deep")
        }
        serde_saphyr::Error::Budget { .. } => "holds too many values; check that it is the right file".into(),
        _ => error.to_string(),
    }
}
