//! From series of samples to a signal: which series is whose, and what the judge and any limit make of them.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{
    Chart, Force, Inquiry, Signal, SignalVerdict,
    cohorts::pods_of,
    judge::{self, Comparison, DEFAULT_TOLERANCE, Judgment, Reason, Rule, Track},
    remarks,
};
use crate::{
    model::{Grid, Metric, Name, Pod, Series},
    rollout::Unit,
};

/// More old pods than this sharpen nothing.
const MOST_OLD: usize = 200;
const MOST_LINES: usize = 4;

/// A pod or a node, with its samples.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub unit: &'a Name,
    pub name: &'a Name,
    /// Since when it has been ready, in seconds.
    pub since: i64,
    pub series: Option<&'a Series>,
    /// Whether its series goes on from its predecessor's, whose samples a range still holds for a while.
    pub inherits: bool,
}

pub struct Measurement<'a> {
    /// What each observation is: "pod" or "node". Empty for a figure that belongs to neither.
    pub noun: &'static str,
    pub grid: Grid,
    pub new: Vec<Observed<'a>>,
    pub old: Vec<Observed<'a>>,
}

/// Series by the value of one label.
pub struct Index<'a>(HashMap<&'a str, Vec<&'a Series>>);

impl<'a> Index<'a> {
    pub fn by(label: &str, all: impl IntoIterator<Item = &'a Series>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for (name, series) in all.into_iter().filter_map(|series| Some((series.labels.get(label)?, series))) {
            index.entry(name).or_default().push(series);
        }
        Self(index)
    }

    /// Those of a name, in that namespace if they say. A name that is used again leaves series that have ended.
    fn named(&self, name: &str, namespace: Option<&str>) -> impl Iterator<Item = &'a Series> {
        let all = self.0.get(name).into_iter().flatten().copied();
        all.filter(move |series| {
            series.labels.get("namespace").zip(namespace).is_none_or(|(its, ours)| its == ours)
        })
    }

    pub fn latest(&self, name: &str, namespace: Option<&str>) -> Option<&'a Series> {
        self.named(name, namespace)
            .max_by_key(|series| series.values.iter().rposition(|value| !value.is_nan()))
    }

    /// Whether several series of that name are running now.
    pub fn is_ambiguous(&self, name: &str, namespace: Option<&str>) -> bool {
        self.named(name, namespace)
            .filter(|series| series.values.last().is_some_and(|it| !it.is_nan()))
            .count()
            > 1
    }

    pub fn pod(&self, unit: &'a Unit, pod: &'a Pod) -> Observed<'a> {
        let (name, since) = (pod.meta.name(), pod.unchanged_since().as_second());
        let inherits = pod.is_owned_by_kind("StatefulSet");
        Observed {
            unit: &unit.name,
            name,
            since,
            inherits,
            series: self.latest(name, Some(pod.meta.namespace())),
        }
    }
}

impl<'a> Measurement<'a> {
    pub fn by_pod(index: &Index<'a>, grid: Grid, new: &[&'a Unit], old: &[&'a Unit]) -> Self {
        let [new, old] = [new, old].map(|units| {
            pods_of(units).filter(|(_, pod)| pod.ready).map(|(unit, pod)| index.pod(unit, pod)).collect()
        });
        Self { noun: "pod", grid, new, old }
    }

    /// A node that has pods of both revisions counts as new.
    pub fn by_node(index: &Index<'a>, grid: Grid, new: &[&'a Unit], old: &[&'a Unit]) -> Self {
        let mut seen = HashSet::new();
        let [new, old] = [new, old].map(|units| {
            let nodes = units.iter().flat_map(|unit| unit.nodes.iter().map(move |node| (*unit, node)));
            let observe = |(unit, name): (&'a Unit, &'a Name)| {
                let since = unit.ready_reported?.as_second();
                seen.insert(name).then(|| Observed {
                    unit: &unit.name,
                    name,
                    since,
                    inherits: true,
                    series: index.latest(name, None),
                })
            };
            nodes.filter_map(observe).collect()
        });
        Self { noun: "node", grid, new, old }
    }

    pub fn count_with_series(&self) -> usize {
        self.new.iter().chain(&self.old).filter(|one| one.series.is_some()).count()
    }

    /// `trials` is how many such measurements one signal is chosen from.
    pub fn signal(mut self, inquiry: &Inquiry, metric: &Metric, force: Force, trials: usize) -> Signal {
        self.old.retain(|one| one.series.is_some());
        self.old = self.old.iter().copied().step_by(self.old.len().div_ceil(MOST_OLD).max(1)).collect();
        let (range, inherits) = (metric.range().as_secs(), self.new.iter().any(|one| one.inherits));
        let rule = Rule {
            worse: metric.worse.unwrap_or_default(),
            tolerance: metric.tolerance.unwrap_or(DEFAULT_TOLERANCE),
            warm_up: inquiry.analysis.warm_up.as_secs().max(if inherits { range } else { 0 }),
            range,
            step: self.grid.step,
            soak: inquiry.rollout.soak().as_secs(),
            history: self.grid.count,
        };
        let [new, old] =
            [&self.new, &self.old].map(|all| Vec::from_iter(all.iter().map(|one| self.track(one))));
        let limited = metric.has_limit().then(|| within_limits(&rule, metric, &new, &old));
        let compares = metric.compares() && !self.noun.is_empty();
        let compared = compares.then(|| judge::compare(&rule, &new, &old, trials));
        let results = limited.iter().map(|it| (it, true)).chain(compared.iter().map(|it| (it, false)));
        let Some((result, is_limit)) = results.clone().min_by_key(|(it, _)| verdict(it.judgment)) else {
            return Signal::no_data(&metric.name, force, remarks::NO_LABEL);
        };

        let unit = |at: usize| self.new[at].unit.clone();
        let each = || results.clone().flat_map(|(it, _)| it.each.iter().copied().enumerate());
        let is_early = |one| matches!(one, Judgment::Unclear(Reason::TooEarly(_) | Reason::Unconfirmed));
        let mut units = Vec::from_iter(result.worst.map(unit));
        for at in each().filter(|(_, one)| *one == Judgment::Worse).map(|(at, _)| at) {
            units.extend(Some(unit(at)).filter(|name| !units.contains(name)));
        }
        let so_far = |tracks: &[Track]| {
            judge::mean(
                tracks.iter().filter_map(|track| track.values.last()).copied().filter(|it| !it.is_nan()),
            )
        };
        let worst = result.worst.map(|at| &self.new[at]);
        let remark = remarks::explain(result, metric, is_limit, self.noun, worst);
        Signal {
            units,
            unjudged: each().filter(|(_, one)| is_early(*one)).map(|(at, _)| unit(at)).collect(),
            compares: !is_limit,
            chart: self.chart(metric, result.worst),
            ..Signal::new(&metric.name, force, verdict(result.judgment), remark)
        }
        .measuring(result.new.or(so_far(&new)), result.old.or(so_far(&old)))
    }

    fn track(&self, one: &Observed<'a>) -> Track<'a> {
        Track { age: self.grid.until - one.since, values: one.series.map_or(&[], |series| &series.values) }
    }

    fn chart(&self, metric: &Metric, worst: Option<usize>) -> Chart {
        let others = (0..self.new.len()).rev().filter(|at| Some(*at) != worst);
        let shown: Vec<_> =
            worst.into_iter().chain(others).take(MOST_LINES).map(|at| &self.new[at]).collect();
        // Some time before the new pods came shows what is usual.
        let since_first = shown.iter().map(|one| self.grid.count_since(one.since)).max().unwrap_or(0);
        let grid = Grid { count: (since_first + (since_first / 4).max(8)).min(self.grid.count), ..self.grid };
        let value = |one: &Observed, back: usize| {
            let is_its_own = self.noun != "pod" || back < grid.count_since(one.since);
            one.series?.values.iter().rev().nth(back).copied().filter(|value| !value.is_nan() && is_its_own)
        };
        let band = |back| {
            let values = self.old.iter().filter_map(|one| value(one, back));
            values.clone().reduce(f64::min).zip(values.reduce(f64::max))
        };
        let line = |one: &&Observed| {
            (one.name.clone(), (0..grid.count).rev().map(|back| value(one, back)).collect())
        };
        let time = |second| Timestamp::from_second(second).unwrap_or_default();
        Chart {
            from: time(grid.from()),
            until: time(grid.until),
            lines: shown.iter().map(line).collect(),
            band: (0..grid.count).rev().map(band).collect(),
            limits: metric.min.into_iter().chain(metric.max).collect(),
        }
    }
}

fn verdict(judgment: Judgment) -> SignalVerdict {
    match judgment {
        Judgment::Fine => SignalVerdict::Fine,
        Judgment::Worse => SignalVerdict::Worse,
        Judgment::NoData => SignalVerdict::NoData,
        Judgment::Unclear(_) => SignalVerdict::Unclear,
    }
}

fn within_limits(rule: &Rule, metric: &Metric, new: &[Track], old: &[Track]) -> Comparison {
    let excess = |level: f64| {
        let beyond = metric.max.map(|max| level - max).into_iter().chain(metric.min.map(|min| min - level));
        beyond.fold(f64::NEG_INFINITY, f64::max)
    };
    let levels: Vec<_> = new.iter().map(|track| rule.latest(track)).collect();
    let judge = |level| if excess(level) > 0.0 { Judgment::Worse } else { Judgment::Fine };
    let each: Vec<_> = levels.iter().map(|level| level.map_or_else(|judgment| judgment, judge)).collect();
    let nearest = levels.iter().enumerate().filter_map(|(at, level)| Some((at, excess(level.ok()?))));
    let nearest = nearest.max_by(|a, b| a.1.total_cmp(&b.1));
    let silent = each.iter().position(|one| *one == Judgment::NoData);
    let beyond = nearest.filter(|(_, excess)| *excess > 0.0).map(|(at, _)| at);
    let worst = beyond.or(silent).or(nearest.map(|(at, _)| at)).or((!each.is_empty()).then_some(0));
    Comparison {
        judgment: worst.map_or(Judgment::NoData, |at| each[at]),
        worst,
        new: worst.and_then(|at| levels[at].ok()),
        old: judge::mean(old.iter().filter_map(|track| rule.latest(track).ok())),
        each,
    }
}
