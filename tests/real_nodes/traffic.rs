//! Requests through a Service with `externalTrafficPolicy: Local`, while a Deployment rolls.

use anyhow::Result;

use crate::harness::*;

/// Two replicas on three nodes, so that a pod has somewhere else to go.
fn edge(lab: &Lab, shutdown_seconds: u32) -> (Workload<'_>, Value) {
    let edge = lab.deployment("edge", 2).slow_stop(shutdown_seconds).create();
    let spec = json!({
        "type": "NodePort",
        "externalTrafficPolicy": "Local",
        "selector": {"app": "edge"},
        "ports": [{"port": images::PORT}],
    });
    (edge, lab.api.create(&lab.path("v1", "services"), json!({"metadata": {"name": "edge"}, "spec": spec})))
}

/// The replies, over a whole rollout, from the nodes that served when it began.
fn roll(lab: &Lab, (edge, service): &(Workload, Value), tag: &str, flags: &str) -> Vec<Result<String>> {
    let serving: Vec<_> = edge.pods().iter().map(|pod| requests::node_port(service, pod.node())).collect();
    for &address in &serving {
        eventually("kube-proxy's rules", || requests::get(address, "/").map_err(|error| error.to_string()));
    }
    requests::during(&serving, || {
        lab.run(&format!("start deploy/edge --image main={} --soak 1s --yes {flags}", images::named(tag)))
            .done();
        lab.run("approve deploy/edge --accept local-traffic --yes").done();
        edge.settles_on(tag, 2);
    })
}

fn failures(replies: &[Result<String>]) -> Vec<String> {
    replies.iter().filter_map(|reply| reply.as_ref().err()).map(|error| format!("{error:#}")).collect()
}

#[test]
fn traffic_safe_fails_no_request_to_an_app_that_goes_on_serving_after_sigterm() {
    let lab = lab!(alone);
    let served = edge(&lab, 8);
    let replies = roll(&lab, &served, "v2", "--traffic-safe");
    assert_eq!(failures(&replies), [""; 0], "of {} requests", replies.len());
    for tag in ["v1", "v2"] {
        assert!(replies.iter().flatten().any(|body| body == tag), "{tag} answered no request");
    }

    let (edge, service) = served;
    let idle = NODES.into_iter().find(|&node| edge.pods().iter().all(|pod| pod.node() != node)).unwrap();
    assert!(requests::get(requests::node_port(&service, idle), "/").is_err(), "a node with no pod answered");
}

#[test]
#[ignore = "a measurement: cargo test --test real_nodes failed_requests -- --ignored --nocapture 2>/dev/null"]
fn failed_requests_over_five_rollouts() {
    for (flags, shutdown) in [("--traffic-safe", 8), ("--traffic-safe", 0), ("--accept local-traffic", 8)] {
        let lab = lab!(alone);
        let served = edge(&lab, shutdown);
        let tags = ["v2", "v1"].into_iter().cycle().take(5);
        let replies: Vec<_> = tags.flat_map(|tag| roll(&lab, &served, tag, flags)).collect();
        let failed = failures(&replies).len();
        println!(
            "{flags}, exiting {shutdown} s after SIGTERM: {failed} of {} requests failed",
            replies.len()
        );
        assert!(failed < replies.len(), "no request got through");
    }
}
