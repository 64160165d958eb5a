//! Why Helm failed. Its words may quote a Secret, so the only way to them hides those.

use super::Secrets;
use crate::model::text;

const LONGEST_QUOTE: usize = 1200;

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
        format!("Helm says: {}", text::shortened(&text::printable(&error), LONGEST_QUOTE))
    }
}
