//! One cluster for each rule, in which no choice of the scheduler's changes the ending.

use super::{Ending::*, *};

/// Drains the node of the last app's first pod.
#[track_caller]
fn ends(expected: Ending, lab: &Lab, apps: &[App]) -> Outcome {
    let pods = settle(lab, apps);
    let last = &apps[apps.len() - 1].name;
    let pod = pods.iter().find(|pod| pod["metadata"]["labels"]["app"] == *last).unwrap();
    let nodes = [pod.node().to_owned()];
    let (prediction, preview) = predicted(lab, &nodes);
    assert_eq!((prediction, drained(lab, &nodes)), (expected, expected), "{preview}");
    preview
}

#[test]
fn an_extended_resource_is_room_like_any_other() {
    let lab = lab!(1);
    let gpu = json!({"example.com/gpu": "1"});
    lab.add_node(1, json!({"status": {"capacity": gpu, "allocatable": gpu}}));
    ends(Strands, &lab, &[App::new("model", 1).requests("example.com/gpu", 1)])
        .says("enough example.com/gpu");
}

#[test]
fn a_host_port_is_taken_once_on_a_node() {
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    ends(Strands, &lab!(2), &[App::new("edge", 2).container(port)]).says("host port");
}

#[test]
fn another_pods_anti_affinity_keeps_a_pod_off_too() {
    let apps = [App::new("loner", 1).beside("podAntiAffinity", "web", HOST), App::new("web", 1)];
    ends(Strands, &lab!(2), &apps).says("anti-affinity");
}

#[test]
fn a_pod_cannot_leave_the_only_zone_that_has_what_it_must_be_near() {
    let lab = lab!(2);
    let store = App::new("store", 1).with_volume_in(&lab, "zone-a");
    let apps = [store, App::new("client", 1).beside("podAffinity", "store", ZONE)];
    ends(Strands, &lab, &apps).says("reach its volume").says("pod affinity");
}

#[test]
fn a_cordoned_node_is_an_empty_domain_unless_the_spread_honors_taints() {
    for (policy, ending) in [("Ignore", Strands), ("Honor", Clean)] {
        ends(ending, &lab!(2), &[App::new("web", 2).spread(HOST, policy)]);
    }
}

#[test]
fn a_pod_of_higher_priority_makes_room_and_its_victim_is_stranded() {
    let lab = lab!(2);
    let apps =
        [App::new("batch", 1).requests("cpu", 40), App::new("api", 1).requests("cpu", 40).important(&lab)];
    let preview = ends(Strands, &lab, &apps).says("[preempts]");
    preview.says(format!("pod {}/batch-", lab.namespace));
}

#[test]
fn a_budget_does_not_refill_from_a_pending_pod() {
    let web = App::new("web", 4).requests("cpu", 30).budget(json!({"maxUnavailable": 1}));
    ends(Hangs, &lab!(2), &[web]).asks_to_accept("budget-never").says("never refill");
}

#[test]
fn crashing_pods_stay_under_a_budget_that_is_not_met_unless_its_policy_lets_them_go() {
    for (policy, ending) in [("IfHealthyBudget", Hangs), ("AlwaysAllow", Clean)] {
        let budget = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": policy});
        ends(ending, &lab!(2), &[App::new("bad", 2).container(json!({"image": "app:crash"})).budget(budget)]);
    }
}
