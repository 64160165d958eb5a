//! Nodes that come, go, die or stop wanting the pod.

use super::*;

#[test]
fn dead_nodes_take_no_slot_and_keep_the_rollout_from_being_complete() {
    let lab = lab!(10);
    let agent = lab.daemon_set("agent").create();
    let dead = lab.node(0);
    lab.take_down(&dead);
    lab.run(START).done();
    assert_ne!(agent.nodes_with("v2"), [dead.as_str()]);

    let (driver, eviction) = approve_until_midway(&lab, "");
    // It gets a pod before it is given up on. Once tainted as unreachable, it would get none.
    lab.add_node(10, json!({"status": {"conditions": []}}));
    agent.until("a pod on the new node", |pods| pods.iter().any(|pod| pod.node() == lab.node(10)));
    lab.set_node_condition(&lab.node(10), "Ready", "Unknown");
    let spare = |pod: &&Value| pod.node() != dead && pod.name() != eviction.request.name();
    let gone = agent.pods_tagged("v1").iter().rfind(spare).unwrap().node().to_owned();
    lab.api.delete(&format!("/api/v1/nodes/{gone}"));
    eviction.pass();

    driver.finish().halted().says(&dead).says(lab.node(10)).says("release");
    assert_eq!(agent.ready_with("v2"), 8);
    let status = lab.status("ds/agent");
    assert_eq!((status["phase"].text(), &status["total"]), ("blocked", &json!(10)), "{status}");
    assert!(status.finding("node-not-ready").contains(&dead));
}

#[test]
fn a_node_that_comes_back_is_updated_last() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.take_down(&lab.node(1));
    lab.run(START).done();
    lab.run(APPROVE).halted().says(lab.node(1));
    lab.set_node_condition(&lab.node(1), "Ready", "True");
    lab.run(APPROVE).done();
    assert_eq!((agent.ready_with("v2"), agent.settings()), (3, before));
}

#[test]
fn a_node_with_a_taint_that_is_not_tolerated_is_named_and_keeps_its_pod() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    let (tainted, kept) = (lab.node(0), agent.pod_on(&lab.node(0)));
    lab.patch_node(
        &tainted,
        json!({"spec": {"taints": [lab.taint(), {"key": "gpu", "effect": "NoSchedule"}]}}),
    );
    assert_eq!(lab.status("ds/agent")["total"], 3);
    let picked = lab.run(&format!("{START} --on {tainted}")).says(&tainted);
    assert!(matches!(picked.code, Some(1 | 3)), "{picked}");

    lab.run(START).done().says(&tainted);
    lab.run(APPROVE).done();
    assert_eq!(agent.ready_with("v2"), 3);
    assert!(!lab.proxy.removed().contains(&kept.name().to_owned()));
}

#[test]
fn a_new_node_gets_the_new_template_unapproved_and_widens_nothing() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    lab.add_node(4, json!({}));
    agent.rests_at(&[("v1", 3), ("v2", 2)]);
    let status = lab.status("ds/agent");
    assert_eq!(status.standing(), ("awaiting-approval", 2, 5));
    assert!(status.finding("unapproved").contains(&lab.node(4)), "{status}");

    lab.run(&format!("{APPROVE} --to 3")).done();
    agent.rests_at(&[("v1", 2), ("v2", 3)]);
}

#[test]
fn a_percentage_does_not_grow_with_nodes_that_join_during_the_approval() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let (driver, eviction) = approve_until_midway(&lab, "--to 66%");
    for index in 6..9 {
        lab.add_node(index, json!({}));
    }
    eviction.pass();
    driver.finish().done();
    assert!(agent.nodes_with("v1").len() >= 2, "{:?}", lab.proxy.removed());
}

#[test]
fn while_a_failed_canary_is_held_the_risk_of_waiting_is_said() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(&start_with("crash")).halted();
    lab.run("status ds/agent").done().says("gets the failed revision");
}

#[test]
fn a_change_of_placement_acts_at_once_and_must_be_accepted() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let narrower = json!({"nodeSelector": {"topology.kubernetes.io/zone": "zone-a"}});
    lab.write("change.json", json!({"spec": {"template": {"spec": narrower}}}).to_string());
    let start = "start ds/agent --patch-file change.json --soak 1s --yes";
    lab.run(start).asks_to_accept("placement-change");
    lab.proxy.assert_no_changes();
    lab.run(&format!("{start} --accept placement-change")).done();
    agent.rests_at(&[("v1", 1)]);
    assert_eq!(agent.pods()[0]["spec"]["nodeSelector"]["topology.kubernetes.io/zone"], "zone-a");
}
