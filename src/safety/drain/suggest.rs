//! A large batch of nodes that is safe to empty together.

use super::{DrainSnapshot, hazards, nodes_of};
use crate::{
    rollout::{Code, Unit},
    safety::{BudgetLedger, Population, Removal},
};

/// Scratch space is so common that a batch without any would be empty. The dialog still asks.
const TOLERATED: [Code; 1] = [Code::EmptyDir];

impl DrainSnapshot<'_> {
    /// Takes `candidates` in order while their budgets last, then drops any that the whole cannot bear.
    pub fn suggest<'u>(&self, candidates: &[&'u Unit], most: usize) -> Vec<&'u Unit> {
        let Some(budgets) = &self.budgets else { return Vec::new() };
        let mut ledger = BudgetLedger::new(budgets, Population::Status, Vec::new());
        let fits = |unit: &&Unit| {
            let nodes = nodes_of(&[unit]);
            let pods =
                self.disrupted_pods(&nodes).into_iter().filter(|pod| !hazards::is_virtual_machine(pod));
            let pods: Vec<_> = pods.cloned().collect();
            ledger.would_admit(&pods, Removal::Eviction)
                && self.simulate_drain(&nodes).is_clear(&TOLERATED)
                && ledger.admit(&pods, Removal::Eviction).is_ok()
        };
        let batch: Vec<_> = candidates.iter().copied().filter(fits).take(most).collect();
        // Room and last endpoints only get worse as a batch grows, so the longest safe prefix can be bisected.
        let lengths: Vec<_> = (1..=batch.len()).collect();
        let safe = |length: &usize| self.simulate_drain(&nodes_of(&batch[..*length])).is_clear(&TOLERATED);
        let length = if safe(&batch.len()) { batch.len() } else { lengths.partition_point(safe) };
        batch[..length].to_vec()
    }
}
