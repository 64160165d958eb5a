//! Walks a whole upgrade on paper, the day before, and says what would stop it. It makes no plan, so it cannot write.

mod health;
mod removed_apis;
mod report;
mod versions;

pub use removed_apis::review as review_removed_apis;
pub use report::{PreflightReport, Section, tally};

use super::pick;
use crate::{
    kinds::{self, Change, Kind, Review, Unavailable, Verb},
    model::{IntOrPercent, Reader, version::parse_version},
    rollout::{Ability, Code, Finding, NodeSoftware, Rollout, Severity, Target, Unit},
    safety::{Capacity, Grouping, outages},
};

#[derive(Clone, Debug, Default)]
pub struct Preflight {
    /// `None` for the whole cluster: its control plane, and then every node.
    pub target: Option<Target>,
    pub version: Option<String>,
    pub width: Option<IntOrPercent>,
    pub capacity: Capacity,
}

/// The error says why the request makes no sense, or what it names is not there.
pub fn preflight(reader: &Reader, request: &Preflight) -> Result<PreflightReport, String> {
    let target = request.target.clone().unwrap_or_else(|| Target::new(&kinds::nodes::PROFILE, "", ""));
    let change = Change { version: request.version.clone(), ..Change::default() };
    if kinds::release::is_release(&target) {
        return Err(format!("for a Helm release, run `start {} --dry-run -- CHART`", target.short()));
    }
    if target.kind.can(Ability::WatchOnly) {
        return Err(format!(
            "rollgate only shows a {}; check its nodes with `preflight nodes -l SELECTOR`",
            target.kind.name
        ));
    }
    if request.version.is_some() && !target.kind.can(Ability::Version) {
        return Err(format!("a {} has no Kubernetes version; leave that out", target.kind.name));
    }
    let version = request.version.as_deref().map(parse_version).transpose()?;
    let kind = kinds::of(&target);
    let rollout = match reader.with_scrutiny(crate::model::Scrutiny::Skipped, || kind.read(reader, &target)) {
        Ok(rollout) => rollout,
        Err(Unavailable::NotFound(cause)) => return Err(cause),
        Err(Unavailable::Unreadable(cause)) => {
            let unknown =
                Finding::confirm(Code::EvidenceMissing, format!("nothing could be checked: {cause}"));
            return Ok(PreflightReport::new(request, "nothing".into(), vec![unknown]));
        }
    };
    let mut after = rollout.subject.editable();
    kind.edit(reader, &rollout, &change, &mut after)?;
    let mut units: Vec<_> = rollout.units.iter().filter(|unit| !unit.is_down()).collect();
    if version.is_some() {
        units.retain(kinds::outdated_by(kind, &rollout, &after));
    } else if rollout.record.is_some() && rollout.waiting_units().next().is_some() {
        units.retain(|unit| !unit.is_committed());
    }
    let units = pick::for_approval(&rollout, units, false);
    let width = request.width.unwrap_or(rollout.width()).of(rollout.total).max(1);

    let mut template = kind.layout(&rollout).template(&after);
    if request.target.is_none() {
        // The kind would hold the version to the control plane as it is now.
        template["version"] = NodeSoftware::default().to_string().into();
    }
    let review = Review {
        verb: Verb::Start,
        units: &units,
        width,
        template: &template,
        changes_template: version.is_some(),
        has_exec: true,
        capacity: request.capacity,
        grouping: Grouping::BySubject,
        traffic_safe: false,
        dry_run: None,
    };
    let mut findings = walk(kind, reader, &rollout, &review, request);
    findings.extend(versions::review(reader, &rollout, request, version.as_deref()));
    findings.extend(outages::read(reader, &rollout.side));
    findings.extend(health::review(kind, reader, &rollout));
    for finding in findings.iter_mut().filter(|finding| finding.code == Code::EvidenceMissing) {
        finding.severity = Severity::Confirm;
    }
    Ok(PreflightReport::new(request, scope(&rollout, &units, width, version.as_deref()), findings))
}

fn walk(
    kind: &dyn Kind,
    reader: &Reader,
    rollout: &Rollout,
    review: &Review,
    request: &Preflight,
) -> Vec<Finding> {
    let mut findings = kind.review(reader, rollout, review);
    // A plan only notes what is down already, and these are about how a command is typed.
    findings
        .retain(|it| !matches!(it.code, Code::WebhookDown | Code::ApiUnavailable | Code::SafeguardDropped));
    for finding in findings.iter_mut().filter(|it| it.code == Code::AnotherDriver && request.target.is_none())
    {
        finding.severity = Severity::Note;
    }
    findings
}

fn scope(rollout: &Rollout, units: &[&Unit], width: usize, version: Option<&str>) -> String {
    let to = version.map(|version| format!(" to {version}")).unwrap_or_default();
    format!("{} of {}{to}, {width} at a time", units.len(), rollout.count(rollout.total))
}
