//! A colleague's rollout with an analysis. Its canary is Ready, never restarts, and answers three times as slowly.

use serde_json::json;

use super::manifest::App;
use crate::demo::object::{Object, stamp};
use crate::demo::pass::Pass;
use crate::demo::resource::{DAEMON_SETS, PODS, SERVICES};

const APP: App = App { namespace: "kube-system", name: "dns-cache", pool: Some("general") };

pub const SLOW_IMAGE: &str = "registry.example/dns-cache:1.26.0";
pub const LATENCY: &str = "dns_request_duration_seconds_bucket";
pub const RESPONSES: &str = "dns_responses_total";
/// What a record calls the new template.
const FINGERPRINT: &str = "64f7d30b4c2c882a";

pub fn install(pass: &mut Pass) {
    APP.install(pass, DAEMON_SETS, "1.25.3", &json!({"updateStrategy": {"type": "RollingUpdate"}}));
    let prometheus = json!({
        "metadata": {"labels": {"app.kubernetes.io/name": "prometheus"}},
        "spec": {"type": "ClusterIP", "selector": {"app": "prometheus"}, "ports": [{"name": "web", "port": 9090}]},
    });
    pass.create(Object::draft(SERVICES, APP.namespace, "prometheus", prometheus));
}

pub fn upgrade(pass: &mut Pass) {
    let Some(object) = pass.world.get(DAEMON_SETS, APP.namespace, APP.name) else { return };
    let rate = |metric| format!(r#"rate({metric}{{namespace="$namespace", pod=~"$name-.*"}}[1m])"#);
    let analysis = json!({"warmUp": "30s", "interval": "5s", "alerts": r#"{severity="critical"}"#, "metrics": [
        {"name": "latency", "query": format!("histogram_quantile(0.99, sum by (pod, le) ({}))", rate(LATENCY))},
        {"name": "answers", "query": format!("sum by (pod) ({})", rate(RESPONSES)), "worse": "lower"},
    ]});
    let record = json!({
        "version": 1, "uid": object.uid(), "serial": 1, "revision": FINGERPRINT, "stage": "rolling",
        "startedBy": "day-shift", "startedAt": stamp(pass.now), "soak": "PT2M", "readyWithin": "PT10M", "approved": 1,
        "borrowed": {"/spec/updateStrategy/type": "RollingUpdate"},
        "gate": {"/spec/updateStrategy/type": "OnDelete"},
        "safeguards": {"analysis": analysis},
    });
    let spec = json!({"updateStrategy": {"type": "OnDelete"}, "template": APP.template("1.26.0")});
    pass.amend(
        object,
        json!({"metadata": {"annotations": {"rollgate/record": record.to_string()}}, "spec": spec}),
    );
}

pub fn try_canary(pass: &mut Pass) {
    let mut pods = pass.world.within(PODS, APP.namespace);
    pods.find(|pod| pod.label("app") == APP.name && pod.node_name() == "node-11")
        .inspect(|pod| pass.delete(pod));
}
