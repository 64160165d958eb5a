//! Whether one pod may run on a node, and if not, why.

use std::{fmt, rc::Rc, sync::Arc};

use super::{
    peers::PeerCheck,
    scheduler::Scheduler,
    topology::{NodeIndex, Suitability},
};
use crate::model::{DynamicObject, HostPort, Node, Operator, Placement, Pod, Requirement};

const ZONE_LABELS: [&str; 2] = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];

/// In the order in which they are tried, so the greatest is that of the node that came closest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<'a> {
    Selector,
    Taint,
    Volume,
    HostPort,
    Resource(&'a str),
    Spread,
    Affinity,
    AntiAffinity,
}

/// Follows "fits on no other node".
impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selector => f.write_str("that its node selector and affinity allow"),
            Self::Taint => f.write_str("that is ready, not cordoned, and without a taint that keeps it off"),
            Self::Volume => f.write_str("that can reach its volume"),
            Self::HostPort => f.write_str("with its host port free"),
            Self::Resource("pods") => f.write_str("with room for another pod"),
            Self::Resource(name) => write!(f, "with enough {name} free"),
            Self::Spread => f.write_str("under its topology spread constraint"),
            Self::Affinity => f.write_str("under its pod affinity"),
            Self::AntiAffinity => f.write_str("under pod anti-affinity"),
        }
    }
}

/// What a pod asks of the node itself, whatever else runs there.
pub struct NodeFilter<'a> {
    pod: &'a Pod,
    suitability: Rc<[Suitability]>,
    volumes: Vec<Placement>,
}

impl<'a> NodeFilter<'a> {
    pub fn of(scheduler: &Scheduler<'_, 'a>, pod: &'a Pod) -> Self {
        Self {
            pod,
            suitability: scheduler.topology.suitability(&pod.placement),
            volumes: scheduler.snapshot.volumes_of(pod).map(volume_placement).collect(),
        }
    }

    pub fn check(&self, at: NodeIndex, node: &Node) -> Result<(), Obstacle<'a>> {
        let Suitability { is_selected, is_tolerated } = self.suitability[at];
        if !is_selected || self.pod.pinned_to.as_ref().is_some_and(|name| name != node.meta.name()) {
            Err(Obstacle::Selector)
        } else if !is_tolerated || !node.ready {
            Err(Obstacle::Taint)
        } else if !self.volumes.iter().all(|volume| volume.selects(node)) {
            Err(Obstacle::Volume)
        } else {
            Ok(())
        }
    }
}

/// An older volume names its zones in a label, joined by `__`.
fn volume_placement(volume: &Arc<DynamicObject>) -> Placement {
    let by_label = |key: &str| {
        let values = volume.meta.labels.get(key)?.split("__").map(Into::into).collect();
        Some(Requirement { key: key.into(), operator: Operator::In, values })
    };
    let mut placement = Placement::default();
    placement.selector.0.extend(ZONE_LABELS.into_iter().filter_map(by_label));
    Placement { terms: Placement::terms_from(volume.at("/spec/nodeAffinity/required")), ..placement }
}

impl<'a> Scheduler<'_, 'a> {
    /// The filters that depend on what else runs.
    pub(super) fn check_room(
        &self,
        pod: &'a Pod,
        peers: &[PeerCheck],
        node: NodeIndex,
    ) -> Result<(), Obstacle<'a>> {
        let host = self.host(node);
        let is_taken = |port: &HostPort| {
            host.pods
                .iter()
                .flat_map(|pod| &pod.placement.peers.host_ports)
                .any(|other| port.conflicts_with(other))
        };
        if pod.placement.peers.host_ports.iter().any(is_taken) {
            return Err(Obstacle::HostPort);
        }
        if let Some(name) = host.free.lacks(&pod.requests) {
            return Err(Obstacle::Resource(name));
        }
        peers.iter().find(|check| !check.admits(node)).map_or(Ok(()), |check| Err(check.obstacle))
    }
}
