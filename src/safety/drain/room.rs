//! Whether evicted pods have anywhere to go: requests, selectors, taints and volumes.
//! Pod affinity and spread are left to the scheduler, so this can miss a problem but not invent one.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::DrainSnapshot;
use crate::model::{DynamicObject, Name, Node, Placement, Pod, Resources};

/// Each node's unreserved room, worked out when first asked for.
#[derive(Default)]
pub struct Free(RefCell<HashMap<Name, Resources>>);

impl<'a> DrainSnapshot<'a> {
    /// Those of `pods` whose replacement would fit on no other node. The largest are placed first.
    pub(super) fn stranded(&self, vacated: &[&str], pods: &[&'a Arc<Pod>]) -> Vec<&'a Arc<Pod>> {
        let Ok(nodes) = &self.nodes else { return Vec::new() };
        let vacated: HashSet<&str> = vacated.iter().copied().collect();
        let moves = |pod: &&Arc<Pod>| pod.node.as_deref().is_some_and(|node| vacated.contains(node));
        let mut moving: Vec<_> =
            pods.iter().copied().filter(|pod| moves(pod) && pod.meta.controller.is_some()).collect();
        moving.sort_by_key(|pod| std::cmp::Reverse((pod.requests.milli_cpu, pod.requests.memory_bytes)));
        let open =
            |node: &&Arc<Node>| node.ready && !node.cordoned && !vacated.contains(node.meta.name().as_str());
        // Most pods fit on one of the first nodes, so neither the rest nor their room is looked at until needed.
        let mut unseen = nodes.iter().filter(open);
        let mut seen: Vec<(&Node, Option<Resources>)> = Vec::new();
        moving.retain(|pod| {
            let volumes: Vec<_> = self.volumes_of(pod).map(|volume| volume_placement(volume)).collect();
            let suits = |node: &Node| {
                pod.placement.selects(node)
                    && pod.placement.untolerated_taint(node).is_none()
                    && volumes.iter().all(|volume| volume.selects(node))
            };
            let place = |(node, room): &mut (&Node, Option<Resources>)| {
                room.is_none_or(|room| holds(room, pod.requests))
                    && suits(node)
                    && take(room.get_or_insert_with(|| self.free_on(node)), pod.requests)
            };
            let is_placed = seen.iter_mut().any(place)
                || unseen.any(|node| {
                    seen.push((node, None));
                    seen.last_mut().is_some_and(place)
                });
            !is_placed
        });
        moving
    }

    fn free_on(&self, node: &Node) -> Resources {
        let count = || {
            let running = self.pods.on_node(node.meta.name()).filter(|pod| !pod.is_finished());
            running.fold(node.allocatable, |room, pod| less(room, pod.requests))
        };
        *self.free.0.borrow_mut().entry(node.meta.name().clone()).or_insert_with(count)
    }

    pub(super) fn volumes_of(&self, pod: &Pod) -> impl Iterator<Item = &'a Arc<DynamicObject>> {
        let claims =
            pod.claims.iter().filter_map(|claim| self.claims.as_ref().ok()?.get(pod.meta.namespace(), claim));
        claims.filter_map(|claim| self.volumes.as_ref().ok()?.get("", claim.text("/spec/volumeName")?))
    }
}

fn volume_placement(volume: &DynamicObject) -> Placement {
    Placement {
        terms: Placement::terms_from(volume.at("/spec/nodeAffinity/required")),
        ..Placement::default()
    }
}

fn holds(room: Resources, wanted: Resources) -> bool {
    wanted.milli_cpu <= room.milli_cpu && wanted.memory_bytes <= room.memory_bytes && wanted.pods <= room.pods
}

/// Takes all that is wanted, or nothing.
fn take(room: &mut Resources, wanted: Resources) -> bool {
    let fits = holds(*room, wanted);
    if fits {
        *room = less(*room, wanted);
    }
    fits
}

fn less(room: Resources, taken: Resources) -> Resources {
    Resources {
        milli_cpu: room.milli_cpu.saturating_sub(taken.milli_cpu),
        memory_bytes: room.memory_bytes.saturating_sub(taken.memory_bytes),
        pods: room.pods.saturating_sub(taken.pods),
    }
}
