//! CPU and memory, where the cluster serves `metrics.k8s.io`.

use std::collections::BTreeMap;

use super::{
    Awaited, Force, Inquiry, Signal, SignalVerdict,
    cohorts::pods_of,
    judge::LEAST_SAMPLES,
    measured::{Index, Measurement},
};
use crate::model::{Analysis, BuiltIn, Metric, Resource, SampleError, Sampling, Selector, Span, WatchKey};
use crate::rollout::{Ability, Rollout};

/// Nodes are judged on the usage of every pod in the cluster. Past this many that is fetched only if it is asked for.
const MOST_PODS_UNASKED: usize = 5000;

pub fn source(rollout: &Rollout, analysis: &Analysis) -> WatchKey {
    let scope = if rollout.profile().can(Ability::VacatesNodes) {
        WatchKey::all(Resource::POD_METRICS)
    } else {
        let selector = Some(rollout.at("/spec/selector")).filter(|selector| selector.is_object());
        let selector = selector.map(Selector::from_json).unwrap_or_default();
        WatchKey::within(Resource::POD_METRICS, &rollout.target.key.namespace).labelled(selector)
    };
    scope.sampled(Sampling { query: String::new(), step: analysis.interval.as_secs(), span: Span::Recent })
}

/// `None` where there is no source and the operator has not asked for one.
pub fn signal(inquiry: &Inquiry, resource: BuiltIn) -> Result<Option<Signal>, Awaited> {
    let Inquiry { rollout, analysis, cohorts, .. } = inquiry;
    let (name, force) = (resource.to_string(), inquiry.force(resource));
    if inquiry.judges_nodes() {
        let every_pod = inquiry.list::<crate::model::Pod>(WatchKey::all(Resource::PODS))?.unwrap_or_default();
        if force == Force::Note && every_pod.iter().nth(MOST_PODS_UNASKED).is_some() {
            return Ok(None);
        }
    }
    let samples = inquiry.samples(source(rollout, analysis))?;
    let series = match &samples.series {
        Ok(series) => series.iter().filter(|series| series.labels.get("resource") == Some(&name)),
        Err(SampleError::NoSource(_)) if force == Force::Note => return Ok(None),
        Err(cause) => return Ok(Some(Signal::no_data(name, force, cause))),
    };
    let (index, grid) = (Index::by("pod", series), samples.grid);
    let metric = analysis.metric(&name).cloned().unwrap_or(Metric { name: name.into(), ..Metric::default() });
    // Each process collects its own samples, and a spike in its first must fail no unit.
    let confirmed = |mut signal: Signal| {
        if force == Force::Binding
            && grid.count < LEAST_SAMPLES
            && signal.reading.verdict == SignalVerdict::Worse
        {
            signal.reading.verdict = SignalVerdict::Unclear;
            signal.remark += ", on too few samples to be sure";
            signal.unjudged.extend(signal.units.clone());
        }
        Some(signal)
    };
    if !inquiry.judges_nodes() {
        let measurement = Measurement::by_pod(&index, grid, &cohorts.new, &cohorts.old);
        return Ok(confirmed(measurement.signal(inquiry, &metric, force, 1)));
    }

    // Only pods of one workload can be compared, so each that runs on both new and old nodes is judged by itself.
    let mut workloads = BTreeMap::new();
    for (units, is_new) in [(&cohorts.new, true), (&cohorts.old, false)] {
        for (unit, pod) in pods_of(units).filter(|(_, pod)| pod.ready && !pod.is_mirror()) {
            let Some(owner) = &pod.meta.controller else { continue };
            let empty = || Measurement { noun: "pod", grid, new: Vec::new(), old: Vec::new() };
            let workload =
                workloads.entry((pod.meta.namespace(), &owner.kind, &owner.name)).or_insert_with(empty);
            if is_new { &mut workload.new } else { &mut workload.old }.push(index.pod(unit, pod));
        }
    }
    workloads
        .retain(|_, workload| !workload.new.is_empty() && (workload.old.len() >= 2 || metric.has_limit()));
    let trials = workloads.len();
    let judged = workloads.into_iter().map(|((namespace, kind, name), workload)| {
        let (pods, signal) = (workload.old.len(), workload.signal(inquiry, &metric, force, trials));
        (pods, Signal { remark: format!("{kind} {namespace}/{name}: {}", signal.remark), ..signal })
    });
    // The largest speaks for the rest, unless one is worse.
    let chosen = judged.max_by_key(|(pods, signal)| (signal.reading.verdict == SignalVerdict::Worse, *pods));
    let none = || Signal {
        compares: true,
        ..Signal::new(
            &metric.name,
            force,
            SignalVerdict::Unclear,
            "no workload runs on a new node and on two old ones".to_owned(),
        )
    };
    Ok(confirmed(chosen.map_or_else(none, |(_, signal)| signal)))
}
