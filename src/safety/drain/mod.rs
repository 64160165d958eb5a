//! What emptying a set of nodes would do to the pods on them. Drains and Machines share it.

mod evidence;
mod groups;
mod hazards;
mod room;
mod suggest;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

pub use hazards::{is_virtual_machine, loses_data, tolerates_cordon};

use super::{BudgetIndex, Demand, Fit, Removal, Services, WhatIf, managers};
use crate::{
    model::{
        ClusterRef, DynamicObject, Listing, Node, Objects, Pod, Reader, Resource, Uid, Unknown, WatchKey,
        text,
    },
    rollout::{Code, Finding, Unit},
};

/// What a drain does with one pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainAction {
    Evicted,
    /// It belongs to the node, or was not asked for.
    Stays,
    /// It is not evicted, and dies with the node whatever its budget says.
    Skipped,
    /// The drain waits for it to finish by itself.
    Awaited,
}

impl DrainAction {
    /// DaemonSet and mirror pods belong to the node.
    pub fn usual(pod: &Pod) -> Self {
        if pod.is_mirror() || pod.is_owned_by_kind("DaemonSet") { Self::Stays } else { Self::Evicted }
    }
}

/// Who does the evicting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drainer {
    /// It can compute a budget itself, and add an extra replica.
    Rollgate,
    /// It can only evict, and then destroys the node.
    ClusterApi,
}

/// A cluster's pods and nodes, and all that bears on moving them.
pub struct DrainSnapshot<'a> {
    pub now: jiff::Timestamp,
    pub pods: Objects<'a, Pod>,
    pub nodes: Listing<'a, Node>,
    pub budgets: Option<BudgetIndex<'a>>,
    pub deployments: Listing<'a, DynamicObject>,
    autoscalers: Listing<'a, DynamicObject>,
    groups: Listing<'a, DynamicObject>,
    claims: Listing<'a, DynamicObject>,
    volumes: Listing<'a, DynamicObject>,
    services: Services<'a>,
    drainer: Drainer,
    action: Box<dyn Fn(&Pod) -> DrainAction + 'a>,
    free: room::Free,
}

impl<'a> DrainSnapshot<'a> {
    /// The error is why the pods are unknown. Whatever else is unknown becomes a finding.
    pub fn read(
        reader: &Reader<'a>,
        side: &ClusterRef,
        drainer: Drainer,
        action: impl Fn(&Pod) -> DrainAction + 'a,
    ) -> Result<Self, Unknown<'a>> {
        let all = |resource| WatchKey::all(resource).on(side);
        Ok(Self {
            now: reader.now,
            nodes: reader.list(all(Resource::NODES)),
            budgets: BudgetIndex::read(reader, side, ""),
            deployments: reader.list(all(Resource::DEPLOYMENTS)),
            autoscalers: reader.list(all(Resource::AUTOSCALERS)),
            groups: reader.list(all(Resource::LEADER_WORKER_SETS)),
            claims: reader.list(all(Resource::CLAIMS)),
            volumes: reader.list(all(Resource::VOLUMES)),
            services: Services::read(reader, side, ""),
            drainer,
            action: Box::new(action),
            free: room::Free::default(),
            // Last, so that the other watches start even while this one loads.
            pods: reader.list(all(Resource::PODS))?,
        })
    }

    /// The pods on a node that the drain treats this way.
    pub fn pods_on(&self, node: &str, action: DrainAction) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods.on_node(node).filter(move |pod| (self.action)(pod) == action)
    }

    /// The pods that emptying these nodes evicts, and the rest of any group that restarts with them.
    /// In the order of their keys.
    pub fn disrupted_pods(&self, nodes: &[&str]) -> Vec<&'a Arc<Pod>> {
        let evicted = nodes.iter().flat_map(|node| self.pods_on(node, DrainAction::Evicted));
        let mut all: Vec<_> =
            evicted.filter(|pod| !pod.is_finished()).flat_map(|pod| self.pods_restarted_with(pod)).collect();
        all.sort_by_key(|pod| &pod.meta.key);
        all.dedup_by_key(|pod| &pod.meta.key);
        all
    }

    pub fn simulate_drain(&self, nodes: &[&str]) -> WhatIf {
        let disrupted_pods = self.disrupted_pods(nodes);
        let stranded = self.stranded(nodes, &disrupted_pods);
        // Evicting a virtual machine's pod starts its migration, and its budget expects that.
        let charged: Vec<_> =
            disrupted_pods.iter().copied().filter(|pod| !hazards::is_virtual_machine(pod)).collect();
        let mut what_if = WhatIf::of_pods(self.budgets.as_ref(), &charged, Removal::Eviction);
        what_if.findings.retain(|finding| matches!(finding.code, Code::BudgetUnknown | Code::BudgetOverlap));
        let overlap = what_if.findings.iter().any(|finding| finding.code == Code::BudgetOverlap);
        let mut covered = self.by_budget(&disrupted_pods);
        for demand in what_if.demands.iter_mut().flatten() {
            if !(overlap && matches!(demand.fit, Fit::Never(_))) {
                let covered = covered.remove(&demand.budget.meta.uid).unwrap_or_default();
                what_if.findings.extend(self.reconsider(demand, &covered, &stranded));
            }
        }
        what_if.demands.iter_mut().for_each(|demands| demands.sort_by(|a, b| a.fit.cmp(&b.fit)));
        what_if.findings.extend(self.hazards(nodes, &disrupted_pods, &stranded));
        what_if.findings.extend(self.missing_evidence(nodes, &disrupted_pods));
        what_if.findings.sort_by_key(|finding| finding.severity);
        what_if
    }

    /// The pods that each budget covers.
    fn by_budget(&self, pods: &[&'a Arc<Pod>]) -> HashMap<&'a Uid, Vec<&'a Arc<Pod>>> {
        let mut covered = HashMap::<_, Vec<_>>::new();
        for pod in pods {
            for budget in self.budgets.iter().flat_map(|index| index.covering(pod)) {
                covered.entry(&budget.meta.uid).or_default().push(*pod);
            }
        }
        covered
    }

    /// Corrects a budget's verdict by what only the whole cluster shows.
    fn reconsider(
        &self,
        demand: &mut Demand,
        covered: &[&'a Arc<Pod>],
        stranded: &[&Arc<Pod>],
    ) -> Option<Finding> {
        let budget = demand.budget.clone();
        match demand.fit {
            Fit::Unknown if self.drainer == Drainer::ClusterApi => {
                demand.fit = Fit::Never("the cluster cannot compute it, and refuses every eviction".into());
            }
            Fit::Waits { allowed } => {
                let stuck: Vec<_> = stranded.iter().filter(|pod| budget.covers(pod)).collect();
                // Without its restart policy a group's size is a guess, and only a fact may block.
                let group = covered
                    .iter()
                    .filter(|pod| !self.is_group_unknown(pod))
                    .map(|pod| self.pods_restarted_with(pod).iter().filter(|one| budget.covers(one)).count())
                    .max();
                if stuck.len() > allowed.max(budget.most_allowed()) {
                    let names = text::names(stuck.iter().map(|pod| pod.meta.name()));
                    demand.fit =
                        Fit::Never(format!("{names} would have nowhere to go, so it would never refill"));
                } else if let Some(size) = group.filter(|size| *size > budget.most_allowed()) {
                    demand.fit =
                        Fit::Never(format!("a group of {size} restarts as one, and it never allows so many"));
                }
            }
            Fit::Never(_) => {
                let pod = *covered.first()?;
                if let Some(deployment) = self.single_replica_owner(pod).filter(|_| !stranded.contains(&pod))
                {
                    demand.fit = Fit::Waits { allowed: 0 };
                    let message = format!(
                        "PDB {} never lets the only replica, pod {}, go. rollgate can give Deployment {} one more \
                         replica, evict once that is ready elsewhere, and put the count back",
                        budget.meta.key,
                        pod.meta.name(),
                        deployment.meta.name(),
                    );
                    return Some(Finding::confirm(Code::SingleReplica, message));
                }
            }
            _ => {}
        }
        demand.finding()
    }

    /// The Deployment of which this is the only replica, if one more would let it go.
    pub fn single_replica_owner(&self, pod: &Pod) -> Option<&'a Arc<DynamicObject>> {
        let deployment = self.deployment_of(pod).filter(|one| one.count("/spec/replicas") == Some(1))?;
        let is_autoscaled = managers::autoscaler_of(deployment, self.autoscalers.as_ref().ok()?).is_some();
        (self.could_borrow(pod) && !is_autoscaled).then_some(deployment)
    }

    /// Whether a second replica is all that its budget lacks.
    fn could_borrow(&self, pod: &Pod) -> bool {
        let budgets = self.budgets.as_ref().map(|index| index.covering(pod)).unwrap_or_default();
        let helps = matches!(budgets[..], [only] if only.most_allowed() == 0 && only.required_of(2) < 2);
        helps && self.drainer == Drainer::Rollgate && pod.is_owned_by_kind("ReplicaSet")
    }

    fn deployment_of(&self, pod: &Pod) -> Option<&'a Arc<DynamicObject>> {
        let set = pod.meta.controller.as_ref().filter(|owner| owner.kind == "ReplicaSet")?;
        let name = set.name.strip_suffix(pod.meta.labels.get("pod-template-hash")?)?.strip_suffix('-')?;
        self.deployments.as_ref().ok()?.get(pod.meta.namespace(), name)
    }
}

pub fn nodes_of<'u>(units: &[&'u Unit]) -> Vec<&'u str> {
    units.iter().flat_map(|unit| &unit.nodes).map(|node| node.as_str()).collect()
}
