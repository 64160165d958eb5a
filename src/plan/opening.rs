//! An operation's first write: the change, the gate and the record, in one patch.

use jiff::SignedDuration;

use super::{Goal, Pick, Plan, approval::MAX_WIDTH, previous, safeguards};
use crate::{
    kinds::{self, GatePosition, Kind, Verb},
    model::{IntOrPercent, Reader},
    rollout::{DEFAULT_SOAK, Health, Hold, ReadyMark, Record, Rollout, Settings, Stage, Unit, Verdict},
    safety::{field_owners, managers},
    write::Write,
};

/// A pool's record is in several copies. A hold must outrank any write that raced it to another copy.
const HOLD_SERIAL_JUMP: u64 = 1000;

pub fn soak(plan: &Plan, rollout: &Rollout) -> SignedDuration {
    let recorded = rollout.record.as_ref().map(|record| record.soak);
    plan.options.soak.or(recorded).or(plan.options.default_soak).unwrap_or(DEFAULT_SOAK)
}

pub fn gate(kind: &dyn Kind, rollout: &Rollout, plan: &Plan) -> Settings {
    let (in_place, canaries) = (plan.in_place, plan.canaries);
    let width = plan
        .options
        .width
        .or(rollout.record.as_ref().and_then(|record| record.width))
        .or(plan.options.default_width);
    let still_runs = rollout.revisions.iter().any(|it| it.fingerprint == plan.fingerprint && it.units > 0);
    // The last try's spare pods must not count as room for this one's.
    let is_new_from_helm = rollout.membership().is_some() && rollout.updated() == 0 && canaries > 0;
    let purpose = match (&plan.goal, plan.verb) {
        (Goal::Arm, _) => GatePosition::Arm,
        (Goal::Hold, _) => {
            if is_at_rest(rollout) {
                GatePosition::Arm
            } else {
                GatePosition::Hold
            }
        }
        (Goal::Roll, Verb::Start) if plan.changes_template() && still_runs => GatePosition::Return,
        (Goal::Roll, Verb::Start) if plan.changes_template() || is_new_from_helm => {
            GatePosition::Change { canaries, in_place }
        }
        (Goal::Roll, Verb::Start) => GatePosition::Rest { more: canaries, in_place },
        (Goal::Roll, Verb::Abort) => GatePosition::Abort { width: plan.width },
        (Goal::Roll, Verb::HandOff) => GatePosition::HandOff(match width {
            None | Some(IntOrPercent::Count(0)) => rollout.profile().width,
            Some(IntOrPercent::Count(count)) => IntOrPercent::Count(count.min(MAX_WIDTH)),
            Some(percent) => percent,
        }),
        _ => GatePosition::Rest { more: 0, in_place },
    };
    kind.gate(rollout, purpose)
}

/// The writes, and the record as they leave it.
pub fn writes(
    kind: &dyn Kind,
    reader: &Reader,
    rollout: &Rollout,
    plan: &Plan,
) -> (Vec<Write>, Option<Record>) {
    match plan.goal {
        Goal::Drain(_) | Goal::Uncordon => return (Vec::new(), None),
        Goal::Restore if rollout.record.is_some() => return (Vec::new(), None),
        Goal::Restore => {
            return (Vec::from_iter(kinds::reset_gate(rollout, &kind.reset_gate(rollout))), None);
        }
        Goal::Arm | Goal::Hold | Goal::Roll => {}
    }
    let mut record = record(kind, reader, rollout, plan);
    let mut changed = rollout.subject.editable();
    plan.change.apply_to(&mut changed);
    let gate = gate(kind, rollout, plan).unmet_in(&changed);
    kinds::borrow(rollout, &mut record, &gate, &changed);
    // An armed gate waits for a change, which may be the reconciler's to bring.
    let hold =
        rollout.object().filter(|_| record.stage != Stage::Armed).map(|it| managers::reconciler_hold(it));
    let hold = hold.unwrap_or_default().unmet_in(&changed);
    for (pointer, original) in hold.values_in(&changed).0 {
        record.borrowed.0.entry(pointer).or_insert(original);
    }
    field_owners::merge(&mut record.owners, &plan.owners);
    (kinds::save(rollout, &plan.change.clone().and(gate).and(hold), &record), Some(record))
}

fn is_at_rest(rollout: &Rollout) -> bool {
    let has_no_old = rollout.units.iter().all(|unit| unit.is_new() || unit.revision.is_empty());
    rollout.observed
        && has_no_old
        && rollout.stage().is_none_or(|stage| matches!(stage, Stage::Armed | Stage::Restored))
}

fn record(kind: &dyn Kind, reader: &Reader, rollout: &Rollout, plan: &Plan) -> Record {
    let (options, now) = (&plan.options, reader.now);
    let existing = rollout.record.clone();
    let mut record = existing
        .unwrap_or_else(|| Record::new(rollout.uid.clone(), &plan.user, now))
        .for_revision(&plan.fingerprint);
    if plan.changes_template() || record.stage == Stage::Armed {
        (record.started_by, record.started_at) = (plan.user.clone(), now);
    }
    if plan.changes_template()
        || plan.enlists_for_upgrade()
        || plan.is_canary_only() && options.origin.is_some()
    {
        record.playbook = options
            .origin
            .as_ref()
            .map(|origin| origin.playbook.clone())
            .or(record.playbook.filter(|_| plan.verb == Verb::Abort));
    }
    if record.stage == Stage::Restored || previous::saved(kind, rollout).is_none() {
        record.previous = Settings::default();
    }
    record.serial = record.serial.saturating_add(1);
    record.soak = soak(plan, rollout);
    record.ready_within = options.ready_within.unwrap_or(rollout.ready_within());
    record.in_place = plan.in_place;
    record.safeguards = safeguards::to_record(plan, rollout);
    match &plan.enlistment {
        Some(enlistment) => record.release = Some(enlistment.membership.clone()),
        None => record.approvals.add(plan.approval.clone()),
    }
    let target = record.release.as_ref().map_or(rollout.target.clone(), kinds::release::target_with);
    record.note = (rollout.profile().words.note)(&target.arguments());
    (record.held, record.approved_at) = (None, Some(plan.made_at));
    let sets_width = plan.is_canary_only() || plan.enlists_for_upgrade();
    if sets_width || record.width.is_none() {
        record.width = options.width.filter(|_| sets_width).or(record.width).or(options.default_width);
    }
    record.gates = plan.gates.clone().unwrap_or(record.gates);
    for (pointer, value) in &plan.previous.0 {
        record.previous.0.entry(pointer.clone()).or_insert_with(|| value.clone());
    }

    let at_rest = is_at_rest(rollout);
    if matches!(plan.goal, Goal::Arm | Goal::Hold) && at_rest {
        record.stage = Stage::Armed;
        if plan.enlistment.as_ref().map_or(record.release.is_none(), |enlistment| enlistment.keeps_template) {
            record.previous.remember(&kind.layout(rollout).places(), &rollout.subject.editable());
        }
    } else {
        record.stage = match (plan.verb, record.stage) {
            (Verb::Abort, _) | (Verb::Hold | Verb::Replace, Stage::Aborting) => Stage::Aborting,
            _ if record.release.as_ref().is_some_and(|release| release.aborting) => Stage::Aborting,
            (Verb::HandOff, _) => Stage::HandedOff,
            _ => Stage::Rolling,
        };
    }
    match plan.verb {
        _ if plan.enlistment.is_some() && !at_rest => record.approved = Some(rollout.committed()),
        _ if matches!(plan.goal, Goal::Arm) => record.approved = Some(0),
        Verb::Hold => {
            record.serial = record.serial.saturating_add(HOLD_SERIAL_JUMP);
            let reason = options.reason.clone().or_else(|| rollout.hold()?.reason.clone());
            record.held = Some(Hold { by: plan.user.clone(), at: now, reason });
            record.approved = Some(if at_rest { 0 } else { rollout.committed() });
        }
        Verb::Replace => {
            let is_old = |pick: &&Pick| !rollout.unit(&pick.name).is_some_and(Unit::is_committed);
            record.approved = Some(rollout.committed() + plan.picks.iter().filter(is_old).count())
        }
        _ => record.approved = plan.reach,
    }
    if plan.is_canary_only() && matches!(plan.goal, Goal::Roll) || plan.trusts_verdict() {
        // Record each old unit's prior state again, and keep what was recorded for the new ones.
        let is_replaced =
            |name: &str| !plan.changes_template() && rollout.unit(name).is_some_and(Unit::is_committed);
        record.troubled.retain(|name, _| is_replaced(name));
        record.troubled.extend(plan.troubled.clone());
        record.surges = options.surge.is_some() || record.surges && plan.planned == 0;
        record.baseline = record.baseline.take().or_else(|| kinds::baseline(reader, rollout));
    }
    if options.check.is_some() || matches!(plan.verb, Verb::Approve | Verb::HandOff) {
        record.check_failed = false;
    }
    settle_canaries(&mut record, rollout, plan, now);
    record
}

fn settle_canaries(record: &mut Record, rollout: &Rollout, plan: &Plan, now: jiff::Timestamp) {
    match plan.verb {
        Verb::Start if plan.canaries > 0 || rollout.canary.verdict == Verdict::Failed => {
            record.forget_canaries()
        }
        Verb::Approve | Verb::HandOff | Verb::Replace => {
            if rollout.canary.has_soaked() && record.canaries.is_empty() && record.soak <= rollout.soak() {
                // The approval rests on these units, so they are watched as canaries from here on.
                let units = rollout.canary.units.iter().filter_map(|name| rollout.unit(name));
                record.canaries.extend(
                    units.filter(|unit| unit.is_done()).map(|unit| ReadyMark::of(rollout, unit, None)),
                );
                record.passed = record.passed.or((!record.canaries.is_empty()).then_some(now));
            }
            // A canary that is tried again soaks again.
            if record.canaries.iter().any(|mark| plan.retries(&mark.unit)) {
                record.passed = None;
            }
            record.canaries.retain(|mark| {
                !plan.retries(&mark.unit) && (record.passed.is_some() || rollout.unit(&mark.unit).is_some())
            });
            let is_failing =
                |name: &str| rollout.unit(name).is_some_and(|unit| unit.health == Health::Failing);
            record.failures.retain(|name, _| is_failing(name) && !plan.retries(name));
            record.waived.retain(|name| !plan.retries(name) && !Unit::is_placeholder(name));
            let waived: Vec<_> =
                plan.waives.iter().filter(|name| rollout.unit(name).is_some()).cloned().collect();
            // Going on without a failed unit was offered only because another has soaked.
            record.passed = record.passed.or((!waived.is_empty()).then_some(now));
            record.waived.extend(waived);
        }
        Verb::Abort => record.failures.clear(),
        _ => {}
    }
}
