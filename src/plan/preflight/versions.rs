//! The version skew as it is or as it will be, and the APIs that the next version removes.

use super::{Preflight, removed_apis};
use crate::{
    model::{Node, Pod, Reader, Resource, WatchKey, version::minor_of},
    rollout::{Ability, Code, Finding, Rollout},
    safety::skew::ApiServers,
};

/// A kind has checked a version that was given with its target.
pub fn review(
    reader: &Reader,
    rollout: &Rollout,
    request: &Preflight,
    version: Option<&str>,
) -> Vec<Finding> {
    if !rollout.profile().can(Ability::VacatesNodes) {
        return Vec::new();
    }
    let now = match ApiServers::read(reader, &rollout.side) {
        Ok(servers) => servers,
        Err(unknown) => return vec![unknown],
    };
    let nodes = || rollout.units.iter().filter_map(|unit| unit.node.as_deref());
    let wanted = version.and_then(minor_of);
    let moves_control_plane = request.target.is_none() || nodes().any(Node::is_control_plane);
    let next = wanted.unwrap_or(now.oldest.saturating_add(1));
    let mut findings = if moves_control_plane && next > now.oldest {
        removed_apis::review(reader, &rollout.side, next)
    } else {
        Vec::new()
    };

    let servers = match (&request.target, wanted) {
        (Some(_), Some(_)) => return findings,
        (_, None) => now,
        (None, Some(minor)) => {
            ApiServers::at(minor.clamp(now.newest, now.newest.max(now.oldest.saturating_add(1))))
        }
    };
    let first = nodes().find(|node| node.is_control_plane()).or(nodes().next());
    if let Some(((version, minor), node)) = version.zip(wanted).zip(first) {
        let too_far = now.review_step(minor).map(|objection| {
            Finding::block(Code::VersionSkew, format!("{version} is {objection}"))
                .about("Node", &node.meta.key)
        });
        findings.extend(too_far.or_else(|| servers.review_upgrade(node, version)));
    }
    findings.extend(servers.review_kubelets(nodes()));
    if request.target.is_none() {
        findings.extend(
            servers.review_proxies(&reader.list::<Pod>(WatchKey::all(Resource::PODS)).unwrap_or_default()),
        );
    }
    findings
}
