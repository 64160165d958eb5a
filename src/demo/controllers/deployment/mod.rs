//! Moves replicas from old ReplicaSets to the new one, within `maxSurge` and `maxUnavailable`.

mod sizes;

use serde_json::{Value, json};

use self::sizes::{Set, Sizes};
use crate::demo::object::{Json, Object, digest};
use crate::demo::pass::Pass;
use crate::demo::resource::{DEPLOYMENTS, REPLICA_SETS};
use crate::demo::world::World;

const HASH: &str = "pod-template-hash";
const REVISION: &str = "deployment.kubernetes.io/revision";
const DESIRED_REPLICAS: &str = "deployment.kubernetes.io/desired-replicas";
const MAX_REPLICAS: &str = "deployment.kubernetes.io/max-replicas";

pub fn reconcile(pass: &mut Pass) {
    for deployment in pass.world.all(DEPLOYMENTS) {
        let hash = digest(&deployment["spec"]["template"], 10);
        let sets = oldest_first(pass.world, deployment);
        let (new, old): (Vec<&Object>, Vec<_>) = sets.iter().partition(|set| set.label(HASH) == hash);
        let next = old.iter().map(|set| revision(set)).max().unwrap_or_default() + 1;
        let mut sizes = sizes(deployment, &sets, &hash);
        match new.first() {
            None if !sizes.only_scales() => {
                pass.create(replica_set(deployment, &hash, next));
                continue;
            }
            Some(new) if update_new_set(pass, deployment, new, next) => continue,
            _ if sizes.sync() => {
                sets.iter().zip(&sizes.sets).for_each(|(set, size)| resize(pass, set, size));
            }
            _ => {}
        }
        let total =
            |sets: &[&Object], field: &str| sets.iter().map(|set| set["status"][field].int()).sum::<i64>();
        let status = json!({
            "observedGeneration": deployment.generation(),
            "replicas": total(&sets, "replicas"),
            "updatedReplicas": total(&new, "replicas"),
            "readyReplicas": total(&sets, "readyReplicas"),
            "availableReplicas": total(&sets, "availableReplicas"),
        });
        pass.report(deployment, status);
    }
}

/// Where the controller will take each ReplicaSet if no pod changes. `None` is one that it has yet to create.
#[cfg(test)]
pub fn forecast<'a>(world: &'a World, deployment: &Object) -> Vec<(Option<&'a Object>, i64)> {
    let sets = oldest_first(world, deployment);
    let mut sizes = sizes(deployment, &sets, &digest(&deployment["spec"]["template"], 10));
    while sizes.sync() {}
    if !sizes.paused && !sizes.sets.iter().any(|set| set.is_new) {
        sizes.sets.push(Set { is_new: true, ..Set::default() });
        while sizes.sync() {}
    }
    sizes.sets.iter().enumerate().map(|(index, set)| (sets.get(index).copied(), set.replicas)).collect()
}

fn oldest_first<'a>(world: &'a World, deployment: &Object) -> Vec<&'a Object> {
    let mut sets = world.owned_by(REPLICA_SETS, deployment);
    sets.sort_by_cached_key(|set| set.created());
    sets
}

/// The new set takes the Deployment's annotations and `minReadySeconds`. Says whether that changed it.
fn update_new_set(pass: &mut Pass, deployment: &Object, new: &Object, next_revision: i64) -> bool {
    let numbered = json!({REVISION: next_revision.max(revision(new)).to_string()});
    pass.amend(deployment, json!({"metadata": {"annotations": numbered}}));
    let copied = json!({
        "metadata": {"annotations": deployment.annotations().merged(&numbered)},
        "spec": {"minReadySeconds": deployment["spec"]["minReadySeconds"].int()},
    });
    pass.amend(new, copied)
}

fn sizes(deployment: &Object, sets: &[&Object], hash: &str) -> Sizes {
    let (spec, desired) = (&deployment["spec"], deployment.replicas());
    let limit = |field: &str, round| {
        let setting = &spec["strategy"]["rollingUpdate"][field];
        setting.share(desired, round).or_else(|| Value::from("25%").share(desired, round)).unwrap_or_default()
    };
    let size = |set: &&Object| {
        let is_new = set.label(HASH) == hash;
        let available = set["status"]["availableReplicas"].int();
        let noted = |key: &str| set.annotations()[key].text().parse().unwrap_or(desired);
        Set {
            is_new,
            replicas: set.replicas(),
            available: available.min(set.replicas()),
            sized_for: (noted(DESIRED_REPLICAS), noted(MAX_REPLICAS)),
        }
    };
    let max_surge = limit("maxSurge", f64::ceil);
    Sizes {
        desired,
        max_surge,
        max_unavailable: limit("maxUnavailable", f64::floor).max(i64::from(max_surge == 0)).min(desired),
        paused: spec["paused"] == true,
        sets: sets.iter().map(size).collect(),
    }
}

fn resize(pass: &mut Pass, set: &Object, size: &Set) {
    let (desired, max) = size.sized_for;
    let annotations = json!({DESIRED_REPLICAS: desired.to_string(), MAX_REPLICAS: max.to_string()});
    if size.replicas > 0 || set.replicas() > 0 {
        pass.amend(
            set,
            json!({"metadata": {"annotations": annotations}, "spec": {"replicas": size.replicas}}),
        );
    }
}

fn revision(set: &Object) -> i64 {
    set.annotations()[REVISION].text().parse().unwrap_or_default()
}

fn replica_set(deployment: &Object, hash: &str, revision: i64) -> Object {
    let spec = &deployment["spec"];
    let template = spec["template"].merged(&json!({"metadata": {"labels": {HASH: hash}}}));
    let set = json!({
        "metadata": {
            "labels": template["metadata"]["labels"],
            "annotations": {REVISION: revision.to_string()},
        },
        "spec": {
            "replicas": 0,
            "minReadySeconds": spec["minReadySeconds"].int(),
            "selector": spec["selector"].merged(&json!({"matchLabels": {HASH: hash}})),
            "template": template,
        },
    });
    deployment.child(REPLICA_SETS, &format!("{}-{hash}", deployment.name()), set)
}
