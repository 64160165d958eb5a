//! `status`: the console's facts as text, JSON or YAML.

mod json;
mod text;

use self::{
    json::StatusJson,
    text::{overview, plain},
};
use super::{
    args::{Global, Status, StatusFormat},
    output::{reader_left, say, warn},
    session::Outreach,
};
use crate::{
    engine::{Focus, Handle},
    kinds::{self, Unavailable},
    model::{Freshness, Name, Reader, Resource, Scrutiny, WatchKey},
    rollout::{Ability, Rollout, Target},
};

pub async fn run(global: &Global, options: Status) -> anyhow::Result<()> {
    let kind = global.check_target(options.target.as_deref())?;
    let scrutiny = Scrutiny::from(options.evidence.analysis()?);
    let outreach = Outreach { notify: None, prometheus: options.evidence.prometheus()? };
    // A workload's controller sees the nodes through the same cache, and a kubelet reports far later than it lags.
    let (handle, _) = if kind.is_some_and(|kind| !kind.can(Ability::VacatesNodes)) {
        global.connect_with_cached(Resource::NODES, outreach).await?
    } else {
        global.connect(outreach).await?
    };
    let target = options.target.as_ref().map(|target| global.target(target, &handle)).transpose()?;
    let scope = global.scope(&handle);
    let mut views = handle.views();
    let mut shown = None;
    if options.watch {
        handle.scrutinise(scrutiny.clone());
        handle.focus(target.clone().map_or(Focus::Overview(scope.clone()), Focus::Rollout));
    }
    loop {
        let (page, change_key) =
            render(&handle, target.clone(), scope.clone(), scrutiny.clone(), &options).await?;
        let stale = matches!(views.borrow_and_update().freshness, Freshness::Stale { .. });
        if shown.replace((change_key.clone(), stale)) != Some((change_key, stale)) {
            if stale {
                warn("stale: the API server is not answering");
            } else if !say(&page) {
                return Ok(());
            }
        }
        // A rollout at rest prints nothing more, so `| grep -m1 complete` would otherwise never end.
        let goes_on = options.watch
            && tokio::select! { changed = views.changed() => changed.is_ok(), () = reader_left() => false };
        if !goes_on {
            return Ok(());
        }
    }
}

/// The output, and a key that changes only when `--watch` should print it again.
async fn render(
    handle: &Handle,
    target: Option<Target>,
    scope: Name,
    scrutiny: Scrutiny,
    options: &Status,
) -> anyhow::Result<(String, String)> {
    if target.is_none() && options.output.is_none() {
        let (rows, hidden) = handle
            .query(move |reader| {
                (
                    reader.with_scrutiny(scrutiny.clone(), || {
                        crate::engine::Overview::default().rows(reader, &scope)
                    }),
                    hidden(reader),
                )
            })
            .await?;
        tell_hidden(hidden, rows.is_empty())?;
        return Ok((overview(&rows, true), overview(&rows, false)));
    }
    let (is_all, release) = (target.is_none(), target.clone().filter(kinds::release::is_release));
    let (rollouts, hidden) = handle
        .query(move |reader| {
            (reader.with_scrutiny(scrutiny.clone(), || read(reader, target.as_ref(), &scope)), hidden(reader))
        })
        .await?;
    let rollouts = rollouts?;
    tell_hidden(hidden.filter(|_| is_all), rollouts.is_empty())?;
    let change_key = |rollout: &Rollout| {
        let units: Vec<_> = rollout
            .units
            .iter()
            .map(|unit| (&unit.name, unit.generation, unit.health, unit.restarts))
            .collect();
        let budgets: Vec<_> = rollout.budgets.iter().flatten().map(|budget| budget.allowed()).collect();
        let Rollout { target, phase, canary, .. } = rollout;
        let signals: Vec<_> = rollout.evidence.signals.iter().map(|signal| signal.reading.verdict).collect();
        format!(
            "{target} {phase} {} {} {units:?} {budgets:?} {signals:?}",
            rollout.gate_status(),
            canary.verdict
        )
    };
    let labels = &options.columns.label_columns;
    let document = StatusJson::new(handle.context(), &rollouts);
    let page = match (options.output, options.watch) {
        (None, _) if let Some(release) = release => text::release(&release, &rollouts, labels, handle),
        (None, _) => rollouts.iter().map(|rollout| plain(rollout, labels, handle)).collect(),
        (Some(StatusFormat::Json), false) => serde_json::to_string_pretty(&document)?,
        (Some(StatusFormat::Json), true) => serde_json::to_string(&document)?,
        (Some(StatusFormat::Yaml), _) => format!("---\n{}", serde_saphyr::to_string(&document)?.trim_end()),
    };
    Ok((page, rollouts.iter().map(change_key).collect()))
}

fn read(reader: &Reader, target: Option<&Target>, scope: &str) -> Result<Vec<Rollout>, Unavailable> {
    if let Some(release) = target.filter(|target| kinds::release::is_release(target)) {
        return kinds::release::read(reader, release);
    }
    if let Some(target) = target {
        return Ok(vec![kinds::of(target).read(reader, target)?]);
    }
    reader.widen(scope);
    let rows = kinds::ALL.iter().flat_map(|kind| kind.list(reader, scope));
    let mut rollouts = rows.map(|row| kinds::of(&row.target).read(reader, &row.target)).collect::<Vec<_>>();
    rollouts.retain(|rollout| !matches!(rollout, Err(Unavailable::NotFound(_))));
    let mut rollouts = rollouts.into_iter().collect::<Result<Vec<_>, _>>()?;
    rollouts.sort_by(|a, b| (a.phase, &a.target).cmp(&(b.phase, &b.target)));
    Ok(rollouts)
}

/// The kinds that this user may not list, so that they are not mistaken for kinds with no rollouts.
fn hidden(reader: &Reader) -> Option<String> {
    let is_kind = |watch_key: &WatchKey| {
        kinds::ALL.iter().any(|kind| kind.profile().aliases.contains(&watch_key.resource.plural))
    };
    let forbidden = reader
        .required()
        .into_iter()
        .filter(|(watch_key, state)| is_kind(watch_key) && matches!(state, Freshness::Forbidden(_)));
    let plurals: std::collections::BTreeSet<_> =
        forbidden.map(|(watch_key, _)| watch_key.resource.plural).collect();
    (!plurals.is_empty()).then(|| {
        format!("you may not list {} here, so those are unknown", Vec::from_iter(plurals).join(", "))
    })
}

fn tell_hidden(hidden: Option<String>, saw_nothing: bool) -> anyhow::Result<()> {
    match hidden {
        Some(hidden) if saw_nothing => {
            anyhow::bail!("{hidden}; name a namespace that you have rights in with -n")
        }
        Some(hidden) => warn(&format!("note: {hidden}")),
        None => {}
    }
    Ok(())
}
