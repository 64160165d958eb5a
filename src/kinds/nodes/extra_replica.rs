//! One more replica for a Deployment whose only pod a budget will not let go. It is recorded on the
//! Deployment in the same patch, so anyone's next drain or uncordon can remove it.

use serde::{Deserialize, Serialize};

use crate::{
    model::{ClusterRef, DynamicObject, Name, Pod, Reader, Resource, Uid, WatchKey},
    rollout::{Ownership, Settings},
    safety::field_owners,
    write::{GuardedPatch, Write},
};

const ANNOTATION: &str = "rollgate/extra-replica";
const VERSION: u32 = 1;
const REPLICAS: &str = "/spec/replicas";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExtraReplica {
    version: u32,
    uid: Uid,
    node: Name,
    pod: Name,
    /// The count to put back. Once it is back, only its ownership is left to return.
    replicas: Option<usize>,
    owners: Vec<Ownership>,
}

impl ExtraReplica {
    fn on(deployment: &DynamicObject) -> Option<Self> {
        let extra: Self = serde_json::from_str(deployment.meta.annotations.get(ANNOTATION)?).ok()?;
        (extra.version == VERSION && extra.uid == deployment.meta.uid).then_some(extra)
    }
}

pub fn add(deployment: &DynamicObject, pod: &Pod, side: &ClusterRef) -> Write {
    let extra = ExtraReplica {
        version: VERSION,
        uid: deployment.meta.uid.clone(),
        node: pod.node.clone().unwrap_or_default(),
        pod: pod.meta.name().clone(),
        replicas: Some(deployment.replicas()),
        // Until an earlier one is wholly removed, rollgate itself owns the count.
        owners: ExtraReplica::on(deployment).map_or_else(
            || field_owners::owners_under(deployment, [REPLICAS.to_owned()].iter()),
            |earlier| earlier.owners,
        ),
    };
    let more = Settings::default().with(REPLICAS, deployment.replicas() + 1);
    patch(deployment, side).setting(&more).write(serde_json::to_string(&extra).ok())
}

/// The next write for each one that is `due`, which is told its node and whether its pod has gone.
pub fn remove(reader: &Reader, side: &ClusterRef, due: impl Fn(&str, bool) -> bool) -> Vec<Write> {
    let pods = reader.list::<Pod>(WatchKey::all(Resource::PODS).on(side));
    let next = |deployment: &std::sync::Arc<DynamicObject>| {
        let extra = ExtraReplica::on(deployment)?;
        let pod = pods.as_ref().map(|pods| pods.get(deployment.meta.namespace(), &extra.pod));
        let gone = pod.is_ok_and(|pod| pod.is_none_or(|pod| pod.meta.is_deleting()));
        if !due(&extra.node, gone) {
            return None;
        }
        // A count that someone else has set since is theirs to keep.
        Some(match extra.replicas.filter(|original| Some(deployment.replicas()) == original.checked_add(1)) {
            Some(original) => patch(deployment, side)
                .setting(&Settings::default().with(REPLICAS, original))
                .write(serde_json::to_string(&ExtraReplica { replicas: None, ..extra }).ok()),
            None => patch(deployment, side)
                .along_with(field_owners::give_back(deployment, "apps/v1", &extra.owners, &[REPLICAS]))
                .write(None),
        })
    };
    reader
        .list::<DynamicObject>(WatchKey::all(Resource::DEPLOYMENTS).on(side))
        .unwrap_or_default()
        .iter()
        .filter_map(next)
        .collect()
}

fn patch<'d>(deployment: &'d DynamicObject, side: &ClusterRef) -> GuardedPatch<'d> {
    GuardedPatch::of(Resource::DEPLOYMENTS, deployment, ANNOTATION).on(side)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let stored = r#"{"version":1,"uid":"u","node":"n","pod":"p","replicas":1,"owners":[]}"#;
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<ExtraReplica>(stored).unwrap()).unwrap(),
            stored
        );
    }
}
