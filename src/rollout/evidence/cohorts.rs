//! Which units are compared with which.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Force, Inquiry};
use crate::{
    model::{BuiltIn, Pod},
    rollout::{Ability, Canary, Health, RevisionState, Rollout, Unit},
};

pub struct Cohorts<'a> {
    /// The new units that have become ready, oldest first, but for those that the operator has gone on without.
    pub new: Vec<&'a Unit>,
    pub canaries: Vec<&'a Unit>,
    /// The old units that are ready, and are not being replaced.
    pub old: Vec<&'a Unit>,
    /// In seconds.
    pub soak_ends: Option<i64>,
}

impl<'a> Cohorts<'a> {
    pub fn of(rollout: &'a Rollout, canary: &Canary) -> Self {
        let is_new = |unit: &&Unit| {
            unit.is_new()
                && matches!(unit.health, Health::Ready | Health::Unready)
                && !unit.moving
                && !rollout.is_waived(unit)
        };
        let is_old = |unit: &&Unit| unit.generation == RevisionState::Old && unit.is_ready() && !unit.moving;
        let mut new: Vec<_> = rollout.units.iter().filter(is_new).collect();
        new.sort_by_key(|unit| unit.ready_reported);
        Self {
            canaries: new.iter().copied().filter(|unit| canary.units.contains(&unit.name)).collect(),
            new,
            old: rollout.units.iter().filter(is_old).collect(),
            soak_ends: canary
                .ready_since
                .map(|since| since.as_second().saturating_add(rollout.soak().as_secs())),
        }
    }
}

impl<'a> Inquiry<'a> {
    /// Whether a unit is a whole node, with other people's pods on it.
    pub(super) fn judges_nodes(&self) -> bool {
        self.rollout.profile().can(Ability::VacatesNodes)
    }

    /// The units whose nodes are watched. Among thousands some node is always in trouble, so that is only the
    /// canaries, unless the operator asks or the nodes are what changed.
    pub(super) fn watched(&self, signal: BuiltIn) -> &[&'a Unit] {
        let watches_all = self.judges_nodes() || self.force(signal) == Force::Binding;
        if watches_all { &self.cohorts.new } else { &self.cohorts.canaries }
    }

    /// When a new unit came to that node, by the node's own clock where it has said.
    pub(super) fn arrival(&self, unit: &Unit, node: &str) -> Timestamp {
        let began = self.rollout.record.as_ref().map(|record| record.started_at);
        if self.judges_nodes() {
            let booted = unit.node.as_ref().and_then(|node| node.ready_changed);
            return booted.max(began).or(unit.created).unwrap_or_default();
        }
        let pods = unit.pods.iter().filter(|pod| pod.node.as_deref() == Some(node));
        pods.map(|pod| pod.start_time.unwrap_or(pod.meta.created)).min().unwrap_or_default()
    }
}

/// The pods of these units that run to serve, each with its unit.
pub fn pods_of<'u>(units: &[&'u Unit]) -> impl Iterator<Item = (&'u Unit, &'u Arc<Pod>)> {
    let pods = units.iter().flat_map(|unit| unit.pods.iter().map(move |pod| (*unit, pod)));
    pods.filter(|(_, pod)| is_lasting(pod))
}

/// A Job's pod ends, well or badly, for reasons of its own.
pub fn is_lasting(pod: &Pod) -> bool {
    !pod.meta.is_deleting() && !pod.is_finished() && !pod.is_owned_by_kind("Job")
}
