//! A pod's health. Only what waiting will not cure is a failure; `docs/health.md` lists every state.

use jiff::{SignedDuration, Timestamp};

use super::{Health, Wait};
use crate::model::{
    ClusterRef, Container, ContainerState, Event, Pod, PodPhase, Reader, Resource, Termination, WatchKey,
    text,
};

/// How long the kubelet gets to retry a pull, a config or a start.
pub const RETRY_PERIOD: SignedDuration = SignedDuration::from_mins(1);
/// The kubelet forgets a crash after this long.
pub(super) const BACK_OFF_RESET: SignedDuration = SignedDuration::from_mins(10);

/// Waiting reasons that no retry changes.
const PERMANENT_WAITING_REASONS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
const PULL_ERRORS: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];
const START_ERRORS: [&str; 6] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "PreCreateHookError",
    "PreStartHookError",
    "PostStartHookError",
];
/// How runtimes and registries say that there is no such image.
const NO_SUCH_IMAGE: [&str; 7] = [
    "code = notfound",
    ": not found",
    "manifest unknown",
    "name unknown",
    "repository does not exist",
    "no match for platform",
    "no matching manifest",
];
/// Why a kubelet ends or rejects a pod over the node's own state. Its controller makes another.
const NODE_CAUSED_REASONS: [&str; 12] = [
    "OutOf",
    "Evicted",
    "Preempting",
    "Terminated",
    "Shutdown",
    "NodeShutdown",
    "NodeLost",
    "NodeAffinity",
    "NodePorts",
    "TaintToleration",
    "UnexpectedAdmissionError",
    "VolumeAttachmentLimitExceeded",
];

#[derive(Clone, Debug, PartialEq)]
pub struct PodHealth {
    pub health: Health,
    /// Why it is not ready, in the cluster's words.
    pub reason: Option<String>,
    pub wait: Wait,
}

/// What a pod that is not ready reports.
enum State {
    Failed(String),
    /// The kubelet has been trying again since then.
    Retrying(Timestamp, String),
    Waiting(Wait, String),
}

impl PodHealth {
    /// `patience` is how long the pod may take to start, or to stop once its grace period is over.
    pub fn read(reader: &Reader, side: &ClusterRef, pod: &Pod, patience: SignedDuration) -> Self {
        let events =
            || reader.peek::<Event>(WatchKey::within(Resource::EVENTS, pod.meta.namespace()).on(side));
        let warnings = if pod.ready { Vec::new() } else { events().unwrap_or_default().warnings_about(pod) };
        Self::of(pod, &warnings, reader.now, patience)
    }

    pub fn of(pod: &Pod, warnings: &[&Event], now: Timestamp, patience: SignedDuration) -> Self {
        let verdict = |health, wait, what: String| Self {
            health,
            reason: Some(format!("pod {}: {what}", pod.meta.name())),
            wait,
        };
        let failing = |what| verdict(Health::Failing, Wait::Routine, what);
        if let Some(grace_ends) = pod.meta.grace_ends() {
            let held = match pod.meta.finalizers.as_slice() {
                [] => String::new(),
                finalizers => format!(", held by the finalizer {}", text::names(finalizers)),
            };
            if now.duration_since(grace_ends) > patience {
                return failing(format!(
                    "still terminating {} after its grace period{held}",
                    text::duration(patience)
                ));
            }
            return verdict(Health::Terminating, Wait::Routine, format!("terminating{held}"));
        }
        if pod.ready && !pod.is_finished() {
            return Self { health: Health::Ready, reason: None, wait: Wait::Routine };
        }
        let (wait, what) = match state(pod, warnings) {
            State::Failed(what) => return failing(what),
            State::Retrying(since, what) if now.duration_since(since) >= RETRY_PERIOD => {
                return failing(what);
            }
            State::Retrying(_, what) => (Wait::Retrying, what),
            State::Waiting(wait, what) => (wait, what),
        };
        if now.duration_since(unready_since(pod)) > patience {
            return failing(format!("not ready after {}: {what}", text::duration(patience)));
        }
        if was_ready(pod) {
            return verdict(Health::Unready, wait, format!("lost readiness: {what}"));
        }
        verdict(Health::Starting, wait, what)
    }
}

/// The node's word for it, kept within what the API server saw.
fn unready_since(pod: &Pod) -> Timestamp {
    pod.ready_changed.unwrap_or(pod.meta.created).min(pod.unchanged_since()).max(pod.meta.created)
}

/// A pod that was never ready turned unready as the kubelet took it on, before its containers started.
fn was_ready(pod: &Pod) -> bool {
    let Some(changed) = pod.ready_changed else { return false };
    let ran_before = |container: &Container| match &container.state {
        ContainerState::Running { since: Some(started) } if *started < changed => true,
        _ => {
            container.latest_termination().is_some()
                && pod.start_time.is_some_and(|start| changed.duration_since(start).as_secs() > 1)
        }
    };
    let mut containers = pod.containers.iter().filter(|container| !container.init).peekable();
    containers.peek().is_some() && containers.all(ran_before)
}

fn state(pod: &Pod, warnings: &[&Event]) -> State {
    if pod.is_finished() {
        return ended(pod);
    }
    let troubles = pod.containers.iter().filter_map(|container| container_state(pod, container, warnings));
    let gravity = |state: &State| match state {
        State::Failed(_) => 0,
        State::Retrying(..) => 1,
        State::Waiting(..) => 2,
    };
    troubles.min_by_key(gravity).unwrap_or_else(|| starting(pod, warnings.last().copied()))
}

fn ended(pod: &Pod) -> State {
    let message = pod.status_message.as_deref().unwrap_or("no reason given");
    // The eviction manager also ends a pod that is over its own storage limit.
    let is_over_limit =
        message.starts_with("Evicted") && message.contains("exceed") && message.contains("limit");
    let is_nodes_doing =
        NODE_CAUSED_REASONS.iter().any(|reason| message.starts_with(reason)) && !is_over_limit;
    let what = format!("{}: {message}", pod.phase.to_string().to_lowercase());
    if is_nodes_doing || pod.phase == PodPhase::Succeeded {
        State::Waiting(Wait::Stated, what)
    } else {
        State::Failed(what)
    }
}

/// The kubelet and the runtime each wrap it in `failed to do this to "image": `.
fn root_of_pull_error(message: &str) -> &str {
    message.rsplit("\": ").next().filter(|root| !root.is_empty()).unwrap_or(message)
}

fn container_state(pod: &Pod, container: &Container, warnings: &[&Event]) -> Option<State> {
    let is_its = |event: &&&Event| event.container.is_empty() || event.container == container.name;
    let failures = || warnings.iter().filter(is_its).filter(|event| event.reason == "Failed");
    // A waiting state has no time of its own, and flips between an error and its back-off.
    let retrying = |what| {
        let first = failures().map(|event| event.meta.created).fold(pod.unchanged_since(), Timestamp::min);
        State::Retrying(first, what)
    };
    match &container.state {
        ContainerState::Waiting { reason, message } => {
            let reason = reason.as_str();
            let with = |detail: &str| match detail {
                "" => format!("{reason} in {container}"),
                detail => format!("{reason} in {container} ({detail})"),
            };
            if reason == "CrashLoopBackOff" {
                let exit = container.last_termination.as_ref().map(ToString::to_string);
                Some(State::Failed(with(exit.as_ref().unwrap_or(message))))
            } else if PERMANENT_WAITING_REASONS.contains(&reason) {
                Some(State::Failed(with(message)))
            } else if PULL_ERRORS.contains(&reason) {
                let mut said = [message].into_iter().chain(failures().map(|event| &event.message));
                Some(match said.find(|text| says_no_such_image(text)) {
                    Some(missing) => State::Failed(with(root_of_pull_error(missing))),
                    None => retrying(with(root_of_pull_error(message))),
                })
            } else {
                START_ERRORS.contains(&reason).then(|| retrying(with(message)))
            }
        }
        ContainerState::Terminated(end) if end.exit_code != 0 || !container.init => {
            let what = format!("{container} ended ({end})");
            Some(match container.last_termination.as_deref() {
                _ if end.is_lost() => State::Waiting(Wait::Stated, what),
                Some(before) if crashed_again(before, end) => {
                    State::Failed(format!("{what}, and not for the first time"))
                }
                _ => State::Retrying(pod.unchanged_since(), what),
            })
        }
        ContainerState::Running { .. } if !container.ready && container.restarts > 0 => {
            let end = container.last_termination.as_ref()?;
            let probe = warnings.iter().rfind(is_its).map(|event| format!("; {}", quoted(event)));
            Some(State::Waiting(
                Wait::Stated,
                format!("{container} restarted ({end}){}", probe.unwrap_or_default()),
            ))
        }
        _ => None,
    }
}

fn says_no_such_image(message: &str) -> bool {
    let message = message.to_lowercase();
    NO_SUCH_IMAGE.iter().any(|words| message.contains(words))
}

fn crashed_again(before: &Termination, end: &Termination) -> bool {
    let is_recent =
        before.at.zip(end.at).is_none_or(|(before, end)| end.duration_since(before) < BACK_OFF_RESET);
    is_recent && !before.is_lost()
}

/// No container is in trouble. A volume, a sandbox or a probe that fails shows only in an Event.
fn starting(pod: &Pod, warning: Option<&Event>) -> State {
    let condition =
        pod.unmet_condition.as_deref().filter(|(reason, message)| !reason.is_empty() || !message.is_empty());
    let condition = condition.map(|(reason, message)| {
        (reason, [reason, ": ", message].concat().trim_matches([':', ' ']).to_owned())
    });
    let waiting = pod.containers.iter().find_map(|container| match &container.state {
        ContainerState::Waiting { reason, message } if message.is_empty() => Some(reason.to_string()),
        ContainerState::Waiting { reason, message } => Some(format!("{reason} ({message})")),
        _ => None,
    });
    let what = match (condition, waiting) {
        (Some((_, unscheduled)), _) if pod.node.is_none() => {
            return State::Waiting(Wait::Stated, unscheduled);
        }
        (_, Some(waiting)) => waiting,
        (Some((reason, gates)), None) if reason == "ReadinessGatesNotReady" => {
            return State::Waiting(Wait::Stated, gates);
        }
        (Some((_, containers)), None) if warning.is_none() => containers,
        _ if pod.phase == PodPhase::Running => "running, not ready".into(),
        _ => pod.phase.to_string(),
    };
    // The scheduler's complaints are over once the pod has a node.
    match warning.filter(|event| event.reason != "FailedScheduling") {
        Some(event) => State::Waiting(Wait::Stated, format!("{what}; {}", quoted(event))),
        None => State::Waiting(Wait::Routine, what),
    }
}

fn quoted(event: &Event) -> String {
    format!("{}: {}", event.reason, event.message)
}

#[cfg(test)]
mod tests;
