//! Why Helm failed. Its words may quote a Secret, so the only way to them hides those.

use super::Secrets;
use crate::model::text;

/// How much is quoted from each end.
const HEAD: usize = 300;
const TAIL: usize = 500;

/// No `Debug` or `Display`.
pub enum Complaint {
    Helms(String),
    Ours(String),
}

impl From<String> for Complaint {
    fn from(cause: String) -> Self {
        Self::Ours(cause)
    }
}

impl Complaint {
    pub fn without(self, secrets: &Secrets) -> String {
        let printed = match self {
            Self::Helms(printed) => secrets.hide_in(&printed),
            Self::Ours(cause) => return secrets.hide_in(&cause),
        };
        let error = printed.split_once("Error: ").map_or(printed.as_str(), |(_, error)| error);
        let error = error.split_whitespace().collect::<Vec<_>>().join(" ");
        // A refused patch is quoted whole, with the cause after it.
        let error = text::printable(&error);
        let (head, rest) = error.split_at(error.floor_char_boundary(HEAD));
        let tail = &rest[rest.floor_char_boundary(rest.len().saturating_sub(TAIL))..];
        format!("Helm says: {head}{}{tail}", if tail.len() < rest.len() { " … " } else { "" })
    }
}
