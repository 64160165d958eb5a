//! "Closed", "healthy" and "done" are claims about the cluster. Each test here is a way for one to be false.

mod advice;
mod gates;
mod hosts;
mod verdicts;
mod waits;

use crate::daemon_sets::{ABORT, APPROVE, START, start_with, strategy};
use crate::harness::*;

/// The verdict and its reason, as a second operator sees them.
#[track_caller]
fn verdict(lab: &Lab, target: &str) -> (String, String) {
    let status = lab.rollgate(&format!("status {target} -o json")).by(User::Colleague).run().done().rollout();
    (status["canary"]["verdict"].text().into(), status["canary"]["reason"].text().into())
}

/// Waits until a canary's soak is on record.
fn await_soak(workload: &Workload) {
    let has_begun =
        |object: &Value| object["metadata"]["annotations"]["rollgate/record"].text().contains("soakFrom");
    wait_until("the soak", || workload.get(), has_begun);
}

/// A patch by someone else, under a field manager of their own.
fn patch_as(lab: &Lab, manager: &str, workload: &Workload, spec: Value) {
    lab.api.patch_by_key(&format!("{}?fieldManager={manager}", workload.path), json!({"spec": spec}));
    workload.observed();
}

fn image(name: &str) -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": name}]}})
}

fn scale_away(lab: &Lab, node: &str) {
    let going = json!({"key": "ToBeDeletedByClusterAutoscaler", "value": "1", "effect": "NoSchedule"});
    lab.patch_node(node, json!({"spec": {"taints": [lab.taint(), going]}}));
    lab.api.delete(&format!("/api/v1/nodes/{node}"));
}
