//! `status` of a playbook: a row for each context and step, in running order.

use std::{io::IsTerminal, path::Path};

use serde_json::{Value, json};

use super::{SCHEMA, open, refuse_flags, title};
use crate::{
    cli::{
        args::{Global, Status, StatusFormat},
        output::{field, reader_left, say, table},
        session::Outreach,
    },
    conductor::{Conductor, Stray},
    engine::Shutdown,
    model::text,
    playbook::{Leg, Outlook, Reading, Standing},
};

pub async fn run(global: &Global, file: &Path, flags: Status, shutdown: &Shutdown) -> anyhow::Result<()> {
    refuse_flags([
        ("--analysis", flags.evidence.analysis.is_some()),
        ("-L", !flags.columns.label_columns.is_empty()),
    ])?;
    let conductor =
        open(global, file, Outreach { notify: None, prometheus: flags.evidence.prometheus()? }, shutdown)?;
    if std::io::stdin().is_terminal() {
        conductor.log_in().await;
    }
    let (mut shown, strays) = tokio::join!(conductor.survey(), conductor.strays());
    let print = |readings: &[Reading]| {
        let document = || json!({"schema": SCHEMA, "playbook": conductor.playbook().name, "steps": rows(&conductor, readings), "strays": stray_rows(&strays)});
        anyhow::Ok(say(&match (flags.output, flags.watch) {
            (None, _) => to_text(&conductor, readings, &strays),
            (Some(StatusFormat::Json), false) => serde_json::to_string_pretty(&document())?,
            (Some(StatusFormat::Json), true) => document().to_string(),
            (Some(StatusFormat::Yaml), _) => {
                format!("---\n{}", serde_saphyr::to_string(&document())?.trim_end())
            }
        }))
    };
    if !print(&shown)? || !flags.watch {
        return Ok(());
    }
    let mut board = conductor.follow();
    while tokio::select! { changed = board.changed() => changed.is_ok(), () = reader_left() => false } {
        let readings = board.borrow_and_update().readings.clone();
        let latest = |(now, then): (Reading, &Reading)| {
            if now.standing == Standing::Loading { then.clone() } else { now }
        };
        let readings: Vec<_> = readings.into_iter().zip(&shown).map(latest).collect();
        let is_same = readings
            .iter()
            .zip(&shown)
            .all(|(now, then)| (now.state(), now.progress) == (then.state(), then.progress));
        shown = readings;
        if !is_same && !print(&shown)? {
            break;
        }
    }
    Ok(())
}

fn rows(conductor: &Conductor, readings: &[Reading]) -> Vec<Value> {
    conductor.playbook().legs().zip(readings).map(|(leg, reading)| row(leg, reading)).collect()
}

pub fn row(leg: Leg, reading: &Reading) -> Value {
    let key = &reading.target.key;
    let is_pool = reading.target.kind.addressing == crate::rollout::Addressing::Selector;
    json!({
        "stage": leg.stage.name,
        "context": leg.context,
        "target": leg.step.typed_target(),
        "namespace": Some(&key.namespace).filter(|namespace| !namespace.is_empty() && !leg.step.is_control_plane()),
        "selector": Some(&key.name).filter(|_| is_pool),
        "change": leg.step.change_in_words(),
        "state": reading.state(),
        "updated": reading.progress.map(|(updated, _)| updated),
        "total": reading.progress.map(|(_, total)| total),
        "reason": reading.reason,
    })
}

pub fn stray_rows(strays: &[Stray]) -> Value {
    let row = |Stray { context, target }: &Stray| json!({"context": context, "kind": target.kind.name, "namespace": target.key.namespace, "name": target.key.name});
    strays.iter().map(row).collect()
}

pub fn progress(reading: &Reading) -> String {
    reading.progress.map_or("-".into(), |(updated, total)| format!("{updated}/{total}"))
}

fn to_text(conductor: &Conductor, readings: &[Reading], strays: &[Stray]) -> String {
    let playbook = conductor.playbook();
    let Outlook { situation, next, .. } = Outlook::of(playbook, readings, conductor.now());
    let mut lines = vec![
        text::printable(&format!("playbook {}", title(conductor))).into_owned(),
        field("now", situation),
    ];
    lines.extend(next.map(|(verb, effect)| field("next", format!("`{verb}` {effect}"))));
    lines.extend(strays.iter().map(|stray| field("but", stray.to_string())));
    let row = |(leg, reading): (Leg, &Reading)| {
        let why = if matches!(reading.standing, Standing::Done) { "" } else { &reading.reason };
        let cells = [
            &*leg.stage.name,
            leg.context,
            &leg.step.label(),
            &leg.step.change_in_words(),
            &reading.state().to_string(),
            &progress(reading),
            why,
        ];
        cells.map(String::from).into()
    };
    let titles = ["STAGE", "CONTEXT", "STEP", "CHANGE", "STATE", "UPDATED", ""].map(String::from).into();
    let rows: Vec<_> = [titles].into_iter().chain(playbook.legs().zip(readings).map(row)).collect();
    format!("{}\n\n{}", lines.join("\n"), table(&rows))
}
