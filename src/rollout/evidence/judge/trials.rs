//! Measures the judge on seeded series, beside a fixed threshold and a repeated Mann-Whitney test.

use fastrand::Rng;
use statrs::distribution::{ContinuousCDF, Normal};

use super::{DEFAULT_TOLERANCE, Judgment, Rule, Track, compare, mean};
use crate::model::{Direction, Grid};

const STEP: i64 = 15;
const WARM_UP: i64 = 60;
/// Samples from before the canary came, which give the fixed threshold its level.
const BEFORE: usize = 20;
/// These seeds were not used to choose the rule.
const FIRST_SEED: u64 = 1_000_000;

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    new: usize,
    old: usize,
    minutes: i64,
    /// The new pods' true level, over the old ones'.
    effect: f64,
    /// What everyone's load is multiplied by, from half way through the soak.
    load: f64,
    /// The share of nodes that run at twice the usual level.
    hot: f64,
    /// The time constant of a new pod's warm-up, in seconds. It starts at twice its level.
    warming: f64,
}

const USUAL: Case =
    Case { name: "No change", new: 1, old: 20, minutes: 10, effect: 1.0, load: 1.0, hot: 0.0, warming: 20.0 };
const LOADED: Case = Case { name: "No change, everyone's load up by half", load: 1.5, ..USUAL };
const SLOW: Case = Case { name: "No change, a slow warm-up", warming: 120.0, ..USUAL };
const SLOW_AND_SHORT: Case = Case { name: "No change, a slow warm-up, a 2-minute soak", minutes: 2, ..SLOW };
const DOUBLED: Case = Case { name: "+100%", effect: 2.0, ..USUAL };
const CASES: [Case; 14] = [
    USUAL,
    Case { name: "No change, 3 old", old: 3, ..USUAL },
    Case { name: "No change, 5 old, a 60-minute soak", old: 5, minutes: 60, ..USUAL },
    LOADED,
    Case { name: "No change, 1 node in 10 runs hot", hot: 0.1, ..USUAL },
    SLOW,
    SLOW_AND_SHORT,
    Case { name: "No change, a 2-minute soak", minutes: 2, ..USUAL },
    Case { name: "+25%", effect: 1.25, ..USUAL },
    Case { name: "+50%", effect: 1.5, ..USUAL },
    Case { name: "+50%, 3 new", effect: 1.5, new: 3, ..USUAL },
    DOUBLED,
    Case { name: "+100%, 3 old", old: 3, ..DOUBLED },
    Case { name: "+100%, a 2-minute soak", minutes: 2, ..DOUBLED },
];

/// Each pod's samples. The new ones come at `BEFORE`.
struct Run {
    new: Vec<Vec<f64>>,
    old: Vec<Vec<f64>>,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// An AR(1) process with that correlation and standard deviation.
fn wander(rng: &mut Rng, length: usize, correlation: f64, deviation: f64) -> Vec<f64> {
    let mut value = deviation * normal(rng);
    let next = |_| {
        value = correlation * value + deviation * (1.0 - correlation * correlation).sqrt() * normal(rng);
        value
    };
    (0..length).map(next).collect()
}

impl Case {
    fn samples(self) -> usize {
        (self.minutes * 60 / STEP) as usize
    }

    fn run(self, seed: u64) -> Run {
        let (mut rng, length) = (Rng::with_seed(seed), BEFORE + self.samples() + 1);
        let drift = wander(&mut rng, length, 0.98, 0.1);
        let mut pod = |is_new: bool| {
            let offset = 0.1 * normal(&mut rng) + if rng.f64() < self.hot { 2f64.ln() } else { 0.0 };
            let value = |(at, noise): (usize, f64)| {
                let age = (at as f64 - BEFORE as f64) * STEP as f64;
                let load = if at > BEFORE + self.samples() / 2 { self.load } else { 1.0 };
                let own = match is_new {
                    true if at < BEFORE => f64::NAN,
                    true => self.effect * (1.0 + (-age / self.warming).exp()),
                    false => 1.0,
                };
                own * load * (offset + drift[at] + noise).exp()
            };
            wander(&mut rng, length, 0.8, 0.1).into_iter().enumerate().map(value).collect::<Vec<_>>()
        };
        Run {
            new: (0..self.new).map(|_| pod(true)).collect(),
            old: (0..self.old).map(|_| pod(false)).collect(),
        }
    }

    /// The index of each sample after the warm-up.
    fn looks(self) -> std::ops::RangeInclusive<usize> {
        BEFORE + (WARM_UP / STEP) as usize..=BEFORE + self.samples()
    }

    /// `Worse` if any look says so, as a driver halts then; or else what the last one says.
    fn judged(self, run: &Run) -> Judgment {
        let look = |at: usize| {
            let history = Grid::LONGEST.min(at + 1);
            let (soak, range) = (self.minutes * 60, at + 1 - history..at + 1);
            let rule = Rule {
                range: 0,
                worse: Direction::Higher,
                tolerance: DEFAULT_TOLERANCE,
                warm_up: WARM_UP,
                step: STEP,
                soak,
                history,
            };
            let [new, old] =
                [(&run.new, (at - BEFORE) as i64 * STEP), (&run.old, 86_400)].map(|(pods, age)| {
                    pods.iter()
                        .map(|values| Track { age, values: &values[range.clone()] })
                        .collect::<Vec<_>>()
                });
            compare(&rule, &new, &old, 1).judgment
        };
        self.looks()
            .map(look)
            .find(|judgment| *judgment == Judgment::Worse)
            .unwrap_or_else(|| look(*self.looks().end()))
    }

    /// Whether the new pods' mean ever passes 1.5 times what the old pods had before the change.
    fn passes_threshold(self, run: &Run) -> bool {
        let earlier = mean(run.old.iter().flat_map(|values| values[..BEFORE].iter().copied())).unwrap();
        self.looks().any(|at| mean(run.new.iter().map(|values| values[at])).unwrap() > 1.5 * earlier)
    }

    /// Whether a one-sided test at 1%, over all samples so far, ever finds the new ones higher.
    fn fails_mann_whitney(self, run: &Run) -> bool {
        let critical = Normal::standard().inverse_cdf(0.99);
        let (mut new, mut old, mut wins) = (Vec::<f64>::new(), Vec::<f64>::new(), 0);
        self.looks().any(|at| {
            for value in run.old.iter().map(|values| values[at]) {
                wins += new.len() - new.partition_point(|other| *other < value);
                old.insert(old.partition_point(|other| *other < value), value);
            }
            for value in run.new.iter().map(|values| values[at]) {
                wins += old.partition_point(|other| *other < value);
                new.insert(new.partition_point(|other| *other < value), value);
            }
            let (m, n) = (new.len() as f64, old.len() as f64);
            (wins as f64 - m * n / 2.0) / (m * n * (m + n + 1.0) / 12.0).sqrt() > critical
        })
    }

    fn runs(self, count: u64) -> impl Iterator<Item = Run> {
        (FIRST_SEED..FIRST_SEED + count).map(move |seed| self.run(seed))
    }

    fn alarms(self, runs: u64) -> usize {
        self.runs(runs).filter(|run| self.judged(run) == Judgment::Worse).count()
    }

    fn row(self, runs: u64) -> String {
        let mut counts = [0; 5];
        for run in self.runs(runs) {
            let judgment = self.judged(&run);
            let (is_worse, is_fine) = (judgment == Judgment::Worse, judgment == Judgment::Fine);
            let found = [
                self.passes_threshold(&run),
                self.fails_mann_whitney(&run),
                is_worse,
                !is_worse && !is_fine,
                is_fine,
            ];
            counts.iter_mut().zip(found).for_each(|(count, found)| *count += u32::from(found));
        }
        let cells = counts.map(|count| format!("{:.1}", f64::from(count) * 100.0 / runs as f64));
        format!("| {} | {} |\n", self.name, cells.join(" | "))
    }
}

#[test]
fn under_one_run_in_a_hundred_raises_a_false_alarm() {
    let alarms = [USUAL, LOADED].map(|case| case.alarms(400));
    assert!(alarms.iter().all(|alarms| *alarms < 4), "{alarms:?}");
}

#[test]
fn ninety_nine_doublings_in_a_hundred_are_found() {
    assert!(DOUBLED.alarms(400) >= 396);
}

#[test]
fn a_slow_warm_up_in_a_short_soak_is_seldom_called_worse() {
    assert!(SLOW_AND_SHORT.alarms(400) < 12);
}

#[test]
#[ignore = "a measurement: docs/evidence.md has the command"]
fn the_manual_has_the_measured_table() {
    let table: String = CASES.iter().map(|case| case.row(5000)).collect();
    println!("{table}");
    assert!(include_str!("../../../../docs/evidence.md").contains(&table), "docs/evidence.md differs");
}
