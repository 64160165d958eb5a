//! A pod on the wire.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    container::{ContainerStatus, Requirements, WireContainer},
    meta::{Time, WireCondition, WireMeta, labels},
    placement::{Affinity, WireToleration, shared},
    prose,
    quantity::{Quantity, resources},
    word,
};
use crate::model::{Container, Meta, Placement, Pod, PodPhase, Resources, Selector};

const KEPT_ANNOTATIONS: [&str; 2] =
    ["kubernetes.io/config.mirror", "controller.kubernetes.io/pod-deletion-cost"];

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct WirePod {
    #[prost(message, required, tag = "1")]
    metadata: WireMeta,
    #[prost(message, required, tag = "2")]
    spec: Spec,
    #[prost(message, required, tag = "3")]
    status: Status,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[prost(message, repeated, tag = "1")]
    volumes: Vec<Volume>,
    #[prost(message, repeated, tag = "2")]
    containers: Vec<WireContainer>,
    #[prost(btree_map = "string, string", tag = "7")]
    node_selector: BTreeMap<String, String>,
    #[prost(string, tag = "10")]
    node_name: String,
    #[prost(message, required, tag = "18")]
    affinity: Affinity,
    #[prost(message, repeated, tag = "20")]
    init_containers: Vec<WireContainer>,
    #[prost(message, repeated, tag = "22")]
    tolerations: Vec<WireToleration>,
    #[prost(btree_map = "string, message", tag = "32")]
    overhead: BTreeMap<String, Quantity>,
    #[prost(message, required, tag = "40")]
    resources: Requirements,
}

/// JSON has the source's fields in the volume itself.
#[derive(Message, Deserialize)]
#[serde(transparent)]
struct Volume {
    #[prost(message, required, tag = "2")]
    source: VolumeSource,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSource {
    #[prost(message, optional, tag = "2")]
    empty_dir: Option<EmptyDir>,
    #[prost(message, optional, tag = "10")]
    persistent_volume_claim: Option<Claim>,
}

#[derive(Message, Deserialize)]
struct EmptyDir {}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Claim {
    #[prost(string, tag = "1")]
    claim_name: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[prost(string, tag = "1")]
    phase: String,
    #[prost(message, repeated, tag = "2")]
    conditions: Vec<WireCondition>,
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(message, required, tag = "7")]
    start_time: Time,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
}

impl From<WirePod> for Pod {
    fn from(WirePod { mut metadata, spec, status }: WirePod) -> Self {
        metadata.annotations.retain(|key, _| KEPT_ANNOTATIONS.contains(&key.as_str()));
        let reported = metadata.status_written();
        let meta = Meta::from(metadata);
        let ready = WireCondition::find(&status.conditions, "Ready");
        let scheduled = WireCondition::find(&status.conditions, "PodScheduled");
        let unmet = scheduled.into_iter().chain(ready).find(|condition| !condition.holds());
        let pinned_to = spec.affinity.pin();
        let placement = shared(Placement {
            selector: Selector::from_labels(&labels(&spec.node_selector)),
            terms: if pinned_to.is_some() { Vec::new() } else { spec.affinity.terms() },
            tolerations: spec.tolerations.iter().map(Into::into).collect(),
        });
        let claims = spec.volumes.iter().filter_map(|volume| volume.source.persistent_volume_claim.as_ref());
        Self {
            meta,
            node: (!spec.node_name.is_empty()).then(|| word(&spec.node_name)),
            pinned_to,
            phase: status.phase(),
            status_message: status.explanation(),
            ready: ready.is_some_and(WireCondition::holds),
            ready_changed: ready.and_then(|ready| ready.last_transition_time.get()),
            start_time: status.start_time.get(),
            reported,
            unmet_condition: unmet.map(|unmet| Box::new((word(&unmet.reason), prose(&unmet.message)))),
            containers: spec.containers_with(&status),
            placement,
            requests: spec.requests(),
            has_empty_dir: spec.volumes.iter().any(|volume| volume.source.empty_dir.is_some()),
            claims: claims.map(|claim| word(&claim.claim_name)).collect(),
        }
    }
}

impl Spec {
    fn containers_with(&self, status: &Status) -> Vec<Container> {
        let init = |spec: &WireContainer| Container {
            init: true,
            ..spec.with_status(&status.init_container_statuses)
        };
        let main = |spec: &WireContainer| spec.with_status(&status.container_statuses);
        self.init_containers.iter().map(init).chain(self.containers.iter().map(main)).collect()
    }

    /// As the scheduler counts: the most that runs at once, unless the pod as a whole asks.
    fn requests(&self) -> Resources {
        let (mut running, mut peak) = <(Resources, Resources)>::default();
        for init in &self.init_containers {
            let with_sidecars = combine(running, init.resources.requested(), i64::saturating_add);
            peak = combine(peak, with_sidecars, i64::max);
            if init.is_sidecar() {
                running = with_sidecars;
            }
        }
        for container in &self.containers {
            running = combine(running, container.resources.requested(), i64::saturating_add);
        }
        let most = combine(combine(peak, running, i64::max), self.resources.requested(), i64::max);
        combine(most, resources(&self.overhead), i64::saturating_add)
    }
}

fn combine(a: Resources, b: Resources, by: fn(i64, i64) -> i64) -> Resources {
    Resources {
        milli_cpu: by(a.milli_cpu, b.milli_cpu),
        memory_bytes: by(a.memory_bytes, b.memory_bytes),
        pods: 1,
    }
}

impl Status {
    fn phase(&self) -> PodPhase {
        match self.phase.as_str() {
            "" => PodPhase::Pending,
            phase => phase.parse().unwrap_or(PodPhase::Unknown),
        }
    }

    fn explanation(&self) -> Option<String> {
        match (self.reason.as_str(), self.message.as_str()) {
            ("", "") => None,
            (only, "") | ("", only) => Some(prose(only)),
            (reason, message) => Some(prose(&format!("{reason}: {message}"))),
        }
    }
}
