//! Drains, and upgrades of a pool of nodes.

mod drain_troubles;
mod drains;
mod lifecycles;
mod loans;
mod neighbours;
pub mod pools;
mod preflight;
mod preview;
mod unreadable;

use crate::harness::*;

/// A pod that no controller looks after.
fn bare_pod(lab: &Lab, name: &str, node: &str, changes: Value) {
    let containers = json!([{"name": "main", "image": "tool:v1"}]);
    let mut pod = json!({"metadata": {"name": name}, "spec": {"nodeName": node, "containers": containers}});
    json_patch::merge(&mut pod, &changes);
    lab.api.create(&lab.path("v1", "pods"), pod);
    wait_until("the pod", || lab.pod(name), Json::is_ready);
}

/// A Deployment with as many pods on each node.
pub fn web(lab: &Lab, replicas: usize) -> Workload<'_> {
    lab.deployment("web", replicas).spread().create()
}

fn assert_no_annotations(lab: &Lab) {
    for node in lab.nodes() {
        assert!(node.our_annotations().is_empty(), "{} keeps {:?}", node.name(), node.our_annotations());
    }
}

fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}
