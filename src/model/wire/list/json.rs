//! Finds the items of a JSON list in a buffer that may end anywhere.

use bytes::{Buf, BytesMut};
use serde_json::{Deserializer, value::RawValue};

use super::Page;
use crate::model::{
    Resource,
    wire::{DecodeError, decode, from_json},
};

#[derive(Clone, Copy)]
pub enum DecoderState {
    Start,
    Key,
    Value(Field),
    Item,
    End,
}

#[derive(Clone, Copy)]
pub enum Field {
    Metadata,
    Items,
    Other,
}

impl DecoderState {
    /// Consumes one token or value. False when that takes more bytes.
    pub fn step(
        &mut self,
        resource: &Resource,
        pending: &mut BytesMut,
        page: &mut Page,
    ) -> Result<bool, DecodeError> {
        let Some(&first) = pending.first() else { return Ok(false) };
        let (next, used) = match (*self, first) {
            (_, b' ' | b'\t' | b'\r' | b'\n') | (Self::Key | Self::Item, b',') | (Self::Value(_), b':') => {
                (*self, 1)
            }
            (Self::Start, b'{') | (Self::Item, b']') => (Self::Key, 1),
            (Self::Key, b'}') => (Self::End, 1),
            (Self::Value(Field::Items), b'[') => (Self::Item, 1),
            (Self::Start | Self::End, _) => return Err(DecodeError("not a Kubernetes list".into())),
            _ => {
                let Some(value) = whole_value(pending)? else { return Ok(false) };
                (self.after(value, resource, page)?, value.len())
            }
        };
        *self = next;
        pending.advance(used);
        Ok(true)
    }

    fn after(self, value: &[u8], resource: &Resource, page: &mut Page) -> Result<Self, DecodeError> {
        Ok(match (self, value) {
            (Self::Key, b"\"metadata\"") => Self::Value(Field::Metadata),
            (Self::Key, b"\"items\"") => Self::Value(Field::Items),
            (Self::Key, _) => Self::Value(Field::Other),
            (Self::Item, _) => {
                page.objects.push(decode(resource, value)?);
                Self::Item
            }
            (Self::Value(Field::Metadata), _) => {
                page.meta = from_json(value)?;
                Self::Key
            }
            _ => Self::Key,
        })
    }
}

fn whole_value(pending: &[u8]) -> Result<Option<&[u8]>, DecodeError> {
    match Deserializer::from_slice(pending).into_iter::<&RawValue>().next().transpose() {
        // Only the byte after a number shows that it has ended.
        Ok(value) => Ok(value.map(|raw| raw.get().as_bytes()).filter(|value| value.len() < pending.len())),
        // serde takes a number that stops short for a bad one.
        Err(error) if error.is_eof() || matches!(pending.last(), Some(b'-' | b'+' | b'.' | b'e' | b'E')) => {
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}
