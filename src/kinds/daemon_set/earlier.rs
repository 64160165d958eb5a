//! Updates the last result for only the nodes that changed, so that one pod's change does not reread thousands.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    model::{Budget, Name, Node, Objects, Pod},
    rollout::{Code, Rollout, Unit},
};

pub struct CachedUnits {
    /// In the order of their names.
    units: Vec<Unit>,
    /// The nodes to read again.
    outdated: BTreeSet<Name>,
    /// `None` once anything that they rest on has changed.
    budgets: Option<Budgets>,
}

/// The fields of a `Rollout` that take a count of all its pods.
pub struct Budgets {
    pub budgets: Option<Vec<Arc<Budget>>>,
    pub obstacle: Option<String>,
}

impl CachedUnits {
    /// `None` if something has changed that bears on every node.
    pub fn usable(
        earlier: Rollout,
        now: &Rollout,
        nodes: &Objects<Node>,
        pods: &Objects<Pod>,
    ) -> Option<Self> {
        let spec = |it: &Rollout| (it.uid.clone(), it.gate, it.object().map(|object| object.meta.generation));
        // A misscheduled pod has no unit to remember it by.
        let is_whole = earlier.findings.iter().all(|finding| finding.code != Code::Misscheduled);
        if !is_whole || spec(&earlier) != spec(now) || !targets(&earlier).eq(targets(now)) {
            return None;
        }
        let Rollout { units, basis, budgets, obstacle, .. } = earlier;
        let changed = nodes.nodes_changed_since(basis.nodes)?.chain(pods.nodes_changed_since(basis.pods)?);
        // Only a ready unit has no deadline that could have passed meanwhile.
        let timed = units.iter().filter(|unit| !unit.is_ready()).map(|unit| &unit.name);
        let outdated = changed.chain(timed).cloned().collect();
        let budgets = (basis.budgets == now.basis.budgets).then_some(Budgets { budgets, obstacle });
        Some(Self { units, outdated, budgets })
    }

    /// `read` gives a node's unit, if it has one.
    pub fn renew(self, mut read: impl FnMut(&Name) -> Option<Unit>) -> (Vec<Unit>, Option<Budgets>) {
        let Self { mut units, outdated, mut budgets } = self;
        for name in &outdated {
            match (units.binary_search_by(|unit| unit.name.cmp(name)), read(name)) {
                (Ok(at), Some(unit)) => {
                    budgets = budgets.filter(|_| counts_alike(&units[at], &unit));
                    units[at] = unit;
                    continue;
                }
                (Ok(at), None) => drop(units.remove(at)),
                (Err(at), Some(unit)) => units.insert(at, unit),
                (Err(_), None) => continue,
            }
            budgets = None;
        }
        (units, budgets)
    }
}

/// The revisions that count as new.
fn targets(rollout: &Rollout) -> impl Iterator<Item = &Name> {
    let equal = rollout.revisions.iter().filter(|revision| revision.fingerprint == rollout.fingerprint);
    equal.map(|revision| &revision.id)
}

/// Whether no budget could tell the two apart.
fn counts_alike(before: &Unit, after: &Unit) -> bool {
    let ([old], [new]) = (&before.pods[..], &after.pods[..]) else { return false };
    let standing = |unit: &Unit| (unit.health, unit.generation, unit.moving);
    let state = |pod: &Pod| (pod.ready, pod.phase, pod.meta.is_deleting());
    standing(before) == standing(after)
        && state(old) == state(new)
        && (&old.meta.uid, &old.meta.labels) == (&new.meta.uid, &new.meta.labels)
}
