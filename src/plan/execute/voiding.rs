//! Whether an approval still holds: the record, the gate and the template are as the driver left them.

use super::{OperationState, context::StepContext, state::Halt};
use crate::{
    kinds::Verb,
    plan::{Remedy, verdicts},
    rollout::Gate,
};

pub fn voided(context: StepContext, operation: &mut OperationState) -> Option<Halt> {
    let StepContext { rollout, plan, .. } = context;
    let Some(record) = &rollout.record else {
        let release = Remedy::new(Verb::Release, "opens the gate, if it is still closed");
        return Some(Halt::hands_off("someone removed rollgate's record", [release]));
    };
    if let Some(hold) = &record.held {
        return Some(Halt::hands_off(format!("{hold} held the rollout"), [context.resumption("resumes it")]));
    }
    if record.approved_at != Some(plan.made_at) {
        return Some(Halt::hands_off(
            "someone has given a newer approval, which takes the place of this one",
            [],
        ));
    }
    let settings = record.borrowed.values_in(&rollout.subject.editable());
    let moved = operation
        .gate_seen
        .as_ref()
        .is_some_and(|(serial, seen)| *serial == record.serial && *seen != settings);
    let template_changed = rollout.fingerprint != plan.fingerprint;
    if moved || rollout.is_reopened() && !template_changed {
        let state = if rollout.gate == Gate::Open { "REOPENED THE GATE" } else { "MOVED THE GATE" };
        let writer = rollout.gate_writer().map(|writer| format!(" ({writer})")).unwrap_or_default();
        let cause =
            format!("SOMEONE{writer} {state}, and the controller may go on with no approval ({settings})");
        return Some(Halt::hands_off(cause, [Remedy::new(Verb::Hold, "closes it")]));
    }
    operation.gate_seen = Some((record.serial, settings));
    let remedies =
        || [Remedy::new(Verb::Start, "takes the new one on")].into_iter().chain(verdicts::abort(rollout));
    template_changed
        .then(|| Halt::advising("someone changed the template, which voids the approval", remedies()))
}
