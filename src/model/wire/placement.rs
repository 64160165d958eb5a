//! A pod's affinity and tolerations on the wire.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use prost::Message;
use serde::Deserialize;

use super::{peer_rules::PodAffinity, word};
use crate::model::{Name, Placement, Requirement, Selector, Toleration};

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[prost(message, required, tag = "1")]
    node_affinity: NodeAffinity,
    #[prost(message, required, tag = "2")]
    pub pod_affinity: PodAffinity,
    #[prost(message, required, tag = "3")]
    pub pod_anti_affinity: PodAffinity,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[prost(message, required, tag = "1")]
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: NodeSelector,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    #[prost(message, repeated, tag = "1")]
    node_selector_terms: Vec<Term>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    #[prost(message, repeated, tag = "1")]
    match_expressions: Vec<Expression>,
    #[prost(message, repeated, tag = "2")]
    match_fields: Vec<Expression>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Expression {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, repeated, tag = "3")]
    values: Vec<String>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct WireToleration {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, tag = "3")]
    value: String,
    #[prost(string, tag = "4")]
    effect: String,
}

impl Affinity {
    /// The one node that the DaemonSet controller names, in place of the template's terms.
    pub fn pin(&self) -> Option<Name> {
        let [term] = self.node_affinity.required.node_selector_terms.as_slice() else { return None };
        let ([], [field]) = (term.match_expressions.as_slice(), term.match_fields.as_slice()) else {
            return None;
        };
        match (field.key.as_str(), field.operator.as_str(), field.values.as_slice()) {
            ("metadata.name", "In", [node]) => Some(word(node)),
            _ => None,
        }
    }

    pub fn terms(&self) -> Vec<(Selector, Selector)> {
        let term = |term: &Term| (selector(&term.match_expressions), selector(&term.match_fields));
        self.node_affinity.required.node_selector_terms.iter().map(term).collect()
    }
}

pub fn selector(expressions: &[Expression]) -> Selector {
    let requirement = |expression: &Expression| Requirement {
        key: word(&expression.key),
        operator: expression.operator.parse().unwrap_or_default(),
        values: expression.values.iter().map(|value| word(value)).collect(),
    };
    Selector(expressions.iter().map(requirement).collect())
}

impl From<&WireToleration> for Toleration {
    fn from(wire: &WireToleration) -> Self {
        Self {
            key: Name::new(&wire.key),
            value: (wire.operator != "Exists").then(|| Name::new(&wire.value)),
            effect: wire.effect.parse().ok(),
        }
    }
}

/// Interns a placement, since thousands of pods have the same one.
pub fn shared(placement: Placement) -> Arc<Placement> {
    static KNOWN: LazyLock<Mutex<HashSet<Arc<Placement>>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(found) = known.get(&placement) {
        return found.clone();
    }
    if known.len() == known.capacity() {
        known.retain(|placement| Arc::strong_count(placement) > 1);
        let in_use = known.len();
        known.reserve(in_use);
    }
    let placement = Arc::new(placement);
    known.insert(placement.clone());
    placement
}
