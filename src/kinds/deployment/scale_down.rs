//! Which old pods the Deployment controller removes. It takes unavailable pods first, from the oldest
//! ReplicaSet on, and a ReplicaSet that was once behind the gate counts all of its pods as unavailable.

use std::sync::Arc;

use super::{
    LAYOUT, MIN_READY, PAUSED,
    counts::{self, Counts, NEVER_AVAILABLE},
    units,
};
use crate::{
    kinds::{Impact, Patched},
    model::{DynamicObject, IntOrPercent, Pod, Reader, Resource},
    rollout::{ANNOTATION, CHART_ANNOTATION, Rollout, Settings, annotation_pointer, fingerprint},
    write::{GuardedPatch, Write},
};

/// Gives each superseded ReplicaSet the owner's `minReadySeconds` again, so that its healthy pods outlast
/// a later try's crashing ones. The controller keeps the field only on the newest.
pub fn restore_availability(reader: &Reader, rollout: &Rollout) -> Vec<Write> {
    let Some(object) = rollout.object().filter(|_| rollout.observed) else { return Vec::new() };
    let sets = units::sets(reader, object).unwrap_or_default();
    let is_held = |set: &&Arc<DynamicObject>| is_held_back(set) && set.meta.annotations.has(ANNOTATION);
    let is_superseded = |set: &&Arc<DynamicObject>| {
        // A set with a higher number is for a template that the watch has yet to show.
        let revision = units::revision(set);
        revision.fingerprint != rollout.fingerprint
            && rollout.target_revision().is_some_and(|target| revision.number < target.number)
    };
    sets.into_iter().filter(is_held).filter(is_superseded).map(|set| let_go(rollout, set)).collect()
}

/// Removes a ReplicaSet's copy of the record, and with it what the controller would never take back.
pub fn let_go(rollout: &Rollout, set: &DynamicObject) -> Write {
    let mut owners = Settings::default().with(&annotation_pointer(CHART_ANNOTATION), serde_json::Value::Null);
    if is_held_back(set) && units::revision(set).fingerprint != rollout.fingerprint {
        owners = owners.with(MIN_READY, rollout.min_ready.as_secs());
    }
    Write {
        quiet: true,
        ..GuardedPatch::of(Resource::REPLICA_SETS, set, ANNOTATION).setting(&owners).write(None)
    }
}

fn is_held_back(set: &DynamicObject) -> bool {
    set.replicas() > 0 && set.at(MIN_READY) == NEVER_AVAILABLE
}

/// Whether they do, or still could: the ReplicaSet has not been judged by the gate's `minReadySeconds`.
pub fn new_pods_count_as_available(reader: &Reader, rollout: &Rollout) -> bool {
    let sets = rollout.object().and_then(|object| units::sets(reader, object).ok()).unwrap_or_default();
    let is_new =
        |set: &&Arc<DynamicObject>| rollout.target_revision().is_some_and(|new| new.id == set.meta.name());
    let counts = |set: &Arc<DynamicObject>| set.at(MIN_READY) != NEVER_AVAILABLE || available(set) > 0;
    sets.into_iter().find(is_new).is_some_and(|set| set.replicas() > 0 && counts(set))
}

fn available(set: &DynamicObject) -> usize {
    set.status_count("availableReplicas").min(set.replicas())
}

pub fn impact(reader: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
    let Some(object) = rollout.object().filter(|_| !patched.object.flag(PAUSED)) else {
        return Impact::None;
    };
    let target = fingerprint(&LAYOUT.template(&patched.object.body));
    let mut sets = units::sets(reader, object).unwrap_or_default();
    sets.retain(|set| set.replicas() > 0);
    sets.sort_by_key(|set| (set.meta.created, set.meta.name()));
    let (new, old): (Vec<_>, Vec<_>) =
        sets.into_iter().partition(|set| units::revision(set).fingerprint == target);
    let replicas = |sets: &[&Arc<DynamicObject>]| sets.iter().map(|set| set.replicas()).sum();

    let asked = Counts::asked(object, replicas(&old), replicas(&new));
    let is_going_on = target == rollout.fingerprint && counts::is_pinned(object) && !object.flag(PAUSED);
    let before = if is_going_on { asked.settled() } else { asked };
    // The controller keeps this many pods available, and takes the new set's at its word.
    let unavailable = IntOrPercent::from_json(patched.object.at(counts::UNAVAILABLE));
    let unavailable = unavailable.map_or(rollout.total, |amount| amount.of(rollout.total));
    let new_available: usize = new.iter().map(|set| available(set)).sum();
    let removed = before.old.saturating_sub(before.replicas.saturating_sub(unavailable + new_available));
    let is_behind = |set: &&&Arc<DynamicObject>| {
        set.at("/status/observedGeneration").as_i64().is_some_and(|seen| seen < set.meta.generation)
    };
    if let Some(set) = old.iter().find(is_behind).filter(|_| removed > 0) {
        return Impact::Unsettled(format!("ReplicaSet {} has yet to count its pods", set.meta.name()));
    }
    let pods = first_to_go(rollout, &old, removed);
    if !counts::is_pinned(&patched.object) {
        return Impact::OpensGate { at_once: unavailable, pods };
    }

    let after = Counts::asked(&patched.object, before.old, before.new).settled();
    // Filling the replicas is no replacement, and a gate cannot come to rest at `maxSurge` 0.
    let missing = before.replicas.saturating_sub(before.old + before.new);
    let ends_step = is_going_on && before.unavailable > 0 && before.surplus() == 0 && after.surge == 1;
    let units = after.new.saturating_sub(before.new + missing + usize::from(ends_step));

    Impact::Releases { units, pods }
}

/// `old` is oldest first. Within a ReplicaSet, unready pods go first.
fn first_to_go(rollout: &Rollout, old: &[&Arc<DynamicObject>], count: usize) -> Vec<Arc<Pod>> {
    let (mut unavailable, mut available) = (Vec::new(), Vec::new());
    for set in old {
        let of_set = rollout.units.iter().filter(|unit| unit.revision == *set.meta.name());
        let mut pods: Vec<_> = of_set.flat_map(|unit| &unit.pods).map(Some).collect();
        // A pod that the ReplicaSet has yet to make costs nothing.
        pods.resize(set.replicas().min(pods.len() + count).max(pods.len()), None);
        pods.sort_by_key(|pod| pod.is_some_and(|pod| pod.ready));
        let counts_ready = set.at(MIN_READY) != NEVER_AVAILABLE;
        let first_available = pods.iter().position(|pod| counts_ready && pod.is_some_and(|pod| pod.ready));
        available.extend(pods.split_off(first_available.unwrap_or(pods.len())));
        unavailable.extend(pods);
    }
    unavailable.into_iter().chain(available).take(count).flatten().cloned().collect()
}
