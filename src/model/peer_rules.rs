//! What a pod requires of the pods around it: affinity, anti-affinity, topology spread and host ports.

use super::{Labels, Name, Selector};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PeerRules {
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    /// Only those with `DoNotSchedule`.
    pub spread: Vec<Spread>,
    pub host_ports: Vec<HostPort>,
}

/// Some pods, and the node label whose values divide them into domains.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerm {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    pub namespaces: Vec<Name>,
    pub namespace_selector: Option<Selector>,
    pub topology_key: Name,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spread {
    pub term: PodTerm,
    pub max_skew: i32,
    pub min_domains: usize,
    /// Whether only the nodes that the pod's selector and affinity choose count as domains.
    pub honors_affinity: bool,
    /// Whether only the nodes whose taints it tolerates do. If not, a cordoned node is an empty domain.
    pub honors_taints: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i32,
    pub protocol: Name,
    /// `None` for every address.
    pub address: Option<Name>,
}

impl PeerRules {
    pub fn terms(&self) -> impl Iterator<Item = &PodTerm> {
        self.affinity.iter().chain(&self.anti_affinity).chain(self.spread.iter().map(|spread| &spread.term))
    }
}

impl PodTerm {
    pub fn selects(&self, labels: &Labels, namespace: &str, namespace_labels: &Labels) -> bool {
        let is_in_scope = self.namespaces.iter().any(|listed| listed == namespace)
            || self.namespace_selector.as_ref().is_some_and(|selector| selector.matches(namespace_labels));
        is_in_scope && self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }
}

impl HostPort {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_none() || other.address.is_none() || self.address == other.address)
    }
}
