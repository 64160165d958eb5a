//! What Machines and nodes share: a unit is a whole node, with other people's pods on it.

mod health;
mod node_pods;

use std::sync::Arc;

pub use health::{Boot, NodeJudge, NodeProgress};
pub use node_pods::NodePods;

use crate::{
    kinds::Review,
    model::{Budget, ClusterRef, DynamicObject, Labels, Objects, Reader, Resource, Unknown, WatchKey},
    rollout::{Ability, Finding, NodeBaseline, Rollout, Severity},
    safety::{DrainSnapshot, WhatIf, nodes_of, outages},
};

/// What the old nodes have in common, if the units are nodes. Before a change is made, that is all of them.
pub fn baseline(reader: &Reader, rollout: &Rollout) -> Option<NodeBaseline> {
    if !rollout.profile().can(Ability::VacatesNodes) {
        return None;
    }
    let old = rollout.workload().and(rollout.old_revision());
    let units = rollout.units.iter().filter(|unit| old.is_none_or(|old| unit.revision == old.id));
    let usual = NodeJudge::read(reader, rollout, units.filter_map(|unit| unit.node.as_ref())).usual()?;
    Some(NodeBaseline { outages: outages::names(&outages::read(reader, &rollout.side)), ..usual })
}

/// Without pods, any of the cluster's budgets may be met. Tightest first.
pub fn every_budget(reader: &Reader, side: &ClusterRef) -> Option<Vec<Arc<Budget>>> {
    let all = reader.peek::<Budget>(WatchKey::all(Resource::BUDGETS).on(side)).ok()?;
    let mut budgets: Vec<_> = all.iter().filter(|budget| budget.expected_pods > 0).cloned().collect();
    budgets.sort_by_key(|budget| budget.allowed());
    Some(budgets)
}

/// Whether all the pods that it counts are one DaemonSet's, which no drain evicts.
pub fn is_a_daemon_sets(budget: &Budget, daemon_sets: &Objects<DynamicObject>) -> bool {
    let namespace = budget.meta.namespace();
    daemon_sets.in_namespace(namespace).any(|set| {
        budget.selects(namespace, &Labels::from_json(set.at("/spec/template/metadata/labels")))
            && usize::try_from(budget.expected_pods) == Ok(set.status_count("desiredNumberScheduled"))
    })
}

/// A third of a pool leaves two thirds of its capacity, however loose the budgets are.
pub fn largest_batch(rollout: &Rollout) -> usize {
    (rollout.total / 3).max(rollout.width().of(rollout.total)).max(1)
}

/// The what-if of each batch in turn, since only one is away at a time.
pub fn review(
    reader: &Reader,
    rollout: &Rollout,
    snapshot: Result<DrainSnapshot, Unknown>,
    review: &Review,
) -> Vec<Finding> {
    let batches: Vec<_> = review.units.chunks(review.width.max(1)).map(nodes_of).collect();
    let what_if = snapshot
        .map_or_else(WhatIf::of_unknown_pods, |it| it.simulate(&batches, review.capacity, review.grouping));
    // What was down before is worth a word, and what has gone down since may be the upgrade's doing.
    let judge = |outage: Finding| {
        let severity = if is_new_outage(rollout, &outage) { outage.severity } else { Severity::Note };
        Finding { severity, ..outage }
    };
    let outages = outages::read(reader, &rollout.side).into_iter().filter(|it| it.subject.is_some());
    what_if.findings.into_iter().chain(outages.map(judge)).collect()
}

/// The webhooks and APIServices that have gone down since the rollout began.
pub fn new_outages(reader: &Reader, rollout: &Rollout) -> Vec<Finding> {
    outages::read(reader, &rollout.side).into_iter().filter(|outage| is_new_outage(rollout, outage)).collect()
}

fn is_new_outage(rollout: &Rollout, outage: &Finding) -> bool {
    let before = rollout.record.as_ref().and_then(|record| record.baseline.as_ref()?.outages.as_ref());
    before.zip(outages::name(outage)).is_some_and(|(before, name)| !before.contains(&name))
}
