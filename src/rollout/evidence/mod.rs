//! What the new units show beyond their readiness, against the old ones at the same moment.

mod alerts;
mod cohorts;
mod judge;
mod measured;
mod neighbours;
mod onsets;
mod pressure;
mod prometheus;
mod remarks;
mod signal;
mod usage;
mod warnings;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

pub use prometheus::{Trial, try_queries};
pub use signal::{Chart, Force, Reading, Signal, SignalVerdict};

use self::cohorts::Cohorts;
use super::{Canary, Code, Concern, Doubt, Finding, Gap, Gate, Health, Rollout, canary::is_under_way};
use crate::model::{
    Analysis, BuiltIn, DynamicObject, Listing, Metric, Name, Objects, Reader, SampleError, Samples, Sampling,
    Scrutiny, Stored, Uid, Unknown, WatchKey,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// The analysis's own first, in its order.
    pub signals: Vec<Signal>,
    /// A signal that could change the verdict, and whose answer is moments away.
    pub awaited: Option<Name>,
    /// Neighbours that were in trouble before the canary came. A crash loop soon hides when it began.
    pub excused: Vec<Uid>,
    /// Up to when the alerts are known.
    pub alerts_seen: Option<Timestamp>,
}

/// A source has yet to answer.
struct Awaited;

/// What every signal is worked out from.
struct Inquiry<'a> {
    reader: &'a Reader<'a>,
    rollout: &'a Rollout,
    analysis: &'a Analysis,
    cohorts: Cohorts<'a>,
}

impl<'a> Inquiry<'a> {
    fn force(&self, signal: BuiltIn) -> Force {
        match signal {
            _ if self.analysis.metric(&signal.to_string()).is_some() => Force::Binding,
            BuiltIn::Neighbours | BuiltIn::Node => Force::Doubt,
            BuiltIn::Warnings | BuiltIn::Cpu | BuiltIn::Memory => Force::Note,
        }
    }

    fn list<T: Stored>(&self, watch_key: WatchKey) -> Result<Result<Objects<'a, T>, Unknown<'a>>, Awaited> {
        match self.reader.peek_live(watch_key.on(&self.rollout.side)) {
            Err(Unknown::Loading) => Err(Awaited),
            listing => Ok(listing),
        }
    }

    /// Samples that reach the end of the soak once that has come.
    fn samples(&self, watch_key: WatchKey) -> Result<Arc<Samples>, Awaited> {
        let samples = fresh_samples(self.reader, watch_key.on(&self.rollout.side)).ok_or(Awaited)?;
        let next_sample = samples.grid.until + samples.grid.step;
        let is_behind = |end: i64| (next_sample..=self.reader.now.as_second()).contains(&end);
        if samples.series.is_ok() && self.cohorts.soak_ends.is_some_and(is_behind) {
            Err(Awaited)
        } else {
            Ok(samples)
        }
    }
}

/// `None` until there has been an answer.
fn fresh_samples(reader: &Reader, watch_key: WatchKey) -> Option<Arc<Samples>> {
    let is_of_the_past =
        watch_key.sampling.as_ref().is_some_and(|it| matches!(it.span, crate::model::Span::At(_)));
    let listing: Listing<Samples> = reader.peek_live(watch_key);
    let samples = listing.ok()?.get("", "")?.clone();
    let age = reader.now.as_second() - samples.grid.until;
    if is_of_the_past || samples.series.is_err() || age <= 2 * (samples.grid.step + Sampling::TIME_LIMIT) {
        return Some(samples);
    }
    let cause = SampleError::Unavailable(format!("the last answer of {} is {age}s old", samples.source));
    Some(
        Samples { series: Err(cause), source: samples.source.clone(), meta: Default::default(), ..*samples }
            .into(),
    )
}

impl Analysis {
    /// The shortest soak that leaves enough samples after the warm-up.
    pub fn least_soak(&self) -> SignedDuration {
        self.warm_up + self.interval * judge::LEAST_SAMPLES as i32
    }

    /// How long a new unit keeps its slot to be measured. Counting troubles takes no time.
    pub fn time_to_judge(&self) -> SignedDuration {
        let is_measured = |metric: &Metric| {
            metric.query.is_some() || matches!(metric.name.parse(), Ok(BuiltIn::Cpu | BuiltIn::Memory))
        };
        if self.metrics.iter().any(is_measured) { self.least_soak() } else { SignedDuration::ZERO }
    }

    /// The longest that a unit keeps its slot.
    pub fn longest_wait(&self) -> SignedDuration {
        let longest_range = self.metrics.iter().map(Metric::range).max().unwrap_or_default();
        self.least_soak() * 3 + longest_range
    }
}

impl Rollout {
    pub fn recorded_analysis(&self) -> Option<&Arc<Analysis>> {
        self.record.as_ref()?.safeguards.analysis.as_ref()
    }

    /// Asks for the evidence on the canaries on record, so that it comes in the same round trip as their pods.
    pub fn prefetch_evidence(&self, reader: &Reader) {
        let canaries = self.record.as_ref().map_or(&[][..], |record| &record.canaries);
        let analysis = match reader.scrutiny() {
            Scrutiny::Skipped => return,
            _ if !(1..=neighbours::MOST_NODE_WATCHES).contains(&canaries.len()) => return,
            Scrutiny::AsRecorded => self.recorded_analysis().cloned().unwrap_or_default(),
            Scrutiny::By(analysis) => analysis,
        };
        let nodes = canaries.iter().filter_map(|canary| canary.node.as_deref());
        for source in nodes.map(neighbours::pods_on).chain([usage::source(self, &analysis)]) {
            drop(reader.peek::<DynamicObject>(source));
        }
    }

    /// Gathers the evidence. It comes after the units, and before `conclude`.
    pub fn with_evidence(self, reader: &Reader) -> Self {
        let analysis = match reader.scrutiny() {
            Scrutiny::Skipped => return self,
            Scrutiny::AsRecorded => self.recorded_analysis().cloned(),
            Scrutiny::By(analysis) => Some(analysis),
        };
        let awaits_a_verdict = self.record.is_some() || self.gate != Gate::Open || analysis.is_some();
        if !awaits_a_verdict || !self.observed || !is_under_way(&self) {
            return self;
        }
        let cohorts = Cohorts::of(&self, &Canary::judge(&self, reader.now));
        if cohorts.new.is_empty() {
            return self;
        }
        let analysis = analysis.unwrap_or_default();
        let evidence = Evidence::gather(&Inquiry { reader, rollout: &self, analysis: &analysis, cohorts });
        Self { evidence, ..self }
    }

    /// Fails the units on which a binding signal is worse, and notes the other signals that are.
    pub(super) fn apply_evidence(&mut self) {
        for signal in
            self.evidence.signals.iter().rev().filter(|it| it.reading.verdict == SignalVerdict::Worse)
        {
            match signal.force {
                Force::Binding => {
                    let blamed = self.units.iter_mut().filter(|unit| signal.units.contains(&unit.name));
                    blamed.for_each(|unit| unit.set_health(Health::Failing, signal.sentence()));
                }
                Force::Note => self.findings.push(Finding::note(Code::SignalWorse, signal.sentence())),
                Force::Alert | Force::Doubt => {}
            }
        }
    }

    /// The doubts that the evidence raises. What is merely unsettled counts only once the soak is over.
    pub(super) fn evidence_doubts(&self, canary: &Canary) -> Vec<Doubt> {
        let is_past_comparing =
            self.units.iter().all(|unit| unit.is_committed()) && self.total > canary.units.len();
        let doubts = |signal: &Signal| {
            let name = signal.reading.name.clone();
            let is_settled =
                !signal.is_binding() || !canary.has_soaked() || signal.compares && is_past_comparing;
            let concern = match (signal.reading.verdict, signal.force) {
                (SignalVerdict::Worse, Force::Doubt) => Concern::Worse(name),
                (SignalVerdict::Worse, Force::Alert) => Concern::Alerts(signal.remark.clone()),
                (SignalVerdict::NoData, _) if !is_settled => match signal.units[..] {
                    [] => Concern::NoData(name, Gap::Source(signal.remark.clone())),
                    _ => Concern::NoData(name, Gap::Samples),
                },
                (SignalVerdict::Unclear, _) if !is_settled => Concern::Unclear(name),
                _ => return Vec::new(),
            };
            let each = if matches!(concern, Concern::Worse(_)) { usize::MAX } else { 1 };
            let units = if signal.units.is_empty() { &canary.units } else { &signal.units };
            let doubt = |unit: &Name| Doubt {
                unit: unit.clone(),
                reason: signal.sentence(),
                concern: concern.clone(),
            };
            units.iter().take(each).map(doubt).collect()
        };
        self.evidence.signals.iter().flat_map(doubts).collect()
    }
}

impl Evidence {
    fn gather(inquiry: &Inquiry) -> Self {
        let mut evidence = Self::default();
        for metric in &inquiry.analysis.metrics {
            if let Some(query) = &metric.query {
                evidence.add(
                    &metric.name,
                    Force::Binding,
                    prometheus::signal(inquiry, metric, query).map(Some),
                );
            }
        }
        if let Some(matchers) = &inquiry.analysis.alerts {
            let signal = alerts::signal(inquiry, matchers, &mut evidence.alerts_seen);
            evidence.add(Analysis::ALERTS, Force::Alert, signal.map(Some));
        }
        for built_in in [BuiltIn::Neighbours, BuiltIn::Node, BuiltIn::Warnings, BuiltIn::Cpu, BuiltIn::Memory]
        {
            let name = built_in.to_string();
            // A query of the same name takes its place.
            if inquiry.analysis.metric(&name).is_some_and(|metric| metric.query.is_some()) {
                continue;
            }
            let signal = match built_in {
                BuiltIn::Neighbours => neighbours::signal(inquiry, &mut evidence.excused).map(Some),
                BuiltIn::Node => Ok(Some(pressure::signal(inquiry))),
                BuiltIn::Warnings => warnings::signal(inquiry).map(Some),
                BuiltIn::Cpu | BuiltIn::Memory => usage::signal(inquiry, built_in),
            };
            evidence.add(&name, inquiry.force(built_in), signal);
        }
        evidence.signals.sort_by_key(|signal| !signal.is_binding());
        evidence
    }

    fn add(&mut self, name: &str, force: Force, signal: Result<Option<Signal>, Awaited>) {
        match signal {
            Ok(signal) => self.signals.extend(signal),
            Err(Awaited) if force == Force::Note => {}
            Err(Awaited) => drop(self.awaited.get_or_insert(name.into())),
        }
    }

    pub fn readings(&self) -> Vec<Reading> {
        self.signals.iter().map(|signal| signal.reading.clone()).collect()
    }

    /// The binding signal that has yet to judge this unit.
    pub fn yet_to_judge(&self, unit: &Name) -> Option<&Signal> {
        self.signals.iter().find(|signal| signal.is_binding() && signal.unjudged.contains(unit))
    }
}
