//! An operation's last writes: restoring the settings, or leaving the gate closed.

use jiff::SignedDuration;

use super::{
    Progress,
    context::{Scene, Turn},
    drain,
    state::Halt,
};
use crate::{
    kinds::{self, Purpose},
    model::text,
    plan::{Goal, Outcome},
    rollout::{Failure, Gate, Settings, Stage, Unit},
};

/// How long the last writes of a halt, or the controller's look at them, are waited for.
pub const LAST_WORDS: SignedDuration = SignedDuration::from_secs(6);

/// A termination message may have 4 KiB, and the record has to stay small.
const LONGEST_REASON: usize = 1000;

/// The settings go back in one patch, and their ownership and the record go in the next.
pub fn restore(scene: Scene, outcome: Outcome, waited: SignedDuration) -> Turn {
    let Scene { kind, reader, rollout, plan } = scene;
    if let Some(mut record) = rollout.record.clone().filter(|record| record.stage != Stage::Restored) {
        if matches!(plan.goal, Goal::Roll)
            && (rollout.fingerprint != plan.fingerprint || record.held.is_some())
        {
            return Turn::halt(
                "someone held the rollout or changed its template just as it finished; the gate stays closed",
            );
        }
        if record.stage != Stage::Aborting {
            record.previous = Settings::default();
        }
        (record.stage, record.serial) = (Stage::Restored, record.serial.saturating_add(1));
        return Turn::write(kind.save(reader, rollout, &record.borrowed, &record));
    }
    match kind.clear(reader, rollout) {
        _ if rollout.record.is_none() && !rollout.observed && waited < LAST_WORDS => Turn::write(Vec::new()),
        writes if writes.is_empty() => Turn::Done(naming_cordons(scene, outcome)),
        writes => Turn::write(writes),
    }
}

/// Leaves the gate closed and the record true before a halt is reported.
pub fn wind_up(scene: Scene, progress: &Progress, halt: Halt, unseen: bool, waited: SignedDuration) -> Turn {
    let Scene { kind, reader, rollout, plan } = scene;
    let mut writes = match plan.goal {
        Goal::Drain(_) | Goal::Uncordon => drain::repayments(reader, plan),
        _ => kind.pause(reader, rollout),
    };
    if let Some(mut record) = rollout
        .record
        .clone()
        .filter(|_| halt.closes_gate && progress.has_written && matches!(plan.goal, Goal::Roll))
    {
        let controller_aborts = record.stage == Stage::Aborting && rollout.gate == Gate::Open;
        let gate = kind.gate(rollout, Purpose::Hold).unmet_in(&kind.editable(rollout));
        let gate = if controller_aborts { Settings::default() } else { gate };
        if !gate.is_empty() {
            kinds::borrow(rollout, &mut record, &gate, &kind.editable(rollout));
        }
        record.check_failed |= progress.check_failed;
        if record.stage == Stage::HandedOff {
            record.stage = Stage::Rolling;
        }
        if record.approved.is_none() && rollout.observed && !controller_aborts && gate.is_empty() {
            record.approved = Some(rollout.committed() + progress.attempts.count_sent());
        }
        if let Some((name, reason)) = halt.blame.as_ref().filter(|(name, _)| !Unit::is_placeholder(name)) {
            let id = rollout.unit(name).map(|unit| unit.id.clone()).unwrap_or_default();
            let reason = text::shortened(reason, LONGEST_REASON);
            record.failures.entry(name.clone()).or_insert(Failure { id, reason });
        }
        if !gate.is_empty() || Some(&record) != rollout.record.as_ref() {
            record.serial = record.serial.saturating_add(1);
            writes.extend(kind.save(reader, rollout, &gate, &record));
        }
    }
    if (unseen || !writes.is_empty() || progress.attempts.count_sent() > progress.running.len())
        && waited < LAST_WORDS
    {
        return Turn::write(if unseen { Vec::new() } else { writes });
    }
    let mut outcome = halt.outcome;
    if halt.closes_gate && !outcome.remedies.is_empty() {
        outcome.gate = Some(rollout.gate_in_words());
    }
    Turn::Done(naming_cordons(scene, outcome))
}

fn naming_cordons(Scene { rollout, plan, .. }: Scene, outcome: Outcome) -> Outcome {
    let cordoned = kinds::our_cordons(rollout).map(|unit| unit.name.clone());
    Outcome { cordoned: cordoned.filter(|node| plan.answers_for(node)).collect(), ..outcome }
}
