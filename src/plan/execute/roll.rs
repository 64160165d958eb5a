//! Replacing units: one turn of it, and when the work is done.

use jiff::{SignedDuration, Timestamp};

use super::{
    OperationState,
    context::{Decision, StepContext},
    evidence, failure,
    slots::Slots,
    soak,
    state::{Halt, InFlightUnit},
    voiding,
};
use crate::{
    kinds::{self, Step, Verb},
    model::text,
    plan::{Ending, Outcome, Remedy, verdicts},
    rollout::{Doubt, Health, Revision, RevisionState, Rollout, Stage, Unit, Verdict, Wait},
    safety::window,
};

/// A short stall is not worth a line.
const NOTABLE_STALL: SignedDuration = SignedDuration::from_secs(3);
/// A unit that is down uses up a controller's own width, so waiting longer would not help.
const STALL_BEHIND_DOWN: SignedDuration = SignedDuration::from_secs(20);

/// Waiting on a controller with nothing in flight has a deadline too.
fn stall(
    context: StepContext,
    operation: &mut OperationState,
    since: Option<Timestamp>,
    cause: &str,
) -> Decision {
    let StepContext { reader, rollout, plan, .. } = context;
    let waited = reader.now.duration_since(*operation.stalled_since.insert(since.unwrap_or(reader.now)));
    let down = Some(text::names(rollout.down_units().map(Unit::state))).filter(|down| !down.is_empty());
    let patience =
        if down.is_some() && plan.verb == Verb::HandOff { STALL_BEHIND_DOWN } else { rollout.ready_within() };
    let cause = down.map_or(cause.to_owned(), |down| format!("{cause} ({down})"));
    if waited > patience.max(STALL_BEHIND_DOWN) {
        let cause = format!("nothing has moved for {}: {cause}", text::duration(waited));
        return Decision::Halt(Halt::advising(cause, [context.resumption("resumes")]));
    }
    if waited >= NOTABLE_STALL { Decision::wait(cause) } else { Decision::write(Vec::new()) }
}

/// Whether an abort finds every unit on the template that it has put back.
fn has_nothing_to_undo(StepContext { kind, rollout, plan, .. }: StepContext) -> bool {
    let target = Revision::of("", 0, &kind.layout(rollout).template(&rollout.subject.editable()));
    let is_back = |unit: &Unit| !unit.revision.is_empty() && !kind.differs(rollout, unit, &target);
    plan.verb == Verb::Abort && rollout.units.iter().all(is_back)
}

pub fn roll(context: StepContext, operation: &mut OperationState) -> Decision {
    let stalled_since = operation.stalled_since.take();
    let StepContext { kind, reader, rollout, plan } = context;
    if let Some(halt) = voiding::voided(context, operation) {
        return Decision::Halt(halt);
    }
    if let Some(conflict) = rollout.overlap() {
        return Decision::Halt(Halt::hands_off(&conflict.message, []));
    }
    // A controller's revisions come by another watch than its status, and may lag it.
    let superseded =
        rollout.target_revision().is_some_and(|target| Some(&target.id) == plan.superseded.as_ref());
    let Some(record) = rollout.record.as_ref().filter(|_| rollout.observed && !superseded) else {
        let is_slow = stalled_since.is_some_and(|since| reader.now.duration_since(since) >= NOTABLE_STALL);
        if is_slow && has_nothing_to_undo(context) {
            let message = "aborted: the previous template and the settings are back. The controller had not acted on the change";
            return Decision::Restore(Outcome::new(Ending::Finished, message));
        }
        let said = rollout.obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
        return stall(
            context,
            operation,
            stalled_since,
            &format!("the controller has yet to act on the change{said}"),
        );
    };
    operation.usual_pace = operation.usual_pace.or_else(|| window::pace(rollout));
    if let Some(halt) = failure::follow(context, operation) {
        return Decision::Halt(halt);
    }

    let slots = Slots::count(context, operation, record);
    if let Some(record) = soak::judge_canaries(context, operation, record, &slots) {
        return Decision::write(kinds::save(rollout, &Default::default(), &record));
    }
    let pause = soak::pause(context, operation, &slots);
    let goes_all_the_way = plan.reach.is_none() && plan.verb != Verb::Replace;
    let would_go_on = plan.trusts_verdict() && (slots.allowance > 0 || goes_all_the_way);
    if let Some(doubt) = soak::open_doubt(context, operation).filter(|_| would_go_on && pause.is_none()) {
        return Decision::Halt(failure::unclear(context, &doubt.unit, &doubt.reason));
    }
    let in_time = plan.until.is_none_or(|until| window::has_time(reader.now, until, operation.pace()));
    let retried: Vec<_> = rollout
        .units
        .iter()
        .filter(|unit| unit.moving && plan.is_to_retry(unit))
        .map(|unit| &unit.name)
        .collect();
    let step = Step {
        retried: &retried,
        room: if in_time && pause.is_none() { slots.room } else { 0 },
        candidates: slots.candidates.clone(),
        width: plan.width,
        in_flight: slots.in_flight,
        starting: slots.starting.clone(),
        finishing: goes_all_the_way && slots.may_widen && pause.is_none(),
        in_order: plan.verb == Verb::Replace,
        discards_broken: matches!(plan.verb, Verb::Start | Verb::Abort)
            || plan.picks.iter().any(|pick| pick.retries.is_some()),
        accepted: &plan.accepted,
        attempts: &operation.attempts,
        user: &plan.user,
        exec: plan.options.exec.as_deref(),
        surge: plan.options.surge.as_deref(),
    };
    let mut advance =
        if plan.verb == Verb::HandOff { Default::default() } else { kind.advance(reader, rollout, &step) };
    if let Some(cause) = advance.halt {
        return Decision::halt(cause);
    }
    if let Some(cause) = advance.stall.filter(|_| slots.in_flight == 0 && pause.is_none()) {
        return stall(context, operation, stalled_since, &cause);
    }
    advance.waits.extend(pause);
    let is_idle = advance.writes.is_empty() && advance.waits.is_empty() && slots.in_flight == 0;
    advance.writes.extend(soak::checks_due(context, operation));
    if !is_idle || !advance.writes.is_empty() || operation.commands.count_running() > 0 {
        advance.waits.extend(notable_waits(context, operation));
        advance.waits.extend(evidence::waits(context));
        advance.waits.extend(
            (rollout.canary.verdict == Verdict::Soaking && !slots.may_widen).then(|| soaking(rollout)),
        );
        return Decision::Work(advance.writes, advance.waits);
    }
    conclude(context, operation, &slots, in_time)
        .unwrap_or_else(|| stall(context, operation, stalled_since, "waiting for the controller"))
}

/// An obstacle that the cluster has named is said at once, and any other wait once it has lasted.
fn notable_waits(
    StepContext { rollout, reader, .. }: StepContext,
    operation: &OperationState,
) -> Vec<String> {
    const SLOW: SignedDuration = SignedDuration::from_secs(5);
    let is_notable = |moving: &InFlightUnit| {
        moving.wait != Wait::Routine || reader.now.duration_since(moving.since) >= SLOW
    };
    let moving = operation.moving.iter().filter(|(_, moving)| is_notable(moving));
    let mut waits: Vec<_> = moving.map(|(name, moving)| format!("{name}: {}", moving.state)).collect();
    waits.sort();
    let unready = rollout.units.iter().filter(|unit| unit.is_new() && unit.health == Health::Unready);
    waits.extend(unready.map(|unit| format!("{}: {}", unit.name, unit.state())));
    if !operation.departed.is_empty() && !rollout.canary.has_soaked() {
        waits
            .push(format!("{} left the cluster, so another is the canary", text::names(&operation.departed)));
    }
    waits
}

/// Nothing is in flight and nothing can begin. `None` while it is the controller's turn.
fn conclude(
    context: StepContext,
    operation: &OperationState,
    slots: &Slots,
    in_time: bool,
) -> Option<Decision> {
    let StepContext { rollout, plan, .. } = context;
    let standing = format!("{} of {} updated", rollout.updated(), rollout.count(rollout.total));
    let waits_for_controller = plan.verb == Verb::HandOff && rollout.waiting_units().next().is_some();
    if (slots.allowance > 0 || waits_for_controller) && !in_time {
        let cause = format!("the window is over for any further {}: {standing}", rollout.profile().noun);
        return Some(Decision::Halt(Halt::advising(cause, [context.resumption("resumes")])));
    }
    if !slots.may_widen && matches!(rollout.canary.verdict, Verdict::Pending | Verdict::Soaking) {
        return Some(Decision::wait(soaking(rollout)));
    }
    if waits_for_controller || slots.allowance > 0 && (slots.may_widen || slots.room > 0) {
        return None;
    }

    let aborting = rollout.stage() == Some(Stage::Aborting);
    let is_left = |unit: &&Unit| {
        if aborting {
            matches!(unit.generation, RevisionState::Old | RevisionState::Mixed)
        } else {
            !unit.is_done() && !unit.is_flawed() && !rollout.is_waived(unit)
        }
    };
    let left: Vec<_> = rollout.units.iter().filter(is_left).collect();
    let unwell = text::names(
        rollout
            .units
            .iter()
            .filter(|unit| !unit.is_ready())
            .map(|unit| format!("{} ({})", unit.name, unit.state())),
    );
    let doubt = soak::open_doubt(context, operation);
    if left.is_empty() && doubt.is_none() {
        if !rollout.settled && unwell.is_empty() {
            return None;
        }
        let head = if aborting {
            format!("aborted: back on the previous revision on {}", rollout.count(rollout.total))
        } else {
            format!("done: {standing}")
        };
        let restored = match rollout.membership().filter(|_| !aborting) {
            Some(release) => {
                format!(", and its gate stays closed until all of helm/{} is done", release.name)
            }
            None => rollout.profile().words.finished.to_owned(),
        };
        let tail = if unwell.is_empty() { String::new() } else { format!(". It went on without {unwell}") };
        return Some(Decision::Restore(Outcome::new(Ending::Finished, format!("{head}{restored}{tail}"))));
    }
    let wanted_all = plan.reach.is_none() && plan.verb != Verb::Replace;
    let short = if wanted_all { &left } else { &slots.stuck };
    if !short.is_empty() || plan.is_canary_only() && rollout.canary.verdict == Verdict::None {
        let describe = |unit: &&Unit| {
            if unit.is_down() {
                format!("{} ({})", unit.name, unit.state())
            } else {
                format!("{} (still {})", unit.name, unit.generation)
            }
        };
        let names = text::names(if short.is_empty() { &left } else { short }.iter().map(describe));
        let remedies = [context.resumption("tries again"), Remedy::new(Verb::Release, "lets go of them")];
        return Some(Decision::Halt(Halt::advising(format!("{standing}; left over: {names}"), remedies)));
    }
    let gated = |cause| Outcome { gate: Some(rollout.gate_in_words()), ..Outcome::new(Ending::Gated, cause) };
    let onward = [Remedy::new(Verb::Approve, "goes on")].into_iter().chain(verdicts::abort(rollout));
    Some(Decision::Done(match doubt.or(rollout.canary.doubts.first()) {
        Some(Doubt { unit, reason, .. }) => {
            gated(format!("the verdict is unclear. {unit}: {reason}; {standing}"))
                .offering(verdicts::remedies_when_unclear(rollout))
        }
        None if plan.is_canary_only() => {
            gated(format!("{} healthy; {standing}", canaries_are(rollout))).offering(onward)
        }
        None => gated(standing).offering(onward),
    }))
}

fn canaries_are(rollout: &Rollout) -> String {
    match rollout.canary.units.as_slice() {
        [only] => format!("the canary {only} is"),
        several => format!("the canaries {} are", text::names(several)),
    }
}

fn soaking(rollout: &Rollout) -> String {
    format!("{} soaking for {}", canaries_are(rollout), text::duration(rollout.soak()))
}
