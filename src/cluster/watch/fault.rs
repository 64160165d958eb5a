//! The ways in which a list or a watch fails, and what each means.

use std::time::Duration;

use crate::{
    cluster::{RequestError, Status},
    model::{Freshness, wire::DecodeError},
};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    RequestError(#[from] RequestError),
    #[error("{}", refusal(*.code, .status))]
    Refused { code: u16, status: Status },
    #[error("the server sent {0}; check that its URL leads to a Kubernetes API server")]
    Unreadable(#[from] DecodeError),
    #[error("the API server has stopped answering; check the network and the VPN")]
    Silent,
    #[error("the API server, or a proxy before it, ends each watch at once")]
    HungUp,
}

impl Fault {
    /// An answer that asking again soon would not change, unless the server is starting.
    pub fn settled(&self) -> Option<Freshness> {
        match self {
            Self::Refused { code: 403, status } => Some(Freshness::Forbidden(status.message.clone())),
            Self::Refused { code: 404, .. } => Some(Freshness::Absent),
            Self::RequestError(error @ RequestError::NoAccess(_)) => {
                Some(Freshness::Forbidden(error.to_string()))
            }
            _ => None,
        }
    }

    /// Whether changes may have been lost, so that the watch cannot be resumed.
    pub fn needs_relist(&self) -> bool {
        matches!(self, Self::Refused { code: 410, .. } | Self::Unreadable(_))
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Silent | Self::RequestError(RequestError::Timeout { .. }))
    }

    /// Whether a healthy server does this now and then.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Refused { code: 410 | 429 | 500.., .. })
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let Self::Refused { status, .. } = self else { return None };
        status.retry_after.map(|seconds| Duration::from_secs(seconds.max(1).into()))
    }
}

fn refusal(code: u16, Status { message, .. }: &Status) -> String {
    match code {
        401 => RequestError::Login("the server answered 401 Unauthorized".into()).to_string(),
        400 => {
            format!("the API server refused the request: {message}; check the selector and the server's URL")
        }
        429 => format!("the API server is throttling requests: {message}"),
        _ => format!("the API server answered {code}: {message}"),
    }
}
