//! A plan to show.

use jiff::SignedDuration;

use crate::{
    kinds::Verb,
    model::Name,
    plan::{Approved, Plan},
    rollout::{Code, Difference, Finding, Target},
};

/// What a request would do. Only `approve` turns it into something that can write.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub target: Target,
    pub verb: Verb,
    /// "Replace 59 nodes, 6 at a time, then restore the settings."
    pub summary: String,
    /// In order. Empty where only the number can be chosen.
    pub units: Vec<Name>,
    /// "agent:1.8.2 → agent:1.9.0", when the target changes.
    pub headline: Option<String>,
    pub difference: Difference,
    /// Gravest first.
    pub findings: Vec<Finding>,
    /// The API calls, in words.
    pub calls: Vec<String>,
    pub estimate: Option<SignedDuration>,
    /// Machines would be destroyed, which takes the typed word `delete`.
    pub destroys: bool,
    /// `None` when there is nothing to do, or something blocks it.
    pub(super) plan: Option<Plan>,
}

impl Proposal {
    pub fn has_work(&self) -> bool {
        self.plan.is_some()
    }

    /// The findings that stand in the way.
    pub fn refusals(&self, accepted: &[Code]) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| finding.refuses(accepted)).collect()
    }

    /// `None` while a finding refuses, and when there is nothing to do.
    pub fn approve(&self, accepted: &[Code]) -> Option<Approved> {
        let plan = self.plan.clone().filter(|_| self.refusals(accepted).is_empty())?;
        let raised = self.findings.iter().filter(|finding| finding.refuses(&[])).cloned().collect();
        let summary = self.summary.clone();
        Some(Approved { plan: Plan { accepted: accepted.to_vec(), ..plan }, summary, raised })
    }
}
