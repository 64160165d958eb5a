//! What is broken already, so that the upgrade is not blamed for it.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::{
    kinds::{Disruption, Kind},
    model::{Key, Name, Pod, Reader, text},
    rollout::{Code, Finding, PodHealth, Rollout, Unit},
    safety::{DrainSnapshot, nodes_of},
};

pub fn review(kind: &dyn Kind, reader: &Reader, rollout: &Rollout) -> Vec<Finding> {
    let units: Vec<_> = rollout.units.iter().collect();
    let mut findings: Vec<_> = units.iter().filter_map(|unit| unit_trouble(unit)).collect();
    if let Disruption::Nodes(snapshot) = kind.disruption(reader, rollout, &[])
        && let Ok(snapshot) = *snapshot
    {
        findings.extend(broken_pods(&snapshot, &nodes_of(&units)));
    }
    findings
}

fn unit_trouble(unit: &Unit) -> Option<Finding> {
    let pressure = unit
        .node
        .as_ref()
        .and_then(|node| Some(format!("node {} has {}", node.meta.name(), node.pressure?.condition)));
    let trouble = (!unit.is_ready() && !unit.moving).then(|| unit.state()).or(pressure)?;
    let named =
        if trouble.contains(unit.name.as_str()) { trouble } else { format!("{}: {trouble}", unit.name) };
    let outlook =
        if unit.is_down() { "It is left out until it is back" } else { "Mend it first, if it matters" };
    let finding = Finding::note(Code::Unhealthy, format!("{named}. {outlook}"));
    Some(match unit.node.as_ref().filter(|_| unit.system_pods.is_some()) {
        Some(node) => finding.about("Node", &node.meta.key),
        None => finding,
    })
}

/// One finding for each workload, with its first pod's reason. A pod that has no node is anyone's trouble.
fn broken_pods(snapshot: &DrainSnapshot, nodes: &[&str]) -> Vec<Finding> {
    let hosted = nodes.iter().flat_map(|node| snapshot.pods.on_node(node));
    let pods = hosted.chain(snapshot.pods.iter().filter(|pod| pod.node.is_none()));
    let mut by_subject = BTreeMap::<_, Vec<_>>::new();
    for pod in pods.filter(|pod| !pod.is_finished() && snapshot.is_broken(pod)) {
        by_subject.entry(snapshot.subject_of(Code::Unhealthy, pod)).or_default().push(pod.as_ref());
    }
    let describe = |((kind, key), pods): ((Name, Key), Vec<&Pod>)| {
        let reason =
            PodHealth::of(pods[0], &[], snapshot.now, SignedDuration::MAX).reason.unwrap_or_default();
        let message = format!("{} broken already; {reason}", text::count(pods.len(), "pod"));
        Finding::note(Code::Unhealthy, message).about(&kind, &key)
    };
    by_subject.into_iter().map(describe).collect()
}
