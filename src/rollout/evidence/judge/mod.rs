//! Whether new pods are worse than old ones. `docs/evidence.md` has the rule, and how well it does.
//!
//! A pod is one observation: its samples share its node, its traffic and their own past, so more of them never
//! average its offset away. Each new pod is set against the old pods' spread, over the same window.

mod baseline;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod trials;

use std::collections::HashMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

pub use self::baseline::mean;
use self::baseline::{Baseline, Window};
use crate::model::{Direction, Grid};

pub const DEFAULT_TOLERANCE: f64 = 1.5;
pub const LEAST_SAMPLES: usize = 4;
/// Two windows, which is what it takes to tell a level from a trend.
const SAMPLES_FOR_TREND: usize = 2 * LEAST_SAMPLES;
/// After a whole soak, this share of the tolerance is enough.
const LOWERED_BAR: f64 = 0.75;
const ONE_SIDED_RISK: f64 = 0.025;
/// Where no old pod has any, it takes at least this many samples in a row, and more than one error can fill.
const PERSISTENT: usize = 6;
const MOST_CANARIES_ADVISED: usize = 10;

/// One pod's or node's samples, which end at the same moment as every other's.
#[derive(Clone, Copy, Debug)]
pub struct Track<'a> {
    /// How many seconds it had been ready at the last sample.
    pub age: i64,
    /// NaN where there is none.
    pub values: &'a [f64],
}

/// Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub worse: Direction,
    pub tolerance: f64,
    pub warm_up: i64,
    pub step: i64,
    pub soak: i64,
    /// How far back each sample reaches.
    pub range: i64,
    /// How many samples each track has room for. A source with no history begins with one.
    pub history: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgment {
    Fine,
    Worse,
    NoData,
    Unclear(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It needs this many seconds more.
    TooEarly(i64),
    /// It looks worse, on too few samples to rule a warm-up out.
    Unconfirmed,
    /// It is worse, and still moving towards the old pods.
    Recovering,
    /// Only this many old pods have data.
    FewOld(usize),
    /// The difference is within what the old pods' spread allows. This many canaries would tell.
    Close(Option<usize>),
    /// The new pods are fine as a whole, and one of them is not.
    StandsOut,
    /// The old pods have none, and the new one has had some only briefly.
    Rare,
    /// More is better, and no old pod has any.
    Idle,
    Counter,
    Negative,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub judgment: Judgment,
    /// The new track that the judgment is most about.
    pub worst: Option<usize>,
    /// Of each new track by itself.
    pub each: Vec<Judgment>,
    pub new: Option<f64>,
    pub old: Option<f64>,
}

/// How one new pod stands against the old ones. Differences are of logarithms, and positive where it is worse.
#[derive(Clone, Copy, Debug)]
struct Deviation {
    level: f64,
    old_level: f64,
    difference: f64,
    spread: f64,
    old_pods: usize,
    /// How much it has improved from the earlier half of its samples to the later, and the old pods' spread in that.
    recovery: (f64, f64),
    samples: usize,
    has_soaked: bool,
}

impl Rule {
    /// The samples of a track that count, or how long it is until there are enough.
    fn window(&self, track: &Track) -> Result<Window, Judgment> {
        let needed = LEAST_SAMPLES.min(self.history);
        let samples = usize::try_from((track.age - self.warm_up).div_euclid(self.step) + 1).unwrap_or(0);
        let wait = self.warm_up + (LEAST_SAMPLES as i64 - 1) * self.step - track.age;
        let window = Window::of(samples.min(self.history), needed);
        window.ok_or(Judgment::Unclear(Reason::TooEarly(wait.max(1))))
    }

    /// The mean of a track's latest samples, for a plain limit.
    pub fn latest(&self, track: &Track) -> Result<f64, Judgment> {
        self.window(track)?.shortest().level(track.values).ok_or(Judgment::NoData)
    }

    fn sign(&self) -> f64 {
        if self.worse == Direction::Higher { 1.0 } else { -1.0 }
    }
}

/// `trials` is how many such comparisons are made together, among which the risk of a false alarm is shared.
pub fn compare(rule: &Rule, new: &[Track], old: &[Track], trials: usize) -> Comparison {
    let mut baselines = HashMap::new();
    let mut deviate = |track: &Track| {
        let window = rule.window(track)?;
        let level = window.level(track.values).ok_or(Judgment::NoData)?;
        let baseline = baselines.entry(window).or_insert_with(|| Baseline::of(rule, old, window));
        deviation(rule, track, window, level, baseline.as_ref().map_err(|reason| Judgment::Unclear(*reason))?)
    };
    let deviations: Vec<_> = new.iter().map(&mut deviate).collect();
    let measured: Vec<_> = deviations.iter().flatten().copied().collect();
    let mut test = Test { rule, quantiles: HashMap::new() };
    let mut alone = |one: &Deviation| {
        let is_only = measured.len() == 1;
        test.assess(&[*one], trials * measured.len(), if is_only { Bar::MayDrop } else { Bar::Full })
    };
    let each: Vec<_> =
        deviations.iter().map(|one| one.as_ref().map_or_else(|early| *early, &mut alone)).collect();

    let difference = |at: &usize| deviations[*at].map_or(f64::NEG_INFINITY, |one| one.difference);
    let worst_of = |wanted: &dyn Fn(Judgment) -> bool| {
        (0..each.len()).filter(|at| wanted(each[*at])).max_by(|a, b| difference(a).total_cmp(&difference(b)))
    };
    let together = (!measured.is_empty()).then(|| test.assess(&measured, trials, Bar::MayDrop));
    let is_unmeasured =
        |one| !matches!(one, Judgment::Fine | Judgment::Unclear(Reason::TooEarly(_) | Reason::Close(_)));
    let stands_out = |at: &usize| each[*at] != Judgment::Fine && difference(at) > rule.tolerance.ln();
    let highest = worst_of(&|_| true);
    let (judgment, worst, of) = match (worst_of(&|one| one == Judgment::Worse), together) {
        (Some(at), Some(Judgment::Worse)) => (Judgment::Worse, Some(at), measured),
        (Some(at), _) => (Judgment::Worse, Some(at), Vec::from_iter(deviations[at])),
        (None, Some(Judgment::Worse)) => (Judgment::Worse, highest, measured),
        _ if let Some(at) = worst_of(&|one| one == Judgment::NoData).or(worst_of(&is_unmeasured)) => {
            (each[at], Some(at), Vec::from_iter(deviations[at]))
        }
        (None, Some(Judgment::Fine)) if let Some(at) = highest.filter(stands_out) => {
            (Judgment::Unclear(Reason::StandsOut), Some(at), Vec::from_iter(deviations[at]))
        }
        (None, Some(judgment)) => (judgment, highest, measured),
        (None, None) => (each.first().copied().unwrap_or(Judgment::NoData), highest, measured),
    };
    Comparison {
        judgment,
        worst,
        each,
        new: mean(of.iter().map(|one| one.level)),
        old: mean(of.iter().map(|one| one.old_level)),
    }
}

fn deviation(
    rule: &Rule,
    track: &Track,
    window: Window,
    level: f64,
    old: &Baseline,
) -> Result<Deviation, Judgment> {
    let outlasts_one = PERSISTENT.max((rule.range / rule.step + 2) as usize).min(Grid::LONGEST);
    let is_persistent =
        || track.values.iter().rev().take_while(|value| **value > 0.0).count() >= outlasts_one;
    let reason = match rule.worse {
        _ if level < 0.0 => Some(Reason::Negative),
        // A counter starts again with its pod, which would pass for an improvement.
        _ if old.only_rises && level < old.level / rule.tolerance => Some(Reason::Counter),
        Direction::Lower if old.level == 0.0 => Some(Reason::Idle),
        Direction::Higher if old.level == 0.0 && level > 0.0 && !is_persistent() => Some(Reason::Rare),
        _ => None,
    };
    if let Some(reason) = reason {
        return Err(Judgment::Unclear(reason));
    }
    let recovery =
        window.fall(track.values, old.floor).map_or(0.0, |fall| rule.sign() * (fall - old.falls.mean));
    Ok(Deviation {
        level,
        old_level: old.level,
        difference: rule.sign() * (level.max(old.floor).ln() - old.logs.mean),
        spread: old.logs.spread,
        old_pods: old.pods,
        recovery: (recovery, old.falls.spread),
        samples: window.samples,
        has_soaked: track.age + rule.step > rule.soak,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bar {
    Full,
    /// To `LOWERED_BAR`, once the soak is over.
    MayDrop,
}

struct Test<'a> {
    rule: &'a Rule,
    /// Student's t, by the number of old pods and of trials.
    quantiles: HashMap<(usize, usize), f64>,
}

impl Test<'_> {
    fn quantile(&mut self, old_pods: usize, trials: usize) -> f64 {
        *self.quantiles.entry((old_pods, trials)).or_insert_with(|| {
            let t = StudentsT::new(0.0, 1.0, (old_pods - 1) as f64);
            t.map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - ONE_SIDED_RISK / trials.max(1) as f64))
        })
    }

    fn assess(&mut self, pods: &[Deviation], trials: usize, bar: Bar) -> Judgment {
        let average = |field: fn(&Deviation) -> f64| mean(pods.iter().map(field)).unwrap_or_default();
        let old_pods = pods.iter().map(|pod| pod.old_pods).min().unwrap_or(2);
        let share = |new_pods: usize| (1.0 / new_pods as f64 + 1.0 / old_pods as f64).sqrt();
        let (difference, spread) = (average(|pod| pod.difference), average(|pod| pod.spread));
        let t = self.quantile(old_pods, trials);
        let margin = |new_pods| t * spread * share(new_pods);
        let has_soaked = pods.iter().all(|pod| pod.has_soaked);
        let shows_trend = pods.iter().all(|pod| pod.samples >= SAMPLES_FOR_TREND);
        let tolerated = self.rule.tolerance.ln();
        let is_lowered = bar == Bar::MayDrop && has_soaked && shows_trend;
        let worse_from = if is_lowered { (tolerated + LOWERED_BAR.ln()).max(0.0) } else { tolerated };

        let is_fine = |new_pods| difference + margin(new_pods) < tolerated;
        let is_worse = |new_pods| difference - margin(new_pods) > worse_from;
        let has_none = self.rule.worse == Direction::Higher && pods.iter().all(|pod| pod.level == 0.0);
        let chance_recovery = self.quantile(old_pods, 1) * average(|pod| pod.recovery.1) * share(pods.len());
        if has_none || is_fine(pods.len()) {
            Judgment::Fine
        } else if is_worse(pods.len()) && !has_soaked && !shows_trend {
            Judgment::Unclear(Reason::Unconfirmed)
        } else if difference > 0.0
            && average(|pod| pod.recovery.0) > chance_recovery
            && (has_soaked || shows_trend)
        {
            Judgment::Unclear(Reason::Recovering)
        } else if is_worse(pods.len()) {
            Judgment::Worse
        } else {
            let enough = (pods.len() + 1..=MOST_CANARIES_ADVISED.min(pods.len() + old_pods - 2))
                .find(|more| is_fine(*more) || is_worse(*more));
            Judgment::Unclear(Reason::Close(enough))
        }
    }
}
