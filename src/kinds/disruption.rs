//! What taking some units together would do, before anything is written.

use super::shared::{hosts, workload};
use crate::{
    model::{Reader, Unknown},
    rollout::{Code, Finding, Rollout, Unit},
    safety::{DrainSnapshot, Removal, WhatIf, nodes_of},
};

pub enum Disruption<'a> {
    /// A unit's own pods go, in this way.
    Pods(Removal),
    /// A unit's node is drained.
    Nodes(Box<Result<DrainSnapshot<'a>, Unknown<'a>>>),
}

pub fn what_if(reader: &Reader, rollout: &Rollout, units: &[&Unit]) -> WhatIf {
    match super::of(&rollout.target).disruption(reader, rollout, units) {
        Disruption::Pods(removal) => workload::what_if(reader, rollout, units, removal),
        Disruption::Nodes(snapshot) => snapshot
            .map_or_else(WhatIf::of_unknown_pods, |snapshot| snapshot.simulate_drain(&nodes_of(units))),
    }
}

/// Tells how hard it is to take one unit alone: not at all, with the operator's consent, or never.
pub fn hindrance<'a>(
    reader: &Reader<'a>,
    rollout: &Rollout,
    units: &[&Unit],
) -> impl Fn(&Unit) -> u8 + use<'a> {
    let disruption = super::of(&rollout.target).disruption(reader, rollout, units);
    move |unit| {
        let Disruption::Nodes(snapshot) = &disruption else { return 0 };
        let findings = snapshot.iter().flat_map(|it| it.simulate_drain(&nodes_of(&[unit])).findings);
        let weigh = |finding: Finding| match finding.code {
            Code::BudgetNever | Code::BudgetOverlap => 2,
            _ => u8::from(finding.refuses(&[])),
        };
        findings.map(weigh).max().unwrap_or(0)
    }
}

/// As many of `candidates` as are safe to take together.
pub fn suggest<'u>(reader: &Reader, rollout: &Rollout, candidates: &[&'u Unit]) -> Vec<&'u Unit> {
    match super::of(&rollout.target).disruption(reader, rollout, candidates) {
        Disruption::Pods(_) => workload::suggest(reader, rollout, candidates),
        Disruption::Nodes(snapshot) => snapshot
            .map(|snapshot| snapshot.suggest(candidates, hosts::largest_batch(rollout)))
            .unwrap_or_default(),
    }
}
