//! A node, without its list of images.

use jiff::Timestamp;

use super::{Meta, Name, Resources, Taint};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub meta: Meta,
    pub provider_id: Name,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    /// The field manager that owns `spec.unschedulable`, when it is set.
    pub cordon_manager: Option<Name>,
    /// Without rollgate's own, or that of a cordon which has just been lifted.
    pub taints: Vec<Taint>,
    /// The key of each entry of `spec.taints`, in order, for a patch to address.
    pub taint_keys: Vec<Name>,
    pub ready: bool,
    pub ready_changed: Option<Timestamp>,
    /// The Ready condition's message, kept only while the node is not ready.
    pub not_ready_message: String,
    pub network_unavailable: bool,
    pub network_changed: Option<Timestamp>,
    /// Of the pressure conditions that hold, the one that began last.
    pub pressure: Option<Pressure>,
    pub kubelet_version: Name,
    pub os_image: Name,
    pub kernel: Name,
    pub boot_id: Name,
    pub allocatable: Resources,
    /// `status.volumesAttached`, as in `kubernetes.io/csi/DRIVER^HANDLE`.
    pub attached_volumes: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pressure {
    /// Such as `DiskPressure`.
    pub condition: &'static str,
    /// By the node's clock.
    pub since: Option<Timestamp>,
}

impl Node {
    pub fn zone(&self) -> Option<&str> {
        self.meta.labels.get("topology.kubernetes.io/zone")
    }

    pub fn is_control_plane(&self) -> bool {
        let roles = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
        roles.iter().any(|role| self.meta.labels.has(role))
    }

    /// Whether it is being removed: cluster-autoscaler and Karpenter taint a node first.
    pub fn is_leaving(&self) -> bool {
        const TAINTS: [&str; 3] =
            ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"];
        self.meta.is_deleting() || self.taints.iter().any(|taint| TAINTS.contains(&taint.key.as_str()))
    }

    /// Why no pod can start or stop here.
    pub fn outage(&self) -> Option<String> {
        let name = self.meta.name();
        match self.not_ready_message.as_str() {
            "" if !self.ready => Some(format!("node {name} is NotReady")),
            message if !self.ready => Some(format!("node {name} is NotReady: {message}")),
            _ if self.network_unavailable => Some(format!("node {name} is NetworkUnavailable")),
            _ => None,
        }
    }
}
