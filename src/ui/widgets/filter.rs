//! What `/` keeps: rows that hold every word, and none of the words that begin with `!`.

use crate::ui::{
    styled_text::{StyledText, strong},
    theme::Role,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    text: String,
}

impl Filter {
    pub fn new(text: &str) -> Self {
        Self { text: text.trim().to_owned() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn caption(&self, shown: usize, all: usize) -> StyledText {
        if self.is_empty() {
            StyledText::default()
        } else {
            strong(Role::Mark, format!("/{}", self.text)).muted(format!(" {shown} of {all}"))
        }
    }

    pub fn keeps<'a>(&self, fields: impl IntoIterator<Item = &'a str> + Clone) -> bool {
        let found = |word: &str| fields.clone().into_iter().any(|field| holds(field, word));
        self.text.split_whitespace().all(|word| match word.strip_prefix('!') {
            Some(unwanted) => unwanted.is_empty() || !found(unwanted),
            None => found(word),
        })
    }
}

fn holds(field: &str, word: &str) -> bool {
    field.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_must_match_some_field_in_any_case() {
        let keeps = |text| Filter::new(text).keeps(["node-07", "zone-a", "CrashLoopBackOff"]);
        assert_eq!(["", "07 crash", "!zone-b", "!"].map(keeps), [true; 4]);
        assert_eq!(["08", "07 zone-b", "!crash"].map(keeps), [false; 3]);
    }
}
