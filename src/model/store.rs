//! The objects of every watch, and how far each can be trusted.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use jiff::Timestamp;

use super::{
    Budget, DynamicObject, Event, Key, Meta, Name, Node, Pod, Samples, WatchKey, history::ChangeLog,
};

/// A busy namespace makes events without end; the oldest go first.
const MAX_EVENTS: usize = 2000;

/// Pods, nodes, budgets, events and samples have their own types; every other resource is a `DynamicObject`.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Pod(Arc<Pod>),
    Node(Arc<Node>),
    Budget(Arc<Budget>),
    Event(Arc<Event>),
    Samples(Arc<Samples>),
    DynamicObject(Arc<DynamicObject>),
}

impl Object {
    pub fn meta(&self) -> &Meta {
        match self {
            Self::Pod(pod) => &pod.meta,
            Self::Node(node) => &node.meta,
            Self::Budget(budget) => &budget.meta,
            Self::Event(event) => &event.meta,
            Self::Samples(samples) => &samples.meta,
            Self::DynamicObject(document) => &document.meta,
        }
    }

    /// The node that it is, or that hosts it.
    fn node(&self) -> Option<&Name> {
        match self {
            Self::Node(node) => Some(node.meta.name()),
            _ => self.hosted_pod().map(|(host, _)| host),
        }
    }

    fn hosted_pod(&self) -> Option<(&Name, &Arc<Pod>)> {
        match self {
            Self::Pod(pod) => Some((pod.host()?, pod)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Freshness {
    /// The first list has not arrived.
    #[default]
    Syncing,
    Live,
    /// The watch is not known to be current. Its objects stay, as of `since`.
    Stale {
        since: Timestamp,
        cause: String,
    },
    /// The server refuses this user, or there are no credentials for that cluster.
    Forbidden(String),
    /// The server has no such resource.
    Absent,
}

/// What a watch reports.
#[derive(Debug)]
pub enum Update {
    /// A whole list, which replaces what was there. The watch is now live.
    Listed(Vec<Object>),
    Put(Object),
    Removed(Key),
    Became(Freshness),
}

#[derive(Debug, Default)]
pub(super) struct WatchCache {
    pub freshness: Freshness,
    pub listed: bool,
    pub objects: BTreeMap<Key, Object>,
    /// The pods that run on each node or are meant for it, in the order of their keys.
    pub by_host: HashMap<Name, Vec<Arc<Pod>>>,
    pub history: ChangeLog,
}

#[derive(Debug, Default)]
pub struct Store {
    pub(super) caches: HashMap<WatchKey, WatchCache>,
    lists: u64,
}

impl Store {
    pub fn apply(&mut self, watch_key: &WatchKey, update: Update) {
        let cache = match self.caches.get_mut(watch_key) {
            Some(cache) => cache,
            None => self.caches.entry(watch_key.clone()).or_default(),
        };
        match update {
            Update::Listed(objects) => {
                self.lists += 1;
                let history = ChangeLog::of_list(self.lists);
                *cache =
                    WatchCache { freshness: Freshness::Live, listed: true, history, ..WatchCache::default() };
                objects.into_iter().for_each(|object| cache.put(object));
            }
            Update::Put(object) => cache.put(object),
            Update::Removed(key) => cache.remove(&key),
            Update::Became(freshness @ Freshness::Stale { .. }) => cache.freshness = freshness,
            Update::Became(Freshness::Live) => cache.freshness = Freshness::Live,
            Update::Became(freshness) => *cache = WatchCache { freshness, ..WatchCache::default() },
        }
    }

    pub fn forget(&mut self, watch_key: &WatchKey) {
        self.caches.remove(watch_key);
    }
}

impl WatchCache {
    fn put(&mut self, object: Object) {
        let key = object.meta().key.clone();
        self.remove(&key);
        self.history.note(object.node());
        if let Some((host, pod)) = object.hosted_pod() {
            let pods = self.by_host.entry(host.clone()).or_default();
            pods.insert(pods.partition_point(|other| other.meta.key < key), pod.clone());
        }
        let is_event = matches!(object, Object::Event(_));
        self.objects.insert(key, object);
        if is_event && self.objects.len() > MAX_EVENTS {
            self.drop_oldest_events();
        }
    }

    fn remove(&mut self, key: &Key) {
        let Some(gone) = self.objects.remove(key) else { return };
        self.history.note(gone.node());
        if let Some((host, pod)) = gone.hosted_pod()
            && let Some(pods) = self.by_host.get_mut(host)
        {
            pods.retain(|other| !Arc::ptr_eq(other, pod));
            if pods.is_empty() {
                self.by_host.remove(host);
            }
        }
    }

    fn drop_oldest_events(&mut self) {
        let dated = self.objects.iter().filter_map(|(key, object)| match object {
            Object::Event(event) => Some((event.at, key.clone())),
            _ => None,
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort_unstable();
        for (_, key) in dated.iter().take(MAX_EVENTS / 4) {
            self.objects.remove(key);
        }
    }
}
