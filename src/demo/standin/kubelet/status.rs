//! A pod's status, worded as the real kubelet words it.

use serde_json::{Value, json};

use super::container;
use super::fate::{Age, Exit, Fates, Moment, Obstacle, State};
use crate::demo::object::{Json, Object, hash, stamp};
use crate::demo::pass::Pass;

/// A container's spec, and its state.
type Container<'a> = (&'a Value, State);

const QUEUED: State = State::Waiting(Obstacle::InitContainer);
const COMPLETED: State = State::Terminated(Exit::Completed);

pub fn at(pass: &Pass, pod: &Object, fates: Fates, age: Age) -> Value {
    let (init, incomplete) = initialize(pod, fates, age);
    let state = |spec| if incomplete.is_empty() { fates.state(spec, age) } else { QUEUED };
    let main: Vec<_> = pod["spec"]["containers"].items().iter().map(|spec| (spec, state(spec))).collect();

    let pending = main.iter().any(|(_, state)| matches!(state, State::Waiting(_)));
    let serving = init.iter().filter(|(spec, _)| is_sidecar(spec)).chain(&main);
    let unready: Vec<_> =
        serving.filter(|(_, state)| !state.is_ready()).map(|(spec, _)| spec["name"].text()).collect();
    let describe = |&(spec, state): &Container| {
        let mut status = container::status(pod, spec, state, pass.now);
        if state == COMPLETED && age.rebooted && age.moment == Moment::Start {
            container::run_again(&mut status, pass.now);
        }
        status
    };
    let unless = |kind, reason, status, names: &[&str]| {
        let mut condition = pass.condition(pod, kind, names.is_empty());
        if !names.is_empty() {
            condition["reason"] = Value::from(reason);
            condition["message"] = format!("containers with {status} status: [{}]", names.join(" ")).into();
        }
        condition
    };
    json!({
        "phase": if pending { "Pending" } else { "Running" },
        "startTime": stamp(pod["status"]["startTime"].time().unwrap_or(pass.now)),
        "podIP": address(pod),
        "podIPs": [{"ip": address(pod)}],
        "conditions": [
            pass.condition(pod, "PodReadyToStartContainers", age.moment != Moment::Boot),
            unless("Initialized", "ContainersNotInitialized", "incomplete", &incomplete),
            unless("Ready", "ContainersNotReady", "unready", &unready),
            unless("ContainersReady", "ContainersNotReady", "unready", &unready),
            pass.condition(pod, "PodScheduled", true),
        ],
        "initContainerStatuses": init.iter().map(describe).collect::<Value>(),
        "containerStatuses": main.iter().map(describe).collect::<Value>(),
    })
}

/// A pod that the kubelet does not admit has no conditions, and no containers.
pub fn rejected(pass: &Pass) -> Value {
    json!({
        "phase": "Failed",
        "reason": "SysctlForbidden",
        "message": r#"Pod was rejected: forbidden sysctl: "kernel.msgmax" not allowlisted"#,
        "startTime": stamp(pass.now),
    })
}

/// The last report on a pod whose grace period ran out.
pub fn killed(pass: &Pass, pod: &Object) -> Value {
    let killed = |spec| container::status(pod, spec, State::Terminated(Exit::Killed), pass.now);
    let lost = |kind| pass.condition(pod, kind, false).merged(&json!({"reason": "PodFailed"}));
    json!({
        "phase": "Failed",
        "conditions": [
            pass.condition(pod, "PodReadyToStartContainers", false),
            pass.condition(pod, "Initialized", true),
            lost("Ready"),
            lost("ContainersReady"),
            pass.condition(pod, "PodScheduled", true),
        ],
        "containerStatuses": pod["spec"]["containers"].items().iter().map(killed).collect::<Value>(),
    })
}

/// The init containers, and the names of those that hold the others back. A sidecar only has to have started.
fn initialize(pod: &Object, fates: Fates, age: Age) -> (Vec<Container<'_>>, Vec<&str>) {
    let (mut containers, mut incomplete) = (Vec::new(), Vec::new());
    for spec in pod["spec"]["initContainers"].items() {
        let at_first = fates.state(spec, Age { moment: Moment::Start, ..age });
        let now = fates.state(spec, age);
        let (state, passed) = if !incomplete.is_empty() {
            (QUEUED, false)
        } else if is_sidecar(spec) {
            (now, at_first.is_running() || now.is_running())
        } else if at_first.is_ready() || now.is_ready() {
            (COMPLETED, true)
        } else {
            (now, false)
        };
        containers.push((spec, state));
        incomplete.extend((!passed).then(|| spec["name"].text()));
    }
    (containers, incomplete)
}

fn is_sidecar(init_container: &Value) -> bool {
    init_container["restartPolicy"] == "Always"
}

/// From the range set aside for benchmarks. It is only data: nothing dials it.
fn address(pod: &Object) -> String {
    let [subnet, host, ..] = hash(pod.uid()).to_le_bytes();
    format!("198.19.{subnet}.{}", host.clamp(1, 254))
}
