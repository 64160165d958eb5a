//! Keeps a watch open for each list that a screen, a query or an operation reads.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedSender, time::Instant};

use super::EngineMessage;
use crate::{
    cluster::{Clusters, RequestError, WakeEpoch, WatchGuard},
    model::{Freshness, Resource, Store, Update, WatchKey},
};

/// Going back to the last screen, or from a plan to its operation, should not cost another list.
const LINGER: Duration = Duration::from_secs(45);

pub struct Watches {
    clusters: Clusters,
    messages: UnboundedSender<EngineMessage>,
    open: HashMap<WatchKey, Watch>,
    opened: u64,
    /// The epoch in which the open watches began.
    epoch: WakeEpoch,
}

struct Watch {
    number: u64,
    has_objects: bool,
    unneeded_since: Option<Instant>,
    _guard: WatchGuard,
}

impl Watches {
    pub fn new(clusters: Clusters, messages: UnboundedSender<EngineMessage>) -> Self {
        Self { epoch: clusters.sleep().epoch(), clusters, messages, open: HashMap::new(), opened: 0 }
    }

    pub fn is_current(&self, watch_key: &WatchKey, number: u64) -> bool {
        self.open.get(watch_key).is_some_and(|watch| watch.number == number)
    }

    /// Takes in what a current watch has reported.
    pub fn apply(&mut self, watch_key: &WatchKey, update: Update, store: &mut Store) {
        if let Some(watch) = self.open.get_mut(watch_key) {
            match update {
                Update::Listed(_) => {
                    watch.has_objects = true;
                    self.clusters.sleep().note_caught_up(self.epoch);
                }
                Update::Became(Freshness::Forbidden(_) | Freshness::Absent) => watch.has_objects = false,
                _ => {}
            }
        }
        store.apply(watch_key, update);
    }

    pub async fn until_woken(&self) {
        self.clusters.sleep().ends(self.epoch).await;
    }

    /// After a sleep, restarts every watch, and marks it stale until it has relisted. Returns their keys.
    pub fn begin_again_if_woken(&mut self, store: &mut Store) -> Vec<WatchKey> {
        let epoch = self.clusters.sleep().epoch();
        if std::mem::replace(&mut self.epoch, epoch) == epoch {
            return Vec::new();
        }
        self.clusters.reconnect();
        let stale = Freshness::Stale { since: self.clusters.now(), cause: RequestError::Slept.to_string() };
        for (watch_key, earlier) in std::mem::take(&mut self.open) {
            let state = if earlier.has_objects { stale.clone() } else { Freshness::Syncing };
            store.apply(&watch_key, Update::Became(state.clone()));
            let (number, sink) = self.next_sink(&watch_key);
            let _guard = self.clusters.watch_again(watch_key.clone(), state, sink);
            self.open.insert(watch_key, Watch { number, _guard, ..earlier });
        }
        self.open.keys().cloned().collect()
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.open.values().filter_map(|watch| watch.unneeded_since).min().map(|since| since + LINGER)
    }

    pub fn keep<'s>(&mut self, needed: impl Iterator<Item = &'s WatchKey>, store: &mut Store) {
        let now = Instant::now();
        self.open.values_mut().for_each(|watch| watch.unneeded_since = watch.unneeded_since.or(Some(now)));
        for watch_key in needed {
            match self.open.get_mut(watch_key) {
                Some(watch) => watch.unneeded_since = None,
                None => self.open(watch_key),
            }
        }
        let expired =
            self.open.extract_if(|_, watch| watch.unneeded_since.is_some_and(|since| now >= since + LINGER));
        expired.for_each(|(watch_key, _)| store.forget(&watch_key));
    }

    /// Does not let those of these resources linger.
    pub fn drop_unneeded(&mut self, resources: &[Resource], store: &mut Store) {
        let unneeded = self.open.extract_if(|watch_key, watch| {
            watch.unneeded_since.is_some() && resources.contains(&watch_key.resource)
        });
        unneeded.for_each(|(watch_key, _)| store.forget(&watch_key));
    }

    fn open(&mut self, watch_key: &WatchKey) {
        let (number, sink) = self.next_sink(watch_key);
        let _guard = self.clusters.watch(watch_key.clone(), sink);
        self.open
            .insert(watch_key.clone(), Watch { number, has_objects: false, unneeded_since: None, _guard });
    }

    fn next_sink(&mut self, watch_key: &WatchKey) -> (u64, impl Fn(Update) + Send + Sync + use<>) {
        self.opened += 1;
        let number = self.opened;
        let messages = self.messages.clone();
        let name = Arc::new(watch_key.clone());
        (number, move |update| drop(messages.send(EngineMessage::Update(name.clone(), number, update))))
    }
}
