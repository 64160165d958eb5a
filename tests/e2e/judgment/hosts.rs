//! An upgraded node, or a Machine's new Node, is healthy only if what runs on it is.

use super::*;
use crate::machines::fleet::Fleet;
use crate::nodes::pools::{ASK, approve, start, started_and_asked, status, upgrading};

fn pool_verdict(lab: &Lab) -> (String, String) {
    verdict(lab, &format!("nodes -l {}", lab.selector()))
}

fn control_plane(lab: &Lab) {
    for node in lab.nodes() {
        lab.patch_node(
            node.name(),
            json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}),
        );
        lab.add_static_pod("etcd", node.name());
    }
}

#[test]
fn a_daemon_set_that_does_not_survive_the_reboot_fails_the_canary_and_again_on_a_retry() {
    let lab = lab!(2);
    lab.daemon_set("agent").tagged("fragile").create();
    let flags = format!("{} --ready-within 20s", upgrading(&lab));
    lab.run(&start(&lab, &format!("--on {} {flags}", lab.node(0)))).halted().says("pod agent-");
    assert_eq!((pool_verdict(&lab).0, lab.cordoned()), ("failed".into(), vec![lab.node(0)]));
    lab.run(&approve(&lab, &flags)).refused();
    lab.run(&format!("replace nodes -l {} {} {flags} --yes", lab.selector(), lab.node(0)))
        .halted()
        .says("pod agent-");
    assert_eq!(lab.lines("asked"), [lab.node(0), lab.node(0)]);
}

#[test]
fn one_restart_for_the_reboot_is_normal_and_a_later_one_is_unclear_in_the_overview_too() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run(&start(&lab, &format!("--on {} {}", lab.node(0), upgrading(&lab)))).done();
    let pod = agent.pod_on(&lab.node(0));
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 1);
    assert_eq!(pool_verdict(&lab).0, "healthy");

    lab.restart_container(pod.name(), "main", "OOMKilled", 137);
    let (verdict, reason) = pool_verdict(&lab);
    assert!(verdict == "unclear" && reason.contains("OOMKilled"), "{verdict}: {reason}");
    let overview = lab.run("status").done();
    assert!(
        overview.stdout.lines().any(|row| row.contains(&lab.selector()) && row.contains("unclear")),
        "{overview}"
    );
    lab.run(&approve(&lab, "")).asks_to_accept("canary-unclear");
}

#[test]
fn a_daemon_set_pod_that_was_broken_before_is_named_and_not_waited_for() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    agent.patch(json!({"spec": {"updateStrategy": {"type": "OnDelete"}, "template": image("agent:crash")}}));
    lab.api.delete(&lab.pod_path(agent.pod_on(&lab.node(0)).name()));
    agent.rests_at(&[("v1", 1), ("crash", 1)]);
    let exec = upgrading(&lab);
    lab.run(&start(&lab, &exec)).done().says("unhealthy").says(agent.pod_on(&lab.node(0)).name());
    lab.run(&approve(&lab, &exec)).done();
    assert_eq!(lab.lines("asked"), [lab.node(1), lab.node(0)]);
}

#[test]
fn a_replacement_is_awaited_while_it_has_a_taint_that_the_old_node_lacked() {
    let lab = lab!(2);
    let mut driver = started_and_asked(&lab, "");
    lab.api.delete(&format!("/api/v1/nodes/{}", lab.node(0)));
    let startup = json!({"key": "example.com/warming-up", "effect": "NoSchedule"});
    let upgraded = json!({"nodeInfo": {"kubeletVersion": "v1.34.3"}});
    lab.add_node(7, json!({"spec": {"taints": [lab.taint(), startup]}, "status": upgraded}));
    driver.says("gained the taint example.com/warming-up");
    assert_eq!(pool_verdict(&lab).0, "pending");
    lab.patch_node(&lab.node(7), json!({"spec": {"taints": [lab.taint()]}}));
    driver.finish().done();
}

#[test]
fn a_daemon_set_pod_that_belongs_there_and_is_missing_is_waited_for() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let mut driver = started_and_asked(&lab, "");
    lab.admit_only("", "pods", "request.operation != 'CREATE'", "no new pods");
    lab.api.delete(&lab.pod_path(agent.pod_on(&lab.node(0)).name()));
    agent.until("the pod to go", |pods| pods.len() == 1);
    lab.reboot(&lab.node(0), "v1.34.3");
    driver.says("/agent has no pod there yet");
    assert_eq!(lab.cordoned(), [lab.node(0)]);
}

#[test]
fn a_daemon_set_that_ran_there_is_awaited_though_the_node_has_lost_the_label_that_it_selects() {
    let lab = lab!(2);
    let label_gpu = |value| lab.patch_node(&lab.node(0), json!({"metadata": {"labels": {"gpu": value}}}));
    label_gpu(Some("yes"));
    let on_gpus = json!({"nodeSelector": {"gpu": "yes"}});
    let plugin = lab.daemon_set("plugin").pod_spec(on_gpus).expecting(1).create();
    let mut driver = started_and_asked(&lab, "");
    label_gpu(None);
    plugin.until("the pod to go", <[Value]>::is_empty);
    lab.reboot(&lab.node(0), "v1.34.3");
    driver.says("/plugin has no pod there yet");
    assert_eq!(lab.cordoned(), [lab.node(0)]);
    label_gpu(Some("yes"));
    driver.finish().done();
}

#[test]
fn control_plane_nodes_go_one_at_a_time_and_only_while_the_others_static_pods_are_ready() {
    let lab = lab!(alone, 3);
    control_plane(&lab);
    let (exec, nodes) = (upgrading(&lab), lab.follow(&lab.nodes_path()));
    lab.run(&start(&lab, &format!("--on {} {exec}", lab.node(0)))).done();

    let etcd = format!("etcd-{}", lab.node(2));
    lab.set_pod_ready(&etcd, false);
    let picks = format!("{} {}", lab.node(1), lab.node(2));
    let mut driver =
        lab.spawn(&format!("replace nodes -l {} {picks} --width 2 {exec} --yes", lab.selector()));
    driver.says(&format!("{etcd} is not ready on control-plane node"));
    assert!(lab.cordoned().is_empty());
    lab.set_pod_ready(&etcd, true);
    driver.finish().done();
    assert_eq!((lab.lines("asked").len(), nodes.most(|node| node["spec"]["unschedulable"] == true)), (3, 1));
}

#[test]
fn a_static_pod_that_crashes_in_the_soak_fails_the_canary() {
    let lab = lab!(2);
    let etcd = lab.add_static_pod("etcd", &lab.node(0));
    let flags = format!("nodes -l {} --on {} {} --yes", lab.selector(), lab.node(0), upgrading(&lab));
    let mut driver = lab.spawn(&format!("start {flags} --version v1.34.3 --soak 1h"));
    driver.says("soaking for");
    lab.crash_pod(etcd.name());
    driver.finish().halted().says(etcd.name());
    assert_eq!(pool_verdict(&lab).0, "failed");
}

#[test]
fn a_node_that_never_changes_is_a_failure_for_everyone_and_replace_tries_it_again() {
    let lab = lab!(2);
    lab.run(&start(&lab, &format!("--on {} --exec '{ASK}' --ready-within 8s", lab.node(0)))).halted();
    assert_eq!((status(&lab)["phase"].text(), pool_verdict(&lab).0), ("failed", "failed".into()));
    let retry = format!(
        "replace nodes -l {} {} {} --ready-within 5m --yes",
        lab.selector(),
        lab.node(0),
        upgrading(&lab)
    );
    lab.rollgate(&retry).by(User::Colleague).run().done();
    assert_eq!((pool_verdict(&lab).0, lab.cordoned()), ("healthy".into(), vec![]));
}

#[test]
fn a_machine_fails_when_a_daemon_set_pod_crashes_on_its_node() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    let proxy = lab.daemon_set("proxy").create();
    let mut driver = lab.spawn("start md/workers --version v1.34.3 --soak 1h --yes");
    driver.says("soaking for");
    let pod = proxy.pod_on(&fleet.names("v1.34.3")[0]);
    lab.crash_pod(pod.name());
    driver.finish().halted().says(pod.name());
    assert_eq!(verdict(&lab, "md/workers").0, "failed");
}

#[test]
fn a_machine_whose_node_goes_down_after_the_soak_is_unclear_and_has_not_failed() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    lab.run("start md/workers --version v1.34.3 --soak 0s --yes").done();
    lab.take_down(&fleet.names("v1.34.3")[0]);
    let (verdict, reason) = verdict(&lab, "md/workers");
    assert!(verdict == "unclear" && reason.contains("after its soak"), "{verdict}: {reason}");
    lab.run("approve md/workers --yes").asks_to_accept("canary-unclear");
}

#[test]
fn a_machine_whose_node_keeps_a_new_taint_fails_at_the_deadline() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    lab.daemon_set("proxy").create();
    // A missing pod keeps the Node from being healthy before it has the taint.
    lab.admit_only("", "pods", "request.operation != 'CREATE'", "no new pods");
    let mut driver = lab.spawn("start md/workers --version v1.34.3 --ready-within 30s --timeout 3m --yes");
    driver.says("/proxy has no pod there yet");
    let startup = json!({"key": "example.com/warming-up", "effect": "NoSchedule"});
    let node = fleet.names("v1.34.3").remove(0);
    lab.patch_node(&node, json!({"spec": {"taints": [startup]}}));
    driver
        .finish()
        .halted()
        .says(format!("(--ready-within): node {node} has gained the taint example.com/warming-up"));
    assert_eq!(verdict(&lab, "md/workers").0, "failed");
}

#[test]
fn a_taint_gained_after_the_soak_is_a_doubt_that_can_be_accepted() {
    let lab = lab!(2);
    let exec = upgrading(&lab);
    lab.run(&start(&lab, &format!("--on {} {exec}", lab.node(0)))).done();
    let gained = json!({"key": "example.com/degraded", "effect": "NoSchedule"});
    lab.patch_node(&lab.node(0), json!({"spec": {"taints": [lab.taint(), gained]}}));
    lab.run(&approve(&lab, &exec)).asks_to_accept("canary-unclear");
    lab.run(&approve(&lab, &format!("{exec} --accept canary-unclear --timeout 2m"))).done().says("degraded");
}

#[test]
fn a_crashing_pod_on_a_node_that_was_at_the_version_already_does_not_fail_the_upgrade() {
    let lab = lab!(3);
    lab.reboot(&lab.node(2), "v1.34.3");
    let agent = lab.daemon_set("agent").create();
    lab.crash_pod(agent.pod_on(&lab.node(2)).name());
    lab.run(&start(&lab, &format!("--on {} {}", lab.node(0), upgrading(&lab)))).done();
    assert_eq!((pool_verdict(&lab).0, lab.lines("asked")), ("unclear".into(), vec![lab.node(0)]));
}

#[test]
fn a_retry_after_a_failed_command_runs_the_new_command_once() {
    let lab = lab!(2);
    lab.run(&start(&lab, &format!("--on {} --exec 'exit 1'", lab.node(0)))).halted();
    lab.run(&format!("replace nodes -l {} {} {} --yes", lab.selector(), lab.node(0), upgrading(&lab))).done();
    assert_eq!(lab.lines("asked"), [lab.node(0)]);
}
