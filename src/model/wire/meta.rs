//! Object metadata, times and conditions.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
};

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use prost::Message;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::word;
use crate::model::{Key, Labels, Meta, Name, Owner};

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(int64, tag = "7")]
    generation: i64,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Time,
    #[prost(message, optional, tag = "9")]
    deletion_timestamp: Option<Time>,
    #[prost(int64, tag = "10")]
    deletion_grace_period_seconds: i64,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = "12")]
    pub annotations: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<OwnerReference>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
    #[prost(message, repeated, tag = "17")]
    managed_fields: Vec<ManagedFields>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct OwnerReference {
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(bool, tag = "6")]
    controller: bool,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManagedFields {
    #[prost(string, tag = "1")]
    manager: String,
    #[prost(message, required, tag = "4")]
    time: Time,
    #[prost(message, required, tag = "7")]
    fields_v1: FieldSet,
    #[prost(bytes = "bytes", tag = "8")]
    #[serde(deserialize_with = "text_as_bytes")]
    subresource: Bytes,
}

/// JSON in either encoding, and parsed only when someone asks.
#[derive(Message, Deserialize)]
#[serde(from = "Box<RawValue>")]
struct FieldSet {
    #[prost(bytes = "bytes", tag = "1")]
    json: Bytes,
}

impl From<Box<RawValue>> for FieldSet {
    fn from(raw: Box<RawValue>) -> Self {
        Self { json: Box::<str>::from(raw).into_string().into() }
    }
}

pub fn text_as_bytes<'de, D: Deserializer<'de>, B: From<String>>(deserializer: D) -> Result<B, D::Error> {
    String::deserialize(deserializer).map(B::from)
}

impl WireMeta {
    /// When the status last changed. The API server stamps this itself, whatever the writer's clock says.
    pub fn status_written(&self) -> Option<Timestamp> {
        let status = self.managed_fields.iter().filter(|entry| entry.subresource == "status");
        status.filter_map(|entry| entry.time.get()).max()
    }

    /// Who owns the field at `pointer`, such as `/f:spec/f:unschedulable`.
    pub fn manager_of(&self, pointer: &str) -> Option<Name> {
        let owns = |entry: &&ManagedFields| {
            let fields = serde_json::from_slice::<serde_json::Value>(&entry.fields_v1.json);
            fields.is_ok_and(|fields| fields.pointer(pointer).is_some())
        };
        self.managed_fields.iter().find(owns).map(|entry| word(&entry.manager))
    }
}

impl From<WireMeta> for Meta {
    fn from(wire: WireMeta) -> Self {
        let grace = SignedDuration::from_secs(wire.deletion_grace_period_seconds);
        let deleting_since = wire.deletion_timestamp.map(|due| {
            let due = due.get().unwrap_or_default();
            due.checked_sub(grace).unwrap_or(due)
        });
        let controller = wire.owner_references.iter().find(|owner| owner.controller);
        Self {
            key: Key { namespace: word(&wire.namespace), name: word(&wire.name) },
            uid: wire.uid.as_str().into(),
            resource_version: word(&wire.resource_version),
            generation: wire.generation,
            labels: labels(&wire.labels),
            annotations: labels(&wire.annotations),
            controller: controller.map(|owner| Owner {
                kind: word(&owner.kind),
                name: word(&owner.name),
                uid: owner.uid.as_str().into(),
            }),
            created: wire.creation_timestamp.get().unwrap_or_default(),
            deleting_since,
            grace_seconds: wire.deletion_grace_period_seconds.try_into().unwrap_or(0),
            finalizers: wire.finalizers.iter().map(|finalizer| word(finalizer)).collect(),
        }
    }
}

/// A workload's pods arrive together and have equal labels. Sharing them saves memory, and keeps
/// them in the processor's cache while thousands of pods are matched.
pub fn labels(pairs: &BTreeMap<String, String>) -> Labels {
    const REMEMBERED: usize = 8;
    thread_local!(static RECENT: RefCell<VecDeque<Labels>> = RefCell::default());
    RECENT.with_borrow_mut(|recent| {
        let known = recent.iter().position(|labels| labels.iter().eq(borrowed(pairs)));
        let labels = known.and_then(|at| recent.remove(at)).unwrap_or_else(|| borrowed(pairs).collect());
        recent.truncate(REMEMBERED - 1);
        recent.push_front(labels.clone());
        labels
    })
}

fn borrowed(pairs: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()))
}

/// Zero when it is absent or cannot be read.
#[derive(Clone, Copy, Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

impl Time {
    pub fn get(self) -> Option<Timestamp> {
        Timestamp::from_second(self.seconds).ok().filter(|time| time.as_second() > 0)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = <&RawValue>::deserialize(deserializer)?.get().trim_matches('"').parse::<Timestamp>();
        Ok(Self { seconds: time.map_or(0, Timestamp::as_second) })
    }
}

/// A pod's or a node's.
#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireCondition {
    #[prost(string, tag = "1")]
    r#type: String,
    #[prost(string, tag = "2")]
    status: String,
    #[prost(message, required, tag = "4")]
    pub last_transition_time: Time,
    #[prost(string, tag = "5")]
    pub reason: String,
    #[prost(string, tag = "6")]
    pub message: String,
}

impl WireCondition {
    pub fn find<'a>(conditions: &'a [Self], kind: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == kind)
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}
