//! Machines, joined with their Nodes from the workload cluster.

use std::sync::Arc;

use jiff::SignedDuration;

use super::api::{self, Api};
use crate::{
    kinds::{
        Unavailable,
        shared::{
            hosts::{self, NodeJudge, NodePods},
            workload,
        },
    },
    model::{
        ClusterRef, Condition, DynamicObject, Key, Listing, Node, Reader, Resource, Unknown, WatchKey, text,
        version::is_version,
    },
    rollout::{Code, Finding, Health, Revision, RevisionState, Rollout, Stage, Unit},
};

const REVISION: &str = "machinedeployment.clusters.x-k8s.io/revision";

pub fn read(
    reader: &Reader,
    rollout: &mut Rollout,
    object: &DynamicObject,
    earlier: Option<Rollout>,
) -> Result<(), Unavailable> {
    let api = Api::of(rollout);
    let (sets, machines) =
        (api::beside(reader, rollout, api.sets()), api::beside(reader, rollout, api.machines()));
    let (sets, machines) = (sets?, machines?);
    let sets: Vec<_> = sets.iter().filter(|set| set.meta.is_controlled_by(&object.meta)).collect();
    let number = |set: &DynamicObject| {
        set.meta.annotations.get(REVISION).and_then(|text| text.parse().ok()).unwrap_or(0)
    };
    let revision = |set: &&Arc<DynamicObject>| {
        let template = api.layout.fields_of(set.at(api.layout.base));
        Revision { created: Some(set.meta.created), ..Revision::of(set.meta.name(), number(set), &template) }
    };
    rollout.revisions = sets.iter().map(revision).collect();
    let wanted = Revision::of("pending", 0, &api.layout.fields_of(object.at(api.layout.base)));
    // The hash label has a random suffix, so the revision number decides. A paused rollout makes no new set.
    let newest = sets.iter().zip(&rollout.revisions).max_by_key(|(set, _)| number(set));
    let current =
        newest.filter(|(_, revision)| revision.fingerprint == wanted.fingerprint).map(|(set, _)| *set);
    match current {
        Some(set) => workload::set_target(rollout, set.meta.name()),
        None if object.flag("/spec/paused") => rollout.revisions.push(Revision { is_target: true, ..wanted }),
        None => rollout.observed = false,
    }

    let owned = |machine: &'_ Arc<DynamicObject>| {
        sets.iter().copied().find(|set| machine.meta.is_controlled_by(&set.meta))
    };
    let machines: Vec<_> = machines.iter().filter_map(|machine| Some((machine, owned(machine)?))).collect();
    let Some(side) = side(reader, rollout, &Vec::from_iter(machines.iter().map(|(machine, _)| *machine)))
    else {
        return Ok(());
    };
    rollout.side = side;
    let nodes = reader.list::<Node>(WatchKey::all(Resource::NODES).on(&rollout.side));
    if let Err(cause) = nodes {
        let message = format!("the workload cluster cannot be read: {cause}");
        rollout.findings.push(Finding::note(Code::NodesUnknown, message));
    }
    let mut node_pods = NodePods::read(reader, &rollout.side, earlier);
    let unit = |(machine, set): &(&Arc<DynamicObject>, &Arc<DynamicObject>)| {
        let mut unit = Unit {
            id: machine.meta.uid.clone(),
            revision: set.meta.name().clone(),
            system_pods: Some(Vec::new()),
            ..Unit::named(machine.meta.name().clone())
        };
        unit.generation = if current.is_some_and(|new| Arc::ptr_eq(new, set)) {
            RevisionState::New
        } else {
            RevisionState::Old
        };
        describe(&mut unit, machine, &nodes, reader, api, rollout.ready_within());
        node_pods.attach(&mut unit);
        unit
    };
    let mut units: Vec<_> = machines.iter().map(unit).collect();
    if rollout.stage().is_some_and(|stage| stage != Stage::Armed) || units.iter().any(|unit| !unit.is_new()) {
        judge_new_nodes(reader, rollout, &mut units, &nodes);
    }

    // Nothing links a Machine to the one that it replaces, so the gap is counted against the replicas.
    let scaling =
        current.and_then(|set| api.condition(set, "ScalingUp")).map(|condition| flat(condition.message));
    let blocked = scaling.filter(|message| message.contains("is blocked"));
    let gaps = (1..=object.replicas().saturating_sub(units.len())).take(Unit::MAX_PLACEHOLDERS);
    units.extend(gaps.map(|number| Unit::missing(Unit::placeholder(number).name, blocked.as_deref())));
    rollout.basis = node_pods.basis;
    rollout.budgets = node_pods.into_budgets(&units);
    rollout.total = object.replicas();
    rollout.units = units;
    Ok(())
}

/// Cluster API calls a Machine available once its Node is Ready, whatever runs there.
fn judge_new_nodes(reader: &Reader, rollout: &Rollout, units: &mut [Unit], nodes: &Listing<Node>) {
    let is_due = |unit: &Unit| unit.is_new() && unit.is_ready();
    if !units.iter().any(is_due) {
        return;
    }
    let old = units.iter().filter(|unit| !unit.is_new()).filter_map(|unit| unit.node.as_ref());
    let judge = NodeJudge::read(reader, rollout, old);
    for unit in units.iter_mut().filter(|unit| is_due(unit)) {
        let Some(node) = unit.node.clone() else {
            unit.unreadable = nodes.as_ref().err().map(|cause| format!("its Node cannot be read: {cause}"));
            continue;
        };
        let is_young = unit.created.is_some_and(|at| reader.now.duration_since(at) <= rollout.ready_within());
        let mark = rollout.record.iter().flat_map(|record| &record.canaries).find(|mark| mark.id == unit.id);
        let has_arrived = mark.map_or(!is_young, |mark| mark.ready_at.is_some());
        judge.judge(
            unit,
            &node,
            None,
            if has_arrived { hosts::NodeProgress::Arrived } else { hosts::NodeProgress::Arriving },
            hosts::Boot::New,
        );
    }
}

/// A cluster that manages itself has the Machines' own Nodes. `None` until that is known.
pub fn side(reader: &Reader, rollout: &Rollout, machines: &[&Arc<DynamicObject>]) -> Option<ClusterRef> {
    let home = match reader.list::<Node>(WatchKey::all(Resource::NODES)) {
        Err(Unknown::Loading) => return None,
        listing => listing.unwrap_or_default(),
    };
    let cluster = api::cluster_name(rollout);
    let is_here = |machine: &&Arc<DynamicObject>| {
        let node = machine.text("/status/nodeRef/name").and_then(|name| home.get("", name));
        node.is_some_and(|node| machine.text("/spec/providerID") == Some(&node.provider_id))
    };
    let names_us = |node: &Arc<Node>| {
        let notes = &node.meta.annotations;
        notes.get(api::CLUSTER_NAME) == Some(cluster)
            && notes.get("cluster.x-k8s.io/cluster-namespace") == Some(&rollout.target.key.namespace)
    };
    if machines.iter().any(is_here) || home.iter().any(names_us) {
        return Some(ClusterRef::Current);
    }
    Some(ClusterRef::Workload(Key::new(&rollout.target.key.namespace, cluster)))
}

pub fn describe(
    unit: &mut Unit,
    machine: &Arc<DynamicObject>,
    nodes: &Listing<Node>,
    reader: &Reader,
    api: &Api,
    ready_within: SignedDuration,
) {
    let node_name = machine.text("/status/nodeRef/name");
    node_name.into_iter().for_each(|name| unit.place(&name.into(), workload::find_node(nodes, name)));
    unit.zone = machine.text("/spec/failureDomain").map_or(unit.zone.clone(), Into::into);
    unit.created = Some(machine.meta.created);
    unit.machine = Some(machine.clone());
    let phase = machine.text("/status/phase").unwrap_or("Pending");
    unit.cells.push(text::printable(phase).into());
    let said = |condition: Condition| {
        flat(if condition.message.is_empty() { condition.reason } else { condition.message })
    };

    if machine.meta.is_deleting() {
        unit.moving = true;
        let stage = api.condition(machine, "Deleting").filter(|deleting| deleting.holds);
        let stage = stage.map(|deleting| {
            flat(&[deleting.reason, deleting.message].join(": ")).trim_end_matches(':').to_owned()
        });
        return unit.set_health(Health::Terminating, stage.unwrap_or("Deleting".into()));
    }
    let available = api.condition(machine, "Available").or_else(|| api.condition(machine, "Ready"));
    let (version, node) = (machine.text("/spec/version"), unit.node.clone());
    let trouble = match (available.filter(|it| it.holds && node_name.is_some()), node.as_ref()) {
        (None, _) => {
            let cause = api.condition(machine, "Ready").filter(|ready| !ready.holds).or(available).map(said);
            Some(cause.map_or(phase.to_owned(), |cause| {
                format!("it is {phase} and not Ready; Cluster API says \"{cause}\"")
            }))
        }
        (Some(_), None) => nodes.is_ok().then(|| "its Node does not exist".to_owned()),
        (Some(_), Some(node)) => node.outage(),
    };
    let wrong_version = node.as_ref().zip(version).filter(|(node, version)| {
        unit.is_new()
            && !node.kubelet_version.is_empty()
            && !is_version(&node.kubelet_version, version.split('+').next().unwrap_or(version))
    });
    let young = reader.now.duration_since(machine.meta.created) <= ready_within;
    let lost_at = node.as_ref().filter(|node| !node.ready).and_then(|node| node.ready_changed);
    let is_recent_loss = lost_at.is_some_and(|at| reader.now.duration_since(at) <= ready_within);
    match (trouble, wrong_version) {
        _ if phase == "Failed" => {
            let cause = ["/status/failureMessage", "/status/deprecated/v1beta1/failureMessage"]
                .iter()
                .find_map(|at| machine.text(at));
            unit.set_health(
                Health::Failing,
                format!("Failed: {}", cause.map(flat).or(available.map(said)).unwrap_or_default()),
            );
        }
        (Some(cause), _) if young && unit.is_new() => {
            unit.moving = true;
            unit.set_health(Health::Starting, cause);
        }
        (Some(cause), _) if is_recent_loss && unit.is_new() => unit.set_health(Health::Unready, cause),
        (Some(cause), _) => unit.set_health(Health::Failing, cause),
        (None, Some((node, version))) => unit.set_health(
            Health::Failing,
            format!(
                "its kubelet is {}, not {version}: the infrastructure template may pin an image",
                node.kubelet_version
            ),
        ),
        (None, None) => {
            unit.health = Health::Ready;
            unit.ready_since = available.and_then(|available| available.changed).or(unit.created);
            unit.ready_reported = unit.ready_since.max(unit.created);
        }
    }
}

/// Cluster API writes its messages as bulleted lines.
pub fn flat(message: &str) -> String {
    let parts = message.split(['\n', '*']).map(str::trim).filter(|part| !part.is_empty());
    text::printable(&parts.collect::<Vec<_>>().join("; ")).replace(":; ", ": ")
}

/// Whether the Machine's set has been told not to replace it. Before v1.12 the annotation has no value.
pub fn is_replacement_disabled(reader: &Reader, rollout: &Rollout, machine: &DynamicObject) -> bool {
    let sets = api::beside(reader, rollout, Api::of(rollout).sets()).unwrap_or_default();
    let set =
        machine.meta.controller.as_ref().and_then(|owner| sets.get(machine.meta.namespace(), &owner.name));
    set.and_then(|set| set.meta.annotations.get("cluster.x-k8s.io/disable-machine-create"))
        .is_some_and(|value| value != "false")
}
