//! Reads a list as its bytes arrive, so that only one object at a time is held in full.

mod json;
mod protobuf;

use bytes::BytesMut;
use prost::Message;
use serde::Deserialize;

use super::{DecodeError, MAGIC};
use crate::model::{Object, Resource};

/// Far more than etcd lets one object be.
const MAX_PENDING: usize = 64 << 20;

#[derive(Debug, Default)]
pub struct Page {
    pub objects: Vec<Object>,
    pub meta: ListMeta,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    #[prost(string, tag = "2")]
    pub resource_version: String,
    /// The token for the next page; empty on the last.
    #[prost(string, tag = "3")]
    #[serde(rename = "continue")]
    pub next: String,
}

pub struct ListDecoder {
    resource: Resource,
    pending: BytesMut,
    state: DecoderState,
    page: Page,
}

enum DecoderState {
    Start,
    Json(json::DecoderState),
    Protobuf(protobuf::DecoderState),
}

impl ListDecoder {
    pub fn new(resource: Resource) -> Self {
        Self { resource, pending: BytesMut::new(), state: DecoderState::Start, page: Page::default() }
    }

    pub fn feed(&mut self, chunk: &[u8]) -> Result<(), DecodeError> {
        let Self { resource, pending, state, page } = self;
        pending.extend_from_slice(chunk);
        if pending.len() > MAX_PENDING {
            return Err(DecodeError("an object of over 64 MiB".into()));
        }
        if matches!(state, DecoderState::Start) && pending.len() >= MAGIC.len() {
            *state = if pending.starts_with(MAGIC) {
                DecoderState::Protobuf(protobuf::DecoderState::Magic)
            } else {
                DecoderState::Json(json::DecoderState::Start)
            };
        }
        match state {
            DecoderState::Start => {}
            DecoderState::Json(state) => while state.step(resource, pending, page)? {},
            DecoderState::Protobuf(state) => while state.step(resource, pending, page)? {},
        }
        Ok(())
    }

    /// Fails unless the list was whole: half a list would pass for a cluster with half its pods.
    pub fn finish(self) -> Result<Page, DecodeError> {
        match self.state {
            DecoderState::Json(json::DecoderState::End)
            | DecoderState::Protobuf(protobuf::DecoderState::End) => {
                if self.page.meta.resource_version.is_empty() {
                    Err(DecodeError("not a Kubernetes list".into()))
                } else {
                    Ok(self.page)
                }
            }
            _ => Err(DecodeError("a list that was cut short".into())),
        }
    }
}
