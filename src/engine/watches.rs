//! Keeps a watch open for each source that something needs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedSender, time::Instant};

use super::Message;
use crate::{
    cluster::{Clusters, Unanswered, Waking, WatchGuard},
    model::{Freshness, Store, Update, WatchKey},
};

/// Going back to the last screen, or from a plan to its operation, should not cost another list.
const LINGER: Duration = Duration::from_secs(45);

pub struct Watches {
    clusters: Clusters,
    messages: UnboundedSender<Message>,
    open: HashMap<WatchKey, Watch>,
    opened: u64,
    /// The one in which the open watches began.
    waking: Waking,
}

struct Watch {
    number: u64,
    has_objects: bool,
    unneeded_since: Option<Instant>,
    _guard: WatchGuard,
}

impl Watches {
    pub fn new(clusters: Clusters, messages: UnboundedSender<Message>) -> Self {
        Self { waking: clusters.sleep().waking(), clusters, messages, open: HashMap::new(), opened: 0 }
    }

    pub fn is_current(&self, source: &WatchKey, number: u64) -> bool {
        self.open.get(source).is_some_and(|watch| watch.number == number)
    }

    /// Takes in what a current watch has reported.
    pub fn apply(&mut self, source: &WatchKey, update: Update, store: &mut Store) {
        if let Some(watch) = self.open.get_mut(source) {
            match update {
                Update::Listed(_) => {
                    watch.has_objects = true;
                    self.clusters.sleep().note_caught_up(self.waking);
                }
                Update::Became(Freshness::Forbidden(_) | Freshness::Absent) => watch.has_objects = false,
                _ => {}
            }
        }
        store.apply(source, update);
    }

    pub async fn until_woken(&self) {
        self.clusters.sleep().ends(self.waking).await;
    }

    /// After a sleep, every source is stale until a new watch has listed it. Returns those sources.
    pub fn begin_again_if_woken(&mut self, store: &mut Store) -> Vec<WatchKey> {
        let waking = self.clusters.sleep().waking();
        if std::mem::replace(&mut self.waking, waking) == waking {
            return Vec::new();
        }
        self.clusters.reconnect();
        let stale = Freshness::Stale { since: self.clusters.now(), cause: Unanswered::Slept.to_string() };
        for (source, earlier) in std::mem::take(&mut self.open) {
            let state = if earlier.has_objects { stale.clone() } else { Freshness::Syncing };
            store.apply(&source, Update::Became(state.clone()));
            let (number, sink) = self.next_sink(&source);
            let _guard = self.clusters.watch_again(source.clone(), state, sink);
            self.open.insert(source, Watch { number, _guard, ..earlier });
        }
        self.open.keys().cloned().collect()
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.open.values().filter_map(|watch| watch.unneeded_since).min().map(|since| since + LINGER)
    }

    pub fn keep<'s>(&mut self, needed: impl Iterator<Item = &'s WatchKey>, store: &mut Store) {
        let now = Instant::now();
        self.open.values_mut().for_each(|watch| watch.unneeded_since = watch.unneeded_since.or(Some(now)));
        for source in needed {
            match self.open.get_mut(source) {
                Some(watch) => watch.unneeded_since = None,
                None => self.open(source),
            }
        }
        let expired =
            self.open.extract_if(|_, watch| watch.unneeded_since.is_some_and(|since| now >= since + LINGER));
        expired.for_each(|(source, _)| store.forget(&source));
    }

    fn open(&mut self, source: &WatchKey) {
        let (number, sink) = self.next_sink(source);
        let _guard = self.clusters.watch(source.clone(), sink);
        self.open.insert(source.clone(), Watch { number, has_objects: false, unneeded_since: None, _guard });
    }

    fn next_sink(&mut self, source: &WatchKey) -> (u64, impl Fn(Update) + Send + Sync + use<>) {
        self.opened += 1;
        let number = self.opened;
        let messages = self.messages.clone();
        let name = Arc::new(source.clone());
        (number, move |update| drop(messages.send(Message::Update(name.clone(), number, update))))
    }
}
