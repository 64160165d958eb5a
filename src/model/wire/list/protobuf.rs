//! Finds the items of a protobuf list in a buffer that may end anywhere.
//!
//! After the magic bytes comes an envelope whose field 2 is the list. The list's field 1 is its
//! metadata, and each field 2 is an item. All of these fields start with their length.

use bytes::{Buf, BytesMut};
use prost::Message;

use super::{ListMeta, Page};
use crate::model::{
    Resource,
    wire::{DecodeError, MAGIC, decode_protobuf},
};

const FIELD_1: u8 = 1 << 3 | 2;
const FIELD_2: u8 = 2 << 3 | 2;
const LONGEST_LENGTH: usize = 10;

#[derive(Clone, Copy)]
pub enum DecoderState {
    Magic,
    Envelope,
    List { left: usize },
    End,
}

impl DecoderState {
    /// Consumes one field. False when that takes more bytes.
    pub fn step(
        &mut self,
        resource: &Resource,
        pending: &mut BytesMut,
        page: &mut Page,
    ) -> Result<bool, DecodeError> {
        match *self {
            Self::Magic => {
                pending.advance(MAGIC.len());
                *self = Self::Envelope;
                return Ok(true);
            }
            Self::List { left: 0 } | Self::End => {
                pending.clear();
                *self = Self::End;
                return Ok(false);
            }
            _ => {}
        }
        let Some((tag, header, length)) = field_header(pending)? else { return Ok(false) };
        if let (Self::Envelope, FIELD_2) = (*self, tag) {
            pending.advance(header);
            *self = Self::List { left: length };
            return Ok(true);
        }
        if pending.len() - header < length {
            return Ok(false);
        }
        pending.advance(header);
        let body = pending.split_to(length).freeze();
        if let Self::List { left } = self {
            *left = left.checked_sub(header + length).ok_or_else(malformed)?;
            match tag {
                FIELD_1 => page.meta = ListMeta::decode(body)?,
                FIELD_2 => page.objects.push(decode_protobuf(resource, body)?),
                _ => {}
            }
        }
        Ok(true)
    }
}

/// The next field's tag, the size of its header, and the length of its body.
fn field_header(pending: &[u8]) -> Result<Option<(u8, usize, usize)>, DecodeError> {
    let Some((&tag, mut rest)) = pending.split_first() else { return Ok(None) };
    if tag & 0x87 != 2 {
        return Err(malformed());
    }
    if rest.len() < LONGEST_LENGTH && rest.iter().all(|byte| byte & 0x80 != 0) {
        return Ok(None);
    }
    let length = prost::decode_length_delimiter(&mut rest)?;
    Ok(Some((tag, pending.len() - rest.len(), length)))
}

fn malformed() -> DecodeError {
    DecodeError("a malformed protobuf list".into())
}
