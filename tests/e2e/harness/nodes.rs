//! A lab's nodes. Their label and taint keep each test's pods on its own.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Json, Lab, eventually, now};

const LIFECYCLE_PREFIX: &str = "node.kubernetes.io/";

/// A condition's type and status, and the taint that the node lifecycle controller gives for it.
const TAINT_BY_CONDITION: [(&str, &str, &str); 6] = [
    ("Ready", "False", "not-ready"),
    ("Ready", "Unknown", "unreachable"),
    ("MemoryPressure", "True", "memory-pressure"),
    ("DiskPressure", "True", "disk-pressure"),
    ("PIDPressure", "True", "pid-pressure"),
    ("NetworkUnavailable", "True", "network-unavailable"),
];

impl Lab {
    /// The name of a node. It lies in `zone-a`, `zone-b` or `zone-c`, in turn.
    pub fn node(&self, index: usize) -> String {
        format!("{}-node-{index:02}", self.namespace)
    }

    /// The label selector of all the lab's nodes.
    pub fn selector(&self) -> String {
        format!("lab={}", self.namespace)
    }

    /// The part of a pod's spec that puts it on the lab's nodes.
    pub fn placement(&self) -> Value {
        json!({"nodeSelector": {"lab": self.namespace}, "tolerations": [self.taint()]})
    }

    pub fn taint(&self) -> Value {
        json!({"key": "lab", "value": self.namespace, "effect": "NoSchedule"})
    }

    /// Adds a ready node at v1.33.0, with `changes` merged in, and waits for its taints to match its conditions.
    pub fn add_node(&self, index: usize, changes: Value) -> Value {
        let node = self.register_node(index, changes);
        self.await_taints();
        node
    }

    /// Returns at once, while the node has the `not-ready` taint that admission gives every new one.
    pub fn register_node(&self, index: usize, changes: Value) -> Value {
        let name = self.node(index);
        let room = json!({"cpu": "64", "memory": "256Gi", "pods": "110"});
        let mut node = json!({
            "metadata": {"name": name, "labels": {
                "lab": self.namespace,
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "topology.kubernetes.io/zone": (["zone-a", "zone-b", "zone-c"][index % 3]),
            }},
            "spec": {"taints": [self.taint()]},
            "status": {
                "capacity": room,
                "allocatable": room,
                "nodeInfo": {"kubeletVersion": "v1.33.0", "bootID": boot_id()},
                "conditions": [condition("Ready", "True")],
            },
        });
        json_patch::merge(&mut node, &changes);
        self.api.create("/api/v1/nodes", node)
    }

    pub fn nodes_path(&self) -> String {
        format!("/api/v1/nodes?labelSelector={}", self.selector())
    }

    pub fn nodes(&self) -> Vec<Value> {
        self.api.list(&self.nodes_path())
    }

    /// Waits until the node lifecycle controller has caught up with every node's conditions and cordon.
    pub fn await_taints(&self) {
        eventually("the taints to follow the nodes' conditions", || {
            let behind = self.nodes().into_iter().find(|node| !has_its_taints(node));
            behind.map_or(Ok(()), |node| Err(node.to_string()))
        });
    }

    pub fn patch_node(&self, node: &str, patch: Value) {
        self.api.patch(&format!("/api/v1/nodes/{node}"), patch);
        self.await_taints();
    }

    /// The kubelet stops working on a node whose `Ready` is not `True`.
    pub fn set_node_condition(&self, node: &str, kind: &str, status: &str) {
        self.set_node_status(node, json!({"conditions": [condition(kind, status)]}));
    }

    /// The node is `Ready` on a new boot, with its kubelet at `version`.
    pub fn reboot(&self, node: &str, version: &str) {
        let info = json!({"kubeletVersion": version, "bootID": boot_id()});
        self.set_node_status(node, json!({"nodeInfo": info, "conditions": [condition("Ready", "True")]}));
    }

    fn set_node_status(&self, node: &str, status: Value) {
        self.api.patch_by_key(&format!("/api/v1/nodes/{node}/status"), json!({"status": status}));
        self.await_taints();
    }

    pub fn cordoned(&self) -> Vec<String> {
        let nodes = self.nodes().into_iter().filter(|node| node["spec"]["unschedulable"] == true);
        nodes.map(|node| node.name().to_owned()).collect()
    }
}

fn condition(kind: &str, status: &str) -> Value {
    json!({"type": kind, "status": status, "lastHeartbeatTime": now(), "lastTransitionTime": now()})
}

fn boot_id() -> String {
    format!("boot-{}", fastrand::u64(..))
}

/// A `NoExecute` taint must have gone with its cause, but need not have come: none does while every node is down.
fn has_its_taints(node: &Value) -> bool {
    let conditions = node["status"]["conditions"].items();
    let holds =
        |kind, status| conditions.iter().any(|found| found["type"] == kind && found["status"] == status);
    let by_condition = TAINT_BY_CONDITION.into_iter().filter(|&(kind, status, _)| holds(kind, status));
    let by_cordon = (node["spec"]["unschedulable"] == true).then_some("unschedulable");
    let due: BTreeSet<_> = by_condition.map(|(.., taint)| taint).chain(by_cordon).collect();
    let with_effect = |effect: &str| -> BTreeSet<_> {
        let taints = node["spec"]["taints"].items().iter().filter(|taint| taint["effect"] == effect);
        let keys = taints.filter_map(|taint| taint["key"].text().strip_prefix(LIFECYCLE_PREFIX));
        keys.filter(|key| *key == "unschedulable" || TAINT_BY_CONDITION.iter().any(|row| row.2 == *key))
            .collect()
    };
    with_effect("NoSchedule") == due && with_effect("NoExecute").is_subset(&due)
}
