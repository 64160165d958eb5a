//! Signals that count troubles: how many have begun on the new side, against the old.

use jiff::Timestamp;

use super::{Chart, Force, Inquiry, Signal, SignalVerdict};
use crate::model::{BuiltIn, Name, text};

const STEPS: i64 = 24;
/// A trouble that this share of the old side has too is not the change's doing.
const COMMON_ONE_IN: usize = 10;

pub struct Onset {
    pub unit: Name,
    pub at: Timestamp,
    pub what: String,
}

pub fn is_common(troubled: usize, all: usize) -> bool {
    troubled > 0 && troubled * COMMON_ONE_IN >= all
}

/// `onsets` are held against the new units, and `old` is what stands beside their number.
pub fn signal(inquiry: &Inquiry, name: BuiltIn, mut onsets: Vec<Onset>, old: f64, if_none: String) -> Signal {
    onsets.sort_by(|a, b| (a.at, &a.what).cmp(&(b.at, &b.what)));
    let force: Force = inquiry.force(name);
    let mut signal = match onsets.as_slice() {
        [] => Signal::new(name, force, SignalVerdict::Fine, if_none),
        onsets => Signal::new(
            name,
            force,
            SignalVerdict::Worse,
            text::names(onsets.iter().map(|onset| &onset.what)),
        ),
    };
    signal.units = onsets.iter().map(|onset| onset.unit.clone()).collect();
    signal.units.sort();
    signal.units.dedup();
    let until = inquiry.reader.now;
    let from = inquiry.cohorts.new.iter().filter_map(|unit| unit.created).min().unwrap_or(until).min(until);
    let so_far = |step: i64| {
        let second = from.as_second() + (until.as_second() - from.as_second()) * step / STEPS;
        Some(onsets.iter().filter(|onset| step == STEPS || onset.at.as_second() <= second).count() as f64)
    };
    let lines = vec![("new".into(), (0..=STEPS).map(so_far).collect())];
    signal.chart = Chart { from, until, lines, band: vec![None; STEPS as usize + 1], limits: Vec::new() };
    signal.measuring(Some(onsets.len() as f64), Some(old))
}
