//! A unit is what gets replaced as one: a node's pod, a group, a Machine, a node.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::PodHealth;
use crate::model::{DynamicObject, Name, Node, Pod, Uid};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RevisionState {
    New,
    /// Pods of both revisions.
    Mixed,
    /// Nothing is there.
    #[default]
    None,
    Old,
}

/// Worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Failing,
    /// It was ready, and may be so again. Programs know this as `failing`.
    #[serde(rename = "failing")]
    Unready,
    /// Its node is down, so its last report cannot be trusted.
    Unknown,
    #[default]
    Missing,
    Terminating,
    Starting,
    Ready,
}

/// What kind of wait a unit that is not ready is in. Least notable first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// Any unit goes through this.
    #[default]
    Routine,
    /// A DaemonSet or static pod is starting, on a node that is otherwise well.
    SystemPod,
    /// Waiting may never end it, as with a taint that a node has gained.
    Lasting,
    /// The cluster has named an obstacle, which is worth saying at once.
    Stated,
    /// The kubelet has met an error, and is trying again.
    Retrying,
}

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub name: Name,
    /// The identity of what fills the unit now. It changes when the unit is replaced.
    pub id: Uid,
    pub generation: RevisionState,
    /// A `Revision::id`.
    pub revision: Name,
    pub health: Health,
    /// Why it is not ready, in the cluster's words.
    pub reason: Option<String>,
    /// It is being replaced, and takes one slot of the width.
    pub moving: bool,
    pub wait: Wait,
    /// For a Machine or a node, those of its system pods, beyond the one that a boot explains.
    pub restarts: u32,
    /// By its node's clock. A later value shows that it has been unready meanwhile.
    pub ready_since: Option<Timestamp>,
    /// Since when the API server has known it to be ready. Soaks count from here.
    pub ready_reported: Option<Timestamp>,
    /// Its deadline runs from no earlier than this, since a pod is given until then to stop.
    pub grace_ends: Option<Timestamp>,
    /// What cannot be read, without which it cannot be called healthy.
    pub unreadable: Option<String>,
    pub created: Option<Timestamp>,
    pub nodes: Vec<Name>,
    /// Its zone or failure domain; empty if it has none.
    pub zone: Name,
    /// The first of `nodes`, where that can be read.
    pub node: Option<Arc<Node>>,
    /// Its own pods, a leader first; or, for a Machine or a node, those that run on it.
    pub pods: Vec<Arc<Pod>>,
    /// For a new Machine or node, the DaemonSet and static pods that it is judged by.
    pub system_pods: Option<Vec<Arc<Pod>>>,
    pub machine: Option<Arc<DynamicObject>>,
    /// One for each of `Profile::columns`.
    pub cells: Vec<Name>,
}

impl Unit {
    /// A replica count may be any number at all, and a row for each must still fit in memory.
    pub const MAX_PLACEHOLDERS: usize = 20_000;

    pub fn named(name: impl Into<Name>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A unit with nothing in it yet, and why its controller cannot fill it, if it cannot.
    pub fn missing(name: Name, refused: Option<&str>) -> Self {
        let mut unit = Self { moving: true, ..Self::named(name) };
        match refused {
            Some(cause) => unit.set_health(Health::Failing, cause),
            None => unit.set_health(Health::Missing, "not created yet"),
        }
        unit
    }

    /// The slot of a unit whose name is not known until it exists.
    pub fn placeholder(number: usize) -> Self {
        Self::missing(format!("(replacement {number})").into(), None)
    }

    /// Such a name stands for whichever gap there is, so nothing can be recorded against it.
    pub fn is_placeholder(name: &str) -> bool {
        name.starts_with('(')
    }

    /// Takes on the state of its pod.
    pub fn fill(&mut self, pod: &Arc<Pod>, PodHealth { health, reason, wait }: PodHealth) {
        self.id = pod.meta.uid.clone();
        self.created = Some(pod.meta.created);
        (self.health, self.reason, self.wait) = (health, reason, wait);
        self.restarts = pod.restarts();
        self.grace_ends = pod.meta.grace_ends();
        self.pods.insert(0, pod.clone());
        if self.is_ready() {
            self.note_ready(pod);
        }
    }

    /// A unit has been ready only for as long as each of its pods has.
    pub fn note_ready(&mut self, pod: &Pod) {
        self.ready_since = self.ready_since.max(pod.ready_changed.or(Some(pod.meta.created)));
        self.ready_reported = self.ready_reported.max(Some(pod.unchanged_since()));
    }

    /// The pods whose health is the unit's.
    pub fn judged_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.system_pods.as_ref().unwrap_or(&self.pods).iter().filter(|pod| !pod.meta.is_deleting())
    }

    /// False for a pod that no kubelet has taken on, and a group with no leader. Replacing either cannot hide a crash.
    pub fn is_admitted(&self) -> bool {
        let own = self.pods.first().filter(|pod| pod.meta.uid == self.id);
        self.generation != RevisionState::None
            && self.id != Uid::default()
            && own.is_none_or(|pod| pod.is_admitted())
    }

    pub fn place(&mut self, name: &Name, node: Option<&Arc<Node>>) {
        self.nodes.push(name.clone());
        if let (None, Some(node)) = (&self.node, node) {
            self.zone = node.zone().unwrap_or_default().into();
            self.node = Some(node.clone());
        }
    }

    pub fn set_health(&mut self, health: Health, reason: impl Into<String>) {
        self.health = health;
        self.reason = Some(reason.into());
        (self.ready_since, self.ready_reported) = (None, None);
    }

    /// A unit on a dead node cannot be replaced, so it takes no slot.
    pub fn mark_down(&mut self, outage: String) {
        self.set_health(Health::Unknown, outage);
        self.moving = false;
    }

    pub fn is_new(&self) -> bool {
        self.generation == RevisionState::New
    }

    pub fn is_ready(&self) -> bool {
        self.health == Health::Ready
    }

    pub fn is_down(&self) -> bool {
        self.health == Health::Unknown
    }

    /// A node that serves, with a flaw that is a doubt to accept and nothing to wait for.
    pub fn is_flawed(&self) -> bool {
        self.is_new() && self.health == Health::Unready && self.wait == Wait::Lasting
    }

    pub fn is_deleting(&self) -> bool {
        let own_pod = self.pods.first().filter(|pod| pod.meta.uid == self.id).map(|pod| &pod.meta);
        own_pod.or(self.machine.as_ref().map(|machine| &machine.meta)).is_some_and(|meta| meta.is_deleting())
    }

    /// A node often stops answering just before its Node is deleted, so that gets a moment to happen.
    pub fn may_be_leaving(&self, now: Timestamp, ready_within: SignedDuration) -> bool {
        const DELETION_LAG: SignedDuration = SignedDuration::from_secs(30);
        let Some(node) = self.node.as_ref().filter(|node| self.is_down() && !node.ready) else {
            return false;
        };
        let patience = if node.is_leaving() { ready_within } else { ready_within.min(DELETION_LAG) };
        node.ready_changed.is_some_and(|since| now.duration_since(since).abs() < patience)
    }

    /// It serves nothing, and its successor may be what a drain is waiting for.
    pub fn is_machine_without_node(&self) -> bool {
        self.machine.is_some() && self.nodes.is_empty()
    }

    /// Such units go last and one at a time, since two at once could cost etcd its quorum.
    pub fn is_on_control_plane(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_control_plane())
    }

    /// On the target revision and ready.
    pub fn is_done(&self) -> bool {
        self.is_new() && self.is_ready() && !self.moving
    }

    /// It has the target revision, or will get it with no further approval.
    pub fn is_committed(&self) -> bool {
        self.moving || matches!(self.generation, RevisionState::New | RevisionState::None)
    }

    /// The rollout broke it. An old unit that was failing anyway does not count.
    pub fn has_failed(&self) -> bool {
        self.health == Health::Failing && self.is_committed()
    }

    /// "node-07 failed: pod agent-x: CrashLoopBackOff".
    pub fn failure(&self) -> String {
        format!("{} failed: {}", self.name, self.state())
    }

    /// Its reason, or else its health.
    pub fn state(&self) -> String {
        self.reason.clone().unwrap_or_else(|| self.health.to_string())
    }

    /// A label of its Machine, pod or node, for a column of the operator's choosing.
    pub fn label(&self, key: &str) -> Option<&str> {
        let machine = self.machine.iter().map(|machine| &machine.meta);
        let own_pod = self.pods.first().map(|pod| &pod.meta).filter(|pod| pod.uid == self.id);
        machine
            .chain(own_pod)
            .chain(self.node.iter().map(|node| &node.meta))
            .find_map(|meta| meta.labels.get(key))
    }
}
