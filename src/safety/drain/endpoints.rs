//! The Services, and the webhooks behind them, that emptying some nodes together leaves without a pod.

use std::{collections::HashSet, sync::Arc};

use super::DrainSnapshot;
use crate::{
    model::{DynamicObject, Key, Pod, text},
    rollout::{Code, Finding, Severity},
    safety::{services::Endpoint, traffic},
};

impl<'a> DrainSnapshot<'a> {
    /// `disrupted_pods` are in the order of their keys.
    pub(super) fn endpoint_hazards(&self, nodes: &[&str], disrupted_pods: &[&'a Arc<Pod>]) -> Vec<Finding> {
        let serving = disrupted_pods.iter().filter(|pod| pod.is_serving());
        let mut services: Vec<_> =
            serving.flat_map(|pod| self.services.selecting(pod.meta.namespace(), &pod.meta.labels)).collect();
        services.sort_by_key(|service| &service.meta.key);
        services.dedup_by_key(|service| &service.meta.key);
        let mut findings = Vec::new();
        for service in services {
            let (key, endpoints) = (&service.meta.key, self.services.endpoints(service));
            let victim = |endpoint: &Endpoint| {
                let key = Key::new(&key.namespace, endpoint.pod);
                Some(disrupted_pods[disrupted_pods.binary_search_by_key(&&key, |pod| &pod.meta.key).ok()?])
            };
            let all: Option<Vec<_>> = endpoints.iter().map(victim).collect();
            if let Some(all) = all.filter(|all| !all.is_empty()) {
                let pods = text::names(all.iter().map(|pod| pod.meta.name()));
                let is_guarded = all.iter().any(|pod| self.is_guarded(pod));
                findings.extend(self.webhooks_at_risk(key, &pods, is_guarded));
                if !is_guarded {
                    let message = format!("Service {key} would lose its last ready endpoint: {pods}");
                    findings.push(Finding::confirm(Code::LastEndpoint, message).about("Service", key));
                    continue;
                }
            }
            findings.extend(local_traffic(service, endpoints, nodes));
        }
        findings.extend(self.services.unknown().filter(|_| !disrupted_pods.is_empty()));
        findings
    }

    /// A budget makes the last pods go in turn, with time for a replacement in between.
    fn is_guarded(&self, pod: &Pod) -> bool {
        self.budgets.iter().flat_map(|index| index.covering(pod)).any(|budget| budget.desired_healthy > 0)
    }

    fn webhooks_at_risk(&self, service: &Key, pods: &str, is_guarded: bool) -> Vec<Finding> {
        let (severity, outlook) = if is_guarded {
            (Severity::Note, "Its PDB makes them go in turn")
        } else {
            (
                Severity::Confirm,
                "Without one, the API server refuses all that it covers, which may be their own replacements. Add a replica on another node, or a PDB",
            )
        };
        let behind = self.webhooks.closed.iter().filter(|webhook| webhook.service == *service);
        let at_risk = behind.map(|webhook| {
            let message = format!(
                "webhook {} fails closed, and every ready pod of it would go: {pods}. {outlook}",
                webhook.name()
            );
            webhook.blamed(Finding::new(Code::WebhookAtRisk, severity, message))
        });
        // `last-endpoint` has asked about these pods already.
        let unknown = self.webhooks.unreadable.filter(|_| !is_guarded).map(|cause| {
            let message = format!("rollgate cannot tell whether Service {service} is a webhook's: {cause}");
            Finding::note(Code::EvidenceMissing, message).about("Service", service)
        });
        at_risk.chain(unknown).collect()
    }
}

fn local_traffic(service: &DynamicObject, endpoints: &[Endpoint], nodes: &[&str]) -> Option<Finding> {
    let policy = traffic::local_policy(service)?;
    let serving: HashSet<_> = endpoints.iter().map(|endpoint| endpoint.node).collect();
    let losing: Vec<_> = nodes.iter().copied().filter(|node| serving.contains(node)).collect();
    let (key, way_out) = (&service.meta.key, "Take the node out of the load balancer first");
    (!losing.is_empty())
        .then(|| traffic::finding(&key.to_string(), policy, losing, way_out).about("Service", key))
}
