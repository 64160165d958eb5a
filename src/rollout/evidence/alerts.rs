//! Alerts that have begun to fire since the operator last looked.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Awaited, Force, Inquiry, Signal, SignalVerdict, fresh_samples, prometheus::source};
use crate::model::{Analysis, Series, Span, text};

pub fn query(matchers: &str) -> String {
    format!("ALERTS{matchers}")
}

fn firing(all: &[Series]) -> impl Iterator<Item = &Series> + Clone {
    let has_sample = |series: &&Series| series.values.last().is_some_and(|value| !value.is_nan());
    all.iter().filter(|series| series.labels.get("alertstate") == Some("firing")).filter(has_sample)
}

fn names<'s>(alerts: impl Iterator<Item = &'s Series>) -> String {
    text::names(
        alerts.map(|alert| alert.labels.get("alertname").unwrap_or("an alert")).collect::<BTreeSet<_>>(),
    )
}

pub fn describe(all: &[Series]) -> String {
    match names(firing(all)) {
        none if none.is_empty() => "none is firing".into(),
        names => format!("firing already, and so not counted: {names}"),
    }
}

pub fn signal(inquiry: &Inquiry, matchers: &str, seen: &mut Option<Timestamp>) -> Result<Signal, Awaited> {
    let Inquiry { reader, rollout, analysis, cohorts } = inquiry;
    let recorded =
        rollout.record.as_ref().map(|record| record.safeguards.alerts_from.unwrap_or(record.started_at));
    let from = recorded.or(cohorts.new.iter().filter_map(|unit| unit.created).min()).unwrap_or(reader.now);
    let source = |span| source(analysis, rollout, &query(matchers), span);
    let before = fresh_samples(reader, source(Span::At(from.as_second())).on(&rollout.side));
    let (now, before) = (inquiry.samples(source(Span::Latest))?, before.ok_or(Awaited)?);
    let (latest, earlier) = match (&now.series, &before.series) {
        (Ok(latest), Ok(earlier)) => (firing(latest), firing(earlier)),
        (Err(cause), _) | (_, Err(cause)) => {
            return Ok(Signal::no_data(Analysis::ALERTS, Force::Alert, cause));
        }
    };
    *seen = Timestamp::from_second(now.grid.until).ok().max(Some(from));
    let known: std::collections::HashSet<_> = earlier.map(|alert| &alert.labels).collect();
    let is_later = now.grid.until > from.as_second();
    let begun = latest.filter(|alert| is_later && !known.contains(&alert.labels));
    let signal = match begun.clone().next() {
        Some(_) => Signal {
            units: Vec::from_iter(cohorts.new.last().map(|unit| unit.name.clone())),
            ..Signal::new(
                Analysis::ALERTS,
                Force::Alert,
                SignalVerdict::Worse,
                format!("{} began to fire", names(begun.clone())),
            )
        },
        None => Signal::new(Analysis::ALERTS, Force::Alert, SignalVerdict::Fine, "none has begun to fire"),
    };
    Ok(signal.measuring(Some(begun.count() as f64), Some(known.len() as f64)))
}
