//! A rollout keeps its safeguards, whoever takes it on.

use super::{Options, Plan};
use crate::{
    kinds::Verb,
    model::text,
    rollout::{Code, Finding, Rollout, Safeguards, Stage},
};

/// Those of the rollout that is under way, or that a closed gate is waiting for.
pub fn on_record(rollout: &Rollout) -> Option<&Safeguards> {
    rollout.record.as_ref().filter(|record| record.stage != Stage::Restored).map(|record| &record.safeguards)
}

/// What is not given comes from the record. The controller keeps to no pace, so a hand-off takes none.
pub fn inherited(asked: &Options, rollout: &Rollout, verb: Verb) -> Options {
    let mut options = asked.clone();
    let Some(recorded) = on_record(rollout).filter(|_| verb.brings_new_units()) else { return options };
    options.analysis = options.analysis.or(recorded.analysis.clone());
    options.abort_on_failure = options.abort_on_failure.or(recorded.abort_on_failure.then_some(true));
    if verb != Verb::HandOff {
        options.settle = options.settle.or(recorded.settle);
        options.by_zone = options.by_zone.or(recorded.by_zone.then_some(true));
    }
    options
}

/// What the record holds once this plan has begun. That there was a `--check` stays, for the next operator to know.
pub fn to_record(plan: &Plan, rollout: &Rollout) -> Safeguards {
    let (options, recorded) = (&plan.options, on_record(rollout).cloned().unwrap_or_default());
    if !plan.verb.brings_new_units() && !plan.enlists_for_upgrade() {
        return recorded;
    }
    Safeguards {
        analysis: options.analysis.clone(),
        alerts_from: plan.alerts_seen.or(recorded.alerts_from).filter(|_| !plan.changes_template()),
        settle: options.settle.or(recorded.settle).filter(|settle| settle.is_positive()),
        by_zone: options.by_zone.unwrap_or(recorded.by_zone),
        abort_on_failure: options.abort_on_failure == Some(true),
        check: options.check.is_some() || recorded.check,
    }
}

/// Each safeguard on record that this plan would go on without.
pub fn dropped(plan: &Plan, rollout: &Rollout) -> Vec<Finding> {
    let options = &plan.options;
    let Some(recorded) = on_record(rollout).filter(|_| plan.verb.brings_new_units()) else {
        return Vec::new();
    };
    let is_hand_off = plan.verb == Verb::HandOff;
    let changed = recorded.analysis.as_ref().zip(options.analysis.as_ref());
    let changed =
        text::names(changed.into_iter().flat_map(|(earlier, given)| given.departures_from(earlier)));
    let settle = recorded.settle.filter(|settle| options.settle < Some(*settle));
    let dropped = [
        (recorded.check && options.check.is_none())
            .then(|| ("a --check".to_owned(), "a command is never stored, so give it again".to_owned())),
        settle.map(|settle| {
            (format!("--settle {}", text::duration(settle)), "leave --settle out to keep it".into())
        }),
        (recorded.by_zone && options.by_zone != Some(true))
            .then(|| ("--by-zone".into(), "leave the flag out to keep it".into())),
        (recorded.abort_on_failure && options.abort_on_failure != Some(true))
            .then(|| ("--abort-on-failure".into(), "leave the flag out to keep it".into())),
        (!changed.is_empty()).then(|| {
            (
                format!("an analysis that judges {changed} differently from this one"),
                "leave --analysis out to keep that".into(),
            )
        }),
        (is_hand_off && recorded.analysis.is_some()).then(|| ("an analysis".into(), String::new())),
    ];
    let finding = |(what, way_to_keep): (String, String)| {
        let way_to_keep = if is_hand_off {
            "the controller would not wait for that, so leave --hand-off out"
        } else {
            &way_to_keep
        };
        let message =
            format!("this rollout was given {what}; {way_to_keep}, or accept this to go on without");
        Finding::confirm(Code::SafeguardDropped, message)
    };
    dropped.into_iter().flatten().map(finding).collect()
}
