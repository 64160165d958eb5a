//! Which nodes a Service sends traffic to, from its EndpointSlices.

use std::{collections::BTreeMap, sync::Arc};

use super::services::Services;
use crate::{
    model::{DynamicObject, Labels, Name, Reader, text},
    rollout::{Code, Finding, Rollout},
};

/// One Service that selects a rollout's pods.
#[derive(Clone, Debug, PartialEq)]
pub struct Traffic {
    pub service: Name,
    /// The policy that is `Local`, if one is.
    pub local_policy: Option<&'static str>,
    /// The nodes that have a ready endpoint, by name.
    pub nodes: Vec<LocalEndpoints>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LocalEndpoints {
    pub node: Name,
    pub old: usize,
    pub new: usize,
    /// Under a Local policy, replacing its old pods leaves it with no endpoint.
    pub at_risk: bool,
}

pub fn local_policy(service: &DynamicObject) -> Option<&'static str> {
    let policies = ["externalTrafficPolicy", "internalTrafficPolicy"];
    policies.into_iter().find(|policy| service.at("/spec")[policy] == "Local")
}

/// Each Service that selects pods with these labels.
pub fn of_rollout(reader: &Reader, rollout: &Rollout, labels: &Labels) -> Vec<Traffic> {
    let namespace = &rollout.target.key.namespace;
    let services = Services::read(reader, &rollout.side, namespace);
    let selecting = services.selecting(namespace, labels);
    if selecting.is_empty() {
        return Vec::new();
    }
    // In a unit of two revisions the new pod comes first.
    let new_pods = rollout.units.iter().filter(|unit| unit.is_committed()).flat_map(|unit| {
        unit.pods.iter().take(if unit.is_new() { usize::MAX } else { 1 }).map(|pod| pod.meta.name().as_str())
    });
    let new_pods: std::collections::HashSet<_> = new_pods.collect();
    let describe = |service| {
        let local_policy = local_policy(service);
        let mut nodes: BTreeMap<&str, LocalEndpoints> = BTreeMap::new();
        for endpoint in services.endpoints(service) {
            let node = nodes.entry(endpoint.node).or_default();
            *(if new_pods.contains(endpoint.pod) { &mut node.new } else { &mut node.old }) += 1;
        }
        let finish = |(name, counts): (&str, LocalEndpoints)| LocalEndpoints {
            node: name.into(),
            at_risk: local_policy.is_some() && counts.new == 0,
            ..counts
        };
        Traffic {
            service: service.meta.name().clone(),
            local_policy,
            nodes: nodes.into_iter().map(finish).collect(),
        }
    };
    selecting.into_iter().map(Arc::as_ref).map(describe).collect()
}

/// Says that `nodes` would lose their last endpoint of a Local Service.
pub fn finding<'n>(
    service: &str,
    policy: &str,
    nodes: impl IntoIterator<Item = &'n str>,
    way_out: &str,
) -> Finding {
    let nodes = match text::names(nodes) {
        none if none.is_empty() => "a node".to_owned(),
        names => names,
    };
    let message = format!(
        "Service {service} has {policy}: Local, so traffic sent to {nodes} is dropped when its last pod there \
         goes. {way_out}"
    );
    Finding::confirm(Code::LocalTraffic, message)
}
