//! The plan of `start` for a release: its diff, what is not gated, and each workload's canary.

use serde_json::{Value, json};

use super::{
    Error,
    canaries::CanaryPicker,
    proposing::{Standing, workloads_in},
};
use crate::{
    helm::{Changes, Manifest, Rendered, Secrets},
    kinds::{self, Change, release},
    model::{IntOrPercent, text},
    plan::{Canaries, CanaryChoice, ReleaseDraft, ReleaseSteps},
    rollout::{Code, Difference, Finding, Member, Membership, Rollout, images_in},
};

pub async fn draft(
    standing: &mut Standing<'_>,
    change: &Change,
    canary: &CanaryChoice,
    gates: &[IntOrPercent],
) -> Result<ReleaseDraft, Error> {
    let mut canaries =
        Canaries { of: Vec::new(), choice: canary.clone(), gates: gates.to_vec(), restart: change.restart };
    let blocked = |finding| Ok(ReleaseDraft { findings: vec![finding], ..ReleaseDraft::saying("") });
    let (handle, target) = (standing.handle, standing.request.target.clone());
    let has_chart = !change.chart.0.is_empty();
    if !has_chart && standing.membership().is_none() {
        return Err(Error::Invalid(format!(
            "name the chart: `start {} -- CHART`, with any flags of `helm upgrade` after it",
            target.short()
        )));
    }
    let is_stuck =
        !has_chart || standing.latest.is_pending() || standing.membership().is_some_and(|it| it.aborting);
    if let Some(finding) = standing.unfit_to_go_on().filter(|_| is_stuck) {
        return blocked(finding);
    }
    if standing.latest.is_pending() {
        let (number, status) = (standing.latest.number, standing.latest.status());
        return blocked(Finding::block(
            Code::ReleaseState,
            format!("revision {number} is {status}, so another Helm runs or was killed; `abort` recovers it"),
        ));
    }

    let current = standing.latest.manifest().map_err(Error::Invalid)?;
    let secrets = Secrets::default().and_those_in(&current);
    let rendered = match has_chart {
        true => handle.helm(&target).await?.render(&change.chart).await.map_err(|complaint| {
            Error::Invalid(complaint.without(&secrets.clone().and_those_given(&change.chart)))
        })?,
        false => Rendered {
            chart: standing.latest.chart(),
            manifest: current.clone(),
            hooks: Vec::new(),
            inputs: Default::default(),
        },
    };
    standing.include(workloads_in(&rendered.manifest)).await?;
    put_in_order(standing, &change.order)?;
    let membership = match standing.enrolment() {
        Ok(membership) => Membership { restart: membership.restart || change.restart, ..membership },
        Err(finding) => return blocked(finding),
    };
    let secrets = secrets.and_those_in(&rendered.manifest).and_passwords_given(&change.chart);
    let changes = Changes::between(&current, &rendered.manifest, &secrets);

    let moving: Vec<_> = standing
        .members
        .iter()
        .filter_map(|member| Some((member, foresee(member, &current, &rendered.manifest, change.restart)?)))
        .collect();
    canaries.of = moving.iter().map(|(member, _)| member.target.clone()).collect();
    let mut picker =
        CanaryPicker::new(&canaries, moving.iter().map(|(member, _)| *member)).map_err(Error::Invalid)?;
    let mut draft = ReleaseDraft::saying("");
    for (member, change) in &moving {
        match picker.propose(handle, member, change.clone(), &standing.request.options).await {
            Ok(mut part) => {
                part.findings
                    .iter_mut()
                    .for_each(|finding| finding.message = secrets.hide_in(&finding.message));
                draft.parts.push(part);
            }
            // Helm 3 passes over a field that the server does not know, where this trial does not.
            Err(Error::Invalid(cause)) => {
                let cause = secrets.hide_in(&cause).replace("the patch file", "its new template");
                draft.findings.push(Finding::note(
                    Code::Unsupported,
                    format!("{} is reviewed only after Helm has run: {cause}", member.target),
                ));
            }
            Err(other) => return Err(other),
        }
    }
    let count = text::count(moving.len(), "workload");
    draft.summary = match (has_chart, moving.is_empty()) {
        (false, _) => format!("Bring up a canary of {count}, then wait at the gates."),
        (true, true) => "Run `helm upgrade` once with every workload gated. No pod template changes, so the gates then open again.".to_owned(),
        (true, false) => format!("Run `helm upgrade` once with every workload gated. Bring up a canary of {count}, then wait at the gates."),
    };
    if has_chart {
        let gated = text::names(standing.members.iter().map(|member| member.target.short()));
        draft.calls = vec![
            format!("close the gates of {gated}, then run `helm upgrade`"),
            "take the gates out of the revision that Helm stores".into(),
        ];
        draft.headline = Some(format!(
            "{} → {} #{}",
            standing.latest.chart(),
            rendered.chart,
            standing.latest.number.saturating_add(1)
        ));
    }
    if moving.is_empty() && !changes.configuration.is_empty() {
        let message = format!(
            "{} changes, and no pod would restart for it; --restart rolls them behind the gate",
            text::names(&changes.configuration)
        );
        draft.findings.push(Finding::note(Code::ConfigOnly, message));
    }
    if !changes.removed.is_empty() {
        draft.summary += &format!(" Helm deletes {} at once.", text::names(&changes.removed));
    }
    draft
        .findings
        .extend(moving.iter().filter_map(|(member, _)| newly_recreated(member, &rendered.manifest)));
    draft.findings.extend(not_gated(&changes, &rendered.hooks, &standing.members, &rendered.manifest));
    draft.difference =
        if changes.lines.is_empty() { Difference::None } else { Difference::Lines(changes.lines) };
    draft.work = standing.work(ReleaseSteps::Start { membership, chart: change.chart.clone(), canaries });
    Ok(draft)
}

fn put_in_order(standing: &mut Standing, named: &[String]) -> Result<(), Error> {
    let find = |text: &String| {
        let wanted =
            kinds::parse_target(text.trim(), "", None).map_err(|cause| format!("--order: {cause}"))?;
        let is_it = |member: &&Rollout| {
            (member.target.kind.name, &member.target.key.name) == (wanted.kind.name, &wanted.key.name)
        };
        let known =
            || standing.members.iter().map(|member| member.target.short()).collect::<Vec<_>>().join(", ");
        let found = standing.members.iter().find(is_it).ok_or_else(|| {
            format!("--order names {}, which is not of this release; it has {}", wanted.short(), known())
        })?;
        Ok(Member::of(&found.target))
    };
    let order = named.iter().map(find).collect::<Result<Vec<_>, String>>().map_err(Error::Invalid)?;
    if !order.is_empty() {
        standing.members.sort_by_cached_key(|member| release::turn(&order, &member.target));
    }
    Ok(())
}

/// The change that the upgrade would make to a workload's template. `None` if it would need no canary.
fn foresee(member: &Rollout, current: &Manifest, next: &Manifest, restart: bool) -> Option<Change> {
    let (layout, id) = (kinds::of(&member.target).layout(member), Member::of(&member.target));
    let after = next.get(&id)?;
    let restart = restart || member.awaits_restart();
    // Helm undoes an image that was set by hand, though its diff shows nothing.
    let has_its_images = member.membership().is_some()
        || images_in(&layout.template(after)) == images_in(&layout.template(&member.subject.editable()));
    if has_its_images
        && current.get(&id).is_some_and(|before| layout.template(before) == layout.template(after))
    {
        let is_under_way = member.units.iter().any(|unit| !unit.is_new() && !unit.revision.is_empty())
            || member.membership().is_some();
        return (restart || is_under_way).then(|| Change { restart, ..Change::default() });
    }
    let replace = |field| {
        let path = format!("{}/{field}", layout.base);
        Some(json!({"op": "add", "value": after.pointer(&path)?, "path": path}))
    };
    let patch: Value = layout.fields.iter().filter_map(replace).collect();
    Some(Change { patch: Some(patch), restart, ..Change::default() })
}

/// The canary is made under the live strategy, since the chart's comes only at the end.
fn newly_recreated(member: &Rollout, next: &Manifest) -> Option<Finding> {
    const STRATEGY: &str = "/spec/strategy/type";
    let is_new = next.get(&Member::of(&member.target))?.pointer(STRATEGY)? == "Recreate"
        && member.at(STRATEGY) != "Recreate";
    let message = format!(
        "{}: the new chart says Recreate, so its pods may not run beside the old ones, as a canary does",
        member.target
    );
    is_new.then(|| Finding::confirm(Code::Recreate, message))
}

/// What happens at once when Helm applies `next`.
pub fn not_gated(changes: &Changes, hooks: &[String], members: &[Rollout], next: &Manifest) -> Vec<Finding> {
    let scaled = |member: &Rollout| {
        let (live, wanted) =
            (member.at("/spec/replicas"), next.get(&Member::of(&member.target))?.pointer("/spec/replicas")?);
        (wanted.is_number() && live != wanted).then(|| format!("{} from {live} to {wanted}", member.target))
    };
    let scaled: Vec<_> = members.iter().filter_map(scaled).collect();
    let all = [
        (changes.configuration.as_slice(), "configuration changes at once, for old pods too"),
        (hooks, "hooks run once, before any canary, and an abort does not undo them"),
        (&changes.added, "new objects come at once, with all their pods"),
        (&changes.removed, "objects go at once"),
        (&scaled, "replicas change at once"),
        (&changes.others, "other objects change at once"),
    ];
    let note = |(names, what): (&[String], &str)| {
        let message = format!("not gated: {what} ({})", text::printable(&text::names(names)));
        (!names.is_empty()).then(|| Finding::note(Code::NotGated, message))
    };
    all.into_iter().filter_map(note).collect()
}
