//! What the operator asks for.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, Zoned};

use crate::{
    kinds::{Change, Verb},
    model::{Analysis, IntOrPercent, Name, RecurringWindow, Scrutiny, text},
    rollout::{Ability, Membership, Origin, Profile, Target},
    safety::Capacity,
    write::HookKind,
};

#[derive(Clone, Debug)]
pub struct Request {
    /// For `drain` and `uncordon`, a pool that holds the nodes.
    pub target: Target,
    pub intent: Intent,
    pub options: Options,
}

#[derive(Clone, Debug)]
pub enum Intent {
    Start {
        change: Change,
        canary: CanaryChoice,
        gates: Vec<IntOrPercent>,
    },
    /// With no reach it goes to the next gate, or else all the way.
    Approve {
        reach: Option<IntOrPercent>,
    },
    HandOff,
    Replace(Vec<Name>),
    Hold,
    Abort,
    Release,
    /// Closes the gate of a release's workload before Helm runs.
    Enlist(Enlistment),
    /// Restores the settings of a release's workload that has no old unit.
    Discharge,
    /// No names means every node of the pool.
    Drain(Vec<Name>, DrainOptions),
    Uncordon(Vec<Name>),
}

#[derive(Clone, Debug)]
pub struct Enlistment {
    pub membership: Membership,
    /// Whether its template is from before the upgrade, and so is what an abort puts back.
    pub keeps_template: bool,
    pub gates: Vec<IntOrPercent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CanaryChoice {
    Count(usize),
    PerZone,
    On(Vec<Name>),
}

#[derive(Clone, Debug, Default)]
pub struct DrainOptions {
    pub grace_seconds: Option<u32>,
    pub pod_selector: Option<String>,
}

/// What is not given comes from the rollout's record, or else the kind's defaults.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub soak: Option<SignedDuration>,
    pub width: Option<IntOrPercent>,
    /// The config's soak and width, for a rollout that has none on record.
    pub default_soak: Option<SignedDuration>,
    pub default_width: Option<IntOrPercent>,
    pub ready_within: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    pub until: Option<Until>,
    /// How long a finished unit keeps its slot.
    pub settle: Option<SignedDuration>,
    pub by_zone: Option<bool>,
    pub analysis: Option<Arc<Analysis>>,
    pub check: Option<String>,
    pub check_timeout: Option<SignedDuration>,
    pub exec: Option<String>,
    pub surge: Option<String>,
    pub abort_on_failure: Option<bool>,
    /// Why a hold was made, for whoever resumes.
    pub reason: Option<String>,
    /// Those of the context and of a playbook's stage. Units begin only while all are open.
    pub windows: Vec<RecurringWindow>,
    pub origin: Option<Origin>,
    pub alerting: Alerting,
}

/// Who tells the operator that an operation has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Alerting {
    #[default]
    Itself,
    /// A playbook, once its whole stretch has.
    Playbook,
}

impl Options {
    /// `--until`, or the end of a window that is open, whichever comes first. Going back needs no window.
    pub fn deadline(&self, verb: Verb, now: Timestamp) -> Option<Timestamp> {
        let windows = self.windows.iter().filter(|_| verb.needs_window());
        windows
            .filter_map(|window| window.open_until(now))
            .chain(self.until.map(|until| until.resolve(now)))
            .min()
    }

    pub fn capacity(&self) -> Capacity {
        if self.surge.is_some() { Capacity::AddedFirst } else { Capacity::AsItIs }
    }

    /// A source of evidence that is down must not delay a hold or an abort.
    pub fn scrutiny(&self, verb: Verb) -> Scrutiny {
        if verb.brings_new_units() { self.analysis.clone().into() } else { Scrutiny::Skipped }
    }

    pub fn commands(&self) -> impl Iterator<Item = (HookKind, &str)> {
        let all =
            [(HookKind::Surge, &self.surge), (HookKind::Exec, &self.exec), (HookKind::Check, &self.check)];
        all.into_iter().filter_map(|(kind, command)| Some((kind, command.as_deref()?)))
    }

    /// Whether picks made with these can join a queue that runs with `running`, and be treated as their plan said.
    pub fn joins(&self, running: &Self) -> bool {
        fn agrees<T: PartialEq>(asked: Option<T>, running: Option<T>) -> bool {
            asked.is_none() || asked == running
        }
        (&self.exec, &self.surge, &self.check) == (&running.exec, &running.surge, &running.check)
            && agrees(self.by_zone, running.by_zone.or(Some(false)))
            && agrees(self.abort_on_failure, running.abort_on_failure.or(Some(false)))
            && agrees(self.analysis.as_ref(), running.analysis.as_ref())
            && agrees(self.width, running.width)
            && agrees(self.until, running.until)
            && agrees(self.soak, running.soak)
            && agrees(self.settle, running.settle)
            && agrees(self.ready_within, running.ready_within)
            && agrees(self.check_timeout, running.check_timeout)
    }
}

/// The end of the maintenance window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Until {
    At(Timestamp),
    After(SignedDuration),
    /// In the operator's own time zone.
    Clock(jiff::civil::Time),
}

impl Intent {
    /// The error names a flag that this kind does not take.
    pub fn check_fits(&self, profile: &Profile) -> Result<(), String> {
        match self {
            Self::Start { change, .. } => super::change::check_fits(change, profile),
            Self::HandOff if !profile.can(Ability::HandOff) => {
                Err(format!("--hand-off does not apply to {}", profile.name))
            }
            _ => Ok(()),
        }
    }

    /// The error names an option that this request cannot honour.
    pub fn check_options(&self, options: &Options) -> Result<(), String> {
        const LONGEST_REASON: usize = 500;
        if options.reason.as_ref().is_some_and(|reason| reason.chars().count() > LONGEST_REASON) {
            return Err(format!("--reason may have at most {LONGEST_REASON} characters"));
        }
        let paced_by_rollgate = [
            ("--until", options.until.is_some()),
            ("a window", !options.windows.is_empty()),
            ("--check", options.check.is_some()),
            ("--by-zone", options.by_zone == Some(true)),
            ("--settle", options.settle.is_some()),
        ];
        match (self, paced_by_rollgate.into_iter().find(|(_, given)| *given)) {
            (Self::HandOff, Some((flag, _))) => Err(format!(
                "--hand-off cannot be used with {flag}, since the controller would not keep to it; leave one out"
            )),
            _ => Ok(()),
        }
    }

    pub fn verb(&self) -> Verb {
        match self {
            Self::Start { .. } => Verb::Start,
            Self::Approve { .. } | Self::Discharge => Verb::Approve,
            Self::HandOff => Verb::HandOff,
            Self::Replace(_) => Verb::Replace,
            Self::Hold | Self::Enlist(_) => Verb::Hold,
            Self::Abort => Verb::Abort,
            Self::Release => Verb::Release,
            Self::Drain(..) => Verb::Drain,
            Self::Uncordon(_) => Verb::Uncordon,
        }
    }
}

impl Default for CanaryChoice {
    fn default() -> Self {
        Self::Count(1)
    }
}

impl std::str::FromStr for CanaryChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim(), text.trim().parse()) {
            ("per-zone", _) => Ok(Self::PerZone),
            (_, Ok(count)) if count > 0 => Ok(Self::Count(count)),
            _ => Err(format!("{text:?} is not a count of at least 1, or per-zone")),
        }
    }
}

impl Until {
    /// `now` is the API server's time. A clock time is the nearest one: at 23:00, 02:00 is tomorrow's, and at
    /// 02:05 it has passed.
    pub fn resolve(self, now: Timestamp) -> Timestamp {
        self.resolve_in(&now.to_zoned(jiff::tz::TimeZone::system()))
    }

    fn resolve_in(self, now: &Zoned) -> Timestamp {
        let clock = |time| {
            let days = [now.yesterday(), Ok(now.clone()), now.tomorrow()].into_iter();
            let times = days.filter_map(|day| Some(day.ok()?.with().time(time).build().ok()?.timestamp()));
            times.min_by_key(|time| time.duration_since(now.timestamp()).abs())
        };
        match self {
            Self::At(time) => Some(time),
            Self::After(span) => now.timestamp().checked_add(span).ok(),
            Self::Clock(time) => clock(time),
        }
        .unwrap_or(now.timestamp())
    }
}

impl std::str::FromStr for Until {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let clock =
            ["%H:%M", "%H:%M:%S"].iter().find_map(|format| jiff::civil::Time::strptime(format, text).ok());
        (clock.map(Self::Clock))
            .or_else(|| text.parse().ok().map(Self::At))
            .or_else(|| text::parse_duration(text).ok().map(Self::After))
            .ok_or_else(|| format!("{text:?} is not a time such as 04:30, 90m or 2026-03-01T04:30:00Z"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_time_is_the_nearest_one_in_the_operators_zone() {
        let resolve = |now: &str, until: &str| {
            let now =
                now.parse::<Timestamp>().unwrap().to_zoned(jiff::tz::TimeZone::fixed(jiff::tz::offset(1)));
            until.parse::<Until>().unwrap().resolve_in(&now).to_string()
        };
        assert_eq!(resolve("2026-03-01T22:00:00Z", "2:00"), "2026-03-02T01:00:00Z");
        assert_eq!(resolve("2026-03-02T01:05:00Z", "02:00"), "2026-03-02T01:00:00Z");
        assert_eq!(resolve("2026-03-02T01:05:00Z", "90m"), "2026-03-02T02:35:00Z");
        assert!("25:00".parse::<Until>().is_err());
    }
}
