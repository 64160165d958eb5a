//! Whether an approval still holds: the record, the gate and the template are as the driver left them.

use super::{Outcome, Progress, next::Scene, progress::Halt};
use crate::rollout::Gate;

pub fn voided(scene: Scene, progress: &mut Progress) -> Option<Halt> {
    let Scene { rollout, plan, kind, .. } = scene;
    let Some(record) = &rollout.record else {
        return Some(Halt::hands_off(
            "someone removed rollgate's record; if the gate is still closed, `release` (R) opens it",
        ));
    };
    if let Some(hold) = &record.held {
        return Some(Halt::hands_off(format!(
            "{hold} held the rollout; `{}` resumes it",
            plan.verb.resumed_by()
        )));
    }
    if record.approved_at != Some(plan.made_at) {
        return Some(Halt::hands_off(
            "someone has given a newer approval, which takes the place of this one",
        ));
    }
    let settings = record.borrowed.values_in(&kind.editable(rollout));
    let moved = progress
        .gate_seen
        .as_ref()
        .is_some_and(|(serial, seen)| *serial == record.serial && *seen != settings);
    let template_changed = rollout.fingerprint != plan.fingerprint;
    if moved || rollout.is_reopened() && !template_changed {
        let state = if rollout.gate == Gate::Open { "REOPENED THE GATE" } else { "MOVED THE GATE" };
        let writer = rollout.gate_writer.as_ref().map(|writer| format!(" ({writer})")).unwrap_or_default();
        return Some(Halt::hands_off(format!(
            "SOMEONE{writer} {state}, and the controller may go on with no approval ({settings}); `hold` (p) closes it"
        )));
    }
    progress.gate_seen = Some((record.serial, settings));
    let message = "someone changed the template, which voids the approval; `start` (s) takes the new one on, and `abort` (U) goes back";
    template_changed.then(|| Halt::new(Outcome::halted(message)))
}
