//! What an operation knows that the store does not: writes not yet seen, refusals, and command results.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::commands::Commands;
use crate::{
    kinds::Verb,
    model::{Name, Uid},
    plan::{Outcome, Plan, Remedy},
    rollout::{Doubt, Health, ReadyMark, Rollout, Settings, Successor, Unit, Wait},
    safety::window,
    write::{Action, Attempts, Write, WriteError, WriteId},
};

#[derive(Debug, Default)]
pub struct OperationState {
    /// What it waits for now.
    pub waits: Vec<String>,
    /// Units that have finished since the engine last took these.
    pub finished_lately: Vec<Name>,
    /// The settings that are still borrowed, as they stand, and the cordons that are still ours.
    pub left_changed: Vec<String>,
    pub(super) began: Option<Timestamp>,
    pub(super) attempts: Attempts,
    pub(super) stage: OperationStage,
    /// Whether its first write, or any after it, has landed.
    pub(super) has_written: bool,
    pub(super) started: Vec<Started>,
    /// Each unit in flight: what filled it when last seen, and since when it has been.
    pub(super) moving: HashMap<Name, InFlightUnit>,
    pub(super) finished: HashMap<Uid, Timestamp>,
    /// Each unit that has finished, as it was then.
    pub(super) marks: HashMap<Name, ReadyMark>,
    /// Those that units brought with them, and that the operator accepted beforehand.
    pub(super) tolerated: Vec<Doubt>,
    /// The canaries on record at the last look.
    pub(super) canaries: Vec<Name>,
    /// Canaries and units in flight that have left the rollout with their node.
    pub(super) departed: BTreeSet<Name>,
    pub(super) durations: Vec<SignedDuration>,
    pub(super) usual_pace: Option<SignedDuration>,
    pub(super) commands: Commands,
    /// A command that failed, with its unit; or a write that can never succeed.
    pub(super) fault: Option<(Option<Name>, String)>,
    /// The borrowed settings as the write with this serial left them.
    pub(super) gate_seen: Option<(u64, Settings)>,
    pub(super) drain: DrainState,
    /// The zone of the unit that began last.
    pub(super) zone: Option<Name>,
    /// Since when it has waited on a controller, with nothing in flight.
    pub(super) stalled_since: Option<Timestamp>,
    /// Since when a binding signal has had no data.
    pub(super) silent_since: Option<Timestamp>,
    pub(super) stop: Option<Outcome>,
}

/// What only a `drain` keeps.
#[derive(Debug, Default)]
pub(super) struct DrainState {
    /// The nodes that it has seen cordoned.
    pub cordoned: HashSet<Name>,
    /// The nodes whose turn has come.
    pub begun: HashSet<Name>,
}

#[derive(Clone, Debug, Default)]
pub(super) enum OperationStage {
    #[default]
    New,
    /// The first write is out, and leaves the record at this serial.
    Opening(Option<u64>),
    Working,
    /// The settings are going back, after which it ends like this.
    Restoring(Outcome, Timestamp),
    /// It has been decided to halt, and the gate is being left closed.
    Halting(Halt, Timestamp),
}

#[derive(Clone, Debug)]
pub struct Halt {
    pub outcome: Outcome,
    /// A failure to put on record, so that everyone sees it.
    pub blame: Option<(Name, String)>,
    /// False when someone else has taken the gate over.
    pub closes_gate: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Started {
    pub unit: Name,
    /// What filled the unit before.
    pub was: Uid,
    pub write: WriteId,
    pub at: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) struct InFlightUnit {
    /// Set once the unit is on the target revision, and a kubelet has taken it on.
    pub new_id: Option<Uid>,
    /// The highest replica count since it began, which tells a scale-down from a loss.
    pub most_units: usize,
    pub since: Timestamp,
    /// `since`, or the end of a grace period that came later.
    pub deadline_from: Timestamp,
    pub retrying_since: Option<Timestamp>,
    pub node: Option<Name>,
    pub health: Health,
    pub wait: Wait,
    pub state: String,
}

impl Halt {
    pub fn new(outcome: Outcome) -> Self {
        Self { outcome, blame: None, closes_gate: true }
    }

    pub fn advising(cause: impl Into<String>, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        Self::new(Outcome::halted(cause).offering(remedies))
    }

    pub fn hands_off(cause: impl Into<String>, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        Self { closes_gate: false, ..Self::advising(cause, remedies) }
    }
}

impl OperationState {
    /// Takes in the answer to a write.
    pub fn settle(&mut self, write: &Write, result: Result<(), WriteError>, now: Timestamp) {
        match (&result, self.commands.end(&write.id, &result)) {
            (Ok(()), None) => self.has_written |= !matches!(self.stage, OperationStage::New),
            (Err(WriteError::Final(cause)), Some(unit)) => self.fail(Some(unit), cause.clone()),
            (Err(WriteError::Final(cause)), None) => {
                self.fail(None, format!("could not {}: {cause}", write.summary))
            }
            _ => {}
        }
        if result.is_err() {
            // A lost reply is read back as a failure if the object has been written again since. The watch knows better.
            let is_in_doubt = matches!(result, Err(WriteError::Unavailable(_)));
            let has_moved = |started: &Started| {
                let moving = self.moving.get(&started.unit);
                moving.is_some_and(|moving| moving.since >= started.at && moving.health != Health::Failing)
            };
            self.started.retain(|started| started.write != write.id || is_in_doubt && has_moved(started));
        }
        self.attempts.settle(&write.id, result, now);
    }

    /// The first fault is the one that is reported.
    pub(super) fn fail(&mut self, unit: Option<Name>, cause: String) {
        self.fault.get_or_insert((unit, cause));
    }

    /// Ends the operation, with its gate closed, at the next step.
    pub fn stop(&mut self, outcome: Outcome) {
        self.stop.get_or_insert(outcome);
    }

    pub fn has_begun(&self, unit: &str) -> bool {
        self.drain.begun.contains(unit) || self.started.iter().any(|started| started.unit == unit)
    }

    pub fn is_ending(&self) -> bool {
        matches!(self.stage, OperationStage::Restoring(..) | OperationStage::Halting(..))
    }

    pub fn done(&self) -> usize {
        self.finished.len()
    }

    /// The picks that have not begun.
    pub fn queue(&self, plan: &Plan) -> Vec<Name> {
        let picks = plan.picks.iter().filter(|_| matches!(plan.verb, Verb::Replace | Verb::Drain));
        picks.filter(|pick| !self.has_begun(&pick.name)).map(|pick| pick.name.clone()).collect()
    }

    pub(super) fn finish(&mut self, unit: &Unit, successor: Successor, now: Timestamp) {
        if self.finished.contains_key(&unit.id) {
            return;
        }
        let began = match successor {
            Successor::SameName | Successor::Rebooted => {
                self.started.iter().rfind(|started| started.unit == unit.name)
            }
            Successor::NewName => self.started.get(self.finished.len()),
        };
        self.durations.extend(began.map(|began| now.duration_since(began.at)));
        self.finished.insert(unit.id.clone(), now);
        self.finished_lately.push(unit.name.clone());
    }

    /// Ends the operation with no further write, since the rollout is no longer its to drive.
    pub fn abandon(&mut self, cause: String, now: Timestamp) {
        if !matches!(self.stage, OperationStage::Halting(..)) {
            self.stage = OperationStage::Halting(Halt::hands_off(cause, []), now);
        }
    }

    pub(super) fn pace(&self) -> Option<SignedDuration> {
        const RECENT: usize = 25;
        window::median(self.durations.iter().rev().take(RECENT).copied().collect()).or(self.usual_pace)
    }

    pub fn estimate(&self, plan: &Plan) -> Option<SignedDuration> {
        let left = plan.planned.checked_sub(self.done()).filter(|left| *left > 0)?;
        Some(window::estimate(left, plan.width, self.pace()?))
    }

    pub(super) fn send(&mut self, write: &Write, rollout: &Rollout, now: Timestamp) {
        self.attempts.send(write, now);
        for unit in write.starts.iter().filter_map(|name| rollout.unit(name)) {
            self.zone = Some(unit.zone.clone());
            self.started.push(Started {
                unit: unit.name.clone(),
                was: unit.id.clone(),
                write: write.id.clone(),
                at: now,
            });
        }
        if let Action::Run(hook) = &write.action {
            self.commands.begin(&write.id, hook);
        }
    }
}
