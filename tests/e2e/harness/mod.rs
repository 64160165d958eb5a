//! Real etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback, with a stand-in kubelet.
//!
//! Tests share a control plane and run side by side. Each has a [`Lab`]: a namespace, nodes that take only its
//! pods, and a [`Proxy`] that logs what the binary asks and injects faults.
//!
//! As in a real cluster, nodes are tainted by their conditions, the operator goes through RBAC, and pods are made
//! from [a template](Lab::template) with a shell command, probes and a sidecar.
//!
//! ```ignore
//! let lab = lab!(6);
//! let agent = lab.daemon_set("agent").create();
//! let history = agent.follow_pods();
//! lab.run("start ds/agent --image main=agent:v2 --soak 1s --yes").done().says("canary");
//! agent.rests_at(&[("v1", 5), ("v2", 1)]);
//! assert_eq!(history.fewest_ready(), 5);
//! ```

mod api;
mod command;
mod console;
mod history;
mod incidents;
mod json;
mod lab;
mod nodes;
mod plane;
mod pods;
pub mod programs;
mod prometheus;
mod proxy;
pub mod reaper;
mod rights;
mod status;
mod template;
mod wait;
mod workload;

pub use serde_json::{Value, json};

pub use self::api::Api;
pub use self::command::{Outcome, Rollgate, Running};
pub use self::console::{Console, key};
pub use self::history::History;
pub use self::json::{Json, now};
pub use self::lab::{Lab, User};
pub use self::plane::Plane;
pub use self::prometheus::Prometheus;
pub use self::proxy::{Caught, Fault, Proxy, Request, Trap};
pub use self::rights::shipped_rules;
pub use self::status::Status;
pub use self::template::stop_slowly;
pub use self::wait::{PATIENCE, eventually, wait_until};
pub use self::workload::{Draft, Workload};

/// A [`Lab`] with this many nodes. Where there is no control plane, it says so and returns from the test.
///
/// `lab!(alone, N)` has a second control plane to itself. Such tests take turns, so keep them few.
macro_rules! lab {
    (alone, $nodes:expr) => {
        lab!(@or_skip $crate::harness::Lab::alone($nodes))
    };
    (@or_skip $lab:expr) => {
        match $lab {
            Some(lab) => lab,
            None => return,
        }
    };
    ($nodes:expr) => {
        lab!(@or_skip $crate::harness::Lab::shared($nodes))
    };
}
