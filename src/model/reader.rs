//! Reading the store. A reader notes each source that it is asked for, so code that reads something
//! has thereby asked for its watch, and its result is known to depend on nothing else.

use std::{cell::RefCell, collections::BTreeMap};

use jiff::Timestamp;

use super::{
    ClusterRef, Freshness, Listing, Name, Objects, Resource, Stamp, Store, Stored, WatchKey, store::Feed,
};

/// Whether a result may be used before a source has loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Optional,
    Required,
}

pub struct Reader<'a> {
    store: &'a Store,
    /// The API server's time.
    pub now: Timestamp,
    asked: RefCell<BTreeMap<WatchKey, Interest>>,
    wide: RefCell<Option<Name>>,
}

/// What a result was read from, and how each source stood then.
#[derive(Debug)]
pub struct Footprint(Vec<(WatchKey, Interest, Freshness, Stamp)>);

impl Footprint {
    /// Whether all that the result required had answered.
    pub fn is_loaded(&self) -> bool {
        self.0.iter().all(|(_, need, state, _)| *need == Interest::Optional || *state != Freshness::Syncing)
    }
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a Store, now: Timestamp) -> Self {
        Self { store, now, asked: RefCell::default(), wide: RefCell::default() }
    }

    /// For reading every workload in a namespace, or in all: one watch of each resource then serves them all.
    /// A listing may now hold more than its selector asked for, so workloads pick their own by owner.
    pub fn widen(&self, namespace: &str) {
        self.wide.replace(Some(namespace.into()));
    }

    pub fn list<T: Stored>(&self, source: WatchKey) -> Listing<'a, T> {
        self.open(source, Interest::Required)
    }

    /// Like `list`, for what is nice to have: nothing waits for it.
    pub fn peek<T: Stored>(&self, source: WatchKey) -> Listing<'a, T> {
        self.open(source, Interest::Optional)
    }

    /// Starts a watch that the result will need, without reading it yet.
    pub fn prefetch(&self, source: WatchKey) {
        drop(self.open::<super::DynamicObject>(source, Interest::Required));
    }

    fn open<T: Stored>(&self, mut source: WatchKey, need: Interest) -> Listing<'a, T> {
        let namespace = std::mem::take(&mut source.namespace);
        let wide = self.wide.borrow().clone().filter(|_| source.resource != Resource::NODES);
        if wide.is_some() {
            source.labels.clear();
        }
        // A watch of every namespace serves each of them.
        if wide.is_none_or(|scope| !scope.is_empty())
            && !self.store.feeds.get(&source).is_some_and(|feed| feed.listed)
        {
            source.namespace = namespace.clone();
        }
        let feed = self.store.feeds.get(&source);
        self.note(source, need);
        Objects::of(feed, namespace)
    }

    /// Every source that was asked for.
    pub fn sources(&self) -> Vec<WatchKey> {
        self.asked.borrow().keys().cloned().collect()
    }

    /// Each source that the result rests on, and its state.
    pub fn required(&self) -> Vec<(WatchKey, Freshness)> {
        let asked = self.asked.borrow();
        let required = asked.iter().filter(|(_, need)| **need == Interest::Required);
        required.map(|(source, _)| (source.clone(), self.state(source))).collect()
    }

    /// Whether every source has answered, the optional ones too.
    pub fn has_answers(&self) -> bool {
        self.asked.borrow().keys().all(|source| self.state(source) != Freshness::Syncing)
    }

    /// Why the current context's cluster has given nothing at all, if that is so.
    pub fn unreachable(&self) -> Option<String> {
        self.required().into_iter().find_map(|(source, state)| match state {
            Freshness::Stale { cause, .. } if !self.store.feeds.get(&source)?.listed => Some(cause),
            _ => None,
        })
    }

    /// The result of `read`, and what it read.
    pub fn tracking<T>(&self, read: impl FnOnce() -> T) -> (T, Footprint) {
        let outer = self.asked.take();
        let value = read();
        let trace = |(source, need): (&WatchKey, &Interest)| {
            (source.clone(), *need, self.state(source), self.stamp(source))
        };
        let footprint = Footprint(self.asked.borrow().iter().map(trace).collect());
        outer.into_iter().for_each(|(source, need)| self.note(source, need));
        (value, footprint)
    }

    /// Whether none of these sources has changed. If so, they count as read again.
    pub fn retrace(&self, Footprint(sources): &Footprint) -> bool {
        let stands = sources
            .iter()
            .all(|(source, _, state, stamp)| self.stamp(source) == *stamp && self.state(source) == *state);
        if stands {
            sources.iter().for_each(|(source, need, ..)| self.note(source.clone(), *need));
        }
        stands
    }

    fn stamp(&self, source: &WatchKey) -> Stamp {
        self.store.feeds.get(source).map(|feed| feed.history.stamp()).unwrap_or_default()
    }

    fn note(&self, source: WatchKey, need: Interest) {
        self.asked.borrow_mut().entry(source).and_modify(|known| *known = need.max(*known)).or_insert(need);
    }

    fn state(&self, source: &WatchKey) -> Freshness {
        match self.store.feeds.get(source) {
            // A workload cluster that has never answered is one with no way in.
            Some(Feed { freshness: Freshness::Stale { cause, .. }, listed: false, .. })
                if source.side != ClusterRef::Current =>
            {
                Freshness::Forbidden(cause.clone())
            }
            Some(feed) => feed.freshness.clone(),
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
            self.required().into_iter().filter(|(source, _)| matters(source)).map(|(_, state)| state);
        let worst = states.filter_map(|state| match state {
            Freshness::Stale { since, .. } => Some((since, state)),
            Freshness::Syncing => Some((Timestamp::MAX, state)),
            _ => None,
        });
        worst.min_by_key(|(since, _)| *since).map_or(Freshness::Live, |(_, state)| state)
    }
}
