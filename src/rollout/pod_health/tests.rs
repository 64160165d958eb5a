use super::*;
use crate::rollout::fixtures::{at, pod};

const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// A pod on a node, whose status last changed at second 0.
fn starting(state: ContainerState) -> Pod {
    let mut pod = Pod {
        ready: false,
        node: Some("n".into()),
        start_time: Some(at(0)),
        reported: Some(at(0)),
        ..pod("p")
    };
    (pod.containers[0].ready, pod.containers[0].state) = (false, state);
    pod
}

fn waiting(reason: &str, message: &str) -> Pod {
    starting(ContainerState::Waiting { reason: reason.into(), message: message.into() })
}

fn exit(reason: &str, exit_code: i32, second: i64) -> Box<Termination> {
    Termination { reason: reason.into(), exit_code, at: Some(at(second)), ..Termination::default() }.into()
}

fn rejected(message: &str) -> Pod {
    Pod {
        phase: PodPhase::Failed,
        status_message: Some(message.into()),
        ..starting(ContainerState::Unreported)
    }
}

fn warning(reason: &str, message: &str, second: i64) -> Event {
    let mut event =
        Event { reason: reason.into(), message: message.into(), at: at(second), ..Event::default() };
    event.meta.created = at(second);
    event
}

/// The first second at which it has failed.
fn fails_at(pod: &Pod, warnings: &[&Event]) -> Option<i64> {
    (0..2000).find(|second| PodHealth::of(pod, warnings, at(*second), PATIENCE).health == Health::Failing)
}

fn reason(pod: &Pod, warnings: &[&Event]) -> String {
    PodHealth::of(pod, warnings, at(9), PATIENCE).reason.unwrap_or_default()
}

#[test]
fn each_waiting_reason_fails_at_once_after_a_minute_or_at_the_deadline() {
    let cases = [
        ("CrashLoopBackOff", "back-off 10s", 0),
        ("InvalidImageName", "invalid reference format", 0),
        ("ErrImageNeverPull", "not present with pull policy of Never", 0),
        (
            "ErrImagePull",
            r#"rpc error: code = NotFound desc = failed to resolve reference "a:1": a:1: not found"#,
            0,
        ),
        ("ImagePullBackOff", "reading manifest 1 in quay.io/a: manifest unknown", 0),
        ("ErrImagePull", "no match for platform in manifest", 0),
        ("ErrImagePull", "pull QPS exceeded", 60),
        ("ErrImagePull", "429 Too Many Requests: toomanyrequests", 60),
        ("ErrImagePull", r#"exec: "docker-credential-x": executable file not found in $PATH"#, 60),
        ("ImagePullBackOff", "dial tcp: lookup registry: no such host", 60),
        ("RegistryUnavailable", "", 60),
        ("CreateContainerConfigError", r#"secret "token" not found"#, 60),
        ("CreateContainerError", "context deadline exceeded", 60),
        ("RunContainerError", "no such file or directory", 60),
        ("PostStartHookError", "", 60),
        ("ContainerCreating", "", 601),
        ("PodInitializing", "", 601),
        ("SomethingFromTheFuture", "", 601),
    ];
    for (reason, message, second) in cases {
        assert_eq!(fails_at(&waiting(reason, message), &[]), Some(second), "{reason}: {message}");
    }
}

#[test]
fn a_pull_gets_its_minute_from_its_first_error() {
    let flipping = Pod { reported: Some(at(340)), ..waiting("ImagePullBackOff", "Back-off pulling image") };
    assert_eq!(fails_at(&flipping, &[]), Some(400));
    assert_eq!(fails_at(&flipping, &[&warning("Failed", "timeout", 300)]), Some(360));
    let anothers = Event { container: "setup".into(), ..warning("Failed", "timeout", 1) };
    assert_eq!(fails_at(&flipping, &[&anothers]), Some(400));
    assert_eq!(fails_at(&flipping, &[&warning("Failed", "a:1: not found", 300)]), Some(0));
}

#[test]
fn a_first_exit_is_retried_a_second_is_a_crash_loop_and_a_reboot_is_neither() {
    let ended = |end, before| {
        let mut pod = starting(ContainerState::Terminated(end));
        pod.containers[0].last_termination = before;
        fails_at(&pod, &[])
    };
    assert_eq!(ended(exit("Error", 1, 0), None), Some(60));
    assert_eq!(ended(exit("OOMKilled", 137, 0), Some(exit("OOMKilled", 137, -5))), Some(0));
    assert_eq!(ended(exit("Completed", 0, 0), Some(exit("Completed", 0, -5))), Some(0));
    assert_eq!(ended(exit("Error", 1, 0), Some(exit("Error", 1, -86_400))), Some(60));
    assert_eq!(ended(exit("Error", 1, 0), Some(exit("Unknown", 255, -5))), Some(60));
    assert_eq!(ended(exit("Unknown", 255, 0), Some(exit("Error", 1, -5))), Some(601));
}

#[test]
fn the_gravest_container_speaks_for_the_pod() {
    let mut pod = waiting("ErrImagePull", "pull QPS exceeded");
    let state = ContainerState::Waiting { reason: "CrashLoopBackOff".into(), message: String::new() };
    let last_termination = Some(exit("OOMKilled", 137, 0));
    pod.containers.push(Container {
        name: "mesh".into(),
        init: true,
        state,
        last_termination,
        ..Container::default()
    });
    assert_eq!(
        reason(&pod, &[]),
        "pod p: CrashLoopBackOff in init container mesh (OOMKilled, exit code 137)"
    );
}

#[test]
fn a_rejection_fails_the_pod_unless_it_is_the_nodes_doing() {
    let cases = [
        ("SysctlForbidden: Pod was rejected", 0),
        ("AppArmor: Cannot enforce AppArmor", 0),
        ("Evicted: Pod ephemeral local storage usage exceeds the total limit of containers", 0),
        ("Evicted: The node had condition: [DiskPressure]", 601),
        ("OutOfcpu: Node didn't have enough resource", 601),
        ("UnexpectedAdmissionError: no healthy devices present", 601),
        ("Terminated: Pod was terminated in response to imminent node shutdown", 601),
    ];
    for (message, second) in cases {
        assert_eq!(fails_at(&rejected(message), &[]), Some(second), "{message}");
    }
}

#[test]
fn an_unschedulable_pod_waits_until_the_deadline_and_says_why_at_once() {
    let unmet_condition = Some(Box::new(("Unschedulable".into(), "Insufficient cpu".to_owned())));
    let pod = Pod { node: None, unmet_condition, ..starting(ContainerState::Unreported) };
    let at_once = PodHealth::of(&pod, &[], at(0), PATIENCE);
    assert_eq!(
        (at_once.wait, at_once.reason.unwrap()),
        (Wait::Stated, "pod p: Unschedulable: Insufficient cpu".into())
    );
    assert_eq!(fails_at(&pod, &[]), Some(601));
}

#[test]
fn an_unready_pod_quotes_its_event_or_its_condition() {
    let running = |reason: &str, message: &str| Pod {
        unmet_condition: Some(Box::new((reason.into(), message.into()))),
        ..starting(ContainerState::Running { since: Some(at(0)) })
    };
    let (probed, probe) =
        (running("ContainersNotReady", "[main]"), warning("Unhealthy", "statuscode: 404", 3));
    assert_eq!(reason(&probed, &[&probe]), "pod p: running, not ready; Unhealthy: statuscode: 404");
    assert_eq!(reason(&probed, &[]), "pod p: ContainersNotReady: [main]");
    assert_eq!(
        reason(&running("ReadinessGatesNotReady", "lb"), &[&probe]),
        "pod p: ReadinessGatesNotReady: lb"
    );
    let mount = warning("FailedMount", "configmap not found", 3);
    assert_eq!(
        reason(&waiting("ContainerCreating", ""), &[&mount]),
        "pod p: ContainerCreating; FailedMount: configmap not found"
    );
}

#[test]
fn a_pod_that_loses_readiness_gets_a_deadline_of_its_own() {
    let running = starting(ContainerState::Running { since: Some(at(0)) });
    let lost = Pod { ready_changed: Some(at(900)), reported: Some(at(900)), ..running.clone() };
    assert_eq!(PodHealth::of(&running, &[], at(9), PATIENCE).health, Health::Starting);
    assert_eq!(PodHealth::of(&lost, &[], at(909), PATIENCE).health, Health::Unready);
    assert_eq!(fails_at(&lost, &[]), Some(1501));
}

#[test]
fn a_nodes_clock_moves_no_deadline() {
    for skew in [-900, 900] {
        let pod = Pod { ready_changed: Some(at(skew)), ..waiting("ContainerCreating", "") };
        assert_eq!(fails_at(&pod, &[]), Some(601), "{skew}");
    }
}

#[test]
fn the_deadline_of_a_pod_that_is_stopping_runs_after_its_grace_period() {
    let mut pod = pod("p");
    (pod.meta.deleting_since, pod.meta.grace_seconds) = (Some(at(0)), 900);
    pod.meta.finalizers = vec!["backup".into()];
    assert_eq!(reason(&pod, &[]), "pod p: terminating, held by the finalizer backup");
    assert_eq!(fails_at(&pod, &[]), Some(1501));
}
