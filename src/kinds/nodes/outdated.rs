//! A taint that makes the scheduler prefer other nodes to those that are still to be drained, so that an evicted pod
//! moves once. A node's taints are one list that others write too, so each patch touches a single entry.

use serde_json::{Value, json};

use crate::model::{Node, Taint};

fn position(node: &Node) -> Option<usize> {
    node.taint_keys.iter().position(|key| key == Taint::OUTDATED)
}

pub fn is_tainted(node: &Node) -> bool {
    position(node).is_some()
}

/// JSON patch operations.
pub fn taint(node: &Node) -> Vec<Value> {
    let taint = json!({"key": Taint::OUTDATED, "effect": "PreferNoSchedule"});
    match node.taint_keys[..] {
        _ if is_tainted(node) => Vec::new(),
        [] => vec![
            json!({"op": "test", "path": "/spec/taints", "value": null}),
            json!({"op": "add", "path": "/spec/taints", "value": [taint]}),
        ],
        _ => vec![json!({"op": "add", "path": "/spec/taints/-", "value": taint})],
    }
}

pub fn untaint(node: &Node) -> Vec<Value> {
    let Some(at) = position(node) else { return Vec::new() };
    vec![
        json!({"op": "test", "path": format!("/spec/taints/{at}/key"), "value": Taint::OUTDATED}),
        json!({"op": "remove", "path": format!("/spec/taints/{at}")}),
    ]
}
