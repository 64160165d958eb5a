//! `config.toml`: defaults for every context, and for some by name.

use std::{collections::BTreeMap, path::Path};

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, de::Error as _};
use toml::Spanned;

use super::{Error, PrometheusConfig, config_dir, line_of, read_text, window::WindowDocument};
use crate::model::{IntOrPercent, RecurringWindow, text::parse_duration};

const VERSION: i64 = 1;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Defaults {
    pub readonly: bool,
    pub soak: Option<SignedDuration>,
    pub width: Option<IntOrPercent>,
    /// Marks the context in the console's header.
    pub colour: Option<String>,
    pub theme: Option<String>,
    pub ascii: bool,
    pub prometheus: PrometheusConfig,
    pub window: Option<RecurringWindow>,
}

#[derive(Clone, Debug, Default)]
pub struct Config(Table);

/// The top of the file, or one context's table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Table {
    version: Option<i64>,
    #[serde(alias = "read-only", alias = "read_only")]
    readonly: Option<bool>,
    #[serde(deserialize_with = "soak")]
    soak: Option<SignedDuration>,
    #[serde(deserialize_with = "width")]
    width: Option<IntOrPercent>,
    #[serde(alias = "color")]
    colour: Option<String>,
    theme: Option<String>,
    ascii: Option<bool>,
    prometheus: Option<PrometheusConfig>,
    #[serde(deserialize_with = "window")]
    window: Option<RecurringWindow>,
    contexts: BTreeMap<Spanned<String>, Table>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<i64>>,
}

impl Config {
    /// No file means no defaults.
    pub fn load() -> Result<Self, Error> {
        let Some(path) = config_dir().map(|folder| folder.join("config.toml")) else {
            return Ok(Self::default());
        };
        match read_text(&path) {
            Err(error) if error.is_missing() => Ok(Self::default()),
            text => Self::parse(&path, &text?),
        }
    }

    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str, offset: Option<usize>| {
            Error::new(path, cause).at(offset.map(|offset| line_of(text.as_bytes(), offset)))
        };
        let invalid = |error: toml::de::Error| {
            let offset = error.span().map(|span| span.start);
            let line =
                offset.and_then(|offset| text.lines().nth(line_of(text.as_bytes(), offset) as usize - 1));
            // Prometheus's headers may hold a login.
            let line = line.filter(|_| !text.contains("prometheus"));
            let quote = line.map(|line| format!(", in `{:.60}`", line.trim())).unwrap_or_default();
            refuse(&format!("{}{quote}", error.message()), offset)
        };
        // A later version has keys that this one lacks, and its version makes the clearer error.
        let Versioned { version } = toml::from_str(text).map_err(invalid)?;
        if let Some(version) = version.filter(|version| *version.get_ref() != VERSION) {
            let cause = format!("this rollgate reads version {VERSION}, not {version}; upgrade rollgate");
            return Err(refuse(&cause, Some(version.span().start)));
        }
        let top: Table = toml::from_str(text).map_err(invalid)?;
        match top.contexts.iter().find(|(_, table)| table.version.is_some() || !table.contexts.is_empty()) {
            Some((name, _)) => {
                Err(refuse("`version` and `contexts` belong at the top of the file", Some(name.span().start)))
            }
            None => Ok(Self(top)),
        }
    }

    /// The top of the file, then each matching pattern in the file's order, then the exact name.
    pub fn for_context(&self, context: &str) -> Defaults {
        let mut matching: Vec<_> =
            self.0.contexts.iter().filter(|(name, _)| matches(name.get_ref(), context)).collect();
        matching.sort_by_key(|(name, _)| (name.get_ref() == context, name.span().start));
        let tables = std::iter::once(&self.0).chain(matching.into_iter().map(|(_, table)| table));
        let folder = config_dir().unwrap_or_default();
        tables.fold(Defaults::default(), |under, table| Defaults {
            readonly: table.readonly.unwrap_or(under.readonly),
            soak: table.soak.or(under.soak),
            width: table.width.or(under.width),
            colour: table.colour.clone().or(under.colour),
            theme: table.theme.clone().or(under.theme),
            ascii: table.ascii.unwrap_or(under.ascii),
            prometheus: table.prometheus.clone().map_or(under.prometheus, |own| own.within(&folder)),
            window: table.window.clone().or(under.window),
        })
    }
}

/// `*` stands for any text, slashes included: a context's name is often an ARN.
fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some_and(|rest| rest.ends_with(last))
}

/// A value as it would be typed after a flag, whether or not it is quoted.
fn typed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}

fn soak<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SignedDuration>, D::Error> {
    parse_duration(&typed(deserializer)?).map(Some).map_err(D::Error::custom)
}

fn window<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RecurringWindow>, D::Error> {
    WindowDocument::deserialize(deserializer)?.try_into().map(Some).map_err(D::Error::custom)
}

fn width<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<IntOrPercent>, D::Error> {
    match typed(deserializer)?.parse().map_err(D::Error::custom)? {
        IntOrPercent::Count(0) | IntOrPercent::Percent(0) => {
            Err(D::Error::custom("must be at least 1, or 1%"))
        }
        width => Ok(Some(width)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(Path::new("config.toml"), text).map_err(|error| error.to_string())
    }

    #[test]
    fn a_name_beats_a_pattern_and_a_later_pattern_an_earlier_one() {
        let config = parse(
            "version = 1\nsoak = '1m'\nwidth = 3\n\
             [contexts.prod-eu]\nreadonly = false\n\
             [contexts.'prod-*']\nreadonly = true\ncolor = 'red'\nwidth = '5%'\n\
             [contexts.'*-eu']\nwidth = 1\n",
        )
        .unwrap();
        let top = Defaults {
            soak: Some(SignedDuration::from_mins(1)),
            width: Some(IntOrPercent::Count(3)),
            ..Defaults::default()
        };
        let red = Defaults { colour: Some("red".into()), ..top.clone() };
        assert_eq!(config.for_context("dev"), top);
        assert_eq!(
            config.for_context("prod-us"),
            Defaults { readonly: true, width: Some(IntOrPercent::Percent(5)), ..red.clone() }
        );
        assert_eq!(config.for_context("prod-eu"), Defaults { width: Some(IntOrPercent::Count(1)), ..red });
    }

    #[test]
    fn prometheus_is_an_address_or_a_table_whose_secrets_are_never_shown() {
        let config = parse(
            "prometheus = 'svc/a/b:80'\n[contexts.prod.prometheus]\nurl = 'https://mimir/prometheus'\n\
             token-file = '/run/token'\nheaders = { X-Key = 'hunter2' }\n",
        )
        .unwrap();
        assert_eq!(config.for_context("dev").prometheus.address.unwrap().to_string(), "svc/a/b:80");
        let prod = config.for_context("prod").prometheus;
        assert_eq!(
            (prod.token_file.as_deref(), &prod.headers["x-key"]),
            (Some(Path::new("/run/token")), &"hunter2".parse().unwrap())
        );
        assert!(!format!("{config:?}").contains("hunter2"));
        for mistake in ["headers = { X-Key = hunter2 }", "headers = 'X-Key: hunter2'", "token = 'hunter2'"] {
            assert!(
                !parse(&format!("[prometheus]\n{mistake}")).unwrap_err().contains("hunter2"),
                "{mistake}"
            );
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(
            matches("*prod*", "arn:aws:eks:cluster/prod-1") && matches("*", "") && matches("a*b*c", "abbc")
        );
        assert!(!matches("prod", "prod-1") && !matches("a*a", "a") && !matches("*b*a", "ab"));
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let cases = [
            ("version = 1\nreadonyl = true", "config.toml, line 2: unknown field `readonyl`"),
            ("[contexts.a]\n\nsaok = '1m'", "line 3: unknown field `saok`"),
            ("version = 2\nnovel = 1", "line 1: this rollgate reads version 1, not 2"),
            ("soak = 5", "line 1: \"5\" is not a duration"),
            ("soak =\u{a0}'5m'", "line 1: "),
            ("soak = 5m", "in `soak = 5m`"),
            ("\nwidth = 0", "line 2: must be at least 1, or 1%, in `width = 0`"),
            (
                "[contexts.a]\nwindow = {from = '2:00', to = '4:00', zone = 'Europe/Berln'}",
                "line 2: zone: \"Europe/Berln\" is not a time zone; give a name such as Europe/Berlin",
            ),
            ("window = {from = '2:00', to = '4:00', zone = 'CEST'}", "such as Europe/Berlin"),
            ("readonly = 'yes'", "line 1: invalid type"),
            ("[contexts.a]\nversion = 1", "belong at the top"),
        ];
        for (text, expected) in cases {
            let error = parse(text).unwrap_err();
            assert!(error.contains(expected), "{error:?} lacks {expected:?}");
        }
    }
}
