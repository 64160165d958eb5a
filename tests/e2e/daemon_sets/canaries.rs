//! How a canary is chosen, each way that it fails, and what follows a failure.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::*;

/// The start halts with these words, one node is hurt, approval is refused, and anyone's abort heals it.
#[track_caller]
fn fails_and_is_undone(lab: &Lab, start: &str, words: &str) {
    let agent = lab.daemon_set("agent").create();
    let (before, history) = (agent.settings(), agent.follow_pods());
    lab.run(start).halted().says(words).says("abort");
    assert_eq!(failed_verdict(lab, words).standing().0, "failed");
    lab.run(APPROVE).refused().says("canary");
    lab.rollgate(ABORT).by(User::Colleague).run().done();
    assert_eq!((agent.ready_with("v1"), agent.settings(), history.fewest_ready()), (3, before, 2));
}

/// As a second operator sees it.
#[track_caller]
fn failed_verdict(lab: &Lab, words: &str) -> Value {
    let status = lab.rollgate("status ds/agent -o json").by(User::Colleague).run().done().rollout();
    assert_eq!(status["canary"]["verdict"], "failed", "{status}");
    assert!(status["canary"]["reason"].text().contains(words), "{status}");
    status
}

/// `start` with a patch of the pod's spec.
fn start_patched(lab: &Lab, pod_spec: Value) -> String {
    lab.write("change.json", json!({"spec": {"template": {"spec": pod_spec}}}).to_string());
    "start ds/agent --patch-file change.json --soak 100s --yes".to_owned()
}

/// Starts a healthy canary on the first node, and returns once its long soak has begun.
fn soaking(lab: &Lab) -> Running {
    let driver = lab.spawn(&format!("{} --on {}", start_with("v2"), lab.node(0)));
    let marked =
        |agent: &Value| agent["metadata"]["annotations"]["rollgate/record"].text().contains("readyAt\":\"");
    wait_until("the soak", || lab.api.get(&lab.path("apps/v1", "daemonsets/agent")), marked);
    driver
}

#[test]
fn a_crash_loop_fails_it_and_leaves_a_warning_event() {
    let lab = lab!(3);
    fails_and_is_undone(&lab, &start_with("crash"), "CrashLoopBackOff");
    let events = lab.our_events();
    let warning = events.iter().find(|event| event["type"] == "Warning").expect("a warning");
    assert_eq!(warning["regarding"]["kind"], "DaemonSet");
    assert!(warning["note"].text().contains("CrashLoopBackOff"), "{warning}");
}

#[test]
fn an_image_that_cannot_be_pulled_fails_it() {
    fails_and_is_undone(&lab!(3), &start_with("pull"), "ImagePullBackOff");
}

#[test]
fn a_config_error_fails_it_in_the_kubelets_words() {
    let start = format!("{} --ready-within 15s", start_with("config"));
    fails_and_is_undone(&lab!(3), &start, "secret \"main-config\" not found");
}

#[test]
fn a_crash_during_the_soak_fails_it() {
    fails_and_is_undone(&lab!(3), &start_with("flaky"), "CrashLoopBackOff");
}

#[test]
fn lost_readiness_fails_it() {
    fails_and_is_undone(&lab!(3), &start_with("unready"), "readiness");
}

#[test]
fn a_missed_deadline_fails_it() {
    fails_and_is_undone(&lab!(3), &format!("{} --ready-within 15s", start_with("never")), "not ready after");
}

#[test]
fn a_crashing_init_container_fails_it() {
    let lab = lab!(3);
    let start =
        start_patched(&lab, json!({"initContainers": [{"name": "migrate", "image": "migrate:crash"}]}));
    fails_and_is_undone(&lab, &start, "migrate");
}

#[test]
fn a_sidecar_that_crashes_later_fails_it() {
    let lab = lab!(3);
    let sidecar = json!({"name": "mesh", "image": "mesh:flaky", "restartPolicy": "Always"});
    fails_and_is_undone(&lab, &start_patched(&lab, json!({"initContainers": [sidecar]})), "mesh");
}

#[test]
fn a_pod_that_cannot_be_scheduled_fails_it_at_the_deadline() {
    let lab = lab!(3);
    let greedy = json!({"name": "main", "image": "agent:v2", "resources": {"requests": {"cpu": "1000"}}});
    let start = format!("{} --ready-within 15s", start_patched(&lab, json!({"containers": [greedy]})));
    fails_and_is_undone(&lab, &start, "Insufficient cpu");
}

#[test]
fn a_pod_that_cannot_be_created_fails_it() {
    let lab = lab!(3);
    lab.admit_only("", "pods", "!object.spec.containers[0].image.endsWith('v2')", "v2 is not signed");
    fails_and_is_undone(&lab, &start_with("v2"), "v2 is not signed");
}

#[test]
fn one_restart_fails_it_even_once_it_is_ready_again() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run(&start_with("restart")).halted().says("restarted");
    agent.until("the canary to recover", |pods| pods.iter().all(Json::is_ready));
    failed_verdict(&lab, "restarted");
    lab.run(APPROVE).refused();
}

#[test]
fn a_restart_that_no_probe_noticed_fails_it_in_a_container_or_a_sidecar() {
    for container in ["main", "proxy"] {
        let lab = lab!(2);
        let agent = lab.daemon_set("agent").create();
        let driver = soaking(&lab);
        lab.restart_container(agent.pod_on(&lab.node(0)).name(), container, "OOMKilled", 137);
        driver.finish().halted().says("restarted");
        failed_verdict(&lab, "restarted");
    }
}

#[test]
fn its_node_turning_not_ready_fails_it() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    let driver = soaking(&lab);
    assert_eq!(lab.status("ds/agent").standing(), ("soaking", 1, 3));
    lab.set_node_condition(&lab.node(0), "Ready", "False");
    driver.finish().halted().says(lab.node(0)).says("NotReady");
    failed_verdict(&lab, "NotReady");
}

#[test]
fn its_node_getting_the_not_ready_taint_fails_it_and_stays_counted() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    let driver = soaking(&lab);
    // Stopped, so that it wakes to the taint as well as the condition.
    driver.signal(Signal::STOP);
    lab.set_node_condition(&lab.node(0), "Ready", "False");
    driver.signal(Signal::CONT);
    driver.finish().halted().says(lab.node(0));
    assert_eq!(failed_verdict(&lab, &lab.node(0))["total"], 3);
}

#[test]
fn its_node_losing_the_network_fails_it() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    let driver = soaking(&lab);
    lab.set_node_condition(&lab.node(0), "NetworkUnavailable", "True");
    driver.finish().halted().says(lab.node(0)).says("NetworkUnavailable");
    failed_verdict(&lab, "NetworkUnavailable");
}

#[test]
fn being_recreated_during_the_soak_fails_it() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let driver = soaking(&lab);
    lab.api.delete(&lab.pod_path(agent.pod_on(&lab.node(0)).name()));
    driver.finish().halted();
    agent.rests_at(&[("v1", 2), ("v2", 1)]);
    failed_verdict(&lab, "recreated");
}

#[test]
fn a_start_that_fails_a_probe_at_first_is_no_failure() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let mut driver = lab.spawn(&format!("{} --on {}", START.replace("v2", "never"), lab.node(0)));
    let canary = agent.running_on(&lab.node(0), "never");
    lab.post_event(&canary, "Warning", "Unhealthy", "Readiness probe failed: connection refused");
    assert_eq!(lab.status("ds/agent").unit(&lab.node(0))["health"], "starting");
    assert!(driver.is_running());
    lab.set_pod_ready(canary.name(), true);
    driver.finish().done();
}

#[test]
fn a_slow_start_is_no_failure() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    lab.run("start ds/agent --image main=agent:slow --soak 1s --yes").done();
    assert_eq!(agent.ready_with("slow"), 1);
}

#[test]
fn the_default_canary_is_a_healthy_schedulable_worker() {
    let lab = lab!(5);
    let agent = lab.daemon_set("agent").create();
    lab.patch_node(
        &lab.node(0),
        json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}),
    );
    lab.patch_node(&lab.node(1), json!({"spec": {"unschedulable": true}}));
    lab.take_down(&lab.node(2));
    lab.set_pod_ready(agent.pod_on(&lab.node(4)).name(), false);
    lab.run(START).done().says("canary-choice");
    assert_eq!(agent.nodes_with("v2"), [lab.node(3)]);
}

#[test]
fn per_zone_takes_one_canary_in_each_zone_and_batches_spread_over_them() {
    let lab = lab!(9);
    let agent = lab.daemon_set("agent").create();
    let per_zone = || {
        let new = agent.nodes_with("v2");
        [0, 1, 2]
            .map(|zone| (0..9).filter(|index| index % 3 == zone && new.contains(&lab.node(*index))).count())
    };
    lab.run(&format!("{START} --canary per-zone")).done();
    assert_eq!(per_zone(), [1, 1, 1]);
    lab.run(&format!("{APPROVE} --to 6 --width 3")).done();
    assert_eq!(per_zone(), [2, 2, 2]);
}

#[test]
fn a_number_of_canaries_or_named_ones_are_taken_exactly() {
    let lab = lab!(5);
    let (agent, other) = (lab.daemon_set("agent").create(), lab.daemon_set("other").create());
    lab.run(&format!("{START} --canary 3")).done();
    agent.rests_at(&[("v1", 2), ("v2", 3)]);
    let (one, four) = (lab.node(1), lab.node(4));
    lab.run(&format!("start ds/other --image main=other:v2 --on {four},{one} --soak 1s --yes")).done();
    assert_eq!(other.nodes_with("v2"), [one, four]);
}

#[test]
fn starting_again_and_again_over_a_failure_breaks_one_node_and_abort_goes_back_to_the_first() {
    let lab = lab!(4);
    let strategy = json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": "30%"}}});
    let agent = lab.daemon_set("agent").spec(strategy).create();
    let (before, history) = (agent.settings(), agent.follow_pods());
    let mut hurt = BTreeSet::new();
    for tag in ["crash", "pull", "oom"] {
        lab.run(&start_with(tag)).halted();
        agent.rests_at(&[("v1", 3), (tag, 1)]);
        hurt.extend(agent.nodes_with(tag));
    }
    lab.run(ABORT).done();
    assert_eq!((agent.ready_with("v1"), agent.settings()), (4, before));
    assert_eq!((hurt.len(), history.fewest_ready()), (1, 3));
}

#[test]
fn a_good_image_over_a_failed_one_goes_on_to_the_end() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").min_ready_seconds(2).create();
    let (before, history) = (agent.settings(), agent.follow_pods());
    lab.run(&start_with("crash")).halted();
    lab.run(START).done();
    lab.run(APPROVE).done();
    assert_eq!((agent.ready_with("v2"), agent.settings(), history.fewest_ready()), (3, before, 2));
}

#[test]
fn abort_deletes_a_broken_pod_that_two_budgets_cover() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run(&start_with("crash")).halted();
    for budget in ["first", "second"] {
        agent.budget(budget, json!({"minAvailable": 1}));
    }
    lab.run(ABORT).done();
    assert_eq!(agent.ready_with("v1"), 3);
}

#[test]
fn abort_deletes_a_broken_pod_that_its_budget_will_not_let_go() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    lab.run(&start_with("crash")).halted();
    agent.budget("all-of-them", json!({"minAvailable": 3}));
    let broken = agent.pods_tagged("crash").remove(0);
    lab.run("abort ds/agent --dry-run").done().says("broken-pod").says(broken.name());
    lab.run(ABORT).done();
    assert_eq!(agent.ready_with("v1"), 3);
    let deletes = lab.proxy.requests(|request| request.is_removal() && !request.is_eviction());
    assert_eq!(deletes.iter().map(Request::guard).collect::<Vec<_>>(), [broken.uid()]);
}
