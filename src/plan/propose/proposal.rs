//! A plan to show.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::{
    kinds::Verb,
    model::Name,
    plan::{Approved, Plan, ReleaseWork},
    rollout::{Code, Difference, Finding, Signal, Target, Trial},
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
    /// The evidence that it would go on from.
    pub signals: Vec<Signal>,
    /// What the analysis's queries return now, until there is a canary to judge.
    pub trials: Vec<Trial>,
    /// The API calls, in words.
    pub calls: Vec<String>,
    pub estimate: Option<SignedDuration>,
    /// Machines would be destroyed, which takes the typed word `delete`.
    pub destroys: bool,
    /// `None` when there is nothing to do, or something blocks it.
    pub(super) plan: Option<Plan>,
    pub(super) release: Option<Arc<ReleaseWork>>,
    /// It only describes work, which has its own plans or will get them.
    pub(super) stands_for_work: bool,
}

impl Proposal {
    /// One to show, which nothing can approve.
    pub fn outline(target: &Target, verb: Verb, summary: impl Into<String>) -> Self {
        Self {
            target: target.clone(),
            verb,
            summary: summary.into(),
            units: Vec::new(),
            headline: None,
            difference: Difference::None,
            findings: Vec::new(),
            signals: Vec::new(),
            trials: Vec::new(),
            calls: Vec::new(),
            estimate: None,
            destroys: false,
            plan: None,
            release: None,
            stands_for_work: true,
        }
    }

    /// An outline of no work, with the reason.
    pub fn nothing_to_do(target: &Target, verb: Verb, why: &str) -> Self {
        let findings = vec![Finding::note(Code::NothingToDo, format!("nothing to do: {why}"))];
        Self { findings, stands_for_work: false, ..Self::outline(target, verb, "There is nothing to do.") }
    }

    pub fn has_work(&self) -> bool {
        self.plan.is_some() || self.stands_for_work
    }

    /// The findings that stand in the way.
    pub fn refusals(&self, accepted: &[Code]) -> Vec<&Finding> {
        self.findings.iter().filter(|finding| finding.refuses(accepted)).collect()
    }

    /// `None` while a finding refuses, and when there is nothing to do.
    pub fn approve(&self, accepted: &[Code]) -> Option<Approved> {
        let mut plan = self.plan.clone().filter(|_| self.refusals(accepted).is_empty())?;
        let raised: Vec<_> = self.findings.iter().filter(|finding| finding.refuses(&[])).cloned().collect();
        let codes: std::collections::BTreeSet<_> = raised.iter().map(|finding| finding.code).collect();
        plan.approval.accepted = codes.iter().map(Code::to_string).collect();
        let summary = self.summary.clone();
        Some(Approved {
            plan: Plan { accepted: accepted.to_vec(), ..plan },
            summary,
            raised,
            release: self.release.clone(),
        })
    }
}
