//! The two series of the API server's `/metrics` that say which deprecated APIs have been asked for, and since when.

use serde_json::{Map, Value, json};

use crate::model::{DynamicObject, text::printable};

/// `{"deprecated": [LABELS, ...], "startedAt": SECONDS}`. These labels' values hold no comma or quote.
pub fn metrics(exposition: &[u8]) -> DynamicObject {
    let text = String::from_utf8_lossy(exposition);
    let label = |pair: &str| {
        let (key, value) = pair.split_once('=')?;
        Some((key.to_owned(), Value::from(printable(value.trim_matches('"')))))
    };
    let labels = |line: &str| {
        let (labels, _) = line.strip_prefix("apiserver_requested_deprecated_apis{")?.split_once('}')?;
        Some(labels.split(',').filter_map(label).collect::<Map<_, _>>())
    };
    let deprecated: Vec<_> = text.lines().filter_map(labels).collect();
    let started =
        text.lines().find_map(|line| line.strip_prefix("process_start_time_seconds ")?.parse::<f64>().ok());
    DynamicObject {
        body: json!({"deprecated": deprecated, "startedAt": started}),
        ..DynamicObject::default()
    }
}
