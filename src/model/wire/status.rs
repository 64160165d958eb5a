//! What the server says when it refuses.

use prost::Message;
use serde::Deserialize;

use super::{MAGIC, from_json, prose};

/// A proxy's error page can be long.
const MAX_TEXT: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub message: String,
    pub reason: String,
    /// Each cause's reason and message.
    pub causes: Vec<(String, String)>,
    /// In seconds.
    pub retry_after: Option<u32>,
}

#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "2")]
    status: WireStatus,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub(super) struct WireStatus {
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
    #[prost(message, required, tag = "5")]
    details: Details,
    #[prost(int32, tag = "6")]
    pub code: i32,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    #[prost(message, repeated, tag = "4")]
    causes: Vec<Cause>,
    #[prost(uint32, optional, tag = "5")]
    retry_after_seconds: Option<u32>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Cause {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "2")]
    message: String,
}

impl Status {
    /// Reads a `Status` in either encoding, or else the body as plain text.
    pub fn read(body: &[u8]) -> Self {
        let wire = match body.strip_prefix(MAGIC) {
            Some(message) => Envelope::decode(message).ok().map(|envelope| envelope.status),
            None => from_json::<WireStatus>(body).ok(),
        };
        wire.map(Self::from).unwrap_or_else(|| {
            let text = String::from_utf8_lossy(&body[..body.len().min(MAX_TEXT)]);
            Self { message: prose(&text), ..Self::default() }
        })
    }
}

impl From<WireStatus> for Status {
    fn from(WireStatus { message, reason, details, .. }: WireStatus) -> Self {
        Self {
            message: prose(&message),
            reason: prose(&reason),
            causes: details
                .causes
                .iter()
                .map(|cause| (prose(&cause.reason), prose(&cause.message)))
                .collect(),
            retry_after: details.retry_after_seconds.filter(|seconds| *seconds > 0),
        }
    }
}
