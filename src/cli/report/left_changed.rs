//! What is still changed. That has no age, so `--since` does not bear on it.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;

use super::survey::Subject;
use crate::{engine::Handle, kinds, model::Name, rollout::Target};

/// A report is most wanted when things have gone wrong, so it does not wait long for the cluster.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LeftChanged {
    pub kind: String,
    pub namespace: Name,
    pub name: Name,
    pub what: Vec<String>,
    /// Whether the cluster says so now. If not, this is the journal's last word.
    pub live: bool,
}

/// The rollout that was `named` is looked at even if the journal has nothing against it.
pub async fn read(
    handle: &Handle,
    last_words: &BTreeMap<Subject, Vec<String>>,
    named: Option<Target>,
) -> Vec<LeftChanged> {
    if let Some(target) = named.filter(|_| last_words.is_empty()) {
        return Vec::from_iter(look(handle, target, &[]).await);
    }
    let looks = last_words.iter().filter_map(|((kind, namespace, name), last_word)| {
        let profile = kinds::ALL.iter().map(|kind| kind.profile()).find(|profile| profile.name == kind)?;
        Some(look(handle, Target::new(profile, namespace, name), last_word))
    });
    futures::future::join_all(looks).await.into_iter().flatten().collect()
}

async fn look(handle: &Handle, target: Target, last_word: &[String]) -> Option<LeftChanged> {
    let kind = target.kind.name.to_owned();
    let key = target.key.clone();
    let read = handle.query(move |reader| {
        kinds::of(&target).read_summary(reader, &target).map(|rollout| kinds::left_changed(&rollout))
    });
    let (what, live) = match tokio::time::timeout(PATIENCE, read).await {
        Ok(Ok(Ok(what))) => (what, true),
        Ok(Ok(Err(kinds::Unavailable::NotFound(_)))) => (Vec::new(), true),
        _ => (last_word.to_vec(), false),
    };
    (!what.is_empty()).then_some(LeftChanged { kind, namespace: key.namespace, name: key.name, what, live })
}
