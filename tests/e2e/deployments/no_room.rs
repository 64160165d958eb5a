//! Deployments that cannot, or must not, surge.

use super::*;

/// Goes past any warning, meets the obstacle in the cluster's words, keeps every old pod, and aborts cleanly.
#[track_caller]
fn halts_and_aborts(lab: &Lab, web: &Workload, words: &str) {
    let (before, pods) = (web.settings(), web.names_with("v1"));
    let outcome = lab
        .run(&format!("{START} --accept surge-at-risk --ready-within 15s"))
        .halted()
        .says(words)
        .says("abort");
    assert_eq!(web.ready_with("v1"), pods.len(), "{outcome}");
    lab.run(ABORT).done();
    web.settles_on("v1", pods.len());
    assert_eq!((web.settings(), web.names_with("v1")), (before, pods));
}

fn host_port() -> Value {
    json!({"ports": [{"containerPort": 80, "hostPort": 80}]})
}

#[test]
fn a_full_quota_halts_with_the_replica_sets_reason() {
    let lab = lab!(2);
    let web = lab.deployment("web", 3).create();
    let quota = json!({"metadata": {"name": "tight"}, "spec": {"hard": {"pods": "3"}}});
    lab.api.create(&lab.path("v1", "resourcequotas"), quota);
    let used = || lab.api.get(&lab.path("v1", "resourcequotas/tight"))["status"]["used"]["pods"].take();
    wait_until("the quota's status", used, |pods| pods == "3");
    halts_and_aborts(&lab, &web, "exceeded quota");
}

#[test]
fn full_nodes_halt_with_the_schedulers_reason() {
    let lab = lab!(2);
    let large = json!({"resources": {"requests": {"cpu": "40"}}});
    let web = lab.deployment("web", 2).container(large).create();
    halts_and_aborts(&lab, &web, "Insufficient cpu");
}

#[test]
fn required_anti_affinity_on_every_node_is_refused_or_halts_and_keeps_every_pod() {
    let lab = lab!(3);
    let apart =
        json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}});
    let web = lab.deployment("web", 3).pod_spec(json!({"affinity": affinity})).create();
    let (before, pods) = (web.settings(), web.names_with("v1"));
    let outcome = lab.run(START).says("anti-affinity");
    if outcome.code != Some(3) {
        outcome.halted();
        lab.run(ABORT).done();
    }
    web.settles_on("v1", 3);
    assert_eq!((web.settings(), web.names_with("v1")), (before, pods));
}

#[test]
fn a_host_port_on_every_node_offers_replacement_in_place() {
    let lab = lab!(3);
    let web = lab.deployment("web", 3).container(host_port()).slow_stop(2).create();
    let (before, history) = (web.settings(), web.follow_pods());
    lab.run(START).asks_to_accept("no-surge").says("hostPort 80");
    lab.proxy.assert_no_changes();
    lab.run(&format!("{START} --accept no-surge")).done();
    web.rests_at(&[("v1", 2), ("v2", 1)]);
    lab.run(&format!("{APPROVE} --accept no-surge")).done();
    web.settles_on("v2", 3);
    assert_eq!((web.settings(), history.fewest_ready()), (before, 2));
}

#[test]
fn a_host_port_surges_where_a_node_is_spare() {
    let lab = lab!(3);
    let web = lab.deployment("web", 2).container(host_port()).slow_stop(2).create();
    let history = web.follow_pods();
    lab.run(START).done();
    lab.run(APPROVE).done();
    assert_eq!((web.ready_with("v2"), history.fewest_ready()), (2, 2));
}

#[test]
fn the_hosts_network_takes_its_ports_as_a_host_port_does() {
    let lab = lab!(1);
    let listening = json!({"ports": [{"containerPort": 8443}]});
    lab.deployment("web", 1).pod_spec(json!({"hostNetwork": true})).container(listening).create();
    lab.run(START).asks_to_accept("no-surge").says("hostPort 8443");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_volume_that_only_one_node_can_mount_puts_the_surge_at_risk() {
    let lab = lab!(2);
    lab.deployment("web", 1).create();
    let mounting = |claim: &str, mode: &str| {
        let spec = json!({"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}});
        lab.api.create(
            &lab.path("v1", "persistentvolumeclaims"),
            json!({"metadata": {"name": claim}, "spec": spec}),
        );
        let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
        lab.write("mount.json", json!({"spec": {"template": {"spec": {"volumes": volumes}}}}).to_string());
        lab.run("start deploy/web --patch-file mount.json --dry-run")
    };
    mounting("disk", "ReadWriteOnce").asks_to_accept("surge-at-risk").says("claim disk");
    mounting("share", "ReadWriteMany").done();
}

#[test]
fn recreate_is_not_surged_unasked_and_is_put_back_exactly() {
    let lab = lab!(2);
    let web = lab.deployment("web", 2).spec(json!({"strategy": {"type": "Recreate"}})).create();
    let before = web.settings();
    lab.run(START).asks_to_accept("recreate").says("Recreate");
    lab.proxy.assert_no_changes();
    for (ending, ends_on) in [(ABORT, "v1"), (APPROVE, "v2")] {
        lab.run(&format!("{START} --accept recreate")).done();
        lab.run(ending).done();
        web.settles_on(ends_on, 2);
        assert_eq!(web.settings(), before);
    }
}
