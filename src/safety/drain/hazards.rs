//! What emptying nodes costs besides budget: data, pods that do not come back, and traffic.

use std::{collections::HashSet, sync::Arc};

use super::{DrainAction, DrainSnapshot, Drainer};
use crate::{
    model::{DynamicObject, Effect, Key, Pod, Taint, text},
    rollout::{Code, Finding, Severity},
    safety::{services::Endpoint, traffic},
};

pub fn is_virtual_machine(pod: &Pod) -> bool {
    pod.meta.labels.get("kubevirt.io") == Some("virt-launcher")
}

/// A virtual machine's emptyDirs hold nothing that its migration does not carry.
pub fn loses_data(pod: &Pod) -> bool {
    pod.has_empty_dir && !is_virtual_machine(pod)
}

pub fn tolerates_cordon(pod: &Pod) -> bool {
    let key = "node.kubernetes.io/unschedulable".into();
    pod.placement.tolerates(&Taint { key, effect: Effect::NoSchedule, ..Taint::default() })
}

fn is_local(volume: &DynamicObject) -> bool {
    !volume.at("/spec/local").is_null() || !volume.at("/spec/hostPath").is_null()
}

impl<'a> DrainSnapshot<'a> {
    pub(super) fn hazards(
        &self,
        nodes: &[&str],
        disrupted_pods: &[&'a Arc<Pod>],
        stranded: &[&Arc<Pod>],
    ) -> Vec<Finding> {
        use Severity::{Confirm, Note};
        let on_nodes = |action| {
            nodes.iter().flat_map(move |node| self.pods_on(node, action)).filter(|pod| !pod.is_finished())
        };
        let evicted: Vec<_> = on_nodes(DrainAction::Evicted).collect();
        let those =
            |test: &dyn Fn(&Pod) -> bool| evicted.iter().copied().filter(|pod| test(pod)).collect::<Vec<_>>();
        let local_loss = match self.drainer {
            Drainer::Rollgate => "has a volume on its node, and stays down until the node is back",
            Drainer::ClusterApi => "has a volume on its node, which is destroyed with the machine",
        };
        let vacated: HashSet<_> = nodes.iter().copied().collect();
        let elsewhere = disrupted_pods
            .iter()
            .copied()
            .filter(|pod| !pod.node.as_deref().is_some_and(|node| vacated.contains(node)));
        let hazards = [
            (
                Code::UnmanagedPod,
                Confirm,
                those(&|pod| pod.meta.controller.is_none()),
                "has no controller, so nothing will recreate it",
            ),
            (Code::EmptyDir, Confirm, those(&loses_data), "keeps data in an emptyDir, which is lost"),
            (
                Code::LocalVolume,
                Confirm,
                those(&|pod| self.volumes_of(pod).any(|volume| is_local(volume))),
                local_loss,
            ),
            (
                Code::NowhereToGo,
                Confirm,
                stranded.to_vec(),
                "fits on no other node (requests, selectors, taints), and would stay Pending",
            ),
            (
                Code::DrainSkipped,
                Confirm,
                on_nodes(DrainAction::Skipped).collect(),
                "is skipped by the drain and dies with the node, whatever its PDB says",
            ),
            (
                Code::DrainSkipped,
                Note,
                on_nodes(DrainAction::Awaited).collect(),
                "is not evicted: the drain waits for it to complete",
            ),
            (
                Code::ReturnsToNode,
                Note,
                those(&|pod| pod.meta.controller.is_some() && tolerates_cordon(pod)),
                "tolerates the cordon, so its replacement may land on the same node",
            ),
            (
                Code::VirtualMachine,
                Note,
                those(&is_virtual_machine),
                "runs a virtual machine, which migrates if its eviction strategy says so and goes down if not",
            ),
            (
                Code::GroupRestart,
                Note,
                elsewhere.collect(),
                "is on another node, and restarts with its LeaderWorkerSet group",
            ),
        ];
        let describe = |(code, severity, pods, what): (Code, Severity, Vec<&Arc<Pod>>, &str)| {
            let names = text::names(pods.iter().map(|pod| &pod.meta.key));
            let subject =
                if pods.len() == 1 { format!("pod {names}") } else { format!("each of the pods {names}") };
            (!pods.is_empty()).then(|| Finding { code, severity, message: format!("{subject} {what}") })
        };
        hazards.into_iter().filter_map(describe).chain(self.traffic_hazards(nodes, disrupted_pods)).collect()
    }

    fn traffic_hazards(&self, nodes: &[&str], disrupted_pods: &[&'a Arc<Pod>]) -> Vec<Finding> {
        let serving = disrupted_pods.iter().filter(|pod| pod.is_serving());
        let mut services: Vec<_> =
            serving.flat_map(|pod| self.services.selecting(pod.meta.namespace(), &pod.meta.labels)).collect();
        services.sort_by_key(|service| &service.meta.key);
        services.dedup_by_key(|service| &service.meta.key);
        let judge = |service: &'a Arc<DynamicObject>| {
            let victim = |name: &str| {
                let key = Key::new(service.meta.namespace(), name);
                disrupted_pods
                    .binary_search_by_key(&&key, |pod| &pod.meta.key)
                    .ok()
                    .map(|at| disrupted_pods[at])
            };
            let endpoints = self.services.endpoints(service);
            // A budget makes the last pods go in turn, with time for a replacement in between.
            let guarded = |pod: &Pod| {
                let budgets = self.budgets.iter().flat_map(|index| index.covering(pod));
                budgets.into_iter().any(|budget| budget.desired_healthy > 0)
            };
            let unguarded = |endpoint: &Endpoint| victim(endpoint.pod).is_some_and(|pod| !guarded(pod));
            if !endpoints.is_empty() && endpoints.iter().all(unguarded) {
                let pods = text::names(endpoints.iter().map(|endpoint| endpoint.pod));
                let message =
                    format!("Service {} would lose its last ready endpoint: {pods}", service.meta.key);
                return Some(Finding::confirm(Code::LastEndpoint, message));
            }
            let policy = traffic::local_policy(service)?;
            let serving: HashSet<_> = endpoints.iter().map(|endpoint| endpoint.node).collect();
            let losing: Vec<_> = nodes.iter().copied().filter(|node| serving.contains(node)).collect();
            let way_out = "Take the node out of the load balancer first";
            (!losing.is_empty())
                .then(|| traffic::finding(&service.meta.key.to_string(), policy, losing, way_out))
        };
        services
            .into_iter()
            .filter_map(judge)
            .chain(self.services.unknown().filter(|_| !disrupted_pods.is_empty()))
            .collect()
    }
}
