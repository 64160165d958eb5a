//! A Machine's deletion cannot be taken back, so what would go wrong is said first.

use super::START;
use super::fleet::{Fleet, NEW, OLD};
use crate::groups::served::install;
use crate::harness::{Lab, Outcome, Value, json};

const PAUSED: &str = "cluster.x-k8s.io/paused";

fn replace(lab: &Lab, machine: &str) -> Outcome {
    lab.run(&format!("replace md/workers {machine} --dry-run"))
}

fn on(node: &str) -> Value {
    json!({"nodeSelector": {"kubernetes.io/hostname": node}})
}

#[test]
fn whatever_is_paused_is_named() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2).pending();
    let machine = &fleet.names(OLD)[0];
    let annotation = |value: Value| json!({"metadata": {"annotations": {PAUSED: value}}});
    let by_annotation = [annotation(json!("")), annotation(Value::Null)];
    let by_field = [true, false].map(|paused| json!({"spec": {"paused": paused}}));
    for (kind, name, [pause, resume]) in [
        ("Cluster", "prod", &by_field),
        ("Cluster", "prod", &by_annotation),
        ("MachineDeployment", "workers", &by_field),
        ("MachineDeployment", "workers", &by_annotation),
        ("Machine", machine, &by_annotation),
    ] {
        let path = fleet.path(&format!("{}s/{name}", kind.to_lowercase()));
        lab.api.patch(&path, pause.clone());
        lab.run(&format!("replace md/workers {machine} --yes"))
            .refused()
            .says("paused")
            .says(kind)
            .says(name);
        lab.api.patch(&path, resume.clone());
        fleet.rests_at(0);
    }
    replace(&lab, machine).done();
    lab.proxy.assert_no_changes();
}

#[test]
fn a_pause_in_mid_rollout_stops_the_next_delete() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3);
    lab.run(START).done();
    let trap = lab.proxy.trap(|request| request.is_removal());
    let driver = lab.spawn("approve md/workers --timeout 15s --yes");
    let first = trap.wait();
    let last = fleet.names(OLD).into_iter().find(|name| name != first.request.name()).unwrap();
    fleet.annotate(&format!("machines/{last}"), PAUSED, json!(""));
    first.pass();
    driver.finish().halted().says("paused").says(&last);
    assert!(!lab.proxy.removed().contains(&last));
}

#[test]
fn only_its_own_old_machines_can_be_picked() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    lab.run(START).done();
    lab.proxy.clear_log();
    lab.run(&format!("replace md/workers {} --yes", fleet.names(NEW)[0])).refused().says("already-updated");
    let control = lab.run(&format!("replace md/workers {} --yes", fleet.control())).says(fleet.control());
    assert_ne!(control.code, Some(0));
    lab.proxy.assert_no_changes();
}

#[test]
fn a_version_that_cluster_api_would_not_create_is_refused() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    let (group, kind) = ("controlplane.cluster.x-k8s.io", "LabControlPlane");
    let planes = lab.path(&format!("{group}/v1alpha4"), "lab-planes");
    install(&lab, include_str!("../../crds/control-plane.yaml"), &planes);
    let plane = json!({
        "apiVersion": format!("{group}/v1alpha4"),
        "kind": kind,
        "metadata": {"name": "prod"},
        "spec": {"version": NEW},
        "status": {"version": NEW},
    });
    lab.api.create(&planes, plane);
    let reference = json!({"apiGroup": group, "kind": kind, "name": "prod"});
    lab.api.patch(&fleet.path("clusters/prod"), json!({"spec": {"controlPlaneRef": reference}}));

    lab.run("start md/workers --version v1.35.0 --yes").refused().says("version-skew").says(NEW);
    lab.run("start md/workers --version v1.30.0 --yes").refused().says("version-skew");
    lab.run(&format!("{START} --dry-run")).done();
    lab.proxy.assert_no_changes();
}

#[test]
fn a_cluster_class_takes_the_change_elsewhere_but_its_machines_can_be_picked() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2).pending();
    let owned = json!({"metadata": {"labels": {"topology.cluster.x-k8s.io/owned": ""}}});
    lab.api.patch(&fleet.path("machinedeployments/workers"), owned);
    lab.run("start md/workers --version v1.34.4 --yes").refused().says("spec.topology");
    lab.proxy.assert_no_changes();
    lab.run(&format!("replace md/workers {} --soak 1s --yes", fleet.names(OLD)[0])).done();
    fleet.rests_at(1);
}

#[test]
fn the_what_if_names_what_each_machine_would_cost() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 4).pending();
    let old = fleet.names(OLD);
    lab.stateful_set("db", 1).pod_spec(on(&old[0])).create().budget("db-budget", json!({"minAvailable": 1}));
    let scratch = json!({"volumes": [{"name": "data", "emptyDir": {}}]});
    lab.deployment("cache", 1).pod_spec(on(&old[1])).pod_spec(scratch).create();
    let bare = json!({"nodeName": old[2], "containers": [{"name": "main", "image": "debug:v1"}]});
    lab.api.create(&lab.path("v1", "pods"), json!({"metadata": {"name": "debug"}, "spec": bare}));

    replace(&lab, &old[0]).refused().says("db-0").says("db-budget");
    replace(&lab, &old[1]).refused().says("empty-dir").says("nowhere-to-go");
    replace(&lab, &old[2]).refused().says("unmanaged-pod").says("debug");
    replace(&lab, &old[3]).done();
    lab.proxy.assert_no_writes();
}

#[test]
fn what_lets_cluster_api_pass_a_budget_is_a_finding() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3).pending();
    let old = fleet.names(OLD);
    fleet.annotate(
        &format!("machines/{}", old[0]),
        "machine.cluster.x-k8s.io/exclude-node-draining",
        json!(""),
    );
    let timeout = json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 60}}});
    lab.api.patch(&fleet.path(&format!("machines/{}", old[1])), timeout);
    replace(&lab, &old[0]).refused().says("drain-override");
    replace(&lab, &old[1]).refused().says("drain-override");

    lab.stateful_set("db", 1).pod_spec(on(&old[2])).create().budget("db-budget", json!({"minAvailable": 1}));
    let pods = json!([{"selector": {"matchLabels": {"app": "db"}}}]);
    fleet.create(
        "MachineDrainRule",
        "skip-db",
        json!({"spec": {"drain": {"behavior": "Skip"}, "pods": pods}}),
    );
    replace(&lab, &old[2]).says("drain-skipped").says("db-0").never_says("budget-never");
}
