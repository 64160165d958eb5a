//! StatefulSets, by partition and under their own `OnDelete`.

use crate::harness::*;

const START: &str = "start sts/db --image main=db:v2 --soak 1s --yes";
const APPROVE: &str = "approve sts/db --yes";
const ABORT: &str = "abort sts/db --yes";

fn parallel(lab: &Lab, replicas: usize) -> Draft<'_> {
    lab.stateful_set("db", replicas).spec(json!({"podManagementPolicy": "Parallel"}))
}

fn scale(db: &Workload, replicas: usize) {
    db.patch(json!({"spec": {"replicas": replicas}}));
}

#[test]
fn the_partition_steps_down_from_a_start_ordinal() {
    let lab = lab!(2);
    let db = parallel(&lab, 5).spec(json!({"ordinals": {"start": 10}})).min_ready_seconds(2).create();
    let (before, history) = (db.settings(), db.follow_pods());
    lab.run(START).done().says("db-14");
    db.rests_at(&[("v1", 4), ("v2", 1)]);
    assert_eq!(lab.status("sts/db").units_where("generation", "new"), ["db-14"]);

    lab.rollgate(&format!("{APPROVE} --to 3")).by(User::Colleague).run().done();
    db.rests_at(&[("v1", 2), ("v2", 3)]);
    assert_eq!(db.names_with("v2"), ["db-12", "db-13", "db-14"]);

    lab.run(APPROVE).done();
    assert_eq!((db.ready_with("v2"), db.settings(), history.fewest_ready()), (5, before, 4));
    assert_eq!(lab.status("sts/db").standing(), ("complete", 5, 5));
}

#[test]
fn a_width_moves_that_many_ordinals_together() {
    let lab = lab!(2);
    let db = parallel(&lab, 5).slow_stop(2).create();
    let before = db.settings();
    lab.run(START).done();
    let history = db.follow_pods();
    lab.run(&format!("{APPROVE} --width 2")).done();
    assert_eq!((db.ready_with("v2"), db.settings(), history.fewest_ready()), (5, before, 3));
}

#[test]
fn abort_replaces_the_pod_that_the_controller_leaves_stranded() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 3).slow_stop(2).create();
    let (before, history) = (db.settings(), db.follow_pods());
    lab.run("start sts/db --image main=db:crash --yes").halted().says("db-2").says("CrashLoopBackOff");
    lab.run(APPROVE).refused();
    lab.run(ABORT).done();
    assert_eq!((db.ready_with("v1"), db.settings(), history.fewest_ready()), (3, before, 2));
}

#[test]
fn a_good_image_over_a_stranded_canary_goes_on() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 3).min_ready_seconds(2).create();
    let (before, history) = (db.settings(), db.follow_pods());
    lab.run("start sts/db --image main=db:crash --yes").halted();
    lab.run(START).done();
    lab.run(APPROVE).done();
    assert_eq!((db.ready_with("v2"), db.settings(), history.fewest_ready()), (3, before, 2));
}

#[test]
fn abort_from_halfway_goes_back_one_at_a_time() {
    let lab = lab!(2);
    let db = lab.stateful_set("db", 4).slow_stop(2).create();
    let (before, history) = (db.settings(), db.follow_pods());
    lab.run(START).done();
    lab.run(&format!("{APPROVE} --to 3")).done();
    lab.run(ABORT).done();
    assert_eq!((db.ready_with("v1"), db.settings(), history.fewest_ready()), (4, before, 3));
}

#[test]
fn the_budget_is_checked_before_each_step_down() {
    let lab = lab!(2);
    let db = parallel(&lab, 5).create();
    db.budget("quorum", json!({"maxUnavailable": 1}));
    let history = db.follow_pods();
    lab.run(START).done();
    lab.set_pod_ready("db-0", false);
    lab.budget_allows("quorum", 0);
    lab.run(&format!("{APPROVE} --timeout 10s")).halted().says("quorum");
    db.rests_at(&[("v1", 4), ("v2", 1)]);

    lab.set_pod_ready("db-0", true);
    lab.run(&format!("{APPROVE} --width 3")).done();
    assert_eq!((db.ready_with("v2"), history.fewest_ready()), (5, 4));
}

#[test]
fn under_on_delete_pods_are_evicted_in_the_operators_order() {
    let lab = lab!(2);
    let db =
        parallel(&lab, 3).spec(json!({"updateStrategy": {"type": "OnDelete"}})).min_ready_seconds(2).create();
    let before = db.settings();
    db.set_tag("v2");
    lab.run("replace sts/db db-1 --soak 1s --yes").done();
    db.rests_at(&[("v1", 2), ("v2", 1)]);
    lab.run("replace sts/db db-2 db-0 --soak 1s --yes").done();
    assert_eq!(lab.proxy.removed(), ["db-1", "db-2", "db-0"]);
    assert!(lab.proxy.requests(Request::is_removal).iter().all(Request::is_eviction));
    assert_eq!((lab.status("sts/db").standing(), db.settings()), (("complete", 3, 3), before));
}

#[test]
fn behind_a_partition_a_pod_out_of_turn_is_refused() {
    let lab = lab!(2);
    let db = parallel(&lab, 4).create();
    lab.run(&format!("{START} --on db-1")).refused().says("highest");
    lab.proxy.assert_no_changes();
    lab.run(START).done();
    lab.run("replace sts/db db-0 --yes").refused().says("highest");
    db.rests_at(&[("v1", 3), ("v2", 1)]);
}

#[test]
fn a_partition_of_the_users_own_is_a_gate_and_is_put_back() {
    let lab = lab!(2);
    let db = parallel(&lab, 4).spec(json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}})).create();
    let before = db.settings();
    lab.run(START).done().says("own-partition");
    lab.run(APPROVE).done();
    db.rests_at(&[("v1", 2), ("v2", 2)]);
    lab.run(APPROVE).done();
    assert_eq!((db.ready_with("v2"), db.settings()), (4, before));
}

#[test]
fn pods_from_a_scale_up_are_named_and_widen_nothing() {
    let lab = lab!(2);
    let db = parallel(&lab, 4).create();
    lab.run(START).done();
    scale(&db, 6);
    db.rests_at(&[("v1", 3), ("v2", 3)]);
    let status = lab.status("sts/db");
    assert_eq!(status.standing(), ("awaiting-approval", 3, 6));
    assert!(["db-4", "db-5"].iter().all(|pod| status.finding("unapproved").contains(pod)), "{status}");

    lab.run(&format!("{APPROVE} --to 4")).done();
    db.rests_at(&[("v1", 2), ("v2", 4)]);
    lab.run(APPROVE).done();
    assert_eq!((db.ready_with("v2"), &db.settings()["replicas"]), (6, &json!(6)));
}

#[test]
fn after_scaling_to_zero_and_back_generations_are_counted_from_the_pods() {
    let lab = lab!(2);
    let db = parallel(&lab, 4).create();
    let before = db.settings();
    lab.run(START).done();
    scale(&db, 0);
    db.rests_at(&[]);
    scale(&db, 4);
    db.until("four ready pods", |pods| pods.iter().filter(|pod| pod.is_ready()).count() == 4);
    let status = lab.status("sts/db");
    assert_eq!(status.units_where("generation", "new"), db.names_with("v2"));
    assert!(status.finding("unapproved").contains("db-0"), "{status}");

    lab.run(ABORT).done();
    assert_eq!((db.ready_with("v1"), db.settings()), (4, before));
}

#[test]
fn an_armed_gate_holds_a_later_change_even_after_a_scale_up() {
    let lab = lab!(2);
    let db = parallel(&lab, 2).create();
    lab.run("start sts/db --yes").done();
    scale(&db, 4);
    db.rests_at(&[("v1", 4)]);
    db.set_tag("v2");
    db.rests_at(&[("v1", 4)]);
    lab.run("start sts/db --soak 1s --yes").done();
    assert_eq!(db.names_with("v2"), ["db-3"]);
}

#[test]
fn hold_stops_the_controller_and_release_lets_it_go_on() {
    let lab = lab!(2);
    let db = parallel(&lab, 3).create();
    let before = db.settings();
    db.set_tag("never");
    db.rests_at(&[("v1", 2), ("never", 1)]);
    lab.run("hold sts/db --yes").done();
    db.observed();
    lab.set_pod_ready("db-2", true);
    db.rests_at(&[("v1", 2), ("never", 1)]);

    lab.run("release sts/db --yes --accept old-units-left").done();
    db.rests_at(&[("v1", 1), ("never", 2)]);
    assert_eq!(db.settings(), before);
}

#[test]
fn a_hold_at_rest_keeps_the_next_change_waiting() {
    let lab = lab!(2);
    let db = parallel(&lab, 3).create();
    lab.run("hold sts/db --yes").done();
    db.set_tag("v2");
    db.rests_at(&[("v1", 3)]);
}

#[test]
fn hold_closes_a_partition_that_someone_set_to_zero() {
    let lab = lab!(2);
    let db = parallel(&lab, 4).create();
    let driver = lab.spawn("start sts/db --image main=db:never --soak 1s --yes");
    db.rests_at(&[("v1", 3), ("never", 1)]);
    db.patch(json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}));
    driver.finish().halted().says("GATE");
    lab.run("hold sts/db --yes").done();
    db.observed();
    lab.set_pod_ready("db-3", true);
    db.rests_at(&[("v1", 3), ("never", 1)]);
}

#[test]
fn replace_retries_a_failed_pod_above_the_partition() {
    let lab = lab!(2);
    let db = parallel(&lab, 3).create();
    lab.run(START).done();
    lab.crash_pod("db-2");
    lab.run("replace sts/db db-2 --yes").done();
    assert_eq!(
        (db.ready_with("v1"), db.ready_with("v2"), lab.proxy.removed()),
        (2, 1, vec!["db-2".to_owned()])
    );
}
