//! A unit that goes with its node, or in a scale-down, has left the rollout. That says nothing of the revision.

use crate::{
    model::{Node, Reader, Resource, WatchKey},
    rollout::{Ability, Health, ReadyMark, Rollout, Subject, Unit},
};

/// Whether the node is gone or going, or someone is draining it.
pub fn is_node_leaving(reader: &Reader, rollout: &Rollout, name: &str) -> bool {
    // A Machine takes its Node with it, whoever deletes it and why.
    if rollout.profile().can(Ability::Destroys) {
        return false;
    }
    let pool = matches!(rollout.subject, Subject::Pool(_)).then_some(rollout.target.key.name.as_str());
    let Ok(nodes) = reader.list::<Node>(WatchKey::all(Resource::NODES).labelled(pool.unwrap_or_default()))
    else {
        return false;
    };
    // A drain leaves a DaemonSet's pod, and the node itself, where they are.
    let is_drained = |node: &Node| node.cordoned && rollout.unit(name).is_none() && pool.is_none();
    nodes.get("", name).is_none_or(|node| node.is_leaving() || is_drained(node))
}

/// Drops the canaries that have left. With none of them left, another has to soak.
pub fn forget_canaries(reader: &Reader, rollout: &mut Rollout) {
    let Some(marks) = rollout.record.as_ref().map(|record| &record.canaries) else { return };
    let staying: Vec<_> = marks.iter().filter(|mark| !has_left(reader, rollout, mark)).cloned().collect();
    if let Some(record) = rollout.record.as_mut().filter(|record| record.canaries.len() > staying.len()) {
        record.passed = record.passed.filter(|_| !staying.is_empty());
        record.canaries = staying;
    }
}

fn has_left(reader: &Reader, rollout: &Rollout, mark: &ReadyMark) -> bool {
    let unit = rollout.unit(&mark.unit);
    let is_going = |unit: &Unit| unit.health == Health::Terminating;
    let is_lost = unit.is_none_or(|unit| unit.id != mark.id || unit.is_down() || is_going(unit));
    let is_scaled_down = unit.is_none_or(is_going) && mark.total > Some(rollout.total);
    // A DaemonSet shrinks by any taint, which the new pod itself may have set.
    let has_replicas = !rollout.at("/spec/replicas").is_null();
    let has_failed = rollout.record.as_ref().is_some_and(|record| record.failures.contains_key(&mark.unit));
    let with_its_node = || mark.node.as_ref().is_some_and(|node| is_node_leaving(reader, rollout, node));
    !has_failed && (is_scaled_down && has_replicas || is_lost && with_its_node())
}
