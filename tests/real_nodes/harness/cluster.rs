//! The one cluster of a run.

use std::fs;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::control_plane::{self, ControlPlane};
use super::node::{self, BRIDGE, NODES, Node};
use super::sandbox::Sandbox;
use super::{Json, eventually, images};

pub struct Cluster {
    pub sandbox: Sandbox,
    pub control_plane: ControlPlane,
    nodes: [Mutex<Node>; NODES.len()],
}

impl Cluster {
    pub fn start() -> Self {
        let sandbox = Sandbox::open();
        // Before the client's runtime starts its threads.
        sandbox.join_network();
        sandbox.ip("link set lo up");
        // Left to itself, a bridge changes its hardware address as nodes come and go.
        sandbox.ip(&format!("link add {BRIDGE} address 02:00:00:00:00:01 up type bridge"));
        sandbox.ip(&format!("address add {}/24 dev {BRIDGE}", control_plane::ADDRESS));
        NODES.into_iter().for_each(|name| sandbox.ip(&node::route_to_pods(name)));
        fs::write(sandbox.folder.join("images.tar"), images::archive()).expect("the images");

        let control_plane = ControlPlane::start(&sandbox);
        let nodes = NODES.map(|name| {
            let mut node = Node::install(&sandbox, name);
            node.power_on(&sandbox);
            Mutex::new(node)
        });
        let cluster = Self { sandbox, control_plane, nodes };
        cluster.wait_for_nodes();
        cluster
    }

    pub fn node(&self, name: &str) -> MutexGuard<'_, Node> {
        let index = NODES.iter().position(|&node| node == name).expect("a node's name");
        self.nodes[index].lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Until each is Ready, and has no taint.
    pub fn wait_for_nodes(&self) {
        for name in NODES {
            eventually(&format!("{name} to be Ready"), || {
                self.node(name).assert_running();
                match self.control_plane.api.send("GET", &format!("/api/v1/nodes/{name}"), "", &Value::Null) {
                    Ok(node) if node.is_ready() && node["spec"]["taints"].is_null() => Ok(()),
                    seen => Err(format!("{seen:?}\n{}", self.node(name).log_tail())),
                }
            });
        }
    }
}
