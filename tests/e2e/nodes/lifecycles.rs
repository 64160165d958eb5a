//! Pools among kubeadm, autoscalers, volumes and clouds.

use super::{
    pools::{ASK, approve, start, started_and_asked, status, upgrading},
    *,
};

const KEEP_OFF: [&str; 2] =
    ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"];

fn node(lab: &Lab, index: usize) -> Value {
    lab.api.get(&format!("/api/v1/nodes/{}", lab.node(index)))
}

fn report(lab: &Lab, index: usize, status: Value) {
    lab.api.patch(&format!("/api/v1/nodes/{}/status", lab.node(index)), json!({"status": status}));
}

fn at(version: &str) -> Value {
    json!({"nodeInfo": {"kubeletVersion": version}})
}

fn on(lab: &Lab, index: usize) -> Value {
    let term = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [lab.node(index)]}]});
    let preference = json!({"weight": 100, "preference": term});
    json!({"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}})
}

#[test]
fn a_kubelet_that_reaches_the_version_with_no_reboot_counts_and_autoscalers_are_kept_off_meanwhile() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.patch_node(&lab.node(0), json!({"metadata": {"annotations": {KEEP_OFF[0]: "false"}}}));
    let keep_off = || KEEP_OFF.map(|key| node(&lab, 0)["metadata"]["annotations"][key].take());
    let driver = started_and_asked(&lab, "--ready-within 1m");
    assert_eq!(keep_off(), [json!("true"), json!("true")]);
    report(&lab, 0, at("v1.34.3"));
    driver.finish().done().says("one-way").never_says("goes back");
    assert_eq!((keep_off(), lab.cordoned()), ([json!("false"), Value::Null], vec![]));
    assert_eq!(
        (status(&lab).standing(), &status(&lab)["canary"]["verdict"]),
        (("awaiting-approval", 1, 2), &json!("healthy"))
    );
}

#[test]
fn a_kubelet_may_not_pass_the_api_server_or_fall_far_behind_it() {
    let lab = lab!(1);
    for (version, why) in [("v1.35.0", "control plane first"), ("v1.30.9", "at least 1.31")] {
        let line =
            format!("start nodes -l {} --version {version} --accept version-skew --yes", lab.selector());
        lab.run(&line).refused().says("version-skew").says(why);
    }
    lab.run(&format!("start nodes -l {} --version v1.32.0 --dry-run", lab.selector()))
        .done()
        .says("downgrade");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_cordoned_node_that_is_at_the_version_does_not_stand_in_for_a_canary() {
    let lab = lab!(2);
    report(&lab, 0, at("v1.34.3"));
    lab.patch_node(&lab.node(0), json!({"spec": {"unschedulable": true}}));
    lab.run(&start(&lab, "--dry-run")).done().says(format!("the canary is {}", lab.node(1)));
}

#[test]
fn the_command_waits_for_volumes_to_detach() {
    let lab = lab!(1);
    let name = format!("{}-disk", lab.namespace);
    let spec = json!({"attacher": "disk.example", "nodeName": lab.node(0), "source": {"persistentVolumeName": name}});
    let attachments = "/apis/storage.k8s.io/v1/volumeattachments";
    lab.api.create(attachments, json!({"metadata": {"name": name}, "spec": spec}));
    lab.api.patch(&format!("{attachments}/{name}/status"), json!({"status": {"attached": true}}));
    report(
        &lab,
        0,
        json!({"volumesAttached": [{"name": "kubernetes.io/csi/disk.example^vol-7", "devicePath": ""}]}),
    );
    let mut driver = lab.spawn(&start(&lab, &upgrading(&lab)));
    driver.says(&format!("volume {name} to detach"));
    lab.api.delete(&format!("{attachments}/{name}"));
    driver.says("volume vol-7 to detach");
    assert!(lab.lines("asked").is_empty());
    report(&lab, 0, json!({"volumesAttached": null}));
    driver.finish().done();
}

#[test]
fn a_surge_brings_a_healthy_node_first_and_ends_when_the_old_one_is_gone() {
    let lab = lab!(2);
    let full = json!({"resources": {"requests": {"cpu": "40"}}});
    let web = lab.deployment("web", 2).container(full).create();
    lab.run(&start(&lab, "--dry-run")).asks_to_accept("nowhere-to-go");
    let mut driver = lab.spawn(&start(
        &lab,
        &format!("--on {} --surge 'echo $ROLLGATE_NODE > surged' --exec '{ASK}'", lab.node(0)),
    ));
    wait_until("--surge", || lab.lines("surged"), |nodes| *nodes == [lab.node(0)]);
    let starting = json!({"key": "node.cilium.io/agent-not-ready", "effect": "NoSchedule"});
    lab.add_node(7, json!({"spec": {"taints": [lab.taint(), starting]}, "status": at("v1.34.3")}));
    driver.says("--surge succeeded");
    let newcomer = status(&lab)["units"][2].take();
    assert!(newcomer["health"] != "ready" && lab.cordoned().is_empty(), "{newcomer}");

    lab.patch_node(&lab.node(7), json!({"spec": {"taints": [lab.taint()]}}));
    driver.says("its Node to be removed");
    wait_until("--exec", || lab.lines("asked"), |nodes| *nodes == [lab.node(0)]);
    lab.api.delete(&format!("/api/v1/nodes/{}", lab.node(0)));
    driver.finish().done();
    web.settles_on("v1", 2);
    assert_eq!(
        (web.nodes_with("v1"), status(&lab).standing()),
        (vec![lab.node(1), lab.node(7)], ("awaiting-approval", 1, 2))
    );
    lab.run(&approve(&lab, "--exec true --accept nowhere-to-go")).asks_to_accept("safeguard-dropped");
}

#[test]
fn a_surge_that_brought_no_node_is_tried_again_and_its_node_soaks_only_once_the_pods_have_moved() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 1).pod_spec(on(&lab, 0)).create();
    db.budget("db", json!({"minAvailable": 1}));
    let flags = "--surge 'echo once >> surged' --accept budget-never";
    lab.run(&start(&lab, &format!("--on {} {flags} --ready-within 2s", lab.node(0))))
        .halted()
        .says("`replace");
    let mut driver = lab.spawn(&format!(
        "replace nodes -l {} {} {flags} --ready-within 5m --yes",
        lab.selector(),
        lab.node(0)
    ));
    wait_until("a second run", || lab.lines("surged").len(), |runs| *runs == 2);
    lab.add_node(7, json!({"status": at("v1.34.3")}));
    driver.says("must wait for PDB");
    wait_until("more than a soak of refusals", || lab.evictions().len(), |sent| *sent > 3);
    assert_eq!(status(&lab)["canary"]["verdict"], "pending");
}

#[test]
fn a_second_try_in_place_counts_after_a_reboot_that_changed_nothing() {
    let lab = lab!(2);
    lab.run(&start(&lab, &format!("--on {} --exec false", lab.node(0)))).halted();
    lab.reboot(&lab.node(0), "v1.33.0");
    let driver = lab.spawn(&format!(
        "replace nodes -l {} {} --exec '{ASK}' --ready-within 1m --yes",
        lab.selector(),
        lab.node(0)
    ));
    wait_until("the command", || lab.lines("asked"), |asked| !asked.is_empty());
    report(&lab, 0, at("v1.34.3"));
    driver.finish().done();
}

#[test]
fn evicted_pods_prefer_upgraded_nodes_until_the_upgrade_ends() {
    let lab = lab!(4);
    let exec = upgrading(&lab);
    let web = web(&lab, 4);
    lab.run(&start(&lab, &format!("--on {} {exec}", lab.node(3)))).done();
    let tainted = || {
        lab.nodes()
            .iter()
            .map(|node| node["spec"].to_string().contains("rollgate/outdated"))
            .collect::<Vec<_>>()
    };
    assert_eq!(tainted(), [true, true, true, false]);
    lab.run(&format!("replace nodes -l {} {} {exec} --yes", lab.selector(), web.nodes_with("v1")[0])).done();
    web.until("a pod on the upgraded node", |pods| pods.iter().any(|pod| pod.node() == lab.node(3)));
    lab.run(&format!("abort nodes -l {} --yes", lab.selector())).done();
    lab.await_taints();
    assert!(lab.nodes().iter().all(|node| node["spec"]["taints"] == json!([lab.taint()])));
}

#[test]
fn a_target_by_kernel_knows_a_patched_node_after_an_abort() {
    let lab = lab!(2);
    let start = format!("start nodes -l {} --kernel 6.8.0-51 --soak 1s --exec '{ASK}' --yes", lab.selector());
    let mut driver = lab.spawn(&format!("{start} --on {}", lab.node(0)));
    wait_until("the command", || lab.lines("asked"), |asked| !asked.is_empty());
    report(&lab, 0, json!({"nodeInfo": {"bootID": "second", "kernelVersion": "6.8.0-5-generic"}}));
    driver.says("kernel 6.8.0-51 (it is at kernel 6.8.0-5-generic)");
    report(&lab, 0, json!({"nodeInfo": {"bootID": "third", "kernelVersion": "6.8.0-51-generic"}}));
    driver.finish().done();
    lab.run(&format!("abort nodes -l {} --yes", lab.selector())).done();
    lab.run(&format!("{start} --canary 2 --dry-run")).done().says(lab.node(1)).says("Upgrade 1 node");
}

#[test]
fn a_plan_picks_a_canary_that_can_go_and_notes_a_command_that_is_not_there() {
    let lab = lab!(2);
    lab.stateful_set("db", 1).pod_spec(on(&lab, 0)).create().budget("db", json!({"minAvailable": 1}));
    let plan = lab.run(&start(&lab, "--exec './missing.sh --now' --dry-run")).done();
    plan.says(format!("the canary is {}", lab.node(1))).says("./missing.sh, which is not a program");
    lab.run(&start(&lab, "--exec 'cd /; true' --dry-run")).done().never_says("exec-missing");
}

#[test]
fn a_wait_for_a_budget_names_the_pending_pods_until_an_autoscaler_adds_room() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).container(json!({"resources": {"requests": {"cpu": "30"}}})).create();
    web.budget("web-budget", json!({"maxUnavailable": 1}));
    let mut driver = lab.spawn(&format!("drain {} --accept budget-never,nowhere-to-go --yes", lab.node(0)));
    driver.says("is Pending: ");
    driver.says("Insufficient cpu");
    lab.add_node(2, json!({}));
    driver.finish().done();
}

#[test]
fn an_accepted_budget_gets_its_evictions_so_that_an_operator_can_open_it() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 1).create();
    db.budget("primary", json!({"minAvailable": 1}));
    let drain = format!("drain {} --yes", db.nodes_with("v1")[0]);
    lab.run(&drain).asks_to_accept("budget-never");
    let driver = lab.spawn(&format!("{drain} --accept budget-never"));
    wait_until("an eviction", || lab.evictions().len(), |sent| *sent > 0);
    lab.api
        .patch(&lab.path("policy/v1", "poddisruptionbudgets/primary"), json!({"spec": {"minAvailable": 0}}));
    driver.finish().done();
    assert!(lab.proxy.requests(Request::is_removal).iter().all(Request::is_eviction));
}

#[test]
fn the_k9s_plugin_opens_a_node_whose_hostname_label_is_not_its_name() {
    let lab = lab!(1);
    lab.add_node(1, json!({"metadata": {"labels": {"kubernetes.io/hostname": "ip-10-0-0-1"}}}));
    assert!(include_str!("../../../contrib/k9s-plugin.yaml").contains("node/$NAME"));
    let console = lab.rollgate(&format!("node/{}", lab.node(1))).in_terminal(160, 30);
    console.until("that node alone", |screen| {
        screen.matches(&lab.node(1)).count() > 1 && screen.contains("v1.33.0")
    });
}
