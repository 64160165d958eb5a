//! Measurements over time, from Prometheus or from `metrics.k8s.io`.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{Labels, Meta};

/// What a watch of samples asks for, again and again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sampling {
    /// PromQL. Empty for `metrics.k8s.io`.
    pub query: String,
    /// In seconds.
    pub step: i64,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Span {
    /// The last `Grid::LONGEST` steps.
    Recent,
    Latest,
    /// One moment, in seconds.
    At(i64),
}

/// The times of the samples. They are multiples of the step on the cluster's clock, so everyone reads the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The last one, in seconds.
    pub until: i64,
    pub step: i64,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub labels: Labels,
    /// One for each time of the grid. NaN where there is none.
    pub values: Vec<f64>,
}

/// Why there are no samples.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SampleError {
    /// There is nothing to ask, or this user may not ask it.
    #[error("{0}")]
    NoSource(String),
    /// The server says that the query is wrong.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unavailable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    pub meta: Meta,
    /// Who was asked. It stays on this machine.
    pub source: String,
    pub grid: Grid,
    pub series: Result<Vec<Series>, SampleError>,
}

impl Sampling {
    /// How long a reply may take, in seconds.
    pub const TIME_LIMIT: i64 = 10;
}

impl Grid {
    pub const LONGEST: usize = 80;

    pub fn ending(now: Timestamp, step: i64, count: usize) -> Self {
        Self { until: now.as_second() - now.as_second().rem_euclid(step), step, count }
    }

    pub fn from(self) -> i64 {
        self.until - (self.count as i64 - 1) * self.step
    }

    /// The place of the sample nearest to that time.
    pub fn index(self, second: f64) -> Option<usize> {
        let place = ((second - self.from() as f64) / self.step as f64).round();
        (0.0..self.count as f64).contains(&place).then_some(place as usize)
    }

    /// How many of its times are no earlier than that second.
    pub fn count_since(self, second: i64) -> usize {
        usize::try_from((self.until - second).div_euclid(self.step) + 1).unwrap_or(0).min(self.count)
    }
}

impl Samples {
    /// These, after what `earlier` has from before them.
    pub fn continuing(self, earlier: &Self) -> Self {
        let (Ok(newer), Ok(older)) = (&self.series, &earlier.series) else { return self };
        let steps_between = |from: i64, to: i64| usize::try_from((to - from) / self.grid.step).unwrap_or(0);
        let count =
            (steps_between(earlier.grid.from(), self.grid.until) + 1).clamp(self.grid.count, Grid::LONGEST);
        let grid = Grid { count, ..self.grid };
        let (dropped, kept) = (steps_between(earlier.grid.from(), grid.from()), count - self.grid.count);
        let past = |series: Option<&Series>| {
            let known = series.into_iter().flat_map(|series| &series.values).copied().skip(dropped);
            known.chain(std::iter::repeat(f64::NAN)).take(kept).collect::<Vec<_>>()
        };
        let mut older: HashMap<_, _> = older.iter().map(|series| (&series.labels, series)).collect();
        let joined = |series: &Series| Series {
            labels: series.labels.clone(),
            values: [past(older.remove(&series.labels)).as_slice(), &series.values].concat(),
        };
        let mut all: Vec<_> = newer.iter().map(joined).collect();
        let ended = older.into_values().map(|series| Series {
            labels: series.labels.clone(),
            values: [past(Some(series)), vec![f64::NAN; self.grid.count]].concat(),
        });
        all.extend(ended.filter(|series| series.values.iter().any(|value| !value.is_nan())));
        Self { grid, series: Ok(all), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(until: i64, all: &[(&str, &[f64])]) -> Samples {
        let series = |(pod, values): &(&str, &[f64])| Series {
            labels: [("pod", *pod)].into_iter().collect(),
            values: values.to_vec(),
        };
        let grid = Grid { until, step: 10, count: all[0].1.len() };
        Samples {
            meta: Meta::default(),
            source: String::new(),
            grid,
            series: Ok(all.iter().map(series).collect()),
        }
    }

    fn values(samples: &Samples) -> String {
        format!("{:?}", samples.series.iter().flatten().map(|series| &series.values).collect::<Vec<_>>())
    }

    #[test]
    fn newer_samples_replace_those_that_they_overlap() {
        let earlier = samples(30, &[("stays", &[1.0, 2.0, 3.0]), ("goes", &[7.0, 7.0, 7.0])]);
        let all = samples(40, &[("stays", &[3.5, 4.0]), ("comes", &[9.0, 9.0])]).continuing(&earlier);
        assert_eq!(values(&all), "[[1.0, 2.0, 3.5, 4.0], [NaN, NaN, 9.0, 9.0], [7.0, 7.0, NaN, NaN]]");
        assert_eq!((all.grid.from(), all.grid.until), (10, 40));
    }

    #[test]
    fn a_pause_leaves_a_gap_and_what_is_too_old_is_forgotten() {
        let earlier = samples(10, &[("a", &[1.0]), ("b", &[1.0])]);
        assert_eq!(
            values(&samples(30, &[("a", &[3.0])]).continuing(&earlier)),
            "[[1.0, NaN, 3.0], [1.0, NaN, NaN]]"
        );
        let much_later = samples(100_000, &[("a", &[3.0])]).continuing(&earlier);
        assert_eq!((much_later.grid.count, much_later.series.unwrap().len()), (Grid::LONGEST, 1));
    }

    #[test]
    fn a_clock_that_goes_back_keeps_only_the_newer_reply() {
        let all = samples(10, &[("a", &[5.0])]).continuing(&samples(90, &[("a", &[1.0, 2.0])]));
        assert_eq!(values(&all), "[[5.0]]");
    }
}
