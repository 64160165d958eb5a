//! `status`, on rollouts that rollgate does not drive.

use super::*;

#[test]
fn a_plain_rolling_update_is_shown_as_it_goes() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    assert_eq!(lab.status("ds/agent").standing(), ("complete", 3, 3));
    agent.set_tag("never");
    agent.rests_at(&[("v1", 2), ("never", 1)]);
    let status = lab.status("ds/agent");
    assert_eq!(status.standing(), ("progressing", 1, 3));
    assert_eq!(status.units_where("health", "starting"), agent.nodes_with("never"));

    agent.set_tag("crash");
    agent.rests_at(&[("v1", 2), ("crash", 1)]);
    assert_eq!(lab.status("ds/agent").standing(), ("failed", 1, 3));
    lab.run("status ds/agent").done().says("CrashLoopBackOff").says(&agent.nodes_with("crash")[0]);
    lab.proxy.assert_no_writes();
}

#[test]
fn a_node_with_an_old_and_a_surged_pod_is_one_mixed_unit() {
    let lab = lab!(3);
    let surge = json!({"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    let agent = lab.daemon_set("agent").spec(surge).create();
    agent.set_tag("never");
    agent.until("the surge", |pods| {
        pods.iter().any(|pod| pod.tag() == "never" && pod["status"]["phase"] == "Running")
    });
    let status = lab.status("ds/agent");
    assert_eq!((status["phase"].text(), status["units"].items().len()), ("progressing", 3));
    assert_eq!(status.units_where("generation", "mixed"), agent.nodes_with("never"));
}

#[test]
fn virt_handler_can_be_watched_but_never_gated() {
    let lab = lab!(4);
    let managed = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "virt-operator"}}});
    let handler = lab.daemon_set("virt-handler").with(managed).create();
    handler.set_tag("never");
    for (width, new) in [(json!(1), 1), (json!("50%"), 2)] {
        handler.patch(json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": width}}}}));
        handler.rests_at(&[("v1", 4 - new), ("never", new)]);
        assert_eq!(lab.status("ds/virt-handler").standing(), ("progressing", new as u64, 4));
    }
    lab.run("status ds/virt-handler").done().says("virt-operator");
    for command in ["start ds/virt-handler --restart", "hold ds/virt-handler"] {
        lab.run(&format!("{command} --yes --accept operator-owned")).refused().says("virt-operator");
    }
    lab.proxy.assert_no_writes();
}

#[test]
fn which_nodes_count_follows_selector_affinity_and_taints() {
    let lab = lab!(0);
    let taints =
        |key: &str, effect: &str| json!({"spec": {"taints": [lab.taint(), {"key": key, "effect": effect}]}});
    // Tainted from the start, or the controller might place a pod before it has heard.
    lab.add_node(0, taints("gpu", "NoSchedule"));
    lab.add_node(1, taints("gpu", "PreferNoSchedule"));
    for index in 2..6 {
        lab.add_node(index, json!({}));
    }
    lab.set_node_condition(&lab.node(3), "DiskPressure", "True");
    let not_in_c = json!({"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["zone-c"]});
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [not_in_c]}]});
    let affinity =
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}});
    let agent = lab.daemon_set("agent").pod_spec(affinity).expecting(3).create();
    let status = lab.status("ds/agent");
    assert_eq!(status.standing(), ("complete", 3, 3));
    assert_eq!(status.units_where("health", "ready"), agent.nodes_with("v1"));
}

#[test]
fn status_takes_kubectls_spellings_and_prints_json_or_yaml() {
    let lab = lab!(1);
    lab.daemon_set("agent").create();
    for kind in ["ds", "daemonset", "daemonsets", "DaemonSet", "daemonsets.apps"] {
        assert_eq!(lab.status(&format!("{kind}/agent"))["kind"], "DaemonSet");
    }
    let json = lab.run("status ds/agent -o json").done().json();
    assert_eq!((&json["schema"], &json["context"]), (&json!(1), &json!("lab")));
    assert_eq!(json["rollouts"][0]["namespace"], lab.namespace);
    assert_eq!(json["rollouts"][0].unit(&lab.node(0))["nodes"], json!([lab.node(0)]));
    let yaml: Value = serde_saphyr::from_str(&lab.run("status ds/agent -o yaml").done().stdout).unwrap();
    assert_eq!(yaml, json);
}

#[test]
fn the_overview_lists_every_kind_and_reads_no_pods_for_what_is_at_rest() {
    let lab = lab!(2);
    lab.daemon_set("agent").create().observed();
    lab.stateful_set("db", 1).create().rests_at(&[("v1", 1)]);
    lab.deployment("web", 1).create().rests_at(&[("v1", 1)]);
    lab.run("status").done().says("DaemonSet").says("agent").says("StatefulSet").says("Deployment");
    lab.proxy.clear_log();
    lab.status("ds/agent");
    for read in lab.proxy.requests(|request| request.resource() == "pods") {
        assert!(read.uri.contains(&lab.namespace) && read.uri.contains("Selector"), "too wide: {read}");
    }
}

#[test]
fn status_watch_prints_again_when_something_changes() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    let mut watcher = lab.spawn("status ds/agent --watch");
    watcher.says("2/2");
    lab.add_node(2, json!({}));
    watcher.says("3/3");
}

#[test]
fn control_characters_from_the_cluster_are_never_printed() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let state = json!({"waiting": {"reason": "Odd\u{1b}]0;title\u{7}", "message": "\u{1b}[2J\u{9b}2J\r"}});
    lab.report_container(agent.pods()[0].name(), "main", json!({"ready": false, "state": state}));
    for format in ["", "-o json", "-o yaml"] {
        let shown = lab.run(&format!("status ds/agent {format}")).done().says("Odd");
        assert!(!shown.stdout.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r']), "{:?}", shown.stdout);
    }
}
