//! One line of a watch.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{DecodeError, Status, decode, document, from_json, pod::WirePod, status::WireStatus};
use crate::model::{Name, Object, Resource};

#[derive(Debug)]
pub enum WatchEvent {
    Put(Object),
    Removed(Object),
    /// Nothing that the watch covers has changed up to this resource version.
    Bookmark(Name),
    Failed {
        code: u16,
        status: Status,
    },
}

#[derive(Deserialize)]
struct WireEvent<T> {
    r#type: EventType,
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl WatchEvent {
    pub fn read(resource: &Resource, line: &[u8]) -> Result<Self, DecodeError> {
        // Most events by far are changes to pods, which are worth reading in one pass.
        if *resource == Resource::PODS
            && let Ok(WireEvent::<WirePod> { r#type: EventType::Modified, object }) =
                serde_json::from_slice(line)
        {
            return Ok(Self::Put(Object::Pod(Arc::new(object.into()))));
        }
        let line: WireEvent<&RawValue> = serde_json::from_slice(line)?;
        let json = line.object.get().as_bytes();
        Ok(match line.r#type {
            EventType::Added | EventType::Modified => Self::Put(decode(resource, json)?),
            EventType::Deleted => Self::Removed(decode(resource, json)?),
            EventType::Bookmark => Self::Bookmark(document(json)?.meta.resource_version),
            EventType::Error => {
                let status: WireStatus = from_json(json)?;
                Self::Failed { code: status.code.try_into().unwrap_or(500), status: status.into() }
            }
        })
    }
}
