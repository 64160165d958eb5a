//! Small healthy objects for tests to spoil.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{
    Addressing, DEFAULT_SOAK, Health, Profile, Record, RevisionState, Rollout, Subject, Successor, Target,
    Unit, Words, Workload,
};
use crate::model::{
    Budget, Container, ContainerState, IntOrPercent, Key, Meta, Pod, PodPhase, Resource, Selector, Threshold,
};

pub static PROFILE: Profile = Profile {
    name: "DaemonSet",
    aliases: &["ds"],
    addressing: Addressing::Name,
    noun: "node",
    columns: &[],
    width: IntOrPercent::Percent(10),
    ready_within: SignedDuration::from_mins(10),
    successor: Successor::SameName,
    abilities: &[],
    words: Words::WORKLOAD,
};

/// That many seconds after everything was created.
pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

pub fn meta(name: &str) -> Meta {
    let uid = format!("uid-{name}").as_str().into();
    Meta { key: Key::new("default", name), uid, created: at(0), ..Meta::default() }
}

pub fn pod(name: &str) -> Pod {
    let state = ContainerState::Running { since: Some(at(0)) };
    Pod {
        meta: meta(name),
        phase: PodPhase::Running,
        ready: true,
        ready_changed: Some(at(0)),
        containers: vec![Container { name: "main".into(), ready: true, state, ..Container::default() }],
        ..Pod::default()
    }
}

/// Covers the whole namespace, whose pods are all healthy.
pub fn budget(min_available: i64, pods: i64) -> Budget {
    Budget {
        meta: meta("budget"),
        selector: Some(Selector::default()),
        threshold: Some(Threshold::MinAvailable(IntOrPercent::Count(min_available.try_into().unwrap()))),
        disruptions_allowed: pods - min_available,
        current_healthy: pods,
        desired_healthy: min_available,
        expected_pods: pods,
        ..Budget::default()
    }
}

pub fn unit(name: &str, generation: RevisionState) -> Unit {
    Unit {
        id: meta(name).uid,
        generation,
        revision: generation.to_string().into(),
        health: Health::Ready,
        ready_since: Some(at(0)),
        ready_reported: Some(at(0)),
        pods: vec![Arc::new(pod(name))],
        ..Unit::named(name)
    }
}

/// A rollout that rollgate has started.
pub fn gated(units: Vec<Unit>) -> Rollout {
    let target = Target::new(&PROFILE, "default", "agent");
    let subject = Subject::Workload(Workload::new(Arc::default(), Vec::new()));
    let mut rollout = Rollout::new(&target, Resource::PODS, subject, "uid-agent".into(), "new".into());
    rollout.record = Some(Record { soak: DEFAULT_SOAK, ..Record::new(rollout.uid.clone(), "op", at(0)) });
    rollout.total = units.len();
    rollout.units = units;
    rollout
}
