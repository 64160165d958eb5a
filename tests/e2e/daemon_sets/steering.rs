//! Gates, replace, hold, release and hand-off.

use super::*;

#[test]
fn each_approval_goes_to_the_next_gate() {
    let lab = lab!(8);
    let agent = lab.daemon_set("agent").create();
    lab.run(&format!("{START} --gates 25%,50% --width 4")).done();
    for new in [2, 4, 8] {
        lab.rollgate(APPROVE).by(User::Colleague).run().done();
        agent.rests_at(&[("v1", 8 - new), ("v2", new)]);
    }
    assert_eq!(strategy(&agent), "RollingUpdate");
}

#[test]
fn a_reach_that_is_already_met_moves_nothing() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    lab.run(&format!("{START} --canary 2")).done();
    lab.run(&format!("{APPROVE} --to 1")).done();
    agent.rests_at(&[("v1", 2), ("v2", 2)]);
    assert_eq!(lab.evictions().len(), 2);
}

#[test]
fn one_slow_node_holds_up_only_its_own_slot() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let trap = lab.proxy.trap(Request::is_eviction);
    let mut driver = lab.spawn(&format!("{APPROVE} --width 2"));
    let eviction = driver.runs_into(&trap);
    let slow = lab.pod_path(eviction.request.name());
    lab.api.patch(&slow, json!({"metadata": {"finalizers": ["example.com/backup"]}}));
    eviction.pass();
    wait_until("the other nodes", || agent.ready_with("v2"), |&new| new >= 5);
    lab.api.patch(&slow, json!({"metadata": {"finalizers": null}}));
    driver.finish().done();
    assert_eq!(agent.ready_with("v2"), 6);
}

#[test]
fn replace_takes_exactly_these_nodes_in_this_order() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").slow_stop(2).create();
    let picked = [3, 1, 4].map(|index| lab.node(index));
    let pods = picked.clone().map(|node| agent.pod_on(&node).name().to_owned());
    lab.run(&format!("{START} --on {}", lab.node(0))).done();
    lab.proxy.clear_log();
    lab.run(&format!("replace ds/agent {} --yes", picked.join(" "))).done();
    assert_eq!(lab.proxy.removed(), pods);
    agent.rests_at(&[("v1", 1), ("v2", 4)]);

    lab.run(&format!("replace ds/agent {} {} --yes", lab.node(2), lab.node(3))).refused().says(lab.node(3));
    assert_eq!(lab.proxy.removed().len(), 3);
}

/// Approves, and lets the first new pod after the canary crash. Returns its node.
fn approve_until_a_unit_fails(lab: &Lab, agent: &Workload) -> String {
    lab.run(&format!("{START} --on {}", lab.node(0))).done();
    let (driver, eviction) = approve_until_midway(lab, "");
    let victim = agent.nodes_with("v2").remove(1);
    lab.crash_pod(agent.pod_on(&victim).name());
    eviction.pass();
    driver.finish().halted().says(&victim).says("CrashLoopBackOff").says("replace");
    agent.rests_at(&[("v1", 2), ("v2", 3)]);
    victim
}

#[test]
fn a_unit_that_fails_after_approval_halts_the_rollout_and_replace_retries_it() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    let victim = approve_until_a_unit_fails(&lab, &agent);
    assert_eq!(lab.status("ds/agent").standing(), ("failed", 3, 5));
    lab.run(&format!("replace ds/agent {victim} --yes")).done();
    assert_eq!(agent.ready_with("v2"), 3);
    lab.run(APPROVE).done();
    assert_eq!(agent.ready_with("v2"), 5);
}

#[test]
fn an_accepted_failure_is_left_behind_and_named_in_the_report() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    let victim = approve_until_a_unit_fails(&lab, &agent);
    lab.run(APPROVE).asks_to_accept("unit-failed").says(&victim);
    lab.run(&format!("{APPROVE} --accept unit-failed")).says(&victim);
    assert_eq!((agent.ready_with("v2"), agent.nodes_with("v2").len()), (4, 5));
    assert_ne!(lab.status("ds/agent")["phase"], "complete");
    lab.run("report").done().says("unit-failed").says(&victim);
}

#[test]
fn hold_stops_a_rolling_update_that_someone_else_began() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    agent.set_tag("never");
    agent.rests_at(&[("v1", 3), ("never", 1)]);
    lab.run("hold ds/agent --yes").done();
    assert_eq!(strategy(&agent), "OnDelete");
    agent.observed();
    lab.set_pod_ready(&agent.names_with("never")[0], true);
    agent.rests_at(&[("v1", 3), ("never", 1)]);

    lab.run(ABORT).done();
    assert_eq!((agent.ready_with("v1"), agent.settings()), (4, before));
}

#[test]
fn release_says_how_many_the_controller_will_replace_and_then_lets_it() {
    let lab = lab!(4);
    let agent = lab.daemon_set("agent").min_ready_seconds(2).create();
    let before = agent.settings();
    lab.run(START).done();
    lab.run("release ds/agent --yes").asks_to_accept("old-units-left").says("3 nodes").says("healthy");
    assert_eq!(strategy(&agent), "OnDelete");
    lab.run("release ds/agent --yes --accept old-units-left").done();
    assert_eq!(agent.settings(), before);
    agent.settles_on("v2", 4);
    assert_eq!(lab.evictions().len(), 1);
}

#[test]
fn release_gets_a_workload_moving_whose_record_is_lost_or_damaged() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    for (tag, record) in [("v2", Value::Null), ("v3", json!("{\"version\": 1, \"borrowed\": 7"))] {
        lab.run(&START.replace("v2", tag)).done();
        agent.patch(json!({"metadata": {"annotations": {"rollgate/record": record}}}));
        lab.run("release ds/agent --yes --accept old-units-left --accept record-lost").done().says("record");
        agent.settles_on(tag, 3);
        assert!(agent.get().our_annotations().is_empty());
    }
}

#[test]
fn a_record_copied_from_another_object_does_not_count() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run(START).done();
    let record = &agent.get()["metadata"]["annotations"]["rollgate/record"];
    let copy = json!({"metadata": {"annotations": {"rollgate/record": record}}});
    let other = lab.daemon_set("other").with(copy).create();
    assert_eq!(lab.status("ds/other").standing(), ("complete", 2, 2));
    lab.run("abort ds/other --yes");
    assert_eq!(other.get()["spec"]["template"]["spec"]["containers"][0]["image"], "other:v1");
}

#[test]
fn a_hand_off_lets_the_controller_go_on_at_the_width_and_then_restores() {
    let lab = lab!(8);
    let agent = lab.daemon_set("agent").min_ready_seconds(2).create();
    let before = agent.settings();
    lab.run(START).done();
    let history = agent.follow_pods();
    lab.run(&format!("{APPROVE} --hand-off --width 3")).done();
    assert_eq!((agent.ready_with("v2"), agent.settings()), (8, before));
    assert_eq!((history.fewest_ready(), lab.evictions().len()), (5, 1));
}

#[test]
fn a_hand_off_cannot_stop_at_a_reach_or_pass_a_budget() {
    let lab = lab!(6);
    let agent = lab.daemon_set("agent").create();
    agent.budget("agent-budget", json!({"minAvailable": 5}));
    let history = agent.follow_pods();
    lab.run(START).done();
    let partly = lab.run(&format!("{APPROVE} --hand-off --to 3"));
    assert!(matches!(partly.code, Some(2 | 3)), "{partly}");
    lab.budget_allows("agent-budget", 1);
    lab.run(&format!("{APPROVE} --hand-off --width 4")).says("agent-budget");
    assert_eq!(history.fewest_ready(), 5);
}

#[test]
fn a_surging_daemon_set_is_warned_of_the_gap_and_handed_off_without_one() {
    let lab = lab!(4);
    let surge = json!({"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    let agent = lab.daemon_set("agent").spec(surge).slow_stop(2).create();
    let before = agent.settings();
    lab.run(START).asks_to_accept("service-gap").says("--hand-off");
    lab.proxy.assert_no_changes();
    lab.run(&format!("{START} --accept service-gap")).done();
    lab.run(APPROVE).asks_to_accept("service-gap");

    let history = agent.follow_pods();
    lab.run(&format!("{APPROVE} --hand-off --width 2")).done();
    agent.settles_on("v2", 4);
    assert_eq!((history.nodes_left_unserved().len(), agent.settings()), (0, before));
}

#[test]
fn a_service_with_local_traffic_is_named_before_the_first_eviction() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    agent.service("anywhere", "Cluster");
    lab.run(&format!("{START} --dry-run")).done();
    agent.service("edge", "Local");
    lab.run(START).refused().says("edge").says("--accept").says("--hand-off");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_daemon_set_that_was_on_delete_all_along_stays_so() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").spec(json!({"updateStrategy": {"type": "OnDelete"}})).create();
    let before = agent.settings();
    agent.set_tag("v2");
    assert_eq!(lab.status("ds/agent").standing(), ("awaiting-approval", 0, 3));
    lab.run(APPROVE).asks_to_accept("no-canary");
    lab.run(&format!("{APPROVE} --accept no-canary --soak 1s")).done();
    assert_eq!((agent.ready_with("v2"), agent.settings()), (3, before));
}
