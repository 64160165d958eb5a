//! rollgate's writes, as the API server takes them.

use serde_json::{Value, json};

use super::cluster::{Actor, Cluster};
use crate::demo::embedded::{self, Object, Refusal, Resource, SERVED, World};

pub const JSON_PATCH: &str = "application/json-patch+json";

#[derive(Clone, Debug)]
pub enum Call {
    /// `proof` is a pointer and the value that the patch leaves there.
    Patch {
        target: Reference,
        operations: Value,
        proof: (String, Value),
    },
    Evict {
        pod: Reference,
        uid: String,
    },
    Delete {
        target: Reference,
        uid: String,
    },
    /// The operator's `--exec`.
    Exec {
        node: String,
    },
    /// The operator's `--check`.
    Check,
}

#[derive(Clone, Debug)]
pub struct Reference {
    pub plural: &'static str,
    pub namespace: String,
    pub name: String,
}

impl Reference {
    pub fn find<'w>(&self, world: &'w World) -> Option<&'w Object> {
        world.get(served(self.plural)?, &self.namespace, &self.name)
    }
}

#[derive(Clone, Debug)]
pub enum Reply {
    Done,
    /// The guard failed, or the object is gone.
    Conflict,
    BudgetSpent,
    Unavailable,
    CommandFailed,
}

pub fn served(plural: &str) -> Option<Resource> {
    SERVED.iter().copied().find(|resource| resource.plural == plural)
}

pub fn send(cluster: &mut Cluster, by: Actor, call: &Call) -> Reply {
    let store = &cluster.store;
    let guard = |uid: &str| json!({"preconditions": {"uid": uid}});
    let checked =
        match call {
            Call::Patch { target, operations, .. } => target.find(&store.world).map(|object| {
                Ok(vec![store.update(
                    object,
                    owning_cordon(embedded::patched(object, JSON_PATCH, operations)?, object),
                )?])
            }),
            Call::Evict { pod, uid } => pod.find(&store.world).map(|pod| store.evict(pod, &guard(uid))),
            Call::Delete { target, uid } => {
                target.find(&store.world).map(|object| Ok(vec![store.delete(object, &guard(uid))?]))
            }
            Call::Exec { .. } | Call::Check => Some(Ok(Vec::new())),
        };
    match checked {
        Some(Ok(writes)) => {
            writes.into_iter().for_each(|write| drop(cluster.store.commit(write)));
            cluster.log_changes(by);
            Reply::Done
        }
        Some(Err(Refusal { code: http::StatusCode::TOO_MANY_REQUESTS, .. })) => Reply::BudgetSpent,
        _ => Reply::Conflict,
    }
}

/// The one part of field ownership that is modelled: it is how rollgate knows its own cordon.
fn owning_cordon(mut patched: Value, before: &Object) -> Value {
    let cordon = &patched["spec"]["unschedulable"];
    if *cordon != before["spec"]["unschedulable"] {
        let fields = json!({"f:spec": {"f:unschedulable": {}}});
        let entry = json!({"manager": "rollgate", "operation": "Update", "fieldsV1": fields});
        patched["metadata"]["managedFields"] = (*cordon == true).then_some(entry).into_iter().collect();
    }
    patched
}

/// The object as a patch would leave it. `None` if the patch is refused.
pub fn dry_run(cluster: &Cluster, target: &Reference, format: &str, patch: &Value) -> Option<Object> {
    let object = target.find(cluster.world())?;
    let patched = embedded::patched(object, format, patch).ok()?;
    Some(cluster.store.update(object, patched).ok()?.object)
}

/// What rollgate makes of a lost reply, once it has read the object.
pub fn read_back(world: &World, call: &Call) -> Reply {
    let has_landed = match call {
        Call::Patch { target, proof: (pointer, value), .. } => {
            target.find(world).is_some_and(|object| object.pointer(pointer).unwrap_or(&Value::Null) == value)
        }
        Call::Evict { pod: target, uid } | Call::Delete { target, uid } => {
            target.find(world).is_none_or(|object| object.uid() != uid || object.is_terminating())
        }
        Call::Exec { .. } | Call::Check => false,
    };
    if has_landed { Reply::Done } else { Reply::Unavailable }
}
