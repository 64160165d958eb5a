//! What Machines and nodes share: a unit is a whole node, with other people's pods on it.

mod health;

use std::sync::Arc;

pub use health::{Boot, NodeJudge, NodeProgress};

use crate::{
    kinds::Review,
    model::{Budget, ClusterRef, Listing, Pod, Reader, Resource, Unknown, WatchKey},
    rollout::{Ability, Finding, NodeBaseline, Rollout, Severity, Unit},
    safety::{BudgetIndex, DrainAction, DrainSnapshot, WhatIf, nodes_of, outages},
};

pub struct NodePods<'a> {
    pub pods: Listing<'a, Pod>,
    index: Option<BudgetIndex<'a>>,
}

impl<'a> NodePods<'a> {
    pub fn read(reader: &Reader<'a>, side: &ClusterRef) -> Self {
        Self {
            pods: reader.list(WatchKey::all(Resource::PODS).on(side)),
            index: BudgetIndex::read(reader, side, ""),
        }
    }

    /// Gives a unit its node's pods, and cells for their number and their tightest budget.
    pub fn attach_pods(&self, unit: &mut Unit) {
        unit.pods = unit
            .nodes
            .iter()
            .flat_map(|node| self.pods.iter().flat_map(|pods| pods.on_node(node)))
            .filter(|pod| !pod.is_finished())
            .cloned()
            .collect();
        unit.grace_ends = unit.pods.iter().filter_map(|pod| pod.meta.grace_ends()).max();
        let budget = match self.budgets(std::slice::from_ref(unit)).as_deref() {
            None => "unknown".into(),
            Some([]) => "-".into(),
            Some([tightest, ..]) => {
                let allowed = tightest.allowed().map_or("?".into(), |allowed| allowed.to_string());
                format!("{} ({allowed})", tightest.meta.name())
            }
        };
        let pods = if self.pods.is_ok() { unit.pods.len().to_string() } else { "?".into() };
        unit.cells.extend([pods.into(), budget.into()]);
    }

    /// The budgets that draining these units would meet.
    pub fn budgets(&self, units: &[Unit]) -> Option<Vec<Arc<Budget>>> {
        let evicted = units
            .iter()
            .flat_map(|unit| &unit.pods)
            .filter(|pod| DrainAction::usual(pod) == DrainAction::Evicted);
        self.index.as_ref().filter(|_| self.pods.is_ok()).map(|index| index.covering_any(evicted))
    }
}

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
