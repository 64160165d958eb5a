//! `status` as text for a person.

use crate::{
    cli::{
        output::{field, located, table},
        plan_text::evidence,
    },
    engine::Handle,
    kinds::release,
    model::{Budget, Name, text},
    rollout::{Ability, Code, Gate, Phase, ReleaseState, Rollout, Stage, Summary, Target, Unit, Verdict},
};

/// Above this many, the table shows only canaries and unready, moving or cordoned units.
const MAX_ROWS: usize = 30;

fn allows(budget: &Budget) -> String {
    format!(
        "{} allows {}",
        budget.meta.name(),
        budget.allowed().map_or("unknown".into(), |allowed| allowed.to_string())
    )
}

pub fn overview(rows: &[Summary], with_sentences: bool) -> String {
    if rows.is_empty() {
        return "There are no rollouts here; try -n or -A.".into();
    }
    let row = |row: &Summary| {
        let budget = row
            .budget
            .as_ref()
            .map_or("unknown".into(), |budget| budget.as_deref().map_or("-".into(), allows));
        let verdict = row.verdict.map_or("unknown".into(), |verdict| verdict.to_string());
        let key = &row.target.key;
        let progress = format!("{}/{}", row.updated, row.total);
        vec![
            key.namespace.to_string(),
            row.target.to_string(),
            progress,
            row.phase.to_string(),
            verdict,
            budget,
        ]
    };
    let titles =
        ["NAMESPACE", "ROLLOUT", "UPDATED", "PHASE", "CANARY", "TIGHTEST BUDGET"].map(String::from).into();
    let rows_text = table(&[titles].into_iter().chain(rows.iter().map(row)).collect::<Vec<_>>());
    let active = rows.iter().filter(|row| with_sentences && row.phase <= Phase::Progressing);
    let sentences = active
        .filter_map(|row| Some(format!("\n{}: {}", row.target, text::printable(row.situation.as_ref()?))));
    let sentences: String = sentences.collect();
    format!("{rows_text}{}{sentences}", if sentences.is_empty() { "" } else { "\n" })
}

/// The release as a whole, with the one command that comes next, and then each workload.
pub fn release(target: &Target, members: &[Rollout], labels: &[String], handle: &Handle) -> String {
    let state = ReleaseState::of(members);
    let verb = match state {
        ReleaseState::Troubled(member) if member.is_reopened() => Some("hold"),
        ReleaseState::Troubled(_) | ReleaseState::Aborting | ReleaseState::Unapplied => Some("abort"),
        ReleaseState::Doubtful(member) if member.canary.verdict == Verdict::None => Some("start"),
        ReleaseState::Doubtful(_) | ReleaseState::Healthy => Some("approve"),
        ReleaseState::Driven(_) | ReleaseState::Idle => None,
    };
    let next = verb.map(|verb| field("next", format!("rollgate {verb} {}", target.arguments())));
    let head: Vec<_> = [located(target), field("now", state.to_string())].into_iter().chain(next).collect();
    let pages = members.iter().map(|member| page(member, None, labels, handle));
    [head.join("\n")].into_iter().chain(pages).collect::<Vec<_>>().join("\n\n")
}

pub fn plain(rollout: &Rollout, labels: &[String], handle: &Handle) -> String {
    page(rollout, next_command(rollout), labels, handle)
}

fn page(rollout: &Rollout, next: Option<String>, labels: &[String], handle: &Handle) -> String {
    let target = located(&rollout.target);
    let phase = rollout.phase;
    let mut lines = vec![format!("{target}: {phase}, {}/{} updated", rollout.updated(), rollout.total)];
    lines.push(field("now", rollout.situation()));
    lines.extend(next.map(|command| field("next", command)));
    lines.extend(rollout.object().map(|_| field("gate", rollout.gate_status().to_string())));
    for revision in rollout.revisions.iter().filter(|revision| revision.is_target || revision.units > 0) {
        let label = if revision.is_target { "new" } else { "old" };
        lines.push(field(
            label,
            format!(
                "#{} {} on {}",
                revision.number,
                revision.images.join(", "),
                rollout.count(revision.units)
            ),
        ));
    }
    if rollout.canary.verdict != Verdict::None {
        let canary = &rollout.canary;
        lines.push(field(
            "canary",
            format!("{} ({}): {}", canary.verdict, text::names(&canary.units), canary.reason),
        ));
    }
    lines.extend(evidence(&rollout.evidence.signals));
    lines.push(field(
        "budgets",
        match rollout.budgets.as_deref() {
            None => "unknown: they cannot be read".into(),
            Some([]) => "none".into(),
            Some(budgets) => text::names(budgets.iter().map(|budget| allows(budget))),
        },
    ));
    lines.extend(rollout.driver.iter().map(|driver| field("driver", &driver.user)));
    lines.extend(rollout.still_borrowed().iter().map(|setting| field("borrowed", setting)));
    lines.extend(rollout.findings.iter().map(|finding| {
        field(&finding.severity.to_string(), format!("{} [{}]", finding.message, finding.code))
    }));

    lines.extend(units(rollout, labels, handle).map(|table| format!("\n{table}")));
    lines.join("\n")
}

fn next_command(rollout: &Rollout) -> Option<String> {
    if let Some(membership) = rollout.membership() {
        return Some(format!("rollgate status {}", release::target_with(membership).arguments()));
    }
    let command = |verb: &str| format!("rollgate {verb} {}", rollout.target.arguments());
    let has = |code| rollout.findings.iter().any(|finding| finding.code == code);
    let is_retriable = |unit: &&Unit| rollout.profile().can(Ability::Exec) && unit.node.is_some();
    let unfinished = rollout.failed_units().find(is_retriable).or(rollout.abandoned_units().next());
    let in_place = rollout.record.as_ref().is_some_and(|record| record.in_place);
    let lacks_prometheus =
        rollout.evidence.signals.iter().any(|signal| signal.remark.ends_with("with --prometheus"));
    let hooks = match &rollout.record {
        Some(record) if record.surges => " --surge CMD --exec CMD",
        _ if rollout.profile().can(Ability::Exec) => " --exec CMD",
        _ => "",
    };
    match (rollout.phase, rollout.canary.verdict) {
        _ if has(Code::RecordLost) => Some(command("release")),
        _ if rollout.is_reopened() || has(Code::GateWeak) && !in_place => Some(command("hold")),
        _ if let Some(unit) = unfinished => Some(format!("{} {}{hooks}", command("replace"), unit.name)),
        _ if rollout.driver.is_some() || rollout.gate == Gate::Open => None,
        _ if rollout.stage() == Some(Stage::Aborting) => Some(command("abort")),
        (Phase::Failed, _) => (!rollout.is_one_way).then(|| command("abort")),
        (Phase::AwaitingApproval, Verdict::None) => Some(command("start")),
        (Phase::AwaitingApproval, Verdict::Unclear) if lacks_prometheus => {
            Some(format!("{}{hooks} --prometheus URL", command("approve")))
        }
        (Phase::AwaitingApproval, Verdict::Unclear) => {
            Some(format!("{}{hooks} --accept {}", command("approve"), Code::CanaryUnclear))
        }
        (Phase::AwaitingApproval, _) => Some(command("approve") + hooks),
        _ => None,
    }
}

fn units(rollout: &Rollout, labels: &[String], handle: &Handle) -> Option<String> {
    let is_notable = |unit: &&Unit| {
        rollout.units.len() <= MAX_ROWS
            || !unit.is_ready()
            || unit.moving
            || unit.node.as_ref().is_some_and(|node| node.cordoned)
            || rollout.canary.units.contains(&unit.name)
    };
    let columns = rollout.profile().columns;
    let shows_nodes = rollout.profile().noun != "node";
    let row = |unit: &Unit| {
        let cells = (0..columns.len()).map(|at| unit.cells.get(at).map_or("-".into(), Name::to_string));
        let ready_for =
            unit.ready_since.map_or("-".into(), |since| text::duration(handle.now().duration_since(since)));
        let fixed = [
            unit.name.to_string(),
            unit.generation.to_string(),
            unit.health.to_string(),
            unit.restarts.to_string(),
            ready_for,
        ];
        let labels = labels.iter().map(|key| unit.label(key).unwrap_or("-").to_owned());
        fixed
            .into_iter()
            .chain(cells)
            .chain(labels)
            .chain(shows_nodes.then(|| text::names(&unit.nodes)))
            .chain(unit.reason.clone())
            .collect()
    };
    let titles = ["UNIT", "GENERATION", "HEALTH", "RESTARTS", "READY FOR"].map(String::from).into_iter();
    let titles = titles
        .chain(columns.iter().map(|title| title.to_string()))
        .chain(labels.iter().map(|key| key.to_uppercase()));
    let titles = titles.chain(shows_nodes.then(|| "NODES".into())).chain(["REASON".into()]);
    let rows: Vec<_> =
        [titles.collect()].into_iter().chain(rollout.units.iter().filter(is_notable).map(row)).collect();
    (rows.len() > 1).then(|| table(&rows))
}
