//! The one check that every write passes. Only it makes a `Permit`, and `apply` takes nothing else.
//! Kinds size their batches to pass it; it judges a write by what it would do, whatever its maker claims.

use std::{collections::BTreeSet, sync::Arc};

use super::{OperationState, context::StepContext, slots::Slots, state::OperationStage};
use crate::{
    kinds::{self, Impact, Verb},
    model::{Freshness, Name, Pod, Uid, text},
    plan::{Goal, budgets},
    rollout::{Ability, Order, Rollout, Unit},
    write::{Action, Write},
};

#[derive(Clone, Debug)]
pub struct Permit(Box<Write>);

impl Permit {
    pub fn write(&self) -> &Write {
        &self.0
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Violation {
    /// What the check has read is still loading, or stale.
    NotLive,
    NotYet(String),
    Never(String),
}

/// What a batch of writes would do, taken together.
#[derive(Default)]
struct Effects {
    /// The units that it names, or takes a pod from.
    named: BTreeSet<Name>,
    /// How many units it lets a controller replace.
    released: usize,
    /// The API server checks their budgets again.
    evicted: Vec<Arc<Pod>>,
    /// No one else checks theirs.
    deleted: Vec<Arc<Pod>>,
    /// It leaves old units to the controller, which takes this many down at once.
    opens_gate: Option<usize>,
}

/// Permits all of the writes, or none.
pub fn check(
    context: StepContext,
    operation: &OperationState,
    writes: Vec<Write>,
) -> Result<Vec<Permit>, Violation> {
    let is_running = |unit: &&str| operation.commands.is_running_on(unit);
    if let Some(unit) = writes.iter().filter_map(Write::unit).find(is_running) {
        return Err(Violation::NotYet(format!("{unit}: an earlier command is still running")));
    }
    let verdict = effects(context, &writes).and_then(|effects| match context.plan.goal {
        // The operator has accepted that the controller then ignores approvals and budgets.
        Goal::Restore if context.plan.verb == Verb::Release => Ok(()),
        Goal::Drain(_) => {
            within_drain(context, &effects).and_then(|()| within_budgets(context, operation, &effects))
        }
        _ => gate_stays_closed(context, &effects)
            .and_then(|()| within_approval(context, operation, &effects))
            .map_err(|violation| overtaken(operation).unwrap_or(violation))
            .and_then(|()| within_budgets(context, operation, &effects)),
    });
    if !matches!(context.plan.freshness(context.reader), Freshness::Live) {
        return Err(Violation::NotLive);
    }
    verdict.map(|()| writes.into_iter().map(|write| Permit(Box::new(write))).collect())
}

fn effects(
    StepContext { kind, reader, rollout, plan }: StepContext,
    writes: &[Write],
) -> Result<Effects, Violation> {
    let mut effects = Effects::default();
    let is_drain = matches!(plan.goal, Goal::Drain(_));
    for write in writes {
        effects.named.extend(write.starts.iter().cloned());
        let loser = match (&write.action, &write.removes) {
            (_, Some(pod)) if rollout.profile().can(Ability::VacatesNodes) => {
                pod.host().and_then(|node| rollout.unit(node))
            }
            (_, Some(pod)) => unit_of(rollout, &pod.meta.uid),
            (Action::Delete { uid, .. }, None) => unit_of(rollout, uid),
            _ => None,
        };
        effects
            .named
            .extend(loser.filter(|unit| is_drain || !unit.is_committed()).map(|unit| unit.name.clone()));
        match &write.action {
            Action::Evict { pod, .. } => effects.evicted.push(pod.clone()),
            _ => effects.deleted.extend(write.removes.clone()),
        }
        match kinds::impact(kind, reader, rollout, write) {
            Impact::None => {}
            Impact::Unsettled(cause) => return Err(Violation::NotYet(cause)),
            Impact::OpensGate { at_once, pods } => {
                effects.opens_gate = Some(at_once);
                effects.deleted.extend(pods);
            }
            Impact::Releases { units, pods } => {
                effects.released += units;
                effects.deleted.extend(pods);
            }
        }
    }
    Ok(effects)
}

fn unit_of<'r>(rollout: &'r Rollout, uid: &Uid) -> Option<&'r Unit> {
    rollout.units.iter().find(|unit| unit.id == *uid || unit.pods.iter().any(|pod| pod.meta.uid == *uid))
}

fn gate_stays_closed(
    StepContext { rollout, plan, .. }: StepContext,
    effects: &Effects,
) -> Result<(), Violation> {
    let Some(at_once) = effects.opens_gate else { return Ok(()) };
    if plan.verb != Verb::HandOff && !plan.aborts_by_controller() {
        return Err(stopped("open the gate with old units left"));
    }
    // No controller goes slower than one at a time.
    match rollout.most_disruptions() {
        Some(most) if at_once > most.max(1) => Err(stopped("let the controller take more than a PDB allows")),
        _ => Ok(()),
    }
}

/// Reach, width and the canary, which `Slots` counts; the units that were picked; and the control plane.
fn within_approval(
    context: StepContext,
    operation: &OperationState,
    effects: &Effects,
) -> Result<(), Violation> {
    let StepContext { rollout, plan, .. } = context;
    let beginning = effects.named.len().max(effects.released);
    if beginning == 0 {
        return Ok(());
    }
    let slots = match (&operation.stage, &rollout.record) {
        (OperationStage::Opening(_), _) if plan.is_canary_only() && beginning <= plan.canaries.max(1) => {
            return Ok(());
        }
        (OperationStage::Working, Some(record)) if matches!(plan.goal, Goal::Roll) => {
            Slots::count(context, operation, record)
        }
        _ => return Err(stopped("go past the approval")),
    };
    let approved: Vec<_> =
        slots.candidates.iter().filter(|unit| effects.named.contains(&unit.name)).collect();
    if beginning > slots.room || approved.len() < effects.named.len() {
        return Err(stopped("go past the approval"));
    }
    let on_control_plane = approved.iter().filter(|unit| unit.is_on_control_plane()).count();
    if rollout.order == Order::Any && on_control_plane > usize::from(!slots.is_control_plane_busy) {
        return Err(stopped("take two control-plane nodes at once"));
    }
    Ok(())
}

fn within_drain(StepContext { rollout, plan, .. }: StepContext, effects: &Effects) -> Result<(), Violation> {
    if effects.named.len() > plan.width || !effects.named.iter().all(|node| plan.answers_for(node)) {
        return Err(stopped(&format!("drain {}, past the approval", text::names(&effects.named))));
    }
    let nodes = effects.named.iter().filter_map(|node| rollout.unit(node));
    if nodes.filter(|unit| unit.is_on_control_plane()).count() > 1 {
        return Err(stopped("take two control-plane nodes at once"));
    }
    Ok(())
}

fn within_budgets(
    context: StepContext,
    operation: &OperationState,
    effects: &Effects,
) -> Result<(), Violation> {
    let StepContext { reader, rollout, plan, .. } = context;
    budgets::admit(reader, rollout, plan, &operation.attempts, &effects.evicted, &effects.deleted).map_err(
        |short| match short {
            // The change may be all that could mend the pods that keep the budget spent.
            budgets::BudgetShortfall::Full(cause) if matches!(operation.stage, OperationStage::Opening(_)) => {
                Violation::NotYet(format!(
                    "{cause}. The change itself removes that; if no other pod is about to recover, loosen the PDB"
                ))
            }
            budgets::BudgetShortfall::Full(cause) => Violation::NotYet(cause),
            budgets::BudgetShortfall::Unreadable(cause) => Violation::Never(cause),
        },
    )
}

/// Nothing was old when it began to restore. A controller's other objects can show a newer template first.
fn overtaken(operation: &OperationState) -> Option<Violation> {
    let cause = "some units turned old again just as it finished, so the settings are not back yet";
    matches!(operation.stage, OperationStage::Restoring(..)).then(|| Violation::Never(cause.into()))
}

fn stopped(deed: &str) -> Violation {
    Violation::Never(format!(
        "rollgate was about to {deed}, and stopped itself; look again, and please report it if it recurs"
    ))
}

#[cfg(test)]
mod tests;
