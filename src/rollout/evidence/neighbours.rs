//! Other pods on a new unit's node that began to fail after it came, and do not fail elsewhere.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    Awaited, Inquiry, Signal,
    cohorts::is_lasting,
    onsets::{self, Onset, is_common},
};
use crate::{
    model::{BuiltIn, Container, ContainerState, Name, Pod, PodPhase, Resource, Uid, WatchKey, text},
    rollout::{Health, PodHealth, pod_health::BACK_OFF_RESET},
};

/// Each node costs a watch, so past this many one watch of every pod is cheaper.
pub const MOST_NODE_WATCHES: usize = 8;
/// How long a scheduled pod may go with no container started, as when it gets no network.
const SLOWEST_START: SignedDuration = SignedDuration::from_mins(2);
/// What a controller labels the pods of one revision with.
const REVISION_LABELS: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

pub fn pods_on(node: &str) -> WatchKey {
    WatchKey::all(Resource::PODS).with_field("spec.nodeName", node)
}

/// Adds to `excused` those that were in trouble before.
pub fn signal(inquiry: &Inquiry, excused: &mut Vec<Uid>) -> Result<Signal, Awaited> {
    let Inquiry { reader, rollout, .. } = inquiry;
    let units = inquiry.watched(BuiltIn::Neighbours).iter();
    let mut places: Vec<_> =
        units.flat_map(|unit| unit.nodes.iter().map(move |node| (*unit, node))).collect();
    let mut seen = HashSet::new();
    places.retain(|(_, node)| seen.insert(*node));
    let reads_all = inquiry.judges_nodes() || places.len() > MOST_NODE_WATCHES;
    let source = |node: &str| if reads_all { WatchKey::all(Resource::PODS) } else { pods_on(node) };
    let listings: Vec<_> = places.iter().map(|(_, node)| inquiry.list::<Pod>(source(node))).collect();
    let own = std::cell::LazyCell::new(|| {
        let judged = rollout.units.iter().flat_map(|unit| unit.system_pods.as_ref().unwrap_or(&unit.pods));
        judged.map(|pod| &pod.meta.uid).collect::<HashSet<_>>()
    });
    let is_excused = |pod: &Uid| rollout.record.as_ref().is_some_and(|record| record.excused.contains(pod));

    let (mut found, mut neighbours, mut elsewhere) = (Vec::new(), 0, 0);
    for ((unit, node), listing) in places.iter().zip(listings) {
        let pods = match listing? {
            Ok(pods) => pods,
            Err(cause) => {
                return Ok(Signal::no_data(BuiltIn::Neighbours, inquiry.force(BuiltIn::Neighbours), cause));
            }
        };
        let arrival = inquiry.arrival(unit, node);
        let is_its_own =
            |pod: &Pod| !inquiry.judges_nodes() && unit.pods.iter().any(|own| own.meta.uid == pod.meta.uid);
        for pod in pods.on_node(node).filter(|pod| is_lasting(pod) && !is_its_own(pod)) {
            neighbours += 1;
            let (was_before, is_now) = (was_in_trouble(pod, arrival), trouble(pod, arrival, reader.now));
            // The rollout's own pods are judged as units.
            if !was_before && is_now.is_none() || is_excused(&pod.meta.uid) || own.contains(&pod.meta.uid) {
                continue;
            }
            if was_before {
                excused.push(pod.meta.uid.clone());
            } else if let Some((at, what)) = is_now {
                let (troubled, all) = siblings(inquiry, pod, &seen, arrival, reads_all)?;
                elsewhere += troubled;
                found.extend((!is_common(troubled, all)).then(|| Onset {
                    unit: unit.name.clone(),
                    at,
                    what,
                }));
            }
        }
    }
    let none = match neighbours {
        0 => "there is no other pod there".to_owned(),
        _ => format!("of {} there, none has begun to fail only there", text::count(neighbours, "other pod")),
    };
    Ok(onsets::signal(inquiry, BuiltIn::Neighbours, found, elsewhere as f64, none))
}

/// How many pods of the same revision are in trouble on other nodes, and how many there are.
fn siblings(
    inquiry: &Inquiry,
    pod: &Pod,
    watched: &HashSet<&Name>,
    since: Timestamp,
    reads_all: bool,
) -> Result<(usize, usize), Awaited> {
    let Some(owner) = &pod.meta.controller else { return Ok((0, 0)) };
    let revision =
        REVISION_LABELS.iter().find_map(|key| Some(format!("{key}={}", pod.meta.labels.get(key)?)));
    let source = match reads_all {
        true => WatchKey::all(Resource::PODS),
        false => {
            WatchKey::within(Resource::PODS, pod.meta.namespace()).labelled(revision.unwrap_or_default())
        }
    };
    let is_sibling = |other: &Pod| {
        other.meta.controller.as_ref() == Some(owner)
            && REVISION_LABELS.iter().all(|key| other.meta.labels.get(key) == pod.meta.labels.get(key))
            && other.node.as_ref().is_some_and(|node| !watched.contains(node))
    };
    let pods = inquiry.list::<Pod>(source)?.unwrap_or_default();
    let all: Vec<_> = pods
        .in_namespace(pod.meta.namespace())
        .filter(|other| is_lasting(other) && is_sibling(other))
        .collect();
    let is_troubled =
        |other: &Pod| was_in_trouble(other, since) || trouble(other, since, inquiry.reader.now).is_some();
    Ok((all.iter().filter(|other| is_troubled(other)).count(), all.len()))
}

/// When its containers last ended by themselves, and not with their node.
fn crashes(pod: &Pod) -> impl Iterator<Item = Timestamp> {
    let ends = pod.containers.iter().filter_map(|container| container.latest_termination());
    ends.filter(|end| !end.is_lost()).filter_map(|end| end.at)
}

/// A pod that was merely starting then was in no trouble.
fn was_in_trouble(pod: &Pod, then: Timestamp) -> bool {
    let unready_since = pod.ready_changed.unwrap_or(pod.meta.created);
    let was_starting = pod.restarts() == 0 && then.duration_since(pod.meta.created) < SLOWEST_START && {
        unready_since.duration_since(pod.start_time.unwrap_or(pod.meta.created))
            <= SignedDuration::from_secs(1)
    };
    let was_unready = !pod.ready && unready_since < then && !was_starting;
    was_unready
        || crashes(pod).any(|at| at < then && then.duration_since(at) < BACK_OFF_RESET)
        || pod.containers.iter().filter_map(looping_since).any(|since| since < then)
}

/// The latest that a crash loop can have begun. The kubelet's back-off doubles from 10 seconds at most, so the
/// waits before this one add up to nearly as much.
fn looping_since(container: &Container) -> Option<Timestamp> {
    let ContainerState::Waiting { message, .. } = &container.state else { return None };
    let back_off = text::parse_duration(message.strip_prefix("back-off ")?.split(' ').next()?).ok()?;
    container.latest_termination()?.at?.checked_sub(back_off - SignedDuration::from_secs(10)).ok()
}

/// What has gone wrong with it since then, and when.
fn trouble(pod: &Pod, since: Timestamp, now: Timestamp) -> Option<(Timestamp, String)> {
    let crashed = crashes(pod).filter(|at| *at >= since).max();
    if pod.ready {
        // A pod that has just moved here may need a second try.
        let allowed = u32::from(pod.meta.created >= since);
        let at = crashed.filter(|_| pod.restarts() > allowed)?;
        return Some((at, format!("pod {} restarted", pod.meta.key)));
    }
    let health = PodHealth::of(pod, &[], now, SignedDuration::MAX);
    let has_started = |container: &Container| {
        matches!(container.state, ContainerState::Running { .. } | ContainerState::Terminated(_))
    };
    // It may have waited a long time for a node.
    let is_stuck = pod.phase == PodPhase::Pending
        && !pod.containers.iter().any(has_started)
        && pod.start_time.is_some_and(|since| now.duration_since(since) > SLOWEST_START);
    let state =
        health.reason?.replacen(&format!("pod {}", pod.meta.name()), &format!("pod {}", pod.meta.key), 1);
    let at = crashed.or(pod.ready_changed).unwrap_or(pod.meta.created);
    (is_stuck || matches!(health.health, Health::Failing | Health::Unready))
        .then(|| (at, text::shortened(&state, 160)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Termination,
        rollout::fixtures::{at, meta},
    };

    fn with(state: ContainerState, crashed: Option<i64>) -> Pod {
        let end =
            |second| Termination { exit_code: 1, at: Some(at(second)), ..Termination::default() }.into();
        let container = Container { state, last_termination: crashed.map(end), ..Container::default() };
        Pod { meta: meta("other"), containers: vec![container], ..Pod::default() }
    }

    fn waiting(reason: &str, message: &str) -> ContainerState {
        ContainerState::Waiting { reason: reason.into(), message: message.into() }
    }

    #[test]
    fn a_long_back_off_shows_that_the_crash_loop_is_older_than_the_canary() {
        let was_looping = |back_off: &str| {
            let state =
                waiting("CrashLoopBackOff", &format!("back-off {back_off} restarting failed container"));
            was_in_trouble(&Pod { ready_changed: Some(at(1030)), ..with(state, Some(1030)) }, at(1000))
        };
        assert_eq!(["10s", "20s", "5m0s"].map(was_looping), [false, false, true]);
    }

    #[test]
    fn a_pod_is_stuck_by_the_time_since_it_came_to_the_node() {
        let is_stuck = |came| {
            let pod = Pod { start_time: Some(at(came)), ..with(waiting("ContainerCreating", ""), None) };
            trouble(&Pod { node: Some("a".into()), ..pod }, at(0), at(1000)).is_some()
        };
        assert_eq!([990, 800].map(is_stuck), [false, true]);
    }
}
