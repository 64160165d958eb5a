//! A pod, with only the fields that rollgate reads.

use std::{fmt, sync::Arc};

use jiff::Timestamp;

use super::{Meta, Name, Placement, Resources};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub meta: Meta,
    /// `spec.nodeName`.
    pub node: Option<Name>,
    /// The node that a DaemonSet's pod is meant for, from its `matchFields` affinity.
    pub pinned_to: Option<Name>,
    pub phase: PodPhase,
    /// `status.reason` and `status.message`, as for a pod that the kubelet turned away.
    pub status_message: Option<String>,
    /// The Ready condition.
    pub ready: bool,
    /// By its node's clock, like every time in its status.
    pub ready_changed: Option<Timestamp>,
    pub start_time: Option<Timestamp>,
    /// When its status last changed, by the API server's clock.
    pub reported: Option<Timestamp>,
    /// The reason and message of `PodScheduled` if that is false, or else of `Ready` if that is.
    pub unmet_condition: Option<Box<(Name, String)>>,
    /// Init containers first, each from the spec, with its status if it has one.
    pub containers: Vec<Container>,
    /// All that the scheduler goes by, but for `pinned_to`, `requests` and `claims`.
    pub placement: Arc<Placement>,
    /// What the scheduler reserves for it; `pods` is 1.
    pub requests: Resources,
    pub has_empty_dir: bool,
    /// The PersistentVolumeClaims that it mounts.
    pub claims: Vec<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Container {
    pub name: Name,
    /// From the spec.
    pub image: Name,
    /// An init container or a sidecar.
    pub init: bool,
    pub ready: bool,
    pub restarts: u32,
    pub state: ContainerState,
    pub last_termination: Option<Box<Termination>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ContainerState {
    /// The kubelet has reported nothing yet.
    #[default]
    Unreported,
    Waiting {
        reason: Name,
        message: String,
    },
    Running {
        since: Option<Timestamp>,
    },
    Terminated(Box<Termination>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Termination {
    pub reason: Name,
    pub message: String,
    pub exit_code: i32,
    pub at: Option<Timestamp>,
}

impl Container {
    /// How it last ended, whether or not it has been started again.
    pub fn latest_termination(&self) -> Option<&Termination> {
        match &self.state {
            ContainerState::Terminated(end) if !self.init || end.exit_code != 0 => Some(end),
            _ => self.last_termination.as_deref(),
        }
    }
}

/// "container main", "init container migrate".
impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}container {}", if self.init { "init " } else { "" }, self.name)
    }
}

impl Termination {
    /// The runtime lost the container, as it does in a reboot. The program did not end by itself.
    pub fn is_lost(&self) -> bool {
        matches!(self.reason.as_str(), "Unknown" | "ContainerStatusUnknown")
    }
}

/// "OOMKilled, exit code 137".
impl fmt::Display for Termination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [self.reason.to_string(), format!("exit code {}", self.exit_code), self.message.clone()];
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", "))
    }
}

impl Pod {
    /// The annotations by which a pod asks an autoscaler to leave it running, each with the value that does not.
    pub const KEEP_OFF: [(&str, &str); 3] = [
        ("karpenter.sh/do-not-disrupt", "false"),
        ("karpenter.sh/do-not-evict", "false"),
        ("cluster-autoscaler.kubernetes.io/safe-to-evict", "true"),
    ];
    pub const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";

    /// The node that it runs on, or is meant for.
    pub fn host(&self) -> Option<&Name> {
        self.node.as_ref().or(self.pinned_to.as_ref())
    }

    /// Healthy as a disruption budget counts it.
    pub fn is_serving(&self) -> bool {
        self.ready && !self.meta.is_deleting()
    }

    /// A time since which its status has certainly not changed, by the API server's clock.
    pub fn unchanged_since(&self) -> Timestamp {
        self.reported.or(self.ready_changed).unwrap_or(self.meta.created).max(self.meta.created)
    }

    /// Whether a kubelet has taken it on. One that a kubelet rejects never gets a container status.
    pub fn is_admitted(&self) -> bool {
        self.ready || self.containers.iter().any(|container| container.state != ContainerState::Unreported)
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, PodPhase::Succeeded | PodPhase::Failed)
    }

    pub fn is_mirror(&self) -> bool {
        self.meta.annotations.has("kubernetes.io/config.mirror")
    }

    pub fn is_owned_by_kind(&self, kind: &str) -> bool {
        self.meta.controller.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    pub fn restarts(&self) -> u32 {
        self.containers.iter().fold(0, |sum, container| sum.saturating_add(container.restarts))
    }
}
