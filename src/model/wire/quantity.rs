//! Amounts of a resource, such as `100m` and `128Mi`.

use std::collections::BTreeMap;

use prost::Message;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::model::Resources;

const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("Pi", (1u64 << 50) as f64),
    ("Ei", (1u64 << 60) as f64),
    ("n", 1e-9),
    ("u", 1e-6),
    ("m", 1e-3),
    ("k", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
    ("E", 1e18),
];

/// Reads a Kubernetes quantity in its base unit: cores or bytes.
pub fn quantity(text: &str) -> Option<f64> {
    let scaled = SUFFIXES.iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, *scale)));
    let (number, scale) = scaled.unwrap_or((text, 1.0));
    Some(number.parse::<f64>().ok()? * scale).filter(|amount| amount.is_finite())
}

#[derive(Message, PartialEq)]
pub struct Quantity {
    #[prost(string, tag = "1")]
    pub(super) text: String,
}

impl<'de> Deserialize<'de> for Quantity {
    // It may be a string or a number.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: <&RawValue>::deserialize(deserializer)?.get().trim_matches('"').to_owned() })
    }
}

pub fn resources(list: &BTreeMap<String, Quantity>) -> Resources {
    let mut all = Resources::default();
    for (name, found) in list {
        let amount = |scale: f64| quantity(&found.text).map_or(0, |amount| (amount * scale).round() as i64);
        match name.as_str() {
            "cpu" => all.milli_cpu = amount(1e3),
            "memory" => all.memory_bytes = amount(1.0),
            "pods" => all.pods = amount(1.0),
            _ if amount(1.0) == 0 => {}
            _ => all.others.push((super::word(name), amount(1.0))),
        }
    }
    all
}
