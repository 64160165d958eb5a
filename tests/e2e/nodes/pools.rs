//! Upgrading a pool: drain, the operator's command, proof of the change, uncordon.

use super::*;

/// Notes the node in the file `asked`, and leaves the upgrade to the test.
pub const ASK: &str = "echo $ROLLGATE_NODE >> asked";

/// An `--exec` flag that notes the node in `asked`, and upgrades it.
pub fn upgrading(lab: &Lab) -> String {
    lab.write("admin.json", lab.admin_kubeconfig().to_string());
    let script = format!(
        r#"{ASK}
        '{}' --kubeconfig admin.json patch node "$ROLLGATE_NODE" --subresource status \
            -p '{{"status": {{"nodeInfo": {{"kubeletVersion": "v1.34.3", "bootID": "'$$'"}}}}}}'"#,
        programs::path("kubectl").display()
    );
    lab.write("upgrade.sh", script);
    "--exec 'sh upgrade.sh'".to_owned()
}

pub fn start(lab: &Lab, flags: &str) -> String {
    format!("start nodes -l {} --version v1.34.3 --soak 1s --yes {flags}", lab.selector())
}

pub fn approve(lab: &Lab, flags: &str) -> String {
    format!("approve nodes -l {} --yes {flags}", lab.selector())
}

pub fn status(lab: &Lab) -> Value {
    lab.status(&format!("nodes -l {}", lab.selector()))
}

/// Starts on the first node, and returns once the command has been run for it.
pub fn started_and_asked(lab: &Lab, flags: &str) -> Running {
    let driver = lab.spawn(&start(lab, &format!("--on {} --exec '{ASK}' {flags}", lab.node(0))));
    wait_until("the command", || lab.lines("asked"), |asked| !asked.is_empty());
    driver
}

#[test]
fn a_service_keeps_ready_endpoints_through_a_whole_pool_upgrade() {
    let lab = lab!(4);
    let (agent, web) = (lab.daemon_set("agent").create(), web(&lab, 3));
    web.budget("web-budget", json!({"maxUnavailable": 1}));
    web.service("shop", "Cluster");
    lab.patch_node(&lab.node(3), json!({"spec": {"unschedulable": true}}));
    let slices = lab.follow(&lab.path("discovery.k8s.io/v1", "endpointslices"));
    let (nodes, exec) = (lab.follow(&lab.nodes_path()), upgrading(&lab));

    lab.run(&start(&lab, &format!("--on {} {exec}", lab.node(1)))).done();
    assert_eq!(
        (lab.lines("asked"), status(&lab).standing()),
        (vec![lab.node(1)], ("awaiting-approval", 1, 4))
    );
    lab.rollgate(&approve(&lab, &exec)).by(User::Colleague).run().done();

    let mut asked = lab.lines("asked");
    asked.sort();
    assert_eq!(asked, [0, 1, 2, 3].map(|index| lab.node(index)));
    assert_eq!((lab.cordoned(), nodes.most(is_cordoned), agent.ready_with("v1")), (vec![lab.node(3)], 2, 4));
    assert_no_annotations(&lab);
    let ready = slices.states(|slices| {
        let endpoints = slices.iter().flat_map(|slice| slice["endpoints"].items());
        endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == true).count()
    });
    assert_eq!(ready.iter().min(), Some(&2));
}

#[test]
fn the_old_node_saying_ready_is_no_proof_and_nor_is_a_reboot_into_the_old_version() {
    let lab = lab!(2);
    let web = lab.deployment("web", 2).spread().slow_stop(2).create();
    let mut driver = started_and_asked(&lab, "");
    assert!(!web.nodes_with("v1").contains(&lab.node(0)), "the command ran before the node was empty");
    lab.reboot(&lab.node(0), "v1.33.7");
    driver.says("v1.33.7");
    assert_eq!((lab.cordoned(), &status(&lab)["updated"]), (vec![lab.node(0)], &json!(0)));
}

#[test]
fn an_upgraded_node_stays_cordoned_until_its_daemon_set_pods_are_ready() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let pod = agent.pod_on(&lab.node(0));
    // So that the kubelet starts it again after the reboot, and leaves its readiness to the test.
    let never = json!({"spec": {"containers": [{"name": "main", "image": "agent:never"}]}});
    lab.api.patch_by_key(&lab.pod_path(pod.name()), never);
    let mut driver = started_and_asked(&lab, "");
    lab.reboot(&lab.node(0), "v1.34.3");
    driver.says(pod.name());
    let main = || lab.pod(pod.name())["status"]["containerStatuses"][0].take();
    wait_until("its restart", main, |main| main["restartCount"] == 1 && main["state"]["running"].is_object());
    assert_eq!(lab.cordoned(), [lab.node(0)]);
    lab.set_pod_ready(pod.name(), true);
    driver.finish().done();
    assert!(lab.cordoned().is_empty());
}

#[test]
fn a_node_may_vanish_and_come_back_under_its_own_name_or_another() {
    for comes_back_as in [0, 7] {
        let lab = lab!(2);
        let driver = started_and_asked(&lab, "");
        lab.api.delete(&format!("/api/v1/nodes/{}", lab.node(0)));
        assert_eq!(status(&lab)["total"], 2);
        lab.add_node(comes_back_as, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3"}}}));
        driver.finish().done();
        assert_eq!(status(&lab).standing(), ("awaiting-approval", 1, 2));
        lab.run(&approve(&lab, &upgrading(&lab))).done();
        assert_eq!(lab.lines("asked"), [lab.node(0), lab.node(1)]);
        assert_no_annotations(&lab);
    }
}

#[test]
fn with_no_command_it_waits_for_the_operators_own_hand() {
    let lab = lab!(2);
    let mut driver = lab.spawn(&start(&lab, &format!("--on {}", lab.node(1))));
    driver.says("is drained: upgrade");
    assert_eq!(lab.cordoned(), [lab.node(1)]);
    lab.reboot(&lab.node(1), "v1.34.3");
    driver.finish().done();
    assert!(lab.cordoned().is_empty());
}

#[test]
fn a_failing_command_halts_with_its_output_and_leaves_the_node_cordoned() {
    let lab = lab!(3);
    lab.patch_node(&lab.node(2), json!({"spec": {"unschedulable": true}}));
    let failing = format!("--on {} --exec 'echo no route to $((6 * 7)) >&2; exit 9'", lab.node(0));
    lab.run(&start(&lab, &failing)).halted().says("no route to 42").says("cordoned");
    assert_eq!(lab.cordoned(), [lab.node(0), lab.node(2)]);
    lab.run(&approve(&lab, "--exec true")).refused();

    let abort = lab.rollgate(&format!("abort nodes -l {} --yes", lab.selector())).by(User::Colleague);
    abort.run().done().says("stays cordoned");
    lab.run(&format!("uncordon {} --yes", lab.node(0))).done();
    assert_eq!(lab.cordoned(), [lab.node(2)]);
    assert_no_annotations(&lab);
}

#[test]
fn a_cordon_that_someone_lifts_halts_it_before_the_command() {
    for newcomer in [None, Some("newcomer")] {
        let lab = lab!(2);
        web(&lab, 2);
        let trap = lab.proxy.trap(Request::is_eviction);
        let mut driver = lab.spawn(&start(&lab, &format!("--on {} --exec '{ASK}'", lab.node(0))));
        let eviction = driver.runs_into(&trap);
        lab.patch_node(&lab.node(0), json!({"spec": {"unschedulable": null}}));
        newcomer.into_iter().for_each(|pod| bare_pod(&lab, pod, &lab.node(0), json!({})));
        eviction.pass();
        // Pods come by another watch than nodes, so a newcomer may be seen first.
        let halted = driver.finish().halted();
        assert!(
            halted.mentions("lifted its cordon") || newcomer.is_some_and(|pod| halted.mentions(pod)),
            "{halted}"
        );
        assert!(lab.lines("asked").is_empty() && !lab.proxy.removed().contains(&"newcomer".to_owned()));
    }
}

#[test]
fn a_command_is_never_taken_from_the_cluster() {
    let lab = lab!(2);
    lab.run(&start(&lab, &upgrading(&lab))).done();
    assert!(!json!(lab.nodes()).to_string().contains("upgrade.sh"));
    lab.rollgate(&approve(&lab, "")).by(User::Colleague).spawn().says("is drained: upgrade");
    assert_eq!(lab.lines("asked").len(), 1);
}

#[test]
fn by_zone_keeps_what_is_in_flight_inside_one_zone() {
    let lab = lab!(6);
    let exec = upgrading(&lab);
    lab.run(&start(&lab, &exec)).done();
    let nodes = lab.follow(&lab.nodes_path());
    lab.run(&approve(&lab, &format!("{exec} --width 3 --by-zone"))).done();
    let zones = nodes.states(|nodes| {
        let cordoned = nodes.iter().filter(|node| is_cordoned(node));
        let zones = cordoned.map(|node| node["metadata"]["labels"]["topology.kubernetes.io/zone"].text());
        zones.collect::<std::collections::BTreeSet<_>>().len()
    });
    assert_eq!((zones.iter().max(), nodes.most(is_cordoned)), (Some(&1), 2));
}

#[test]
fn settle_keeps_a_nodes_slot_after_it_is_back() {
    let lab = lab!(3);
    let exec = upgrading(&lab);
    lab.run(&start(&lab, &exec)).done();
    lab.run(&approve(&lab, &format!("{exec} --settle 100s --timeout 20s"))).halted();
    assert_eq!(lab.lines("asked").len(), 2);
}
