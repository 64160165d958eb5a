//! Deleting a Machine cannot be undone, so everything is checked again before each.

use super::{api::Api, preflight, units};
use crate::{
    kinds::{Advance, Step, shared::hosts, what_if},
    model::{Reader, text},
    rollout::{Code, Finding, Rollout},
    safety::{Demand, Fit},
    write::Write,
};

/// One Machine at a time, so that each delete is judged with the last one counted.
pub fn next(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    let next = step.candidates.first().filter(|_| step.room > 0);
    let Some((next, machine)) = next.and_then(|unit| Some((*unit, unit.machine.as_ref()?))) else {
        return Advance::default();
    };
    let template = Api::of(rollout).layout.template(&rollout.subject.editable());
    let alone = what_if(reader, rollout, &[next]);
    let lasting = alone.findings.iter().filter(|finding| !alone.may_pass(finding)).cloned();
    let mut findings = preflight::check(reader, rollout, &[next], &template).into_iter().chain(lasting);
    if let Some(finding) = findings.find(|finding| finding.refuses(step.accepted)) {
        return Advance::halt(format!(
            "{} was not deleted: {} [{}]",
            next.name, finding.message, finding.code
        ));
    }
    if let Some(outage) = hosts::new_outages(reader, rollout).iter().find(|it| it.refuses(step.accepted)) {
        return Advance::stall(format!(
            "{} was not deleted: {} [{}]",
            next.name, outage.message, outage.code
        ));
    }
    if !next.is_new() && !units::is_replacement_disabled(reader, rollout, machine) {
        return Advance::wait(format!(
            "{}: Cluster API has yet to stop its old MachineSet from refilling",
            next.name
        ));
    }
    let delete = Write::delete(Api::of(rollout).machines(), &machine.meta).starting([next]);
    // It evicts nothing, and its successor may be what those in flight need for their pods.
    if next.nodes.is_empty() {
        return Advance::write(delete);
    }
    let draining =
        rollout.units.iter().filter(|unit| unit.machine.as_ref().is_some_and(|it| it.meta.is_deleting()));
    let batch: Vec<_> = draining.chain(step.starting.iter().copied()).chain([next]).collect();
    let together = what_if(reader, rollout, &batch);
    // A node may hold more pods than a budget lets go at once. Alone, it only needs the budget to move.
    let blocks = |fit: &Fit| {
        if batch.len() > 1 { !matches!(fit, Fit::Fits { .. }) } else { *fit == Fit::Waits { allowed: 0 } }
    };
    // A budget that takes an extra replica, or that its operator opens on the cordon, has no room before the delete.
    let opens_later = |demand: &&Demand| {
        let is_its = |it: &&Finding| it.subject.as_ref().is_some_and(|it| it.key == demand.budget.meta.key);
        let mut own = together.findings.iter().filter(is_its);
        own.any(|it| {
            matches!(it.code, Code::SingleReplica | Code::BudgetNever) && step.accepted.contains(&it.code)
        })
    };
    let mut demands = together.demands.iter().flatten().filter(|demand| !opens_later(demand));
    if let Some(demand) = demands.find(|demand| blocks(&demand.fit)) {
        let pods = text::listed("pod", &demand.pods);
        return Advance::wait(format!(
            "{}: {pods} must wait for room in PDB {}",
            next.name, demand.budget.meta.key
        ));
    }
    if let Some(finding) = together.findings.iter().find(|finding| finding.refuses(step.accepted)) {
        return match step.in_flight {
            0 => Advance::stall(format!(
                "{} was not deleted: {} [{}]",
                next.name, finding.message, finding.code
            )),
            _ => Advance::wait(format!("{} waits for those in flight: {}", next.name, finding.message)),
        };
    }
    Advance::write(delete)
}
