//! The answer to "may I take these together?"

use std::sync::Arc;

use super::{BudgetIndex, Removal};
use crate::{
    model::{Budget, Name, Pod, Unknown, text},
    rollout::{Code, Finding},
};

#[derive(Clone, Debug, Default)]
pub struct WhatIf {
    /// Worst first. `None` when budgets cannot be read.
    pub demands: Option<Vec<Demand>>,
    pub findings: Vec<Finding>,
}

/// What a batch asks of one budget.
#[derive(Clone, Debug)]
pub struct Demand {
    pub budget: Arc<Budget>,
    /// The healthy pods that it would lose.
    pub pods: Vec<Name>,
    pub fit: Fit,
}

/// Worst first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It can never finish, and why.
    Never(String),
    /// Unready pods have used the budget up, so it finishes only if they recover.
    Spent(String),
    /// The cluster cannot compute the budget.
    Unknown,
    /// Some pods must wait for others to come back.
    Waits {
        allowed: usize,
    },
    Fits {
        left: usize,
    },
}

impl WhatIf {
    pub fn of_unknown_pods(cause: Unknown) -> Self {
        let message =
            format!("pods and budgets are unknown ({cause}), so rollgate cannot tell what this disrupts");
        Self { demands: None, findings: vec![Finding::confirm(Code::BudgetUnknown, message)] }
    }

    /// The demands and budget findings for removing these pods together.
    pub fn of_pods(index: Option<&BudgetIndex>, pods: &[&Arc<Pod>], removal: Removal) -> Self {
        let Some(index) = index else {
            let message =
                "the disruption budgets cannot be read, so rollgate cannot tell whether this fits them";
            return Self { demands: None, findings: vec![Finding::confirm(Code::BudgetUnknown, message)] };
        };
        let mut demands: Vec<Demand> = Vec::new();
        let mut overlaps = Vec::new();
        for pod in pods.iter().filter(|pod| pod.is_serving()) {
            let covering = index.covering(pod);
            for budget in &covering {
                // A workload's pods come together, so their budget is usually the last.
                let at = demands
                    .iter()
                    .rposition(|demand| Arc::ptr_eq(&demand.budget, budget))
                    .unwrap_or_else(|| {
                        demands.push(Demand {
                            budget: (*budget).clone(),
                            pods: Vec::new(),
                            fit: Fit::Unknown,
                        });
                        demands.len() - 1
                    });
                demands[at].pods.push(pod.meta.name().clone());
            }
            if covering.len() > 1 && removal == Removal::Eviction {
                overlaps.push((pod, covering));
            }
        }
        let mut findings = Vec::new();
        for demand in &mut demands {
            let overlapped =
                overlaps.iter().any(|(_, all)| all.iter().any(|one| Arc::ptr_eq(one, &demand.budget)));
            demand.fit =
                if overlapped { Fit::Never("it overlaps another budget".into()) } else { demand.judge() };
            findings.extend(demand.finding().filter(|_| !overlapped));
        }
        if let Some((_, budgets)) = overlaps.first() {
            findings.push(Self::overlap(overlaps.iter().map(|(pod, _)| pod.meta.name()), budgets));
        }
        demands.sort_by(|a, b| a.fit.cmp(&b.fit));
        Self { demands: Some(demands), findings }
    }

    /// `budgets` are at least two.
    pub(super) fn overlap<'p>(pods: impl IntoIterator<Item = &'p Name>, budgets: &[&Arc<Budget>]) -> Finding {
        let message = format!(
            "more than one PDB ({}) covers {}, so the server refuses every eviction; remove one",
            text::names(budgets.iter().map(|budget| &budget.meta.key)),
            text::names(pods),
        );
        Finding::block(Code::BudgetOverlap, message).about(Budget::KIND, &budgets[0].meta.key)
    }

    /// Whether the finding is about a budget that may refill by itself, so that a running operation waits for it.
    pub fn may_pass(&self, finding: &Finding) -> bool {
        let is_its =
            |demand: &Demand| finding.subject.as_ref().is_some_and(|it| it.key == demand.budget.meta.key);
        finding.code == Code::BudgetNever
            && self
                .demands
                .iter()
                .flatten()
                .any(|demand| matches!(demand.fit, Fit::Spent(_)) && is_its(demand))
    }

    /// Whether the batch can go now, with nothing to accept beyond `tolerated`.
    pub fn is_clear(&self, tolerated: &[Code]) -> bool {
        self.demands.iter().flatten().all(|demand| matches!(demand.fit, Fit::Fits { .. }))
            && !self.findings.iter().any(|finding| finding.refuses(tolerated))
    }
}

impl Demand {
    pub(super) fn of(budget: &Arc<Budget>, pod: &Pod) -> Self {
        let mut demand =
            Self { budget: budget.clone(), pods: vec![pod.meta.name().clone()], fit: Fit::Unknown };
        demand.fit = demand.judge();
        demand
    }

    fn judge(&self) -> Fit {
        match self.budget.allowed() {
            None if self.budget.sync_failure.is_some() => Fit::Unknown,
            None => Fit::Waits { allowed: 0 },
            Some(allowed) if self.pods.len() <= allowed => Fit::Fits { left: allowed - self.pods.len() },
            Some(_) if self.budget.most_allowed() == 0 => {
                let threshold =
                    self.budget.threshold.map(|threshold| threshold.to_string()).unwrap_or_default();
                Fit::Never(format!("it allows none by design ({threshold} of {})", self.budget.expected_pods))
            }
            Some(allowed) => Fit::Waits { allowed },
        }
    }

    pub(super) fn finding(&self) -> Option<Finding> {
        let (name, pods) = (&self.budget.meta.key, text::names(&self.pods));
        let finding = match &self.fit {
            Fit::Fits { .. } => return None,
            Fit::Waits { allowed } => Finding::note(
                Code::BudgetTight,
                format!(
                    "PDB {name} allows {allowed} now and {} would go ({pods}), so some will wait",
                    self.pods.len()
                ),
            ),
            Fit::Unknown => Finding::confirm(
                Code::BudgetUncomputable,
                format!(
                    "the cluster cannot compute PDB {name} ({}) and refuses every eviction; rollgate can \
                     compute it and delete pods within it. An integer minAvailable always works",
                    self.budget.sync_failure.as_deref().unwrap_or_default()
                ),
            ),
            Fit::Never(cause) => Finding::block(
                Code::BudgetNever,
                format!("PDB {name} can never let pod {pods} go: {cause}. Change that, or loosen the budget"),
            ),
            Fit::Spent(cause) => Finding::block(
                Code::BudgetNever,
                format!(
                    "PDB {name} does not let {pods} go: {cause}. Mend that, or loosen the budget; \
                     unhealthyPodEvictionPolicy: AlwaysAllow lets unready pods go"
                ),
            ),
        };
        Some(finding.about(Budget::KIND, name))
    }
}
