//! Two rollouts under one PDB. Where a controller removes the pods, each driver would spend the same room,
//! so only one of them may run.

use super::{Goal, Plan};
use crate::{
    kinds::{self, Verb},
    model::{Reader, Scrutiny},
    rollout::{Code, Driver, Finding, Order, Rollout, Stage, Target},
};

fn spends_budget(rollout: &Rollout, plan: &Plan) -> bool {
    let is_budgeted = rollout.workload().is_some() && rollout.budgets.iter().flatten().next().is_some();
    let takes_ready =
        || plan.picks.iter().any(|pick| rollout.unit(&pick.name).is_none_or(|unit| unit.is_ready()));
    matches!(plan.goal, Goal::Roll) && is_budgeted && (plan.verb != Verb::Abort || takes_ready())
}

/// Whether all its pods go by eviction, which the API server counts.
fn evicts(rollout: &Rollout) -> bool {
    rollout.order == Order::Any && rollout.stage() != Some(Stage::HandedOff)
}

/// Each driver looks for others only once its watch shows its own Lease, so one of two always sees the other.
pub fn awaits_own_lease(reader: &Reader, rollout: &Rollout, plan: &Plan) -> bool {
    spends_budget(rollout, plan)
        && Driver::leases_in(reader, &rollout.target.key.namespace).is_some()
        && rollout.driver.as_ref().is_none_or(|driver| driver.holder != plan.holder)
}

pub fn conflict(reader: &Reader, rollout: &Rollout, plan: &Plan) -> Option<Finding> {
    if !spends_budget(rollout, plan) {
        return None;
    }
    let namespace = &rollout.target.key.namespace;
    Driver::leases_in(reader, namespace)?.into_iter().find_map(|(lease, driver)| {
        let target = kinds::ALL.iter().find_map(|kind| Target::of_lease(kind.profile(), namespace, &lease))?;
        let other = Some(target).filter(|target| *target != rollout.target)?;
        let other = reader.with_scrutiny(Scrutiny::Skipped, || kinds::of(&other).read(reader, &other));
        let other = other.ok().filter(|other| other.side == rollout.side)?;
        let theirs = other.budgets.as_ref()?;
        let shared = rollout.budgets.iter().flatten().find(|ours| {
            let is_counted = evicts(rollout) && plan.verb != Verb::HandOff && evicts(&other) && ours.sync_failure.is_none();
            !is_counted && theirs.iter().any(|budget| budget.meta.uid == ours.meta.uid)
        })?;
        let message = format!(
            "{} is driving {}, which shares PDB {} with this, and the two would spend the same room; wait for that, or `hold` it",
            driver.user, other.target, shared.meta.key
        );
        Some(Finding::block(Code::AnotherDriver, message))
    })
}
