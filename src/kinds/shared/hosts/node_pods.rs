//! Each node's pods and budgets. A screen takes them from its last reading, for every node where neither has changed.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use crate::{
    model::{Budget, ClusterRef, Listing, Name, Objects, Pod, Reader, Resource, WatchKey},
    rollout::{ListVersions, Rollout, Unit},
    safety::{BudgetIndex, DrainAction, tightest_first},
};

type Budgets = Option<Vec<Arc<Budget>>>;

/// How many cells `attach` adds.
const CELLS: usize = 2;

pub struct NodePods<'a> {
    pub pods: Listing<'a, Pod>,
    index: Option<BudgetIndex<'a>>,
    pub basis: ListVersions,
    earlier: Earlier<'a>,
    /// The budgets of the units that were read anew. `None` once one has lost a budget, which no other may have.
    met: Budgets,
}

#[derive(Default)]
struct Earlier<'a> {
    /// By node. Each is taken out as its node is met again.
    units: HashMap<Name, Unit>,
    changed: HashSet<&'a Name>,
    /// Those of all units, less any that have changed.
    budgets: Vec<Arc<Budget>>,
    had_record: bool,
}

impl<'a> Earlier<'a> {
    fn of(rollout: Rollout, pods: &Objects<'a, Pod>, budgets: &Objects<Budget>) -> Option<Self> {
        let Rollout { units, budgets: before, basis, record, .. } = rollout;
        let mut changed: HashSet<_> = pods.nodes_changed_since(basis.pods)?.collect();
        let mut kept = before?;
        if basis.budgets != budgets.stamp() {
            let mut incoming: HashMap<_, _> = budgets.iter().map(|it| (Arc::as_ptr(it), it)).collect();
            let outgoing: Vec<_> =
                kept.extract_if(.., |it| incoming.remove(&Arc::as_ptr(it)).is_none()).collect();
            let differing: Vec<_> = incoming.into_values().chain(&outgoing).collect();
            let namespaces: HashSet<_> = differing.iter().map(|budget| budget.meta.namespace()).collect();
            let index = BudgetIndex::new(differing);
            let near = namespaces.into_iter().flat_map(|namespace| pods.in_namespace(namespace));
            changed.extend(near.filter(|pod| !index.covering(pod).is_empty()).filter_map(|pod| pod.host()));
        }
        let units = units.into_iter().filter_map(|unit| Some((unit.nodes.first()?.clone(), unit)));
        Some(Self { units: units.collect(), changed, budgets: kept, had_record: record.is_some() })
    }
}

impl<'a> NodePods<'a> {
    pub fn read(reader: &Reader<'a>, side: &ClusterRef, earlier: Option<Rollout>) -> Self {
        let pods = reader.list::<Pod>(WatchKey::all(Resource::PODS).on(side));
        let budgets = reader.list::<Budget>(WatchKey::all(Resource::BUDGETS).on(side));
        let (Ok(all), Ok(budgets)) = (&pods, budgets) else {
            return Self {
                pods,
                index: None,
                basis: ListVersions::default(),
                earlier: Earlier::default(),
                met: None,
            };
        };
        let earlier =
            earlier.filter(|earlier| earlier.side == *side).and_then(|it| Earlier::of(it, all, &budgets));
        Self {
            index: Some(BudgetIndex::new(budgets.iter())),
            basis: ListVersions { pods: all.stamp(), budgets: budgets.stamp(), ..ListVersions::default() },
            earlier: earlier.unwrap_or_default(),
            met: Some(Vec::new()),
            pods,
        }
    }

    /// In the place of `attach`: a whole unit from a reading with no rollout, if its pods and budgets are as they were.
    pub fn take_unit_if(&mut self, node: &Name, holds: impl Fn(&Unit) -> bool) -> Option<Unit> {
        let Earlier { units, changed, had_record, .. } = &mut self.earlier;
        let Entry::Occupied(unit) = units.entry(node.clone()) else { return None };
        (!*had_record && holds(unit.get()) && !changed.contains(node)).then(|| unit.remove())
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
        let by_pod =
            self.index.as_ref().map(|index| Vec::from_iter(evicted(unit).map(|pod| index.covering(pod))));
        let overlapping = by_pod.iter().flatten().find(|budgets| budgets.len() > 1).map(|budgets| budgets[0]);
        let budgets = by_pod.map(|by_pod| tightest_first(by_pod.into_iter().flatten().cloned().collect()));
        let has = |budget: &Arc<Budget>| budgets.iter().flatten().any(|it| Arc::ptr_eq(it, budget));
        if !self.budgets(before.as_slice()).iter().flatten().all(has) {
            self.met = None;
        }
        self.met.iter_mut().for_each(|met| met.extend(budgets.iter().flatten().cloned()));
        let budget = match budgets.as_deref() {
            // The server evicts no pod that two budgets cover, whatever each allows.
            _ if let Some(budget) = overlapping => format!("{} (overlap)", budget.meta.name()),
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
        match self.met.take().filter(|_| self.earlier.units.is_empty()) {
            Some(met) => Some(tightest_first([self.earlier.budgets, met].concat())),
            None => self.budgets(units),
        }
    }

    fn budgets(&self, units: &[Unit]) -> Budgets {
        Some(self.index.as_ref()?.covering_any(units.iter().flat_map(evicted)))
    }
}

fn evicted(unit: &Unit) -> impl Iterator<Item = &Arc<Pod>> {
    unit.pods.iter().filter(|pod| DrainAction::usual(pod) == DrainAction::Evicted)
}
