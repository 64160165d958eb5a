//! Reading API objects as JSON.

use jiff::Timestamp;
use serde_json::Value;

/// In whole seconds, as the API keeps times.
pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

pub trait Json {
    /// The string, or an empty one.
    fn text(&self) -> &str;
    /// The array, or an empty one.
    fn items(&self) -> &[Value];
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn version(&self) -> u64;
    /// A pod's node.
    fn node(&self) -> &str;
    /// The tag of a pod's or a template's first image.
    fn tag(&self) -> &str;
    fn is_terminating(&self) -> bool;
    /// Ready, and not terminating.
    fn is_ready(&self) -> bool;
    /// The keys of rollgate's own annotations.
    fn our_annotations(&self) -> Vec<String>;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn version(&self) -> u64 {
        self["metadata"]["resourceVersion"].text().parse().unwrap_or_default()
    }

    fn node(&self) -> &str {
        self["spec"]["nodeName"].text()
    }

    fn tag(&self) -> &str {
        self["spec"]["containers"][0]["image"].text().rsplit(':').next().unwrap_or_default()
    }

    fn is_terminating(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn is_ready(&self) -> bool {
        let says_ready = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
        !self.is_terminating() && self["status"]["conditions"].items().iter().any(says_ready)
    }

    fn our_annotations(&self) -> Vec<String> {
        let keys = self["metadata"]["annotations"].as_object().into_iter().flat_map(|notes| notes.keys());
        keys.filter(|key| key.contains("rollgate")).cloned().collect()
    }
}
