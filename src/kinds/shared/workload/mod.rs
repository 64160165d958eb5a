//! What the kinds that have one object in a namespace share. This file reads one into a rollout.

mod borrowing;
mod disruption;
mod events;
mod services;
mod unchanged;

use std::sync::Arc;

use jiff::SignedDuration;

pub use borrowing::{borrow, clear, default_gate, move_gate, owners_settings, reset_gate, save};
pub use disruption::{binding_budgets, budgets, review_budgets, suggest, what_if};
pub use events::{creation_failure, gather_events, latest};
pub use services::{review_traffic, traffic};
pub use unchanged::UnchangedUnits;

use super::departures;
use crate::{
    kinds::{Layout, Unavailable},
    model::{
        ClusterRef, DynamicObject, IntOrPercent, Listing, Name, Node, Objects, Pod, Reader, Resource,
        Selector, Unknown, WatchKey, text,
    },
    rollout::{
        ANNOTATION, Ability, Addressing, Code, Driver, Finding, Gate, Health, PodHealth, Profile, Revision,
        Rollout, Subject, Successor, Summary, Target, Unit, Words, Workload, fingerprint, images_in,
    },
    safety::{BudgetIndex, BudgetLedger, Removal},
};

/// A `minReadySeconds` that no pod ever reaches. It is one below the largest value, since
/// `progressDeadlineSeconds` must be larger still.
pub const NEVER_AVAILABLE: i64 = 2_147_483_646;

/// What a workload of pods is like unless its kind says otherwise. Each kind adds its names.
pub const DEFAULT_PROFILE: Profile = Profile {
    name: "",
    aliases: &[],
    addressing: Addressing::Name,
    noun: "pod",
    columns: &[],
    width: IntOrPercent::Percent(10),
    ready_within: SignedDuration::from_mins(10),
    successor: Successor::SameName,
    abilities: &[Ability::Image, Ability::PatchFile, Ability::Restart, Ability::ToRevision],
    words: Words::WORKLOAD,
};

/// `open`, for a reading in full. What that needs without the selector is asked for in the same round trip.
pub fn open_to_read(
    reader: &Reader,
    target: &Target,
    resource: Resource,
    layout: &Layout,
) -> Result<(Rollout, Arc<DynamicObject>), Unavailable> {
    let namespace = &target.key.namespace;
    if matches!(reader.list::<DynamicObject>(WatchKey::within(resource, namespace)), Err(Unknown::Loading)) {
        let beside = [Resource::BUDGETS, Resource::EVENTS].map(|it| WatchKey::within(it, namespace));
        beside
            .into_iter()
            .chain([WatchKey::all(Resource::NODES)])
            .for_each(|it| drop(reader.peek::<DynamicObject>(it)));
    }
    let (rollout, object) = open(reader, target, resource, layout)?;
    if !reader.has_answers() {
        rollout.prefetch_evidence(reader);
    }
    Ok((rollout, object))
}

/// Finds the target's object and starts its rollout.
pub fn open(
    reader: &Reader,
    target: &Target,
    resource: Resource,
    layout: &Layout,
) -> Result<(Rollout, Arc<DynamicObject>), Unavailable> {
    let (kind, key) = (target.kind.name, &target.key);
    let all = match reader.list::<DynamicObject>(WatchKey::within(resource, &key.namespace)) {
        Err(Unknown::NotServed) => {
            return Err(Unavailable::NotFound(format!("this cluster has no {kind} resource installed")));
        }
        listing => listing?,
    };
    let Some(object) = all.get(&key.namespace, &key.name) else {
        let way_out = match text::near(&key.name, all.iter().map(|other| other.meta.name().as_str()))[..] {
            [] => "check the namespace, or run `rollgate status -A`".to_owned(),
            ref near => format!("did you mean {}?", text::names(near)),
        };
        let (name, namespace) = (&key.name, &key.namespace);
        return Err(Unavailable::NotFound(format!(
            "there is no {kind} {name} in namespace {namespace}; {way_out}"
        )));
    };
    let gate_fields = [layout.gate_field].iter().chain(layout.limits).copied().collect();
    let subject = Subject::Workload(Workload::new(object.clone(), gate_fields));
    let fingerprint = fingerprint(&layout.template(&object.body));
    let mut rollout = Rollout::new(target, resource, subject, object.meta.uid.clone(), fingerprint);
    rollout.observed = object.is_observed();
    rollout.adopt(object.meta.annotations.get(ANNOTATION));
    rollout.driver = Driver::read(reader, target);
    rollout.min_ready =
        layout.min_ready.map(|pointer| min_ready(&rollout, object, pointer)).unwrap_or_default();
    Ok((rollout, object.clone()))
}

/// The owner's own value, where a gate has borrowed the field.
fn min_ready(rollout: &Rollout, object: &DynamicObject, pointer: &str) -> SignedDuration {
    let borrowed = rollout.record.as_ref().and_then(|record| record.borrowed.get(pointer));
    let seconds =
        borrowed.unwrap_or(object.at(pointer)).as_i64().filter(|seconds| *seconds != NEVER_AVAILABLE);
    SignedDuration::from_secs(seconds.unwrap_or(0).max(0))
}

/// Adds a rollout's image and tightest budget to what its status says.
pub fn summaries(
    reader: &Reader,
    source: WatchKey,
    layout: &Layout,
    summarise: impl Fn(&DynamicObject) -> Option<Summary>,
) -> Vec<Summary> {
    let budgets = BudgetIndex::read(reader, &source.side, &source.namespace);
    let row = |object: &Arc<DynamicObject>| {
        let mut summary = summarise(object)?;
        let labels = layout.pod_labels(object);
        let tightest = |index: &BudgetIndex| {
            index
                .matching(object.meta.namespace(), &labels)
                .into_iter()
                .min_by_key(|budget| budget.allowed())
                .cloned()
        };
        summary.budget = budgets.as_ref().map(tightest);
        summary.image = images_in(object.at(layout.base)).into_iter().next().unwrap_or_default();
        Some(summary)
    };
    reader.list::<DynamicObject>(source).unwrap_or_default().iter().filter_map(row).collect()
}

/// The gate of a kind whose strategy, at `pointer`, can be `OnDelete`.
pub fn on_delete_gate(object: &DynamicObject, pointer: &str) -> Gate {
    if object.text(pointer) == Some("OnDelete") { Gate::Closed } else { Gate::Open }
}

/// Objects that carry the labels of the workload's selector.
pub fn selected_by(object: &DynamicObject, resource: Resource) -> WatchKey {
    WatchKey::within(resource, object.meta.namespace())
        .labelled(Selector::from_json(object.at("/spec/selector")))
}

pub fn nodes<'a>(reader: &Reader<'a>, rollout: &mut Rollout) -> Listing<'a, Node> {
    let nodes = reader.list(WatchKey::all(Resource::NODES).on(&rollout.side));
    if nodes.is_err() {
        let message = "nodes cannot be read, so their health, zones and taints are unknown";
        rollout.findings.push(Finding::note(Code::NodesUnknown, message));
    }
    nodes
}

/// `None` if it is gone, or if nodes cannot be read.
pub fn find_node<'a>(nodes: &Listing<'a, Node>, name: &str) -> Option<&'a Arc<Node>> {
    nodes.as_ref().ok()?.get("", name)
}

/// The ControllerRevisions that an object owns. `id` names one as its pods do.
pub fn revisions(
    listing: &Objects<DynamicObject>,
    owner: &DynamicObject,
    layout: &Layout,
    id: impl Fn(&DynamicObject) -> Name,
) -> Vec<Revision> {
    let read = |stored: &Arc<DynamicObject>| {
        let number = stored.at("/revision").as_i64().unwrap_or_default();
        let revision = Revision::of(&id(stored), number, &layout.fields_of(stored.at("/data/spec")));
        Revision { created: Some(stored.meta.created), ..revision }
    };
    listing.iter().filter(|stored| stored.meta.is_controlled_by(&owner.meta)).map(read).collect()
}

pub fn set_target(rollout: &mut Rollout, id: &str) {
    if !id.is_empty() && !rollout.revisions.iter().any(|revision| revision.id == id) {
        rollout.revisions.push(Revision { id: id.into(), ..Revision::default() });
    }
    rollout.revisions.iter_mut().for_each(|revision| revision.is_target = revision.id == id);
}

/// A unit that is one pod, which may take as long as `patience` to start.
pub fn pod_unit(reader: &Reader, pod: &Arc<Pod>, nodes: &Listing<Node>, patience: SignedDuration) -> Unit {
    let mut unit = Unit::named(pod.meta.name().clone());
    unit.fill(pod, PodHealth::read(reader, &ClusterRef::Current, pod, patience));
    if let Some(node) = pod.host() {
        unit.place(node, find_node(nodes, node));
    }
    unit
}

/// `mark_if_node_down` for one of a unit's nodes. A pod goes on saying Ready for a while after its Node is deleted.
pub fn mark_if_node_gone(unit: &mut Unit, name: &str, nodes: &Listing<Node>) {
    let node = find_node(nodes, name);
    if node.is_none() && nodes.is_ok() && unit.is_new() {
        unit.set_health(Health::Terminating, format!("node {name} is gone"));
        unit.moving = true;
    }
    mark_if_node_down(unit, node);
}

/// Marks a unit whose node is down. A network plugin may take its node's network down while it restarts.
pub fn mark_if_node_down(unit: &mut Unit, node: Option<&Arc<Node>>) {
    if let Some(outage) = node.filter(|node| !(node.ready && unit.moving)).and_then(|node| node.outage()) {
        unit.mark_down(outage);
    }
}

/// Adds budgets and events, and concludes.
pub fn finish(reader: &Reader, mut rollout: Rollout, removal: Option<Removal>) -> Rollout {
    let index = budgets(reader, &rollout);
    rollout.budgets =
        index.as_ref().map(|index| index.covering_any(rollout.units.iter().flat_map(|unit| &unit.pods)));
    if let (Some(index), Some(removal), Some(next)) = (&index, removal, rollout.waiting_units().last())
        && rollout.waiting_units().all(|unit| unit.is_ready() || removal == Removal::Eviction)
    {
        let next = rollout.waiting_units().find(|unit| unit.is_ready()).unwrap_or(next);
        let lack_of_room = || BudgetLedger::over_units(index, &rollout).admit(&next.pods, removal).err();
        rollout.obstacle = disruption::overlap(index, &rollout, removal).or_else(lack_of_room);
    }
    conclude(reader, rollout)
}

/// `finish`, for a rollout that has its budgets.
pub fn conclude(reader: &Reader, mut rollout: Rollout) -> Rollout {
    gather_events(reader, &mut rollout);
    departures::forget_canaries(reader, &mut rollout);
    let gate_writer = borrowing::gate_writer(&rollout);
    if let Subject::Workload(workload) = &mut rollout.subject {
        workload.gate_writer = gate_writer;
    }
    rollout.with_evidence(reader).conclude(reader.now)
}
