//! The values that must reach no screen, journal or log.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::Manifest;
use crate::kinds::release::HelmArguments;

pub const HIDDEN: &str = "(hidden)";
/// Hiding a shorter value wherever it occurs would hide ordinary words too.
const SHORTEST: usize = 6;
const TELLING_WORDS: [&str; 6] = ["pass", "secret", "token", "key", "credential", "auth"];

/// No `Debug`.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// The values of its Secrets, both as they are stored and as they are meant.
    pub fn and_those_in(mut self, manifest: &Manifest) -> Self {
        for (_, secret) in manifest.objects().filter(|(member, _)| member.kind == "Secret") {
            let values = |field: &str| {
                secret[field].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str())
            };
            let decoded = values("data")
                .filter_map(|value| String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok());
            self.0.extend(decoded.chain(values("stringData").map(String::from)).flat_map(spellings));
            self.0.extend(values("data").map(String::from));
        }
        self.tidied()
    }

    /// The values of `--set` and its like, and of a login for the chart's repository.
    pub fn and_those_given(self, arguments: &HelmArguments) -> Self {
        self.and_given(arguments, |_| true)
    }

    /// Those whose keys sound secret. The others are what a diff is there to show.
    pub fn and_passwords_given(self, arguments: &HelmArguments) -> Self {
        self.and_given(arguments, |key| TELLING_WORDS.iter().any(|word| key.to_lowercase().contains(word)))
    }

    fn and_given(mut self, HelmArguments(words): &HelmArguments, is_secret: impl Fn(&str) -> bool) -> Self {
        for (before, word) in std::iter::once(&String::new()).chain(words).zip(words) {
            let inline = word.split_once('=').filter(|(flag, _)| flag.starts_with("--"));
            match inline.unwrap_or((if before.contains('=') { "" } else { before }, word)) {
                ("--password", password) => self.0.push(password.into()),
                (flag, pairs) if flag.starts_with("--set") => {
                    let mut key = "";
                    // A part with no key is more of the value before it, or a mistake that Helm will quote.
                    for part in pairs.split(',') {
                        let value;
                        (key, value) = part.split_once('=').unwrap_or((key, part));
                        self.0.extend(
                            spellings(value.trim_matches(['{', '}', '"', '\\']).into())
                                .into_iter()
                                .filter(|_| is_secret(key)),
                        );
                    }
                }
                _ => {}
            }
        }
        self.tidied()
    }

    /// Longest first, so that no part of one is left when another that it holds is hidden.
    fn tidied(mut self) -> Self {
        self.0.retain(|value| value.trim().len() >= SHORTEST);
        self.0.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.0.dedup();
        self
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, value| text.replace(value.trim(), HIDDEN))
    }

    pub fn hide_within(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide_in(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_within(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_within(field)),
            _ => {}
        }
    }
}

/// An error quotes a value as JSON, and sometimes quotes that again.
fn spellings(value: String) -> [String; 4] {
    let escaped = |text: &str| Value::from(text).to_string().trim_matches('"').to_owned();
    [STANDARD.encode(&value), escaped(&escaped(&value)), escaped(&value), value]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_wherever_it_was_given_and_however_it_is_spelled() {
        let line =
            "chart --set db.password=hunter22,mode=native --set-string=a=opensesame --password swordfish";
        let arguments = HelmArguments(line.split(' ').map(String::from).collect());
        let text = "hunter22 aHVudGVyMjI= native opensesame swordfish chart";
        let all = Secrets::default().and_those_given(&arguments).hide_in(text);
        assert_eq!(all, format!("{} chart", [HIDDEN; 5].join(" ")));
        let some = Secrets::default().and_passwords_given(&arguments).hide_in(text);
        assert_eq!(some, format!("{HIDDEN} {HIDDEN} native opensesame {HIDDEN} chart"));
    }
}
