//! `report` of a playbook: one ticket for every step in every context.

use std::{io::IsTerminal, path::Path};

use serde_json::{Value, json};

use super::{SCHEMA, open, status, title};
use crate::{
    apply::Journal,
    cli::{
        Usage,
        args::{Global, Report, ReportFormat},
        output::say,
        report::markdown::{escape, evidence, stamp, versions},
    },
    conductor::{Conductor, Stray, Trail},
    engine::Shutdown,
    playbook::{Leg, Outlook, Reading, State},
    rollout::Approval,
};

pub async fn run(global: &Global, file: &Path, flags: Report, shutdown: &Shutdown) -> anyhow::Result<()> {
    if flags.full {
        return Err(Usage(
            "--full does not go with -f; `report --context NAME --full` has each write".into(),
        )
        .into());
    }
    let conductor = open(global, file, Default::default(), shutdown)?;
    if std::io::stdin().is_terminal() {
        conductor.log_in().await;
    }
    let journal = Journal::in_state_folder().entries_from(0).map_err(anyhow::Error::msg)?;
    let (readings, strays, trails) = tokio::join!(
        conductor.survey(),
        conductor.strays(),
        conductor.trails(journal.map_while(Result::ok).map(|(_, entry)| entry))
    );
    let legs: Vec<_> = conductor
        .playbook()
        .legs()
        .zip(&readings)
        .zip(&trails)
        .map(|((leg, reading), trail)| (leg, reading, trail))
        .collect();
    say(&match flags.output {
        ReportFormat::Markdown => to_markdown(&conductor, &readings, &legs, &strays),
        ReportFormat::Json => serde_json::to_string_pretty(&to_json(&conductor, &legs, &strays))?,
    });
    Ok(())
}

type Account<'a> = (Leg<'a>, &'a Reading, &'a Trail);

/// What the report cannot say of a leg.
fn gap((_, reading, trail): Account) -> Option<String> {
    let has = |verb: &str| trail.approvals.iter().any(|approval| approval.verb == verb);
    match &trail.unread {
        Some(cause) => Some(format!("Other operators' approvals could not be read: {cause}.")),
        None if reading.state() == State::Pending || has("start") => None,
        None if trail.approvals.is_empty() => Some("No approval is in this machine's journal, a record or an Event. It was made some other way, or its Events have expired.".into()),
        None => Some("Its start is in no journal, record or Event that could be read, so approvals may be missing.".into()),
    }
}

fn to_json(conductor: &Conductor, legs: &[Account], strays: &[Stray]) -> Value {
    let step = |&account: &Account| {
        let (leg, reading, trail) = account;
        let mut row = status::row(leg, reading);
        row["approvals"] = json!(trail.approvals);
        row["missing"] = json!(gap(account));
        row["lastOutcome"] = json!(trail.last_outcome);
        row["leftChanged"] = json!(trail.left_changed);
        row
    };
    let playbook = conductor.playbook();
    json!({"schema": SCHEMA, "playbook": playbook.name, "ticket": playbook.ticket, "steps": Vec::from_iter(legs.iter().map(step)), "strays": status::stray_rows(strays)})
}

fn to_markdown(conductor: &Conductor, readings: &[Reading], legs: &[Account], strays: &[Stray]) -> String {
    let now = conductor.now();
    let situation = Outlook::of(conductor.playbook(), readings, now).situation;
    let mut lines = vec![format!(
        "# Playbook {}\n\nAs of {}: {}\n",
        escape(&title(conductor)),
        stamp(now),
        escape(&situation)
    )];
    lines.push("| Stage | Context | Step | Change | State | Updated |\n|---|---|---|---|---|--:|".into());
    lines.extend(legs.iter().map(|(leg, reading, _)| {
        row([
            &*leg.stage.name,
            leg.context,
            &leg.step.label(),
            &leg.step.change_in_words(),
            &reading.state().to_string(),
            &status::progress(reading),
        ])
    }));

    lines.push("\n## Left changed\n".into());
    let left = |(leg, reading, trail): &Account| {
        let unknown =
            (reading.state() == State::Unreachable).then(|| format!("unknown: {}", reading.cause()));
        Vec::from_iter(
            trail
                .left_changed
                .iter()
                .chain(&unknown)
                .map(|what| format!("- {}: {}", escape(&leg.name()), escape(what))),
        )
    };
    let strays = strays.iter().map(|stray| format!("- {}", escape(&stray.to_string())));
    let left: Vec<_> = legs.iter().flat_map(left).chain(strays).collect();
    lines.extend(left.is_empty().then(|| "Nothing: every borrowed setting is back.".into()));
    lines.extend(left);

    for &(leg, reading, trail) in
        legs.iter().filter(|account| !account.2.approvals.is_empty() || gap(**account).is_some())
    {
        lines.push(format!("\n## {}", escape(&leg.name())));
        if !trail.approvals.is_empty() {
            lines.push(
                "\n| When | Who | Approved | Version | Evidence | Accepted |\n|---|---|---|---|---|---|"
                    .into(),
            );
            lines.extend(trail.approvals.iter().map(approval));
        }
        let outcome = trail
            .last_outcome
            .as_ref()
            .filter(|_| reading.state() != State::Done)
            .map(|outcome| format!("The last outcome in this machine's journal: {outcome}."));
        let state = (reading.state() != State::Done).then(|| format!("Now: {}.", reading.cause()));
        let unasked = (leg.is_auto() && !leg.step.is_awaited()).then(|| {
            "In this stage a healthy canary goes on unasked, in the name of whoever ran the playbook."
                .to_owned()
        });
        lines.extend(
            [unasked, outcome, state, gap((leg, reading, trail))]
                .into_iter()
                .flatten()
                .map(|line| format!("\n{}", escape(&line))),
        );
    }
    lines.join("\n")
}

fn approval(
    Approval { by, at, verb, summary, from, to, accepted, verdict, signals, .. }: &Approval,
) -> String {
    row([
        &stamp(*at),
        by,
        &format!("{verb}: {summary}"),
        &versions(from, to),
        &evidence(verdict.as_deref(), signals),
        &accepted.join(", "),
    ])
}

fn row<const N: usize>(cells: [&str; N]) -> String {
    format!("| {} |", cells.map(escape).join(" | "))
}
