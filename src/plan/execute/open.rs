//! The last look before an operation's first write. A prompt may have stood open for any time.

use super::{
    OperationState,
    context::{Decision, StepContext},
    state::OperationStage,
};
use crate::{
    kinds::{Review, Verb},
    plan::{Ending, Goal, Outcome, Plan, ShownState, opening, shared_budget, verdicts},
    rollout::{Stage, Subject},
};

/// `None` if it has no first write to make.
pub fn open(context: StepContext, operation: &mut OperationState) -> Option<Decision> {
    let StepContext { kind, reader, rollout, plan } = context;
    let held = rollout.hold();
    let refuse = |cause: String| Some(Decision::Done(Outcome::new(Ending::Refused, cause)));
    if let Some((_, cause)) = &operation.fault {
        return refuse(cause.clone());
    }
    // The first write may have landed before its answer came.
    if operation.attempts.count_sent() > 0 {
        return Some(Decision::write(Vec::new()));
    }
    if matches!(plan.goal, Goal::Roll | Goal::Arm | Goal::Restore) {
        let has_tried =
            matches!(operation.stage, OperationStage::Opening(_)) && operation.attempts.earliest().is_some();
        if has_tried && plan.changes_template() && rollout.fingerprint == plan.fingerprint {
            // A write whose reply was lost may have landed, and been overwritten before it was read back.
            operation.has_written = true;
            let cause = "the change has been made, but someone else has written since; look again";
            return Some(Decision::Done(Outcome::halted(cause)));
        }
        if rollout.fingerprint != plan.shown.fingerprint {
            return refuse("the template changed after the plan was made; look again".into());
        }
        if let Some(hold) = held.filter(|_| held != plan.shown.hold.as_ref()) {
            return refuse(format!("{} held the rollout after the plan was made; look again", hold.by));
        }
    }
    // A pool has no gate to close, so a record that began with a hold would stand for an upgrade of its own.
    let is_over = rollout.stage().is_none_or(|stage| stage == Stage::Restored);
    if matches!(plan.goal, Goal::Hold) && is_over && matches!(rollout.subject, Subject::Pool(_)) {
        return Some(Decision::Done(Outcome::new(
            Ending::Finished,
            "nothing to hold: the upgrade has ended",
        )));
    }
    if let Some(conflict) = rollout.overlap().filter(|_| matches!(plan.goal, Goal::Roll)) {
        return refuse(conflict.message.clone());
    }
    if plan.trusts_verdict() && rollout.evidence.awaited.is_some() {
        return Some(Decision::write(Vec::new()));
    }
    if let Some(cause) = changed_since_plan(context) {
        return refuse(format!("{cause}. Nothing was changed; look again"));
    }
    if shared_budget::awaits_own_lease(reader, rollout, plan) {
        return Some(Decision::write(Vec::new()));
    }
    if let Some(conflict) = shared_budget::conflict(reader, rollout, plan) {
        return refuse(conflict.message);
    }
    // What the last driver should have given back decides which pods this change removes.
    if plan.changes_template() && matches!(operation.stage, OperationStage::New) {
        let owed = kind.give_back(reader, rollout);
        if !owed.is_empty() {
            return Some(Decision::write(owed));
        }
    }
    let holding;
    let plan = match plan.goal {
        // A hold applies even if the template has changed since the plan.
        Goal::Hold => {
            holding = Plan {
                fingerprint: rollout.fingerprint.clone(),
                shown: ShownState { fingerprint: rollout.fingerprint.clone(), hold: None },
                ..plan.clone()
            };
            &holding
        }
        _ => plan,
    };
    let (writes, record) = opening::writes(kind, reader, rollout, plan);
    if writes.is_empty() {
        operation.stage = OperationStage::Working;
        return None;
    }
    operation.stage = OperationStage::Opening(record.map(|record| record.serial));
    Some(Decision::write(writes))
}

/// The verdict is judged again before the first write. So are a hand-off's findings, since nothing checks it later.
fn changed_since_plan(StepContext { kind, reader, rollout, plan }: StepContext) -> Option<String> {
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
        template: &kind.layout(rollout).template(&rollout.subject.editable()),
        changes_template: false,
        has_exec: false,
        capacity: Default::default(),
        grouping: Default::default(),
        traffic_safe: false,
        dry_run: None,
    };
    let refusal =
        kind.review(reader, rollout, &review).into_iter().find(|finding| finding.refuses(&plan.accepted))?;
    Some(format!("{} [{}]", refusal.message, refusal.code))
}
