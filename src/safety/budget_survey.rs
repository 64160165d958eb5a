//! Every budget in scope, those that would block a drain first.

use std::{collections::HashMap, fmt, sync::Arc};

use super::BudgetIndex;
use crate::model::{Budget, Name, Pod, Reader, Resource, Uid, WatchKey};

#[derive(Clone, Debug)]
pub struct BudgetRow {
    pub budget: Arc<Budget>,
    /// Why it would block a drain now.
    pub blocker: Option<Blocker>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    Overlaps { other: Name, pod: Name },
    Uncomputable(String),
    ZeroByDesign,
    Unhealthy { pods: i64 },
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Overlaps { other, pod } => write!(f, "overlaps {other} on pod {pod}"),
            Self::Uncomputable(cause) => write!(f, "cannot be computed: {cause}"),
            Self::ZeroByDesign => f.write_str("allows zero by design"),
            Self::Unhealthy { pods } => write!(f, "unhealthy pods: {pods}"),
        }
    }
}

/// The error says why budgets cannot be read.
pub fn survey_budgets(reader: &Reader, namespace: &str) -> Result<Vec<BudgetRow>, String> {
    let budgets = reader.list::<Budget>(WatchKey::within(Resource::BUDGETS, namespace));
    let pods = reader.list::<Pod>(WatchKey::within(Resource::PODS, namespace)).unwrap_or_default();
    let budgets = budgets.map_err(|unknown| unknown.to_string())?;
    let index = BudgetIndex::new(budgets.iter());
    let mut overlaps: HashMap<&Uid, Blocker> = HashMap::new();
    for pod in pods.iter().filter(|pod| !pod.is_finished()) {
        let covering = index.covering(pod);
        for (at, budget) in covering.iter().enumerate().filter(|_| covering.len() > 1) {
            let other = covering[(at + 1) % covering.len()].meta.name().clone();
            overlaps
                .entry(&budget.meta.uid)
                .or_insert(Blocker::Overlaps { other, pod: pod.meta.name().clone() });
        }
    }
    let row = |budget: &Arc<Budget>| {
        let blocker = overlaps.get(&budget.meta.uid).cloned().or_else(|| blocker(budget));
        BudgetRow { budget: budget.clone(), blocker }
    };
    let mut rows: Vec<_> = budgets.iter().map(row).collect();
    rows.sort_by_cached_key(|row| (row.blocker.is_none(), row.blocker.clone(), row.budget.allowed()));
    Ok(rows)
}

fn blocker(budget: &Budget) -> Option<Blocker> {
    match (budget.allowed(), &budget.sync_failure) {
        (_, Some(cause)) => Some(Blocker::Uncomputable(cause.clone())),
        (Some(0), _) if budget.expected_pods == 0 => None,
        (Some(0), _) if budget.most_allowed() == 0 => Some(Blocker::ZeroByDesign),
        (Some(0), _) => {
            Some(Blocker::Unhealthy { pods: budget.expected_pods.saturating_sub(budget.current_healthy) })
        }
        _ => None,
    }
}
