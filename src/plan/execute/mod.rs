//! One step of an operation. It is called again whenever the store or a write's answer changes.

mod closing;
mod commands;
mod context;
mod drain;
mod evidence;
mod failure;
mod invariants;
mod open;
mod refusals;
mod roll;
mod slots;
mod soak;
mod state;
mod voiding;

pub use invariants::Permit;
pub use soak::CHECK_TIMEOUT;
pub use state::OperationState;

use self::{
    closing::{FINAL_WRITE_TIMEOUT, finish_halting, restore},
    context::{Decision, StepContext},
    invariants::Violation,
    refusals::Refused,
    state::{Halt, OperationStage},
};
use super::{Approved, Ending, Goal, Outcome, Plan, Remedy, verdicts};
use crate::{
    kinds::{self, Verb},
    model::{Freshness, Reader, text},
    rollout::{self, ANNOTATION, Subject},
    write::{Hook, Write, WriteId},
};

#[derive(Debug)]
pub enum Next {
    Act(Vec<Permit>),
    /// `OperationState::waits` says for what.
    Wait,
    End(Outcome),
}

pub fn next(approved: &Approved, operation: &mut OperationState, reader: &Reader) -> Next {
    operation.began.get_or_insert(reader.now);
    match step(&approved.plan, operation, reader) {
        Next::End(outcome) => end(operation, outcome),
        going_on => going_on,
    }
}

/// The only way out. Ending drops a running command, and half an upgrade is worse than a late halt.
fn end(operation: &mut OperationState, mut outcome: Outcome) -> Next {
    if let Some(Hook { kind, unit, .. }) = operation.commands.upgrading() {
        operation.waits = vec![format!("stopping once {kind} has finished on {unit}")];
        return Next::Wait;
    }
    let is_untouched =
        !operation.has_written && matches!(operation.stage, OperationStage::New | OperationStage::Opening(_));
    if is_untouched && outcome.ending == Ending::Halted {
        outcome.ending = Ending::Refused;
    }
    Next::End(outcome)
}

fn step(plan: &Plan, operation: &mut OperationState, reader: &Reader) -> Next {
    let kind = kinds::of(&plan.target);
    let found = reader.with_scrutiny(plan.options.scrutiny(plan.verb), || kind.read(reader, &plan.target));
    if let Some(next) = wait_for_fresh_data(plan, operation, reader) {
        return next;
    }
    let rollout = match found {
        Ok(rollout) if rollout.uid == plan.uid => rollout,
        Ok(_) => {
            let cause = format!("{} was deleted and made again, which voids the approval", plan.target);
            return Next::End(Outcome::halted(cause));
        }
        Err(cause) => return Next::End(Outcome::halted(cause.to_string())),
    };
    let context = StepContext { kind, reader, rollout: &rollout, plan };
    loop {
        let decision = decide(context, operation);
        // A turn may have read more than the rollout did, and must not act on what has not loaded.
        if let Some(next) = wait_for_fresh_data(plan, operation, reader) {
            return next;
        }
        match decision {
            Decision::Restore(outcome) => operation.stage = OperationStage::Restoring(outcome, reader.now),
            Decision::Halt(halt) => operation.stage = OperationStage::Halting(halt, reader.now),
            Decision::Work(writes, waits) => return act(context, operation, writes, waits),
            // The watch can show a write before its reply arrives, and the journal should have that too.
            Decision::Done(_)
                if operation.attempts.count_sent() > 0
                    && !matches!(operation.stage, OperationStage::Halting(..))
                    && operation.stop.is_none() =>
            {
                return Next::Wait;
            }
            Decision::Done(outcome) => {
                operation.left_changed = kinds::left_changed(&rollout);
                let remedies = verdicts::renew(&rollout, outcome.remedies, reader.now);
                return Next::End(Outcome { remedies, ..outcome });
            }
        }
    }
}

/// Stale data refuses writes. Time still runs out.
fn wait_for_fresh_data(plan: &Plan, operation: &mut OperationState, reader: &Reader) -> Option<Next> {
    let wait = match plan.freshness(reader) {
        Freshness::Live => return None,
        Freshness::Stale { cause, .. } => Some(format!("the data is stale, so nothing is written: {cause}")),
        _ => None,
    };
    operation.waits = Vec::from_iter(wait);
    let window_ended =
        plan.until.filter(|until| reader.now >= *until).map(|_| Outcome::halted("the window has ended"));
    let wanted = window_ended.or(operation.stop.clone());
    let timed_out =
        timed_out(plan, operation, reader).map(|cause| Outcome::halted(with_waits(cause, operation)));
    let gives_up = timed_out.or(wanted).filter(|_| !operation.waits.is_empty() || !operation.has_written);
    Some(gives_up.map_or(Next::Wait, Next::End))
}

fn timed_out(plan: &Plan, operation: &OperationState, reader: &Reader) -> Option<String> {
    let timeout = plan.options.timeout.filter(|timeout| timeout.is_positive())?;
    (reader.now.duration_since(operation.began?) >= timeout)
        .then(|| format!("timed out after {}", text::duration(timeout)))
}

fn with_waits(cause: String, operation: &OperationState) -> String {
    if operation.waits.is_empty() { cause } else { format!("{cause}; {}", text::names(&operation.waits)) }
}

fn act(
    context: StepContext,
    operation: &mut OperationState,
    mut writes: Vec<Write>,
    waits: Vec<String>,
) -> Next {
    let now = context.reader.now;
    operation.waits = waits;
    let is_halting = matches!(operation.stage, OperationStage::Halting(..));
    writes.retain(|write| {
        match refusals::judge(write, &operation.attempts, context.rollout.ready_within()) {
            Some(Refused::ForNow(wait)) => operation.waits.push(wait),
            Some(Refused::ForGood(cause)) => {
                operation.fail(None, cause);
                return false;
            }
            None => {}
        }
        operation.attempts.may_send(&write.id, now)
            && (is_halting || !operation.attempts.follows_unanswered_patch(write))
    });
    // Two writes with one id have the same guard, so only the first could succeed.
    let mut ids = std::collections::HashSet::new();
    writes.retain(|write| ids.insert(write.id.clone()));
    if writes.is_empty() {
        return Next::Wait;
    }
    match invariants::check(context, operation, writes) {
        Ok(permits) => {
            permits.iter().for_each(|permit| operation.send(permit.write(), context.rollout, now));
            return Next::Act(permits);
        }
        Err(Violation::NotLive) => {}
        Err(Violation::NotYet(wait)) => operation.waits.push(wait),
        Err(Violation::Never(cause)) => operation.fail(None, cause),
    }
    Next::Wait
}

fn decide(context: StepContext, operation: &mut OperationState) -> Decision {
    let StepContext { reader, rollout, plan, .. } = context;
    // Wait until the watch shows our own patch, or the next decision would use stale data.
    let unseen = rollout
        .object()
        .is_some_and(|object| operation.attempts.is_made(&WriteId::patch(&object.meta, ANNOTATION)));
    // With the record gone again, the object can look just as it did before the first patch.
    let unseen =
        unseen && (rollout.record.is_some() || matches!(operation.stage, OperationStage::Opening(_)));
    let interruption = || {
        let timed_out =
            timed_out(plan, operation, reader).map(|cause| Outcome::halted(with_waits(cause, operation)));
        let timed_out = timed_out.map(Halt::new);
        let closes_gate = plan.verb != Verb::HandOff;
        timed_out.or(operation.stop.clone().map(|outcome| Halt { closes_gate, ..Halt::new(outcome) }))
    };
    match operation.stage.clone() {
        OperationStage::Halting(halt, since) => {
            finish_halting(context, operation, halt, unseen, reader.now.duration_since(since))
        }
        OperationStage::Restoring(outcome, since) => match (&operation.fault, interruption()) {
            (Some((_, cause)), _) => Decision::Done(Outcome::halted(cause)),
            (None, Some(halt)) if reader.now.duration_since(since) > FINAL_WRITE_TIMEOUT => {
                Decision::Done(halt.outcome)
            }
            _ if unseen => Decision::write(Vec::new()),
            _ => restore(context, outcome, reader.now.duration_since(since)),
        },
        _ if let Some(halt) = interruption() => Decision::Halt(halt),
        _ if unseen => Decision::Work(Vec::new(), operation.waits.clone()),
        OperationStage::Opening(serial)
            if operation.has_written && rollout.record.as_ref().map(|record| record.serial) >= serial =>
        {
            operation.stage = OperationStage::Working;
            work(context, operation)
        }
        OperationStage::Opening(_) if operation.has_written => match rollout.subject {
            Subject::Workload(_) => {
                Decision::Halt(Halt::hands_off("someone removed rollgate's record as it was written", []))
            }
            // Its record is in several copies, which the watch shows one by one.
            Subject::Pool(_) => Decision::write(Vec::new()),
        },
        OperationStage::New | OperationStage::Opening(_) => {
            open::open(context, operation).unwrap_or_else(|| work(context, operation))
        }
        OperationStage::Working => work(context, operation),
    }
}

fn work(context: StepContext, operation: &mut OperationState) -> Decision {
    let StepContext { rollout, plan, .. } = context;
    match &plan.goal {
        Goal::Arm | Goal::Hold if rollout.is_reopened() => {
            let writer = rollout.gate_writer().unwrap_or("someone");
            Decision::Halt(Halt::hands_off(
                format!("the gate did not stay closed: {writer} opened it again at once"),
                [],
            ))
        }
        Goal::Arm => Decision::Done(Outcome::new(
            Ending::Finished,
            "armed: the gate is closed, and the next change will wait for you",
        )),
        Goal::Hold => {
            let gate = rollout.gate_in_words().to_lowercase();
            let held = |rest| Outcome::new(Ending::Gated, format!("held: {gate}, and {rest}"));
            Decision::Done(if rollout.stage() == Some(rollout::Stage::Armed) {
                held("the next change will wait for you").offering([Remedy::new(Verb::Release, "opens it")])
            } else {
                held("what is in flight finishes")
            })
        }
        Goal::Restore => {
            let message = match (&rollout.record, &rollout.subject) {
                (_, Subject::Pool(_)) => "released: the upgrade of this pool is given up",
                (None, _) if plan.verb != Verb::Release => {
                    "done: the last copies of rollgate's record are removed"
                }
                (None, _) => "released: the gate is open again, with default settings",
                (Some(record), _) if plan.verb == Verb::Abort && record.stage != rollout::Stage::Restored => {
                    "there was nothing to take back: the template stays as it is, and the settings are restored"
                }
                (Some(_), _) => "released: the settings are back, and rollgate has let go",
            };
            Decision::Restore(Outcome::new(Ending::Finished, message))
        }
        Goal::Drain(options) => drain::drain(context, operation, options),
        Goal::Uncordon => drain::uncordon(context, operation),
        Goal::Roll => roll::roll(context, operation),
    }
}
