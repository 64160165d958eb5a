//! A schedule as a story: what people and rollgate did, and what became of the pods and Machines.

use std::fmt::Write;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    api::Call,
    census::{NODE_MARK, RECORD, is_cordoned},
    cluster::{Actor, Change, Cluster, EPOCH},
    workload::version_of,
};
use crate::demo::embedded::{Json, LEASES, MACHINES, NODES, Object, PODS};

#[derive(Default)]
pub struct Transcript(Vec<Line>);

struct Line {
    /// How long the cluster's log was.
    position: usize,
    at: Timestamp,
    who: &'static str,
    what: String,
}

impl Transcript {
    pub fn note(&mut self, cluster: &Cluster, who: &'static str, what: impl Into<String>) {
        self.0.push(Line { position: cluster.log.len(), at: cluster.now(), who, what: what.into() });
    }

    /// `users` holds each process's user, by its number.
    pub fn render(&self, cluster: &Cluster, users: &[&'static str]) -> String {
        let mut text = String::new();
        let mut line = |at: Timestamp, who: &str, what: &str| {
            writeln!(text, "{:6.1}s  {who:<6} {what}", at.duration_since(EPOCH).as_secs_f64()).unwrap();
        };
        let mut told = self.0.first().map_or(0, |first| first.position);
        for note in &self.0 {
            for change in &cluster.log[told..note.position] {
                match change.by {
                    Actor::Rollgate(number) => {
                        written(change).inspect(|what| line(change.at, users[number], what))
                    }
                    Actor::Controller(_) => befallen(change).inspect(|what| line(change.at, "", what)),
                    Actor::Outsider | Actor::Exec => None,
                };
            }
            told = note.position;
            line(note.at, note.who, &note.what);
        }
        text
    }
}

pub fn describe(call: &Call) -> String {
    match call {
        Call::Patch { target, .. } => format!("the patch of {}", target.name),
        Call::Evict { pod, .. } => format!("the eviction of {}", pod.name),
        Call::Delete { target, .. } => format!("the deletion of {}", target.name),
        Call::Exec { node } => format!("--exec on {node}"),
        Call::Check => "--check".into(),
    }
}

fn unit(object: &Object) -> String {
    let node = if object.owner()["kind"] == "DaemonSet" {
        format!(" on {}", object.node_name())
    } else {
        String::new()
    };
    format!("{}{node} ({})", object.name(), version_of(object))
}

fn befallen(change: &Change) -> Option<String> {
    let what = match () {
        () if ![PODS, MACHINES].contains(&change.after.resource) => return None,
        () if change.begins_deletion() => "is removed",
        () if change.before.is_none() => "is created",
        () if change.gains_health() => "is ready",
        () if change.loses_health() => "is no longer ready",
        () => return None,
    };
    Some(format!("  {} {what}", unit(&change.after)))
}

fn written(change: &Change) -> Option<String> {
    let (before, after) = (change.before.as_ref()?, &change.after);
    if after.resource == LEASES {
        return None;
    }
    if change.begins_deletion() {
        return Some(format!("removes {}", unit(after)));
    }
    let mut parts = Vec::new();
    if after.resource == NODES && is_cordoned(before) != is_cordoned(after) {
        parts.push(if is_cordoned(after) { "cordoned" } else { "uncordoned" }.to_owned());
    } else {
        settings("", &before["spec"], &after["spec"], &mut parts);
    }
    for (key, name) in [(RECORD, "record"), (NODE_MARK, "mark")] {
        let (was, is) = (stage(before, key), stage(after, key));
        if was != is {
            parts.push(format!("{name} {is}"));
        }
    }
    (!parts.is_empty()).then(|| format!("patches {}: {}", after.name(), parts.join(", ")))
}

fn stage(object: &Object, annotation: &str) -> String {
    let value: Value = serde_json::from_str(object.annotations()[annotation].text()).unwrap_or_default();
    let stage = if value["held"].is_null() { value["stage"].as_str() } else { Some("held") };
    stage.unwrap_or("removed").to_owned()
}

/// Each field that differs, by its own name alone.
fn settings(field: &str, before: &Value, after: &Value, parts: &mut Vec<String>) {
    if before == after {
        return;
    }
    if !version_of(after).is_empty() {
        parts.push(format!("template {}", version_of(after)));
    } else if after.is_object() {
        let dropped = before.entries().filter(|(key, _)| after.get(key).is_none());
        after.entries().chain(dropped).for_each(|(key, _)| settings(key, &before[key], &after[key], parts));
    } else {
        parts.push(format!("{field}={}", after.to_string().trim_matches('"')));
    }
}
