//! What each verb means: its goal, its change and its units.

use super::{Need, Proposed, Proposer, checks, drain};
use crate::{
    kinds::{self, Change},
    model::{IntOrPercent, Name, text},
    plan::{CanaryChoice, Goal, Intent, Pick, change, pick, previous, verdicts},
    rollout::{
        Ability, Code, Difference, Finding, Order, Settings, Stage, Successor, Unit, Verdict, fingerprint,
    },
};

impl<'a> Proposer<'a> {
    pub fn choose(&mut self) -> Result<(), Proposed> {
        let is_pool = self.rollout.profile().can(Ability::Pool);
        match &self.request.intent {
            Intent::Start { change, canary, gates } => self.start(change, canary, gates)?,
            Intent::Drain(names, options) => {
                drain::propose(self, names, options).map_err(Proposed::Invalid)?
            }
            Intent::Uncordon(names) => drain::propose_uncordon(self, names).map_err(Proposed::Invalid)?,
            Intent::Release => self.release(),

            Intent::Hold if is_pool && self.rollout.record.is_none() => {
                self.nothing("no upgrade of this pool is under way")
            }
            Intent::Hold => self.plan.goal = Goal::Hold,
            _ if self.rollout.stage() == Some(Stage::Restored) => self.plan.goal = Goal::Restore,
            Intent::Abort if is_pool => {
                let message = "a node cannot be taken back; those that are upgraded stay so, and one in mid-upgrade stays cordoned";
                self.findings.push(Finding::note(Code::Unsupported, message));
                self.release();
            }
            Intent::Abort => self.abort(),
            Intent::Approve { reach } => self.approve(*reach),
            Intent::HandOff => self.approve(Some(IntOrPercent::Percent(100))),
            Intent::Replace(names) => self.replace(names)?,
        }
        Ok(())
    }

    pub fn nothing(&mut self, why: &str) {
        self.has_work = false;
        self.findings.retain(|finding| finding.code != Code::GateOpen || self.rollout.is_reopened());
        self.findings.push(Finding::note(Code::NothingToDo, format!("nothing to do: {why}")));
    }

    /// Sets the change, and takes the server's defaults from the dry run once there has been one.
    fn change_to(&mut self, change: Settings) {
        let change = match &self.facts.dry_run_result {
            Some(dry_run_result) => change.values_in(&dry_run_result.editable()),
            None => change,
        };
        self.plan.change = change.unmet_in(&self.before);
        self.after = self.before.clone();
        self.plan.change.apply_to(&mut self.after);
        let (old, new) = (self.layout.template(&self.before), self.layout.template(&self.after));
        self.plan.fingerprint = fingerprint(&new);
        self.difference = Difference::between(&old, &new);
        // Undoing a restart leaves two equal revisions, and the controller may keep either.
        let undoes_restart = self.plan.verb == kinds::Verb::Abort && old["restartedAt"] != new["restartedAt"];
        if self.plan.changes_template() && !undoes_restart && self.rollout.observed {
            self.plan.superseded = self.rollout.target_revision().map(|revision| revision.id.clone());
        }
    }

    /// Whether the unit is old once the change is made.
    fn would_be_old(&self) -> impl Fn(&&Unit) -> bool + use<'a> {
        kinds::outdated_by(self.kind, self.rollout, &self.after)
    }

    fn start(
        &mut self,
        change: &Change,
        canary: &CanaryChoice,
        gates: &[IntOrPercent],
    ) -> Result<(), Proposed> {
        let rollout = self.rollout;
        let mut after = match (&change.patch, &self.facts.patched) {
            (Some(patch), None) => {
                let draft = change::draft(rollout, self.layout, patch).map_err(Proposed::Invalid)?;
                return Err(Proposed::Needs(Need::Patched(Box::new(draft))));
            }
            (Some(_), Some(patched)) => patched.editable(),
            (None, _) => self.before.clone(),
        };
        self.kind.edit(self.reader, rollout, change, &mut after).map_err(Proposed::Invalid)?;
        self.findings
            .extend(change.patch.as_ref().and_then(|patch| change::ignored_fields(self.layout, patch)));
        self.change_to(change::between(&self.before, &after, self.layout));

        let is_old = self.would_be_old();
        let (old, have): (Vec<_>, Vec<_>) = rollout.units.iter().partition(is_old);
        let under_way = rollout.stage().is_some_and(|stage| !matches!(stage, Stage::Armed | Stage::Restored));
        if old.is_empty() && !under_way && (self.plan.change.is_empty() || rollout.object.is_none()) {
            match *change == Change::default() && rollout.object.is_some() {
                true => self.arm(),
                false => self.nothing(&format!(
                    "every {} already runs that, so there is no change",
                    rollout.profile().noun
                )),
            }
            return Ok(());
        }
        if rollout.stage() == Some(Stage::Aborting) && !self.plan.changes_template() {
            self.findings.push(Finding::block(Code::Aborting, "an abort is under way; `abort` finishes it"));
        }
        self.remember_previous();
        self.findings.extend(checks::order_only(&self.difference));

        // A canary may be between its old and its new self, when a `start` is resumed.
        let resumes = under_way && !self.plan.changes_template();
        let have: Vec<_> = have
            .into_iter()
            .filter(|unit| !unit.is_down() && (resumes || !unit.revision.is_empty()))
            .collect();
        self.findings.extend(verdicts::failed_before(rollout).filter(|_| !self.plan.changes_template()));
        let broken = pick::broken_before(rollout, &old);
        let picked = match canary {
            CanaryChoice::On(names) => {
                let mut picked =
                    pick::named(self.kind, self.reader, rollout, names).map_err(Proposed::Invalid)?;
                picked.findings.extend(pick::check_named(rollout, &picked.units, false));
                picked.units.retain(self.would_be_old());
                picked
            }
            _ => pick::canaries(rollout, old.clone(), &have, canary),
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
        let own_gate =
            self.kind.own_gate(rollout).filter(|_| self.plan.changes_template()).map(IntOrPercent::Count);
        self.plan.gates =
            Some(gates.iter().copied().chain(own_gate).collect::<Vec<_>>()).filter(|gates| !gates.is_empty());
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
        let profile = self.rollout.profile();
        if profile.successor == Successor::SameName && !profile.can(Ability::VacatesNodes) {
            let shortened =
                |(unit, trouble): (&Unit, String)| (unit.name.clone(), text::shortened(&trouble, 120));
            self.plan.troubled = troubled.into_iter().take(MOST).map(shortened).collect();
        }
    }

    fn arm(&mut self) {
        self.plan.goal = Goal::Arm;
        let gate = self.kind.gate(self.rollout, kinds::GatePosition::Arm).unmet_in(&self.before);
        let is_ours = !gate.is_empty()
            || self.rollout.record.as_ref().is_some_and(|record| !record.borrowed.is_empty());
        self.findings.extend(checks::arming(self.rollout, self.layout).filter(|_| is_ours));
    }

    /// `abort` returns to what most units ran before rollgate came.
    fn remember_previous(&mut self) {
        let rollout = self.rollout;
        let commonest = rollout
            .revisions
            .iter()
            .filter(|revision| revision.units > 0)
            .max_by_key(|revision| (revision.units, revision.is_target));
        let base = if self.plan.changes_template() { commonest } else { rollout.old_revision() };
        if let Some(base) = base.filter(|base| !base.is_target) {
            self.plan.previous = self.layout.revert_to(base);
            if !self.plan.changes_template() {
                self.difference = Difference::between(&base.template, &self.layout.template(&self.after));
            }
        }
        self.plan.previous.remember(&self.plan.change, &self.before);
    }

    fn approve(&mut self, reach: Option<IntOrPercent>) {
        let rollout = self.rollout;
        let committed = rollout.committed();
        let gates = rollout.record.iter().flat_map(|record| &record.gates).map(|gate| gate.of(rollout.total));
        let reach =
            reach.map(|reach| reach.of(rollout.total)).or(gates.filter(|gate| *gate > committed).min());
        self.plan.reach = reach.filter(|reach| *reach < rollout.total);
        self.units = pick::for_approval(
            rollout,
            rollout.units.iter().filter(|unit| !unit.is_committed()).collect(),
            self.plan.options.by_zone,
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
        self.face_canary(&[]);
    }

    fn replace(&mut self, names: &[Name]) -> Result<(), Proposed> {
        let rollout = self.rollout;
        let picked = pick::named(self.kind, self.reader, rollout, names).map_err(Proposed::Invalid)?;
        self.findings.extend(picked.findings);

        let failures = verdicts::failures(rollout);
        let is_doubted = |unit: &Unit| rollout.canary.doubts.iter().any(|doubt| doubt.unit == unit.name);
        let has_failed = |unit: &Unit| {
            unit.has_failed()
                || failures.iter().any(|(name, _)| *name == unit.name)
                || is_doubted(unit) && !unit.moving
        };
        for unit in picked.units.iter().filter(|unit| unit.is_committed() && !has_failed(unit)) {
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
        self.face_canary(&retried);
        Ok(())
    }

    /// With no healthy canary, the first unit goes alone and soaks.
    fn face_canary(&mut self, retried: &[&Unit]) {
        let rollout = self.rollout;
        self.findings.extend(verdicts::review(rollout, self.plan.verb, retried, self.reader.now));
        self.plan.doubts = rollout.canary.doubts.clone();
        let failed = verdicts::failures(rollout).into_iter().map(|(name, _)| name);
        self.plan.waives = failed.filter(|name| !retried.iter().any(|unit| unit.name == name)).collect();
        self.plan.canaries = match rollout.canary.verdict {
            Verdict::None | Verdict::Failed => retried.len().max(1),
            Verdict::Pending | Verdict::Soaking | Verdict::Unclear | Verdict::Healthy => retried.len(),
        };
        self.note_troubled(&rollout.units.iter().filter(|unit| !unit.is_committed()).collect::<Vec<_>>());
        let pick = |unit: &&Unit| {
            let retries = retried.iter().any(|one| one.name == unit.name).then(|| unit.id.clone());
            Pick { name: unit.name.clone(), retries }
        };
        self.plan.picks = self.units.iter().map(pick).collect();
        self.remember_previous();
    }

    fn abort(&mut self) {
        let rollout = self.rollout;
        let saved = previous::saved(self.kind, rollout).cloned();
        let Some(previous) = saved.or_else(|| Some(self.layout.revert_to(previous::running(rollout)?)))
        else {
            return self.take_nothing_back();
        };
        let is_in_place = previous.clone().unmet_in(&self.before).is_empty();
        if is_in_place && rollout.stage() == Some(Stage::Armed) && rollout.waiting_units().next().is_none() {
            return self.take_nothing_back();
        }
        self.plan.previous = previous.clone();
        self.plan.known.extend(rollout.failed_units().map(|unit| unit.id.clone()));
        self.change_to(previous);
        self.units =
            pick::in_order(rollout, rollout.units.iter().filter(self.would_be_old()).collect(), false);
        self.findings.extend(checks::helm_stays(rollout));
        self.findings.extend(checks::broken_pods(&self.units).filter(|_| rollout.order != Order::Counted));
    }

    fn take_nothing_back(&mut self) {
        let way_back = "`start --to-revision N` returns to an earlier template";
        if self.rollout.record.is_none() {
            return self.nothing(&format!("no rollout is under way; {way_back}"));
        }
        self.plan.goal = Goal::Restore;
        let message = format!(
            "there is nothing to take back, since every {} runs the template as it is; {way_back}",
            self.rollout.profile().noun
        );
        self.findings.push(Finding::note(Code::NothingToDo, message));
    }

    fn release(&mut self) {
        let rollout = self.rollout;
        self.plan.goal = Goal::Restore;
        if rollout.record.is_none() {
            let reset_gate = self.kind.reset_gate(rollout);
            let is_damaged = rollout.findings.iter().any(|finding| finding.code == Code::RecordLost);
            if reset_gate.is_empty() && !is_damaged {
                return self.nothing("rollgate has borrowed nothing here, and any gate is the owner's own");
            }
            let message = format!(
                "the record is lost, so the original settings cannot be restored; these defaults get it moving: {reset_gate}"
            );
            self.findings.push(Finding::note(Code::RecordLost, message));
        }
        self.findings.extend(checks::old_units_left(rollout));
    }
}
