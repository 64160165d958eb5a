//! The queries of an analysis: as signals, and as the plan tries them out.

use super::{
    Awaited, Force, Inquiry, Signal, SignalVerdict, alerts, fresh_samples,
    judge::LEAST_SAMPLES,
    measured::{Index, Measurement, Observed},
    remarks,
    signal::show,
    usage,
};
use crate::{
    model::{
        Analysis, BuiltIn, Grid, Metric, Name, Reader, Resource, SampleError, Samples, Sampling, Series,
        Span, WatchKey, text,
    },
    rollout::{Ability, Rollout, Unit},
};

const COUNTER_SUFFIXES: [&str; 4] = ["_total", "_count", "_sum", "_bucket"];

pub fn source(analysis: &Analysis, rollout: &Rollout, query: &str, span: Span) -> WatchKey {
    let key = &rollout.target.key;
    // A pool's name is a selector, which may hold anything.
    let name = key.name.replace(['"', '\'', '`', '\\'], "");
    let variables = [
        ("${namespace}", &*key.namespace),
        ("$namespace", &key.namespace),
        ("${name}", &name),
        ("$name", &name),
    ];
    let query =
        variables.iter().fold(query.to_owned(), |query, (variable, value)| query.replace(variable, value));
    WatchKey::all(Resource::PROMETHEUS).sampled(Sampling { query, step: analysis.interval.as_secs(), span })
}

pub fn signal(inquiry: &Inquiry, metric: &Metric, query: &str) -> Result<Signal, Awaited> {
    let Inquiry { rollout, analysis, cohorts, .. } = inquiry;
    let samples = inquiry.samples(source(analysis, rollout, query, Span::Recent))?;
    let no_data = |cause: String| Signal {
        compares: !metric.has_limit(),
        ..Signal::no_data(&metric.name, Force::Binding, cause)
    };
    let series = match &samples.series {
        Ok(series) => series,
        Err(cause) => return Ok(no_data(cause.to_string())),
    };
    let mut signal = match attribute(rollout, metric, series, samples.grid, &cohorts.new, &cohorts.old) {
        Ok(measurement) if measurement.noun.is_empty() => {
            // Such a figure shows a unit's effect only once that has warmed up.
            let is_young = |unit: &&&Unit| {
                unit.ready_reported.is_some_and(|since| {
                    samples.grid.until - since.as_second() < analysis.least_soak().as_secs()
                })
            };
            let unjudged = cohorts.new.iter().filter(is_young).map(|unit| unit.name.clone()).collect();
            Signal { unjudged, ..measurement.signal(inquiry, metric, Force::Binding, 1) }
        }
        Ok(measurement) => measurement.signal(inquiry, metric, Force::Binding, 1),
        Err(cause) => no_data(cause),
    };
    if signal.reading.verdict == SignalVerdict::Fine && series.iter().any(was_reset) {
        signal.reading.verdict = SignalVerdict::Unclear;
        signal.remark =
            "a counter was reset, so its value says nothing; judge its rate() or increase()".into();
    }
    Ok(signal)
}

fn is_counter(series: &Series) -> bool {
    series
        .labels
        .get("__name__")
        .is_some_and(|name| COUNTER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
}

fn was_reset(series: &Series) -> bool {
    let recent = series.values.iter().rev().take(2 * LEAST_SAMPLES).rev();
    is_counter(series) && !recent.filter(|value| !value.is_nan()).is_sorted()
}

/// Finds whose each series is. The error says why none can be used.
fn attribute<'a>(
    rollout: &Rollout,
    metric: &'a Metric,
    series: &'a [Series],
    grid: Grid,
    new: &[&'a Unit],
    old: &[&'a Unit],
) -> Result<Measurement<'a>, String> {
    let (pods, nodes) = (Index::by("pod", series), Index::by("node", series));
    let mut by_pod = Measurement::by_pod(&pods, grid, new, old);
    let (measurement, index) = if by_pod.count_with_series() > 0 {
        // A node runs many pods that the query is not about. Each new node still needs one that it is.
        if rollout.profile().can(Ability::VacatesNodes) {
            by_pod.new.sort_by_key(|one| (one.unit, one.series.is_none()));
            by_pod.new.dedup_by(|later, first| later.unit == first.unit && later.series.is_none());
        }
        (by_pod, pods)
    } else {
        (Measurement::by_node(&nodes, grid, new, old), nodes)
    };
    let noun = measurement.noun;
    let mut all = measurement.new.iter().chain(&measurement.old);
    let namespace = |one: &Observed<'a>| one.series.filter(|_| noun == "pod")?.labels.get("namespace");
    if let Some(one) = all.find(|one| index.is_ambiguous(one.name, namespace(one))) {
        return Err(format!("it has several series for {noun} {}; aggregate them by ({noun})", one.name));
    }
    let stranger = series
        .iter()
        .find_map(|one| ["pod", "node"].into_iter().find_map(|key| Some((key, one.labels.get(key)?))));
    match stranger {
        _ if series.is_empty() => {
            Err("the query returns nothing; check its metric's name and its labels, and end a count of errors with `or 0 * ...`".into())
        }
        _ if metric.compares() && series.iter().all(is_counter) => {
            Err("it is a counter, which starts again with each pod; compare its rate()".into())
        }
        _ if measurement.count_with_series() > 0 => Ok(measurement),
        Some((key, name)) => {
            Err(format!("no series is of this rollout's pods or nodes; the first is of {key} {name}"))
        }
        None if !metric.has_limit() => Err(remarks::NO_LABEL.into()),
        None => Ok(whole(metric, series, grid, new)),
    }
}

/// Figures that belong to no pod count from the first new unit on, and are held against the latest.
fn whole<'a>(metric: &'a Metric, series: &'a [Series], grid: Grid, new: &[&'a Unit]) -> Measurement<'a> {
    let since = new.iter().find_map(|unit| unit.ready_reported).map_or(grid.until, |since| since.as_second());
    let unit = new.last().map_or(&metric.name, |unit| &unit.name);
    let is_running = |one: &&Series| {
        series.len() == 1 || one.values.iter().rev().take(LEAST_SAMPLES).any(|it| !it.is_nan())
    };
    let observe =
        |series| Observed { unit, name: &metric.name, since, series: Some(series), inherits: false };
    Measurement {
        noun: "",
        grid,
        new: series.iter().filter(is_running).map(observe).collect(),
        old: Vec::new(),
    }
}

/// What one query returns now.
#[derive(Clone, Debug)]
pub struct Trial {
    pub name: Name,
    /// Who answered.
    pub source: String,
    pub result: Result<String, SampleError>,
}

impl Trial {
    fn of<'s>(
        name: &str,
        samples: &'s Samples,
        describe: impl FnOnce(&'s [Series]) -> Result<String, String>,
    ) -> Self {
        let series = samples.series.as_ref().map_err(Clone::clone);
        let result = series.and_then(|series| describe(series).map_err(SampleError::Unavailable));
        Self { name: name.into(), source: samples.source.clone(), result }
    }

    /// A line for each that returned something, and one for who answered. The findings have the rest.
    pub fn in_words(all: &[Self]) -> Vec<String> {
        let results =
            all.iter().filter_map(|trial| Some(format!("{}: {}", trial.name, trial.result.as_ref().ok()?)));
        let source =
            all.iter().find(|trial| trial.result.is_ok()).map(|trial| format!("asked of {}", trial.source));
        results.chain(source).collect()
    }
}

/// Runs each query once, on every unit as it stands.
pub fn try_queries(reader: &Reader, rollout: &Rollout, analysis: &Analysis) -> Vec<Trial> {
    let ask =
        |query: &str, span| fresh_samples(reader, source(analysis, rollout, query, span).on(&rollout.side));
    let units: Vec<_> = rollout
        .units
        .iter()
        .filter(|unit| unit.pods.iter().any(|pod| pod.ready) || unit.is_ready())
        .collect();
    let metrics = analysis.metrics.iter().filter_map(|metric| {
        let samples = ask(metric.query.as_ref()?, Span::Recent)?;
        Some(Trial::of(&metric.name, &samples, |series| {
            let measurement = attribute(rollout, metric, series, samples.grid, &units, &[])?;
            let is_of_pods = measurement.noun == "node" && !rollout.profile().can(Ability::VacatesNodes);
            match series.iter().find_map(|one| one.labels.get("pod")).filter(|_| is_of_pods) {
                Some(pod) => Err(format!(
                    "its series are of other pods, such as {pod}, so it would judge nodes and not this workload; \
                     mend its selector, or aggregate by (node) if that is meant"
                )),
                None => describe(metric, &measurement),
            }
        }))
    });
    let usage = analysis.metrics.iter().filter(|metric| metric.query.is_none()).filter_map(|metric| {
        matches!(metric.name.parse(), Ok(BuiltIn::Cpu | BuiltIn::Memory)).then_some(())?;
        let samples = fresh_samples(reader, usage::source(rollout, analysis).on(&rollout.side))?;
        let cause = SampleError::Unavailable(samples.series.as_ref().err()?.to_string());
        Some(Trial { name: metric.name.clone(), source: samples.source.clone(), result: Err(cause) })
    });
    let alerts = analysis.alerts.iter().filter_map(|matchers| {
        let samples = ask(&alerts::query(matchers), Span::Latest)?;
        Some(Trial::of(Analysis::ALERTS, &samples, |series| Ok(alerts::describe(series))))
    });
    metrics.chain(usage).chain(alerts).collect()
}

fn describe(metric: &Metric, Measurement { noun, new, .. }: &Measurement) -> Result<String, String> {
    let latest =
        |one: &Observed| one.series?.values.iter().rev().take(LEAST_SAMPLES).copied().find(|it| !it.is_nan());
    let values: Vec<_> = new.iter().filter_map(latest).collect();
    let (Some(low), Some(high)) =
        (values.iter().copied().reduce(f64::min), values.iter().copied().reduce(f64::max))
    else {
        return Err("its latest samples are missing, or NaN".into());
    };
    let range = match [low, high].map(|value| show(&metric.name, Some(value))) {
        [low, high] if low == high => low,
        [low, high] => format!("{low} to {high}"),
    };
    if metric.max.is_some_and(|max| high > max) || metric.min.is_some_and(|min| low < min) {
        return Err(format!(
            "it is at {range} already, which is beyond its limit, so the canary fails unless that changes"
        ));
    }
    Ok(if noun.is_empty() {
        range
    } else {
        format!("{range}, on {} of {}", values.len(), text::count(new.len(), noun))
    })
}
