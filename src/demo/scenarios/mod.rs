//! The demo cluster's past. Each scenario makes the changes that a person would have made, and the
//! controllers play out the rest, so what the demo opens on is a state that they can really reach.

mod daemon_sets;
mod database;
mod helm_release;
mod inference;
mod ingress;
mod machines;
mod manifest;
mod node_pool;
mod nodes;
pub mod slow_canary;

use std::time::Duration;

use super::cluster::{Cluster, Controller};
use super::controllers::{
    budget, daemon_set, deployment, endpoints, events, garbage, replica_set, scheduler, stateful_set,
};
use super::pass::Pass;
use super::standin::kubelet::{self, Kubelet};
use super::standin::{cluster_api, leader_worker_set};

const KUBERNETES: &str = "v1.34.3";
const OLD_KUBERNETES: &str = "v1.33.5";

type Act = fn(&mut Pass);

/// How long ago, and what was done.
const PAST: [(Duration, &[Act]); 4] = [
    (Duration::from_hours(41 * 24), &[nodes::install, machines::install]),
    (
        Duration::from_hours(12 * 24),
        &[
            daemon_sets::install,
            database::install,
            helm_release::install,
            inference::install,
            ingress::install,
            machines::install_search,
            node_pool::install,
            slow_canary::install,
        ],
    ),
    (
        Duration::from_mins(7),
        &[
            daemon_sets::upgrade,
            database::upgrade,
            helm_release::upgrade,
            inference::upgrade,
            ingress::upgrade,
            machines::upgrade,
            slow_canary::upgrade,
        ],
    ),
    (
        Duration::from_mins(4),
        &[daemon_sets::try_canaries, helm_release::try_canaries, slow_canary::try_canary],
    ),
];

pub fn play() -> Cluster {
    let mut cluster = Cluster::new(controllers());
    for (ago, acts) in PAST {
        cluster.happened(ago, |pass| acts.iter().for_each(|act| act(pass)));
    }
    cluster
}

/// Slow enough to watch, and in the order in which one's work gives the next some.
fn controllers() -> Vec<Controller> {
    let seconds = Duration::from_secs;
    let pace = kubelet::Options { start: seconds(2), stop: seconds(1), namespace: None };
    let mut kubelet = Kubelet::new(pace, &[daemon_sets::BROKEN_IMAGE]);
    let provider = cluster_api::Options {
        gap: seconds(2),
        provision: seconds(5),
        teardown: seconds(2),
        ..Default::default()
    };
    vec![
        Box::new(move |pass| cluster_api::reconcile(pass, &provider)),
        Box::new(node_pool::reboot_when_drained),
        Box::new(garbage::reconcile),
        Box::new(leader_worker_set::reconcile),
        Box::new(deployment::reconcile),
        Box::new(replica_set::reconcile),
        Box::new(daemon_set::reconcile),
        Box::new(stateful_set::reconcile),
        Box::new(database::assign_roles),
        Box::new(scheduler::reconcile),
        Box::new(move |pass| kubelet.reconcile(pass)),
        Box::new(events::reconcile),
        Box::new(endpoints::reconcile),
        Box::new(budget::reconcile),
    ]
}
