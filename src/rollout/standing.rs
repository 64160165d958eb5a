//! Where a rollout stands: its phase, and the sentence that explains it.

use jiff::Timestamp;
use serde::Serialize;

use super::{Ability, Canary, Code, Finding, Gate, Health, Hold, Rollout, Stage, Unit, Verdict, Wait};
use crate::model::text;

/// Those that need the operator come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    Failed,
    Blocked,
    AwaitingApproval,
    Soaking,
    Progressing,
    /// Gated ahead of a change.
    Armed,
    Complete,
}

impl Rollout {
    /// Works out all that follows from the units.
    pub fn conclude(mut self, now: Timestamp) -> Self {
        self.apply_evidence();
        self.apply_recorded_failures();
        self.revisions.sort_by_key(|revision| std::cmp::Reverse((revision.is_target, revision.number)));
        for revision in &mut self.revisions {
            revision.units = self.units.iter().filter(|unit| unit.revision == revision.id).count();
        }
        self.canary = Canary::judge(&self, now);
        self.phase = self.find_phase();
        let findings = [self.gate_open(), self.units_down(), self.unapproved(), self.risk_of_waiting()];
        self.findings.extend(findings.into_iter().flatten());
        self
    }

    /// A failure stays with what failed, and with its successors until one of them is ready.
    fn apply_recorded_failures(&mut self) {
        for (name, failure) in self.record.iter().flat_map(|record| &record.failures) {
            let Some(unit) = self.units.iter_mut().find(|unit| unit.name == *name) else { continue };
            if unit.id == failure.id || unit.is_committed() && !unit.is_ready() && !unit.is_down() {
                unit.set_health(Health::Failing, &failure.reason);
            }
        }
    }

    /// The old units that could be replaced now.
    pub fn waiting_units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| !unit.is_committed() && !unit.is_down())
    }

    /// The nodes that a driver left in mid-upgrade. No controller will finish them.
    pub fn abandoned_units(&self) -> impl Iterator<Item = &Unit> {
        let needs_driver = self.profile().can(Ability::Exec) && self.driver.is_none();
        // One that waits for its surge has no cordon yet.
        let is_taken = |unit: &Unit| {
            unit.node.as_ref().is_some_and(|node| node.cordoned) || unit.health == Health::Terminating
        };
        self.units.iter().filter(move |unit| {
            needs_driver && unit.moving && is_taken(unit) && !unit.has_failed() && !self.is_waived(unit)
        })
    }

    pub fn down_units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| unit.is_down())
    }

    fn lost_record(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| matches!(finding.code, Code::RecordLost | Code::RecordUnreadable))
    }

    fn find_phase(&self) -> Phase {
        let driven = self.driver.is_some() || self.gate == Gate::Open;
        let waiting = self.waiting_units().next().is_some();
        let under_way = self.stage().is_some_and(|stage| stage != Stage::Armed);
        let is_own_trouble = |unit: &Unit| self.prior_trouble(&unit.name).is_some();
        let is_unready = |unit: &Unit| unit.is_new() && unit.health == Health::Unready;
        if self.lost_record().is_some() || self.is_reopened() {
            Phase::Blocked
        } else if self.is_idle_pool() && self.down_units().next().is_none() {
            Phase::Complete
        } else if !self.observed {
            Phase::Progressing
        } else if self.canary.verdict == Verdict::Failed || !self.failed_units().all(is_own_trouble) {
            Phase::Failed
        } else if self.failed_units().next().is_some() {
            Phase::Blocked
        } else if self.units.iter().any(|unit| unit.moving && !self.is_waived(unit)) {
            Phase::Progressing
        } else if self.canary.verdict == Verdict::Soaking && self.gate != Gate::Open {
            Phase::Soaking
        } else if !waiting && self.down_units().next().is_some() || waiting && self.obstacle.is_some() {
            Phase::Blocked
        } else if waiting && driven || under_way && self.driver.is_some() {
            Phase::Progressing
        } else if waiting || under_way {
            Phase::AwaitingApproval
        } else if self.units.iter().any(is_unready) {
            Phase::Progressing
        } else if self.record.is_some() {
            Phase::Armed
        } else if self.awaited_change.is_some() {
            Phase::Progressing
        } else {
            Phase::Complete
        }
    }

    /// What is happening, in one sentence. Each client adds what to press or type.
    pub fn situation(&self) -> String {
        // Surged pods stand beside old ones that are no longer to be replaced, only released.
        let left = self.count(self.waiting_units().count().min(self.total.saturating_sub(self.committed())));
        let canary = self.canary.units.first().map_or("", |name| name.as_str());
        let reason = &self.canary.reason;
        match self.phase {
            _ if let Some(lost) = self.lost_record() => format!("Blocked: {}.", lost.message),
            _ if self.is_reopened() => format!("{}.", self.opened_in_words()),
            _ if self.is_idle_pool() => {
                let newest = self.target_revision().map_or("", |revision| revision.id.as_str());
                let lead = if self.overlap().is_some() {
                    "Some of these are in a pool's upgrade"
                } else {
                    "No upgrade is under way"
                };
                format!(
                    "{lead}; {} of {} at {newest}, the newest here.",
                    self.updated(),
                    self.count(self.total)
                )
            }
            Phase::Failed if self.canary.verdict == Verdict::Failed => {
                format!("The canary {canary} failed: {reason}.")
            }
            Phase::Failed | Phase::Blocked if self.failed_units().next().is_some() => {
                format!("{}.", text::names(self.failed_units().map(|unit| self.failure_in_words(unit))))
            }
            Phase::Failed => format!("{reason}."),
            Phase::Blocked => match (&self.obstacle, self.waiting_units().next()) {
                (Some(obstacle), Some(_)) => format!("Held with {left} left: {obstacle}."),
                _ => {
                    format!("All that is left is down: {}.", text::names(self.down_units().map(Unit::state)))
                }
            },
            Phase::AwaitingApproval => self.awaiting(&left),
            Phase::Soaking => format!("The canary {canary} is soaking: {reason}."),
            Phase::Progressing => {
                match self.awaited_change.as_ref().filter(|_| self.units.iter().all(Unit::is_done)) {
                    Some(awaited) => format!("{awaited}."),
                    None => self.progressing(&left),
                }
            }
            Phase::Armed => match self.hold() {
                Some(hold) => {
                    format!("Held by {hold}. The gate is closed: the next change will wait for you.")
                }
                None => "The gate is closed: the next change will wait for you.".into(),
            },
            Phase::Complete => {
                format!("Complete: {} on the current revision and ready.", self.count(self.total))
            }
        }
    }

    pub fn hold(&self) -> Option<&Hold> {
        self.record.as_ref()?.held.as_ref()
    }

    /// Says so where the unit was in trouble before the change.
    pub fn failure_in_words(&self, unit: &Unit) -> String {
        match self.prior_trouble(&unit.name) {
            Some(before) => {
                format!(
                    "{} is not ready: {}. It was in trouble before the change too ({before})",
                    unit.name,
                    unit.state()
                )
            }
            None => unit.failure(),
        }
    }

    fn opened_in_words(&self) -> String {
        let writer = self.gate_writer().unwrap_or("someone");
        format!(
            "The gate is open: {writer} changed it, and the controller replaces {}s with no approval",
            self.profile().noun
        )
    }

    fn gate_open(&self) -> Option<Finding> {
        let message = || format!("{}; `hold` closes it", self.opened_in_words().replacen("The", "the", 1));
        self.is_reopened().then(|| Finding::note(Code::GateOpen, message()))
    }

    fn awaiting(&self, left: &str) -> String {
        if self.stage() == Some(Stage::Aborting) {
            return format!("An abort stopped with {left} left to put back.");
        }
        let unclear = format!("The verdict is unclear: {}.", self.canary.reason);
        if self.waiting_units().next().is_none() {
            let all_new = format!(
                "Every {} is new; the borrowed settings are still to be restored.",
                self.profile().noun
            );
            return if self.canary.verdict == Verdict::Unclear {
                format!("{unclear} {all_new}")
            } else {
                all_new
            };
        }
        match (self.hold(), self.canary.units.first()) {
            (Some(hold), _) => format!("Held by {hold}, with {left} left."),
            (None, Some(_)) if self.canary.verdict == Verdict::Unclear => format!("{unclear} {left} left."),
            (None, Some(canary)) if self.canary.verdict != Verdict::Healthy => {
                format!(
                    "The canary {canary} is {}: {}. {left} left.",
                    self.canary.verdict, self.canary.reason
                )
            }
            (None, Some(canary)) => {
                format!("The canary {canary} is healthy: {}. {left} left.", self.canary.reason)
            }
            (None, None) => format!("The gate holds {left} on an old revision, and there is no canary yet."),
        }
    }

    fn progressing(&self, left: &str) -> String {
        if !self.observed {
            let said = self.obstacle.as_ref().map(|obstacle| format!(": {obstacle}")).unwrap_or_default();
            return format!("Waiting for the controller to act on the latest change{said}.");
        }
        let abandoned = text::names(self.abandoned_units().map(|unit| &unit.name));
        if !abandoned.is_empty() {
            return format!("No one is driving, and {abandoned} is left cordoned in mid-upgrade.");
        }
        let is_waited_for = |unit: &&Unit| {
            unit.is_new() && unit.health == Health::Unready || unit.moving && unit.wait >= Wait::Lasting
        };
        let obstacle =
            self.units.iter().find(is_waited_for).map(|unit| format!(" Waiting for {}.", unit.state()));
        let actor = match &self.driver {
            _ if self.gate == Gate::Open => "No gate holds it: the controller is replacing".into(),
            Some(driver) => format!("{} is replacing", driver.user),
            None => "Replacing".to_owned(),
        };
        let moving = self.units.iter().filter(|unit| unit.moving).map(|unit| unit.name.to_string());
        let (nameless, named): (Vec<_>, Vec<_>) = moving.partition(|name| Unit::is_placeholder(name));
        let nameless = (!nameless.is_empty()).then(|| self.count(nameless.len()));
        let moving = text::names(named.into_iter().chain(nameless));
        match obstacle {
            Some(obstacle) if moving.is_empty() => obstacle.trim_start().to_owned(),
            None if moving.is_empty() && self.waiting_units().next().is_none() => {
                "Nothing is left to replace, and the rollout is finishing.".into()
            }
            None if moving.is_empty() => format!("{actor} {left}."),
            obstacle => format!("{actor} {moving}, with {left} left.{}", obstacle.unwrap_or_default()),
        }
    }

    fn units_down(&self) -> Option<Finding> {
        let down = text::names(self.down_units().map(Unit::state));
        (!down.is_empty())
            .then(|| Finding::note(Code::NodeNotReady, format!("{down}. What is down goes last")))
    }

    /// A gate holds replacement, not creation.
    fn unapproved(&self) -> Option<Finding> {
        let is_unchanged = self.stage() == Some(Stage::Armed) && self.waiting_units().next().is_none();
        let approved = self.record.as_ref()?.approved.filter(|_| self.observed && !is_unchanged)?;
        let mut new: Vec<_> = self.units.iter().filter(|unit| unit.is_new()).collect();
        // After `kubectl rollout undo`, units that were never touched are on the target revision.
        let began = self.record.as_ref()?.started_at.as_second();
        let recent = new.iter().filter(|unit| unit.created.is_none_or(|at| at.as_second() >= began)).count();
        let beyond = Some(new.len().saturating_sub(approved).min(recent)).filter(|beyond| *beyond > 0)?;
        new.sort_by_key(|unit| (self.canary.units.contains(&unit.name), std::cmp::Reverse(unit.created)));
        // Nothing links a Machine to the one that it replaces, so only the time of the scale-up tells them apart.
        if self.profile().can(Ability::Destroys) {
            let scaled = self.object().and_then(|object| object.written_at("/f:spec/f:replicas"));
            new.retain(|unit| scaled.is_some_and(|at| at.as_second() >= began && unit.created >= Some(at)));
            new.sort_by_key(|unit| unit.created);
        }
        let which = if new.len() < beyond {
            beyond.to_string()
        } else {
            text::names(new.iter().take(beyond).map(|unit| &unit.name))
        };
        let cause = match self.gate_writer() {
            Some(writer) => format!("while {writer} had the gate open"),
            None => "because a gate holds replacement, not creation".to_owned(),
        };
        let message = format!(
            "{} new, past the approval of {approved}: {which} got the new revision {cause}",
            self.count(self.units.iter().filter(|unit| unit.is_new()).count()),
        );
        Some(Finding::note(Code::Unapproved, message))
    }

    /// While a failed canary waits, the bad template is what any new pod gets.
    fn risk_of_waiting(&self) -> Option<Finding> {
        let message = format!(
            "until you `abort`, any {} that is added or recreated gets the failed revision",
            self.profile().noun
        );
        let exposed = self.canary.verdict == Verdict::Failed && self.workload().is_some();
        exposed.then(|| Finding::note(Code::Unapproved, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::{
        RevisionState,
        fixtures::{gated, unit},
    };

    #[test]
    fn a_rollout_with_nothing_left_is_not_said_to_be_replacing() {
        let situation = |generation| {
            let rollout = gated(vec![unit("a", RevisionState::New), unit("b", generation)]);
            Rollout { phase: Phase::Progressing, observed: true, gate: Gate::Closed, ..rollout }.situation()
        };
        assert!(situation(RevisionState::Old).starts_with("Replacing 1 "));
        assert!(situation(RevisionState::New).starts_with("Nothing is left to replace"));
    }
}
