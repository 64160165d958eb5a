//! One thing that was compared, and what came of it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{BuiltIn, Name};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SignalVerdict {
    Worse,
    NoData,
    Unclear,
    Fine,
}

/// What follows when a signal is worse. Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// The unit fails. Anything else short of fine makes the canary unclear.
    Binding,
    /// The same, except that only a driver turns it into a failure. An alert may have nothing to do with the
    /// rollout, so one that begins while the gate is closed is left to whoever approves.
    Alert,
    /// The canary is unclear.
    Doubt,
    Note,
}

/// The part of a signal that is stored, and printed as JSON. It holds no address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub name: Name,
    pub new: Option<f64>,
    pub old: Option<f64>,
    pub verdict: SignalVerdict,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    pub reading: Reading,
    pub force: Force,
    /// What was seen; or why there is no verdict, and what would settle it.
    pub remark: String,
    /// The units that it is worse on, or else the one that it is most about.
    pub units: Vec<Name>,
    /// Those that have yet to be judged once.
    pub unjudged: Vec<Name>,
    /// Whether it needs old pods to be judged.
    pub compares: bool,
    pub chart: Chart,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chart {
    pub from: Timestamp,
    pub until: Timestamp,
    /// A few new pods, the worst first, at even steps from `from` to `until`.
    pub lines: Vec<(Name, Vec<Option<f64>>)>,
    /// The lowest and the highest old pod at each step.
    pub band: Vec<Option<(f64, f64)>>,
    pub limits: Vec<f64>,
}

impl Chart {
    fn values(&self) -> impl Iterator<Item = f64> {
        let new = self.lines.iter().flat_map(|(_, values)| values).flatten().copied();
        new.chain(self.band.iter().flatten().flat_map(|(low, high)| [*low, *high]))
    }

    pub fn is_empty(&self) -> bool {
        self.values().next().is_none()
    }

    /// It takes in zero, so that heights compare as the values do.
    pub fn range(&self) -> std::ops::RangeInclusive<f64> {
        let all = self.values().chain(self.limits.iter().copied());
        let (low, high) = all.fold((0.0, 0.0), |(low, high), value| (value.min(low), value.max(high)));
        low..=if high == low { 1.0 } else { high }
    }
}

impl Signal {
    pub fn new(name: impl ToString, force: Force, verdict: SignalVerdict, remark: impl Into<String>) -> Self {
        Self {
            reading: Reading { name: name.to_string().into(), new: None, old: None, verdict },
            force,
            remark: remark.into(),
            units: Vec::new(),
            unjudged: Vec::new(),
            compares: false,
            chart: Chart::default(),
        }
    }

    pub fn no_data(name: impl ToString, force: Force, cause: impl ToString) -> Self {
        Self::new(name, force, SignalVerdict::NoData, cause.to_string())
    }

    pub fn measuring(mut self, new: Option<f64>, old: Option<f64>) -> Self {
        let round = |value: f64| format!("{value:.5e}").parse().ok().filter(|value: &f64| value.is_finite());
        if self.reading.verdict != SignalVerdict::NoData {
            (self.reading.new, self.reading.old) = (new.and_then(round), old.and_then(round));
        }
        self
    }

    /// Whether the operator asked for it.
    pub fn is_binding(&self) -> bool {
        self.force <= Force::Alert
    }

    /// "latency is worse: 3.1 times the old pods'".
    pub fn sentence(&self) -> String {
        let Reading { name, verdict, .. } = &self.reading;
        let is_plural = matches!(name.as_str(), "neighbours" | "warnings" | "alerts");
        let state = match (verdict, is_plural) {
            (SignalVerdict::NoData, false) => "has no data".to_owned(),
            (SignalVerdict::NoData, true) => "have no data".to_owned(),
            (verdict, false) => format!("is {verdict}"),
            (verdict, true) => format!("are {verdict}"),
        };
        format!("{name} {state}: {}", self.remark)
    }
}

impl Reading {
    /// One of its values, in at most six characters or so.
    pub fn show(&self, value: Option<f64>) -> String {
        show(&self.name, value)
    }
}

/// "latency fine (0.11 against 0.1)".
impl std::fmt::Display for Reading {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.verdict)?;
        match (self.new, self.old) {
            (None, _) => Ok(()),
            (new, None) => write!(f, " ({})", self.show(new)),
            (new, old) => write!(f, " ({} against {})", self.show(new), self.show(old)),
        }
    }
}

/// A value of the signal of that name, to three digits.
pub fn show(name: &str, value: Option<f64>) -> String {
    const BINARY: [(f64, &str); 3] = [(1_073_741_824.0, "Gi"), (1_048_576.0, "Mi"), (1024.0, "Ki")];
    const DECIMAL: [(f64, &str); 4] = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let Some(value) = value else { return "-".into() };
    if value != 0.0 && !(1e-3..1e15).contains(&value.abs()) {
        return format!("{value:.1e}");
    }
    let scales: &[_] = if name.parse() == Ok(BuiltIn::Memory) { &BINARY } else { &DECIMAL };
    let (scale, suffix) =
        scales.iter().copied().find(|(scale, _)| value.abs() >= *scale).unwrap_or((1.0, ""));
    let decimals = [100.0, 10.0, 1.0, 0.1].iter().take_while(|bound| (value / scale).abs() < **bound).count();
    let digits = format!("{:.decimals$}", value / scale);
    format!(
        "{}{suffix}",
        if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shown_to_three_digits() {
        let values = [0.0, 0.00002, 0.0123, 0.31, -2.5, 100.0, 1234.0, 6.7e7, 1e20];
        let shown = values.map(|value| show("latency", Some(value)));
        assert_eq!(shown, ["0", "2.0e-5", "0.0123", "0.31", "-2.5", "100", "1.23k", "67M", "1.0e20"]);
        assert_eq!([show("memory", Some(67_108_864.0)), show("cpu", None)], ["64Mi", "-"]);
    }
}
