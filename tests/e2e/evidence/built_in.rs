//! The signals that need no setup.

use super::*;
use crate::nodes::pools;

fn start(lab: &Lab, flags: &str) -> Outcome {
    lab.run(&format!("start ds/agent --image main=agent:v2 --on {} --soak 1s --yes {flags}", lab.node(0)))
}

#[test]
fn a_neighbour_that_fails_only_beside_the_canary_makes_it_unclear() {
    let lab = lab!(3);
    let [agent, web, cache] = ["agent", "web", "cache"].map(|name| lab.daemon_set(name).create());
    start(&lab, "").done().says("healthy");
    cache.pods().iter().for_each(|pod| lab.crash_pod(pod.name()));
    assert_eq!(verdicts(&lab.status("ds/agent"), "neighbours"), ("healthy", "fine"));

    let broken = web.pod_on(&lab.node(0));
    lab.crash_pod(broken.name());
    assert_eq!(verdicts(&lab.status("ds/agent"), "neighbours"), ("unclear", "worse"));
    lab.run("approve ds/agent --yes")
        .asks_to_accept("canary-unclear")
        .says(broken.name())
        .never_says("cache-");
    let every_pod = |request: &Request| {
        request.uri.starts_with("/api/v1/pods?") && !request.uri.contains("spec.nodeName")
    };
    assert!(lab.proxy.requests(every_pod).is_empty());
    let lists = lab.proxy.requests(|request| request.uri.contains("spec.nodeName") && !request.is_watch());
    assert!(!lists.is_empty() && lists.iter().all(|list| list.uri.ends_with("resourceVersion=0")));
    lab.run("approve ds/agent --yes --accept canary-unclear").done();
    agent.settles_on("v2", 3);
}

#[test]
fn a_crash_loop_from_before_stays_excused_once_its_status_no_longer_shows_when_it_began() {
    let lab = lab!(3);
    let [_agent, web] = ["agent", "web"].map(|name| lab.daemon_set(name).create());
    let looping = web.pod_on(&lab.node(0));
    lab.crash_pod(looping.name());
    let crashed_at = now();
    wait_until("the next second", now, |now| *now != crashed_at);
    start(&lab, "").done().says("healthy");
    lab.restart_container(looping.name(), "main", "Error", 1);
    lab.crash_pod(looping.name());
    assert_eq!(verdicts(&lab.status("ds/agent"), "neighbours"), ("healthy", "fine"));
}

#[test]
fn pressure_is_a_doubt_and_warnings_are_a_note_unless_the_analysis_names_them() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.write("health.yaml", PACE);
    start(&lab, "--analysis health.yaml").done();
    agent
        .pods()
        .iter()
        .for_each(|pod| lab.post_event(pod, "Warning", "DNSConfigForming", "too many nameservers"));
    assert_eq!(verdicts(&lab.status("ds/agent"), "warnings"), ("healthy", "fine"));
    lab.post_event(&agent.pod_on(&lab.node(0)), "Warning", "Unhealthy", "liveness probe failed");
    let status = lab.status("ds/agent");
    assert_eq!(verdicts(&status, "warnings"), ("healthy", "worse"));
    assert!(status.finding("signal-worse").contains("liveness probe failed"));

    lab.set_node_condition(&lab.node(0), "MemoryPressure", "True");
    assert_eq!(verdicts(&lab.status("ds/agent"), "node"), ("unclear", "worse"));
    lab.write("strict.yaml", "metrics: [{name: node}]");
    assert_eq!(verdicts(&lab.status("ds/agent --analysis strict.yaml"), "node"), ("failed", "worse"));
    lab.set_node_condition(&lab.node(1), "MemoryPressure", "True");
    assert_eq!(verdicts(&lab.status("ds/agent"), "node"), ("healthy", "fine"));
}

#[test]
fn an_upgraded_node_is_judged_by_the_pods_that_come_to_it() {
    let lab = lab!(3);
    lab.run(&pools::start(&lab, &format!("--on {} {}", lab.node(0), pools::upgrading(&lab)))).done();
    lab.await_taints();
    let web = lab.deployment("web", 1).pod_spec(json!({"nodeName": lab.node(0)})).create();
    assert_eq!(verdicts(&pools::status(&lab), "neighbours"), ("healthy", "fine"));
    lab.crash_pod(web.pods()[0].name());
    assert_eq!(verdicts(&pools::status(&lab), "neighbours"), ("unclear", "worse"));
}

#[test]
fn an_operator_of_one_namespace_is_told_what_is_unknown_and_goes_on() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.grant(shipped_rules("operator"));
    let limited = |line: &str| lab.rollgate(line).by(User::Limited).run().done();
    limited("start ds/agent --image main=agent:v2 --soak 1s --yes").never_says("left the cluster");
    agent.rests_at(&[("v1", 2), ("v2", 1)]);
    let status = limited("status ds/agent -o json").rollout();
    assert_eq!([verdicts(&status, "neighbours"), verdicts(&status, "node")], [("healthy", "no-data"); 2]);
    limited("approve ds/agent --yes");
}

/// metrics-server is an aggregated API. A CRD of the same name gives the same replies.
#[test]
fn more_cpu_is_a_note_unless_the_analysis_names_it() {
    let lab = lab!(alone, 4);
    let agent = lab.daemon_set("agent").create();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let crd = json!({
        "metadata": {"name": "pods.metrics.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}},
        "spec": {
            "group": "metrics.k8s.io", "scope": "Namespaced", "names": {"plural": "pods", "kind": "PodMetrics"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        },
    });
    lab.write("health.yaml", PACE);
    lab.write("strict.yaml", format!("{PACE}metrics: [{{name: cpu}}]"));
    start(&lab, "--analysis health.yaml").done();
    assert_eq!(verdicts(&lab.status("ds/agent --analysis strict.yaml"), "cpu"), ("unclear", "no-data"));

    lab.api.create(crds, crd);
    let usage = lab.path("metrics.k8s.io/v1beta1", "pods");
    eventually("metrics.k8s.io", || {
        lab.api.send("GET", &usage, "", &Value::Null).map_err(|error| error.to_string())
    });
    for pod in agent.pods() {
        let cpu = if pod.tag() == "v2" { "300m" } else { "100m" };
        let metadata = json!({"name": pod.name(), "labels": pod["metadata"]["labels"]});
        let metrics = json!({
            "apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": metadata, "timestamp": now(),
            "containers": [{"name": "main", "usage": {"cpu": cpu, "memory": "64Mi"}}],
        });
        lab.api.create(&usage, metrics);
    }
    let (status, strict) = (lab.status("ds/agent"), lab.status("ds/agent --analysis strict.yaml"));
    lab.api.delete(&format!("{crds}/pods.metrics.k8s.io"));
    assert_eq!(
        [verdicts(&status, "cpu"), verdicts(&status, "memory")],
        [("healthy", "worse"), ("healthy", "fine")]
    );
    assert_eq!(
        (verdicts(&strict, "cpu"), &signal(&strict, "cpu")["old"]),
        (("unclear", "unclear"), &json!(0.1)),
        "one sample stops the approval, and fails nothing"
    );
}
