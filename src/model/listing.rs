//! The objects of one watch, or why they are unknown. A caller must handle the unknown case to reach the objects.

use std::{fmt, marker::PhantomData, sync::Arc};

use super::{
    Budget, DynamicObject, Event, Freshness, Key, Name, Node, Object, Pod, Samples, Stamp, store::WatchCache,
};

/// `unwrap_or_default` gives no objects, which is right only where an empty list is not taken as safe.
pub type Listing<'a, T> = Result<Objects<'a, T>, Unknown<'a>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown<'a> {
    Loading,
    /// The server refuses the list or has never answered it, for this cause.
    Unreadable(&'a str),
    /// The server has no such resource, so there are no such objects.
    NotServed,
}

/// Why it cannot be read, if that is so. A resource that the server lacks counts as readable, and empty.
pub fn unreadable<'a, T>(listing: &Listing<'a, T>) -> Option<Unknown<'a>> {
    listing.as_ref().err().copied().filter(|unknown| matches!(unknown, Unknown::Unreadable(_)))
}

impl fmt::Display for Unknown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Loading => "still loading",
            Self::Unreadable(cause) => cause,
            Self::NotServed => "the server has no such resource",
        })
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
stored!(Pod, Node, Budget, Event, Samples, DynamicObject);

/// A whole list, so what is not in it does not exist.
pub struct Objects<'a, T> {
    cache: Option<&'a WatchCache>,
    namespace: Name,
    item: PhantomData<T>,
}

impl<T> Default for Objects<'_, T> {
    fn default() -> Self {
        Self { cache: None, namespace: Name::default(), item: PhantomData }
    }
}

impl<T> Clone for Objects<'_, T> {
    fn clone(&self) -> Self {
        Self { namespace: self.namespace.clone(), ..*self }
    }
}

impl<'a, T: Stored> Objects<'a, T> {
    pub(super) fn of(cache: Option<&'a WatchCache>, namespace: Name) -> Listing<'a, T> {
        match cache.map(|cache| (cache.listed, &cache.freshness)) {
            Some((true, _)) => Ok(Self { cache, namespace, item: PhantomData }),
            Some((_, Freshness::Stale { cause, .. } | Freshness::Forbidden(cause))) => {
                Err(Unknown::Unreadable(cause))
            }
            Some((_, Freshness::Absent)) => Err(Unknown::NotServed),
            _ => Err(Unknown::Loading),
        }
    }

    pub fn stamp(&self) -> Stamp {
        self.cache.map(|cache| cache.history.stamp()).unwrap_or_default()
    }

    pub(super) fn stale_cause(&self) -> Option<&'a str> {
        if let Freshness::Stale { cause, .. } = &self.cache?.freshness { Some(cause) } else { None }
    }

    /// The nodes that have changed since then, or whose pods have. `None` if that is not known.
    pub fn nodes_changed_since(&self, then: Stamp) -> Option<impl Iterator<Item = &'a Name> + use<'a, T>> {
        self.cache?.history.nodes_since(then)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&'a Arc<T>> {
        T::of(self.cache?.objects.get(&Key::new(namespace, name))?)
    }

    /// In order of namespace, then name.
    pub fn iter(&self) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        self.in_namespace(&self.namespace)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
        let first = Key::new(namespace, "");
        let namespace = Name::from(namespace);
        let from = self.cache.map(|cache| cache.objects.range(first..)).into_iter().flatten();
        from.take_while(move |(key, _)| namespace.is_empty() || key.namespace == namespace)
            .filter_map(|(_, object)| T::of(object))
    }
}

impl<'a> Objects<'a, Event> {
    /// The warnings about a pod, oldest first. An Event's name begins with that of its subject.
    pub fn warnings_about(&self, pod: &Pod) -> Vec<&'a Event> {
        let first = Key::new(pod.meta.namespace(), &format!("{}.", pod.meta.name()));
        let from = self.cache.map(|cache| cache.objects.range(first.clone()..)).into_iter().flatten();
        let named = from
            .take_while(|(key, _)| key.namespace == first.namespace && key.name.starts_with(&*first.name));
        let events = named.filter_map(|(_, object)| Event::of(object)).map(Arc::as_ref);
        let mut warnings: Vec<_> =
            events.filter(|event| event.warning && event.involved_uid == pod.meta.uid).collect();
        warnings.sort_by_key(|event| event.at);
        warnings
    }
}

impl<'a> Objects<'a, Pod> {
    pub fn on_node(&self, node: &str) -> impl Iterator<Item = &'a Arc<Pod>> + use<'a> {
        self.hosted_by(node).iter().filter(|pod| pod.node.is_some())
    }

    /// Those on the node, and those that are pinned to it and not yet scheduled.
    pub fn hosted_by(&self, node: &str) -> &'a [Arc<Pod>] {
        self.cache.and_then(|cache| cache.by_host.get(node)).map_or(&[], Vec::as_slice)
    }
}
