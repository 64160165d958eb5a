//! One step of an operation. It is called again whenever the store or a write's answer changes.

use super::{
    Approved, Ending, Outcome, Plan, Progress,
    closing::{LAST_WORDS, restore, wind_up},
    drain, opening,
    progress::{Halt, Stage},
    proposal::Goal,
    refusals::{self, Refused},
    roll, verdicts,
};
use crate::{
    kinds::{self, Kind, Review, Verb, Write, WriteId},
    model::{Freshness, Reader, text},
    rollout::{self, ANNOTATION, Rollout},
};

/// A write that the planner has decided on. Nothing else can be applied.
#[derive(Clone, Debug)]
pub struct Permit(Box<Write>);

impl Permit {
    pub(super) fn new(write: Write) -> Self {
        Self(Box::new(write))
    }

    pub fn write(&self) -> &Write {
        &self.0
    }
}

#[derive(Debug)]
pub enum Next {
    Act(Vec<Permit>),
    /// `Progress::waits` says for what.
    Wait,
    End(Outcome),
}

/// What a goal wants done now.
pub(super) enum Turn {
    /// Both may be empty.
    Work(Vec<Write>, Vec<String>),
    Done(Outcome),
    Restore(Outcome),
    Halt(Halt),
}

impl Turn {
    pub fn wait(cause: impl Into<String>) -> Self {
        Self::Work(Vec::new(), vec![cause.into()])
    }

    pub fn write(writes: Vec<Write>) -> Self {
        Self::Work(writes, Vec::new())
    }

    pub fn halt(message: impl Into<String>) -> Self {
        Self::Halt(Halt::new(Outcome::halted(message)))
    }
}

/// All that a step looks at.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub kind: &'static dyn Kind,
    pub reader: &'a Reader<'a>,
    pub rollout: &'a Rollout,
    pub plan: &'a Plan,
}

pub fn next(approved: &Approved, progress: &mut Progress, reader: &Reader) -> Next {
    let (plan, kind) = (&approved.plan, kinds::of(&approved.plan.target));
    progress.began.get_or_insert(reader.now);
    let found = kind.read(reader, &plan.target);
    if let Some(blind) = blind(plan, progress, reader) {
        return blind;
    }
    let rollout = match found {
        Ok(rollout) if rollout.uid == plan.uid => rollout,
        Ok(_) => {
            return end(
                progress,
                Outcome::halted(format!(
                    "{} was deleted and made again, which voids the approval",
                    plan.target
                )),
            );
        }
        Err(cause) => return end(progress, Outcome::halted(cause.to_string())),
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
                return end(progress, outcome);
            }
        }
    }
}

fn end(progress: &Progress, mut outcome: Outcome) -> Next {
    if !progress.has_written
        && outcome.ending == Ending::Halted
        && matches!(progress.stage, Stage::New | Stage::Opening(_))
    {
        outcome.ending = Ending::Refused;
    }
    Next::End(outcome)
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
    let wanted = window_ended.or(progress.stop.clone()).filter(|_| progress.upgrading().is_none());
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
        let due = progress.attempts.may_send(&write.id, now);
        match refusals::judge(write, &progress.attempts, scene.rollout.ready_within()) {
            Some(Refused::ForNow(wait)) => progress.waits.push(wait),
            Some(Refused::ForGood(cause)) => {
                progress.fault.get_or_insert((None, cause));
                return false;
            }
            None => {}
        }
        if due {
            progress.send(write, scene.rollout, now);
        }
        due
    });
    if writes.is_empty() { Next::Wait } else { Next::Act(writes.into_iter().map(Permit::new).collect()) }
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
        let timed_out = timed_out.map(|outcome| Halt { awaits_commands: false, ..Halt::new(outcome) });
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
            Turn::Halt(Halt::hands_off("someone removed rollgate's record as it was written"))
        }
        Stage::New | Stage::Opening(_) => open(scene, progress),
        Stage::Working => work(scene, progress),
    }
}

fn open(scene: Scene, progress: &mut Progress) -> Turn {
    let Scene { kind, reader, rollout, plan } = scene;
    let held = rollout.record.as_ref().and_then(|record| record.held.as_ref());
    let refuse = |cause: String| Turn::Done(Outcome::new(Ending::Refused, cause));
    if let Some((_, cause)) = &progress.fault {
        return refuse(cause.clone());
    }
    // The first write may have landed before its answer came.
    if progress.attempts.count_sent() > 0 {
        return Turn::write(Vec::new());
    }
    if matches!(plan.goal, Goal::Roll | Goal::Arm | Goal::Restore) {
        if rollout.fingerprint != plan.shown.0 {
            return refuse("the template changed after the plan was made; look again".into());
        }
        if let Some(hold) = held.filter(|_| held != plan.shown.1.as_ref()) {
            return refuse(format!("{} held the rollout after the plan was made; look again", hold.by));
        }
    }
    if let Some(rival) = kind.rival(rollout).filter(|_| matches!(plan.goal, Goal::Roll)) {
        return refuse(rival.message);
    }
    if let Some(cause) = changed_since_plan(scene) {
        return refuse(format!("{cause}. Nothing was changed; look again"));
    }
    let holding;
    let plan = match plan.goal {
        // A hold is for whatever the template has become.
        Goal::Hold => {
            holding = Plan {
                fingerprint: rollout.fingerprint.clone(),
                shown: (rollout.fingerprint.clone(), None),
                ..plan.clone()
            };
            &holding
        }
        _ => plan,
    };
    let (writes, record) = opening::writes(kind, reader, rollout, plan);
    if writes.is_empty() {
        progress.stage = Stage::Working;
        return work(scene, progress);
    }
    progress.stage = Stage::Opening(record.map(|record| record.serial));
    Turn::write(writes)
}

/// The verdict is judged again before the first write. So are a hand-off's findings, since nothing checks it later.
fn changed_since_plan(Scene { kind, reader, rollout, plan }: Scene) -> Option<String> {
    if let Some(cause) = verdicts::worsened(rollout, plan).filter(|_| plan.trusts_verdict()) {
        return Some(cause);
    }
    if plan.verb != Verb::HandOff || !matches!(plan.goal, Goal::Roll) {
        return None;
    }
    let review = Review {
        verb: plan.verb,
        units: &rollout.waiting_units().collect::<Vec<_>>(),
        width: plan.width,
        template: &kind.layout(rollout).template(&kind.editable(rollout)),
        changes_template: false,
        has_exec: false,
        traffic_safe: false,
        dry_run: None,
    };
    let refusal =
        kind.review(reader, rollout, &review).into_iter().find(|finding| finding.refuses(&plan.accepted))?;
    Some(format!("{} [{}]", refusal.message, refusal.code))
}

fn work(scene: Scene, progress: &mut Progress) -> Turn {
    let Scene { rollout, plan, .. } = scene;
    match &plan.goal {
        Goal::Arm | Goal::Hold if rollout.is_reopened() => Turn::Halt(Halt::hands_off(format!(
            "the gate did not stay closed: {} opened it again at once",
            rollout.gate_writer.as_deref().unwrap_or("someone")
        ))),
        Goal::Arm => Turn::Done(Outcome::new(
            Ending::Finished,
            "armed: the gate is closed, and the next change will wait for you",
        )),
        Goal::Hold => {
            let gate = rollout.gate_in_words().to_lowercase();
            let rest = if rollout.stage() == Some(rollout::Stage::Armed) {
                "the next change will wait for you; `release` (R) opens it"
            } else {
                "what is in flight finishes"
            };
            Turn::Done(Outcome::new(Ending::Gated, format!("held: {gate}, and {rest}")))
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
