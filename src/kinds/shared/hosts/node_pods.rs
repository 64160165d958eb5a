//! Each node's pods and budgets. A screen takes them from its last reading, for every node whose pods are unchanged.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    model::{Budget, ClusterRef, Listing, Name, Pod, Reader, Resource, WatchKey},
    rollout::{ListVersions, Rollout, Unit},
    safety::{BudgetIndex, DrainAction},
};

type Budgets = Option<Vec<Arc<Budget>>>;

/// How many cells `attach` adds.
const CELLS: usize = 2;

pub struct NodePods<'a> {
    pub pods: Listing<'a, Pod>,
    index: Option<BudgetIndex<'a>>,
    pub basis: ListVersions,
    earlier: Earlier<'a>,
}

#[derive(Default)]
struct Earlier<'a> {
    /// By node. Each is taken out as its node is met again.
    units: HashMap<Name, Unit>,
    changed: HashSet<&'a Name>,
    /// Those of all units. `None` once any unit's differ.
    budgets: Budgets,
}

impl<'a> NodePods<'a> {
    pub fn read(reader: &Reader<'a>, side: &ClusterRef, earlier: Option<Rollout>) -> Self {
        let pods = reader.list::<Pod>(WatchKey::all(Resource::PODS).on(side));
        let budgets = reader.list::<Budget>(WatchKey::all(Resource::BUDGETS).on(side));
        let (Ok(all), Ok(budgets)) = (&pods, budgets) else {
            return Self { pods, index: None, basis: ListVersions::default(), earlier: Earlier::default() };
        };
        let basis = ListVersions { pods: all.stamp(), budgets: budgets.stamp(), ..ListVersions::default() };
        let usable =
            earlier.filter(|earlier| earlier.basis.budgets == basis.budgets && earlier.side == *side);
        let earlier = usable.and_then(|Rollout { units, budgets, basis, .. }| {
            let units = units.into_iter().filter_map(|unit| Some((unit.nodes.first()?.clone(), unit)));
            Some(Earlier {
                changed: all.nodes_changed_since(basis.pods)?.collect(),
                units: units.collect(),
                budgets,
            })
        });
        Self {
            pods,
            index: Some(BudgetIndex::new(budgets.iter())),
            basis,
            earlier: earlier.unwrap_or_default(),
        }
    }

    /// Gives a unit its node's pods, and cells for their number and their tightest budget.
    pub fn attach(&mut self, unit: &mut Unit) {
        let node = unit.nodes.first();
        let mut before = node.and_then(|node| self.earlier.units.remove(node));
        if let Some(mut same) =
            before.take_if(|_| node.is_some_and(|node| !self.earlier.changed.contains(node)))
        {
            (unit.pods, unit.grace_ends) = (same.pods, same.grace_ends);
            return unit.cells.extend(same.cells.drain(same.cells.len().saturating_sub(CELLS)..));
        }
        let on_node = node.into_iter().flat_map(|node| self.pods.iter().flat_map(|pods| pods.on_node(node)));
        unit.pods = on_node.filter(|pod| !pod.is_finished()).cloned().collect();
        unit.grace_ends = unit.pods.iter().filter_map(|pod| pod.meta.grace_ends()).max();
        let budgets = self.budgets(std::slice::from_ref(unit));
        let keys = |budgets: &Budgets| Vec::from_iter(budgets.iter().flatten().map(|it| it.meta.key.clone()));
        if self.earlier.budgets.is_some() && keys(&self.budgets(before.as_slice())) != keys(&budgets) {
            self.earlier.budgets = None;
        }
        let budget = match budgets.as_deref() {
            None => "unknown".into(),
            Some([]) => "-".into(),
            Some([tightest, ..]) => {
                let allowed = tightest.allowed().map_or("?".into(), |allowed| allowed.to_string());
                format!("{} ({allowed})", tightest.meta.name())
            }
        };
        let pods = if self.pods.is_ok() { unit.pods.len().to_string() } else { "?".into() };
        unit.cells.extend::<[_; CELLS]>([pods.into(), budget.into()]);
    }

    /// The budgets that draining would meet. `units` are all that were attached.
    pub fn into_budgets(mut self, units: &[Unit]) -> Budgets {
        let kept = self.earlier.budgets.take().filter(|_| self.earlier.units.is_empty());
        kept.or_else(|| self.budgets(units))
    }

    fn budgets(&self, units: &[Unit]) -> Budgets {
        let pods = units.iter().flat_map(|unit| &unit.pods);
        Some(
            self.index
                .as_ref()?
                .covering_any(pods.filter(|pod| DrainAction::usual(pod) == DrainAction::Evicted)),
        )
    }
}
