//! What the old pods did over one window.

use super::{LEAST_SAMPLES, Reason, Rule, SAMPLES_FOR_TREND, Track};

/// Pods that agree exactly still leave room for doubt.
const LEAST_SPREAD: f64 = 0.02;
/// Zero has no logarithm, so it counts as this share of the old pods' mean.
const FLOOR: f64 = 0.01;
/// The same where that mean is zero. Its logarithm outweighs any tolerance.
const LEAST_FLOOR: f64 = 1e-30;

/// The end of a track: its samples since the warm-up, of which the later half is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub samples: usize,
    judged: usize,
}

impl Window {
    pub fn of(samples: usize, needed: usize) -> Option<Self> {
        (samples >= needed.max(1)).then_some(Self { samples, judged: needed.max(samples / 2) })
    }

    pub fn shortest(self) -> Self {
        Self { judged: self.judged.min(LEAST_SAMPLES), ..self }
    }

    /// `None` if too many samples are missing, or the latest ones are.
    pub fn level(self, values: &[f64]) -> Option<f64> {
        let judged = last(values, self.judged);
        let is_enough =
            present(judged).count() >= self.judged.div_ceil(2).max(self.judged.min(LEAST_SAMPLES) - 1);
        mean(present(judged)).filter(|_| is_enough && present(last(judged, LEAST_SAMPLES)).next().is_some())
    }

    /// By how much the logarithm has fallen, from the earlier half of the samples to the later.
    pub fn fall(self, values: &[f64], floor: f64) -> Option<f64> {
        let (earlier, later) = last(values, self.samples).split_at_checked(self.samples / 2)?;
        Some(mean(present(earlier))?.max(floor).ln() - mean(present(later))?.max(floor).ln())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Scatter {
    pub mean: f64,
    /// The standard deviation between pods.
    pub spread: f64,
}

impl Scatter {
    fn of(values: &[f64]) -> Self {
        let mean = mean(values.iter().copied()).unwrap_or_default();
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self {
            mean,
            spread: (squares / values.len().saturating_sub(1).max(1) as f64).sqrt().max(LEAST_SPREAD),
        }
    }
}

#[derive(Debug)]
pub struct Baseline {
    pub pods: usize,
    pub level: f64,
    pub floor: f64,
    pub logs: Scatter,
    pub falls: Scatter,
    /// As a counter does, when the query has no `rate`.
    pub only_rises: bool,
}

impl Baseline {
    pub fn of(rule: &Rule, old: &[Track], window: Window) -> Result<Self, Reason> {
        let is_warm = |track: &&Track| track.age - rule.warm_up >= (window.judged as i64 - 1) * rule.step;
        let measured =
            old.iter().filter(is_warm).filter_map(|track| Some((track, window.level(track.values)?)));
        let (tracks, levels): (Vec<&Track>, Vec<_>) = measured.unzip();
        if levels.len() < 2 {
            return Err(Reason::FewOld(levels.len()));
        }
        if levels.iter().any(|level| *level < 0.0) {
            return Err(Reason::Negative);
        }
        let level = mean(levels.iter().copied()).unwrap_or_default();
        let floor = (level * FLOOR).max(LEAST_FLOOR);
        let logs: Vec<_> = levels.iter().map(|level| level.max(floor).ln()).collect();
        let falls: Vec<_> = tracks.iter().filter_map(|track| window.fall(track.values, floor)).collect();
        // A step that all of them took together is a change of load, and a counter keeps rising.
        let keeps_rising = |track: &&&Track| {
            let values: Vec<_> = present(track.values).collect();
            values.windows(2).filter(|pair| pair[1] > pair[0]).count() >= 2
        };
        let never_falls = |track: &&Track| present(track.values).is_sorted();
        let only_rises = rule.history >= SAMPLES_FOR_TREND
            && tracks.iter().all(never_falls)
            && tracks.iter().filter(keeps_rising).count() * 2 >= tracks.len();
        Ok(Self {
            pods: levels.len(),
            level,
            floor,
            logs: Scatter::of(&logs),
            falls: Scatter::of(&falls),
            only_rises,
        })
    }
}

fn last(values: &[f64], count: usize) -> &[f64] {
    &values[values.len().saturating_sub(count)..]
}

fn present(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().copied().filter(|value| !value.is_nan())
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    Some(sum / count).filter(|mean| mean.is_finite())
}
