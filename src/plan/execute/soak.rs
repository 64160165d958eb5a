//! Seeing new units through: the canaries' marks in the record, and `--check`.

use jiff::SignedDuration;

use super::{Progress, context::Scene, failure, slots::Slots};
use crate::{
    kinds::{Verb, Write, WriteId},
    model::text,
    rollout::{Ability, Doubt, Health, Mark, Record, Rollout, Successor, Unit, Verdict},
};

const CHECK: &str = "--check";
pub const CHECK_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

/// The record with what has been learned about the canaries, if anything has.
pub fn judge_canaries(scene: Scene, progress: &Progress, record: &Record, slots: &Slots) -> Option<Record> {
    let Scene { rollout, plan, reader, .. } = scene;
    let mut next = record.clone();
    // `--traffic-safe` evicts a new pod that landed in the wrong place.
    next.canaries.retain(|mark| !progress.attempts.is_made(&WriteId::removal(&mark.id)));
    if slots.may_widen {
        return (next != *record).then_some(next);
    }
    let wanted = plan.canaries.max(1);
    let is_ours = |unit: &&Unit| match rollout.profile().successor {
        _ if progress.has_begun(&unit.name) => true,
        _ if rollout.profile().can(Ability::Pool) => comes_of_upgrade(rollout, record, unit),
        Successor::SameName => plan.canaries == 0,
        Successor::NewName => true,
    };
    // A node's identity is not final until it is back.
    let is_there = |unit: &&Unit| {
        let is_staying = unit.health != Health::Terminating && !unit.is_down();
        unit.is_new()
            && unit.is_admitted()
            && is_staying
            && (unit.is_done() || !rollout.profile().can(Ability::Pool))
    };
    let mark = |unit: &Unit| Mark::of(rollout, unit, progress.finished.get(&unit.id).copied());
    for unit in
        rollout.units.iter().filter(is_there).filter(|unit| !plan.known.contains(&unit.id)).filter(is_ours)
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
    let checks_pass = unchecked_canary(scene, progress).is_none() && progress.running.is_empty();
    let all_begun = slots.room == 0 || progress.started.len() >= plan.canaries + progress.departed.len();
    if next == *record && rollout.canary.has_soaked() && slots.in_flight == 0 && all_begun && checks_pass {
        next.passed = Some(reader.now);
    }
    (next != *record).then_some(next)
}

/// A canary that `--check` has yet to pass, though it may have soaked long ago.
fn unchecked_canary<'r>(scene: Scene<'r>, progress: &Progress) -> Option<&'r Unit> {
    let Scene { rollout, plan, .. } = scene;
    let canaries = rollout.canary.units.iter().filter_map(|name| rollout.unit(name));
    let mut due = canaries.filter(|unit| plan.options.check.is_some() && is_checkable(scene, unit));
    due.find(|unit| !progress.checked.contains(&unit.id))
}

/// One that is about to be tried again is not worth a check.
fn is_checkable(scene: Scene, unit: &Unit) -> bool {
    unit.is_done() && scene.plan.picks.iter().all(|pick| pick.retries.as_ref() != Some(&unit.id))
}

/// The first doubt that the operator has not accepted.
pub fn open_doubt<'r>(scene: Scene<'r>, progress: &Progress) -> Option<&'r Doubt> {
    let mut doubts = scene.rollout.canary.doubts.iter();
    doubts.find(|doubt| !doubt.is_among(&scene.plan.doubts) && !doubt.is_among(&progress.tolerated))
}

/// Why no further unit may begin just now, though the canary has passed.
pub fn pause(scene: Scene, progress: &Progress, slots: &Slots) -> Option<String> {
    let Scene { rollout, reader, .. } = scene;
    let canaries = rollout.canary.units.iter().filter_map(|name| rollout.unit(name));
    let mut lost = failure::down(scene, progress).chain(canaries);
    if let Some(unit) = lost.find(|unit| unit.may_be_leaving(reader.now, rollout.ready_within())) {
        return Some(format!("{}; waiting a moment to see whether it is being removed", unit.state()));
    }
    if !slots.may_widen {
        return None;
    }
    if rollout.canary.verdict == Verdict::Pending {
        return Some(format!("{}: {}", text::names(rollout.canary.units.first()), rollout.canary.reason));
    }
    unchecked_canary(scene, progress).map(|unit| format!("{CHECK} tests the canary {} first", unit.name))
}

/// Whether it is a node that was in flight, or stands in for one that has gone. Any other has merely joined the pool.
fn comes_of_upgrade(rollout: &Rollout, record: &Record, unit: &Unit) -> bool {
    record.pool.iter().flat_map(|pool| &pool.upgrading).any(|entry| {
        let is_gone = rollout.unit(&entry.node).is_none_or(|was| was.node.is_none());
        entry.node == unit.name
            || is_gone && unit.node.as_ref().is_some_and(|node| entry.may_be_succeeded_by(&node.meta))
    })
}

/// `--check` runs once for each new unit, and for a canary again and again through its soak.
pub fn checks_due(scene: Scene, progress: &Progress) -> Vec<Write> {
    let Scene { rollout, plan, reader, .. } = scene;
    let Some(command) = plan.options.check.as_ref().filter(|_| plan.verb != Verb::Abort) else {
        return Vec::new();
    };
    let is_canary = |unit: &Unit| rollout.canary.units.contains(&unit.name);
    let due = |unit: &Unit| {
        let soaking = is_canary(unit) && rollout.canary.verdict == Verdict::Soaking;
        let unchecked = !progress.checked.contains(&unit.id)
            && (is_canary(unit) || progress.finished.contains_key(&unit.id));
        if !(soaking || unchecked)
            || !is_checkable(scene, unit)
            || progress.running.values().any(|(name, _)| *name == unit.name)
        {
            return None;
        }
        let round = reader.now.as_second() / (rollout.soak().as_secs() / 8).clamp(1, 15);
        let write =
            Write::check(CHECK, unit, round, command, plan.options.check_timeout.unwrap_or(CHECK_TIMEOUT));
        progress.attempts.may_send(&write.id, reader.now).then_some(write)
    };
    rollout.units.iter().filter(|unit| unit.is_done()).filter_map(due).collect()
}
