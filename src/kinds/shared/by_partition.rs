//! Advancing by partition: the controller replaces every unit from that index up, whatever budgets say.
//! The units of such a rollout are in index order, with a placeholder for each that is missing.

use std::{collections::HashSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::workload;
use crate::{
    kinds::{Advance, GatePosition, Impact, Patched, Step},
    model::{DynamicObject, Pod, Reader},
    rollout::{Code, Finding, Gate, Health, Order, Record, RevisionState, Rollout, Settings, Subject, Unit},
    safety::{BudgetLedger, Removal},
    write::Write,
};

pub const METHOD: &str = "check the budgets, then patch the partition lower";

/// Above any replica count, so that scaling up while armed does not open the gate.
const ABOVE_ALL: usize = 1_000_000;
const TIME_TO_START: SignedDuration = SignedDuration::from_secs(5);

/// Where an object keeps its partition, as a JSON pointer.
#[derive(Clone, Copy)]
pub struct Partition(pub &'static str);

impl Partition {
    fn of(self, rollout: &Rollout) -> usize {
        rollout.object().and_then(|object| object.count(self.0)).unwrap_or(0)
    }

    /// A partition that someone else has lowered lets units through, and so is open.
    pub fn gate_of(self, object: &DynamicObject, record: Option<&Record>) -> Gate {
        let partition = object.count(self.0).unwrap_or(0);
        // A record from before the gate was kept in it has only its approval to go by.
        let approves_all = |record: &Record| {
            record.gate.is_empty() && record.approved.is_none_or(|approved| approved >= object.replicas())
        };
        match record.and_then(|record| record.gate_count(self.0)) {
            Some(written) if partition < written => Gate::Open,
            _ if partition > 0 => Gate::Closed,
            Some(_) => Gate::Lowered,
            None if record.is_some_and(approves_all) => Gate::Lowered,
            None => Gate::Open,
        }
    }

    /// Sets the order and the gate of a rollout that has its units. `set` is the StatefulSet that makes them.
    pub fn read_into(self, rollout: &mut Rollout, gate: Gate, set: Option<&DynamicObject>) {
        (rollout.order, rollout.gate) = (Order::HighestFirst, gate);
        let partition = self.of(rollout);
        if gate != Gate::Open && rollout.observed {
            mark_released(rollout, partition);
            if set.is_some_and(|set| set.at("/status/currentRevision") != set.at("/status/updateRevision")) {
                mark_held(rollout, partition);
            }
        }
        let is_owners = rollout.record.is_none() && (1..rollout.total).contains(&partition);
        if let Subject::Workload(workload) = &mut rollout.subject {
            workload.owners_gate = is_owners.then(|| rollout.total - partition);
        }
    }

    /// Where it should stand.
    pub fn wanted(self, rollout: &Rollout, position: GatePosition) -> usize {
        let current = self.of(rollout);
        match position {
            GatePosition::Arm => ABOVE_ALL,
            GatePosition::Rest { .. } if rollout.gate != Gate::Open => current,
            GatePosition::Rest { .. } | GatePosition::Hold if rollout.observed => {
                let is_untouched = |unit: &Unit| {
                    !unit.is_new() && unit.pods.first().is_some_and(|pod| !pod.meta.is_deleting())
                };
                current.max(rollout.units.iter().rposition(is_untouched).map_or(0, |highest| highest + 1))
            }
            _ => rollout.total,
        }
    }

    /// A unit that is down cannot be replaced, wherever the partition is.
    pub fn impact(self, rollout: &Rollout, patched: &Patched) -> Impact {
        let outdated: HashSet<_> = patched.outdated.iter().map(|unit| &unit.name).collect();
        let above = rollout.units.iter().skip(patched.object.count(self.0).unwrap_or(0));
        let released: Vec<_> =
            above.filter(|unit| outdated.contains(&unit.name) && !unit.is_down()).collect();
        Impact::Releases {
            units: released.len(),
            pods: released.iter().flat_map(|unit| unit.pods.clone()).collect(),
        }
    }

    pub fn review(self, rollout: &Rollout) -> Option<Finding> {
        let own = match &rollout.record {
            Some(record) => record.borrowed.get(self.0)?.as_u64()?,
            None => self.of(rollout) as u64,
        };
        let message =
            format!("the owner's partition of {own} is put back at the end; an approval may go below it");
        (own > 0).then(|| Finding::note(Code::OwnPartition, message))
    }

    /// A StatefulSet's controller waits for a broken old pod to become ready, for ever, before it replaces it.
    /// Below the partition an old pod may be unready only because its group is starting again.
    pub fn stranded(self, rollout: &Rollout, now: Timestamp) -> Vec<Write> {
        let released = rollout.units.iter().skip(self.of(rollout));
        let old = released.filter(|unit| unit.moving && unit.generation == RevisionState::Old);
        let own_pods = old.filter_map(|unit| unit.pods.first().filter(|pod| *pod.meta.name() == unit.name));
        // One that has only just been made may be so under a partition that the watch has yet to show.
        let is_stuck =
            |pod: &&Arc<Pod>| pod.restarts() > 0 || now.duration_since(pod.meta.created) >= TIME_TO_START;
        own_pods
            .filter(|pod| !pod.ready && !pod.meta.is_deleting())
            .filter(is_stuck)
            .map(Write::delete_pod)
            .collect()
    }

    /// One whole step down, once the last is done. `settings` takes the new partition and `maxUnavailable`.
    pub fn advance(
        self,
        reader: &Reader,
        rollout: &Rollout,
        step: &Step,
        settings: impl Fn(usize, usize) -> Settings,
    ) -> Advance {
        if step.in_flight > 0 || step.room == 0 || step.candidates.is_empty() {
            return Advance::default();
        }
        let partition = self.of(rollout);
        let index = match workload::binding_budgets(reader, rollout, step.accepted) {
            Ok(index) => index,
            Err(cause) => return Advance::halt(cause),
        };
        let mut ledger = BudgetLedger::over_units(&index, rollout);
        let (mut batch, mut lowest, mut stop): (Vec<&Unit>, _, _) =
            (Vec::new(), partition, Advance::default());
        let below = rollout.units.iter().enumerate().take(partition).rev().filter(|(_, unit)| !unit.is_new());
        for (at, unit) in below.take(step.room) {
            if !step.candidates.iter().any(|candidate| candidate.name == unit.name) {
                stop = Advance::halt(format!(
                    "{} comes next and cannot be skipped: {}",
                    unit.name,
                    unit.state()
                ));
                break;
            }
            if let Err(wait) = ledger.admit(&unit.pods, Removal::Controller) {
                let broken = rollout.units[..at].iter().find(|lower| lower.health <= Health::Unready);
                let way_out = broken.map(|lower| {
                    format!(
                        ". {} is not ready, and its turn comes later; mend it, or loosen the budget",
                        lower.name
                    )
                });
                stop = Advance::wait(format!("{}: {wait}{}", unit.name, way_out.unwrap_or_default()));
                break;
            }
            batch.push(unit);
            lowest = at;
        }
        // The controller counts those against `maxUnavailable` too, and the partition keeps it from them.
        let unready_below = rollout.units.iter().take(lowest).filter(|unit| !unit.is_ready()).count();
        match workload::move_gate(rollout, &settings(lowest, batch.len() + unready_below)) {
            Some(write) if !batch.is_empty() => Advance::write(write.starting(batch)),
            _ => stop,
        }
    }
}

/// Old units above a closed gate's partition are already the controller's to replace.
fn mark_released(rollout: &mut Rollout, partition: usize) {
    for unit in rollout.units.iter_mut().skip(partition).filter(|unit| !unit.is_new() && !unit.is_down()) {
        unit.moving = true;
        if unit.generation == RevisionState::Old && unit.health <= Health::Unready {
            unit.set_health(Health::Terminating, format!("due to be replaced; {}", unit.state()));
        }
    }
}

/// Below the partition a unit that goes is made again on the old revision, so it is not being replaced.
fn mark_held(rollout: &mut Rollout, partition: usize) {
    for unit in rollout.units.iter_mut().take(partition).filter(|unit| !unit.is_new()) {
        unit.moving = false;
        if unit.generation == RevisionState::None {
            unit.generation = RevisionState::Old;
        }
    }
}
