//! A DaemonSet's canary on a good image, and on each kind of bad one. A test that goes on past its canary has the
//! nodes to itself, since the others' crashing pods would be that canary's neighbours.

use std::time::{Duration, Instant};

use crate::harness::*;

const CANARY: &str = "node-2";
const APPROVE: &str = "approve ds/agent --yes";
/// Far beyond what the tests wait for, so a failure under it was not the deadline's doing.
const NO_DEADLINE: &str = "--ready-within 30m";
/// How long the kubelet is given to get past a pull or config error.
const RETRIED_FOR: Duration = Duration::from_secs(60);

fn agent(lab: &Lab) -> Workload<'_> {
    lab.daemon_set("agent").create()
}

/// `start`, with this patch of the pod's spec.
fn start(lab: &Lab, pod_spec: Value, flags: &str) -> String {
    let patch = json!({"spec": {"template": {"spec": pod_spec}}});
    std::fs::write(lab.folder().join("change.json"), patch.to_string()).unwrap();
    format!("start ds/agent --patch-file change.json --on {CANARY} --soak 3s --yes {flags}")
}

fn main_on(tag: &str, changes: Value) -> Value {
    json!({"containers": [images::container(tag, changes)]})
}

fn image(tag: &str) -> Value {
    main_on(tag, json!({}))
}

fn missing_key(lab: &Lab) -> Value {
    lab.api.create(&lab.path("v1", "configmaps"), json!({"metadata": {"name": "settings"}}));
    let source = json!({"configMapKeyRef": {"name": "settings", "key": "colour"}});
    main_on("v2", json!({"env": [{"name": "COLOUR", "valueFrom": source}]}))
}

#[track_caller]
fn assert_verdict(lab: &Lab, verdict: &str, words: &str) {
    let canary = lab.status("ds/agent")["canary"].take();
    assert!(canary["verdict"] == verdict && canary["reason"].text().contains(words), "{canary}");
}

/// Waits until `status` gives these words for the canary's wait, and checks that nothing has failed.
#[track_caller]
fn assert_waits_for(lab: &Lab, words: &str) {
    let says =
        |status: &Value| status["units"].items().iter().any(|unit| unit["reason"].text().contains(words));
    let status = wait_until("the cause of the wait", || lab.status("ds/agent"), says);
    assert_eq!(status["canary"]["verdict"], "pending", "{status}");
}

/// The change fails its canary with these words, hurts no other node, and is undone by `abort`.
/// Returns how long `start` took.
#[track_caller]
fn fails(lab: &Lab, pod_spec: Value, flags: &str, words: &str) -> Duration {
    let agent = agent(lab);
    let (spec, history) = (agent.get()["spec"].take(), agent.follow_pods());
    let began = Instant::now();
    lab.run(&start(lab, pod_spec, flags)).halted().says(CANARY).says(words);
    let took = began.elapsed();
    assert_verdict(lab, "failed", words);
    lab.run(APPROVE).refused();

    lab.run("abort ds/agent --yes").done();
    assert_eq!((agent.ready_with("v1"), agent.get()["spec"].take()), (3, spec));
    assert_eq!(Vec::from_iter(history.nodes_left_unserved()), [CANARY]);
    took
}

#[track_caller]
fn fails_at_once(lab: &Lab, pod_spec: Value, words: &str) {
    let took = fails(lab, pod_spec, NO_DEADLINE, words);
    assert!(took < RETRIED_FOR, "it took {took:?}");
}

#[test]
fn a_good_image_stops_at_one_node_and_then_serves_on_all() {
    let lab = lab!(alone);
    let agent = agent(&lab);
    let (settings, history) = (agent.settings(), agent.follow_pods());
    let served = || NODES.map(|node| requests::get(requests::pod_address(&agent.pod_on(node)), "/").unwrap());

    lab.run(&format!("start ds/agent --image main={} --on {CANARY} --soak 3s --yes", images::named("v2")))
        .done();
    assert_verdict(&lab, "healthy", "");
    assert_eq!(served(), ["v1", "v2", "v1"]);
    lab.run(APPROVE).done();
    assert_eq!(served(), ["v2"; 3]);
    assert_eq!((agent.settings(), history.fewest_ready()), (settings, 2));
}

#[test]
fn an_image_that_exits_at_once_fails_with_its_exit_code() {
    fails_at_once(&lab!(), image("crash"), "exit code 1");
}

#[test]
fn an_exit_after_the_soak_is_unclear_though_the_canary_is_ready_again() {
    let lab = lab!(alone);
    let agent = agent(&lab);
    lab.run(&start(&lab, image("v2"), "")).done();
    // It dies before it can answer.
    let _ = requests::get(requests::pod_address(&agent.pod_on(CANARY)), "/cgi-bin/exit");
    let is_back = |pod: &Value| pod.is_ready() && pod["status"]["containerStatuses"][0]["restartCount"] == 1;
    agent.until("the canary to restart", |pods| pods.iter().any(is_back));

    assert_verdict(&lab, "unclear", "exit code 2");
    lab.run(APPROVE).asks_to_accept("canary-unclear");
    assert_eq!(agent.nodes_with("v2"), [CANARY]);
    lab.run(&format!("{APPROVE} --accept canary-unclear")).done();
    assert_eq!(agent.ready_with("v2"), 3);
}

#[test]
fn an_image_that_is_never_ready_fails_at_the_deadline_in_the_probes_words() {
    let took =
        fails(&lab!(), image("unready"), "--ready-within 30s", "HTTP probe failed with statuscode: 404");
    assert!(took >= Duration::from_secs(29), "it took only {took:?}");
}

#[test]
fn an_image_that_outgrows_its_memory_limit_fails_as_oom_killed() {
    let limited = main_on("oom", json!({"resources": {"limits": {"memory": "32Mi"}}}));
    fails_at_once(&lab!(), limited, "OOMKilled");
}

#[test]
fn an_image_that_is_ready_and_answers_500_is_caught_by_a_check() {
    let lab = lab!();
    let check = lab.http_check();
    fails(&lab, image("error"), &check, "500 Internal Server Error");
    lab.run(&start(&lab, image("v2"), &check)).done();
}

#[test]
fn a_registry_that_is_down_is_a_wait_that_fails_after_a_minute() {
    let took = fails(&lab!(), image("elsewhere"), NO_DEADLINE, "connection refused");
    assert!(took >= RETRIED_FOR - Duration::from_secs(1), "it took only {took:?}");
}

#[test]
fn an_absent_image_that_may_not_be_pulled_fails_at_once() {
    fails_at_once(&lab!(), main_on("elsewhere", json!({"imagePullPolicy": "Never"})), "ErrImageNeverPull");
}

#[test]
fn an_invalid_image_name_fails_at_once() {
    fails_at_once(&lab!(), image("v2!"), "InvalidImageName");
}

#[test]
fn a_missing_config_key_is_a_wait_that_fails_at_the_deadline() {
    let lab = lab!();
    let took = fails(&lab, missing_key(&lab), "--ready-within 30s", "couldn't find key colour");
    assert!(took >= Duration::from_secs(29), "it took only {took:?}");
}

#[test]
fn a_missing_config_key_that_is_added_in_time_fails_nothing() {
    let lab = lab!(alone);
    agent(&lab);
    let driver = lab.spawn(&start(&lab, missing_key(&lab), NO_DEADLINE));
    assert_waits_for(&lab, "couldn't find key colour");
    lab.api.patch(&lab.path("v1", "configmaps/settings"), json!({"data": {"colour": "green"}}));
    driver.finish().done();
    assert_verdict(&lab, "healthy", "");
}

#[test]
fn a_command_that_does_not_exist_fails_in_the_runtimes_words() {
    fails_at_once(&lab!(), main_on("v2", json!({"command": ["/absent"]})), "no such file or directory");
}

#[test]
fn an_init_container_that_crashes_fails_by_its_name() {
    let init = json!({"initContainers": [{"name": "migrate", "image": images::named("crash")}]});
    fails_at_once(&lab!(), init, "migrate");
}

/// The controller deletes such a pod within a moment, and makes another.
#[test]
fn a_pod_that_the_kubelet_rejects_fails_in_the_kubelets_words() {
    let unsafe_sysctl =
        json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "65536"}]}});
    fails_at_once(&lab!(), unsafe_sysctl, "forbidden sysctl");
}
