//! A PodDisruptionBudget, from its document.

use super::word;
use crate::model::{Budget, DynamicObject, IntOrPercent, Selector, Threshold};

pub fn budget(document: DynamicObject) -> Budget {
    let number = |pointer| document.at(pointer).as_i64().unwrap_or(0);
    let amount = |pointer| IntOrPercent::from_json(document.at(pointer));
    let selector = document.at("/spec/selector");
    let disrupted = document.at("/status/disruptedPods").as_object().into_iter().flatten();
    let allowed = document.condition("/status/conditions", "DisruptionAllowed");
    Budget {
        selector: selector.is_object().then(|| Selector::from_json(selector)),
        threshold: amount("/spec/minAvailable")
            .map(Threshold::MinAvailable)
            .or_else(|| amount("/spec/maxUnavailable").map(Threshold::MaxUnavailable)),
        always_allows_unhealthy: document.text("/spec/unhealthyPodEvictionPolicy") == Some("AlwaysAllow"),
        observed_generation: number("/status/observedGeneration"),
        disruptions_allowed: number("/status/disruptionsAllowed"),
        current_healthy: number("/status/currentHealthy"),
        desired_healthy: number("/status/desiredHealthy"),
        expected_pods: number("/status/expectedPods"),
        disrupted_pods: disrupted.map(|(pod, _)| word(pod)).collect(),
        sync_failure: allowed
            .filter(|found| found.reason == "SyncFailed")
            .map(|found| found.message.to_owned()),
        meta: document.meta,
    }
}
