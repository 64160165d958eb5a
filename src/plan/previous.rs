//! What `abort` returns to: the last template that ran on every unit.

use crate::{
    kinds::Kind,
    rollout::{Revision, Rollout, Settings, Stage, Unit},
};

/// The template on record, unless others have since rolled every unit off it. Going back to that would be
/// a change of its own, and no way back.
pub fn saved<'r>(kind: &dyn Kind, rollout: &'r Rollout) -> Option<&'r Settings> {
    let record = rollout.record.as_ref().filter(|record| !record.previous.is_empty())?;
    let was_unattended = rollout.is_reopened() || rollout.workload()?.changed_by_others;
    if !was_unattended || record.stage == Stage::Aborting || record.release.is_some() {
        return Some(&record.previous);
    }
    let mut object = rollout.subject.editable();
    record.previous.apply_to(&mut object);
    let saved = Revision::of("", 0, &kind.layout(rollout).template(&object));
    let mut existing = rollout.units.iter().filter(|unit| !unit.revision.is_empty());
    let is_outlived =
        existing.clone().any(Unit::is_ready) && existing.all(|unit| kind.differs(rollout, unit, &saved));
    (!is_outlived).then_some(&record.previous)
}

/// With none on record the pods tell: it is the old revision that has the most ready units.
pub fn running(rollout: &Rollout) -> Option<&Revision> {
    // Until the controller has acted, its idea of the target is out of date.
    let is_old = |revision: &&Revision| {
        if rollout.observed { !revision.is_target } else { revision.fingerprint != rollout.fingerprint }
    };
    let ready = |revision: &Revision| {
        rollout.units.iter().filter(|unit| unit.revision == revision.id && unit.is_ready()).count()
    };
    let known =
        rollout.revisions.iter().filter(|revision| revision.units > 0 && !revision.template.is_null());
    known.filter(is_old).max_by_key(|revision| (ready(revision), revision.units))
}
