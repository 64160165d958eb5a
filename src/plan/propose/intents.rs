//! What the verbs mean for any subject: the change, and the units that it takes.

use serde_json::Value;

use super::{Proposed, Proposer, checks};
use crate::{
    kinds::{self, Change},
    model::{IntOrPercent, Name, text},
    plan::{CanaryChoice, Pick, change, pick, verdicts},
    rollout::{Code, Concern, Doubt, Finding, Order, Settings, Stage, Successor, Unit, Verdict, fingerprint},
};

impl<'a> Proposer<'a> {
    pub fn nothing(&mut self, why: &str) {
        self.has_work = false;
        self.findings.retain(|finding| finding.code != Code::GateOpen || self.rollout.is_reopened());
        self.findings.push(Finding::note(Code::NothingToDo, format!("nothing to do: {why}")));
    }

    /// Sets the change, and takes the server's defaults from the dry run once there has been one.
    pub fn change_to(&mut self, change: Settings) {
        let change = match &self.facts.dry_run_result {
            Some(dry_run_result) => change.values_in(&dry_run_result.editable()),
            None => change,
        };
        self.plan.change = change.unmet_in(&self.before);
        self.after = self.before.clone();
        self.plan.change.apply_to(&mut self.after);
        self.plan.fingerprint = fingerprint(&self.layout.template(&self.after));
    }

    /// Whether the unit is old once the change is made.
    pub fn would_be_old(&self) -> impl Fn(&&Unit) -> bool + use<'a> {
        kinds::outdated_by(self.kind, self.rollout, &self.after)
    }

    /// Makes the change on paper. `after` is the subject with any patch file applied.
    pub fn edit(&mut self, change: &Change, mut after: Value) -> Result<(), Proposed> {
        self.kind.edit(self.reader, self.rollout, change, &mut after).map_err(Proposed::Invalid)?;
        self.change_to(change::between(&self.before, &after, self.layout));
        Ok(())
    }

    pub fn is_under_way(&self) -> bool {
        self.rollout.stage().is_some_and(|stage| !matches!(stage, Stage::Armed | Stage::Restored))
    }

    /// Whether the change would find every unit new already, with no rollout to resume.
    pub fn is_up_to_date(&self) -> bool {
        !self.is_under_way() && !self.rollout.units.iter().any(|unit| self.would_be_old()(&unit))
    }

    pub fn no_change(&mut self) {
        self.nothing(&format!(
            "every {} already runs that, so there is no change",
            self.rollout.profile().noun
        ));
    }

    pub fn pick_canaries(&mut self, canary: &CanaryChoice, gates: Vec<IntOrPercent>) -> Result<(), Proposed> {
        let rollout = self.rollout;
        let (old, have): (Vec<_>, Vec<_>) = rollout.units.iter().partition(self.would_be_old());
        // A canary may be between its old and its new self, when a `start` is resumed.
        let resumes = self.is_under_way() && !self.plan.changes_template();
        let have: Vec<_> = have
            .into_iter()
            .filter(|unit| !unit.is_down() && (resumes || !unit.revision.is_empty()))
            .collect();
        self.findings.extend(verdicts::failed_before(rollout).filter(|_| !self.plan.changes_template()));
        let broken = pick::broken_before(rollout, &old);
        // A node that is left cordoned, as by an upgrade that was given up, runs nothing that could show a fault.
        let is_idle = |unit: &Unit| {
            rollout.workload().is_none() && unit.node.as_ref().is_some_and(|node| node.cordoned)
        };
        let proven: Vec<_> = have.iter().copied().filter(|unit| resumes || !is_idle(unit)).collect();
        let picked = match canary {
            CanaryChoice::On(names) => {
                let mut picked =
                    pick::named(self.kind, self.reader, rollout, names).map_err(Proposed::Invalid)?;
                picked.findings.extend(pick::check_named(rollout, &picked.units, false));
                picked.units.retain(self.would_be_old());
                picked
            }
            _ => pick::canaries(
                rollout,
                old.clone(),
                &proven,
                canary,
                kinds::hindrance(self.reader, rollout, &old),
            ),
        };
        let left_broken = broken.iter().filter(|unit| !picked.units.iter().any(|one| one.name == unit.name));
        let left_broken =
            text::names(left_broken.filter(|_| rollout.order == Order::Any).map(|unit| &unit.name));
        if !left_broken.is_empty() {
            let message = format!(
                "{left_broken} is still broken from the last attempt; make it the canary, or `abort` first"
            );
            self.findings.push(Finding::block(Code::BrokenCanaryLeft, message));
        }
        self.findings.extend(picked.findings);
        self.findings.extend(checks::broken_pods(&picked.units).filter(|_| rollout.order != Order::Counted));
        self.units = picked.units;
        self.plan.canaries = self.units.len();
        self.note_troubled(&old);
        self.plan.reach = Some(have.len() + self.units.len());
        self.plan.gates = Some(gates).filter(|gates| !gates.is_empty());
        Ok(())
    }

    /// A canary is never excused, since nothing else has shown that the revision works.
    fn note_troubled(&mut self, old: &[&'a Unit]) {
        /// The record has to stay small.
        const MOST: usize = 50;
        let canaries = &self.units[..self.plan.canaries.min(self.units.len())];
        let mut troubled = pick::troubled(old);
        troubled.retain(|(unit, _)| canaries.iter().all(|canary| canary.name != unit.name));
        self.findings.extend(checks::troubled(&troubled));
        // A node's pods are excused one by one, and a unit with a new name inherits nothing.
        if self.rollout.profile().successor == Successor::SameName {
            let shortened =
                |(unit, trouble): (&Unit, String)| (unit.name.clone(), text::shortened(&trouble, 120));
            self.plan.troubled = troubled.into_iter().take(MOST).map(shortened).collect();
        }
    }

    pub fn approve(&mut self, reach: Option<IntOrPercent>) {
        let rollout = self.rollout;
        let committed = rollout.committed();
        let gates = rollout.record.iter().flat_map(|record| &record.gates).map(|gate| gate.of(rollout.total));
        let reach =
            reach.map(|reach| reach.of(rollout.total)).or(gates.filter(|gate| *gate > committed).min());
        self.plan.reach = reach.filter(|reach| *reach < rollout.total);
        self.units = pick::for_approval(
            rollout,
            rollout.units.iter().filter(|unit| !unit.is_committed()).collect(),
            self.plan.options.by_zone == Some(true),
        );
        let allowance = self.plan.reach.unwrap_or(rollout.total).saturating_sub(committed);
        self.units.truncate(if self.plan.reach.is_some() || rollout.order == Order::Counted {
            allowance
        } else {
            usize::MAX
        });
        let unfinished = rollout.units.iter().any(|unit| unit.moving)
            || self.plan.reach.is_none() && rollout.units.iter().any(|unit| !unit.is_new());
        let restores =
            self.plan.reach.is_none() && rollout.stage().is_some_and(|stage| stage != Stage::Armed);
        if self.units.is_empty() && !unfinished && !restores {
            let armed = if rollout.stage() == Some(Stage::Armed) && !rollout.is_reopened() {
                ". The gate stays closed for the next change; `release` opens it"
            } else {
                ""
            };
            let (updated, total) = (rollout.updated(), rollout.count(rollout.total));
            return self.nothing(&format!("{updated} of {total} already updated{armed}"));
        }
        self.require_canary(&[]);
    }

    pub fn replace(&mut self, names: &[Name]) -> Result<(), Proposed> {
        let rollout = self.rollout;
        let picked = pick::named(self.kind, self.reader, rollout, names).map_err(Proposed::Invalid)?;
        self.findings.extend(picked.findings);

        let has_failed = |unit: &Unit| verdicts::is_retriable(rollout, unit);
        let resumes = |unit: &Unit| rollout.abandoned_units().any(|other| other.name == unit.name);
        for unit in
            picked.units.iter().filter(|unit| unit.is_committed() && !has_failed(unit) && !resumes(unit))
        {
            let state = if unit.moving { "being replaced" } else { "new and healthy" };
            self.findings.push(Finding::block(
                Code::AlreadyUpdated,
                format!("{} is already {state}; leave it out", unit.name),
            ));
        }
        let retried: Vec<_> = picked.units.iter().copied().filter(|unit| has_failed(unit)).collect();
        let are_retries = picked.units.iter().all(|unit| unit.is_new());
        self.findings.extend(pick::check_named(rollout, &picked.units, are_retries));
        self.findings.extend(checks::broken_pods(&retried));
        self.units = picked.units;
        self.require_canary(&retried);
        Ok(())
    }

    /// With no healthy canary, the first unit goes alone and soaks.
    fn require_canary(&mut self, retried: &[&Unit]) {
        let rollout = self.rollout;
        self.findings.extend(verdicts::review(rollout, self.plan.verb, retried, self.reader.now));
        self.plan.doubts = rollout.canary.doubts.clone();
        let failed = verdicts::failures(rollout).into_iter().map(|(name, _)| name);
        self.plan.waives = failed.filter(|name| !retried.iter().any(|unit| unit.name == name)).collect();
        self.plan.canaries = match rollout.canary.verdict {
            Verdict::None | Verdict::Failed => retried.len().max(1),
            // What is pending is then a drain, which may be waiting for this very Machine's successor.
            Verdict::Pending
                if rollout.updated() == 0
                    && self.units.first().is_some_and(|unit| unit.is_machine_without_node()) =>
            {
                1
            }
            Verdict::Pending | Verdict::Soaking | Verdict::Unclear | Verdict::Healthy => retried.len(),
        };
        self.plan.rests_on_soak = self.plan.canaries == 0 && rollout.canary.has_soaked();
        // A retry asks no one to accept an alert, so that must go on counting.
        let is_unaccepted = |doubt: &Doubt| {
            matches!(doubt.concern, Concern::Alerts(_)) && retried.iter().any(|unit| unit.name == doubt.unit)
        };
        self.plan.alerts_seen =
            rollout.evidence.alerts_seen.filter(|_| !self.plan.doubts.iter().any(is_unaccepted));
        self.note_troubled(&rollout.units.iter().filter(|unit| !unit.is_committed()).collect::<Vec<_>>());
        let pick = |unit: &&Unit| {
            let retries = retried.iter().any(|one| one.name == unit.name).then(|| unit.id.clone());
            Pick { name: unit.name.clone(), retries }
        };
        self.plan.picks = self.units.iter().map(pick).collect();
    }
}
