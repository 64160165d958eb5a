//! What `--analysis` asks for. The file and the record hold the same document.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::{Name, text};

const MAX_METRICS: usize = 20;
/// It is stored in an annotation, and a pool has a copy on every Node.
const MAX_BYTES: usize = 8 << 10;
const LONGEST_NAME: usize = 40;
const LONGEST_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Document", into = "Document")]
pub struct Analysis {
    /// A new pod's first moments, which are left out of every comparison.
    pub warm_up: SignedDuration,
    /// Between samples, in whole seconds.
    pub interval: SignedDuration,
    pub metrics: Vec<Metric>,
    /// Label matchers, in braces.
    pub alerts: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metric {
    pub name: Name,
    /// `None` for a built-in signal.
    pub query: Option<String>,
    pub worse: Option<Direction>,
    pub tolerance: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    #[default]
    Higher,
    Lower,
}

/// The signals that need no Prometheus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum BuiltIn {
    Neighbours,
    Node,
    Warnings,
    Cpu,
    Memory,
}

impl Default for Analysis {
    fn default() -> Self {
        Self {
            warm_up: SignedDuration::from_mins(1),
            interval: SignedDuration::from_secs(15),
            metrics: Vec::new(),
            alerts: None,
        }
    }
}

impl Analysis {
    pub const VERSION: u32 = 1;
    /// The name of the signal that `alerts` gives.
    pub const ALERTS: &str = "alerts";

    pub fn metric(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    pub fn needs_prometheus(&self) -> bool {
        self.alerts.is_some() || self.metrics.iter().any(|metric| metric.query.is_some())
    }

    /// The parts of `earlier` that this one leaves out or changes.
    pub fn departures_from(&self, earlier: &Self) -> Vec<Name> {
        let metrics = earlier.metrics.iter().filter(|metric| !self.metrics.contains(metric));
        let alerts = earlier.alerts.is_some() && self.alerts != earlier.alerts;
        let is_slower = |ours, theirs| !earlier.metrics.is_empty() && ours > theirs;
        let keys = [
            (Self::ALERTS, alerts),
            ("warmUp", is_slower(self.warm_up, earlier.warm_up)),
            ("interval", is_slower(self.interval, earlier.interval)),
        ];
        let keys = keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key.into());
        metrics.map(|metric| metric.name.clone()).chain(keys).collect()
    }
}

impl Metric {
    /// The longest range in its query, as in `rate(x[5m])`: how far back each of its samples reaches.
    pub fn range(&self) -> SignedDuration {
        let query = self.query.as_deref().unwrap_or_default();
        // That function takes only the latest sample of its range.
        let looks_back = |(at, _): &(usize, _)| {
            query[..*at].rsplit_once('(').is_none_or(|(before, _)| !before.ends_with("last_over_time"))
        };
        let brackets = query.match_indices('[').filter(looks_back).map(|(at, _)| &query[at + 1..]);
        let ranges = brackets.filter_map(|rest| text::parse_duration(rest.split([']', ':']).next()?).ok());
        ranges.max().unwrap_or_default()
    }

    pub fn has_limit(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    /// A limit stands alone, unless the comparison is asked for too.
    pub fn compares(&self) -> bool {
        !self.has_limit() || self.tolerance.is_some() || self.worse.is_some()
    }
}

/// As it is written. Values stay text until they are checked, so that each error can name its key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Document {
    version: Option<u32>,
    warm_up: Option<String>,
    interval: Option<String>,
    metrics: Option<Vec<Entry>>,
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    alerts: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worse: Option<String>,
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    tolerance: Option<String>,
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    min: Option<String>,
    #[serde(default, deserialize_with = "written", skip_serializing_if = "Option::is_none")]
    max: Option<String>,
}

/// A key with nothing after it is a mistake to name, and not a safeguard to leave out.
fn written<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }))
}

impl TryFrom<Document> for Analysis {
    type Error = String;

    fn try_from(document: Document) -> Result<Self, String> {
        let usual = Self::default();
        let duration = |key: &str, given: &Option<String>, usual| {
            given
                .as_deref()
                .map_or(Ok(usual), text::parse_duration)
                .map_err(|cause| format!("{key}: {cause}"))
        };
        let warm_up = duration("warmUp", &document.warm_up, usual.warm_up)?;
        let interval = duration("interval", &document.interval, usual.interval)?;
        if interval.subsec_nanos() != 0 || interval.is_zero() || interval > LONGEST_INTERVAL {
            return Err("interval: give whole seconds, from 1s to 1h".into());
        }
        let entries = document.metrics.unwrap_or_default();
        if entries.len() > MAX_METRICS {
            return Err(format!("metrics: there are {}, and the most is {MAX_METRICS}", entries.len()));
        }
        let mut metrics = Vec::<Metric>::new();
        for entry in entries {
            let shown = text::shortened(&entry.name, LONGEST_NAME);
            if metrics.iter().any(|metric| metric.name == entry.name) {
                return Err(format!("metrics: two have the name {shown:?}; rename one"));
            }
            metrics.push(entry.try_into().map_err(|cause| format!("the metric {shown:?}: {cause}"))?);
        }
        let are_matchers =
            |text: &String| text.starts_with('{') && text.ends_with('}') && !text.starts_with("{\"");
        if document.alerts.as_ref().is_some_and(|alerts| !are_matchers(alerts)) {
            return Err(
                r#"alerts: give label matchers in braces and quotes, as in '{severity="critical"}'"#.into()
            );
        }
        let analysis = Self { warm_up, interval, metrics, alerts: document.alerts };
        if serde_json::to_string(&analysis).map_or(0, |stored| stored.len()) > MAX_BYTES {
            return Err("it is kept in an annotation, and may have at most 8 KiB; move long queries to recording rules".into());
        }
        Ok(analysis)
    }
}

impl TryFrom<Entry> for Metric {
    type Error = String;

    fn try_from(Entry { name, query, worse, tolerance, min, max }: Entry) -> Result<Self, String> {
        if name.trim().is_empty() || name.chars().count() > LONGEST_NAME || text::printable(&name) != name {
            return Err(format!("name: give from 1 to {LONGEST_NAME} characters, on one line"));
        }
        if name == Analysis::ALERTS {
            return Err("name: that one is taken by the key `alerts`; choose another".into());
        }
        let number = |key: &str, given: Option<String>| {
            let read = |text: String| {
                let parsed = text.parse::<f64>().ok().filter(|number| number.is_finite());
                parsed.ok_or_else(|| format!("{key}: {text:?} is not a number such as 1.5"))
            };
            given.map(read).transpose()
        };
        let direction =
            |text: String| text.parse().map_err(|_| format!("worse: {text:?} is not higher or lower"));
        let metric = Self {
            name: name.into(),
            query,
            worse: worse.map(direction).transpose()?,
            tolerance: number("tolerance", tolerance)?,
            min: number("min", min)?,
            max: number("max", max)?,
        };
        if metric.tolerance.is_some_and(|tolerance| tolerance <= 1.0) {
            return Err("tolerance: give a ratio above 1, such as 1.5, also with `worse: lower`".into());
        }
        if metric.min.zip(metric.max).is_some_and(|(min, max)| min > max) {
            return Err("min is above max, so nothing could pass".into());
        }
        let has_settings = metric != Self { name: metric.name.clone(), ..Self::default() };
        match (metric.query.as_deref(), metric.name.parse()) {
            (Some(""), _) => Err("query: it is empty".into()),
            (Some(_), _) | (None, Ok(BuiltIn::Cpu | BuiltIn::Memory)) => Ok(metric),
            (None, Ok(_)) if has_settings => Err("it takes no tolerance, worse, min or max".into()),
            (None, Ok(_)) => Ok(metric),
            (None, Err(_)) => {
                let known = <BuiltIn as strum::VariantNames>::VARIANTS;
                Err(format!("it needs a query, or the name of a built-in signal: {}", known.join(", ")))
            }
        }
    }
}

impl From<Analysis> for Document {
    fn from(analysis: Analysis) -> Self {
        let entry = |metric: Metric| Entry {
            name: metric.name.into(),
            query: metric.query,
            worse: metric.worse.map(|worse| worse.to_string()),
            tolerance: metric.tolerance.map(|number| format!("{number:?}")),
            min: metric.min.map(|number| format!("{number:?}")),
            max: metric.max.map(|number| format!("{number:?}")),
        };
        Self {
            version: Some(Analysis::VERSION),
            warm_up: Some(analysis.warm_up.to_string()),
            interval: Some(analysis.interval.to_string()),
            metrics: Some(analysis.metrics.into_iter().map(entry).collect()),
            alerts: analysis.alerts,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_querys_range_is_the_furthest_that_it_looks_back() {
        let range = |query: &str| Metric { query: Some(query.into()), ..Metric::default() }.range().as_secs();
        let queries = [r#"rate(a{x=~"[45].."}[1m]) / rate(b[5m:15s])"#, "last_over_time(a[1m])", "a"];
        assert_eq!(queries.map(range), [300, 0, 0]);
    }
}
