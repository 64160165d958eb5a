//! What rollgate has changed and not yet restored. `--since` does not filter this.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use serde::Serialize;

use super::survey::RolloutKey;
use crate::{
    engine::Handle,
    kinds::{self, release},
    model::{Name, Scrutiny},
    rollout::Target,
};

/// A report is most wanted when things have gone wrong, so it does not wait long for the cluster.
const READ_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeftChanged {
    pub kind: String,
    pub namespace: Name,
    pub name: Name,
    pub what: Vec<String>,
    /// Whether the cluster says so now. If not, this comes from the journal's last entry.
    pub live: bool,
}

/// The rollout that was `named` is read even if the journal shows nothing left changed in it.
pub async fn read(
    handle: &Handle,
    last_known: &BTreeMap<RolloutKey, Vec<String>>,
    named: Option<Target>,
) -> Vec<LeftChanged> {
    if let Some(target) = named.filter(|_| last_known.is_empty()) {
        return read_one(handle, target, &[]).await;
    }
    let reads = last_known.iter().filter_map(|((kind, namespace, name), journaled)| {
        let profile = kinds::profiles().find(|profile| profile.name == kind)?;
        Some(read_one(handle, Target::new(profile, namespace, name), journaled))
    });
    let mut all: Vec<_> = futures::future::join_all(reads).await.into_iter().flatten().collect();
    let mut seen = HashSet::new();
    all.retain(|it| seen.insert((it.kind.clone(), it.namespace.clone(), it.name.clone())));
    all
}

/// A release is told by its workloads.
async fn read_one(handle: &Handle, target: Target, journaled: &[String]) -> Vec<LeftChanged> {
    let entry = |Target { kind, key }: &Target, what, live| LeftChanged {
        kind: kind.name.into(),
        namespace: key.namespace.clone(),
        name: key.name.clone(),
        what,
        live,
    };
    let unread = entry(&target, journaled.to_vec(), false);
    let read = handle.query(move |reader| {
        let rollouts = reader.with_scrutiny(Scrutiny::Skipped, || match release::is_release(&target) {
            true => release::read(reader, &target),
            false => kinds::of(&target).read_summary(reader, &target, None).map(|rollout| vec![rollout]),
        });
        rollouts
            .map(|all| Vec::from_iter(all.iter().map(|it| entry(&it.target, kinds::left_changed(it), true))))
    });
    let mut found = match tokio::time::timeout(READ_TIMEOUT, read).await {
        Ok(Ok(Ok(found))) => found,
        Ok(Ok(Err(kinds::Unavailable::NotFound(_)))) => Vec::new(),
        _ => vec![unread],
    };
    found.retain(|it| !it.what.is_empty());
    found
}
