//! Narrow rights, and the roles that the docs ship.

use super::*;
use crate::nodes::{pools, web};

fn limited(lab: &Lab, line: &str) -> Outcome {
    lab.rollgate(line).by(User::Limited).run()
}

fn assert_never_forbidden(lab: &Lab) {
    let forbidden = lab.proxy.requests(|request| request.code == Some(403));
    assert!(forbidden.is_empty(), "{:#?}", forbidden.iter().map(Request::to_string).collect::<Vec<_>>());
}

#[test]
fn a_few_rights_in_one_namespace_show_the_rollout_and_the_rest_as_unknown() {
    let lab = lab!(3);
    lab.daemon_set("agent").create();
    let resources = ["pods", "daemonsets", "controllerrevisions"];
    lab.grant(
        json!([{"apiGroups": ["", "apps"], "resources": resources, "verbs": ["get", "list", "watch"]}]),
    );
    let status = limited(&lab, "status ds/agent -o json").done().rollout();
    assert_eq!((status.standing(), &status["budgets"]), (("complete", 3, 3), &Value::Null));
    limited(&lab, "status").done().says("agent");
    limited(&lab, START).refused().says("patch").says("daemonsets").says("eviction").says("leases");
    limited(&lab, "status sts/db").says("statefulsets");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_right_that_only_a_later_step_needs_is_missed_before_the_first_write() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.grant_cluster_wide(json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["apps", "coordination.k8s.io", "events.k8s.io"], "resources": ["*"], "verbs": ["*"]},
    ]));
    limited(&lab, START).refused().says("create").says("pods/eviction");
    lab.proxy.assert_no_changes();
}

#[test]
fn the_viewer_role_sees_everything_and_changes_nothing() {
    let lab = lab!(2);
    lab.daemon_set("agent").create().budget("budget", json!({"minAvailable": 1}));
    lab.stateful_set("db", 1).create();
    web(&lab, 1);
    lab.grant_cluster_wide(shipped_rules("viewer"));
    for target in ["ds/agent", "sts/db", "deploy/web", &format!("nodes -l {}", lab.selector())] {
        let status = limited(&lab, &format!("status {target} -o json")).done().rollout();
        assert!(status["budgets"].is_array(), "{status}");
    }
    limited(&lab, "status").done();
    assert_never_forbidden(&lab);
    limited(&lab, START).refused().says("missing-right");
    limited(&lab, &format!("drain {} --yes", lab.node(0))).refused().says("missing-right");
    lab.proxy.assert_no_changes();
}

#[test]
fn the_operator_role_is_enough_for_every_workload() {
    let lab = lab!(2);
    let workloads = [
        ("ds", lab.daemon_set("agent").create()),
        ("sts", lab.stateful_set("db", 2).create()),
        ("deploy", lab.deployment("web", 2).create()),
    ];
    lab.grant_cluster_wide(shipped_rules("operator"));
    for (kind, workload) in workloads {
        let target = format!("{kind}/{}", workload.get().name());
        limited(&lab, &format!("start {target} --image main=app:crash --yes")).halted();
        limited(&lab, &format!("abort {target} --yes")).done();
        limited(&lab, &format!("start {target} --image main=app:v2 --soak 1s --yes")).done();
        limited(&lab, &format!("approve {target} --yes")).done();
        workload.settles_on("v2", 2);
    }
    assert_never_forbidden(&lab);
}

#[test]
fn the_operator_role_is_enough_for_a_pool() {
    let lab = lab!(2);
    web(&lab, 2);
    lab.grant_cluster_wide(shipped_rules("operator"));
    let exec = pools::upgrading(&lab);
    limited(&lab, &pools::start(&lab, &exec)).done();
    limited(&lab, &pools::approve(&lab, &exec)).done();
    assert_eq!(lab.lines("asked").len(), 2);
    assert_never_forbidden(&lab);
}

#[test]
fn the_operator_role_in_one_namespace_is_enough_for_a_daemon_set_there() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let before = agent.settings();
    lab.grant(shipped_rules("operator"));
    limited(&lab, &format!("{START} --accept nodes-unknown")).done().says("nodes-unknown");
    limited(&lab, &format!("{APPROVE} --accept nodes-unknown")).done();
    assert_eq!((agent.ready_with("v2"), agent.settings()), (3, before));
}
