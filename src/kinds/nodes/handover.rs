//! The pool's list of the nodes in flight, which outlives their Nodes, and the new Nodes that stand in for them.

use super::{cordon::NodeRecord, record};
use crate::{
    model::{Node, Reader, Uid},
    rollout::{NodeBaseline, Rollout, Unit, Upgrading},
    write::Write,
};

/// Each entry whose Node is gone or has surged, with the new Node under another name that stands in for it.
pub fn successions<'a>(units: &[Unit], entries: &'a [Upgrading]) -> Vec<(&'a Upgrading, Option<Uid>)> {
    let nodes = || units.iter().filter_map(|unit| Some((unit, unit.node.as_ref()?)));
    let is_arrival = |unit: &Unit, node: &Node| {
        unit.is_new() && NodeRecord::of(node).is_none() && entries.iter().all(|entry| entry.node != unit.name)
    };
    let mut arrivals: Vec<_> = nodes()
        .filter(|(unit, node)| !entries.is_empty() && is_arrival(unit, node))
        .map(|(_, node)| &node.meta)
        .collect();
    arrivals.sort_by_key(|node| node.created);
    let succeed = |entry: &'a Upgrading| {
        let successor = arrivals.iter().position(|node| entry.may_be_succeeded_by(node));
        (entry, successor.map(|at| arrivals.remove(at).uid.clone()))
    };
    entries.iter().filter(|entry| entry.surged || is_gone(units, entry)).map(succeed).collect()
}

pub fn is_gone(units: &[Unit], entry: &Upgrading) -> bool {
    !units.iter().any(|unit| unit.name == entry.node && unit.node.is_some())
}

pub fn unit_of<'r>(rollout: &'r Rollout, node: &Uid) -> Option<&'r Unit> {
    rollout.units.iter().find(|unit| unit.node.as_ref().is_some_and(|it| it.meta.uid == *node))
}

/// A node that must be listed before a command may remove it, or add its successor.
pub struct Leaving<'n> {
    pub node: &'n Node,
    pub baseline: Option<NodeBaseline>,
    pub surged: bool,
    pub is_drained: bool,
}

/// Lists those nodes and drops the ones that are done. Empty if the record says so already.
pub fn update(reader: &Reader, rollout: &Rollout, leaving: Vec<Leaving>) -> Vec<Write> {
    let Some(mut record) = rollout.record.clone() else { return Vec::new() };
    let pool = record.pool.get_or_insert_default();
    let before = pool.upgrading.clone();
    let is_done = |uid: &Uid| unit_of(rollout, uid).is_some_and(|unit| !unit.moving);
    let replaced =
        successions(&rollout.units, &before).into_iter().filter(|(entry, _)| is_gone(&rollout.units, entry));
    let (succeeded, successors): (Vec<_>, Vec<_>) =
        replaced.filter_map(|(entry, uid)| Some((entry, uid.filter(is_done)?))).unzip();
    pool.upgrading.retain(|entry| {
        !succeeded.contains(&entry)
            && rollout.unit(&entry.node).is_none_or(|unit| unit.moving && !rollout.is_waived(unit))
    });
    pool.upgrading.iter_mut().for_each(|entry| entry.taken.extend(successors.iter().cloned()));
    for Leaving { node, baseline, surged, is_drained } in leaving {
        if let Some(entry) = pool.upgrading.iter_mut().find(|entry| entry.uid == node.meta.uid) {
            entry.surged = surged;
            entry.drained_at = (surged && is_drained).then(|| entry.drained_at.unwrap_or(reader.now));
            continue;
        }
        let (name, uid, boot_id) = (node.meta.name().clone(), node.meta.uid.clone(), node.boot_id.clone());
        pool.upgrading.retain(|entry| entry.node != name);
        let mut entry = Upgrading {
            node: name,
            uid,
            boot_id,
            since: reader.now,
            taken: Vec::new(),
            baseline,
            surged,
            drained_at: None,
        };
        // Creation times are whole seconds, so a Node that is here already could pass for a later one.
        let present = rollout.units.iter().filter_map(|unit| Some(&unit.node.as_ref()?.meta));
        entry.taken =
            present.filter(|node| entry.may_be_succeeded_by(node)).map(|node| node.uid.clone()).collect();
        pool.upgrading.push(entry);
    }
    if pool.upgrading == before { Vec::new() } else { record::save(rollout, &record) }
}
