//! Reading the store. A reader notes each source that it is asked for, so code that reads something
//! has thereby asked for its watch, and its result is known to depend on nothing else.

use std::{cell::RefCell, collections::BTreeMap, marker::PhantomData, sync::Arc};

use jiff::Timestamp;

use super::{
    Budget, ClusterRef, DynamicObject, Event, Freshness, Key, Name, Node, Object, Pod, Resource, Stamp,
    Store, WatchKey, store::Feed,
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

/// A type that the store holds.
pub trait Stored: 'static {
    fn of(object: &Object) -> Option<&Arc<Self>>;
}

macro_rules! stored {
    ($($type:ident),*) => {$(
        impl Stored for $type {
            fn of(object: &Object) -> Option<&Arc<Self>> {
                if let Object::$type(found) = object { Some(found) } else { None }
            }
        }
    )*};
}
stored!(Pod, Node, Budget, Event, DynamicObject);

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

    fn open<T>(&self, mut source: WatchKey, need: Interest) -> Listing<'a, T> {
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
        Listing { feed, namespace, item: PhantomData }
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

/// The objects of one source.
pub struct Listing<'a, T> {
    feed: Option<&'a Feed>,
    namespace: Name,
    item: PhantomData<T>,
}

impl<'a, T: Stored> Listing<'a, T> {
    pub fn freshness(&self) -> &'a Freshness {
        self.feed.map_or(&Freshness::Syncing, |feed| &feed.freshness)
    }

    /// Whether an empty listing means that there is nothing.
    pub fn is_known(&self) -> bool {
        self.feed.is_some_and(|feed| feed.listed)
    }

    /// Why it is not known.
    pub fn obstacle(&self) -> &'a str {
        match self.freshness() {
            Freshness::Stale { cause, .. } | Freshness::Forbidden(cause) => cause,
            Freshness::Absent => "the server has no such resource",
            Freshness::Syncing | Freshness::Live => "still loading",
        }
    }

    pub fn stamp(&self) -> Stamp {
        self.feed.map(|feed| feed.history.stamp()).unwrap_or_default()
    }

    /// The nodes that have changed since then, or whose pods have. `None` if that is not known.
    pub fn nodes_changed_since(&self, then: Stamp) -> Option<impl Iterator<Item = &'a Name> + use<'a, T>> {
        self.feed.filter(|feed| feed.listed)?.history.nodes_since(then)
    }

    pub fn known(self) -> Option<Self> {
        self.is_known().then_some(self)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&'a Arc<T>> {
        T::of(self.feed?.objects.get(&Key::new(namespace, name))?)
    }

    /// In order of namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.in_namespace(&self.namespace)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        let (first, namespace) = (Key::new(namespace, ""), Name::from(namespace));
        let from = self.feed.map(|feed| feed.objects.range(first..)).into_iter().flatten();
        from.take_while(move |(key, _)| namespace.is_empty() || key.namespace == namespace)
            .filter_map(|(_, object)| T::of(object))
    }
}

impl<'a> Listing<'a, Event> {
    /// The warnings about a pod, oldest first. An Event's name begins with that of its subject.
    pub fn warnings_about(&self, pod: &Pod) -> Vec<&'a Event> {
        let first = Key::new(pod.meta.namespace(), &format!("{}.", pod.meta.name()));
        let from = self.feed.map(|feed| feed.objects.range(first.clone()..)).into_iter().flatten();
        let named = from
            .take_while(|(key, _)| key.namespace == first.namespace && key.name.starts_with(&*first.name));
        let events = named.filter_map(|(_, object)| Event::of(object)).map(Arc::as_ref);
        let mut warnings: Vec<_> =
            events.filter(|event| event.warning && event.about_uid == pod.meta.uid).collect();
        warnings.sort_by_key(|event| event.at);
        warnings
    }
}

impl<'a> Listing<'a, Pod> {
    pub fn on_node(&self, node: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.hosted_by(node).iter().filter(|pod| pod.node.is_some())
    }

    /// Those on the node, and those that are pinned to it and not yet scheduled.
    pub fn hosted_by(&self, node: &str) -> &'a [Arc<Pod>] {
        self.feed.and_then(|feed| feed.by_host.get(node)).map_or(&[], Vec::as_slice)
    }
}
