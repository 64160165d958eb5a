//! A container's status, worded as the real kubelet and containerd word it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::fate::{Exit, Obstacle, State};
use crate::demo::object::{Json, Object, stamp};

/// Follows on from the pod's last report, which has the restart count and the run before.
pub fn status(pod: &Object, spec: &Value, state: State, now: Timestamp) -> Value {
    let (name, image) = (spec["name"].text(), spec["image"].text());
    let reports = ["initContainerStatuses", "containerStatuses"].map(|list| pod["status"][list].items());
    let before = reports.into_iter().flatten().find(|status| status["name"] == name).unwrap_or_default();
    let started = before["state"]["running"]["startedAt"].time().unwrap_or(now);
    let had_ended = !before["state"]["terminated"].is_null();
    let restarts = before["restartCount"].int();
    let ended = |exit| terminated(exit, started, now);
    let running = |since| json!({"running": {"startedAt": stamp(since)}});

    let same_run = |state| (state, restarts, before["lastState"].clone());
    let next_run = |state| (state, restarts + 1, before["state"].clone());
    let (current, restarts, last) = match state {
        State::Running { .. } if had_ended => next_run(running(now)),
        State::Running { .. } => same_run(running(started)),
        State::Restarted => (running(now), restarts + 1, ended(Exit::Error)),
        State::Terminated(Exit::Completed | Exit::Unknown) if had_ended => same_run(before["state"].clone()),
        State::Terminated(exit) if had_ended => next_run(ended(exit)),
        State::Terminated(exit) => same_run(ended(exit)),
        // The first restart comes at once. Only the second is held back.
        State::CrashLoopBackOff(exit) => {
            let pod = format!("{}_{}({})", pod.name(), pod.namespace(), pod.uid());
            let message = format!("back-off 10s restarting failed container={name} pod={pod}");
            (waiting("CrashLoopBackOff", &message), restarts.max(1), ended(exit))
        }
        State::Waiting(obstacle) => same_run(held_by(obstacle, name, image)),
    };
    json!({
        "name": name,
        "image": image,
        "imageID": "",
        "ready": state.is_ready(),
        "started": state.is_running(),
        "restartCount": restarts,
        "state": current,
        "lastState": if last.is_null() { json!({}) } else { last },
    })
}

/// An init container runs again after a reboot. That counts as a restart, and leaves no last state.
pub fn run_again(status: &mut Value, now: Timestamp) {
    status["restartCount"] = (status["restartCount"].int() + 1).into();
    status["state"] = terminated(Exit::Completed, now, now);
}

fn terminated(exit: Exit, from: Timestamp, to: Timestamp) -> Value {
    let (code, reason) = match exit {
        Exit::Completed => (0, "Completed"),
        Exit::Error => (1, "Error"),
        Exit::OutOfMemory => (137, "OOMKilled"),
        Exit::Killed => (137, "Error"),
        Exit::Unknown => (255, "Unknown"),
    };
    json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": stamp(from), "finishedAt": stamp(to)}})
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

fn held_by(obstacle: Obstacle, name: &str, image: &str) -> Value {
    let failed = format!("failed to pull and unpack image {image:?}: failed to resolve reference {image:?}");
    let refused =
        format!("{failed}: failed to do request: dial tcp 198.19.0.1:443: connect: connection refused");
    let back_off = |error: &str| {
        waiting("ImagePullBackOff", &format!("Back-off pulling image {image:?}: ErrImagePull: {error}"))
    };
    match obstacle {
        Obstacle::InitContainer => json!({"waiting": {"reason": "PodInitializing"}}),
        Obstacle::NoSuchImage => {
            back_off(&format!("rpc error: code = NotFound desc = {failed}: {image}: not found"))
        }
        Obstacle::RegistryDown { backing_off: true } => back_off(&refused),
        Obstacle::RegistryDown { backing_off: false } => waiting("ErrImagePull", &refused),
        Obstacle::NoSuchSecret => {
            waiting("CreateContainerConfigError", &format!(r#"secret "{name}-config" not found"#))
        }
    }
}
