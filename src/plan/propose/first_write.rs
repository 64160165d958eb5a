//! Tries a workload's first write, on paper and as a dry run, so that the plan can say what it would meet.

use super::{DryRun, Proposed, Proposer, ServerQuery, checks};
use crate::{
    kinds::{self, Impact},
    model::DynamicObject,
    plan::{Goal, budgets, opening, shared_budget},
    rollout::{Code, Finding},
    safety::field_owners,
};

impl Proposer<'_> {
    /// Says now what the first write would be refused for, or would wait for.
    pub fn review_first_write(&mut self) {
        let Self { kind, reader, rollout, ref plan, .. } = *self;
        if !self.has_work {
            return;
        }
        let (writes, record) = opening::writes(kind, reader, rollout, plan);
        let mut findings = Vec::from_iter(shared_budget::conflict(reader, rollout, plan));
        findings.extend(record.and_then(|record| checks::record_too_large(rollout, &record, plan.verb)));
        for write in writes.iter().filter(|_| matches!(plan.goal, Goal::Roll) && !self.is_blocked()) {
            let (Impact::Releases { pods, .. } | Impact::OpensGate { pods, .. }) =
                kinds::impact(kind, reader, rollout, write)
            else {
                continue;
            };
            match budgets::admit(reader, rollout, plan, &Default::default(), &[], &pods) {
                Err(budgets::BudgetShortfall::Full(cause)) => {
                    findings.push(checks::first_write_waits(&cause, plan))
                }
                _ => findings.extend(checks::surplus_goes(&pods, plan)),
            }
        }
        self.findings.extend(findings);
    }

    /// A dry run of the first write brings out admission refusals, and a gate that the server would drop.
    pub fn dry_run(&mut self, object: &DynamicObject) -> Result<(), Proposed> {
        let changes = !self.plan.change.is_empty() || matches!(self.plan.goal, Goal::Arm);
        if !self.has_work || self.is_blocked() {
            return Ok(());
        }
        let gate = opening::gate(self.kind, self.rollout, &self.plan);
        if !matches!(self.plan.goal, Goal::Roll | Goal::Arm)
            || !changes && gate.clone().unmet_in(&self.before).is_empty()
        {
            return Ok(());
        }
        let Some(dry_run_result) = &self.facts.dry_run_result else {
            let write = opening::writes(self.kind, self.reader, self.rollout, &self.plan).0.pop();
            return write
                .map_or(Ok(()), |write| Err(Proposed::Needs(ServerQuery::DryRun(DryRun(Box::new(write))))));
        };
        if gate
            .get(self.layout.gate_field)
            .is_some_and(|wanted| dry_run_result.at(self.layout.gate_field) != wanted)
        {
            let message = format!(
                "the server does not keep {}, so there would be no gate",
                self.layout.gate_field[1..].replace('/', ".")
            );
            self.findings.push(Finding::block(Code::Unsupported, message));
        }
        self.plan.owners = field_owners::lost(object, dry_run_result);
        self.findings.extend(checks::apply_conflict(&self.plan.owners, self.layout));
        Ok(())
    }
}
