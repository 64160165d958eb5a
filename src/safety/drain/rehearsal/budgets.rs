//! The eviction API's rules, over budgets whose healthy pods are counted on paper.

use std::{collections::HashMap, sync::Arc};

use crate::{
    model::{Budget, Pod, PodPhase, Uid},
    safety::{DrainSnapshot, is_virtual_machine},
};

pub struct PaperBudgets<'s, 'a> {
    snapshot: &'s DrainSnapshot<'a>,
    healthy: HashMap<&'a Uid, i64>,
}

impl<'s, 'a> PaperBudgets<'s, 'a> {
    pub fn new(snapshot: &'s DrainSnapshot<'a>) -> Self {
        Self { snapshot, healthy: HashMap::new() }
    }

    /// Overlapping and uncomputable budgets have findings of their own, and a virtual machine migrates within its.
    fn budget_of(&mut self, pod: &Pod) -> Option<(&'a Arc<Budget>, &mut i64)> {
        let [budget] = self.snapshot.budgets.as_ref()?.covering(pod)[..] else { return None };
        budget.allowed().filter(|_| !is_virtual_machine(pod))?;
        let in_the_end = || self.snapshot.healthy_in_the_end(budget);
        Some((budget, self.healthy.entry(&budget.meta.uid).or_insert_with(in_the_end)))
    }

    pub fn refusing(&mut self, pod: &Pod) -> Option<&'a Arc<Budget>> {
        let is_broken = self.snapshot.is_broken(pod);
        let (budget, healthy) = self.budget_of(pod).filter(|_| pod.phase != PodPhase::Pending)?;
        let is_free = !pod.ready && budget.spares_unready(*healthy - i64::from(!is_broken));
        (!is_free && *healthy <= budget.desired_healthy).then_some(budget)
    }

    pub fn lose(&mut self, pod: &Pod) {
        self.count(pod, -1);
    }

    /// A broken pod's replacement is taken to be broken too.
    pub fn regain(&mut self, pod: &Pod) {
        self.count(pod, 1);
    }

    fn count(&mut self, pod: &Pod, by: i64) {
        if !self.snapshot.is_broken(pod)
            && let Some((_, healthy)) = self.budget_of(pod)
        {
            *healthy = healthy.saturating_add(by);
        }
    }
}
