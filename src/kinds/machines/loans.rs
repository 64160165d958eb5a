//! One more replica for a Deployment whose only pod holds up Cluster API's drain. It is added once the Node is
//! cordoned, so that it lands elsewhere.

use crate::{
    kinds::{Step, nodes::extra_replica},
    model::Reader,
    rollout::{Code, Rollout, Unit},
    safety::DrainAction,
    write::Write,
};

pub fn advance(reader: &Reader, rollout: &Rollout, step: &Step) -> Vec<Write> {
    if !step.accepted.contains(&Code::SingleReplica) {
        return Vec::new();
    }
    let is_draining =
        |unit: &&Unit| unit.is_deleting() && unit.node.as_ref().is_some_and(|node| node.cordoned);
    let draining: Vec<_> = rollout.units.iter().filter(is_draining).collect();
    let mut writes = extra_replica::remove(reader, &rollout.side, |_, pod_is_gone| pod_is_gone);
    if let Ok(snapshot) = super::snapshot(reader, rollout, &draining) {
        let nodes = draining.iter().flat_map(|unit| &unit.nodes);
        let pods = nodes
            .flat_map(|node| snapshot.pods_on(node, DrainAction::Evicted))
            .filter(|pod| pod.is_serving());
        writes.extend(pods.filter_map(|pod| {
            Some(extra_replica::add(snapshot.single_replica_owner(pod)?, pod, &rollout.side))
        }));
    }
    writes
}

/// A drain that rollgate no longer watches still needs its replica, so only those whose pod has gone are due.
pub fn give_back(reader: &Reader, rollout: &Rollout) -> Vec<Write> {
    extra_replica::remove(reader, &rollout.side, |_, pod_is_gone| pod_is_gone)
}

/// All of them, since no rollout will be left to do it later.
pub fn call_in(reader: &Reader, rollout: &Rollout) -> Vec<Write> {
    let is_ours = |node: &str| rollout.units.iter().flat_map(|unit| &unit.nodes).any(|ours| ours == node);
    extra_replica::remove(reader, &rollout.side, |node, pod_is_gone| pod_is_gone || is_ours(node))
}
