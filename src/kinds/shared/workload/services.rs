//! The Services that select a workload's pods, and the gaps that replacing those pods would open.

use crate::{
    kinds,
    model::{Name, Reader},
    rollout::{Finding, Rollout, Unit},
    safety::{
        Services,
        traffic::{self, Traffic},
    },
};

pub fn traffic(reader: &Reader, rollout: &Rollout) -> Vec<Traffic> {
    let layout = kinds::of(&rollout.target).layout(rollout);
    match rollout.object() {
        Some(object) if !layout.pods.is_empty() => {
            traffic::of_rollout(reader, rollout, &layout.pod_labels(object))
        }
        _ => Vec::new(),
    }
}

/// A finding for each Local Service on whose nodes replacing these units in place opens a gap.
pub fn review_traffic(reader: &Reader, rollout: &Rollout, units: &[&Unit], way_out: &str) -> Vec<Finding> {
    let nodes = || units.iter().filter(|unit| unit.is_ready()).flat_map(|unit| &unit.nodes).map(Name::as_str);
    let warn =
        |service: Traffic| Some(traffic::finding(&service.service, service.local_policy?, nodes(), way_out));
    let unknown = Services::read(reader, &rollout.side, &rollout.target.key.namespace).unknown();
    traffic(reader, rollout)
        .into_iter()
        .filter_map(warn)
        .chain(unknown)
        .filter(|_| nodes().next().is_some())
        .collect()
}
