//! What other pools' upgrades are doing to a node. Each pool has a Lease of its own, so none keeps the others out.

use std::sync::Arc;

use super::{PROFILE, cordon, record};
use crate::{
    model::{Node, Pod, PodPhase, Reader, Resource, WatchKey},
    rollout::{Driver, Target},
};

/// Who is driving the upgrade that has this node in flight.
pub fn upgrader(reader: &Reader, node: &Node) -> Option<Driver> {
    if !cordon::is_in_upgrade(node) {
        return None;
    }
    // A node that joined after the start has no copy of the record, and may be any pool's.
    let pools = match record::selector_on(node) {
        Some(own) => [own].into(),
        None => record::selectors(&reader.list(WatchKey::all(Resource::NODES)).ok()?),
    };
    pools.iter().find_map(|selector| Driver::wait_for(reader, &Target::new(&PROFILE, "", selector)))
}

/// Why the control plane cannot spare this node now: another is in an upgrade, is down, or has a static pod
/// that is not ready.
pub fn control_plane_at_risk(reader: &Reader, going: &str) -> Option<String> {
    let (nodes, pods) = (
        reader.list::<Node>(WatchKey::all(Resource::NODES)),
        reader.list::<Pod>(WatchKey::all(Resource::PODS)),
    );
    let (nodes, pods) = match (nodes, pods) {
        (Ok(nodes), Ok(pods)) => (nodes, pods),
        (Err(cause), _) | (_, Err(cause)) => {
            return Some(format!("the rest of the control plane cannot be read: {cause}"));
        }
    };
    let mut others = nodes.iter().filter(|node| node.is_control_plane() && node.meta.name() != going);
    others.find_map(|node| {
        let name = node.meta.name();
        if cordon::is_in_upgrade(node) {
            return Some(format!("control-plane node {name} is in flight"));
        }
        let unready = || {
            let is_unready =
                |pod: &&Arc<Pod>| pod.is_mirror() && !pod.is_serving() && pod.phase != PodPhase::Succeeded;
            Some(format!(
                "static pod {} is not ready on control-plane node {name}",
                pods.on_node(name).find(is_unready)?.meta.key
            ))
        };
        node.outage().map(|outage| format!("control-plane {outage}")).or_else(unready)
    })
}
