//! Three nodes with kubelet, containerd, runc and kube-proxy, and their control plane, in Linux namespaces.
//!
//! Tests share the cluster, and each has a [`Lab`]. Commands, workloads and waiting are the end-to-end
//! harness's own files, which need no more than a `Lab` with the same methods.

#[path = "../../e2e/harness/api.rs"]
mod api;
#[path = "../../e2e/harness/command.rs"]
mod command;
#[path = "../../e2e/harness/console.rs"]
mod console;
#[path = "../../e2e/harness/history.rs"]
mod history;
#[path = "../../e2e/harness/json.rs"]
mod json;
#[path = "../../e2e/harness/programs.rs"]
mod programs;
#[path = "../../e2e/harness/prometheus.rs"]
mod prometheus;
#[path = "../../e2e/harness/proxy/mod.rs"]
#[allow(dead_code, reason = "only `command` names it")]
mod proxy;
#[path = "../../e2e/harness/reaper.rs"]
pub mod reaper;
#[path = "../../e2e/harness/wait.rs"]
mod wait;
#[path = "../../e2e/harness/workload.rs"]
mod workload;

mod cgroups;
mod cluster;
mod control_plane;
pub mod images;
mod lab;
mod node;
mod packages;
pub mod requests;
mod requirements;
mod sandbox;

pub use serde_json::{Value, json};

pub use self::api::Api;
pub use self::command::{Outcome, Rollgate, Running};
pub use self::console::{Console, key};
pub use self::control_plane::ADDRESS as CONTROL_PLANE;
pub use self::history::History;
pub use self::json::{Json, now};
pub use self::lab::{Lab, User, stop_slowly};
pub use self::node::NODES;
pub use self::prometheus::Prometheus;
pub use self::proxy::{Caught, Fault, Proxy, Request, Trap};
pub use self::wait::{PATIENCE, eventually, wait_until};
pub use self::workload::{Draft, Workload};

/// A [`Lab`]. Where the machine cannot run nodes, it says so and returns from the test.
///
/// `lab!(alone)` waits until no other test has a pod, and keeps them out. It is for tests that disturb nodes.
macro_rules! lab {
    (@or_skip $lab:expr) => {
        match $lab {
            Some(lab) => lab,
            None => return,
        }
    };
    (alone) => {
        lab!(@or_skip $crate::harness::Lab::alone())
    };
    () => {
        lab!(@or_skip $crate::harness::Lab::shared())
    };
}
