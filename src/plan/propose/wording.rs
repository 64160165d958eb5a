//! A plan in words.

use super::Proposer;
use crate::{
    kinds::{self, Verb},
    model::{Taint, text},
    plan::{Goal, Plan, opening},
    rollout::{Code, Order, Unit, Words},
};

impl Plan {
    /// What happens if rollgate stops now.
    pub fn if_stopped(&self) -> &'static str {
        match self.verb {
            Verb::HandOff => "The controller goes on by itself; `approve` later restores the settings.",
            _ if self.aborts_by_controller() => {
                "The controller goes on by itself; `abort` later restores the settings."
            }
            Verb::Drain => "The drain stops, and its nodes stay cordoned.",
            _ => self.target.kind.words.if_stopped,
        }
    }
}

/// One sentence for the whole, and the API calls.
pub fn describe(proposer: &Proposer) -> (String, Vec<String>) {
    let Proposer { plan, rollout, kind, reader, .. } = proposer;
    let stopped_early = |code| proposer.findings.iter().any(|finding| finding.code == code);
    if !proposer.has_work {
        return ("There is nothing to do.".into(), Vec::new());
    }
    if proposer.is_blocked() && (plan.picks.is_empty() || stopped_early(Code::MissingRight)) {
        let subject = match plan.verb {
            Verb::Drain | Verb::Uncordon => "these nodes".to_owned(),
            _ => plan.target.to_string(),
        };
        return (format!("rollgate cannot {} {subject} now.", plan.verb), Vec::new());
    }
    let units = rollout.count(plan.planned);
    let pace = match plan.width.min(plan.planned) {
        0 | 1 if plan.planned <= 1 => String::new(),
        width if plan.verb == Verb::Drain => format!(", {} at a time", rollout.count(width)),
        width => format!(", {width} at a time"),
    };
    let soak = text::duration(opening::soak(plan, rollout).max(rollout.min_ready));
    let goes_all_the_way = plan.reach.is_none() && plan.verb != Verb::Replace;
    let finishes = goes_all_the_way || leaves_none_old(proposer);
    let Words { replace, finish, release, .. } = rollout.profile().words;
    let then = match rollout.workload() {
        _ if !finishes => "then wait at the gate".to_owned(),
        _ if rollout.membership().is_some() && plan.verb != Verb::Abort => {
            "then wait for the rest of its release".to_owned()
        }
        Some(_) if !goes_all_the_way => {
            let before =
                if plan.changes_template() { rollout.target_revision() } else { rollout.old_revision() };
            let number = before.map_or("N".to_owned(), |revision| revision.number.to_string());
            format!(
                "then {finish}, since no {} is left. `abort` does nothing after that; `start --to-revision {number}` goes back",
                rollout.profile().noun
            )
        }
        _ => format!("then {finish}"),
    };
    let summary = match (&plan.goal, plan.verb) {
        (Goal::Arm, _) => "Close the gate, so that the next change waits for you.".to_owned(),
        (Goal::Hold, _) => "Close the gate now. What is in flight finishes.".to_owned(),
        (Goal::Restore, _) => release.to_owned(),
        (Goal::Drain(_), _) => format!("Cordon {units} and evict the pods there{pace}. The cordon stays."),
        (Goal::Uncordon, _) => format!("Lift the cordon of {units}."),
        (Goal::Roll, Verb::Start) if plan.planned == 0 => {
            format!("Close the gate, and see the canary through its soak of {soak}.")
        }
        (Goal::Roll, Verb::Start) => {
            format!("{replace} {units} of {} as the canary, soak for {soak}, {then}.", rollout.total)
        }
        (Goal::Roll, Verb::HandOff) => {
            format!("Let the controller replace {units}{pace}, {then}. It goes on if rollgate dies.")
        }
        (Goal::Roll, Verb::Abort) if plan.planned == 0 => format!("Return to the previous template, {then}."),
        (Goal::Roll, Verb::Abort) => {
            format!("Return to the previous template and take {units} back{pace}, {then}.")
        }
        (Goal::Roll, _) if plan.planned == 0 => format!("See what is in flight through, {then}."),
        (Goal::Roll, _) if plan.canaries > 0 && plan.planned > 1 && plan.waives.is_empty() => {
            format!("{replace} {units}{pace}, {then}. The first goes alone and soaks for {soak}.")
        }
        (Goal::Roll, _) => format!("{replace} {units}{pace}, {then}."),
    };

    let (first, record) = opening::writes(*kind, reader, rollout, plan);
    let mut calls = match first.as_slice() {
        [] => Vec::new(),
        [only] => vec![only.summary.clone()],
        many => {
            let is_start =
                record.as_ref().map(|it| it.started_at) != rollout.record.as_ref().map(|it| it.started_at);
            let taint = if is_start {
                format!("; the old ones get the taint {}:PreferNoSchedule", Taint::OUTDATED)
            } else {
                String::new()
            };
            vec![format!(
                "patch {}: annotation {}{taint}",
                rollout.count(many.len()),
                crate::rollout::ANNOTATION
            )]
        }
    };
    let each = if rollout.order == Order::Any { "for each" } else { "for each batch" };
    calls.extend(match (&plan.goal, plan.verb) {
        (Goal::Drain(_), _) => {
            Some("patch each Node: spec.unschedulable = true; evict each pod, guarded by its UID".to_owned())
        }
        (Goal::Uncordon, _) => Some("patch each Node: spec.unschedulable unset".to_owned()),
        (Goal::Roll, Verb::Replace) if rollout.order != Order::Any => {
            Some(format!("for each: {}", kinds::EVICTION))
        }
        // The controller carries it out, after the one patch.
        (Goal::Roll, Verb::Abort) if rollout.order == Order::Counted => None,
        (Goal::Roll, _) if plan.options.surge.is_some() => {
            Some(format!("for each: {}", kinds::nodes::SURGE_METHOD))
        }
        (Goal::Roll, verb) if plan.planned > 0 && verb != Verb::HandOff => {
            Some(format!("{each}: {}", kind.method(rollout)))
        }
        _ => None,
    });
    if matches!(plan.goal, Goal::Restore) || matches!(plan.goal, Goal::Roll) && finishes {
        let borrowed = record
            .as_ref()
            .or(rollout.record.as_ref())
            .map(|record| &record.borrowed)
            .filter(|borrowed| !borrowed.is_empty());
        let settings = borrowed.map(|borrowed| format!("{borrowed}, then ")).unwrap_or_default();
        calls.push(format!(
            "patch {}: {settings}annotation {} removed",
            rollout.target,
            crate::rollout::ANNOTATION
        ));
    }
    (summary, calls)
}

/// Whether a canary or some picks are all the old units that there are, so that no gate follows them.
fn leaves_none_old(proposer: &Proposer) -> bool {
    let Proposer { plan, rollout, units, .. } = proposer;
    match plan.verb {
        // A Deployment's canary stands beside the old pods.
        Verb::Start => {
            plan.reach >= Some(rollout.total) && (rollout.order != Order::Counted || plan.in_place)
        }
        Verb::Replace => {
            let is_picked = |unit: &Unit| units.iter().any(|pick| pick.name == unit.name);
            rollout.units.iter().all(|unit| unit.is_committed() || is_picked(unit))
        }
        _ => false,
    }
}
