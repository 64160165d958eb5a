//! Health needs evidence, and is judged again until the last unit is done.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::daemon_sets::approve_until_midway;

fn start_on_first_node(lab: &Lab) {
    lab.run(&format!("{START} --on {}", lab.node(0))).done();
}

#[test]
fn a_canary_that_restarts_after_its_soak_is_unclear_until_someone_accepts_that() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    start_on_first_node(&lab);
    lab.restart_container(agent.pod_on(&lab.node(0)).name(), "proxy", "OOMKilled", 137);
    let (verdict, reason) = verdict(&lab, "ds/agent");
    assert!(verdict == "unclear" && reason.contains("proxy restarted (OOMKilled"), "{verdict}: {reason}");
    lab.run(START).done().says("unclear").never_says("is healthy");
    lab.run(APPROVE).asks_to_accept("canary-unclear").says("OOMKilled");
    lab.run(&format!("{APPROVE} --hand-off")).asks_to_accept("canary-unclear");
    assert_eq!(lab.proxy.removed().len(), 1);
    lab.run(&format!("{APPROVE} --accept canary-unclear")).done();
    assert_eq!(agent.ready_with("v2"), 3);
}

#[test]
fn a_canary_that_is_recreated_or_loses_its_node_after_its_soak_is_unclear() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    start_on_first_node(&lab);
    lab.api.delete(&lab.pod_path(agent.pod_on(&lab.node(0)).name()));
    agent.rests_at(&[("v1", 1), ("v2", 1)]);
    assert_eq!(verdict(&lab, "ds/agent").0, "unclear");

    lab.run(&format!("replace ds/agent {} --yes", lab.node(0))).done();
    assert_eq!(verdict(&lab, "ds/agent").0, "healthy", "after a fresh soak");
    lab.take_down(&lab.node(0));
    let (verdict, reason) = verdict(&lab, "ds/agent");
    assert!(verdict == "unclear" && reason.contains("NotReady"), "{verdict}: {reason}");
}

#[test]
fn a_canary_that_restarts_in_mid_approval_halts_it_and_sets_off_no_abort() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    start_on_first_node(&lab);
    let (driver, eviction) = approve_until_midway(&lab, "--abort-on-failure");
    lab.restart_container(agent.pod_on(&lab.node(0)).name(), "main", "Error", 2);
    eviction.pass();
    driver.finish().halted().says("unclear").says("--accept canary-unclear");
    assert_eq!((agent.get()["spec"]["template"].tag(), lab.proxy.removed().len()), ("v2", 3));
}

#[test]
fn a_later_unit_that_restarts_is_seen_by_everyone() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    start_on_first_node(&lab);
    lab.run(&format!("replace ds/agent {} --yes", lab.node(2))).done();
    lab.restart_container(agent.pod_on(&lab.node(2)).name(), "main", "Error", 2);
    let (verdict, reason) = verdict(&lab, "ds/agent");
    assert!(verdict == "unclear" && reason.contains(&lab.node(2)), "{verdict}: {reason}");
}

#[test]
fn a_check_given_to_approve_tests_the_canary_before_any_other_unit_goes() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    start_on_first_node(&lab);
    lab.run(&format!("{APPROVE} --check 'echo $ROLLGATE_NODE >> tested; exit 1'")).halted();
    assert_eq!((lab.lines("tested"), lab.proxy.removed().len()), (vec![lab.node(0)], 1));
    assert_eq!(verdict(&lab, "ds/agent").0, "failed");
}

#[test]
fn a_hand_off_judges_the_canary_and_the_budgets_again_before_it_opens_the_gate() {
    for crashes in [true, false] {
        let lab = lab!(3);
        let agent = lab.daemon_set("agent").create();
        start_on_first_node(&lab);
        // The Lease is taken between the plan and the first write.
        let trap = lab.proxy.trap(|request| request.is_write() && request.resource() == "leases");
        let mut driver = lab.spawn(&format!("{APPROVE} --hand-off"));
        let lease = driver.runs_into(&trap);
        if crashes {
            lab.crash_pod(agent.pod_on(&lab.node(0)).name());
        } else {
            agent.budget("all-of-them", json!({"minAvailable": 3}));
        }
        lab.run(&format!("{APPROVE} --hand-off --dry-run")).refused();
        lease.pass();
        driver.finish().refused().says(if crashes { "CrashLoopBackOff" } else { "budget-" });
        assert_eq!((strategy(&agent), agent.nodes_with("v1").len()), ("OnDelete".into(), 2));
    }
}

#[test]
fn a_node_whose_clock_is_slow_does_not_skip_the_soak() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let driver = lab.spawn(&start_with("never"));
    let canary = agent.running_on(&lab.node(0), "never");
    let long_ago =
        (Timestamp::now() - SignedDuration::from_hours(2)).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": long_ago});
    lab.set_pod_status(canary.name(), json!({"conditions": [ready]}));
    await_soak(&agent);
    assert_eq!(verdict(&lab, "ds/agent").0, "soaking");
    driver.kill();
}

#[test]
fn min_ready_seconds_is_the_least_soak_and_the_least_pause_though_the_gate_borrows_the_field() {
    let lab = lab!(3);
    lab.deployment("web", 2).min_ready_seconds(540).create();
    let start = "start deploy/web --image main=web:v2 --soak 1s --yes";
    lab.run(&format!("{start} --dry-run")).done().says("soak for 9m");
    lab.spawn(start).says("soaking for 9m");

    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    agent.patch(json!({"spec": {"minReadySeconds": 7200}}));
    lab.run(&format!("{APPROVE} --width 1 --timeout 5s")).halted();
    assert_eq!(agent.nodes_with("v2").len(), 1);
}

#[test]
fn a_failure_is_recorded_and_outlasts_its_symptom() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run(&format!("{} --ready-within 2s", start_with("slow"))).halted();
    agent.until("the canary to be ready after all", |pods| pods.iter().all(Json::is_ready));
    let (verdict, reason) = verdict(&lab, "ds/agent");
    assert!(verdict == "failed" && reason.contains("after 2s"), "{verdict}: {reason}");
}

#[test]
fn a_pod_that_the_kubelet_rejects_fails_with_its_reason_whatever_makes_it_again() {
    let lab = lab!(2);
    let workloads =
        [("ds/agent", lab.daemon_set("agent").create()), ("deploy/web", lab.deployment("web", 2).create())];
    for (target, workload) in workloads {
        let before = workload.settings();
        lab.run(&format!("start {target} --image main=app:rejected --yes")).halted().says("SysctlForbidden");
        let (verdict, reason) = verdict(&lab, target);
        assert!(verdict == "failed" && reason.contains("SysctlForbidden"), "{verdict}: {reason}");
        lab.run(&format!("abort {target} --yes")).done();
        assert_eq!((workload.ready_with("v1"), workload.settings()), (2, before));
    }
}

#[test]
fn an_abort_in_place_is_done_only_once_every_pod_is_ready() {
    let lab = lab!(2);
    let port = json!({"ports": [{"containerPort": 80, "hostPort": 80}]});
    let web = lab.deployment("web", 2).container(port).tagged("slow").create();
    lab.run("start deploy/web --image main=web:v2 --accept no-surge --soak 1s --yes").done();
    lab.run("abort deploy/web --yes").done();
    assert_eq!(web.ready_with("slow"), 2);
}
