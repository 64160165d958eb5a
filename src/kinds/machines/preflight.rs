//! Cluster API checks whether it may create a Machine only once the old one is gone. These are the same
//! checks, made while the old one can still be kept.

use std::sync::Arc;

use serde_json::Value;

use super::api::{self, Api};
use crate::{
    kinds::{Review, Verb},
    model::{DynamicObject, Name, Reader, WatchKey, text, version::version_numbers},
    rollout::{Code, Finding, Gate, Rollout, Unit},
};

const SKIPPED_CHECKS: &str = "machineset.cluster.x-k8s.io/skip-preflight-checks";
const UPGRADE_STEP: &str = "topology.internal.cluster.x-k8s.io/upgrade-step";
const TOPOLOGY_OWNED: &str = "topology.cluster.x-k8s.io/owned";
const HOOKS: [&str; 2] =
    ["pre-drain.delete.hook.machine.cluster.x-k8s.io", "pre-terminate.delete.hook.machine.cluster.x-k8s.io"];

pub fn check(reader: &Reader, rollout: &Rollout, units: &[&Unit], template: &Value) -> Vec<Finding> {
    let mut findings = pauses(reader, rollout, units);
    if let Err(cause) = api::beside(reader, rollout, Api::of(rollout).clusters()) {
        let message = format!("cannot tell whether the Cluster is paused: {cause}");
        findings.push(Finding::block(Code::MissingRight, message));
    }
    findings.extend(skew(reader, rollout, template));
    findings.extend(drain_overrides(rollout, units));
    findings.extend(super::drain_rules::unreadable(reader, rollout, units));
    findings
}

/// A delete under any of these hangs or is never made up for, and cannot be taken back.
pub fn pauses(reader: &Reader, rollout: &Rollout, units: &[&Unit]) -> Vec<Finding> {
    let sets = api::beside(reader, rollout, Api::of(rollout).sets()).unwrap_or_default();
    let sets =
        sets.iter().filter(|set| set.meta.controller.as_ref().is_some_and(|owner| owner.uid == rollout.uid));
    let objects = (api::cluster(reader, rollout).map(|it| ("Cluster", it)).into_iter())
        .chain(rollout.object().map(|it| ("MachineDeployment", it)))
        .chain(sets.map(|it| ("MachineSet", it)))
        .chain(units.iter().filter_map(|unit| Some(("Machine", unit.machine.as_ref()?))));
    let paused = |(kind, object): (&str, &Arc<DynamicObject>)| {
        let by = if object.meta.annotations.has("cluster.x-k8s.io/paused") {
            "the annotation cluster.x-k8s.io/paused"
        } else {
            object.flag("/spec/paused").then_some("spec.paused")?
        };
        let message = format!(
            "{kind} {} is paused by {by}, so a deleted Machine would not be replaced; resume it first",
            object.meta.name()
        );
        Some(Finding::block(Code::Paused, message))
    };
    objects.filter_map(paused).collect()
}

pub fn cluster_class(rollout: &Rollout, review: &Review) -> Option<Finding> {
    rollout.object().filter(|object| object.meta.labels.has(TOPOLOGY_OWNED))?;
    let cluster = api::cluster_name(rollout);
    let message = if review.changes_template || review.verb == Verb::Abort {
        format!(
            "a ClusterClass manages this template; change spec.topology in Cluster {cluster}, then pick Machines here"
        )
    } else if rollout.gate == Gate::Open {
        format!(
            "a ClusterClass would undo the gate; set rollout.strategy.type to OnDelete in Cluster {cluster}, under \
             spec.topology.workers.machineDeployments"
        )
    } else {
        return None;
    };
    Some(Finding::block(Code::ClusterClass, message))
}

/// A ClusterClass gives its groups a new version one after the other.
pub fn awaited_version(reader: &Reader, api: &Api, object: &DynamicObject) -> Option<String> {
    object.meta.labels.get(TOPOLOGY_OWNED)?;
    let clusters = reader.list::<DynamicObject>(WatchKey::within(api.clusters(), object.meta.namespace()));
    let cluster = clusters.ok()?.get(object.meta.namespace(), object.text("/spec/clusterName")?)?;
    let wanted = cluster
        .text("/spec/topology/version")
        .filter(|it| Some(*it) != object.text("/spec/template/spec/version"))?;
    Some(format!(
        "Cluster {} is on its way to {}, and this group waits its turn",
        cluster.meta.name(),
        text::printable(wanted)
    ))
}

struct ControlPlane {
    version: Name,
    /// The oldest version that any of its members runs.
    running: Option<Name>,
}

fn control_plane(
    reader: &Reader,
    rollout: &Rollout,
    cluster: &DynamicObject,
) -> Result<Option<ControlPlane>, String> {
    let reference = cluster.at("/spec/controlPlaneRef");
    let Some((resource, name)) = api::referent(reference) else { return Ok(None) };
    let planes = api::beside(reader, rollout, resource).ok();
    let Some(object) = planes.and_then(|planes| planes.get(cluster.meta.namespace(), name)) else {
        return Err(format!("{} {name}", resource.kind));
    };
    let running = object.text("/status/version").map(Name::from);
    Ok(object.text("/spec/version").map(|version| ControlPlane { version: version.into(), running }))
}

pub fn skew(reader: &Reader, rollout: &Rollout, template: &Value) -> Option<Finding> {
    let cluster = api::cluster(reader, rollout)?;
    let ControlPlane { version: theirs, running } = match control_plane(reader, rollout, cluster) {
        Ok(found) => found?,
        Err(what) => {
            let message =
                format!("the control plane, {what}, cannot be read, so a version skew cannot be ruled out");
            return Some(Finding::confirm(Code::VersionSkew, message));
        }
    };
    let by_bootstrap = || {
        let (resource, name) = api::referent(&template["bootstrap"]["configRef"])?;
        api::beside(reader, rollout, resource)
            .ok()?
            .get(cluster.meta.namespace(), name)?
            .meta
            .annotations
            .get(SKIPPED_CHECKS)
    };
    let own = rollout.object()?.meta.annotations.get(SKIPPED_CHECKS).filter(|list| !list.is_empty());
    let skipped = own.or_else(by_bootstrap).unwrap_or_default();
    let applies = |check: &str| !skipped.split(',').any(|name| [check, "All"].contains(&name.trim()));
    let topology = cluster.text("/spec/topology/version");
    let upgrading = running.is_none_or(|running| version_numbers(&running) < version_numbers(&theirs));
    // An upgrade over several minors stops at each, until the workers have caught up.
    let goal = cluster
        .meta
        .annotations
        .get(UPGRADE_STEP)
        .filter(|step| !step.is_empty() && topology.is_some())
        .or(topology);
    let is_pending = topology.is_some_and(|last| last != theirs) && goal != Some(&theirs);
    if applies("ControlPlaneIsStable") && (upgrading || is_pending) {
        let message = format!(
            "the control plane is still on its way to {}, and no Machine is created until then",
            goal.unwrap_or(&theirs)
        );
        return Some(Finding::block(Code::ControlPlaneUnstable, message));
    }
    let ours = template["version"].as_str()?;
    let (minor, their_minor) = (version_numbers(ours)[1], version_numbers(&theirs)[1]);
    let kubeadm = template["bootstrap"]["configRef"]["kind"] == "KubeadmConfigTemplate";
    let checks = [
        ("KubernetesVersionSkew", minor > their_minor || minor.saturating_add(3) < their_minor),
        ("KubeadmVersionSkew", kubeadm && minor != their_minor),
        ("ControlPlaneVersionSkew", topology.is_some() && ours != theirs),
    ];
    let (check, _) = checks.into_iter().find(|(check, fails)| *fails && applies(check))?;
    let message = format!(
        "the control plane is at {theirs}, so Cluster API's {check} check would not let a Machine be created at \
         {ours}; choose a version that it allows"
    );
    Some(Finding::block(Code::VersionSkew, message))
}

fn drain_overrides(rollout: &Rollout, units: &[&Unit]) -> Vec<Finding> {
    let timeout = Api::of(rollout).drain_timeout;
    let those = |test: &dyn Fn(&DynamicObject) -> bool| {
        let machines = units.iter().filter_map(|unit| unit.machine.as_ref());
        Some(text::names(machines.filter(|machine| test(machine)).map(|machine| machine.meta.name())))
            .filter(|names| !names.is_empty())
    };
    let times_out = those(&|machine| {
        !machine.at(timeout).is_null() && machine.at(timeout) != 0 && machine.at(timeout) != "0s"
    });
    let undrained =
        those(&|machine| machine.meta.annotations.has("machine.cluster.x-k8s.io/exclude-node-draining"));
    let hooks = units
        .iter()
        .filter_map(|unit| unit.machine.as_ref())
        .flat_map(|machine| machine.meta.annotations.iter());
    let hooks: std::collections::BTreeSet<_> =
        hooks.map(|(key, _)| key).filter(|key| HOOKS.iter().any(|hook| key.starts_with(hook))).collect();
    let findings = [
        times_out.map(|names| {
            Finding::confirm(
                Code::DrainOverride,
                format!("{names} has a drain timeout, after which its pods die whatever their PDBs say"),
            )
        }),
        undrained.map(|names| {
            Finding::confirm(
                Code::DrainOverride,
                format!("{names} has exclude-node-draining, so its pods die whatever their PDBs say"),
            )
        }),
        (!hooks.is_empty()).then(|| {
            Finding::note(
                Code::DeletionHook,
                format!("the deletion waits until its owner removes the hook {}", text::names(hooks)),
            )
        }),
    ];
    findings.into_iter().flatten().collect()
}
