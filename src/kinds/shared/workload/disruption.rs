//! What replacing a workload's pods asks of its disruption budgets.

use crate::{
    kinds::Review,
    model::Reader,
    rollout::{Code, Finding, Rollout, Severity, Unit},
    safety::{BudgetIndex, BudgetLedger, Removal, WhatIf},
};

pub fn budgets<'a>(reader: &Reader<'a>, rollout: &Rollout) -> Option<BudgetIndex<'a>> {
    BudgetIndex::read(reader, &rollout.side, &rollout.target.key.namespace)
}

/// For removals that only rollgate checks. The error says why it cannot.
pub fn binding_budgets<'a>(
    reader: &Reader<'a>,
    rollout: &Rollout,
    accepted: &[Code],
) -> Result<BudgetIndex<'a>, String> {
    let waived = || accepted.contains(&Code::BudgetUnknown).then(BudgetIndex::default);
    let cause = || {
        format!("the disruption budgets can no longer be read; go on with --accept {}", Code::BudgetUnknown)
    };
    budgets(reader, rollout).or_else(waived).ok_or_else(cause)
}

pub fn what_if(reader: &Reader, rollout: &Rollout, units: &[&Unit], removal: Removal) -> WhatIf {
    let pods: Vec<_> = units.iter().flat_map(|unit| &unit.pods).collect();
    WhatIf::of_pods(budgets(reader, rollout).as_ref(), &pods, removal)
}

/// What could stop any of the units, and how the first batch fits.
pub fn review_budgets(reader: &Reader, rollout: &Rollout, review: &Review, removal: Removal) -> Vec<Finding> {
    if !review.units.iter().any(|unit| unit.is_ready()) {
        return Vec::new();
    }
    let first = &review.units[..review.width.min(review.units.len())];
    let notes = what_if(reader, rollout, first, removal)
        .findings
        .into_iter()
        .filter(|one| one.severity == Severity::Note);
    let all = what_if(reader, rollout, review.units, removal).findings;
    // A budget counts the pods that exist, so while one is missing it can look tighter than it is.
    let is_short = rollout.units.iter().any(|unit| unit.moving);
    let stands =
        |one: &Finding| one.severity != Severity::Note && !(is_short && one.code == Code::BudgetNever);
    all.into_iter().filter(stands).chain(notes).collect()
}

/// Why the server would refuse to evict the pods that are left, if two budgets cover any of them.
pub fn overlap(index: &BudgetIndex, rollout: &Rollout, removal: Removal) -> Option<String> {
    rollout.budgets.as_ref().filter(|budgets| budgets.len() > 1)?;
    let left = rollout.waiting_units().flat_map(|unit| &unit.pods);
    let shared: Vec<_> = left.filter(|pod| index.covering(pod).len() > 1).collect();
    let mut findings = WhatIf::of_pods(Some(index), &shared, removal).findings.into_iter();
    findings.find(|finding| finding.code == Code::BudgetOverlap).map(|finding| finding.message)
}

pub fn suggest<'u>(reader: &Reader, rollout: &Rollout, candidates: &[&'u Unit]) -> Vec<&'u Unit> {
    let Some(index) = budgets(reader, rollout) else { return Vec::new() };
    let mut ledger = BudgetLedger::over_units(&index, rollout);
    let fitting =
        candidates.iter().copied().filter(|unit| ledger.admit(&unit.pods, Removal::Eviction).is_ok());
    fitting.take(rollout.width().of(rollout.total).max(1)).collect()
}
