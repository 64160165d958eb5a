//! Advancing a Deployment: one patch releases the old pods that healthy new ones have made spare and surges again,
//! and the next puts `maxUnavailable` back to 0 while those start.
//! Each patch is computed from the counts found, never from the last patch, so scaling cannot mislead it.

use super::{
    DEADLINE, MIN_READY, PAUSED,
    counts::{self, Counts, NEVER_AVAILABLE, strategy},
    scale_down, traffic_safe, units,
};
use crate::{
    kinds::{Advance, Step, shared::workload},
    model::Reader,
    rollout::{RevisionState, Rollout, Settings, Unit},
    safety::{BudgetLedger, Removal},
};

pub fn advance(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    let Some(object) = rollout.object() else { return Advance::default() };
    let counts = Counts::of(rollout);
    let finishing = step.finishing && counts.new >= counts.replicas && counts.old > 0;
    let releasing = counts.unavailable > 0 && !counts.in_place && counts::is_pinned(object);
    if step.room == 0 && !finishing && !(releasing && counts.old > 0) {
        return Advance::default();
    }
    let write = |settings: Settings, starts: usize| {
        let pinned = settings.with(MIN_READY, NEVER_AVAILABLE).with(DEADLINE, NEVER_AVAILABLE + 1);
        let write = workload::move_gate(rollout, &pinned.with(PAUSED, serde_json::Value::Null));
        Advance {
            writes: Vec::from_iter(
                write.map(|write| write.starting(step.candidates.iter().copied().take(starts))),
            ),
            ..Advance::default()
        }
    };
    if step.in_flight > 0 {
        let is_released = releasing && counts.surge > 0 && counts.old == counts.settled().old;
        return if is_released { write(counts.at_rest(), 0) } else { Advance::default() };
    }
    if !rollout.settled {
        let refused = units::sets(reader, object).into_iter().flatten().find_map(|set| units::refusal(set));
        return Advance::stall(format!(
            "the controller is scaling the ReplicaSets{}",
            refused.map(|cause| format!(": {cause}")).unwrap_or_default()
        ));
    }
    if scale_down::new_pods_count_as_available(reader, rollout) {
        return stop_counting_new_pods(rollout);
    }
    if let Err(cause) = workload::binding_budgets(reader, rollout, step.accepted) {
        return Advance::halt(cause);
    }
    let is_careful = traffic_safe::is_on(object.at("/spec/template"));
    let width = if is_careful { 1 } else { step.width };
    let more = step.room.min(counts.replicas.saturating_sub(counts.new));
    let old = rollout.units.iter().filter(|unit| unit.generation == RevisionState::Old).collect();
    if counts.in_place {
        return match affordable(reader, rollout, old, more.min(width)) {
            Ok(count) => write(strategy(0, counts.new + count), count),
            Err(wait) => Advance::wait(wait),
        };
    }
    let surplus = counts.surplus();
    if surplus == 0 || releasing && !finishing {
        let more = more.min(width.saturating_sub(surplus));
        return write(strategy((surplus + more).max(1), 0), more);
    }
    if is_careful && let Some(correction) = traffic_safe::check_placement(rollout, step) {
        return correction;
    }
    match affordable(reader, rollout, old, if is_careful { 1 } else { surplus }) {
        // The scheduler must see that the old pod has gone before it places the next new one.
        Ok(count) if is_careful => write(counts.release(count, 0), 0),
        Ok(count) => {
            let more = more.min(width.saturating_sub(surplus - count));
            write(counts.release(count, more), more)
        }
        Err(wait) => Advance::wait(wait),
    }
}

/// The controller passes `minReadySeconds` down and scales in the same sync, on the ReplicaSet's earlier status.
/// It would remove an old pod for each new one, so the field goes in first, under a pause.
fn stop_counting_new_pods(rollout: &Rollout) -> Advance {
    if rollout.at(MIN_READY) == NEVER_AVAILABLE {
        return Advance::stall("the new ReplicaSet has yet to count its pods again");
    }
    workload::move_gate(rollout, &paused_and_never_available()).map(Advance::write).unwrap_or_default()
}

pub fn paused_and_never_available() -> Settings {
    Settings::default()
        .with(MIN_READY, NEVER_AVAILABLE)
        .with(DEADLINE, NEVER_AVAILABLE + 1)
        .with(PAUSED, true)
}

/// How many of the `old` pods, up to `wanted`, the budgets let go. The ReplicaSet takes the unready ones first.
pub fn affordable(
    reader: &Reader,
    rollout: &Rollout,
    mut old: Vec<&Unit>,
    wanted: usize,
) -> Result<usize, String> {
    let index = workload::budgets(reader, rollout).unwrap_or_default();
    let mut ledger = BudgetLedger::over_units(&index, rollout);
    old.sort_by_key(|unit| unit.pods.iter().any(|pod| pod.ready));
    for (count, unit) in old.iter().take(wanted).enumerate() {
        if let Err(wait) = ledger.admit(&unit.pods, Removal::Controller) {
            return if count == 0 { Err(wait) } else { Ok(count) };
        }
    }
    Ok(wanted.min(old.len()))
}
