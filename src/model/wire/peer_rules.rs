//! A pod's affinity to other pods, and its topology spread, on the wire.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    placement::{Expression, selector},
    word,
};
use crate::model::{Labels, Meta, PodTerm, Selector, Spread};

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct PodAffinity {
    #[prost(message, repeated, tag = "1")]
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<WireTerm>,
}

/// The API server has already merged a term's `matchLabelKeys` into its selector.
#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTerm {
    #[prost(message, optional, tag = "1")]
    label_selector: Option<LabelSelector>,
    #[prost(string, repeated, tag = "2")]
    namespaces: Vec<String>,
    #[prost(string, tag = "3")]
    topology_key: String,
    #[prost(message, optional, tag = "4")]
    namespace_selector: Option<LabelSelector>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireSpread {
    #[prost(int32, tag = "1")]
    max_skew: i32,
    #[prost(string, tag = "2")]
    topology_key: String,
    #[prost(string, tag = "3")]
    when_unsatisfiable: String,
    #[prost(message, optional, tag = "4")]
    label_selector: Option<LabelSelector>,
    #[prost(int32, tag = "5")]
    min_domains: i32,
    #[prost(string, tag = "6")]
    node_affinity_policy: String,
    #[prost(string, tag = "7")]
    node_taints_policy: String,
    #[prost(string, repeated, tag = "8")]
    match_label_keys: Vec<String>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    #[prost(btree_map = "string, string", tag = "1")]
    match_labels: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "2")]
    match_expressions: Vec<Expression>,
}

impl LabelSelector {
    fn and<'l>(&'l self, more: impl IntoIterator<Item = (&'l str, &'l str)>) -> Selector {
        let own = self.match_labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let mut all = Selector::from_labels(&own.chain(more).collect::<Labels>());
        all.0.extend(selector(&self.match_expressions).0);
        all
    }
}

impl PodAffinity {
    pub fn terms(&self, pod: &Meta) -> Vec<PodTerm> {
        let read = |term: &WireTerm| PodTerm {
            selector: term.label_selector.as_ref().map(|selector| selector.and([])),
            namespaces: match (&term.namespaces[..], &term.namespace_selector) {
                ([], None) => vec![pod.namespace().clone()],
                (listed, _) => listed.iter().map(|namespace| word(namespace)).collect(),
            },
            namespace_selector: term.namespace_selector.as_ref().map(|selector| selector.and([])),
            topology_key: word(&term.topology_key),
        };
        self.required.iter().map(read).collect()
    }
}

impl WireSpread {
    /// `None` for one that is only a preference.
    pub fn required(&self, pod: &Meta) -> Option<Spread> {
        if self.when_unsatisfiable != "DoNotSchedule" {
            return None;
        }
        let own = self.match_label_keys.iter().filter_map(|key| Some((key.as_str(), pod.labels.get(key)?)));
        let selector = self.label_selector.as_ref().map(|selector| selector.and(own));
        Some(Spread {
            term: PodTerm {
                // The scheduler counts no pod for an empty selector.
                selector: selector.filter(|selector| !selector.0.is_empty()),
                namespaces: vec![pod.namespace().clone()],
                namespace_selector: None,
                topology_key: word(&self.topology_key),
            },
            max_skew: self.max_skew,
            min_domains: self.min_domains.try_into().unwrap_or(0),
            honors_affinity: self.node_affinity_policy != "Ignore",
            honors_taints: self.node_taints_policy == "Honor",
        })
    }
}
