//! A node on the wire.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    meta::{WireCondition, WireMeta},
    prose,
    quantity::{Quantity, resources},
    word,
};
use crate::model::{Node, Pressure, Taint};

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct WireNode {
    #[prost(message, required, tag = "1")]
    metadata: WireMeta,
    #[prost(message, required, tag = "2")]
    spec: Spec,
    #[prost(message, required, tag = "3")]
    status: Status,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Spec {
    #[prost(string, tag = "3")]
    #[serde(rename = "providerID")]
    provider_id: String,
    #[prost(bool, tag = "4")]
    unschedulable: bool,
    #[prost(message, repeated, tag = "5")]
    taints: Vec<WireTaint>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct WireTaint {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
    #[prost(string, tag = "3")]
    effect: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[prost(btree_map = "string, message", tag = "2")]
    allocatable: BTreeMap<String, Quantity>,
    #[prost(message, repeated, tag = "4")]
    conditions: Vec<WireCondition>,
    #[prost(message, required, tag = "7")]
    node_info: Info,
    #[prost(message, repeated, tag = "10")]
    volumes_attached: Vec<AttachedVolume>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct AttachedVolume {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    #[prost(string, tag = "3")]
    #[serde(rename = "bootID")]
    boot_id: String,
    #[prost(string, tag = "4")]
    kernel_version: String,
    #[prost(string, tag = "5")]
    os_image: String,
    #[prost(string, tag = "7")]
    kubelet_version: String,
}

impl From<WireNode> for Node {
    fn from(WireNode { metadata, spec, status }: WireNode) -> Self {
        let condition = |kind| WireCondition::find(&status.conditions, kind);
        let ready = condition("Ready");
        let taint = |taint: &WireTaint| Taint {
            key: word(&taint.key),
            value: word(&taint.value),
            effect: taint.effect.parse().unwrap_or_default(),
        };
        // A controller lifts the cordon's taint a moment after the cordon.
        let stands = |taint: &&WireTaint| {
            taint.key != Taint::OUTDATED && (spec.unschedulable || taint.key != Taint::CORDON)
        };
        let holding = |kind| condition(kind).filter(|found| found.holds());
        let pressure =
            |kind| Some(Pressure { condition: kind, since: holding(kind)?.last_transition_time.get() });
        let pressures = ["PIDPressure", "MemoryPressure", "DiskPressure"].into_iter().filter_map(pressure);
        Self {
            provider_id: word(&spec.provider_id),
            cordoned: spec.unschedulable,
            cordon_manager: if spec.unschedulable {
                metadata.manager_of("/f:spec/f:unschedulable")
            } else {
                None
            },
            taints: spec.taints.iter().filter(stands).map(taint).collect(),
            taint_keys: spec.taints.iter().map(|taint| word(&taint.key)).collect(),
            ready: ready.is_some_and(WireCondition::holds),
            ready_changed: ready.and_then(|ready| ready.last_transition_time.get()),
            not_ready_message: ready
                .filter(|ready| !ready.holds())
                .map_or_else(String::new, |ready| prose(&ready.message)),
            network_unavailable: holding("NetworkUnavailable").is_some(),
            network_changed: holding("NetworkUnavailable").and_then(|it| it.last_transition_time.get()),
            pressure: pressures.max_by_key(|pressure| pressure.since),
            kubelet_version: word(&status.node_info.kubelet_version),
            os_image: word(&status.node_info.os_image),
            kernel: word(&status.node_info.kernel_version),
            boot_id: word(&status.node_info.boot_id),
            allocatable: resources(&status.allocatable),
            attached_volumes: status.volumes_attached.iter().map(|volume| word(&volume.name)).collect(),
            meta: metadata.into(),
        }
    }
}
