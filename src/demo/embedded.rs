//! The cluster's parts, for a test that keeps the clock and runs each controller itself.

use std::time::Duration;

use super::controllers::{budget, daemon_set, deployment, garbage, replica_set, scheduler, stateful_set};
use super::standin::kubelet::{self, Kubelet};
use super::standin::{cluster_api, leader_worker_set};

pub use super::cluster::Controller;
pub use super::controllers::{budget::desired_healthy, deployment::forecast};
pub use super::object::{Json, Object};
pub use super::pass::{Pass, Timers, Write};
pub use super::resource::*;
pub use super::selector::Selector;
pub use super::server::patch::apply as patched;
pub use super::standin::node::{ZONE, booted, ready as ready_node};
pub use super::store::{Refusal, Store};
pub use super::world::World;

/// Each controller's name, what it watches, and its code.
pub fn controllers() -> Vec<(&'static str, &'static [Resource], Controller)> {
    let second = Duration::from_secs(1);
    let mut kubelet = Kubelet::new(kubelet::Options { start: second, stop: second, namespace: None }, &[]);
    let provider =
        cluster_api::Options { gap: second, provision: second * 2, teardown: second, ..Default::default() };
    vec![
        (
            "cluster-api",
            &[MACHINE_DEPLOYMENTS, MACHINE_SETS, MACHINES, NODES, BUDGETS, PODS],
            Box::new(move |pass| cluster_api::reconcile(pass, &provider)),
        ),
        ("garbage-collector", &[NODES, PODS, STATEFUL_SETS], Box::new(garbage::reconcile)),
        (
            "leaderworkerset",
            &[LEADER_WORKER_SETS, STATEFUL_SETS, REVISIONS, PODS],
            Box::new(leader_worker_set::reconcile),
        ),
        ("deployment", &[DEPLOYMENTS, REPLICA_SETS], Box::new(deployment::reconcile)),
        ("replicaset", &[REPLICA_SETS, PODS], Box::new(replica_set::reconcile)),
        ("daemonset", &[DAEMON_SETS, NODES, PODS], Box::new(daemon_set::reconcile)),
        ("statefulset", &[STATEFUL_SETS, PODS], Box::new(stateful_set::reconcile)),
        ("scheduler", &[NODES, PODS], Box::new(scheduler::reconcile)),
        ("kubelet", &[NODES, PODS], Box::new(move |pass| kubelet.reconcile(pass))),
        ("disruption", &[BUDGETS, DEPLOYMENTS, STATEFUL_SETS, PODS], Box::new(budget::reconcile)),
    ]
}
