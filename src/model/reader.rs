//! Reading the store. A reader records each watch that it is asked for. The engine starts those watches,
//! and recomputes a result only when one of them changes.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    Analysis, ClusterRef, Freshness, Listing, Name, Objects, Resource, Stamp, Store, Stored, Unknown,
    WatchKey, store::WatchCache,
};

/// Whether a result may be used before a watch has synced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Optional,
    Required,
}

/// What a rollout's new units are judged by, beyond their readiness.
#[derive(Clone, Debug, Default)]
pub enum Scrutiny {
    /// The built-in signals, and any analysis on record.
    #[default]
    AsRecorded,
    /// This analysis, in place of the record's.
    By(Arc<Analysis>),
    /// Nothing. For work that takes no verdict on trust, and must not wait for a source of evidence.
    Skipped,
}

impl From<Option<Arc<Analysis>>> for Scrutiny {
    fn from(analysis: Option<Arc<Analysis>>) -> Self {
        analysis.map_or(Self::AsRecorded, Self::By)
    }
}

pub struct Reader<'a> {
    store: &'a Store,
    /// The API server's time.
    pub now: Timestamp,
    asked: RefCell<BTreeMap<WatchKey, Interest>>,
    wide: RefCell<Option<Name>>,
    scrutiny: RefCell<Scrutiny>,
}

/// The watches that a result was read from, with the state and version of each.
#[derive(Debug)]
pub struct ReadSet(Vec<(WatchKey, Interest, Freshness, Stamp)>);

impl ReadSet {
    /// Whether all that the result required had answered.
    pub fn is_loaded(&self) -> bool {
        self.0.iter().all(|(_, need, state, _)| *need == Interest::Optional || *state != Freshness::Syncing)
    }
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a Store, now: Timestamp) -> Self {
        Self { store, now, asked: RefCell::default(), wide: RefCell::default(), scrutiny: RefCell::default() }
    }

    /// The result of `read`, with every rollout in it judged so.
    pub fn with_scrutiny<T>(&self, scrutiny: Scrutiny, read: impl FnOnce() -> T) -> T {
        let outer = self.scrutiny.replace(scrutiny);
        let value = read();
        self.scrutiny.replace(outer);
        value
    }

    pub fn scrutiny(&self) -> Scrutiny {
        self.scrutiny.borrow().clone()
    }

    /// For reading every workload in a namespace, or in all: one watch of each resource then serves them all.
    /// A listing may now hold more than its selector asked for, so workloads pick their own by owner.
    pub fn widen(&self, namespace: &str) {
        self.wide.replace(Some(namespace.into()));
    }

    pub fn list<T: Stored>(&self, watch_key: WatchKey) -> Listing<'a, T> {
        self.open(watch_key, Interest::Required)
    }

    /// Like `list`, for what is nice to have: nothing waits for it.
    pub fn peek<T: Stored>(&self, watch_key: WatchKey) -> Listing<'a, T> {
        self.open(watch_key, Interest::Optional)
    }

    /// Like `peek`, for evidence: a list that has gone stale is unknown.
    pub fn peek_live<T: Stored>(&self, watch_key: WatchKey) -> Listing<'a, T> {
        let objects = self.peek(watch_key)?;
        objects.stale_cause().map_or(Ok(objects), |cause| Err(Unknown::Unreadable(cause)))
    }

    /// Starts a watch that the result will need, without reading it yet.
    pub fn prefetch(&self, watch_key: WatchKey) {
        drop(self.open::<super::DynamicObject>(watch_key, Interest::Required));
    }

    fn open<T: Stored>(&self, mut watch_key: WatchKey, need: Interest) -> Listing<'a, T> {
        let namespace = std::mem::take(&mut watch_key.namespace);
        let wide = self.wide.borrow().clone().filter(|_| watch_key.resource != Resource::NODES);
        if wide.is_some() {
            watch_key.labels.clear();
        }
        // A watch of every namespace serves each of them.
        if wide.is_none_or(|scope| !scope.is_empty())
            && !self.store.caches.get(&watch_key).is_some_and(|cache| cache.listed)
        {
            watch_key.namespace = namespace.clone();
        }
        let cache = self.store.caches.get(&watch_key);
        self.note(watch_key, need);
        Objects::of(cache, namespace)
    }

    /// Every watch that was asked for.
    pub fn sources(&self) -> Vec<WatchKey> {
        self.asked.borrow().keys().cloned().collect()
    }

    /// Each watch that the result requires, and its state.
    pub fn required(&self) -> Vec<(WatchKey, Freshness)> {
        let asked = self.asked.borrow();
        let required = asked.iter().filter(|(_, need)| **need == Interest::Required);
        required.map(|(watch_key, _)| (watch_key.clone(), self.state(watch_key))).collect()
    }

    /// Whether every watch has answered, the optional ones too.
    pub fn has_answers(&self) -> bool {
        self.asked.borrow().keys().all(|watch_key| self.state(watch_key) != Freshness::Syncing)
    }

    /// Why the current context's cluster has given nothing at all, if that is so.
    pub fn unreachable(&self) -> Option<String> {
        self.required().into_iter().find_map(|(watch_key, state)| match state {
            Freshness::Stale { cause, .. } if !self.store.caches.get(&watch_key)?.listed => Some(cause),
            _ => None,
        })
    }

    /// The result of `read`, and what it read.
    pub fn tracking<T>(&self, read: impl FnOnce() -> T) -> (T, ReadSet) {
        let outer = self.asked.take();
        let value = read();
        let trace = |(watch_key, need): (&WatchKey, &Interest)| {
            (watch_key.clone(), *need, self.state(watch_key), self.stamp(watch_key))
        };
        let read_set = ReadSet(self.asked.borrow().iter().map(trace).collect());
        outer.into_iter().for_each(|(watch_key, need)| self.note(watch_key, need));
        (value, read_set)
    }

    /// Whether none of these watches has changed. If so, they count as read again.
    pub fn revalidate(&self, ReadSet(sources): &ReadSet) -> bool {
        let stands = sources.iter().all(|(watch_key, _, state, stamp)| {
            self.stamp(watch_key) == *stamp && self.state(watch_key) == *state
        });
        if stands {
            sources.iter().for_each(|(watch_key, need, ..)| self.note(watch_key.clone(), *need));
        }
        stands
    }

    fn stamp(&self, watch_key: &WatchKey) -> Stamp {
        self.store.caches.get(watch_key).map(|cache| cache.history.stamp()).unwrap_or_default()
    }

    fn note(&self, watch_key: WatchKey, need: Interest) {
        self.asked
            .borrow_mut()
            .entry(watch_key)
            .and_modify(|known| *known = need.max(*known))
            .or_insert(need);
    }

    fn state(&self, watch_key: &WatchKey) -> Freshness {
        match self.store.caches.get(watch_key) {
            // A workload cluster that has never answered is treated as inaccessible.
            Some(WatchCache { freshness: Freshness::Stale { cause, .. }, listed: false, .. })
                if watch_key.side != ClusterRef::Current =>
            {
                Freshness::Forbidden(cause.clone())
            }
            Some(cache) => cache.freshness.clone(),
            None => Freshness::Syncing,
        }
    }

    /// `Stale` if anything required is, else `Syncing` if anything is, else `Live`.
    /// What is forbidden or absent is settled: each caller says what it makes of that.
    pub fn freshness(&self) -> Freshness {
        self.freshness_of(|_| true)
    }

    pub fn freshness_of(&self, matters: impl Fn(&WatchKey) -> bool) -> Freshness {
        let states =
            self.required().into_iter().filter(|(watch_key, _)| matters(watch_key)).map(|(_, state)| state);
        let worst = states.filter_map(|state| match state {
            Freshness::Stale { since, .. } => Some((since, state)),
            Freshness::Syncing => Some((Timestamp::MAX, state)),
            _ => None,
        });
        worst.min_by_key(|(since, _)| *since).map_or(Freshness::Live, |(_, state)| state)
    }
}
