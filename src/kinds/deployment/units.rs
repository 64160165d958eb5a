//! A Deployment's pods by ReplicaSet. Its status is no use here: held pods count as unavailable.

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::Value;

use super::{
    LAYOUT, PAUSED,
    counts::{self, Counts},
};
use crate::{
    kinds::{
        Unavailable,
        shared::workload::{self, UnchangedUnits},
    },
    model::{DynamicObject, Pod, Reader, Resource},
    rollout::{Health, PodHealth, Revision, RevisionState, Rollout, Settings, Unit},
};

const HASH: &str = "pod-template-hash";

pub fn sets<'a>(
    reader: &Reader<'a>,
    object: &DynamicObject,
) -> Result<Vec<&'a Arc<DynamicObject>>, Unavailable> {
    let all = reader.list::<DynamicObject>(workload::selected_by(object, Resource::REPLICA_SETS))?;
    Ok(all.iter().filter(|set| set.meta.is_controlled_by(&object.meta)).collect())
}

pub fn read(
    reader: &Reader,
    rollout: &mut Rollout,
    object: &DynamicObject,
    earlier: Option<Rollout>,
) -> Result<(), Unavailable> {
    let nodes = workload::nodes(reader, rollout);
    let pods = reader.list::<Pod>(workload::selected_by(object, Resource::PODS));
    let (mut sets, pods) = (sets(reader, object)?, pods?);
    // Of two sets with the template, the controller takes the older.
    sets.sort_by_key(|set| (set.meta.created, set.meta.name()));
    rollout.revisions = sets.iter().map(|set| revision(set)).collect();
    let current =
        sets.iter().zip(&rollout.revisions).find(|(_, revision)| revision.fingerprint == rollout.fingerprint);
    let current = current.map(|(set, _)| *set);
    match current {
        Some(set) => workload::set_target(rollout, set.meta.name()),
        // A paused Deployment makes no ReplicaSet for its pending template.
        None if object.flag(PAUSED) => {
            let number =
                rollout.revisions.iter().map(|known| known.number).max().unwrap_or(0).saturating_add(1);
            let pending = Revision::of("pending", number, &LAYOUT.template(&object.body));
            rollout.revisions.push(Revision { is_target: true, ..pending });
        }
        None => rollout.observed = false,
    }

    let mut unchanged = UnchangedUnits::since(earlier, rollout, &nodes);
    let stopping = time_to_stop(rollout, object);
    let unit = |pod: &Arc<Pod>| {
        let set = sets.iter().find(|set| pod.meta.is_controlled_by(&set.meta))?;
        if let Some(unit) = unchanged.take(pod.meta.name(), &[pod]) {
            return Some(unit);
        }
        let mut unit =
            workload::pod_unit(reader, pod, &nodes, rollout.ready_within().saturating_add(stopping));
        unit.grace_ends = pod.meta.created.checked_add(stopping).ok();
        unit.revision = set.meta.name().clone();
        unit.generation = if current.is_some_and(|new| Arc::ptr_eq(new, set)) {
            RevisionState::New
        } else {
            RevisionState::Old
        };
        unit.moving = unit.is_new() && unit.health == Health::Starting;
        pod.node.iter().for_each(|node| workload::mark_if_node_gone(&mut unit, node, &nodes));
        Some(unit)
    };
    let mut units: Vec<_> =
        pods.iter().filter(|pod| !pod.meta.is_deleting() && !pod.is_finished()).filter_map(unit).collect();

    let new = current.map_or(0, |set| set.replicas());
    let asked = Counts::asked(object, sets.iter().map(|set| set.replicas()).sum::<usize>() - new, new);
    let due = match asked.old {
        _ if object.flag(PAUSED) => asked,
        _ if counts::is_pinned(object) => asked.settled(),
        // The last old pod goes a moment before the ReplicaSet that replaces it grows.
        0 => Counts { new: asked.replicas, ..asked },
        _ => asked,
    };
    let existing = units.iter().filter(|unit| unit.is_new()).count();
    rollout.settled = due == asked && (existing, units.len() - existing) == (due.new, due.old);
    let refused = current.and_then(|set| refusal(set));
    let missing = (1..=due.new.saturating_sub(existing)).take(Unit::MAX_PLACEHOLDERS);
    units.extend(missing.map(|number| Unit::missing(Unit::placeholder(number).name, refused.as_deref())));
    if let Some(set) = current {
        let of_set = pods.iter().filter(|pod| pod.meta.is_controlled_by(&set.meta));
        apply_kubelet_rejections(reader, rollout, &mut units, of_set);
    }
    rollout.total = object.replicas();
    rollout.units = units;
    Ok(())
}

/// In place, a new pod has nowhere to go until an old one has used its grace period.
fn time_to_stop(rollout: &Rollout, object: &DynamicObject) -> SignedDuration {
    let in_place = rollout.record.as_ref().is_some_and(|record| record.in_place);
    let grace = object.at("/spec/template/spec/terminationGracePeriodSeconds").as_i64();
    SignedDuration::from_secs(grace.filter(|_| in_place).unwrap_or(0).max(0))
}

/// A ReplicaSet keeps each pod that a kubelet rejects, and makes another. The next one has yet to be
/// rejected, so it is judged by the earlier rejections.
fn apply_kubelet_rejections<'p>(
    reader: &Reader,
    rollout: &Rollout,
    units: &mut [Unit],
    pods: impl Iterator<Item = &'p Arc<Pod>>,
) {
    let approved = rollout.record.as_ref().and_then(|record| record.approved_at).map(|at| at.as_second());
    let admitted = units.iter().filter(|unit| unit.is_new() && unit.is_admitted());
    let since = admitted.filter_map(|unit| Some(unit.created?.as_second())).max().max(approved);
    let is_rejected = |pod: &&Arc<Pod>| pod.is_finished() && !pod.is_admitted() && !pod.meta.is_deleting();
    let rejected = pods.filter(is_rejected).filter(|pod| Some(pod.meta.created.as_second()) >= since);
    let Some(first) = rejected.min_by_key(|pod| pod.meta.created) else { return };
    let PodHealth { health, reason, wait } =
        PodHealth::read(reader, &rollout.side, first, rollout.ready_within());
    for unit in units.iter_mut().filter(|unit| unit.is_committed() && !unit.is_admitted()) {
        unit.set_health(health, reason.clone().unwrap_or_default());
        unit.wait = wait;
    }
}

/// Why a ReplicaSet cannot create its pods.
pub fn refusal(set: &DynamicObject) -> Option<String> {
    let failure = set.condition("/status/conditions", "ReplicaFailure").filter(|failure| failure.holds)?;
    Some(format!("{}: {}", failure.reason, failure.message))
}

pub fn revision(set: &DynamicObject) -> Revision {
    let mut template = LAYOUT.template(&set.body);
    Settings::default()
        .with(&format!("/template/metadata/labels/{HASH}"), Value::Null)
        .apply_to(&mut template);
    let number =
        set.meta.annotations.get("deployment.kubernetes.io/revision").and_then(|number| number.parse().ok());
    Revision {
        created: Some(set.meta.created),
        ..Revision::of(set.meta.name(), number.unwrap_or(0), &template)
    }
}
