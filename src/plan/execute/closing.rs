//! An operation's last writes: restoring the settings, or leaving the gate closed.

use jiff::SignedDuration;

use super::{
    OperationState,
    context::{Decision, StepContext},
    drain,
    state::Halt,
};
use crate::{
    kinds::{self, GatePosition, Verb},
    model::text,
    plan::{Ending, Goal, Outcome, verdicts},
    rollout::{Failure, Gate, Settings, Stage, Unit},
};

/// How long a halt waits for its final writes, and for the controller to observe them.
pub const FINAL_WRITE_TIMEOUT: SignedDuration = SignedDuration::from_secs(6);

/// A termination message may have 4 KiB, and the record has to stay small.
const LONGEST_REASON: usize = 1000;

/// The settings go back in one patch, and their ownership and the record go in the next.
pub fn restore(context: StepContext, outcome: Outcome, waited: SignedDuration) -> Decision {
    let StepContext { kind, reader, rollout, plan } = context;
    if let Some(mut record) = rollout.record.clone().filter(|record| record.stage != Stage::Restored) {
        let known_hold = plan.shown.hold.as_ref().filter(|_| matches!(plan.goal, Goal::Restore));
        if rollout.fingerprint != plan.fingerprint || rollout.hold() != known_hold {
            return Decision::halt(
                "someone held the rollout or changed its template just as it finished; the gate stays closed",
            );
        }
        // An abort of its release would take it back by this record. The last batch left the gate wide open.
        if record.release.is_some() && matches!(plan.goal, Goal::Roll) && record.stage != Stage::Aborting {
            let object = rollout.subject.editable();
            let gate = kind.gate(rollout, GatePosition::Arm).unmet_in(&object);
            if gate.is_empty() {
                return Decision::Done(outcome);
            }
            kinds::borrow(rollout, &mut record, &gate, &object);
            record.stage = Stage::Rolling;
            return Decision::write(kinds::save(rollout, &gate, &record));
        }
        if record.stage != Stage::Aborting {
            record.previous = Settings::default();
        }
        record.stage = Stage::Restored;
        return Decision::write(kinds::save(rollout, &kinds::owners_settings(rollout, &record), &record));
    }
    match kind.clear(reader, rollout) {
        _ if rollout.record.is_none() && !rollout.observed && waited < FINAL_WRITE_TIMEOUT => {
            Decision::write(Vec::new())
        }
        writes if writes.is_empty() => Decision::Done(with_cordoned_nodes(context, outcome)),
        writes => Decision::write(writes),
    }
}

/// Closes the gate and updates the record before a halt is reported.
pub fn finish_halting(
    context: StepContext,
    operation: &OperationState,
    halt: Halt,
    unseen: bool,
    waited: SignedDuration,
) -> Decision {
    let StepContext { kind, reader, rollout, plan } = context;
    let mut writes = match plan.goal {
        Goal::Drain(_) | Goal::Uncordon => drain::scale_downs(reader, plan),
        _ => kind.give_back(reader, rollout),
    };
    if let Some(mut record) = rollout
        .record
        .clone()
        .filter(|_| halt.closes_gate && operation.has_written && matches!(plan.goal, Goal::Roll))
    {
        let controller_aborts = record.stage == Stage::Aborting && rollout.gate == Gate::Open;
        let gate = kind.gate(rollout, GatePosition::Hold).unmet_in(&rollout.subject.editable());
        let gate = if controller_aborts { Settings::default() } else { gate };
        if !gate.is_empty() {
            kinds::borrow(rollout, &mut record, &gate, &rollout.subject.editable());
        }
        record.check_failed |= operation.commands.has_check_failed;
        if record.stage == Stage::HandedOff {
            record.stage = Stage::Rolling;
        }
        if record.approved.is_none() && rollout.observed && !controller_aborts && gate.is_empty() {
            record.approved = Some(rollout.committed() + operation.attempts.count_sent());
        }
        if let Some((name, reason)) = halt.blame.as_ref().filter(|(name, _)| !Unit::is_placeholder(name)) {
            let id = rollout.unit(name).map(|unit| unit.id.clone()).unwrap_or_default();
            let reason = text::shortened(reason, LONGEST_REASON);
            record.failures.entry(name.clone()).or_insert(Failure { id, reason });
        }
        if !gate.is_empty() || Some(&record) != rollout.record.as_ref() {
            writes.extend(kinds::save(rollout, &gate, &record));
        }
    }
    if (unseen || !writes.is_empty() || operation.attempts.count_sent() > operation.commands.count_running())
        && waited < FINAL_WRITE_TIMEOUT
    {
        return Decision::write(if unseen { Vec::new() } else { writes });
    }
    let mut outcome = halt.outcome;
    // Units may have failed or gone while the halt was being written.
    if let Some((unit, _)) =
        halt.blame.filter(|_| outcome.ending == Ending::UnitFailed && plan.verb != Verb::Abort)
    {
        outcome.remedies = verdicts::remedies(rollout, &unit);
    }
    if halt.closes_gate && !outcome.remedies.is_empty() {
        outcome.gate = Some(rollout.gate_in_words());
    }
    Decision::Done(with_cordoned_nodes(context, outcome))
}

fn with_cordoned_nodes(StepContext { rollout, plan, .. }: StepContext, outcome: Outcome) -> Outcome {
    let cordoned = kinds::our_cordons(rollout).map(|unit| unit.name.clone());
    Outcome { cordoned: cordoned.filter(|node| plan.answers_for(node)).collect(), ..outcome }
}
