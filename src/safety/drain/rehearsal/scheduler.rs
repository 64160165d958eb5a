//! Places pods on paper, as kube-scheduler would: filter the nodes, score those that are left, or else preempt.

use std::{cell::OnceCell, cmp::Reverse, collections::HashMap, sync::Arc};

use super::{
    cohorts::{Census, CohortIndex},
    filters::{NodeFilter, Obstacle},
    is_running,
    peers::{PeerCheck, may_interact},
    topology::{NodeIndex, Topology},
};
use crate::{
    model::{Pod, Resources},
    safety::DrainSnapshot,
};

/// The scheduler, too, stops looking once it has found enough nodes.
const ENOUGH_NODES: usize = 12;

pub struct Host<'a> {
    pub pods: Vec<&'a Arc<Pod>>,
    pub free: Resources,
}

pub struct Scheduler<'s, 'a> {
    pub(super) snapshot: &'s DrainSnapshot<'a>,
    pub(super) topology: &'s Topology<'a>,
    /// The nodes that are being drained.
    pub(super) is_closed: Vec<bool>,
    /// Each is read when it is first needed.
    hosts: Vec<OnceCell<Box<Host<'a>>>>,
    /// Those of the cohorts that have moved.
    censuses: HashMap<CohortIndex, Census>,
    next_node: NodeIndex,
}

impl<'s, 'a> Scheduler<'s, 'a> {
    pub fn new(snapshot: &'s DrainSnapshot<'a>, topology: &'s Topology<'a>) -> Self {
        let (is_closed, hosts) = topology.nodes.iter().map(|_| (false, OnceCell::new())).unzip();
        Self { snapshot, topology, is_closed, hosts, censuses: HashMap::new(), next_node: 0 }
    }

    pub fn host(&self, at: NodeIndex) -> &Host<'a> {
        self.hosts[at].get_or_init(|| {
            let node = self.topology.nodes[at];
            let pods: Vec<_> =
                self.snapshot.pods.on_node(node.meta.name()).filter(|pod| is_running(pod)).collect();
            let mut free = node.allocatable.clone();
            pods.iter().for_each(|pod| free.combine(&pod.requests, i64::saturating_sub));
            Box::new(Host { pods, free })
        })
    }

    pub(super) fn census(&self, cohort: CohortIndex) -> Option<&Census> {
        self.censuses.get(&cohort).or(self
            .topology
            .cohorts
            .as_ref()
            .map(|cohorts| &cohorts.all[cohort].census))
    }

    pub fn remove(&mut self, pod: &'a Arc<Pod>, node: NodeIndex) {
        let host = self.recount(pod, node, -1);
        host.pods.retain(|other| !Arc::ptr_eq(other, pod));
        host.free.combine(&pod.requests, i64::saturating_add);
    }

    fn add(&mut self, pod: &'a Arc<Pod>, node: NodeIndex) {
        let host = self.recount(pod, node, 1);
        host.pods.push(pod);
        host.free.combine(&pod.requests, i64::saturating_sub);
    }

    fn recount(&mut self, pod: &'a Pod, node: NodeIndex, by: i32) -> &mut Host<'a> {
        if let Some(cohorts) = &self.topology.cohorts
            && let Some(cohort) = cohorts.index_of(pod)
        {
            let census = self.censuses.entry(cohort).or_insert_with(|| cohorts.all[cohort].census.clone());
            if *census.entry(node).and_modify(|pods| *pods += by).or_insert(by) == 0 {
                census.remove(&node);
            }
        }
        self.host(node);
        self.hosts[node].get_mut().expect("it was read on the line above")
    }

    /// Returns the pods that it preempted, which are then on no node.
    pub fn place(&mut self, pod: &'a Arc<Pod>) -> Result<Vec<&'a Arc<Pod>>, Obstacle<'a>> {
        let (filter, peers) = (NodeFilter::of(self, pod), self.peer_checks(pod));
        let mut closest = Obstacle::Selector;
        let fits = |node: &NodeIndex| {
            let verdict = filter.check(*node, self.topology.nodes[*node]);
            verdict
                .and_then(|()| self.check_room(pod, &peers, *node))
                .map_err(|it| closest = closest.max(it))
                .is_ok()
        };
        let best =
            self.open_nodes().filter(fits).take(ENOUGH_NODES).max_by_key(|node| self.score(pod, *node));
        let (node, victims) = match best {
            Some(node) => (node, Vec::new()),
            None => self.preempt(pod, &filter, &peers).ok_or(closest)?,
        };
        victims.iter().for_each(|victim| self.remove(victim, node));
        self.add(pod, node);
        self.next_node = node;
        Ok(victims)
    }

    fn open_nodes(&self) -> impl Iterator<Item = NodeIndex> {
        (self.next_node..self.hosts.len()).chain(0..self.next_node).filter(|node| !self.is_closed[*node])
    }

    /// By default the scheduler spreads a workload's pods, and then takes the emptiest node.
    fn score(&self, pod: &Pod, node: NodeIndex) -> impl Ord {
        let (host, whole) = (self.host(node), &self.topology.nodes[node].allocatable);
        let siblings = host.pods.iter().filter(|other| other.meta.controller == pod.meta.controller).count();
        let share = |free: i64, wanted: i64, whole: i64| {
            (i128::from(free) - i128::from(wanted)) * 1000 / i128::from(whole.max(1))
        };
        let left = share(host.free.milli_cpu, pod.requests.milli_cpu, whole.milli_cpu)
            + share(host.free.memory_bytes, pod.requests.memory_bytes, whole.memory_bytes);
        (Reverse(siblings), left, host.free.pods)
    }

    /// The node whose victims matter least, and those victims.
    fn preempt(
        &mut self,
        pod: &'a Pod,
        filter: &NodeFilter<'a>,
        peers: &[PeerCheck],
    ) -> Option<(NodeIndex, Vec<&'a Arc<Pod>>)> {
        let priority = pod.placement.priority;
        if pod.placement.never_preempts || priority <= self.topology.lowest_priority {
            return None;
        }
        let has_lower =
            |node: &NodeIndex| self.host(*node).pods.iter().any(|it| it.placement.priority < priority);
        let suits = |node: &NodeIndex| filter.check(*node, self.topology.nodes[*node]).is_ok();
        let nodes: Vec<_> = self.open_nodes().filter(suits).filter(has_lower).collect();
        let cost = |(_, victims): &(_, Vec<&Arc<Pod>>)| {
            (victims.iter().map(|victim| victim.placement.priority).max(), victims.len())
        };
        nodes
            .into_iter()
            .filter_map(|node| Some((node, self.victims(pod, peers, node)?)))
            .take(ENOUGH_NODES)
            .min_by_key(cost)
    }

    /// Takes every pod of lower priority off the node, and then spares as many as it can, the highest first.
    fn victims(&mut self, pod: &'a Pod, peers: &[PeerCheck], node: NodeIndex) -> Option<Vec<&'a Arc<Pod>>> {
        let is_lower = |other: &&Arc<Pod>| other.placement.priority < pod.placement.priority;
        let lower = || self.host(node).pods.iter().copied().filter(is_lower);
        // Working the checks out again looks at every node, so it is done only where a victim could change them.
        let changes_peers = lower().any(|other| may_interact(pod, other));
        if !changes_peers && !peers.iter().all(|check| check.admits(node)) {
            return None;
        }
        let fits = |this: &Self| {
            let afresh = changes_peers.then(|| this.peer_checks(pod));
            this.check_room(pod, afresh.as_deref().unwrap_or(peers), node).is_ok()
        };
        let mut victims: Vec<_> = lower().collect();
        victims.sort_by_key(|other| Reverse(other.placement.priority));
        victims.iter().for_each(|victim| self.remove(victim, node));
        let helps = fits(self);
        victims.retain(|victim| {
            self.add(victim, node);
            let must_go = helps && !fits(self);
            if must_go {
                self.remove(victim, node);
            }
            must_go
        });
        victims.iter().for_each(|victim| self.add(victim, node));
        helps.then_some(victims)
    }
}
