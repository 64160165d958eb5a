//! Deployments: a canary beside the old pods, and no dip in capacity.

mod deletion_cost;
mod no_room;
mod traffic;
mod unreadable;

use rustix::process::Signal;

use crate::harness::*;

const START: &str = "start deploy/web --image main=web:v2 --soak 1s --yes";
const APPROVE: &str = "approve deploy/web --yes";
const ABORT: &str = "abort deploy/web --yes";

fn assert_no_record_on_replica_sets(lab: &Lab) {
    for set in lab.api.list(&lab.path("apps/v1", "replicasets")) {
        assert!(set.our_annotations().is_empty(), "{} keeps {:?}", set.name(), set.our_annotations());
    }
}

#[test]
fn exactly_the_canaries_then_exactly_the_reach_with_no_dip() {
    let lab = lab!(3);
    let web = lab.deployment("web", 8).slow_stop(2).create();
    let (before, history) = (web.settings(), web.follow_pods());
    lab.run(&format!("{START} --canary 2")).done();
    web.rests_at(&[("v1", 8), ("v2", 2)]);
    assert_eq!(lab.status("deploy/web").standing(), ("awaiting-approval", 2, 8));
    assert!(web.get()["metadata"]["annotations"]["rollgate/record"].text().contains("rollout undo"));

    lab.rollgate(&format!("{APPROVE} --to 50% --width 2")).by(User::Colleague).run().done();
    web.rests_at(&[("v1", 6), ("v2", 4)]);
    assert_eq!(web.settings()["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    assert_eq!(history.most(|pod| pod.tag() == "v2"), 4);

    lab.run(&format!("{APPROVE} --width 2")).done();
    web.settles_on("v2", 8);
    assert_eq!((web.settings(), history.fewest_ready()), (before, 8));
    assert_no_record_on_replica_sets(&lab);
}

#[test]
fn a_single_replica_is_replaced_with_no_gap() {
    let lab = lab!(2);
    let web = lab.deployment("web", 1).min_ready_seconds(2).create();
    let (before, history) = (web.settings(), web.follow_pods());
    lab.run(START).done();
    web.rests_at(&[("v1", 1), ("v2", 1)]);
    assert_eq!(lab.status("deploy/web")["phase"], "awaiting-approval");
    lab.run(APPROVE).done();
    web.settles_on("v2", 1);
    assert_eq!((web.settings(), history.fewest_ready()), (before, 1));
}

#[test]
fn a_bad_canary_costs_no_capacity_however_often_it_is_tried() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).min_ready_seconds(1).create();
    let (before, pods) = (web.settings(), web.names_with("v1"));
    for tag in ["flaky", "crash"] {
        lab.run(&format!("start deploy/web --image main=web:{tag} --soak 100s --yes"))
            .halted()
            .says("CrashLoopBackOff");
        web.rests_at(&[("v1", 4), (tag, 1)]);
    }
    lab.run(APPROVE).refused();
    lab.run(ABORT).done();
    web.settles_on("v1", 4);
    assert_eq!((web.settings(), web.names_with("v1")), (before, pods));
    assert_no_record_on_replica_sets(&lab);
}

#[test]
fn abort_from_halfway_keeps_capacity() {
    let lab = lab!(2);
    let web = lab.deployment("web", 6).min_ready_seconds(2).create();
    let (before, history) = (web.settings(), web.follow_pods());
    lab.run(START).done();
    lab.run(&format!("{APPROVE} --to 4 --width 2")).done();
    assert_eq!(web.ready_with("v2"), 4);
    lab.run(ABORT).done();
    web.settles_on("v1", 6);
    assert_eq!((web.settings(), history.fewest_ready()), (before, 6));
    assert_no_record_on_replica_sets(&lab);
}

#[test]
fn an_interrupted_abort_says_that_the_controller_carries_it_on() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).create();
    let before = web.settings();
    lab.run(START).done();
    let trap = lab.proxy.trap(|request| request.is_patch_of("deployments"));
    let mut driver = lab.spawn(ABORT);
    let patch = driver.runs_into(&trap);
    driver.signal(Signal::INT);
    driver.says("stopping");
    patch.pass();
    driver.finish().says("The controller goes on by itself").never_says("gate stays closed");
    web.settles_on("v1", 4);
    lab.run(ABORT).done();
    assert_eq!(web.settings(), before);
}

#[test]
fn a_hold_never_rests_with_max_unavailable_raised() {
    let lab = lab!(2);
    let web = lab.deployment("web", 6).create();
    lab.run(START).done();
    // The first such patch is a release, and the second puts the floor back.
    let moves_the_floor = |step: &Value| step["path"].text().ends_with("maxUnavailable");
    let trap = lab.proxy.trap_nth(2, move |request| request.body.items().iter().any(moves_the_floor));
    let mut driver = lab.spawn(&format!("{APPROVE} --width 1"));
    let restoring = driver.runs_into(&trap);
    lab.rollgate("hold deploy/web --yes").by(User::Colleague).run().done();
    restoring.pass();
    driver.finish().halted();
    assert_eq!(web.settings()["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    assert!(web.names_with("v2").len() <= 2);
}

#[test]
fn max_unavailable_is_back_at_0_while_the_next_pod_starts() {
    let lab = lab!(1);
    let web = lab.deployment("web", 4).create();
    lab.run(START).done();
    lab.patch_node(&lab.node(0), json!({"spec": {"unschedulable": true}}));
    let _driver = lab.spawn(&format!("{APPROVE} --width 1"));
    web.until("a second new pod", |pods| pods.iter().filter(|pod| pod.tag() == "v2").count() == 2);
    let limits = || web.settings()["strategy"]["rollingUpdate"].clone();
    wait_until("the floor", limits, |limits| *limits == json!({"maxSurge": 1, "maxUnavailable": 0}));
    assert_eq!((web.ready_with("v1"), web.ready_with("v2")), (3, 1));
}

#[test]
fn the_budget_is_checked_before_old_pods_are_released() {
    let lab = lab!(2);
    let web = lab.deployment("web", 4).create();
    web.budget("web-budget", json!({"minAvailable": 4}));
    lab.run(START).done();
    lab.set_pod_ready(&web.names_with("v1")[0], false);
    lab.budget_allows("web-budget", 0);
    let history = web.follow_pods();
    lab.run(&format!("{APPROVE} --width 2 --timeout 20s"));
    assert_eq!(history.fewest_ready(), 4);
}

#[test]
fn an_autoscaler_widens_nothing_and_keeps_its_count() {
    for (ending, ends_on) in [(APPROVE, "v2"), (ABORT, "v1")] {
        let lab = lab!(2);
        let web = lab.deployment("web", 10).create();
        let mut before = web.settings();
        lab.run(&format!("{START} --width 3")).done();
        for replicas in [16, 6] {
            web.patch(json!({"spec": {"replicas": replicas}}));
            web.until("the scaling", |pods| pods.len() == replicas + 1 && pods.iter().all(Json::is_ready));
            let (status, new) = (lab.status("deploy/web"), web.names_with("v2").len());
            assert_eq!(status.standing(), ("awaiting-approval", new as u64, replicas as u64));
            assert!(new == 1 || !status.finding("unapproved").is_empty());
            assert!(web.ready_with("v1") >= replicas - new);
        }
        lab.run(ending).done();
        web.settles_on(ends_on, 6);
        before["replicas"] = json!(6);
        assert_eq!(web.settings(), before);
    }
}

#[test]
fn an_armed_deployment_waits_paused_for_the_next_change() {
    let lab = lab!(2);
    let web = lab.deployment("web", 3).slow_stop(2).create();
    let before = web.settings();
    lab.run("start deploy/web --yes").done();
    assert_eq!(lab.status("deploy/web")["phase"], "armed");
    web.set_tag("v2");
    web.rests_at(&[("v1", 3)]);
    assert_eq!(lab.status("deploy/web").standing(), ("awaiting-approval", 0, 3));
    lab.run("start deploy/web --soak 1s --yes").done();
    web.rests_at(&[("v1", 3), ("v2", 1)]);
    lab.run(APPROVE).done();
    web.settles_on("v2", 3);
    assert_eq!(web.settings(), before);
}

#[test]
fn release_restores_the_settings_and_the_controller_finishes() {
    let lab = lab!(2);
    let web = lab.deployment("web", 3).min_ready_seconds(2).create();
    let before = web.settings();
    lab.run(START).done();
    lab.run("release deploy/web --yes --accept old-units-left").done();
    web.settles_on("v2", 3);
    assert_eq!(web.settings(), before);
    assert_no_record_on_replica_sets(&lab);
}

#[test]
fn release_frees_a_deployment_after_kubectl_rollout_undo() {
    let lab = lab!(2);
    let web = lab.deployment("web", 3).create();
    lab.run(START).done();
    lab.run(&format!("{APPROVE} --to 2")).done();
    lab.kubectl("rollout undo deploy/web", "").done();
    web.observed();
    lab.run("release deploy/web --yes --accept old-units-left --accept record-lost")
        .done()
        .says("minReadySeconds");
    web.settles_on("v1", 3);
    assert_no_record_on_replica_sets(&lab);
}

#[test]
fn the_owners_next_server_side_apply_meets_no_conflict() {
    let lab = lab!(2);
    let tuned = |surge: usize| {
        let strategy =
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": 1}});
        json!({"strategy": strategy, "minReadySeconds": surge - 2, "progressDeadlineSeconds": surge * 100})
    };
    let apply = |chart: &Draft| lab.kubectl("apply --server-side -f -", &chart.manifest.to_string()).done();
    let chart = lab.deployment("web", 2).spec(tuned(2));
    apply(&chart);
    let web = chart.clone().ready();
    lab.run(START).done();
    lab.run(APPROVE).done();
    assert_eq!(web.ready_with("v2"), 2);
    apply(&chart.tagged("v2").spec(tuned(3)));
}

#[test]
fn a_router_that_openshifts_operator_owns_is_only_watched() {
    let lab = lab!(1);
    let owned = json!({"ingresscontroller.operator.openshift.io/owning-ingresscontroller": "default"});
    lab.deployment("web", 1).with(json!({"metadata": {"labels": owned}})).create();
    assert_eq!(lab.status("deploy/web")["phase"], "complete");
    lab.run(&format!("{START} --accept operator-owned")).refused().says("operator-owned");
    lab.proxy.assert_no_writes();
}

#[test]
fn replace_retries_a_failed_pod() {
    let lab = lab!(2);
    let web = lab.deployment("web", 2).create();
    lab.run(START).done();
    let broken = web.names_with("v2").remove(0);
    lab.crash_pod(&broken);
    lab.run(&format!("replace deploy/web {broken} --yes")).done();
    assert_eq!((web.ready_with("v1"), web.ready_with("v2"), lab.proxy.removed()), (2, 1, vec![broken]));
}
