//! The findings that every kind shares.

use std::{collections::HashMap, sync::Arc};

use crate::{
    kinds::{Layout, Verb},
    model::{Pod, text},
    plan::Plan,
    rollout::{
        ANNOTATION, Code, Difference, Finding, Gate, Ownership, Record, Rollout, Severity, Stage, Unit,
        Verdict,
    },
    safety::{field_owners, managers},
    write::HookKind,
};

/// The rollout's own findings, as they bear on this verb.
pub fn standing(rollout: &Rollout, verb: Verb) -> Vec<Finding> {
    let mut findings = rollout.findings.clone();
    match verb {
        Verb::Release => findings.retain(|finding| finding.code != Code::RecordLost),
        Verb::Abort => findings.retain(|finding| finding.code != Code::Unapproved),
        // It either replaces the failed revision, or is refused.
        Verb::Start if rollout.canary.verdict == Verdict::Failed => {
            findings.retain(|finding| finding.code != Code::Unapproved)
        }
        Verb::Drain | Verb::Uncordon => findings.clear(),
        _ => {}
    }
    findings
        .retain(|finding| finding.code != Code::UndoHangs || !matches!(verb, Verb::Abort | Verb::Release));
    let owner =
        rollout.object().and_then(|object| managers::foreign_owner(object)).filter(|_| verb != Verb::Release);
    findings.extend(owner.map(|owner| match owner.severity {
        // `abort` and `hold` must not need `--accept`.
        Severity::Confirm if rollout.record.is_some() || matches!(verb, Verb::Hold | Verb::Abort) => {
            Finding { severity: Severity::Note, ..owner }
        }
        _ => owner,
    }));
    if rollout.stage() == Some(Stage::Aborting) && matches!(verb, Verb::Approve | Verb::HandOff) {
        findings.push(Finding::block(Code::Aborting, "an abort is under way; `abort` finishes it"));
    }
    if rollout.gate == Gate::Open && !rollout.is_reopened() && matches!(verb, Verb::Approve | Verb::Replace) {
        findings.push(Finding::note(Code::GateOpen, "the gate is open, and is closed first"));
    }
    if let Some(hold) = rollout.hold().filter(|_| !matches!(verb, Verb::Hold | Verb::Drain | Verb::Uncordon))
    {
        findings.push(Finding::note(Code::Held, format!("this was held by {hold}")));
    }
    findings
}

/// In a plan, more findings of one code say nothing new. `preflight` has them all.
pub fn few_of_each(mut findings: Vec<Finding>) -> Vec<Finding> {
    const MOST: usize = 3;
    let mut counts = HashMap::<_, usize>::new();
    findings.retain(|it| {
        *counts.entry((it.code, it.severity)).and_modify(|seen| *seen += 1).or_insert(1) <= MOST
    });
    findings
}

pub fn missing_program((kind, program): &(HookKind, String)) -> Finding {
    let message = format!("{kind} begins with {program}, which is not a program that can be run from here");
    Finding::note(Code::ExecMissing, message)
}

/// A record must leave room for what it learns later, or there would be no way back.
pub fn record_too_large(rollout: &Rollout, record: &Record, verb: Verb) -> Option<Finding> {
    const ALL_ANNOTATIONS: usize = 256 << 10;
    const ROOM_TO_GROW: usize = 24 << 10;
    let annotations = rollout.object()?.meta.annotations.iter().filter(|(key, _)| *key != ANNOTATION);
    let others: usize = annotations.map(|(key, value)| key.len() + value.len()).sum();
    let is_new = rollout.record.as_ref().is_none_or(|before| before.previous != record.previous);
    let reserve = if is_new && !matches!(verb, Verb::Hold | Verb::Abort) { ROOM_TO_GROW } else { 0 };
    let needed = ANNOTATION.len() + record.to_annotation().len() + reserve;
    let message = format!(
        "rollgate's record keeps the template to go back to, and needs {} KiB of the 256 KiB that an object's \
         annotations may have; others take {} KiB. Remove one, such as \
         kubectl.kubernetes.io/last-applied-configuration, or move the template's bulk to a ConfigMap",
        needed.div_ceil(1024),
        others.div_ceil(1024)
    );
    (others + needed > ALL_ANNOTATIONS).then(|| Finding::block(Code::RecordTooLarge, message))
}

pub fn first_write_waits(cause: &str, plan: &Plan) -> Finding {
    match plan.verb {
        Verb::Abort => {
            Finding::note(Code::BudgetTight, format!("going back removes pods at once, and {cause}"))
        }
        // Nothing is added that could make room, so the wait would have no end.
        _ if plan.in_place => {
            let way_out = if plan.canaries > 1 {
                "ask for fewer with --canary"
            } else {
                "mend its other pods, or loosen it"
            };
            Finding::block(Code::NoSurge, format!("in place {cause}; {way_out}"))
        }
        _ => Finding::note(
            Code::BudgetTight,
            format!("the change removes the last try's spare pods, and {cause}"),
        ),
    }
}

/// A second change begins from the replica count, so the pods that the first had surged go.
pub fn surplus_goes(pods: &[Arc<Pod>], plan: &Plan) -> Option<Finding> {
    let ready = pods.iter().filter(|pod| pod.is_serving()).count();
    let message =
        format!("the change removes {} that the last try had surged", text::count(ready, "ready pod"));
    (ready > 0 && plan.is_canary_only() && !plan.in_place).then(|| Finding::note(Code::Surplus, message))
}

/// Only a driver takes a node on from where another left it, and any driver does.
pub fn left_in_flight(rollout: &Rollout, picked: &[&Unit], verb: Verb) -> Option<Finding> {
    let others = rollout.abandoned_units().filter(|unit| picked.iter().all(|pick| pick.name != unit.name));
    let names = text::names(others.map(|unit| &unit.name));
    let message = format!("an earlier command left {names} in mid-upgrade, and this one finishes that too");
    let raise = if verb == Verb::Replace { Finding::confirm } else { Finding::note };
    (!names.is_empty()).then(|| raise(Code::InFlight, message))
}

pub fn troubled(troubled: &[(&Unit, String)]) -> Option<Finding> {
    let names = text::names(troubled.iter().map(|(unit, trouble)| format!("{} ({trouble})", unit.name)));
    let message = format!("in trouble before the change, which is not held against it: {names}");
    (!troubled.is_empty()).then(|| Finding::note(Code::Unhealthy, message))
}

pub fn arming(rollout: &Rollout, layout: &Layout) -> Option<Finding> {
    managers::manifest_owns(rollout.object()?, layout.gate_field, layout.gate_advice)
}

pub fn order_only(difference: &Difference) -> Option<Finding> {
    let message = "no real change: it only reorders lists whose order means nothing, and would restart every pod for nothing";
    (*difference == Difference::OrderOnly).then(|| Finding::confirm(Code::OrderOnly, message))
}

/// rollgate keeps the fields of a change, which their server-side applier will find.
pub fn apply_conflict(lost: &[Ownership], layout: &Layout) -> Option<Finding> {
    let in_template = |owner: &&Ownership| {
        layout.fields.iter().any(|field| field_owners::reaches(owner, &format!("{}/{field}", layout.base)))
    };
    let owner = lost.iter().filter(|owner| owner.operation == "Apply").find(in_template)?;
    let message = format!(
        "{} applies this server-side, and its next apply will conflict over the changed fields unless its manifest \
         has the same values or it forces conflicts",
        owner.manager
    );
    Some(Finding::note(Code::ApplyConflict, message))
}

pub fn helm_stays(rollout: &Rollout) -> Option<Finding> {
    let object = rollout.object()?;
    let by_label =
        (object.meta.labels.get("app.kubernetes.io/managed-by") == Some("Helm")).then_some("RELEASE");
    let release = managers::helm_release(object).or(by_label)?;
    let message = format!(
        "only this workload goes back: the Helm release and its ConfigMaps stay new until `helm rollback {release}`"
    );
    Some(Finding::note(Code::HelmRelease, message))
}

pub fn broken_pods(units: &[&Unit]) -> Option<Finding> {
    let own =
        units.iter().filter_map(|unit| unit.pods.first().filter(|pod| pod.meta.uid == unit.id && !pod.ready));
    let names = text::names(own.map(|pod| pod.meta.name()));
    let message = format!(
        "pod {names} is broken and serves nothing, so it is deleted if its budget will not let it go"
    );
    (!names.is_empty()).then(|| Finding::note(Code::BrokenPod, message))
}

pub fn old_units_left(rollout: &Rollout) -> Option<Finding> {
    let old = rollout.units.iter().filter(|unit| !unit.is_new()).count();
    let message = format!(
        "{} still old. With the settings back, the controller replaces them at its own pace, {}, unless \
         its own strategy holds them. The canary's verdict is {}",
        rollout.count(old),
        rollout.profile().words.unattended,
        rollout.canary.verdict,
    );
    (old > 0).then(|| Finding::confirm(Code::OldUnitsLeft, message))
}
