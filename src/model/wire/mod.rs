//! From the API server's bytes to the slim types.
//!
//! Each shape names only the fields that we keep. Those of pods and nodes read protobuf as well as
//! JSON, so their tags are the field numbers of `k8s.io/api/core/v1/generated.proto`.

mod budget;
mod container;
mod document;
mod event;
mod list;
mod meta;
mod metrics;
mod node;
mod peer_rules;
mod placement;
mod pod;
mod quantity;
mod samples;
mod status;
#[cfg(test)]
mod tests;
mod watch;

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use document::document;
pub use list::{ListDecoder, Page};
pub use quantity::quantity;
pub use samples::{matrix, query_error, usage};
pub use status::Status;
pub use watch::WatchEvent;

use super::{Name, Object, Resource, text::printable};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);

impl From<serde_json::Error> for DecodeError {
    // serde quotes the value that it did not expect, and that may be part of a Secret.
    fn from(error: serde_json::Error) -> Self {
        let what = if error.is_data() { "JSON of another shape" } else { "malformed JSON" };
        Self(format!("{what} at column {}", error.column()))
    }
}

impl From<prost::DecodeError> for DecodeError {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}

/// Reads one object from JSON.
pub fn decode(resource: &Resource, json: &[u8]) -> Result<Object, DecodeError> {
    Ok(match *resource {
        Resource::PODS => Object::Pod(Arc::new(from_json::<pod::WirePod>(json)?.into())),
        Resource::NODES => Object::Node(Arc::new(from_json::<node::WireNode>(json)?.into())),
        Resource::BUDGETS => Object::Budget(Arc::new(budget::budget(document(json)?))),
        Resource::EVENTS => Object::Event(Arc::new(event::event(document(json)?))),
        Resource::SERVER_METRICS => Object::DynamicObject(Arc::new(metrics::metrics(json))),
        _ => Object::DynamicObject(Arc::new(document(json)?)),
    })
}

/// Whether lists of this resource can be read from protobuf.
pub fn reads_protobuf(resource: &Resource) -> bool {
    matches!(*resource, Resource::PODS | Resource::NODES)
}

fn decode_protobuf(resource: &Resource, message: Bytes) -> Result<Object, DecodeError> {
    match *resource {
        Resource::PODS => Ok(Object::Pod(Arc::new(pod::WirePod::decode(message)?.into()))),
        Resource::NODES => Ok(Object::Node(Arc::new(node::WireNode::decode(message)?.into()))),
        _ => Err(DecodeError("protobuf where JSON was asked for".into())),
    }
}

/// What every protobuf reply starts with.
const MAGIC: &[u8] = b"k8s\0";

/// A null counts as absent. That is rare, so it is paid for only when the direct way fails.
fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, DecodeError> {
    serde_json::from_slice(json).or_else(|_| {
        let mut value = serde_json::from_slice(json)?;
        drop_nulls(&mut value);
        Ok(serde_json::from_str(&value.to_string())?)
    })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

fn word(text: &str) -> Name {
    Name::new(printable(text))
}

fn prose(text: &str) -> String {
    printable(text).trim().to_owned()
}
