//! What the verdict on the new units means for a request: its findings, and the ways out of a failure.

use jiff::Timestamp;

use super::{Plan, Remedy};
use crate::{
    kinds::Verb,
    model::{Name, text},
    rollout::{Code, Concern, Doubt, Finding, Gap, Order, Rollout, Stage, Unit, Verdict},
};

fn failed_canary(rollout: &Rollout) -> Option<&Name> {
    rollout.canary.units.first().filter(|_| rollout.canary.verdict == Verdict::Failed)
}

/// Whether some new unit has soaked and is still well.
fn is_proven(rollout: &Rollout, now: Timestamp) -> bool {
    let has_soaked = |unit: &Unit| {
        rollout.ready_reported(unit).is_some_and(|since| now.duration_since(since) >= rollout.soak())
    };
    let is_sound = |unit: &&Unit| unit.is_done() && Some(&unit.name) != failed_canary(rollout);
    rollout.units.iter().filter(is_sound).any(has_soaked)
}

/// Each failed unit, and the canary if its history failed it, with the cause.
pub fn failures(rollout: &Rollout) -> Vec<(Name, String)> {
    let canary = failed_canary(rollout);
    let others = rollout.failed_units().filter(|unit| Some(&unit.name) != canary);
    let canary = canary.map(|name| (name.clone(), rollout.canary.reason.clone()));
    canary.into_iter().chain(others.map(|unit| (unit.name.clone(), unit.state()))).collect()
}

/// What stands between the canary and the rest. `retried` are being tried again.
pub fn review(rollout: &Rollout, verb: Verb, retried: &[&Unit], now: Timestamp) -> Vec<Finding> {
    let is_retried = |name: &Name| retried.iter().any(|unit| unit.name == name);
    let mut failed = failures(rollout);
    // A canary that is gone cannot be retried, so any pick takes its place.
    failed.retain(|(name, _)| !is_retried(name) && (verb != Verb::Replace || rollout.unit(name).is_some()));
    let doubts: Vec<_> = rollout.canary.doubts.iter().filter(|doubt| !is_retried(&doubt.unit)).collect();
    let opening = if failed.is_empty() { "nothing has failed, but" } else { "besides that," };
    let failure =
        if failed.is_empty() { missing_canary(rollout, verb) } else { Some(failure(rollout, &failed, now)) };
    failure.into_iter().chain(unclear(opening, &doubts)).collect()
}

fn failure(rollout: &Rollout, failed: &[(Name, String)], now: Timestamp) -> Finding {
    let describe = |(name, cause): &(Name, String)| match rollout
        .unit(name)
        .filter(|_| rollout.prior_trouble(name).is_some())
    {
        Some(unit) => rollout.failure_in_words(unit),
        None => format!("{name} failed: {cause}"),
    };
    let causes = text::names(failed.iter().map(describe));
    let remedy_text = remedy_text(rollout, failed.first().map_or("", |(name, _)| name));
    if is_proven(rollout, now) {
        Finding::confirm(
            Code::UnitFailed,
            format!("{causes}. {remedy_text}; accept this to go on without it"),
        )
    } else {
        Finding::block(Code::CanaryFailed, format!("the canary {causes}. {remedy_text}"))
    }
}

fn unclear(opening: &str, doubts: &[&Doubt]) -> Option<Finding> {
    // One source that is down is the same cause for each of its signals.
    let has_same_cause = |a: &&Doubt, b: &&Doubt| matches!((&a.concern, &b.concern), (Concern::NoData(_, a @ Gap::Source(_)), Concern::NoData(_, b)) if a == b);
    let describe = |alike: &[&Doubt]| {
        let others = alike[1..].iter().filter_map(|doubt| match &doubt.concern {
            Concern::NoData(name, _) => Some(name),
            _ => None,
        });
        let others = Some(text::names(others)).filter(|names| !names.is_empty());
        let too = others.map(|names| format!(" (nor has {names})")).unwrap_or_default();
        format!("{}: {}{too}", alike[0].unit, alike[0].reason)
    };
    let reasons = text::names(doubts.chunk_by(has_same_cause).map(describe));
    let message = format!("{opening} the verdict is unclear. {reasons}. Accept this to go on all the same");
    (!doubts.is_empty()).then(|| Finding::confirm(Code::CanaryUnclear, message))
}

fn missing_canary(rollout: &Rollout, verb: Verb) -> Option<Finding> {
    let has_none = rollout.canary.verdict == Verdict::None && rollout.updated() == 0;
    match verb {
        Verb::HandOff if !rollout.canary.has_soaked() => Some(Finding::block(
            Code::NoCanary,
            "a hand-off needs a canary that has passed its soak; `start` runs one",
        )),
        Verb::Approve if has_none && rollout.waiting_units().next().is_some() => Some(Finding::confirm(
            Code::NoCanary,
            "there is no canary yet. `start` runs one and waits for you; accept this and the rest follows its soak unasked",
        )),
        _ => None,
    }
}

/// Starting the same revision again must not wipe out its canary's failure.
pub fn failed_before(rollout: &Rollout) -> Option<Finding> {
    let name = failed_canary(rollout).filter(|name| rollout.unit(name).is_some())?;
    let message =
        format!("the canary {name} failed: {}. {}", rollout.canary.reason, remedy_text(rollout, name));
    Some(Finding::block(Code::CanaryFailed, message))
}

/// Whether `replace` would try the unit again, and not refuse it as new and well.
pub fn is_retriable(rollout: &Rollout, unit: &Unit) -> bool {
    let is_doubted = rollout.canary.doubts.iter().any(|doubt| doubt.unit == unit.name);
    unit.has_failed() || failed_canary(rollout) == Some(&unit.name) || is_doubted && !unit.moving
}

/// The commands that would be accepted after this unit's failure.
pub fn remedies(rollout: &Rollout, failed: &str) -> Vec<Remedy> {
    let another_change = rollout.workload().map(|_| Remedy::another_change());
    abort(rollout).into_iter().chain(retry(rollout, failed)).chain(another_change).collect()
}

fn retry(rollout: &Rollout, failed: &str) -> Option<Remedy> {
    // Any other failure would refuse a retry of this one alone.
    let mut names = vec![Name::from(failed)];
    names.extend(failures(rollout).into_iter().map(|(name, _)| name).filter(|name| name != failed));
    let can_be_replaced = |unit: &Unit| {
        let is_there = unit.created.is_some() && !unit.is_down() && !unit.is_deleting();
        let can_be_picked = unit.is_new() || rollout.order == Order::Any;
        is_there && can_be_picked && (is_retriable(rollout, unit) || !unit.is_committed())
    };
    if !names.iter().all(|name| rollout.unit(name).is_some_and(can_be_replaced)) {
        return None;
    }
    let effect = if names.len() == 1 { "tries it again" } else { "tries them again" };
    Some(past_doubts(rollout, Remedy::new(Verb::Replace, effect).on(names)))
}

fn past_doubts(rollout: &Rollout, mut remedy: Remedy) -> Remedy {
    remedy.accept.retain(|code| *code != Code::CanaryUnclear);
    if rollout.canary.doubts.iter().any(|doubt| !remedy.units.contains(&doubt.unit)) {
        remedy.accept.push(Code::CanaryUnclear);
    }
    remedy
}

/// A halt takes time to write, and more may fail meanwhile. Remedies that would now be refused are replaced.
pub fn renew(rollout: &Rollout, remedies: Vec<Remedy>, now: Timestamp) -> Vec<Remedy> {
    if rollout.stage() == Some(Stage::Aborting) && remedies.iter().any(Remedy::resumes) {
        return vec![Remedy::new(Verb::Abort, "goes on")];
    }
    let is_refused = |remedy: &Remedy| match remedy.verb {
        Verb::Start => remedy.resumes() && failed_before(rollout).is_some(),
        Verb::Approve => !(remedy.accept.contains(&Code::UnitFailed) && is_proven(rollout, now)),
        _ => false,
    };
    if let Some((failed, _)) = failures(rollout).first().filter(|_| remedies.iter().any(is_refused)) {
        return self::remedies(rollout, failed);
    }
    let renew =
        |remedy: Remedy| if remedy.verb == Verb::Approve { past_doubts(rollout, remedy) } else { remedy };
    remedies.into_iter().map(renew).collect()
}

pub fn remedies_when_unclear(rollout: &Rollout) -> impl Iterator<Item = Remedy> + use<> {
    [Remedy::accepting(Code::CanaryUnclear, "goes on all the same")].into_iter().chain(abort(rollout))
}

pub fn abort(rollout: &Rollout) -> Option<Remedy> {
    (!rollout.is_one_way).then(|| Remedy::new(Verb::Abort, rollout.profile().words.abort))
}

fn remedy_text(rollout: &Rollout, failed: &str) -> String {
    Remedy::list(&remedies(rollout, failed))
}

/// What has gone wrong between the plan and its first write. A prompt may stand open for any time.
pub fn worsened(rollout: &Rollout, plan: &Plan) -> Option<String> {
    let is_known = |name: &Name| plan.waives.contains(name) || plan.retries(name);
    if let Some((name, cause)) = failures(rollout).into_iter().find(|(name, _)| !is_known(name)) {
        return Some(format!("{name} failed after the plan was made: {cause}"));
    }
    if let Some(doubt) = rollout.canary.doubts.iter().find(|doubt| !doubt.is_among(&plan.doubts)) {
        return Some(format!(
            "the verdict turned unclear after the plan was made. {}: {}",
            doubt.unit, doubt.reason
        ));
    }
    missing_canary(rollout, plan.verb).filter(|_| plan.verb == Verb::HandOff).map(|finding| finding.message)
}
