//! Which pods Cluster API's drain evicts: the pod's own label decides, then the first MachineDrainRule by name.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use super::api::{self, Api};
use crate::{
    model::{self, DynamicObject, Labels, Listing, Name, Pod, Reader, Resource, Selector, WatchKey},
    rollout::{Code, Finding, Rollout, Unit},
    safety::DrainAction,
};

pub struct DrainRules<'a> {
    /// The rules for each node's Machine.
    by_node: HashMap<Name, Vec<&'a Arc<DynamicObject>>>,
    namespaces: Option<Listing<'a, DynamicObject>>,
}

impl<'a> DrainRules<'a> {
    pub fn read(reader: &Reader<'a>, rollout: &Rollout, units: &[&Unit]) -> Self {
        let rules = api::beside(reader, rollout, Api::of(rollout).drain_rules()).unwrap_or_default();
        let cluster =
            api::cluster(reader, rollout).map(|cluster| cluster.meta.labels.clone()).unwrap_or_default();
        let for_unit = |unit: &&Unit| {
            let machine = &unit.machine.as_ref()?.meta.labels;
            let applies = |rule: &&Arc<DynamicObject>| {
                any_term(rule.list("/spec/machines"), machine, "clusterSelector", &cluster)
            };
            Some((unit.nodes.first()?.clone(), rules.iter().filter(applies).collect()))
        };
        let namespaces =
            rules.iter().next().map(|_| reader.list(WatchKey::all(Resource::NAMESPACES).on(&rollout.side)));
        Self { by_node: units.iter().filter_map(for_unit).collect(), namespaces }
    }

    pub fn action(&self, pod: &Pod) -> DrainAction {
        let by_rule = || {
            let namespace =
                self.namespaces.as_ref()?.as_ref().ok().and_then(|all| all.get("", pod.meta.namespace()));
            let namespace = namespace.map(|namespace| namespace.meta.labels.clone()).unwrap_or_default();
            let applies = |rule: &&&Arc<DynamicObject>| {
                any_term(rule.list("/spec/pods"), &pod.meta.labels, "namespaceSelector", &namespace)
            };
            self.by_node.get(pod.node.as_ref()?)?.iter().find(applies)?.text("/spec/drain/behavior")
        };
        match (DrainAction::usual(pod), pod.meta.labels.get("cluster.x-k8s.io/drain").or_else(by_rule)) {
            (DrainAction::Evicted, Some("skip" | "Skip")) => DrainAction::Skipped,
            (DrainAction::Evicted, Some("wait-completed" | "WaitCompleted")) => DrainAction::Awaited,
            (action, _) => action,
        }
    }
}

/// A rule may let a pod die with its node, whatever its PDB says.
pub fn unreadable(reader: &Reader, rollout: &Rollout, units: &[&Unit]) -> Option<Finding> {
    let rules = api::beside(reader, rollout, Api::of(rollout).drain_rules());
    let namespaces = DrainRules::read(reader, rollout, &[]).namespaces;
    let cause = [&rules].into_iter().chain(&namespaces).find_map(model::unreadable)?;
    let message = format!("rollgate cannot tell whether a MachineDrainRule skips any pod: {cause}");
    let evicts =
        units.iter().flat_map(|unit| &unit.pods).any(|pod| DrainAction::usual(pod) == DrainAction::Evicted);
    evicts.then(|| Finding::confirm(Code::EvidenceMissing, message))
}

/// No terms match everything. A term has a `selector` for the object and another for what holds it.
fn any_term(terms: &[Value], labels: &Labels, outer: &str, outer_labels: &Labels) -> bool {
    let matches = |term: &Value| {
        Selector::from_json(&term["selector"]).matches(labels)
            && Selector::from_json(&term[outer]).matches(outer_labels)
    };
    terms.is_empty() || terms.iter().any(matches)
}
