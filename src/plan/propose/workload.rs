//! What each verb means for a workload, which has a template to change and a gate to close.

use super::{Proposed, Proposer, ServerQuery, checks};
use crate::{
    kinds::{self, Change, Verb},
    model::IntOrPercent,
    plan::{CanaryChoice, Enlistment, Goal, Intent, change, pick, previous},
    rollout::{Code, Difference, Finding, Order, Stage, Unit, Workload},
};

impl Proposer<'_> {
    pub fn choose_for_workload(&mut self, workload: &Workload) -> Result<(), Proposed> {
        match &self.request.intent {
            Intent::Start { change, canary, gates } => return self.start(workload, change, canary, gates),
            Intent::Drain(..) | Intent::Uncordon(_) => {
                return Err(Proposed::Invalid(format!(
                    "only nodes can be drained, not {}",
                    self.plan.target
                )));
            }
            Intent::Approve { .. } | Intent::Abort | Intent::Release if self.has_only_copies_left() => {
                self.plan.goal = Goal::Restore
            }
            Intent::Release => self.release(),
            Intent::Hold => self.plan.goal = Goal::Hold,
            Intent::Enlist(enlistment) => self.enlist(enlistment),
            Intent::Discharge => self.plan.goal = Goal::Restore,
            _ if self.rollout.stage() == Some(Stage::Restored) => self.plan.goal = Goal::Restore,
            Intent::Abort => self.abort(),
            Intent::Approve { reach } => self.approve(*reach),
            Intent::HandOff => self.approve(Some(IntOrPercent::Percent(100))),
            Intent::Replace(names) => self.replace(names)?,
        }
        if self.has_work && self.plan.trusts_verdict() {
            self.remember_previous();
        }
        Ok(())
    }

    /// Whether a driver died after it had removed the record, and before the controller's copies of it.
    fn has_only_copies_left(&self) -> bool {
        let Self { kind, reader, rollout, .. } = *self;
        let is_at_rest = rollout.record.is_none() && rollout.units.iter().all(Unit::is_new);
        is_at_rest && kind.reset_gate(rollout).is_empty() && !kind.clear(reader, rollout).is_empty()
    }

    fn start(
        &mut self,
        workload: &Workload,
        change: &Change,
        canary: &CanaryChoice,
        gates: &[IntOrPercent],
    ) -> Result<(), Proposed> {
        let patched = match (&change.patch, &self.facts.patched) {
            (Some(patch), None) => {
                let draft = change::draft(self.rollout, self.layout, patch).map_err(Proposed::Invalid)?;
                return Err(Proposed::Needs(ServerQuery::Patched(Box::new(draft))));
            }
            (Some(patch), Some(patched)) => {
                self.findings.extend(change::ignored_fields(self.layout, patch));
                patched.editable()
            }
            (None, _) => self.before.clone(),
        };
        self.edit(change, patched)?;
        self.compare_templates();
        if self.is_up_to_date() && self.plan.change.is_empty() {
            if *change == Change::default() {
                self.arm()
            } else {
                self.no_change()
            }
            return Ok(());
        }
        if self.rollout.stage() == Some(Stage::Aborting) && !self.plan.changes_template() {
            self.findings.push(Finding::block(Code::Aborting, "an abort is under way; `abort` finishes it"));
        }
        self.remember_previous();
        self.findings.extend(checks::order_only(&self.difference));
        let owners_gate = workload.owners_gate.filter(|_| self.plan.changes_template());
        self.pick_canaries(
            canary,
            gates.iter().copied().chain(owners_gate.map(IntOrPercent::Count)).collect(),
        )
    }

    fn compare_templates(&mut self) {
        let (old, new) = (self.layout.template(&self.before), self.layout.template(&self.after));
        self.difference = Difference::between(&old, &new);
        // Undoing a restart leaves two equal revisions, and the controller may keep either.
        let undoes_restart = self.plan.verb == Verb::Abort && old["restartedAt"] != new["restartedAt"];
        if self.plan.changes_template() && !undoes_restart && self.rollout.observed {
            self.plan.superseded = self.rollout.target_revision().map(|revision| revision.id.clone());
        }
    }

    fn enlist(&mut self, enlistment: &Enlistment) {
        if enlistment.keeps_template {
            self.remember_previous();
        }
        self.plan.gates = Some(enlistment.gates.clone()).filter(|gates| !gates.is_empty());
        (self.plan.goal, self.plan.enlistment) = (Goal::Arm, Some(enlistment.clone()));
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
        // That was settled before Helm ran.
        if rollout.membership().is_some() {
            return;
        }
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

    fn abort(&mut self) {
        let rollout = self.rollout;
        let as_helm_left_it = || {
            let is_rolled_back = rollout.membership().is_some_and(|membership| membership.aborting);
            is_rolled_back.then(|| self.layout.places().values_in(&self.before))
        };
        let saved = previous::saved(self.kind, rollout).cloned().or_else(as_helm_left_it);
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
        self.compare_templates();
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
