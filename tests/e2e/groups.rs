//! LeaderWorkerSets, on the real StatefulSet controller.

pub mod served;

use std::collections::BTreeSet;

use self::served::{CRD, CRD_WITHOUT_PARTITION, Served, group_of, template, waves};
use crate::harness::{Json, Lab, User, Value, json, wait_until};

const START: &str = "start lws/llm --image main=llm:v2 --soak 1s --yes";

fn pace(settings: Value) -> Value {
    json!({"rolloutStrategy": {"rollingUpdateConfiguration": settings}})
}

/// Someone else's change to both templates, behind a partition.
fn held_change(lab: &Lab, partition: usize) -> Value {
    let mut change = pace(json!({"partition": partition}));
    change["leaderWorkerTemplate"] =
        json!({"leaderTemplate": template(lab, "v2"), "workerTemplate": template(lab, "v2")});
    change
}

fn unit<'a>(status: &'a Value, name: &str) -> &'a Value {
    status["units"].items().iter().find(|unit| unit["name"] == name).expect("the unit")
}

#[test]
fn five_groups_go_from_the_highest_two_at_a_time() {
    let lab = lab!(3);
    let llm = Served::slow_to_stop(&lab, 5, 2);
    let (before, pods) = (llm.settings(), llm.follow_pods());

    lab.run(&format!("{START} --canary 2 --width 2")).done().says("llm-4");
    llm.rests_at(&["v1", "v1", "v1", "v2", "v2"]);
    let status = lab.status("lws/llm");
    assert_eq!(
        json!([status["phase"], status["updated"], status["total"]]),
        json!(["awaiting-approval", 2, 5])
    );

    lab.run("approve lws/llm --width 2 --yes").done();
    llm.rests_at(&["v2"; 5]);
    assert_eq!(waves(&pods, 5), [BTreeSet::from([4, 3]), BTreeSet::from([2, 1]), BTreeSet::from([0])]);
    assert_eq!(llm.settings(), before);
    let changes = lab.proxy.requests(|request| request.is_change());
    assert!(changes.iter().all(|change| change.is_patch_of("leaderworkersets")), "{changes:?}");
}

#[test]
fn surge_is_off_while_the_gate_holds_and_percentages_come_back() {
    let lab = lab!(3);
    let llm = Served::with(&lab, CRD, 4, pace(json!({"maxSurge": "50%", "maxUnavailable": "25%"})));
    let (before, pods, sets) = (llm.settings(), llm.follow_pods(), llm.follow());
    lab.run(START).done();
    lab.run("approve lws/llm --width 30% --yes").done();
    llm.rests_at(&["v2"; 4]);

    assert_eq!(pods.most(|pod| group_of(pod) >= 4), 0, "surge groups");
    let widest =
        |set: &Value| set["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]["maxUnavailable"].as_u64();
    assert_eq!(sets.versions().iter().filter_map(widest).max(), Some(2), "30% of 4, rounded up");
    assert_eq!(llm.settings(), before);
}

#[test]
fn surge_groups_of_a_rollout_that_is_only_watched_are_not_counted_twice() {
    let lab = lab!(3);
    let llm = Served::with(&lab, CRD, 3, pace(json!({"maxSurge": 1})));
    llm.change(held_change(&lab, 3));
    llm.rests_at(&["v1", "v1", "v1", "v2"]);
    let status = lab.status("lws/llm");
    assert_eq!(json!([status["updated"], status["total"]]), json!([0, 3]));
    lab.run("status lws/llm").done().says("llm-3").says("surge");
    lab.proxy.assert_no_writes();
}

#[test]
fn abort_takes_updated_groups_back() {
    let lab = lab!(3);
    let llm = Served::slow_to_stop(&lab, 4, 2);
    let before = llm.settings();
    lab.run(START).done();
    lab.run("approve lws/llm --to 2 --yes").done();
    llm.rests_at(&["v1", "v1", "v2", "v2"]);

    let pods = llm.follow_pods();
    lab.run("abort lws/llm --yes").done();
    llm.rests_at(&["v1"; 4]);
    assert_eq!(pods.most(|pod| group_of(pod) < 2 && !pod.is_ready()), 0, "old groups were disturbed");
    assert_eq!(llm.settings(), before);
}

#[test]
fn a_canary_that_keeps_being_recreated_fails_and_abort_mends_it() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    let (before, pods) = (llm.settings(), llm.follow_pods());
    // The restart costs the group its pods, and with them their restart counts.
    lab.run("start lws/llm --image main=llm:restart --soak 60s --yes").halted().says("llm-2");
    lab.run("approve lws/llm --yes").refused();
    lab.run("abort lws/llm --yes").done();
    llm.rests_at(&["v1"; 3]);
    assert_eq!(pods.most(|pod| group_of(pod) < 2 && !pod.is_ready()), 0, "old groups were disturbed");
    assert_eq!(llm.settings(), before);
}

#[test]
fn a_failing_worker_fails_its_group_by_name() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    let change = json!({"spec": {"leaderWorkerTemplate": {"workerTemplate": template(&lab, "pull")}}});
    lab.write("change.json", change.to_string());
    lab.run("start lws/llm --patch-file change.json --yes").halted().says("llm-2-1").says("ImagePullBackOff");
    assert_eq!(unit(&lab.status("lws/llm"), "llm-2")["health"], "failing");
    lab.run("abort lws/llm --yes").done();
    llm.rests_at(&["v1"; 3]);
}

#[test]
fn abort_mends_a_group_whose_leader_never_started() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    lab.run("start lws/llm --image main=llm:pull --yes").halted();
    lab.run("abort lws/llm --yes").done();
    llm.rests_at(&["v1"; 3]);
}

#[test]
fn a_second_start_reuses_the_broken_group() {
    let lab = lab!(3);
    let llm = Served::slow_to_stop(&lab, 3, 2);
    lab.run("start lws/llm --image main=llm:pull --yes").halted();
    lab.run(START).done();
    llm.rests_at(&["v1", "v1", "v2"]);
}

#[test]
fn a_group_with_an_old_leader_and_new_workers_is_mixed() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    llm.change(held_change(&lab, 2));
    llm.rests_at(&["v1", "v1", "v2"]);
    let hash = "leaderworkerset.sigs.k8s.io/template-revision-hash";
    let new = lab.api.get(&lab.pod_path("llm-2"))["metadata"]["labels"][hash].clone();
    for worker in [lab.path("apps/v1", "statefulsets/llm-0"), lab.pod_path("llm-0-1")] {
        lab.api.patch(&worker, json!({"metadata": {"labels": {hash: new}}}));
    }
    let status = lab.status("lws/llm");
    assert_eq!(
        ["llm-0", "llm-1", "llm-2"].map(|name| unit(&status, name)["generation"].text()),
        ["mixed", "old", "new"]
    );
    assert_eq!(status["updated"], 1);
}

#[test]
fn each_group_is_judged_by_the_size_of_its_own_revision() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    lab.write("change.yaml", "spec: {leaderWorkerTemplate: {size: 3}}");
    lab.run("start lws/llm --patch-file change.yaml --soak 1s --yes").done();
    let status = lab.status("lws/llm");
    assert_eq!(["llm-0", "llm-2"].map(|name| unit(&status, name)["health"].text()), ["ready", "ready"]);
    lab.run("approve lws/llm --yes").done();
    llm.rests_at(&["v1"; 3]);
    assert_eq!(lab.api.list(&lab.path("v1", "pods")).len(), 9);
}

#[test]
fn a_budget_narrows_the_step_to_whole_groups() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 4);
    llm.budget(json!({"minAvailable": 5}));
    let pods = llm.follow_pods();
    lab.run(START).done();
    lab.run("approve lws/llm --width 3 --yes").done().says("llm-budget");
    llm.rests_at(&["v2"; 4]);
    assert_eq!(pods.fewest_ready(), 6, "three pods may go, which is one group of two");
}

#[test]
fn a_drain_counts_the_whole_group_that_one_eviction_restarts() {
    let lab = lab!(6);
    let llm = Served::new(&lab, 1);
    llm.budget(json!({"minAvailable": 1}));
    let node = lab.api.get(&lab.pod_path("llm-0-1")).node().to_owned();
    lab.run(&format!("drain {node} --yes")).refused().says("llm-budget");
    lab.proxy.assert_no_changes();
}

#[test]
fn after_kill_9_nothing_more_starts_and_a_colleague_resumes() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 4);
    let before = llm.settings();
    lab.run(START).done();
    let trap = lab.proxy.trap(|request| {
        let lowers_to_one = |step: &Value| {
            step["op"] != "test" && step["path"].text().ends_with("/partition") && step["value"] == 1
        };
        request.is_change() && request.body.items().iter().any(lowers_to_one)
    });
    let driver = lab.spawn("approve lws/llm --width 1 --yes");
    let next_step = trap.wait();
    driver.kill();
    drop(next_step);
    llm.rests_at(&["v1", "v1", "v2", "v2"]);

    let resume = || lab.rollgate("approve lws/llm --yes").by(User::Colleague).run().code;
    assert_eq!(wait_until("the dead driver's claim to lapse", resume, |code| *code != Some(3)), Some(0));
    llm.rests_at(&["v2"; 4]);
    assert_eq!(llm.settings(), before);
}

#[test]
fn its_stateful_sets_are_no_rollouts_of_their_own() {
    let lab = lab!(3);
    Served::new(&lab, 2);
    let listed = lab.run("status -o json").done().json();
    let kinds = listed["rollouts"].items().iter().map(|rollout| rollout["kind"].text());
    assert_eq!(kinds.filter(|kind| kind.ends_with("Set")).collect::<Vec<_>>(), ["LeaderWorkerSet"]);
    let direct = lab.run("start sts/llm --image main=llm:v2 --yes").says("LeaderWorkerSet");
    assert_ne!(direct.code, Some(0));
    lab.proxy.assert_no_changes();
}

#[test]
fn a_crd_without_partition_is_refused_before_the_change() {
    let lab = lab!(alone, 3);
    let llm = Served::with(&lab, CRD_WITHOUT_PARTITION, 2, json!({}));
    lab.run(START).refused().says("partition");
    lab.proxy.assert_no_changes();
    llm.rests_at(&["v1"; 2]);
}

#[test]
fn a_failed_group_that_is_tried_again_is_not_failed_by_what_is_left_of_it() {
    let lab = lab!(3);
    let llm = Served::slow_to_stop(&lab, 3, 2);
    let mut driver = lab.spawn("start lws/llm --image main=llm:v2 --soak 1h --yes");
    driver.says("soaking for");
    lab.set_pod_ready("llm-2-1", false);
    driver.finish().halted();
    lab.run("replace lws/llm llm-2 --soak 1s --yes").done();
    llm.rests_at(&["v1", "v1", "v2"]);
}

#[test]
fn groups_are_not_new_while_the_leaders_stateful_set_names_the_revision_from_before_a_change() {
    let lab = lab!(3);
    let llm = Served::new(&lab, 3);
    lab.run("start lws/llm --yes").done();
    llm.rests_at(&["v1"; 3]);
    // The same view as a watch of StatefulSets that lags the LeaderWorkerSet's.
    lab.admit_only("apps", "statefulsets", "request.operation != 'UPDATE'", "it stays as it is");
    llm.change(json!({"leaderWorkerTemplate": {"workerTemplate": template(&lab, "v2")}}));
    llm.claim_observed();

    let armed = llm.settings();
    lab.run("status lws/llm").done().says("Waiting for the controller");
    assert_ne!(lab.run("approve lws/llm --to 2 --timeout 3s --yes").code, Some(0));
    assert_eq!(llm.settings()[0], armed[0]);
}
