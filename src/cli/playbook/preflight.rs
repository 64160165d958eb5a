//! `preflight` of a playbook, as text or JSON.

use std::{io::IsTerminal, path::Path};

use serde_json::{Value, json};

use super::{SCHEMA, open, refuse_flags, title};
use crate::{
    cli::{
        Exit,
        args::{Global, PreflightFlags},
        output::{field, say},
        plan_text, preflight,
    },
    conductor::{Conductor, PlaybookPreflight, StageEstimate, Terms},
    engine::Shutdown,
    model::text,
    plan,
    playbook::{Leg, Stage},
    rollout::{Code, Finding, ObjectRef},
};

pub async fn run(
    global: &Global,
    file: &Path,
    flags: PreflightFlags,
    shutdown: &Shutdown,
) -> anyhow::Result<Exit> {
    refuse_flags([("--version", flags.version.is_some()), ("--surge", flags.surge)])?;
    let conductor = open(global, file, Default::default(), shutdown)?;
    if std::io::stdin().is_terminal() {
        conductor.log_in().await;
    }
    let report = conductor.preflight(Terms { width: flags.width, ..Terms::default() }).await;
    say(&match flags.output {
        Some(_) => serde_json::to_string_pretty(&to_json(&conductor, &report))?,
        None => to_text(&conductor, &report, &flags.accept),
    });
    Ok(preflight::verdict(Vec::from_iter(report.findings()).iter(), &flags.accept))
}

fn to_json(conductor: &Conductor, report: &PlaybookPreflight) -> Value {
    let playbook = conductor.playbook();
    let entry = |finding: &Finding, stage: &Stage, leg: Option<Leg>, whole: &ObjectRef| {
        let ObjectRef { kind, key } = finding.subject.as_deref().unwrap_or(whole);
        let namespace = Some(&key.namespace).filter(|namespace| !namespace.is_empty());
        json!({
            "code": finding.code, "severity": finding.severity, "message": finding.message,
            "subject": {"kind": kind, "namespace": namespace, "name": key.name},
            "stage": stage.name, "context": leg.map(|leg| leg.context), "target": leg.map(|leg| leg.step.typed_target()),
        })
    };
    let mut findings = Vec::new();
    for (leg, (reading, own)) in playbook.legs().zip(&report.legs) {
        let whole = ObjectRef { kind: reading.target.kind.name.into(), key: reading.target.key.clone() };
        findings.extend(own.iter().map(|finding| entry(finding, leg.stage, Some(leg), &whole)));
    }
    let stages = || playbook.stages.iter().zip(&report.stages);
    let whole = ObjectRef { kind: "Playbook".into(), key: crate::model::Key::new("", &playbook.name) };
    findings.extend(stages().filter_map(|(stage, it)| Some(entry(&it.finding()?, stage, None, &whole))));
    let stage = |(stage, StageEstimate { estimate, window, .. }): (&Stage, &StageEstimate)| {
        let window = window.as_ref().map(|(_, length)| length.as_secs());
        json!({"name": stage.name, "seconds": estimate.known.as_secs(), "unmeasured": estimate.unmeasured, "windowSeconds": window})
    };
    json!({"schema": SCHEMA, "playbook": playbook.name, "findings": findings, "stages": Vec::from_iter(stages().map(stage))})
}

fn to_text(conductor: &Conductor, report: &PlaybookPreflight, accepted: &[Code]) -> String {
    let playbook = conductor.playbook();
    let heading = |text: String| format!("\n{}", text::printable(&text));
    let mut lines =
        vec![text::printable(&format!("preflight of playbook {}", title(conductor))).into_owned()];
    for (index, (stage, estimate)) in playbook.stages.iter().zip(&report.stages).enumerate() {
        lines.push(heading(format!("stage {}: {}", stage.name, estimate.in_words())));
        lines.extend(estimate.finding().map(|finding| plan_text::finding(&finding, accepted)));
        for (leg, (reading, findings)) in
            playbook.legs().zip(&report.legs).filter(|(leg, _)| leg.stage_index == index)
        {
            lines.push(heading(format!(
                "{}, to {}: {}",
                leg.name(),
                leg.step.change_in_words(),
                reading.state()
            )));
            for (kind, command) in leg.step.options.commands() {
                lines.extend(plan_text::labelled(kind.key(), command.lines()));
            }
            let shown = plan::few_of_each(findings.clone());
            lines.extend(shown.iter().map(|finding| plan_text::finding(finding, accepted)));
            let more = findings.len() - shown.len();
            lines.extend(
                (more > 0).then(|| field("", format!("and {more} more like those; -o json lists them all"))),
            );
        }
    }
    lines.push(heading(plan::tally(&Vec::from_iter(report.findings()))));
    lines.join("\n")
}
