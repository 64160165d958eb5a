//! Made-up measurements: `metrics.k8s.io`, and a Prometheus that knows the demo's own queries.

use http::StatusCode;
use jiff::Timestamp;
use serde_json::json;

use super::{Call, Reply, json};
use crate::demo::object::{Json, Object, hash, stamp};
use crate::demo::resource::PODS;
use crate::demo::scenarios::slow_canary::{LATENCY, RESPONSES, SLOW_IMAGE};
use crate::demo::store::Store;

fn is_slow(pod: &Object) -> bool {
    pod["spec"]["containers"][0]["image"] == SLOW_IMAGE
}

/// About 1: each pod has an offset of its own and noise, and all share a slow wave.
fn usual(pod: &Object, metric: &str, second: i64) -> f64 {
    let around_one = |draw: u64, swing: f64| 1.0 + swing * ((draw % 1000) as f64 / 500.0 - 1.0);
    let wave = 1.0 + 0.12 * (second as f64 / 50.0).sin();
    wave * around_one(hash((pod.uid(), metric)), 0.08) * around_one(hash((second, pod.uid(), metric)), 0.06)
}

pub fn usage(store: &Store, namespace: &str) -> Reply {
    let now = Timestamp::now();
    let item = |pod: &Object| {
        let cpu = 120.0 * usual(pod, "cpu", now.as_second()) * if is_slow(pod) { 1.1 } else { 1.0 };
        let usage = json!({"cpu": format!("{cpu:.0}m"), "memory": format!("{:.0}Mi", 180.0 * usual(pod, "memory", 0))});
        let metadata = json!({"namespace": pod.namespace(), "name": pod.name()});
        json!({"metadata": metadata, "timestamp": stamp(now), "containers": [{"usage": usage}]})
    };
    let pods = store.world.all(PODS).filter(|pod| namespace.is_empty() || pod.namespace() == namespace);
    json(StatusCode::OK, &json!({"items": pods.map(item).collect::<Vec<_>>()}))
}

pub fn query_range(store: &Store, call: &Call) -> Reply {
    let [start, end, step] =
        ["start", "end", "step"].map(|name| call.parameter(name).parse::<i64>().unwrap_or(1));
    let query = call.parameter("query");
    let metric = [LATENCY, RESPONSES].into_iter().find(|metric| query.contains(metric));
    let series = |pod: &Object| {
        let (metric, started) = (metric?, pod["status"]["startTime"].time()?.as_second());
        let sample = |second: i64| {
            let warming = 1.0 + 0.5 * ((started - second) as f64 / 15.0).exp();
            let level = match metric {
                LATENCY => 0.012 * warming * if is_slow(pod) { 3.2 } else { 1.0 },
                _ => 850.0 / warming,
            };
            json!([second, (level * usual(pod, metric, second)).to_string()])
        };
        let times = (start..=end).step_by(step.max(1) as usize).filter(|second| *second >= started);
        Some(json!({"metric": {"pod": pod.name()}, "values": times.map(sample).collect::<Vec<_>>()}))
    };
    let asked_for = store.world.all(PODS).filter(|pod| query.contains(&format!("\"{}-", pod.label("app"))));
    let result: Vec<_> = asked_for.filter_map(series).collect();
    json(StatusCode::OK, &json!({"status": "success", "data": {"resultType": "matrix", "result": result}}))
}
