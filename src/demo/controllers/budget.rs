//! Works out how many disruptions each PodDisruptionBudget allows.

use std::collections::BTreeMap;

use serde_json::json;

use crate::demo::object::{Json, Object, count};
use crate::demo::pass::Pass;
use crate::demo::resource::{BUDGETS, PODS};
use crate::demo::selector::Selector;
use crate::demo::world::World;

pub fn reconcile(pass: &mut Pass) {
    for budget in pass.world.all(BUDGETS) {
        let spec = &budget["spec"];
        let selector = Selector::of(&spec["selector"]);
        let pods = pass.world.within(PODS, budget.namespace()).filter(|pod| selector.matches(pod.labels()));
        let pods: Vec<_> = pods.collect();
        let expected = if spec["minAvailable"].is_i64() { count(&pods) } else { scale(pass.world, &pods) };
        let needed = desired_healthy(pass.world, budget, &pods);
        let healthy = count(pods.iter().filter(|pod| pod.is_healthy()));
        let allowed = (healthy - needed).max(0);
        let why =
            json!({"reason": if allowed > 0 { "SufficientPods" } else { "InsufficientPods" }, "message": ""});
        let status = json!({
            "observedGeneration": budget.generation(),
            "expectedPods": expected,
            "desiredHealthy": needed,
            "currentHealthy": healthy,
            "disruptionsAllowed": allowed,
            "conditions": [pass.condition(budget, "DisruptionAllowed", allowed > 0).merged(&why)],
        });
        pass.report(budget, status);
    }
}

/// How many of the `pods` that it selects the budget needs.
pub fn desired_healthy(world: &World, budget: &Object, pods: &[&Object]) -> i64 {
    let spec = &budget["spec"];
    spec["minAvailable"].as_i64().unwrap_or_else(|| {
        let scale = scale(world, pods);
        scale - spec["maxUnavailable"].share(scale, f64::ceil).unwrap_or_default()
    })
}

/// The replicas of the pods' workloads, each counted once.
fn scale(world: &World, pods: &[&Object]) -> i64 {
    let owners = pods.iter().filter_map(|pod| world.owner_of(pod));
    let workloads = owners.map(|owner| world.owner_of(owner).unwrap_or(owner));
    workloads.map(|workload| (workload.uid(), workload.replicas())).collect::<BTreeMap<_, _>>().values().sum()
}
