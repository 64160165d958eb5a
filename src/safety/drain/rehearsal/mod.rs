//! A drain on paper. Each pod is evicted when the eviction API would allow it, and its replacement is placed where
//! the scheduler would put it. Batches follow each other, so a pod that has moved may move again.

mod budgets;
mod cohorts;
mod filters;
mod peers;
mod scheduler;
mod topology;

use std::{cmp::Reverse, collections::VecDeque, sync::Arc};

pub use filters::Obstacle;
pub use topology::Topology;

use self::{budgets::PaperBudgets, scheduler::Scheduler, topology::NodeIndex};
use super::{Capacity, DrainAction, DrainSnapshot, hazards};
use crate::model::{Budget, Pod};

/// Up to this many nodes, the order of evictions can decide whether the last pod fits, so each order is tried.
const SMALL_CLUSTER: usize = 200;

/// What goes wrong with one batch of nodes.
#[derive(Default)]
pub struct Setbacks<'a> {
    /// Pods whose replacement stays Pending for as long as the batch is away.
    pub stranded: Vec<(&'a Arc<Pod>, Obstacle<'a>)>,
    /// Pods that a budget never lets go.
    pub stuck: Vec<(&'a Arc<Pod>, &'a Arc<Budget>)>,
    pub preempted: Vec<&'a Arc<Pod>>,
}

#[derive(Clone, Copy)]
enum Order {
    ByName,
    LargestFirst,
    SmallestFirst,
}

struct Rehearsal<'s, 'a> {
    scheduler: Scheduler<'s, 'a>,
    budgets: PaperBudgets<'s, 'a>,
    order: Order,
    setbacks: Setbacks<'a>,
}

/// A terminating pod is as good as gone, and its replacement exists already.
fn is_running(pod: &Pod) -> bool {
    !pod.is_finished() && !pod.meta.is_deleting()
}

impl<'a> DrainSnapshot<'a> {
    /// The setbacks of each batch, in the order of evictions that goes worst.
    pub(super) fn rehearse(&self, batches: &[Vec<&str>], capacity: Capacity) -> Vec<Setbacks<'a>> {
        if self.nodes.is_err() || batches.iter().all(Vec::is_empty) {
            return batches.iter().map(|_| Setbacks::default()).collect();
        }
        let topology = self.topology.get_or_init(|| Topology::of(self));
        let run = |order| {
            let (scheduler, budgets) = (Scheduler::new(self, topology), PaperBudgets::new(self));
            let mut rehearsal = Rehearsal { scheduler, budgets, order, setbacks: Setbacks::default() };
            let indices =
                |batch: &Vec<&str>| batch.iter().filter_map(|node| topology.index_of(node)).collect();
            batches.iter().map(|batch| rehearsal.drain(indices(batch), capacity)).collect::<Vec<_>>()
        };
        let gravity = |all: &Vec<Setbacks>| {
            all.iter().fold((0, 0), |sum, one| (sum.0 + one.stuck.len(), sum.1 + one.stranded.len()))
        };
        let orders = [Order::ByName, Order::LargestFirst, Order::SmallestFirst];
        let tried = if topology.nodes.len() <= SMALL_CLUSTER { orders.len() } else { 1 };
        orders.into_iter().take(tried).map(run).max_by_key(gravity).unwrap_or_default()
    }
}

impl<'a> Rehearsal<'_, 'a> {
    fn drain(&mut self, nodes: Vec<NodeIndex>, capacity: Capacity) -> Setbacks<'a> {
        nodes.iter().for_each(|node| self.scheduler.is_closed[*node] = true);
        let mut waiting = self.evictable(&nodes);
        loop {
            // All that the budgets allow goes at once, before the first replacement is placed.
            let (before, mut replacements) = (waiting.len(), Vec::new());
            waiting.retain(|(pod, node)| {
                let is_refused = self.budgets.refusing(pod).is_some();
                if !is_refused {
                    replacements.extend(self.evict(pod, *node, capacity));
                }
                is_refused
            });
            replacements.into_iter().for_each(|pod| self.place(pod));
            self.place_stranded();
            if waiting.len() == before {
                break;
            }
        }
        let stuck = waiting.iter().filter_map(|(pod, _)| Some((*pod, self.budgets.refusing(pod)?))).collect();
        // Someone will have to open the budget, and the pods must then fit too.
        for (pod, node) in waiting {
            self.evict(pod, node, capacity).into_iter().for_each(|pod| self.place(pod));
        }
        let (stranded, preempted) =
            (self.setbacks.stranded.clone(), std::mem::take(&mut self.setbacks.preempted));

        nodes.iter().for_each(|node| self.scheduler.is_closed[*node] = false);
        self.place_stranded();
        // One that does not fit even now has been reported, and would only slow each later batch down.
        self.setbacks = Setbacks::default();
        Setbacks { stranded, stuck, preempted }
    }

    fn evictable(&self, nodes: &[NodeIndex]) -> Vec<(&'a Arc<Pod>, NodeIndex)> {
        let on_node = |node: &NodeIndex| {
            let pods = self.scheduler.host(*node).pods.iter().copied();
            pods.filter(|pod| (self.scheduler.snapshot.action)(pod) == DrainAction::Evicted)
                .map(|pod| (pod, *node))
                .collect::<Vec<_>>()
        };
        let mut pods: Vec<_> = nodes.iter().flat_map(on_node).collect();
        let size = |pod: &Pod| (pod.requests.milli_cpu, pod.requests.memory_bytes);
        match self.order {
            Order::ByName => {}
            Order::LargestFirst => pods.sort_by_key(|(pod, _)| Reverse(size(pod))),
            Order::SmallestFirst => pods.sort_by_key(|(pod, _)| size(pod)),
        }
        pods
    }

    /// Returns the pod if a replacement needs a node.
    fn evict(&mut self, pod: &'a Arc<Pod>, node: NodeIndex, capacity: Capacity) -> Option<&'a Arc<Pod>> {
        let is_replaced = pod.meta.controller.is_some();
        // The new node has as much room as the old one, so on paper the pod stays where it is.
        if capacity == Capacity::AddedFirst
            && is_replaced
            && !hazards::is_tied_to_node(self.scheduler.snapshot, pod)
        {
            return None;
        }
        self.scheduler.remove(pod, node);
        self.budgets.lose(pod);
        is_replaced.then_some(pod)
    }

    /// The scheduler tries a Pending pod again whenever another moves, and the highest priority first.
    fn place_stranded(&mut self) {
        loop {
            let mut pending = std::mem::take(&mut self.setbacks.stranded);
            pending.sort_by_key(|(pod, _)| Reverse(pod.placement.priority));
            pending.iter().for_each(|(pod, _)| self.place(pod));
            if self.setbacks.stranded.len() >= pending.len() {
                return;
            }
        }
    }

    fn place(&mut self, pod: &'a Arc<Pod>) {
        let mut queue = VecDeque::from([pod]);
        while let Some(pod) = queue.pop_front() {
            match self.scheduler.place(pod) {
                Ok(victims) => {
                    self.budgets.regain(pod);
                    victims.iter().for_each(|victim| self.budgets.lose(victim));
                    queue.extend(victims.iter().filter(|victim| victim.meta.controller.is_some()));
                    self.setbacks.preempted.extend(victims);
                }
                Err(obstacle) => self.setbacks.stranded.push((pod, obstacle)),
            }
        }
    }
}
