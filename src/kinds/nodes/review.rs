//! What the operator should know before some of a pool's nodes are upgraded.

use super::evicting_all;
use crate::{
    kinds::{Review, Verb, shared::hosts},
    model::{Node, Reader, Resource, WatchKey, text, version::minor_of},
    rollout::{Code, Finding, NodeSoftware, Rollout, Unit},
    safety::{Capacity, skew::ApiServers},
};

pub fn review(reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
    if rollout.record.is_none() && review.verb != Verb::Start {
        return vec![Finding::block(Code::NoCanary, "no upgrade of this pool has begun; `start` begins one")];
    }
    if review.verb == Verb::Hold {
        return Vec::new();
    }
    let mut findings = Vec::from_iter(rollout.overlap().cloned());
    if !review.units.is_empty() {
        let target = NodeSoftware::parse(review.template["version"].as_str().unwrap_or_default());
        findings.extend(skew(reader, rollout, review.units, &target));
        findings.extend(hosts::review(reader, rollout, evicting_all(reader), review));
        findings.extend(surge_dropped(rollout, review));
        let message =
            "rollgate cannot take a node back: `abort` only gives up, and those that are upgraded stay so";
        findings.extend((review.verb == Verb::Start).then(|| Finding::note(Code::OneWay, message)));
    }
    let is_cordoned = |unit: &&&Unit| !unit.moving && unit.node.as_ref().is_some_and(|node| node.cordoned);
    let kept = text::names(review.units.iter().filter(is_cordoned).map(|unit| &unit.name));
    if !kept.is_empty() {
        findings.push(Finding::note(
            Code::Cordoned,
            format!("{kept} is cordoned already, and stays so afterwards"),
        ));
    }
    if !review.has_exec {
        let message = match review.capacity {
            Capacity::AsItIs => {
                "with no --exec, each drained node waits for you to upgrade it, or replace it"
            }
            Capacity::AddedFirst => "with no --exec, each drained node waits for you to remove it",
        };
        findings.push(Finding::note(Code::ManualUpgrade, message));
    }
    findings
}

/// A control-plane node that moves on a minor must not leave any other kubelet too far behind.
pub fn skew(reader: &Reader, rollout: &Rollout, units: &[&Unit], target: &NodeSoftware) -> Vec<Finding> {
    let Some(version) = &target.kubelet else { return Vec::new() };
    let servers = match ApiServers::read(reader, &rollout.side) {
        Ok(servers) => servers,
        Err(unknown) => return vec![unknown],
    };
    let nodes = || units.iter().filter_map(|unit| unit.node.as_deref());
    let mut findings: Vec<_> = nodes().filter_map(|node| servers.review_upgrade(node, version)).collect();
    let leads =
        minor_of(version).filter(|minor| *minor > servers.newest && nodes().any(Node::is_control_plane));
    if let Some(minor) = leads.filter(|_| findings.is_empty()) {
        let all = reader.list::<Node>(WatchKey::all(Resource::NODES)).unwrap_or_default();
        let workers = all.iter().map(AsRef::as_ref).filter(|node| !node.is_control_plane());
        findings.extend(ApiServers::at(minor).review_kubelets(workers));
    }
    findings
}

fn surge_dropped(rollout: &Rollout, review: &Review) -> Option<Finding> {
    let is_dropped = rollout.record.as_ref()?.surges && review.capacity == Capacity::AsItIs;
    let message = "this upgrade has used --surge, and without it each node is drained before any is added; give it again";
    is_dropped.then(|| Finding::confirm(Code::SafeguardDropped, message))
}
