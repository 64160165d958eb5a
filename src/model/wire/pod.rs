//! A pod on the wire.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    container::{ContainerStatus, Requirements, WireContainer},
    meta::{Time, WireCondition, WireMeta, labels},
    peer_rules::WireSpread,
    placement::{Affinity, WireToleration, shared},
    prose,
    quantity::{Quantity, resources},
    word,
};
use crate::model::{Container, Meta, PeerRules, Placement, Pod, PodPhase, Resources, Selector};

const KEPT_ANNOTATIONS: [&str; 6] = [
    "kubernetes.io/config.mirror",
    "controller.kubernetes.io/pod-deletion-cost",
    Pod::INDEX_FAILURES,
    Pod::KEEP_OFF[0].0,
    Pod::KEEP_OFF[1].0,
    Pod::KEEP_OFF[2].0,
];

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
    #[prost(string, tag = "19")]
    scheduler_name: String,
    #[prost(message, repeated, tag = "20")]
    init_containers: Vec<WireContainer>,
    #[prost(message, repeated, tag = "22")]
    tolerations: Vec<WireToleration>,
    #[prost(int32, tag = "25")]
    priority: i32,
    #[prost(string, tag = "31")]
    preemption_policy: String,
    #[prost(btree_map = "string, message", tag = "32")]
    overhead: BTreeMap<String, Quantity>,
    #[prost(message, repeated, tag = "33")]
    topology_spread_constraints: Vec<WireSpread>,
    #[prost(message, repeated, tag = "39")]
    resource_claims: Vec<Present>,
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
    empty_dir: Option<Present>,
    #[prost(message, optional, tag = "10")]
    persistent_volume_claim: Option<Claim>,
}

/// A message whose fields do not matter.
#[derive(Message, Deserialize)]
struct Present {}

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
            peers: spec.peer_rules(&meta),
            priority: spec.priority,
            never_preempts: spec.preemption_policy == "Never",
            has_other_rules: !spec.resource_claims.is_empty()
                || !matches!(spec.scheduler_name.as_str(), "" | "default-scheduler"),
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

    fn peer_rules(&self, pod: &Meta) -> PeerRules {
        let lasting = self.init_containers.iter().filter(|init| init.is_sidecar()).chain(&self.containers);
        PeerRules {
            affinity: self.affinity.pod_affinity.terms(pod),
            anti_affinity: self.affinity.pod_anti_affinity.terms(pod),
            spread: self
                .topology_spread_constraints
                .iter()
                .filter_map(|spread| spread.required(pod))
                .collect(),
            host_ports: lasting.flat_map(WireContainer::host_ports).collect(),
        }
    }

    /// As the scheduler counts: the most that runs at once, unless the pod as a whole asks.
    fn requests(&self) -> Resources {
        let (mut running, mut peak) = <(Resources, Resources)>::default();
        for init in &self.init_containers {
            let mut with_sidecars = init.resources.requested();
            with_sidecars.combine(&running, i64::saturating_add);
            peak.combine(&with_sidecars, i64::max);
            if init.is_sidecar() {
                running = with_sidecars;
            }
        }
        for container in &self.containers {
            running.combine(&container.resources.requested(), i64::saturating_add);
        }
        peak.combine(&running, i64::max);
        peak.combine(&self.resources.requested(), i64::max);
        peak.combine(&resources(&self.overhead), i64::saturating_add);
        Resources { pods: 1, ..peak }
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
