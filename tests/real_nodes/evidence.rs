//! The shipped analysis for an HTTP service, on pods that count their own replies and a Prometheus that is found
//! in the cluster.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::harness::*;

/// Prometheus runs beside the control plane. The API server passes requests on only to a pod, so one relays them.
fn prometheus(lab: &Lab) -> Prometheus {
    let job = json!({
        "job_name": "web", "metrics_path": "/cgi-bin/metrics",
        "file_sd_configs": [{"files": ["targets.json"], "refresh_interval": "1s"}],
    });
    let prometheus = Prometheus::start(lab.folder(), CONTROL_PLANE, job, json!([]), None);
    let relay =
        format!("exec nc -ll -p 9090 -e nc {} {}", prometheus.address.ip(), prometheus.address.port());
    let probe = json!({"httpGet": {"path": "/-/ready", "port": 9090}});
    lab.deployment("relay", 1)
        .container(json!({"command": ["sh", "-c", relay], "readinessProbe": probe}))
        .create();
    let service = json!({
        "metadata": {"name": "prometheus-operated", "labels": {"operated-prometheus": "true"}},
        "spec": {"selector": {"app": "relay"}, "ports": [{"name": "web", "port": 9090}]},
    });
    lab.api.create(&lab.path("v1", "services"), service);
    let ready = lab.path("v1", "services/prometheus-operated:9090/proxy/-/ready");
    eventually("the Service", || {
        lab.api.send("GET", &ready, "", &Value::Null).map_err(|error| error.to_string())
    });
    prometheus
}

/// Gives Prometheus the pods to scrape, and sends each a request, as service discovery and a load balancer would.
fn serve_traffic(folder: &Path, pods: &[Value]) {
    let ready = pods.iter().filter(|pod| pod.is_ready());
    let target = |pod: &Value| json!({"targets": [requests::pod_address(pod)], "labels": {"namespace": pod["metadata"]["namespace"], "pod": pod.name()}});
    let draft = folder.join("targets.draft");
    fs::write(&draft, Value::from_iter(ready.clone().map(target)).to_string()).unwrap();
    fs::rename(draft, folder.join("targets.json")).unwrap();
    ready.for_each(|pod| drop(requests::get(requests::pod_address(pod), "/cgi-bin/work")));
}

#[test]
fn an_image_that_is_ready_and_answers_500_fails_the_analysis() {
    let lab = lab!(alone);
    let (web, prometheus) = (lab.deployment("web", 3).create(), prometheus(&lab));
    let example = include_str!("../../examples/analyses/http-service.yaml");
    let quicker = example.replace("warmUp: 1m", "warmUp: 5s").replace("interval: 15s", "interval: 1s");
    fs::write(lab.folder().join("health.yaml"), quicker).unwrap();
    let start = format!(
        "start deploy/web --image main={} --analysis health.yaml --soak 4m --yes",
        images::named("error")
    );
    lab.run(&start).asks_to_accept("evidence-missing").says("docs/rbac/prometheus.yaml");
    let role = include_str!("../../docs/rbac/prometheus.yaml").replace("namespace: monitoring", "");
    lab.grant(serde_saphyr::from_str(&role).unwrap());

    let (pods, is_over) = (lab.path("v1", "pods?labelSelector=app=web"), AtomicBool::new(false));
    let (folder, api) = (lab.folder(), &lab.api);
    thread::scope(|scope| {
        let _ends_traffic = SetOnDrop(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                serve_traffic(folder, &api.list(&pods));
                thread::sleep(Duration::from_millis(200));
            }
        });
        prometheus.until("count(rate(http_requests_total[1m] offset 2s) > 0) == 3");
        lab.run(&start)
            .halted()
            .says(format!("asked of svc/{}/prometheus-operated:9090", lab.namespace))
            .says("errors is worse: 1 is beyond its limit (max 0.05)");
    });
    assert_eq!(web.ready_with("error"), 1);
    lab.run("abort deploy/web --yes").done();
}

/// A failed assertion must end the traffic too, or its scope would wait for ever.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
