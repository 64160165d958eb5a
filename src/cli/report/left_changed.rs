//! What rollgate has changed and not yet restored. `--since` does not filter this.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;

use super::survey::RolloutKey;
use crate::{
    engine::Handle,
    kinds,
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
        return Vec::from_iter(read_one(handle, target, &[]).await);
    }
    let reads = last_known.iter().filter_map(|((kind, namespace, name), journaled)| {
        let profile = kinds::ALL.iter().map(|kind| kind.profile()).find(|profile| profile.name == kind)?;
        Some(read_one(handle, Target::new(profile, namespace, name), journaled))
    });
    futures::future::join_all(reads).await.into_iter().flatten().collect()
}

async fn read_one(handle: &Handle, target: Target, journaled: &[String]) -> Option<LeftChanged> {
    let kind = target.kind.name.to_owned();
    let key = target.key.clone();
    let read = handle.query(move |reader| {
        reader
            .with_scrutiny(Scrutiny::Skipped, || kinds::of(&target).read_summary(reader, &target))
            .map(|rollout| kinds::left_changed(&rollout))
    });
    let (what, live) = match tokio::time::timeout(READ_TIMEOUT, read).await {
        Ok(Ok(Ok(what))) => (what, true),
        Ok(Ok(Err(kinds::Unavailable::NotFound(_)))) => (Vec::new(), true),
        _ => (journaled.to_vec(), false),
    };
    (!what.is_empty()).then_some(LeftChanged { kind, namespace: key.namespace, name: key.name, what, live })
}
