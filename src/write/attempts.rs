//! What became of each write that an operation has made.

use std::{collections::HashMap, fmt, mem::discriminant, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{Write, WriteId};
use crate::model::{Key, Pod, Resource};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Sent,
    Landed,
    Refused(WriteError),
}

/// Why a write did not happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteError {
    /// Its guard failed: the object has changed, or is gone.
    Outdated(String),
    /// RBAC denied it, as an API server does until it has read its roles.
    Forbidden(String),
    Budget(String),
    /// The server's own rate limit, and how many seconds it asks for.
    Throttled(u32),
    /// KubeVirt has begun a live migration, after which the pod goes by itself.
    Migrating,
    /// An admission webhook denied an eviction, for now.
    Webhook(String),
    /// The server could not take it just now.
    Unavailable(String),
    /// Asking again would not help.
    Final(String),
}

impl WriteError {
    fn pause(&self) -> Option<SignedDuration> {
        let millis = match self {
            Self::Outdated(_) => 250,
            Self::Forbidden(_) | Self::Budget(_) | Self::Unavailable(_) => 1000,
            Self::Throttled(seconds) => i64::from(*seconds).clamp(1, 30) * 1000,
            Self::Migrating | Self::Webhook(_) => 3000,
            Self::Final(_) => return None,
        };
        Some(SignedDuration::from_millis(millis))
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Outdated(text) => write!(f, "it may have changed in the meantime ({text})"),
            Self::Throttled(_) => f.write_str("the API server's rate limit"),
            Self::Migrating => f.write_str("migrating: KubeVirt is moving its virtual machine"),
            Self::Forbidden(text)
            | Self::Budget(text)
            | Self::Webhook(text)
            | Self::Unavailable(text)
            | Self::Final(text) => f.write_str(text),
        }
    }
}

#[derive(Clone, Debug)]
struct Attempt {
    state: State,
    at: Timestamp,
    answered: Timestamp,
    /// Kept while the write is asked again, so that its cause stays on the screen.
    last_refusal: Option<WriteError>,
    /// When it was first refused for that kind of reason.
    refused_since: Timestamp,
    removes: Option<Arc<Pod>>,
    patches: Option<(Resource, Key)>,
}

#[derive(Clone, Debug, Default)]
pub struct Attempts(HashMap<WriteId, Attempt>);

impl Attempts {
    pub fn state(&self, id: &WriteId) -> Option<&State> {
        self.0.get(id).map(|attempt| &attempt.state)
    }

    pub fn last_refusal(&self, id: &WriteId) -> Option<&WriteError> {
        self.0.get(id)?.last_refusal.as_ref()
    }

    /// Its last refusal, and for how long the server has been giving that answer.
    pub fn refused_for(&self, id: &WriteId) -> Option<(&WriteError, SignedDuration)> {
        let attempt = self.0.get(id).filter(|attempt| attempt.state != State::Landed)?;
        Some((attempt.last_refusal.as_ref()?, attempt.answered.duration_since(attempt.refused_since)))
    }

    /// Whether it has been sent and not refused.
    pub fn is_made(&self, id: &WriteId) -> bool {
        matches!(self.state(id), Some(State::Sent | State::Landed))
    }

    /// How many have had no answer yet.
    pub fn count_sent(&self) -> usize {
        self.0.values().filter(|attempt| attempt.state == State::Sent).count()
    }

    pub fn may_send(&self, id: &WriteId, now: Timestamp) -> bool {
        self.0.get(id).is_none_or(|attempt| match &attempt.state {
            State::Refused(refusal) => {
                refusal.pause().is_some_and(|pause| now.duration_since(attempt.at) >= pause)
            }
            State::Sent | State::Landed => false,
        })
    }

    /// Whether a patch of the same object has had no answer. Its reply may be lost, and a second patch would
    /// overwrite the only proof that it landed.
    pub fn follows_unanswered_patch(&self, write: &Write) -> bool {
        let object = write.patches();
        object.is_some() && self.0.values().any(|it| it.state == State::Sent && it.patches == object)
    }

    /// When the earliest of its writes was last heard of.
    pub fn earliest(&self) -> Option<Timestamp> {
        self.0.values().map(|attempt| attempt.at).min()
    }

    /// The pods whose removal has been sent and not refused.
    pub fn removed(&self) -> impl Iterator<Item = &Arc<Pod>> {
        let made = self.0.values().filter(|attempt| !matches!(attempt.state, State::Refused(_)));
        made.filter_map(|attempt| attempt.removes.as_ref())
    }

    pub fn send(&mut self, write: &Write, now: Timestamp) {
        let attempt = self.0.entry(write.id.clone()).or_insert_with(|| Attempt {
            state: State::Sent,
            at: now,
            answered: now,
            last_refusal: None,
            refused_since: now,
            removes: write.removes.clone(),
            patches: write.patches(),
        });
        (attempt.state, attempt.at) = (State::Sent, now);
    }

    pub fn settle(&mut self, id: &WriteId, result: Result<(), WriteError>, now: Timestamp) {
        if let Some(attempt) = self.0.get_mut(id) {
            (attempt.at, attempt.answered) = (now, now);
            if attempt.last_refusal.as_ref().map(discriminant) != result.as_ref().err().map(discriminant) {
                attempt.refused_since = now;
            }
            attempt.last_refusal = result.clone().err();
            attempt.state = result.map_or_else(State::Refused, |()| State::Landed);
        }
    }
}
