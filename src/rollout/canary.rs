//! The verdict on the new revision. It rests on the cluster alone, so every operator sees the same one.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Gate, Health, ReadyMark, Rollout, Stage, Unit};
use crate::model::{Name, Uid, text};

/// The first that applies to any canary is the rollout's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Failed,
    Pending,
    Soaking,
    /// Nothing has failed, but there is a reason not to go on unasked.
    Unclear,
    Healthy,
    #[default]
    None,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Canary {
    pub verdict: Verdict,
    pub reason: String,
    /// The unit that decided the verdict, then the other canaries.
    pub units: Vec<Name>,
    /// When that unit's soak began. It lasts `Rollout::soak`.
    pub ready_since: Option<Timestamp>,
    /// About the canaries first, and then about any other new unit.
    pub doubts: Vec<Doubt>,
}

/// A reason not to go on unasked.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    pub unit: Name,
    pub reason: String,
    pub concern: Concern,
}

/// What a doubt is about. An acceptance covers no other.
#[derive(Clone, Debug, PartialEq)]
pub enum Concern {
    /// What filled the unit, and its restarts.
    Unit(Option<(Uid, u32)>),
    /// The signal of that name, on this unit.
    Worse(Name),
    /// The signal of that name, on any unit.
    Unclear(Name),
    NoData(Name, Gap),
    /// Those that have begun to fire.
    Alerts(String),
}

/// Why a signal has no data.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    /// Its source answers, with no samples of a new unit.
    Samples,
    /// Its source gives nothing to judge, for that cause.
    Source(String),
}

impl Doubt {
    pub fn about(name: &Name, unit: Option<&Unit>, reason: String) -> Self {
        Self {
            unit: name.clone(),
            reason,
            concern: Concern::Unit(unit.map(|unit| (unit.id.clone(), unit.restarts))),
        }
    }

    pub fn is_among(&self, accepted: &[Self]) -> bool {
        let is_of_one_unit = matches!(self.concern, Concern::Unit(_) | Concern::Worse(_));
        let is_same = |other: &Concern| match (&self.concern, other) {
            // An outage is worded in many ways while it lasts.
            (Concern::NoData(name, Gap::Source(_)), Concern::NoData(other, Gap::Source(_))) => name == other,
            (concern, other) => concern == other,
        };
        accepted.iter().any(|other| is_same(&other.concern) && (!is_of_one_unit || other.unit == self.unit))
    }
}

impl Canary {
    pub(super) fn judge(rollout: &Rollout, now: Timestamp) -> Self {
        if !is_under_way(rollout) || !rollout.observed {
            return Self::default();
        }
        let record = rollout.record.as_ref();
        let judge = Judge { rollout, now, passed: record.is_some_and(|record| record.passed.is_some()) };
        let mut judged: Vec<_> = record
            .into_iter()
            .flat_map(|record| &record.canaries)
            .filter_map(|mark| judge.marked(mark))
            .collect();
        if judged.is_empty() {
            judged.extend(judge.unmarked());
        }
        judged.sort_by_key(|one| (one.verdict, std::cmp::Reverse(one.ready_since)));
        let units: Vec<_> = judged.iter().flat_map(|one| one.units.clone()).collect();
        let others = rollout.units.iter().filter(|unit| !units.contains(&unit.name));
        let mut doubts: Vec<_> = judged
            .iter()
            .flat_map(|one| one.doubts.clone())
            .chain(others.filter_map(|unit| judge.doubt(unit)))
            .chain(units.first().and_then(|canary| judge.unchecked(canary)))
            .collect();
        let mut canary = Self { units, ..judged.into_iter().next().unwrap_or_default() };
        doubts.extend(rollout.evidence_doubts(&canary));
        if let Some(signal) = rollout.evidence.awaited.as_ref().filter(|_| canary.has_soaked()) {
            let verdict = if judge.passed || record.is_none() { Verdict::Pending } else { Verdict::Soaking };
            (canary.verdict, canary.reason) = (verdict, format!("waiting for the figures of {signal}"));
        }
        if let (Verdict::Healthy, Some(doubt)) = (canary.verdict, doubts.first()) {
            (canary.verdict, canary.reason) = (Verdict::Unclear, format!("{}: {}", doubt.unit, doubt.reason));
        }
        // With no gate nothing waits for a soak, so only a failure is worth a verdict.
        if record.is_none() && rollout.gate == Gate::Open && canary.verdict != Verdict::Failed {
            return Self::default();
        }
        Self { doubts, ..canary }
    }

    /// Whether the soak is behind it, with or without doubts.
    pub fn has_soaked(&self) -> bool {
        matches!(self.verdict, Verdict::Healthy | Verdict::Unclear)
    }

    fn of(unit: &Name, verdict: Verdict, reason: String) -> Self {
        Self { verdict, reason, units: vec![unit.clone()], ..Self::default() }
    }
}

pub(super) fn is_under_way(rollout: &Rollout) -> bool {
    match rollout.stage() {
        Some(Stage::Aborting | Stage::Restored) => false,
        Some(Stage::Rolling | Stage::HandedOff) => true,
        None if rollout.is_idle_pool() => false,
        Some(Stage::Armed) | None => {
            rollout.units.iter().any(|unit| !unit.is_new() && !unit.revision.is_empty())
        }
    }
}

struct Judge<'a> {
    rollout: &'a Rollout,
    now: Timestamp,
    /// Whether a driver saw the soak through.
    passed: bool,
}

impl Judge<'_> {
    /// `None` for a canary that the operator has gone on without.
    fn marked(&self, mark: &ReadyMark) -> Option<Canary> {
        let (rollout, unit) = (self.rollout, self.rollout.unit(&mark.unit));
        if self.passed && unit.is_some_and(|unit| rollout.is_waived(unit)) {
            return None;
        }
        let setback = mark.setback(unit).filter(|_| unit.is_none_or(|unit| unit.health != Health::Failing));
        let Some(setback) = setback else { return Some(self.current_verdict(unit?, mark.soak_from)) };
        if mark.ready_at.is_some() && (self.passed || !setback.is_within(rollout.soak())) {
            let reason = format!("{}, after its soak", setback.what);
            let doubts = vec![Doubt::about(&mark.unit, unit, reason.clone())];
            return Some(Canary { doubts, ..Canary::of(&mark.unit, Verdict::Unclear, reason) });
        }
        if unit.is_some_and(|unit| unit.may_be_leaving(self.now, rollout.ready_within())) {
            return Some(Canary::of(&mark.unit, Verdict::Pending, setback.what));
        }
        let when = if mark.ready_at.is_some() { "during its soak" } else { "before it became ready" };
        let recorded = rollout.record.as_ref().and_then(|record| record.failures.get(&mark.unit));
        let reason =
            recorded.map_or_else(|| format!("{}, {when}", setback.what), |failure| failure.reason.clone());
        Some(Canary::of(&mark.unit, Verdict::Failed, reason))
    }

    /// With no canary on record, a failure of any new unit counts, and else the one that has run longest.
    fn unmarked(&self) -> Option<Canary> {
        let rollout = self.rollout;
        let candidates = || {
            let committed = rollout.units.iter().filter(|unit| unit.is_committed());
            committed.filter(|unit| !unit.is_down() && !rollout.is_waived(unit))
        };
        let failed = candidates().find(|unit| unit.has_failed() && !self.passed);
        let longest =
            || candidates().filter(|unit| unit.is_done()).min_by_key(|unit| rollout.ready_reported(unit));
        let unit = failed.or_else(longest).or_else(|| candidates().next())?;
        Some(self.current_verdict(unit, None))
    }

    fn current_verdict(&self, unit: &Unit, soak_from: Option<Timestamp>) -> Canary {
        if unit.health == Health::Failing {
            return Canary::of(&unit.name, Verdict::Failed, unit.state());
        }
        let doubts = Vec::from_iter(self.doubt(unit));
        let Some(since) = soak_from.or(self.rollout.ready_reported(unit)).filter(|_| unit.is_done()) else {
            let verdict = if unit.health == Health::Unready { Verdict::Unclear } else { Verdict::Pending };
            return Canary { doubts, ..Canary::of(&unit.name, verdict, unit.state()) };
        };
        let (ready_for, soak) = (self.now.duration_since(since), self.rollout.soak());
        let restarts = match unit.restarts {
            0 => "no restarts".into(),
            restarts => text::count(restarts as usize, "restart"),
        };
        let so_far = format!("ready for {}", text::duration(ready_for));
        let (verdict, reason) = match doubts.first() {
            _ if !self.passed && ready_for < soak => {
                (Verdict::Soaking, format!("{so_far} of {}, {restarts}", text::duration(soak)))
            }
            Some(doubt) => (Verdict::Unclear, doubt.reason.clone()),
            None => (Verdict::Healthy, format!("{so_far}, {restarts}")),
        };
        Canary { ready_since: Some(since), doubts, ..Canary::of(&unit.name, verdict, reason) }
    }

    /// The command is never stored, so a retry without it proves nothing about what it found.
    fn unchecked(&self, canary: &Name) -> Option<Doubt> {
        self.rollout.record.as_ref().filter(|record| record.check_failed && record.failures.is_empty())?;
        let reason = "--check failed on an earlier try of this revision, and has not been run since";
        Some(Doubt::about(canary, self.rollout.unit(canary), reason.into()))
    }

    /// What a new unit shows by itself, with no mark to compare it with.
    fn doubt(&self, unit: &Unit) -> Option<Doubt> {
        if !unit.is_new() || self.rollout.is_waived(unit) {
            return None;
        }
        let reason = match unit.health {
            Health::Unready => unit.state(),
            Health::Ready if unit.restarts > 0 => unit.last_restart_cause(),
            Health::Ready => unit.unreadable.clone()?,
            _ => return None,
        };
        Some(Doubt::about(&unit.name, Some(unit), reason))
    }
}

impl Rollout {
    /// Since when a unit has been ready, for its soak.
    pub fn ready_reported(&self, unit: &Unit) -> Option<Timestamp> {
        /// A status this much older than its object was carried over, as by a restore or a syncer.
        const CARRIED_OVER: SignedDuration = SignedDuration::from_mins(30);
        let predates =
            unit.created.zip(unit.ready_since).map(|(created, ready)| created.duration_since(ready));
        if self.record.is_none() && predates > Some(CARRIED_OVER) {
            unit.ready_since
        } else {
            unit.ready_reported
        }
    }
}

#[cfg(test)]
mod tests;
