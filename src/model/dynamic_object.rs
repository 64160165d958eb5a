//! Any object that is few in number, or whose shape differs by API version, read by JSON pointer.

use std::fmt;

use jiff::Timestamp;
use jsonptr::Pointer;
use serde_json::{Value, json};

use super::Meta;

#[derive(Clone, Default, PartialEq)]
pub struct DynamicObject {
    pub meta: Meta,
    /// Everything but `metadata`, `kind` and `apiVersion`: `spec`, `status`, `data` and so on.
    pub body: Value,
    /// `metadata.managedFields` as JSON text. It is large, and only a write reads it.
    pub managed_fields: Box<str>,
}

/// One entry of a `conditions` list.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    pub holds: bool,
    pub reason: &'a str,
    pub message: &'a str,
    pub changed: Option<Timestamp>,
}

impl DynamicObject {
    /// The value at `pointer`, or null.
    pub fn at(&self, pointer: &str) -> &Value {
        Pointer::parse(pointer)
            .ok()
            .and_then(|pointer| pointer.resolve(&self.body).ok())
            .unwrap_or(&Value::Null)
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer).as_str()
    }

    pub fn count(&self, pointer: &str) -> Option<usize> {
        usize::try_from(self.at(pointer).as_u64()?).ok()
    }

    /// `spec.replicas`, which defaults to 1.
    pub fn replicas(&self) -> usize {
        self.count("/spec/replicas").unwrap_or(1)
    }

    /// A count in the status. Controllers leave zeroes out.
    pub fn status_count(&self, field: &str) -> usize {
        self.body["status"][field].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
    }

    pub fn flag(&self, pointer: &str) -> bool {
        self.at(pointer).as_bool().unwrap_or(false)
    }

    pub fn time(&self, pointer: &str) -> Option<Timestamp> {
        self.text(pointer)?.parse().ok()
    }

    pub fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    /// The condition of that type in the list at `pointer`.
    pub fn condition(&self, pointer: &str, kind: &str) -> Option<Condition<'_>> {
        let found = self.list(pointer).iter().find(|condition| condition["type"] == kind)?;
        Some(Condition {
            holds: found["status"] == "True",
            reason: found["reason"].as_str().unwrap_or_default(),
            message: found["message"].as_str().unwrap_or_default(),
            changed: found["lastTransitionTime"].as_str().and_then(|time| time.parse().ok()),
        })
    }

    /// The parts that a change can touch: spec, labels and annotations.
    pub fn editable(&self) -> Value {
        let mut object = json!({"metadata": {}});
        object["spec"] = self.at("/spec").clone();
        for (field, pairs) in [("labels", &self.meta.labels), ("annotations", &self.meta.annotations)] {
            pairs.iter().for_each(|(key, value)| object["metadata"][field][key] = value.into());
        }
        object
    }

    /// When the owner of a field, such as `/f:spec/f:replicas`, last wrote. The scale subresource leaves no time.
    pub fn written_at(&self, pointer: &str) -> Option<Timestamp> {
        let entries: Vec<Value> = serde_json::from_str(&self.managed_fields).ok()?;
        entries.iter().find(|entry| entry["fieldsV1"].pointer(pointer).is_some())?["time"]
            .as_str()?
            .parse()
            .ok()
    }

    /// Whether its controller has seen the current spec. Until then its status describes the past.
    pub fn is_observed(&self) -> bool {
        self.at("/status/observedGeneration").as_i64().is_some_and(|seen| seen >= self.meta.generation)
    }
}

// The body stays out of logs: it may be a Secret's.
impl fmt::Debug for DynamicObject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "DynamicObject({})", self.meta.key)
    }
}
