//! The promises on the paths less taken: second tries, shared budgets, replacing in place, and ways out.

use crate::harness::*;
use crate::nodes::pools;

fn start_web(tag: &str, flags: &str) -> String {
    format!("start deploy/web --image main=web:{tag} --soak 1s --yes {flags}")
}

fn on_a_host_port(lab: &Lab, replicas: usize) -> Workload<'_> {
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let web = lab.deployment("web", replicas).container(port).create();
    web.budget("web-budget", json!({"maxUnavailable": 1}));
    web
}

#[test]
fn a_later_start_removes_the_crashing_canaries_and_keeps_an_earlier_trys_healthy_pods() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).create();
    let (before, history) = (web.settings(), web.follow_pods());
    lab.run(&start_web("v2", "")).done();
    lab.run("approve deploy/web --to 3 --yes").done();
    lab.run(&start_web("crash", "")).halted();
    lab.run(&start_web("v3", "")).done();
    web.rests_at(&[("v1", 2), ("v2", 2), ("v3", 1)]);
    lab.run("approve deploy/web --yes").done();
    assert_eq!((web.ready_with("v3"), history.fewest_ready(), web.settings()), (4, 4, before));
}

#[test]
fn in_place_a_second_start_and_an_abort_keep_the_budget() {
    let lab = lab!(4);
    let web = on_a_host_port(&lab, 4);
    let history = web.follow_pods();
    lab.run(&start_web("v2", "--accept no-surge --width 3")).done();
    lab.run(&start_web("v3", "--accept no-surge --canary 3")).refused().says("web-budget");
    lab.run("approve deploy/web --to 3 --accept no-surge --yes").done();
    lab.run("abort deploy/web --yes").done();
    assert_eq!((web.ready_with("v1"), history.fewest_ready()), (4, 3));
}

#[test]
fn two_stateful_sets_under_one_budget_take_turns() {
    let lab = lab!(2);
    let sets = ["a", "b"].map(|name| lab.stateful_set(name, 2).create());
    let both = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["a", "b"]}]});
    let budget = json!({"metadata": {"name": "both"}, "spec": {"minAvailable": 3, "selector": both}});
    lab.api.create(&lab.path("policy/v1", "poddisruptionbudgets"), budget);
    lab.budget_allows("both", 1);

    let mut first = lab.spawn("start sts/a --image main=a:v2 --soak 1h --yes");
    first.says("soaking for");
    let second = || lab.rollgate("start sts/b --image main=b:v2 --soak 1s --yes").by(User::Colleague).run();
    second().refused().says("StatefulSet/a").says("shares PDB");
    lab.run("hold sts/a --yes").done();
    first.finish().halted();
    second().done();
    assert_eq!(sets[1].ready_with("v2"), 1);
}

#[test]
fn a_width_beyond_32_bits_bars_neither_an_abort_nor_a_hand_off() {
    let lab = lab!(2);
    let (web, agent) = (lab.deployment("web", 2).create(), lab.daemon_set("agent").create());
    lab.run(&start_web("v2", "--width 4294967295")).done();
    lab.run("abort deploy/web --yes").done();
    lab.run("start ds/agent --image main=agent:v2 --soak 1s --width 4294967295 --yes").done();
    lab.run("approve ds/agent --hand-off --yes").done();
    assert_eq!((web.ready_with("v1"), agent.ready_with("v2")), (2, 2));
}

#[test]
fn a_command_outlives_the_only_node_of_its_pool() {
    let lab = lab!(1);
    let exec = format!("--exec '{}; until [ -e go ]; do sleep 0.1; done; echo ended >> asked'", pools::ASK);
    let mut driver = lab.spawn(&pools::start(&lab, &exec));
    wait_until("the command", || lab.lines("asked"), |asked| !asked.is_empty());
    lab.api.delete(&format!("/api/v1/nodes/{}", lab.node(0)));
    driver.says("stopping once --exec has finished");
    lab.write("go", "");
    driver.finish().halted();
    assert_eq!(lab.lines("asked"), [lab.node(0), "ended".into()]);
}

#[test]
fn a_drain_empties_control_plane_nodes_one_at_a_time() {
    let lab = lab!(3);
    let web = lab.deployment("web", 3).spread().slow_stop(3).create();
    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    (0..2).for_each(|index| lab.patch_node(&lab.node(index), role.clone()));
    let history = web.follow_pods();
    lab.run(&format!("drain {} {} --width 2 --yes", lab.node(0), lab.node(1))).done();
    assert_eq!(history.most(|pod| !pod["metadata"]["deletionTimestamp"].is_null()), 1);
}

#[test]
fn a_deployment_that_was_paused_halfway_loses_no_more_old_pods_than_were_approved() {
    let lab = lab!(2);
    let web = lab.deployment("web", 6).create();
    lab.run(&start_web("v2", "--canary 2")).done();
    web.patch(json!({"spec": {"paused": true, "minReadySeconds": null}}));
    wait_until(
        "the new pods count as available",
        || web.get(),
        |web| web["status"]["availableReplicas"] == 8,
    );
    let history = web.follow_pods();
    lab.run("approve deploy/web --to 4 --width 2 --yes").done();
    web.rests_at(&[("v1", 4), ("v2", 4)]);
    assert_eq!(history.fewest_ready(), 6);
}

#[test]
fn an_abort_with_nothing_to_undo_does_not_open_the_gate_on_a_change_that_came_meanwhile() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 3).create();
    lab.run("start sts/db --yes").done();
    let trap = lab.proxy.trap(|request| request.is_patch_of("statefulsets"));
    let mut driver = lab.spawn("abort sts/db --yes");
    let restoring = driver.runs_into(&trap);
    db.set_tag("v2");
    restoring.pass();
    driver.finish().halted().says("changed its template");
    assert_eq!(lab.status("sts/db")["gate"], "closed");
    db.rests_at(&[("v1", 3)]);
}

#[test]
fn a_deployments_abort_waits_for_a_budget_that_its_canary_is_holding_up() {
    let lab = lab!(2);
    let [web, api] = ["web", "api"].map(|name| lab.deployment(name, 2).create());
    let both = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web", "api"]}]});
    let budget = json!({"metadata": {"name": "both"}, "spec": {"minAvailable": 4, "selector": both}});
    lab.api.create(&lab.path("policy/v1", "poddisruptionbudgets"), budget);
    lab.run(&start_web("v2", "")).done();
    lab.budget_allows("both", 1);
    let sick = &api.names_with("v1")[0];
    lab.set_pod_ready(sick, false);
    lab.budget_allows("both", 0);

    let mut abort = lab.spawn("abort deploy/web --yes");
    abort.says("going back removes pods at once");
    assert_eq!(web.ready_with("v2"), 1);
    lab.set_pod_ready(sick, true);
    abort.finish().done();
    web.settles_on("v1", 2);
}

#[test]
fn a_start_that_returns_to_a_template_that_still_has_pods_replaces_none() {
    let lab = lab!(4);
    let web = on_a_host_port(&lab, 4);
    lab.run(&start_web("v2", "--accept no-surge")).done();
    lab.run("approve deploy/web --to 2 --yes").done();
    let history = web.follow_pods();
    for tag in ["v1", "v2", "v1", "v2", "v1"] {
        lab.run(&start_web(tag, "--accept no-surge")).done();
        web.rests_at(&[("v1", 2), ("v2", 2)]);
    }
    assert_eq!(history.fewest_ready(), 4);
    lab.run("approve deploy/web --accept no-surge --yes").done();
    assert_eq!((web.ready_with("v1"), history.fewest_ready()), (4, 3));
}

#[test]
fn a_pending_replica_does_not_hide_that_pods_cannot_surge() {
    let lab = lab!(2);
    let web = lab
        .deployment("web", 2)
        .container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]}))
        .create();
    web.patch(json!({"spec": {"replicas": 3}}));
    web.rests_at(&[("v1", 3)]);
    lab.run(&start_web("v2", "--dry-run")).asks_to_accept("no-surge");
}

#[test]
fn a_node_left_in_mid_upgrade_is_named_before_its_command_runs_and_can_be_picked_again() {
    let lab = lab!(3);
    let exec = pools::upgrading(&lab);
    lab.run(&pools::start(&lab, &format!("--on {} {exec}", lab.node(0)))).done();
    let replace =
        |node, flags: &str| format!("replace nodes -l {} {} --yes {flags}", lab.selector(), lab.node(node));
    let mut driver = lab.spawn(&replace(1, ""));
    driver.says("is drained");
    driver.signal(rustix::process::Signal::TERM);
    driver.finish().halted().says("`replace` resumes");
    lab.run(&format!("status nodes -l {}", lab.selector())).done().says("No one is driving");

    lab.run(&replace(2, &exec)).asks_to_accept("in-flight").says(lab.node(1));
    lab.run(&replace(1, &exec)).done();
    assert_eq!((lab.lines("asked"), lab.cordoned()), (vec![lab.node(0), lab.node(1)], vec![]));
}

#[test]
fn the_same_command_removes_the_copies_of_the_record_that_a_kill_left_on_replica_sets() {
    let lab = lab!(2);
    lab.deployment("web", 2).create();
    lab.run(&start_web("v2", "")).done();
    let trap = lab.proxy.trap(|request| request.is_patch_of("replicasets"));
    let mut driver = lab.spawn("approve deploy/web --yes");
    let clearing = driver.runs_into(&trap);
    driver.kill();
    drop(clearing);
    lab.lapse_leases();
    let sets = || lab.api.list(&lab.path("apps/v1", "replicasets"));
    let copies = || sets().iter().filter(|set| !set.our_annotations().is_empty()).count();
    assert_eq!(copies(), 1);
    lab.run("approve deploy/web --yes").done();
    assert_eq!(copies(), 0);
}
