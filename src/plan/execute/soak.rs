//! Seeing new units through: the canaries' marks in the record, and `--check`.

use jiff::SignedDuration;

use super::{OperationState, context::StepContext, evidence, failure, slots::Slots};
use crate::{
    kinds::Verb,
    model::text,
    rollout::{Doubt, Health, ReadyMark, Record, Rollout, Successor, Unit, Verdict},
    write::{HookKind, Write, WriteId},
};

pub const CHECK_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);
/// The record has to stay small.
const MOST_EXCUSED: usize = 50;

/// The record with what has been learned about the canaries, if anything has.
pub fn judge_canaries(
    context: StepContext,
    operation: &OperationState,
    record: &Record,
    slots: &Slots,
) -> Option<Record> {
    let StepContext { rollout, plan, reader, .. } = context;
    let mut next = record.clone();
    // `--traffic-safe` evicts a new pod that landed in the wrong place.
    next.canaries.retain(|mark| !operation.attempts.is_made(&WriteId::removal(&mark.id)));
    let room = MOST_EXCUSED.saturating_sub(next.excused.len());
    next.excused.extend(rollout.evidence.excused.iter().take(room).cloned());
    if slots.may_widen {
        return (next != *record).then_some(next);
    }
    let wanted = plan.canaries.max(1);
    let is_ours = |unit: &&Unit| match rollout.profile().successor {
        _ if operation.has_begun(&unit.name) => true,
        Successor::Rebooted => is_upgrade_replacement(rollout, record, unit),
        Successor::SameName => plan.canaries == 0,
        Successor::NewName => true,
    };
    // A node's identity is not final until it is back.
    let is_there = |unit: &&Unit| {
        let is_staying = unit.health != Health::Terminating && !unit.is_down();
        unit.is_new()
            && unit.is_admitted()
            && is_staying
            && (unit.is_done() || rollout.profile().successor != Successor::Rebooted)
    };
    // A surged node was ready before any pod moved to it.
    let seen = |unit: &Unit| {
        if record.surges { Some(reader.now) } else { operation.finished.get(&unit.id).copied() }
    };
    let mark = |unit: &Unit| ReadyMark::of(rollout, unit, seen(unit));
    for unit in rollout
        .units
        .iter()
        .filter(is_there)
        .filter(|unit| record.surges || !plan.known.contains(&unit.id))
        .filter(is_ours)
    {
        if next.canaries.len() < wanted.max(record.canaries.len())
            && !next.canaries.iter().any(|mark| mark.unit == unit.name)
        {
            next.canaries.push(mark(unit));
        }
    }
    for earlier in next.canaries.iter_mut().filter(|mark| mark.ready_at.is_none()) {
        if let Some(unit) = rollout.unit(&earlier.unit).filter(|unit| unit.id == earlier.id && unit.is_done())
        {
            *earlier = mark(unit);
        }
    }
    let checks_pass =
        unchecked_canary(context, operation).is_none() && operation.commands.count_running() == 0;
    let all_begun = slots.room == 0 || operation.started.len() >= plan.canaries + operation.departed.len();
    if next == *record && rollout.canary.has_soaked() && slots.in_flight == 0 && all_begun && checks_pass {
        next.passed = Some(reader.now);
    }
    (next != *record).then_some(next)
}

/// A canary that `--check` has yet to pass, though it may have soaked long ago.
fn unchecked_canary<'r>(context: StepContext<'r>, operation: &OperationState) -> Option<&'r Unit> {
    let StepContext { rollout, plan, .. } = context;
    let canaries = rollout.canary.units.iter().filter_map(|name| rollout.unit(name));
    let mut due = canaries.filter(|unit| plan.options.check.is_some() && is_checkable(context, unit));
    due.find(|unit| !operation.commands.has_passed_check(&unit.id))
}

/// One that is about to be tried again is not worth a check.
fn is_checkable(context: StepContext, unit: &Unit) -> bool {
    unit.is_done() && !context.plan.is_to_retry(unit)
}

/// The first doubt that the operator has not accepted.
pub fn open_doubt<'r>(context: StepContext<'r>, operation: &OperationState) -> Option<&'r Doubt> {
    let StepContext { rollout, plan, .. } = context;
    // A unit that is about to be tried again still shows what it failed for.
    let is_retried = |doubt: &&Doubt| rollout.unit(&doubt.unit).is_some_and(|unit| plan.is_to_retry(unit));
    let mut doubts = rollout
        .canary
        .doubts
        .iter()
        .filter(|doubt| !is_retried(doubt) && !evidence::is_overtaken(context, operation, doubt));
    doubts.find(|doubt| !doubt.is_among(&plan.doubts) && !doubt.is_among(&operation.tolerated))
}

/// Why no further unit may begin just now, though the canary has passed.
pub fn pause(context: StepContext, operation: &OperationState, slots: &Slots) -> Option<String> {
    let StepContext { rollout, reader, .. } = context;
    let canaries = rollout.canary.units.iter().filter_map(|name| rollout.unit(name));
    let mut lost = failure::down(context, operation).chain(canaries);
    if let Some(unit) = lost.find(|unit| unit.may_be_leaving(reader.now, rollout.ready_within())) {
        return Some(format!("{}; waiting a moment to see whether it is being removed", unit.state()));
    }
    if !slots.may_widen {
        return None;
    }
    if rollout.canary.verdict == Verdict::Pending {
        return Some(format!("{}: {}", text::names(rollout.canary.units.first()), rollout.canary.reason));
    }
    if let Some(doubt) = evidence::silence(context, operation) {
        return Some(format!("nothing more begins while {}", doubt.reason));
    }
    unchecked_canary(context, operation).map(|unit| format!("--check tests the canary {} first", unit.name))
}

/// Whether it is a node that was in flight, or stands in for one that has gone. Any other has merely joined the pool.
fn is_upgrade_replacement(rollout: &Rollout, record: &Record, unit: &Unit) -> bool {
    record.pool.iter().flat_map(|pool| &pool.upgrading).any(|entry| {
        let is_gone = rollout.unit(&entry.node).is_none_or(|was| was.node.is_none());
        entry.node == unit.name
            || is_gone && unit.node.as_ref().is_some_and(|node| entry.may_be_succeeded_by(&node.meta))
    })
}

/// `--check` runs once for each new unit, and for a canary again and again through its soak.
pub fn checks_due(context: StepContext, operation: &OperationState) -> Vec<Write> {
    let StepContext { rollout, plan, reader, .. } = context;
    let Some(command) = plan.options.check.as_ref().filter(|_| plan.verb != Verb::Abort) else {
        return Vec::new();
    };
    let is_canary = |unit: &Unit| rollout.canary.units.contains(&unit.name);
    let due = |unit: &Unit| {
        let soaking = is_canary(unit) && rollout.canary.verdict == Verdict::Soaking;
        let unchecked = !operation.commands.has_passed_check(&unit.id)
            && (is_canary(unit) || operation.finished.contains_key(&unit.id));
        if !(soaking || unchecked)
            || !is_checkable(context, unit)
            || operation.commands.is_running_on(&unit.name)
        {
            return None;
        }
        let round = reader.now.as_second() / (rollout.soak().as_secs() / 8).clamp(1, 15);
        let write = Write::run(
            HookKind::Check,
            unit,
            round,
            command,
            plan.options.check_timeout.unwrap_or(CHECK_TIMEOUT),
        );
        operation.attempts.may_send(&write.id, reader.now).then_some(write)
    };
    rollout.units.iter().filter(|unit| unit.is_done()).filter_map(due).collect()
}
