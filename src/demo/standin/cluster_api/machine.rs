//! A Machine gets a Node of its own name, and reports on it.

use serde_json::{Map, Value, json};

use super::deletion::{self, Stage};
use super::{CLUSTER_NAME, CONTROL_PLANE, Options, STALE_KUBELET, deployment};
use crate::demo::object::{Json, Object};
use crate::demo::pass::Pass;
use crate::demo::resource::NODES;
use crate::demo::standin::node::{self, ZONE};

const OUTDATED: &str = "node.cluster.x-k8s.io/outdated-revision";

pub fn reconcile(pass: &mut Pass, options: &Options, machine: &Object) {
    let node = pass.world.get(NODES, "", machine.name());
    let set = pass.world.owner_of(machine);
    let owners = set.and_then(|set| pass.world.owner_of(set)).zip(set);
    let current = owners.is_none_or(|(deployment, set)| deployment::is_current(pass, deployment, set));
    let stage = machine.is_terminating().then(|| deletion::advance(pass, options, machine, node));
    match node {
        _ if stage.is_some() => {}
        None if machine["status"]["nodeRef"].is_null() => provision(pass, options, machine, current),
        Some(node) if owners.is_some() => {
            let mut taints = node["spec"]["taints"].items().to_vec();
            taints.retain(|taint| taint["key"] != OUTDATED);
            taints.extend((!current).then(|| json!({"key": OUTDATED, "effect": "PreferNoSchedule"})));
            pass.amend(node, json!({"spec": {"taints": (!taints.is_empty()).then_some(taints)}}));
        }
        _ => {}
    }

    let phase = match (&stage, node) {
        (Some(_), _) => "Deleting",
        (None, Some(_)) => "Running",
        (None, None) => "Provisioning",
    };
    let mut status = json!({"observedGeneration": machine.generation(), "phase": phase});
    if let Some(node) = node {
        status["nodeRef"] = json!({"name": node.name()});
        status["nodeInfo"] = json!({"kubeletVersion": node["status"]["nodeInfo"]["kubeletVersion"]});
    }
    let conditions = json!({"conditions": conditions(pass, machine, node, current, stage)});
    pass.report(machine, options.version.status(&status, conditions));
}

fn conditions(
    pass: &Pass,
    machine: &Object,
    node: Option<&Object>,
    current: bool,
    stage: Option<Stage>,
) -> Value {
    let kubelet = node.map(|node| &node["status"]["nodeInfo"]["kubeletVersion"]);
    let condition = |kind, holds, reason: &str, message: &str| {
        let words = json!({"reason": reason, "message": message, "observedGeneration": machine.generation()});
        pass.condition(machine, kind, holds).merged(&words)
    };
    let trouble = match node {
        _ if stage.is_some() => Some("* Deleting: Machine deletion in progress"),
        None => Some("* NodeHealthy: Waiting for a Node with spec.providerID to exist"),
        Some(node) if !node.is_ready() => Some("* NodeHealthy: Node is not ready"),
        Some(_) => None,
    };
    let health = |kind: &'static str| match trouble {
        None => condition(kind, true, kind, ""),
        Some(message) => condition(kind, false, &format!("Not{kind}"), message),
    };
    let up_to_date = match kubelet {
        _ if !current => condition("UpToDate", false, "NotUpToDate", "* The Machine's template has changed"),
        Some(kubelet) if *kubelet != machine["spec"]["version"] => {
            condition("UpToDate", false, "Updating", "")
        }
        _ => condition("UpToDate", true, "UpToDate", ""),
    };
    let deleting = match &stage {
        Some(stage) => condition("Deleting", true, stage.reason, &stage.message),
        None => condition("Deleting", false, "NotDeleting", ""),
    };
    json!([health("Available"), health("Ready"), up_to_date, deleting])
}

fn provision(pass: &mut Pass, options: &Options, machine: &Object, current: bool) {
    let spec = pass.world.owner_of(machine).map_or(&machine["spec"], |set| &set["spec"]["template"]["spec"]);
    let template = spec["infrastructureRef"]["name"].text();
    if template.contains("broken") {
        if current && options.startup_limit.is_some_and(|limit| pass.waited(machine, "starting", limit)) {
            pass.delete(machine);
        }
    } else if !pass.amend(machine, json!({"spec": {"providerID": node::provider_id(machine.name())}}))
        && pass.waited(machine, "starting", options.provision)
    {
        let kubelet =
            if template.contains("stale") { STALE_KUBELET } else { machine["spec"]["version"].text() };
        pass.create(node::ready(machine.name(), kubelet, pass.now, &node_settings(machine)));
    }
}

fn node_settings(machine: &Object) -> Value {
    let plain =
        machine.labels().entries().filter(|(key, _)| !key.contains('/') && *key != "machine-template-hash");
    let mut labels: Map<_, _> = plain.map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.insert(ZONE.into(), machine["spec"]["failureDomain"].clone());
    let mut spec = json!({});
    if machine.labels()[CONTROL_PLANE].is_string() {
        let role = "node-role.kubernetes.io/control-plane";
        labels.insert(role.into(), "".into());
        spec["taints"] = json!([{"key": role, "effect": "NoSchedule"}]);
    }
    let annotations = json!({
        CLUSTER_NAME: machine["spec"]["clusterName"],
        "cluster.x-k8s.io/cluster-namespace": machine.namespace(),
        "cluster.x-k8s.io/machine": machine.name(),
    });
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
}
