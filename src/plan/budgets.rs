//! Whether the disruption budgets allow removals that the API server will not check.

use std::sync::Arc;

use super::Plan;
use crate::{
    kinds,
    model::{Pod, Reader, Resource, WatchKey},
    rollout::{Ability, Rollout},
    safety::{BudgetLedger, Population, Removal},
    write::Attempts,
};

pub enum BudgetShortfall {
    Full(String),
    Unreadable(String),
}

/// Charges the `evicted` pods, which the server checks for itself, and then asks for the `deleted`.
pub fn admit(
    reader: &Reader,
    rollout: &Rollout,
    plan: &Plan,
    attempts: &Attempts,
    evicted: &[Arc<Pod>],
    deleted: &[Arc<Pod>],
) -> Result<(), BudgetShortfall> {
    if !deleted.iter().any(|pod| pod.is_serving()) {
        return Ok(());
    }
    let index =
        kinds::binding_budgets(reader, rollout, &plan.accepted).map_err(BudgetShortfall::Unreadable)?;
    let list_pods = || reader.list(WatchKey::all(Resource::PODS).on(&rollout.side));
    let all_pods = rollout.profile().can(Ability::VacatesNodes).then(list_pods).transpose();
    let all_pods =
        all_pods.map_err(|cause| BudgetShortfall::Unreadable(format!("the pods cannot be read: {cause}")))?;
    let population = match &all_pods {
        Some(pods) => Population::Cluster(pods, attempts.earliest().unwrap_or_default()),
        None => Population::Units(rollout),
    };
    let leaving = attempts.removed().chain(evicted).cloned().collect();
    let mut ledger = BudgetLedger::new(&index, population, leaving).computing_itself(true);
    if all_pods.is_none() {
        ledger = ledger.counting_neighbours(reader, rollout);
    }
    ledger.admit(deleted, Removal::Controller).map(drop).map_err(BudgetShortfall::Full)
}
