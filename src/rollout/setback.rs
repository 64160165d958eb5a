//! What has happened to a new unit since it was marked. A pod that has recovered shows little of its failure,
//! so the mark keeps enough to tell.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Health, Rollout, Unit, Wait};
use crate::model::{Container, Name, Pod, Uid};

/// A new unit as it was first seen, and then as it was when it became ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadyMark {
    pub unit: Name,
    pub id: Uid,
    /// By its node's clock.
    pub ready_at: Option<Timestamp>,
    /// By the API server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak_from: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restarts: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_ready_at: Option<Timestamp>,
    /// How many units the rollout had, which tells a scale-down from a loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setback {
    pub what: String,
    /// How long the unit had been ready by then, where that can be told.
    after: Option<SignedDuration>,
}

impl ReadyMark {
    /// `seen_ready` is when the driver saw it turn ready, if it did.
    pub fn of(rollout: &Rollout, unit: &Unit, seen_ready: Option<Timestamp>) -> Self {
        let seen = Self {
            unit: unit.name.clone(),
            id: unit.id.clone(),
            node: unit.nodes.first().cloned(),
            total: Some(rollout.total),
            ..Self::default()
        };
        if !unit.is_done() {
            return seen;
        }
        Self {
            ready_at: unit.judged_pods().map(|pod| pod.ready_changed).fold(unit.ready_since, Option::max),
            soak_from: rollout.ready_reported(unit).max(seen_ready),
            restarts: Some(unit.restarts),
            node_ready_at: unit.node.as_ref().and_then(|node| node.ready_changed),
            ..seen
        }
    }

    /// `unit` is what has the mark's name now.
    pub fn setback(&self, unit: Option<&Unit>) -> Option<Setback> {
        let Some(unit) = unit else {
            return Some(Setback { what: format!("{} disappeared", self.unit), after: None });
        };
        let after = |event: Option<Timestamp>| Some(event?.duration_since(self.soak_from.or(self.ready_at)?));
        if unit.id != self.id || unit.health == Health::Terminating {
            let is_same_node =
                unit.node.as_ref().is_some_and(|node| self.id.0.starts_with(&*node.meta.uid.0));
            let how = if is_same_node && unit.id != self.id {
                "rebooted again"
            } else {
                "was deleted or recreated"
            };
            let deleted = unit.pods.first().and_then(|pod| pod.meta.deleting_since);
            return Some(Setback {
                what: format!("{} {how}", unit.name),
                after: after(deleted.or(unit.created)),
            });
        }
        let node_changed = unit.node.as_ref().and_then(|node| node.ready_changed);
        if unit.is_down() {
            return Some(Setback { what: unit.state(), after: after(node_changed) });
        }
        let ready_at = self.ready_at?;
        self.restart(unit, ready_at).or_else(|| self.lost_readiness(unit, ready_at)).or_else(|| {
            let what = format!("node {} was NotReady for a while", self.node.as_ref()?);
            (node_changed > Some(self.node_ready_at?)).then(|| Setback { what, after: after(node_changed) })
        })
    }

    fn restart(&self, unit: &Unit, ready_at: Timestamp) -> Option<Setback> {
        let ended = last_to_end(unit).and_then(|(_, container)| container.latest_termination()?.at);
        let has_restarted = unit.restarts > self.restarts.unwrap_or(0) || ended > Some(ready_at);
        has_restarted.then(|| Setback {
            what: unit.last_restart_cause(),
            after: ended.map(|at| at.duration_since(ready_at)),
        })
    }

    fn lost_readiness(&self, unit: &Unit, ready_at: Timestamp) -> Option<Setback> {
        // A system pod that has been replaced since is a newcomer, and takes its time to start.
        let was_there = |pod: &Pod| unit.system_pods.is_none() || Some(pod.meta.created) <= self.soak_from;
        let has_fallen = |pod: &Pod| !pod.ready || pod.ready_changed > Some(ready_at);
        let Some(pod) = unit.judged_pods().find(|pod| was_there(pod) && has_fallen(pod)) else {
            if unit.ready_since > Some(ready_at) {
                let after = unit.ready_since.map(|at| at.duration_since(ready_at));
                return Some(Setback { what: format!("{} lost readiness for a while", unit.name), after });
            }
            let has_fallen = !unit.is_ready() && unit.wait != Wait::SystemPod;
            return has_fallen.then(|| Setback { what: unit.state(), after: None });
        };
        let what = if pod.ready {
            format!("pod {}: lost readiness for a while", pod.meta.name())
        } else {
            unit.state()
        };
        Some(Setback { what, after: pod.ready_changed.map(|at| at.duration_since(ready_at)) })
    }
}

impl Setback {
    /// A driver that has looked all along knows that a setback with no time of its own has only just happened.
    pub fn seen_at(&self, now: Timestamp, mark: &ReadyMark) -> Self {
        let after = self.after.or(mark.soak_from.map(|since| now.duration_since(since)));
        Self { after, ..self.clone() }
    }

    /// One whose time is unknown counts as within it until the soak is known to be over.
    pub fn is_within(&self, soak: SignedDuration) -> bool {
        self.after.is_none_or(|after| after <= soak)
    }
}

fn last_to_end(unit: &Unit) -> Option<(&Pod, &Container)> {
    let containers = unit.judged_pods().flat_map(|pod| pod.containers.iter().map(move |one| (&**pod, one)));
    containers
        .filter(|(_, container)| container.restarts > 0 || container.latest_termination().is_some())
        .max_by_key(|(_, container)| (container.latest_termination().map(|end| end.at), container.restarts))
}

impl Unit {
    /// Which container restarted last, and why.
    pub fn last_restart_cause(&self) -> String {
        let Some((pod, container)) = last_to_end(self) else { return format!("{} restarted", self.name) };
        let cause = container.latest_termination().map(|end| format!(" ({end})")).unwrap_or_default();
        let event = if container.restarts == 0 { "exited" } else { "restarted" };
        format!("pod {}: {container} {event}{cause}", pod.meta.name())
    }
}
