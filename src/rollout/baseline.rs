//! How a node stood before its upgrade, so that what it has gained or lost since can be told.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{ContainerState, Name, Pod, Uid};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct NodeBaseline {
    /// By key.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub taints: BTreeSet<Name>,
    /// The DaemonSets and static pods that ran there, as `system_owner` names them.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ready: BTreeSet<Name>,
    /// Those that were in trouble already, which is then not the upgrade's fault.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unready: BTreeSet<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<PodReport>,
    /// The webhooks and APIServices that were down before the first node was touched, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outages: Option<BTreeSet<Name>>,
}

/// Enough of a pod's status to know it again. It stays in the API for a moment after a reboot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodReport {
    pub uid: Uid,
    /// One count for each container.
    pub restarts: Vec<u32>,
    pub started: Option<Timestamp>,
}

impl PodReport {
    pub fn of(pod: &Pod) -> Self {
        let starts = pod.containers.iter().filter_map(|container| match container.state {
            ContainerState::Running { since } => since,
            _ => None,
        });
        Self {
            uid: pod.meta.uid.clone(),
            restarts: pod.containers.iter().map(|container| container.restarts).collect(),
            started: starts.max(),
        }
    }
}

/// "DaemonSet kube-system/cilium" or "static pod kube-system/etcd": the same on any node. `None` for other pods.
pub fn system_owner(pod: &Pod) -> Option<Name> {
    let (namespace, name) = (pod.meta.namespace(), pod.meta.name());
    if pod.is_mirror() {
        let stem = pod.node.as_ref().and_then(|node| name.strip_suffix(node.as_str())?.strip_suffix('-'));
        return Some(format!("static pod {namespace}/{}", stem.unwrap_or(name)).into());
    }
    let owner = pod.meta.controller.as_ref().filter(|owner| owner.kind == "DaemonSet")?;
    Some(format!("DaemonSet {namespace}/{}", owner.name).into())
}
