//! What a rollout, or the rollouts of a release, say of the leg that they belong to.

use super::{Depth, Gap, Look};
use crate::{
    kinds,
    model::Name,
    playbook::{Leg, Owner, Reading, Standing},
    rollout::{Code, Phase, Record, Rollout, Stage, Target, Unit, Verdict, images_in},
};

/// The record of a rollout that has been begun and not ended. A gate that only waits for a change is none.
pub fn under_way(rollout: &Rollout) -> Option<&Record> {
    rollout
        .record
        .as_ref()
        .filter(|record| record.release.is_some() || !matches!(record.stage, Stage::Armed | Stage::Restored))
}

pub fn owner_of(record: &Record, leg: Leg) -> Owner {
    if record.playbook.as_ref() == Some(&leg.playbook.name) { Owner::Playbook } else { Owner::Other }
}

impl Look<'_> {
    /// For a target that lacks the change. `opened` are its workloads, as `Kind::open` gives them.
    pub(super) fn without_change(self, opened: &[Rollout], has: &str) -> Reading {
        let driver =
            opened.iter().find_map(|rollout| rollout.driver.as_ref()).map(|driver| driver.user.clone());
        let Some(record) =
            opened.iter().filter_map(under_way).max_by_key(|record| record.stage == Stage::Aborting)
        else {
            return Reading { driver, ..self.reading(Standing::Pending, format!("It has {has}.")) };
        };
        let owner = owner_of(record, self.leg);
        let (standing, reason) = match (record.stage, owner) {
            (Stage::Aborting, _) => {
                (Standing::Aborting, "An abort has begun, and is not finished.".to_owned())
            }
            (_, Owner::Playbook) => {
                (Standing::Contested, format!("An earlier change of this playbook is under way, to {has}."))
            }
            (_, Owner::SameChange | Owner::Other) => (
                Standing::Contested,
                format!("Another rollout is under way, by {}, to {has}.", record.started_by),
            ),
        };
        Reading {
            driver,
            rollout: Some((owner, record.started_at)),
            hold: record.held.clone(),
            ..self.reading(standing, reason)
        }
    }

    /// For a target that has the change, from the least that tells how its workloads stand.
    pub(super) fn with_change(self, targets: &[&Target]) -> Result<(Reading, Vec<Rollout>), Gap> {
        let at_rest = |target: &&Target| {
            let rows = kinds::of(target).list(self.reader, &target.key.namespace);
            let row = rows.into_iter().find(|row| row.target == **target)?;
            (row.phase == Phase::Complete && row.verdict.is_some()).then_some(row.total)
        };
        if self.depth == Depth::Status
            && let Some(total) = targets.iter().map(at_rest).sum::<Option<usize>>()
        {
            return Ok((
                Reading { progress: Some((total, total)), ..self.reading(Standing::Done, DONE) },
                Vec::new(),
            ));
        }
        let read = |target: &&Target| kinds::of(target).read(self.reader, target);
        let rollouts = targets.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok((self.judge(&rollouts), rollouts))
    }

    pub(super) fn judge(self, rollouts: &[Rollout]) -> Reading {
        let Some((standing, decisive)) =
            rollouts.iter().map(|it| (standing_of(it), it)).min_by_key(|(standing, _)| *standing)
        else {
            return self.reading(Standing::Done, DONE);
        };
        let reason = match standing {
            Standing::Done => DONE.to_owned(),
            Standing::Armed => "Every unit has the change, behind a gate that is still closed.".to_owned(),
            _ if decisive.target == *self.target => decisive.situation(),
            _ => format!("{}: {}", decisive.target, decisive.situation()),
        };
        let units = || rollouts.iter().flat_map(|rollout| &rollout.units);
        let sum = |count: fn(&Rollout) -> usize| rollouts.iter().map(count).sum();
        Reading {
            progress: Some((sum(|it| it.updated().min(it.total)), sum(|it| it.total))),
            rollout: rollouts.iter().find_map(under_way).map(|record| match owner_of(record, self.leg) {
                Owner::Other => (Owner::SameChange, record.started_at),
                owner => (owner, record.started_at),
            }),
            driver: rollouts.iter().find_map(|it| it.driver.as_ref()).map(|driver| driver.user.clone()),
            hold: rollouts.iter().find_map(Rollout::hold).cloned(),
            is_moving: units().any(|unit| unit.moving),
            has_further_gate: rollouts
                .iter()
                .any(|it| gates(it).any(|gate| gate > it.committed() && gate < it.total)),
            ready_since: units().filter_map(|unit| unit.ready_reported).max(),
            ..self.reading(standing, reason)
        }
    }
}

pub const DONE: &str = "Every unit has the change, and is ready.";
pub const EARLIER_STEP: &str = "An earlier step is taking it part of the way.";

/// Whether it has these images, or what an admission webhook may make of them: another registry, or a digest.
pub fn has_images_like<'a>(workload: &Rollout, wanted: impl IntoIterator<Item = &'a str>) -> bool {
    let live = images_in(workload.at("/spec"));
    let name = |image: &str| Name::from(image.rsplit('/').next().unwrap_or_default());
    let is = |live: &str, wanted: &str| {
        name(live) == name(wanted) || name(live).split('@').next() == Some(&name(wanted))
    };
    wanted.into_iter().all(|wanted| live.iter().any(|live| is(live, wanted)))
}

fn gates(rollout: &Rollout) -> impl Iterator<Item = usize> {
    rollout.record.iter().flat_map(|record| &record.gates).map(|gate| gate.of(rollout.total))
}

fn standing_of(rollout: &Rollout) -> Standing {
    let is_record_lost =
        rollout.findings.iter().any(|it| matches!(it.code, Code::RecordLost | Code::RecordUnreadable));
    let has_old = rollout.units.iter().any(|unit| !unit.is_new() && !unit.revision.is_empty());
    let has_failed = rollout.phase == Phase::Failed || rollout.failed_units().next().is_some();
    let Some(record) = &rollout.record else {
        return match rollout.phase {
            _ if is_record_lost => Standing::Failed,
            _ if !rollout.observed => Standing::Settling,
            _ if rollout.waiting_units().next().is_some() => Standing::Pending,
            Phase::Complete => Standing::Done,
            _ if !has_failed
                && (rollout.units.iter().any(|unit| unit.moving)
                    || rollout.units.iter().all(Unit::is_done)) =>
            {
                Standing::Settling
            }
            _ => Standing::Unhealthy,
        };
    };
    let is_in_doubt = rollout.canary.verdict == Verdict::Unclear
        || record.held.is_some()
        || has_old && gates(rollout).any(|gate| gate == rollout.committed());
    match record.stage {
        Stage::Aborting => Standing::Aborting,
        Stage::Restored => Standing::Restoring,
        _ if has_failed || rollout.is_reopened() => Standing::Failed,
        Stage::Armed if !rollout.observed || has_old => Standing::Canary,
        Stage::Armed if record.release.is_none() => Standing::Armed,
        Stage::Armed => Standing::Restoring,
        _ if !rollout.canary.has_soaked()
            && record.passed.is_none()
            && (has_old || rollout.canary.verdict != Verdict::None) =>
        {
            Standing::Canary
        }
        _ if is_in_doubt => Standing::AtGateInDoubt,
        _ if has_old => Standing::AtGate,
        _ => Standing::Restoring,
    }
}
