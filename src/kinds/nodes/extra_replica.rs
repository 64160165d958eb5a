//! One more replica for a Deployment whose only pod a budget will not let go. The loan is written on the
//! Deployment in the same patch, so anyone's next drain or uncordon can repay it.

use serde::{Deserialize, Serialize};

use crate::{
    model::{DynamicObject, Name, Pod, Reader, Resource, Uid, WatchKey},
    rollout::{Ownership, Settings},
    safety::field_owners,
    write::{GuardedPatch, Write},
};

const ANNOTATION: &str = "rollgate/extra-replica";
const VERSION: u32 = 1;
const REPLICAS: &str = "/spec/replicas";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Loan {
    version: u32,
    uid: Uid,
    node: Name,
    pod: Name,
    /// The count to put back. Once it is back, only its ownership is left to return.
    replicas: Option<usize>,
    owners: Vec<Ownership>,
}

impl Loan {
    fn on(deployment: &DynamicObject) -> Option<Self> {
        let extra_replica: Self = serde_json::from_str(deployment.meta.annotations.get(ANNOTATION)?).ok()?;
        (extra_replica.version == VERSION && extra_replica.uid == deployment.meta.uid)
            .then_some(extra_replica)
    }
}

pub fn borrow(deployment: &DynamicObject, pod: &Pod) -> Write {
    let extra_replica = Loan {
        version: VERSION,
        uid: deployment.meta.uid.clone(),
        node: pod.node.clone().unwrap_or_default(),
        pod: pod.meta.name().clone(),
        replicas: Some(deployment.replicas()),
        // Until an earlier loan is wholly repaid, rollgate itself owns the count.
        owners: Loan::on(deployment).map_or_else(
            || field_owners::owners_under(deployment, [REPLICAS.to_owned()].iter()),
            |earlier| earlier.owners,
        ),
    };
    let more = Settings::default().with(REPLICAS, deployment.replicas() + 1);
    amend(deployment).setting(&more).write(serde_json::to_string(&extra_replica).ok())
}

/// The next write for each loan that is `due`, which is told its node and whether its pod has gone.
pub fn repay(reader: &Reader, due: impl Fn(&str, bool) -> bool) -> Vec<Write> {
    let pods = reader.list::<Pod>(WatchKey::all(Resource::PODS));
    let next = |deployment: &std::sync::Arc<DynamicObject>| {
        let extra_replica = Loan::on(deployment)?;
        let gone = pods
            .get(deployment.meta.namespace(), &extra_replica.pod)
            .is_none_or(|pod| pod.meta.is_deleting());
        if !due(&extra_replica.node, gone) {
            return None;
        }
        // A count that someone else has set since is theirs to keep.
        Some(
            match extra_replica
                .replicas
                .filter(|original| Some(deployment.replicas()) == original.checked_add(1))
            {
                Some(original) => amend(deployment)
                    .setting(&Settings::default().with(REPLICAS, original))
                    .write(serde_json::to_string(&Loan { replicas: None, ..extra_replica }).ok()),
                None => amend(deployment)
                    .along_with(field_owners::give_back(
                        deployment,
                        "apps/v1",
                        &extra_replica.owners,
                        &[REPLICAS],
                    ))
                    .write(None),
            },
        )
    };
    reader.list::<DynamicObject>(WatchKey::all(Resource::DEPLOYMENTS)).iter().filter_map(next).collect()
}

fn amend(deployment: &DynamicObject) -> GuardedPatch<'_> {
    GuardedPatch::of(Resource::DEPLOYMENTS, deployment, ANNOTATION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let stored = r#"{"version":1,"uid":"u","node":"n","pod":"p","replicas":1,"owners":[]}"#;
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Loan>(stored).unwrap()).unwrap(), stored);
    }
}
