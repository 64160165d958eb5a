//! What every API object has: a name, an identity, labels and an owner.

use std::{fmt, sync::Arc};

use compact_str::CompactString;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A short string from the cluster. Up to 24 bytes need no allocation.
pub type Name = CompactString;

/// An object's identity. Unlike a name, it is never used again.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Uid(pub Arc<str>);

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where an object lives. The namespace is empty for a cluster-scoped one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.namespace.as_str() {
            "" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}/{}", self.name),
        }
    }
}

/// Labels or annotations. There are few, so a list beats a map. Clones share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<Vec<(Name, Name)>>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Reads a JSON object of strings; anything else has no labels.
    pub fn from_json(object: &serde_json::Value) -> Self {
        let pairs = object.as_object().into_iter().flatten();
        pairs.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect()
    }
}

impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

/// The controller that owns an object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
    pub uid: Uid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub key: Key,
    pub uid: Uid,
    pub resource_version: Name,
    pub generation: i64,
    pub labels: Labels,
    /// Pods keep only the annotations that rollgate reads; other objects keep all.
    pub annotations: Labels,
    /// The owner reference that has `controller: true`.
    pub controller: Option<Owner>,
    pub created: Timestamp,
    /// When deletion was asked for: `deletionTimestamp` less the grace period.
    pub deleting_since: Option<Timestamp>,
    pub grace_seconds: u32,
    pub finalizers: Vec<Name>,
}

impl Meta {
    pub fn name(&self) -> &Name {
        &self.key.name
    }

    pub fn namespace(&self) -> &Name {
        &self.key.namespace
    }

    pub fn is_deleting(&self) -> bool {
        self.deleting_since.is_some()
    }

    /// `deletionTimestamp`: when its grace period is over.
    pub fn grace_ends(&self) -> Option<Timestamp> {
        self.deleting_since?.checked_add(SignedDuration::from_secs(self.grace_seconds.into())).ok()
    }

    pub fn is_controlled_by(&self, owner: &Meta) -> bool {
        self.controller.as_ref().is_some_and(|controller| controller.uid == owner.uid)
    }
}
