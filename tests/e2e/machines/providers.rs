//! Machines beside their templates, their control plane and a ClusterClass.

use super::START;
use super::fleet::{Fleet, NEW, OLD};
use crate::groups::served::install;
use crate::harness::{Json, Lab, Value, json, wait_until};

/// Returns a reference to it. `group` is what comes before `cluster.x-k8s.io`.
pub fn create(lab: &Lab, group: &str, kind: &str, name: &str, mut object: Value) -> Value {
    let group = format!("{group}cluster.x-k8s.io");
    let collection = lab.path(&format!("{group}/v1beta2"), &format!("{}s", kind.to_lowercase()));
    install(lab, include_str!("../../crds/cluster-api-providers.yaml"), &collection);
    json_patch::merge(
        &mut object,
        &json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": {"name": name}}),
    );
    lab.api.create(&collection, object);
    json!({"apiGroup": group, "kind": kind, "name": name})
}

fn with_control_plane(lab: &Lab, fleet: &Fleet) {
    let plane = json!({"spec": {"version": NEW, "clusterName": "prod"}, "status": {"version": NEW}});
    let reference = create(lab, "controlplane.", "KubeadmControlPlane", "prod", plane);
    lab.api.patch(&fleet.path("clusters/prod"), json!({"spec": {"controlPlaneRef": reference}}));
}

fn starting(lab: &Lab, template: Value) -> String {
    lab.write("change.json", json!({"spec": {"template": {"spec": template}}}).to_string());
    "start md/workers --patch-file change.json --soak 1s --yes".into()
}

#[test]
fn a_template_that_does_not_exist_is_refused_and_a_surge_that_is_given_up_is_noted() {
    let lab = lab!(0);
    Fleet::new(&lab, 1);
    let mut reference = create(&lab, "infrastructure.", "LabMachineTemplate", "large", json!({}));
    let plan = |reference: &Value| {
        lab.run(&(starting(&lab, json!({"infrastructureRef": reference})) + " --dry-run"))
    };
    plan(&reference).done().says("maxSurge: 1");
    reference["name"] = "lagre".into();
    plan(&reference).refused().says("template-missing").says("did you mean large");
}

#[test]
fn a_kubeadm_minor_is_one_way_unless_the_bootstrap_template_skips_the_check() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    with_control_plane(&lab, &fleet);
    let skips = json!({"metadata": {"annotations": {"machineset.cluster.x-k8s.io/skip-preflight-checks": "KubeadmVersionSkew"}}});
    let [lenient, strict] = [("lenient", skips), ("strict", json!({}))]
        .map(|(name, object)| json!({"bootstrap": {"configRef": create(&lab, "bootstrap.", "KubeadmConfigTemplate", name, object)}}));
    lab.run(&(starting(&lab, lenient) + " --dry-run")).done();
    lab.run(&starting(&lab, strict.clone())).refused().says("KubeadmVersionSkew");

    let old = fleet.names(OLD);
    fleet.change(json!({"template": {"spec": strict}}));
    wait_until("new Machines", || fleet.names(OLD), |now| now.iter().all(|name| !old.contains(name)));
    fleet.rests_at(0);
    lab.run(START).done().says("[one-way]").never_says("goes back");
    lab.run("abort md/workers --yes").refused().says("version-skew");
}

#[test]
fn a_cluster_class_group_waits_its_turn_and_then_goes_to_the_step_that_the_control_plane_is_at() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    with_control_plane(&lab, &fleet);
    let owned = json!({"metadata": {"labels": {"topology.cluster.x-k8s.io/owned": ""}}});
    lab.api.patch(&fleet.path("machinedeployments/workers"), owned);
    lab.api.patch(&fleet.path("clusters/prod"), json!({"spec": {"topology": {"version": "v1.35.1"}}}));
    lab.run("status md/workers").done().says("waits its turn");
    let overview = lab.run("status").done().to_string();
    assert!(
        overview.lines().any(|line| line.contains("workers") && line.contains("progressing")),
        "{overview}"
    );

    let fleet = fleet.pending();
    let replace = format!("replace md/workers {} --dry-run", fleet.names(OLD)[0]);
    lab.run(&replace).refused().says("control-plane-unstable");
    fleet.annotate("clusters/prod", "topology.internal.cluster.x-k8s.io/upgrade-step", json!(NEW));
    lab.run(&replace).done();
}

#[test]
fn a_control_plane_and_a_machine_pool_are_shown_and_never_written() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2);
    with_control_plane(&lab, &fleet);
    let plane = lab.api.get(&lab.path("controlplane.cluster.x-k8s.io/v1beta2", "kubeadmcontrolplanes/prod"));
    let owner = json!({"apiVersion": plane["apiVersion"], "kind": plane["kind"], "name": "prod", "uid": plane.uid(), "controller": true});
    let behind = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"version": OLD}});
    lab.api.patch(&fleet.path(&format!("machines/{}", fleet.control())), behind);
    let nodes: Vec<_> = fleet.names(OLD).iter().map(|name| json!({"name": name})).collect();
    let spec = json!({"clusterName": "prod", "replicas": 2, "template": {"spec": {"version": NEW}}});
    create(&lab, "", "MachinePool", "spot", json!({"spec": spec, "status": {"nodeRefs": nodes}}));
    lab.reboot(&fleet.names(OLD)[0], NEW);

    let counts = |target| ["phase", "updated", "total"].map(|field| lab.status(target)[field].take());
    assert_eq!(
        json!([counts("kcp/prod"), counts("mp/spot")]),
        json!([["progressing", 0, 1], ["progressing", 1, 2]])
    );
    lab.run("status").done().says("KubeadmControlPlane").says("MachinePool");
    for line in ["start kcp/prod", "hold mp/spot"] {
        lab.run(&format!("{line} --yes")).refused().says("only shows it");
    }
    lab.proxy.assert_no_writes();
}

#[test]
fn an_only_replica_is_lent_another_while_its_machine_drains() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 2).pending();
    let web = lab.deployment("web", 1).create();
    web.budget("web-budget", json!({"minAvailable": 1}));
    let (before, pods) = (web.settings(), web.follow_pods());
    let replace = format!("replace md/workers {} --soak 1s --yes", web.nodes_with("v1")[0]);
    lab.run(&replace).asks_to_accept("single-replica");
    lab.run(&format!("{replace} --accept single-replica")).done();
    fleet.rests_at(1);
    assert_eq!((web.settings(), pods.fewest_ready()), (before, 1));
}

#[test]
fn a_scale_up_among_picks_is_not_blamed_on_their_replacements() {
    let lab = lab!(0);
    let fleet = Fleet::new(&lab, 3).pending();
    let old = fleet.names(OLD);
    let trap = lab.proxy.trap(|request| request.is_removal());
    let mut driver = lab.spawn(&format!("replace md/workers {} --soak 1s --yes", old[0]));
    let delete = driver.runs_into(&trap);
    fleet.change(json!({"replicas": 4}));
    let added = wait_until("the scale-up", || fleet.names(NEW), |new| new.len() == 1).remove(0);
    let created =
        lab.api.get(&fleet.path(&format!("machines/{added}")))["metadata"]["creationTimestamp"].take();
    wait_until("a later second", crate::harness::now, |now| now.as_str() > created.text());
    delete.pass();
    driver.finish().done();
    wait_until("the replacement", || fleet.names(NEW), |new| new.len() == 2);
    lab.run("status md/workers").says(format!("{added} got the new revision"));
}
