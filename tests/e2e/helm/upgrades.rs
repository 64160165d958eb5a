//! An upgrade, from its plan to its end or its abort.

use rustix::process::Signal;

use super::{HELM_3, HELM_4, PASSWORD, START, Shop};
use crate::harness::{Json, User, json, key, wait_until};

/// Helm 3 applies client-side, and Helm 4 server-side.
macro_rules! with_each_helm {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn helm_3() {
                super::$test(&super::Shop::install(&lab!(2), super::HELM_3));
            }

            #[test]
            fn helm_4() {
                super::$test(&super::Shop::install(&lab!(2), super::HELM_4));
            }
        }
    )*};
}

with_each_helm!(a_colleague_finishes_and_plain_helm_goes_on, an_abort_after_two_tries_returns_to_before_both);

fn a_colleague_finishes_and_plain_helm_goes_on(shop: &Shop) {
    let start =
        shop.run(&format!("{START} -- ./chart --set tag=v2,mode=native,pace=3,login=second-password")).done();
    let start = start.says("mode: native").says("password: (hidden, and changed)").says("ConfigMap migrate");
    start.never_says(PASSWORD).never_says("second-password");
    shop.rests_at_canaries("v2");
    let status = shop.lab.run("status helm/shop -o json").done().json();
    let rows = status["rollouts"].items().iter().map(|row| json!([row["name"], row["release"], row["gate"]]));
    assert_eq!(Vec::from_iter(rows), ["agent", "db", "web"].map(|name| json!([name, "shop", "closed"])));

    shop.run("abort deploy/web --yes").refused().says("abort helm/shop");
    for finished in ["sts/db", "deploy/web"] {
        shop.run(&format!("approve {finished} --yes --width 100%")).done().says("its gate stays closed");
        let status = shop.lab.run(&format!("status {finished} -o json")).done().never_says("gate-weak");
        assert_eq!(status.rollout()["gate"], "closed");
    }
    assert_eq!(shop.web.settings()["paused"], true);
    shop.run("status helm/shop").done().says("Every canary is healthy").says("rollgate approve helm/shop");
    shop.lab.rollgate("approve helm/shop --yes").by(User::Colleague).env("PATH", "").run().done();
    shop.settles_on("v2");
    let [agent, _, web] = shop.settings();
    assert_eq!(agent["updateStrategy"]["rollingUpdate"]["maxUnavailable"], 3);
    assert_eq!(web["strategy"]["rollingUpdate"], json!({"maxSurge": 3, "maxUnavailable": "25%"}));
    assert_eq!((&web["progressDeadlineSeconds"], &web["paused"]), (&json!(900), &json!(null)));
    shop.has_no_trace(2);
    shop.lab.run("report helm/shop --full").done().says("DaemonSet").says("Nothing").never_says("-password");

    shop.helm("upgrade shop ./chart --set tag=v2,pace=0");
    let [agent, _, web] = shop.settings();
    assert_eq!(
        agent["updateStrategy"]["rollingUpdate"]["maxUnavailable"], 1,
        "a setting that the chart drops goes"
    );
    assert_eq!(web["progressDeadlineSeconds"], 600);
}

fn an_abort_after_two_tries_returns_to_before_both(shop: &Shop) {
    let before = shop.settings();
    shop.run(&format!("{START} -- ./chart --set tag=v2,mode=native,web=crash"))
        .halted()
        .says("Deployment/web");
    shop.run("approve helm/shop --yes").refused().says("canary-failed");
    shop.run(&format!("{START} -- ./chart --set tag=v3,mode=native,pace=0")).done();
    shop.rests_at_canaries("v3");

    shop.lab.proxy.clear_log();
    shop.rollgate("abort helm/shop --yes").by(User::Colleague).run().done();
    let writes = shop.lab.proxy.requests(|request| request.is_change());
    let configured =
        writes.iter().position(|write| write.name() == "config").expect("a write of the ConfigMap");
    assert!(writes.iter().position(|write| write.is_removal()) > Some(configured));
    shop.settles_on("v1");
    assert_eq!((shop.settings(), shop.mode()), (before, json!("tunnel")));
    shop.has_no_trace(4);
}

#[test]
fn a_failed_helm_leaves_the_gates_closed_and_only_an_abort_or_another_try_goes_on() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_4);
    let failed = shop.run(&format!("{START} -- ./chart --set tag=v2,hook=Not_A_Name")).halted();
    failed.says("Helm says").says("The gates are closed");
    shop.workloads().iter().for_each(|workload| workload.rests_at(&[("v1", 2)]));
    shop.run("approve helm/shop --yes").refused().says("release-state");
    shop.run("abort helm/shop --yes").done();
    shop.has_no_trace(3);
}

#[test]
fn an_abort_whose_revision_is_pruned_after_its_plan_does_not_say_that_it_went_back() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    shop.run(&format!("{START} -- ./chart --set agent=v2,mode=native")).done();
    let trap = lab.proxy.trap(|request| request.is_change());
    let mut abort = shop.rollgate("abort helm/shop --yes").spawn();
    let caught = abort.runs_into(&trap);
    lab.kubectl("delete secret sh.helm.release.v1.shop.v1", "").done();
    caught.pass();
    abort.finish().halted().says("no longer has revision 1");
    shop.agent.rests_at(&[("v1", 1), ("v2", 1)]);
}

#[test]
fn a_kill_while_helm_runs_opens_no_gate_and_the_next_command_cleans_up() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    let trap = lab.proxy.trap(|request| request.is_change() && request.name() == "config");
    let mut start = shop.rollgate(&format!("{START} -- ./chart --set tag=v2,mode=native")).spawn();
    let caught = start.runs_into(&trap);
    start.signal(Signal::KILL);
    caught.pass();
    let state = || shop.helm("history shop -o json").json()[1]["status"].take();
    wait_until("Helm to end by itself", state, |state| state == "deployed");
    shop.helm("get manifest shop").says("OnDelete");
    shop.workloads().iter().for_each(|workload| workload.rests_at(&[("v1", 2)]));

    lab.lapse_leases();
    shop.run(START).done();
    shop.rests_at_canaries("v2");
    shop.helm("get manifest shop").never_says("OnDelete");
}

#[test]
fn the_order_is_kept_and_a_failure_takes_finished_workloads_back_too() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    shop.run(&format!("{START} --order deploy/web,sts/db -- ./chart --set tag=v2")).done();
    let agents = shop.agent.follow_pods();
    let approve = "approve helm/shop --yes --abort-on-failure --check 'test $ROLLGATE_POD != db-0'";
    shop.run(approve).halted().says("Deployment/web: done").says("db-0").says("the release is back");
    shop.settles_on("v1");
    assert_eq!(agents.most(|pod| pod.tag() == "v2"), 1);
    shop.has_no_trace(3);
}

#[test]
fn configuration_alone_needs_no_approval_and_the_console_acts_on_the_whole_release() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_4);
    let before = shop.settings();
    shop.run(&format!("{START} -- ./chart --set mode=native")).done().says("config-only");
    assert_eq!((shop.settings(), shop.mode()), (before.clone(), json!("native")));

    shop.run(&format!("{START} -- ./chart --set agent=v2,db=v2")).done();
    assert_eq!(shop.web.settings(), before[2], "a workload that does not change keeps no gate");
    let console = shop.rollgate("").in_terminal(120, 36);
    console
        .sees("Helm")
        .sees("· agent")
        .press(key::ENTER)
        .sees("Workloads, in order")
        .sees("Every canary is healthy");
    console.press("p").sees("held");
    console.press("a").sees("y confirm").press("y").sees("every workload of the release is updated");
    shop.db.settles_on("v2", 2);
    assert_eq!(shop.settings(), before);
}

#[test]
fn an_interrupted_start_keeps_its_safeguards_and_its_restart_for_the_workloads_that_it_had_not_reached() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_4);
    let mut start = shop
        .rollgate("start helm/shop --yes --soak 1h --restart --check true -- ./chart --set mode=native")
        .spawn();
    start.says("is soaking");
    shop.rollgate("abort helm/shop --yes")
        .by(User::Colleague)
        .run()
        .refused()
        .says("is driving this release");
    shop.rollgate("hold helm/shop --yes").by(User::Colleague).run().done();
    start.finish().halted().says("held the");
    shop.run("approve helm/shop --yes")
        .refused()
        .says("--restart has yet to reach StatefulSet/db, Deployment/web");
    shop.run("start deploy/web --dry-run --restart").asks_to_accept("safeguard-dropped");

    let first = shop.web.pods();
    shop.run(&format!("{START} --check true")).done();
    shop.run("approve helm/shop --yes --check true --to 1").done().says("waits at its gates");
    shop.run("approve helm/shop --yes --check true").done().says("every workload");
    shop.web.until("both pods to be new", |pods| {
        pods.len() == 2 && pods.iter().all(|pod| first.iter().all(|old| old.name() != pod.name()))
    });
}

#[test]
fn an_abort_takes_back_the_settings_of_a_workload_that_kept_its_pods_and_an_image_that_was_set_by_hand() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    shop.helm("upgrade shop ./chart --set pace=0");
    shop.agent.set_tag("patched");
    shop.agent.settles_on("patched", 2);
    let before = shop.settings();
    shop.run(&format!("{START} -- ./chart --set pace=3 --history-max 1"))
        .done()
        .says("DaemonSet/agent: Replace 1 node");
    assert_eq!(shop.web.settings()["progressDeadlineSeconds"], 900);
    shop.run("abort helm/shop --yes").done();
    shop.agent.settles_on("patched", 2);
    assert_eq!(shop.settings(), before);
}

#[test]
fn an_analysis_is_kept_for_every_workload_and_judges_each() {
    let lab = lab!(2);
    let shop = Shop::install(&lab, HELM_3);
    lab.write("health.yaml", "metrics: [{name: warnings}]\nwarmUp: 0s\ninterval: 1s");
    shop.run("start helm/shop --soak 4s --yes --analysis health.yaml -- ./chart --set db=v2,web=v2").done();
    lab.post_event(&shop.web.pods_tagged("v2")[0], "Warning", "Unhealthy", "the probe timed out");
    let approve = shop.rollgate("approve helm/shop --yes").by(User::Colleague).run();
    approve.refused().says("Deployment/web: the canary").says("warnings are worse");
    shop.db.rests_at(&[("v1", 1), ("v2", 1)]);
}
