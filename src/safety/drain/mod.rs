//! What emptying a set of nodes would do to the pods on them. Drains and Machines share it.

mod consent;
mod demands;
mod endpoints;
mod evidence;
mod groups;
mod hazards;
mod rehearsal;
mod suggest;
#[cfg(test)]
mod tests;

use std::{cell::OnceCell, collections::HashSet, sync::Arc};

pub use hazards::{is_virtual_machine, loses_data};

use self::{demands::Turn, hazards::Hazards, rehearsal::Topology};
use super::{BudgetIndex, Services, Webhooks, WhatIf, managers};
use crate::{
    model::{ClusterRef, DynamicObject, Listing, Node, Objects, Pod, Reader, Resource, Unknown, WatchKey},
    rollout::{Finding, Unit},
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
    /// It can compute a budget itself.
    Rollgate,
    /// It can only evict, and then destroys the node.
    ClusterApi,
}

/// Where the evicted pods go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Capacity {
    /// To the other nodes.
    #[default]
    AsItIs,
    /// A node like the old one joins before the drain.
    AddedFirst,
}

/// How many pods one finding speaks of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// All that it applies to, for a plan that has to be short.
    #[default]
    Together,
    /// Those of one workload.
    BySubject,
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
    jobs: Listing<'a, DynamicObject>,
    namespaces: Listing<'a, DynamicObject>,
    services: Services<'a>,
    webhooks: Webhooks<'a>,
    drainer: Drainer,
    action: Box<dyn Fn(&Pod) -> DrainAction + 'a>,
    topology: OnceCell<Topology<'a>>,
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
            jobs: reader.list(all(Resource::JOBS)),
            namespaces: reader.list(all(Resource::NAMESPACES)),
            services: Services::read(reader, side, ""),
            webhooks: Webhooks::read(reader, side),
            drainer,
            action: Box::new(action),
            topology: OnceCell::new(),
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

    /// What emptying these nodes together, now, would do.
    pub fn simulate_drain(&self, nodes: &[&str]) -> WhatIf {
        self.simulate(&[nodes.to_vec()], Capacity::AsItIs, Grouping::Together)
    }

    /// What emptying each batch in turn would do, with its nodes back before the next. The demands are the first's.
    pub fn simulate(&self, batches: &[Vec<&str>], capacity: Capacity, grouping: Grouping) -> WhatIf {
        let (mut whole, mut hazards, mut said) = (
            WhatIf::default(),
            Hazards::new(self.drainer == Drainer::ClusterApi || capacity == Capacity::AddedFirst),
            HashSet::new(),
        );
        for (at, (nodes, setbacks)) in batches.iter().zip(self.rehearse(batches, capacity)).enumerate() {
            let disrupted_pods = self.disrupted_pods(nodes);
            let turn = if at == 0 { Turn::Now } else { Turn::Later };
            let WhatIf { demands, findings } = self.demands(&disrupted_pods, &setbacks, turn);
            if turn == Turn::Now {
                whole.demands = demands;
            }
            let is_news = |it: &Finding| said.insert((it.code, it.severity, it.subject.clone()));
            let findings = findings.into_iter().chain(self.endpoint_hazards(nodes, &disrupted_pods));
            whole.findings.extend(findings.filter(is_news));
            self.note_hazards(&mut hazards, nodes, &disrupted_pods, &setbacks);
        }
        whole.findings.extend(self.describe(hazards, grouping));
        whole.findings.extend(self.missing_evidence(&batches.concat()));
        whole.findings.sort_by_key(|finding| finding.severity);
        whole
    }

    fn volumes_of(&self, pod: &Pod) -> impl Iterator<Item = &'a Arc<DynamicObject>> {
        let claims =
            pod.claims.iter().filter_map(|claim| self.claims.as_ref().ok()?.get(pod.meta.namespace(), claim));
        claims.filter_map(|claim| self.volumes.as_ref().ok()?.get("", claim.text("/spec/volumeName")?))
    }

    /// The volumes of the pods that stay on a node. A pod owns the claim of an ephemeral one.
    /// `None` if one of them has a claim that cannot be followed.
    pub fn volumes_kept_on(&self, node: &str) -> Option<Vec<&'a Arc<DynamicObject>>> {
        let (Ok(claims), Ok(volumes)) = (&self.claims, &self.volumes) else {
            return self.pods_on(node, DrainAction::Stays).all(|pod| pod.claims.is_empty()).then(Vec::new);
        };
        let mut kept = Vec::new();
        for pod in self.pods_on(node, DrainAction::Stays) {
            let owned = claims
                .in_namespace(pod.meta.namespace())
                .filter(|claim| claim.meta.is_controlled_by(&pod.meta));
            kept.extend(owned.filter_map(|claim| volumes.get("", claim.text("/spec/volumeName")?)));
            kept.extend(self.volumes_of(pod));
        }
        Some(kept)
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
        helps && pod.is_owned_by_kind("ReplicaSet")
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
