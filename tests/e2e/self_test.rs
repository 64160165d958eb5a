//! The harness's own judges and faults, tried with kubectl and the controllers in place of rollgate.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::harness::*;

#[test]
fn the_history_sees_the_dip_of_a_plain_rolling_update() {
    let lab = lab!(4);
    let strategy = json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}});
    let agent = lab.daemon_set("agent").spec(strategy).create();
    let history = agent.follow_pods();
    agent.set_tag("v2");
    agent.rests_at(&[("v2", 4)]);
    assert_eq!(history.fewest_ready(), 2);
    assert_eq!(history.nodes_left_unserved().len(), 4);
}

#[test]
fn the_proxy_tells_a_lost_request_from_a_lost_reply() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.write("proxied", lab.kubeconfig(User::Colleague).to_string());
    let pod = agent.pod_on(&lab.node(0));
    let delete =
        || lab.kubectl(&format!("--kubeconfig proxied delete --raw {}", lab.pod_path(pod.name())), "");

    lab.proxy.inject(Fault::status(503, "not just now"), 1, Request::is_removal);
    delete().exits(1).says("not just now");
    lab.proxy.inject(Fault::LoseRequest, 1, Request::is_removal);
    delete().exits(1);
    assert!(agent.pod_on(&lab.node(0)).is_ready());
    assert!(lab.proxy.removed().is_empty());

    lab.proxy.inject(Fault::LoseReply, 1, Request::is_removal);
    delete().exits(1);
    assert_eq!(lab.proxy.removed(), [pod.name()]);
    assert_eq!(lab.proxy.requests(Request::is_write)[0].user(), "colleague");
    agent.until("the pod to go", |pods| pods.iter().all(|other| other.uid() != pod.uid()));
    lab.kubectl("--kubeconfig proxied get pods", "").done().says(agent.pod_on(&lab.node(1)).name());
}

#[test]
fn a_nodes_taints_follow_its_conditions() {
    let lab = lab!(1);
    let taints = |node: &Value| -> Vec<String> {
        let taints = node["spec"]["taints"].items().iter().filter(|taint| **taint != lab.taint());
        taints.map(|taint| format!("{}:{}", taint["key"].text(), taint["effect"].text())).collect()
    };
    assert_eq!(taints(&lab.register_node(1, json!({}))), ["node.kubernetes.io/not-ready:NoSchedule"]);
    lab.take_down(&lab.node(0));
    let evicts = "node.kubernetes.io/unreachable:NoExecute".to_owned();
    wait_until("the taint that evicts", || taints(&lab.nodes()[0]), |taints| taints.contains(&evicts));
    lab.reboot(&lab.node(0), "v1.33.0");
    assert!(lab.nodes().iter().all(|node| taints(node).is_empty()));
}

#[test]
fn a_slow_stop_takes_the_whole_grace_period() {
    let lab = lab!(1);
    let agent = lab.daemon_set("agent").slow_stop(3).create();
    let began = Instant::now();
    agent.set_tag("v2");
    agent.settles_on("v2", 1);
    assert!(began.elapsed() >= Duration::from_secs(3));
}

#[test]
fn a_request_that_the_operator_role_does_not_allow_fails_the_test() {
    let lab = lab!(0);
    lab.write("proxied", lab.kubeconfig(User::Operator).to_string());
    lab.kubectl("--kubeconfig proxied get configmaps", "").exits(1);
    let failure = catch_unwind(AssertUnwindSafe(|| drop(lab))).unwrap_err();
    assert!(failure.downcast_ref::<String>().is_some_and(|message| message.contains("configmaps")));
}

#[test]
fn kubectl_describes_a_pod_as_the_test_has_reported_it() {
    let lab = lab!(1);
    let pod = lab.daemon_set("agent").create().pod_on(&lab.node(0));
    lab.report_container(pod.name(), "proxy", json!({"ready": false}));
    lab.post_event(&pod, "Warning", "Unhealthy", "Readiness probe failed");
    assert!(!lab.pod(pod.name()).is_ready());
    lab.kubectl(&format!("describe pod {}", pod.name()), "").done().says("Readiness probe failed");
    lab.restart_container(pod.name(), "proxy", "OOMKilled", 137);
    assert!(lab.pod(pod.name()).is_ready());
    lab.kubectl(&format!("describe pod {}", pod.name()), "").done().says("OOMKilled");
}
