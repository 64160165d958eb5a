//! A one-off read of the store, answered when every watch that it needs has synced.

use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::dependencies::{Dependencies, Pacing};
use crate::model::{Reader, Store};

/// Only a list's arrival can complete a query, and that bypasses the throttling.
const PACING: Pacing =
    Pacing { share: 1, shortest_gap: Duration::from_secs(3600), longest_gap: Duration::from_secs(3600) };

pub struct Query {
    /// Returns whether it is over.
    attempt: Box<dyn FnMut(&Reader) -> bool + Send>,
    dependencies: Dependencies,
}

impl Query {
    /// The error says why the cluster could not be read at all.
    pub fn new<T: Send + 'static>(
        mut read: impl FnMut(&Reader) -> T + Send + 'static,
        reply: oneshot::Sender<Result<T, String>>,
    ) -> Self {
        let mut reply = Some(reply);
        let attempt = move |reader: &Reader| {
            let value = read(reader);
            let abandoned = reply.as_ref().is_none_or(oneshot::Sender::is_closed);
            let answer = reader.unreachable().map(Err).or_else(|| reader.has_answers().then_some(Ok(value)));
            answer.map(|answer| reply.take().map(|reply| reply.send(answer))).is_some() || abandoned
        };
        Self { attempt: Box::new(attempt), dependencies: Dependencies::new(PACING) }
    }

    pub fn dependencies(&mut self) -> &mut Dependencies {
        &mut self.dependencies
    }

    pub fn try_answer(&mut self, store: &Store, now: Timestamp) -> bool {
        self.dependencies.refresh(store, now, &mut self.attempt).unwrap_or(false)
    }
}
