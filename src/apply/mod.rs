//! The only writer. It takes only what the planner built, and journals each write before and after.

mod access_review;
mod calls;
mod events;
mod helm_history;
mod hook;
mod journal;
mod lease;
#[cfg(test)]
mod tests;
mod workplace;

use std::{sync::Weak, time::Duration};

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};

pub use calls::is_admission_denial;
pub use events::{APPROVAL_EVENTS, Announcement, approval_in};
pub use helm_history::journaled;
pub use hook::{missing_program, notify, run as run_hook};
pub use journal::{Journal, JournalEntry, JournalEvent, JournalWriter};
pub use lease::{Lease, Vacancy};
pub use workplace::Workplace;

use crate::{
    cluster::{Call, Clusters, Reply, RequestError, StartupGrace, WakeEpoch},
    model::ClusterRef,
    plan::Permit,
    write::{Action, WriteError},
};

/// Enough for a wide batch, without overloading the API server.
const MAX_CONCURRENT_WRITES: usize = 16;
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// The lease may come back from an outage after the watches do. Any other write is then planned anew.
const COMMAND_AWAITS_LEASE: Duration = Duration::from_secs(5);

pub struct Writer {
    clusters: Clusters,
    user: OnceCell<String>,
    /// Tells this process's leases from those of the same user's others.
    nonce: String,
    slots: Semaphore,
}

impl Writer {
    pub fn new(clusters: Clusters) -> Self {
        let nonce = format!("{}-{:x}", std::process::id(), jiff::Timestamp::now().as_millisecond());
        Self { clusters, user: OnceCell::new(), nonce, slots: Semaphore::new(MAX_CONCURRENT_WRITES) }
    }

    pub fn holder(&self, user: &str) -> String {
        format!("{user}#{}", self.nonce)
    }

    /// Makes one write, once. `output` gets each line that a command prints.
    pub async fn apply(
        &self,
        permit: &Permit,
        journal: &JournalWriter,
        lease: Option<&Weak<Lease>>,
        output: impl Fn(String) + Send + Sync,
    ) -> Result<(), WriteError> {
        let write = permit.write();
        let (epoch, slot) = self.admit(&write.action, lease).await?;
        let summary = write.summary.clone();
        let units = write.starts.clone();
        journal
            .record(JournalEvent::Sending { write: summary.clone(), units: units.clone() })
            .map_err(WriteError::Final)?;
        let (result, printed) = match &write.action {
            Action::Run(hook) => hook::run(hook, Workplace(&self.clusters), output).await,
            action => (self.send(epoch, action).await, Vec::new()),
        };
        drop(slot);
        let refusal = result.as_ref().err().map(WriteError::to_string);
        journal.record_or_log(JournalEvent::Answer { write: summary, units, refusal, output: printed });
        result
    }

    /// Waits for a free write slot. Fails if the Lease is not held, or this machine has slept since planning.
    async fn admit(
        &self,
        action: &Action,
        lease: Option<&Weak<Lease>>,
    ) -> Result<(WakeEpoch, Option<SemaphorePermit<'_>>), WriteError> {
        let slept = || WriteError::Unavailable(RequestError::Slept.to_string());
        let epoch = self.clusters.sleep().caught_up().ok_or_else(slept)?;
        let (slot, max_wait) = match action {
            Action::Run(_) => (None, COMMAND_AWAITS_LEASE),
            _ => (self.slots.acquire().await.ok(), Duration::ZERO),
        };
        if let Some(lease) = lease {
            lease::writable_within(lease, max_wait).await?;
        }
        if self.clusters.sleep().epoch() != epoch {
            return Err(slept());
        }
        Ok((epoch, slot))
    }

    async fn send(&self, epoch: WakeEpoch, action: &Action) -> Result<(), WriteError> {
        let Some((call, object)) = calls::request(action, calls::Mode::Real) else { return Ok(()) };
        let doubt = match self.clusters.send_during(epoch, action.side(), call).await {
            // The planner asks again for a while. Admission plugins that are not ready answer 403 too.
            Ok(reply) if reply.could_be_startup() => {
                return Err(WriteError::Forbidden(reply.status().message));
            }
            Ok(reply) if reply.is_success() => return Ok(()),
            Ok(reply) => match calls::refusal(action, &reply) {
                WriteError::Unavailable(cause) if reply.code >= 500 => cause,
                certain => return Err(certain),
            },
            Err(cause) => cause.to_string(),
        };
        if self.has_landed(action, &object).await { Ok(()) } else { Err(WriteError::Unavailable(doubt)) }
    }

    /// Reads the object to learn whether a write with no reply took effect. Nothing is resent until then.
    async fn has_landed(&self, action: &Action, object: &str) -> bool {
        let mut grace = StartupGrace::default();
        loop {
            if let Ok(reply) = self.clusters.send(action.side(), Call::get(object)).await
                && !(reply.could_be_startup() && grace.should_retry())
                && let Some(has_landed) = calls::has_landed(action, &reply)
            {
                return has_landed;
            }
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    async fn call(&self, call: Call) -> Result<Reply, RequestError> {
        self.clusters.send(&ClusterRef::Current, call).await
    }
}
