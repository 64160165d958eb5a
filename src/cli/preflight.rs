//! `preflight`: what would stop an upgrade, as text or JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Exit, Usage,
    args::{Global, PreflightFlags},
    output::{located, say, warn},
    plan_text,
    session::Outreach,
};
use crate::{
    engine::Handle,
    model::{Resource, text, version::parse_version},
    plan::{Preflight, PreflightReport, Section},
    rollout::{Ability, Code, Finding, Severity},
    safety::Capacity,
};

const SCHEMA: u32 = 1;

pub async fn run(global: &Global, flags: PreflightFlags) -> anyhow::Result<Exit> {
    let PreflightFlags { target, version, width, surge, accept, output, .. } = flags;
    if let Some(version) = target.as_deref().filter(|word| parse_version(word).is_ok()) {
        return Err(Usage(format!("{version} is not a target; give it as --version {version}")).into());
    }
    version.as_deref().map(parse_version).transpose().map_err(Usage)?;
    global.check_target(target.as_deref())?;
    let (handle, defaults) = global.connect_with_cached(Resource::PODS, Outreach::default()).await?;
    let target = target.map(|target| global.target(&target, &handle)).transpose()?;
    if let Some(target) = target.as_ref().filter(|target| surge && !target.kind.can(Ability::Exec)) {
        return Err(Usage(format!(
            "--surge adds nodes to a pool, and does not apply to a {}",
            target.kind.name
        ))
        .into());
    }
    let what = target.as_ref().map_or("the whole cluster".into(), located);
    let capacity = if surge { Capacity::AddedFirst } else { Capacity::AsItIs };
    let report =
        handle.preflight(Preflight { target, version, width: width.or(defaults.width), capacity }).await?;
    say(&match output {
        Some(_) => serde_json::to_string_pretty(&to_json(&report, &handle))?,
        None => to_text(&report, &what, &handle, &accept),
    });

    Ok(verdict(report.findings(), &accept))
}

/// Says what stands in the way, if anything does.
pub fn verdict<'a>(findings: impl Iterator<Item = &'a Finding>, accepted: &[Code]) -> Exit {
    let refusals: BTreeSet<_> =
        findings.filter(|it| it.refuses(accepted)).map(|it| (it.severity, it.code)).collect();
    let codes = |wanted| {
        let codes =
            refusals.iter().filter(|(severity, _)| *severity == wanted).map(|(_, code)| code.to_string());
        Some(codes.collect::<Vec<_>>().join(",")).filter(|codes| !codes.is_empty())
    };
    codes(Severity::Block)
        .iter()
        .for_each(|codes| warn(&format!("blocked by {codes}, which must be mended")));
    codes(Severity::Confirm).iter().for_each(|codes| warn(&format!("needs mending, or --accept {codes}")));
    if refusals.is_empty() { Exit::Reached } else { Exit::Refused }
}

fn to_json(report: &PreflightReport, handle: &Handle) -> Value {
    let entries = report.sections.iter().flat_map(|Section { subject, findings }| {
        let namespace = Some(&subject.key.namespace).filter(|namespace| !namespace.is_empty());
        let subject = json!({"kind": subject.kind, "namespace": namespace, "name": subject.key.name});
        findings.iter().map(move |it| json!({"code": it.code, "severity": it.severity, "message": it.message, "subject": subject}))
    });
    json!({"schema": SCHEMA, "context": handle.context(), "findings": entries.collect::<Vec<_>>()})
}

fn to_text(report: &PreflightReport, what: &str, handle: &Handle, accepted: &[Code]) -> String {
    let title =
        format!("preflight of {what}, on {} ({}): {}", handle.context(), handle.server(), report.scope);
    let mut lines = vec![text::printable(&title).into_owned()];
    let (sections, more) = report.abridged();
    for Section { subject, findings } in sections {
        lines.push(format!("\n{}", text::printable(&subject.to_string())));
        lines.extend(findings.iter().map(|finding| plan_text::finding(finding, accepted)));
    }
    lines.extend(more.into_iter().chain([report.tally()]).map(|line| format!("\n{line}")));
    lines.join("\n")
}
