//! One step of an operation. It is called again whenever the store or a write's answer changes.

mod closing;
mod context;
mod drain;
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
pub use state::Progress;

use self::{
    closing::{LAST_WORDS, restore, wind_up},
    context::{Scene, Turn},
    invariants::Violation,
    refusals::Refused,
    state::{Halt, Stage},
};
use super::{Approved, Ending, Goal, Outcome, Plan, Remedy};
use crate::{
    kinds::{self, Verb, Write, WriteId},
    model::{Freshness, Reader, text},
    rollout::{self, ANNOTATION},
};

#[derive(Debug)]
pub enum Next {
    Act(Vec<Permit>),
    /// `Progress::waits` says for what.
    Wait,
    End(Outcome),
}

pub fn next(approved: &Approved, progress: &mut Progress, reader: &Reader) -> Next {
    progress.began.get_or_insert(reader.now);
    match step(&approved.plan, progress, reader) {
        Next::End(outcome) => end(progress, outcome),
        going_on => going_on,
    }
}

/// The only way out. Ending drops a running command, and half an upgrade is worse than a late halt.
fn end(progress: &mut Progress, mut outcome: Outcome) -> Next {
    if let Some(unit) = progress.upgrading() {
        progress.waits = vec![format!("stopping once --exec has finished on {unit}")];
        return Next::Wait;
    }
    let is_untouched = !progress.has_written && matches!(progress.stage, Stage::New | Stage::Opening(_));
    if is_untouched && outcome.ending == Ending::Halted {
        outcome.ending = Ending::Refused;
    }
    Next::End(outcome)
}

fn step(plan: &Plan, progress: &mut Progress, reader: &Reader) -> Next {
    let kind = kinds::of(&plan.target);
    let found = kind.read(reader, &plan.target);
    if let Some(blind) = blind(plan, progress, reader) {
        return blind;
    }
    let rollout = match found {
        Ok(rollout) if rollout.uid == plan.uid => rollout,
        Ok(_) => {
            let cause = format!("{} was deleted and made again, which voids the approval", plan.target);
            return Next::End(Outcome::halted(cause));
        }
        Err(cause) => return Next::End(Outcome::halted(cause.to_string())),
    };
    let scene = Scene { kind, reader, rollout: &rollout, plan };
    loop {
        let turn = take_turn(scene, progress);
        // A turn may have read more than the rollout did, and must not act on what has not loaded.
        if let Some(blind) = blind(plan, progress, reader) {
            return blind;
        }
        match turn {
            Turn::Restore(outcome) => progress.stage = Stage::Restoring(outcome, reader.now),
            Turn::Halt(halt) => progress.stage = Stage::Halting(halt, reader.now),
            Turn::Work(writes, waits) => return act(scene, progress, writes, waits),
            // The watch can show a write before its reply arrives, and the journal should have that too.
            Turn::Done(_)
                if progress.attempts.count_sent() > 0
                    && !matches!(progress.stage, Stage::Halting(..))
                    && progress.stop.is_none() =>
            {
                return Next::Wait;
            }
            Turn::Done(outcome) => {
                progress.left_changed = kinds::left_changed(&rollout);
                return Next::End(outcome);
            }
        }
    }
}

/// Stale data refuses writes. Time still runs out.
fn blind(plan: &Plan, progress: &mut Progress, reader: &Reader) -> Option<Next> {
    let wait = match plan.freshness(reader) {
        Freshness::Live => return None,
        Freshness::Stale { cause, .. } => Some(format!("the data is stale, so nothing is written: {cause}")),
        _ => None,
    };
    progress.waits = Vec::from_iter(wait);
    let window_ended =
        plan.until.filter(|until| reader.now >= *until).map(|_| Outcome::halted("the window has ended"));
    let wanted = window_ended.or(progress.stop.clone());
    let timed_out =
        timed_out(plan, progress, reader).map(|cause| Outcome::halted(with_waits(cause, progress)));
    let gives_up = timed_out.or(wanted).filter(|_| !progress.waits.is_empty() || !progress.has_written);
    Some(gives_up.map_or(Next::Wait, Next::End))
}

fn timed_out(plan: &Plan, progress: &Progress, reader: &Reader) -> Option<String> {
    let timeout = plan.options.timeout.filter(|timeout| timeout.is_positive())?;
    (reader.now.duration_since(progress.began?) >= timeout)
        .then(|| format!("timed out after {}", text::duration(timeout)))
}

fn with_waits(cause: String, progress: &Progress) -> String {
    if progress.waits.is_empty() { cause } else { format!("{cause}; {}", text::names(&progress.waits)) }
}

fn act(scene: Scene, progress: &mut Progress, mut writes: Vec<Write>, waits: Vec<String>) -> Next {
    let now = scene.reader.now;
    progress.waits = waits;
    writes.retain(|write| {
        match refusals::judge(write, &progress.attempts, scene.rollout.ready_within()) {
            Some(Refused::ForNow(wait)) => progress.waits.push(wait),
            Some(Refused::ForGood(cause)) => {
                progress.fault.get_or_insert((None, cause));
                return false;
            }
            None => {}
        }
        progress.attempts.may_send(&write.id, now)
    });
    // Two writes with one id have the same guard, so only the first could succeed.
    let mut ids = std::collections::HashSet::new();
    writes.retain(|write| ids.insert(write.id.clone()));
    if writes.is_empty() {
        return Next::Wait;
    }
    match invariants::check(scene, progress, writes) {
        Ok(permits) => {
            permits.iter().for_each(|permit| progress.send(permit.write(), scene.rollout, now));
            return Next::Act(permits);
        }
        Err(Violation::NotLive) => {}
        Err(Violation::NotYet(wait)) => progress.waits.push(wait),
        Err(Violation::Never(cause)) => drop(progress.fault.get_or_insert((None, cause))),
    }
    Next::Wait
}

fn take_turn(scene: Scene, progress: &mut Progress) -> Turn {
    let Scene { reader, rollout, plan, .. } = scene;
    // Until the watch shows our own patch, everything else would be decided on the past.
    let unseen = rollout
        .object
        .as_ref()
        .is_some_and(|object| progress.attempts.is_made(&WriteId::patch(&object.meta, ANNOTATION)));
    // With the record gone again, the object can look just as it did before the first patch.
    let unseen = unseen && (rollout.record.is_some() || matches!(progress.stage, Stage::Opening(_)));
    let interruption = || {
        let timed_out =
            timed_out(plan, progress, reader).map(|cause| Outcome::halted(with_waits(cause, progress)));
        let timed_out = timed_out.map(Halt::new);
        let closes_gate = plan.verb != Verb::HandOff;
        timed_out.or(progress.stop.clone().map(|outcome| Halt { closes_gate, ..Halt::new(outcome) }))
    };
    match progress.stage.clone() {
        Stage::Halting(halt, since) => {
            wind_up(scene, progress, halt, unseen, reader.now.duration_since(since))
        }
        Stage::Restoring(outcome, since) => match (&progress.fault, interruption()) {
            (Some((_, cause)), _) => Turn::Done(Outcome::halted(cause)),
            (None, Some(halt)) if reader.now.duration_since(since) > LAST_WORDS => Turn::Done(halt.outcome),
            _ if unseen => Turn::write(Vec::new()),
            _ => restore(scene, outcome, reader.now.duration_since(since)),
        },
        _ if let Some(halt) = interruption() => Turn::Halt(halt),
        _ if unseen => Turn::Work(Vec::new(), progress.waits.clone()),
        Stage::Opening(serial)
            if progress.has_written && rollout.record.as_ref().map(|record| record.serial) >= serial =>
        {
            progress.stage = Stage::Working;
            work(scene, progress)
        }
        Stage::Opening(_) if progress.has_written && rollout.object.is_none() => Turn::write(Vec::new()),
        Stage::Opening(_) if progress.has_written => {
            Turn::Halt(Halt::hands_off("someone removed rollgate's record as it was written", []))
        }
        Stage::New | Stage::Opening(_) => {
            open::open(scene, progress).unwrap_or_else(|| work(scene, progress))
        }
        Stage::Working => work(scene, progress),
    }
}

fn work(scene: Scene, progress: &mut Progress) -> Turn {
    let Scene { rollout, plan, .. } = scene;
    match &plan.goal {
        Goal::Arm | Goal::Hold if rollout.is_reopened() => {
            let writer = rollout.gate_writer.as_deref().unwrap_or("someone");
            Turn::Halt(Halt::hands_off(
                format!("the gate did not stay closed: {writer} opened it again at once"),
                [],
            ))
        }
        Goal::Arm => Turn::Done(Outcome::new(
            Ending::Finished,
            "armed: the gate is closed, and the next change will wait for you",
        )),
        Goal::Hold => {
            let gate = rollout.gate_in_words().to_lowercase();
            let held = |rest| Outcome::new(Ending::Gated, format!("held: {gate}, and {rest}"));
            Turn::Done(if rollout.stage() == Some(rollout::Stage::Armed) {
                held("the next change will wait for you").offering([Remedy::new(Verb::Release, "opens it")])
            } else {
                held("what is in flight finishes")
            })
        }
        Goal::Restore => {
            let message = match (&rollout.record, &rollout.object) {
                (_, None) => "released: the upgrade of this pool is given up",
                (None, _) => "released: the gate is open again, with default settings",
                (Some(record), _) if plan.verb == Verb::Abort && record.stage != rollout::Stage::Restored => {
                    "there was nothing to take back: the template stays as it is, and the settings are restored"
                }
                (Some(_), _) => "released: the settings are back, and rollgate has let go",
            };
            Turn::Restore(Outcome::new(Ending::Finished, message))
        }
        Goal::Drain(options) => drain::drain(scene, progress, options),
        Goal::Uncordon => drain::uncordon(scene, progress),
        Goal::Roll => roll::roll(scene, progress),
    }
}
