//! A later step, as the earlier ones will have left its cluster: the versions that it will meet, and its time.

use jiff::SignedDuration;

use super::Leg;
use crate::{
    kinds,
    model::{ClusterRef, Node, Reader, Resource, Scrutiny, WatchKey, version::minor_of},
    plan,
    playbook::reading::server_version,
    rollout::{Ability, Code, DEFAULT_SOAK, Finding, Rollout, Target},
    safety::{skew::ApiServers, window},
};

/// What would stand in the way of a control plane's step.
pub fn review_control_plane(reader: &Reader, leg: Leg) -> Vec<Finding> {
    let version = leg.step.change.version.as_deref().unwrap_or_default();
    let now = server_version(reader).ok().as_deref().and_then(minor_of);
    let Some((wanted, before)) = minor_of(version).zip(now.max(control_plane_before(reader, leg))) else {
        return Vec::new();
    };
    let objection = ApiServers::at(before)
        .review_step(wanted)
        .or((wanted < before).then(|| format!("behind the API server at 1.{before}, which cannot go back")));
    if let Some(objection) = objection {
        return vec![Finding::block(Code::VersionSkew, format!("{version} is {objection}"))];
    }
    let mut findings = ApiServers::at(wanted).review_kubelets(nodes_before(reader, leg, "").iter());
    if wanted > before {
        findings.extend(plan::review_removed_apis(reader, &ClusterRef::Current, wanted));
    }
    findings
}

/// Takes out of a step's findings, made today, the skew that an earlier step will have mended.
pub fn amend(reader: &Reader, leg: Leg, findings: &mut Vec<Finding>) {
    let (Some(version), Some(minor)) = (&leg.step.change.version, control_plane_before(reader, leg)) else {
        return;
    };
    let is_of_versions =
        |finding: &Finding| matches!(finding.code, Code::VersionSkew | Code::ControlPlaneUnstable);
    if !leg.step.target.kind.can(Ability::Exec) {
        return findings.retain(|finding| !is_of_versions(finding) || minor_of(version) > Some(minor));
    }
    let servers =
        ApiServers::at(server_version(reader).ok().as_deref().and_then(minor_of).unwrap_or(minor).max(minor));
    findings.retain(|finding| !is_of_versions(finding));
    let nodes = nodes_before(reader, leg, &leg.step.target.key.name);
    findings.extend(nodes.iter().find_map(|node| servers.review_upgrade(node, version)));
}

fn pool<'a>(reader: &Reader<'a>, selector: &str) -> crate::model::Objects<'a, Node> {
    reader.list(WatchKey::all(Resource::NODES).labelled(selector)).unwrap_or_default()
}

/// The minor that earlier steps take the control plane to, if any does.
fn control_plane_before(reader: &Reader, leg: Leg) -> Option<u32> {
    let moves_it = |step: &&super::Step| match step.target.kind {
        kind if kind.can(Ability::Exec) => {
            pool(reader, &step.target.key.name).iter().any(|node| node.is_control_plane())
        }
        kind => step.is_control_plane() || kind.name == kinds::KUBEADM_CONTROL_PLANE.profile().name,
    };
    leg.playbook.steps[..leg.step_index]
        .iter()
        .filter(moves_it)
        .filter_map(|step| minor_of(step.change.version.as_deref()?))
        .max()
}

/// The nodes that the selector matches, each at the version that the last earlier step gives it.
fn nodes_before(reader: &Reader, leg: Leg, selector: &str) -> Vec<Node> {
    let mut nodes: Vec<_> = pool(reader, selector).iter().map(|node| Node::clone(node)).collect();
    for step in leg.playbook.steps[..leg.step_index].iter().filter(|step| step.target.kind.can(Ability::Exec))
    {
        let (Some(version), upgraded) = (&step.change.version, pool(reader, &step.target.key.name)) else {
            continue;
        };
        for node in nodes.iter_mut().filter(|node| upgraded.get("", node.meta.name()).is_some()) {
            node.kubelet_version = version.into();
        }
    }
    nodes
}

/// How long some legs take, with no time for people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    /// Soaks, pauses, and units at the pace at which they last started.
    pub known: SignedDuration,
    /// How many commands or units come one after the other, of whose time the cluster knows nothing.
    pub unmeasured: usize,
}

impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            known: all.known.saturating_add(part.known),
            unmeasured: all.unmeasured + part.unmeasured,
        })
    }
}

/// `new` is how many of its units have the change already.
pub fn estimate(reader: &Reader, leg: Leg, target: &Target, new: usize, options: &plan::Options) -> Estimate {
    if leg.step.is_awaited() {
        return Estimate { unmeasured: 1, ..Estimate::default() };
    }
    let rollouts = reader.with_scrutiny(Scrutiny::Skipped, || match kinds::release::is_release(target) {
        true => kinds::release::members(reader, target, &[]).unwrap_or_default(),
        false => Vec::from_iter(kinds::of(target).read(reader, target).ok()),
    });
    let one = |rollout: &Rollout| {
        let left = rollout.total.saturating_sub(if rollouts.len() == 1 { new } else { 0 });
        let width =
            options.width.or(options.default_width).unwrap_or(rollout.width()).of(rollout.total).max(1);
        let has_soaked = rollout.record.is_some() && rollout.canary.has_soaked() || left == 0;
        let soak = options.soak.or(options.default_soak).unwrap_or(DEFAULT_SOAK).max(rollout.min_ready);
        let (soak, waves) = if has_soaked {
            (SignedDuration::ZERO, left.div_ceil(width))
        } else {
            (soak, 1 + (left - 1).div_ceil(width))
        };
        let judging = options.analysis.as_ref().map(|analysis| analysis.time_to_judge()).unwrap_or_default();
        let pause = options.settle.unwrap_or_default().max(rollout.min_ready).max(judging);
        let pace = window::pace(rollout);
        Estimate {
            known: soak.saturating_add(window::estimate(
                waves,
                1,
                pace.unwrap_or_default().saturating_add(pause),
            )),
            unmeasured: if pace.is_none() { waves } else { 0 },
        }
    };
    rollouts.iter().map(one).sum()
}
