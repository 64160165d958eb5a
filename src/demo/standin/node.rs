//! A Node as its kubelet would register it.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::demo::object::{Json, Object, hash, stamp};
use crate::demo::resource::NODES;

pub const ZONE: &str = "topology.kubernetes.io/zone";

pub fn ready(name: &str, kubelet: &str, now: Timestamp, additions: &Value) -> Object {
    let room = json!({"cpu": "16", "memory": "64Gi", "pods": "110"});
    let node = json!({
        "metadata": {"labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "spec": {"providerID": provider_id(name)},
        "status": booted(name, kubelet, now).merged(&json!({"capacity": room, "allocatable": room})),
    });
    Object::draft(NODES, "", name, node.merged(additions))
}

/// The part of a Node's status that a boot renews.
pub fn booted(name: &str, kubelet: &str, now: Timestamp) -> Value {
    json!({
        "nodeInfo": {
            "kubeletVersion": kubelet,
            "osImage": "Ubuntu 24.04.3 LTS",
            "bootID": format!("{:016x}", hash((name, now))),
        },
        "conditions": [{
            "type": "Ready",
            "status": "True",
            "reason": "KubeletReady",
            "message": "kubelet is posting ready status",
            "lastHeartbeatTime": stamp(now),
            "lastTransitionTime": stamp(now),
        }],
    })
}

pub fn provider_id(name: &str) -> String {
    format!("standin://{name}")
}
