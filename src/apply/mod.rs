//! The only writer. It takes only what the planner built, and journals each write before and after.

mod calls;
mod events;
mod hook;
mod inquiry;
mod journal;
mod lease;

use std::{sync::Weak, time::Duration};

use tokio::sync::{OnceCell, Semaphore};

pub use hook::notify;
pub use journal::{Entry, Fact, Journal, Scribe};
pub use lease::Lease;

use crate::{
    cluster::{Call, Clusters, Reply, Unanswered},
    kinds::{Action, Refusal},
    model::Side,
    plan::Permit,
};

/// Enough to keep a wide batch moving, and too few to trouble the server.
const MOST_AT_ONCE: usize = 16;
const READ_AGAIN: Duration = Duration::from_secs(1);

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
        Self { clusters, user: OnceCell::new(), nonce, slots: Semaphore::new(MOST_AT_ONCE) }
    }

    pub fn holder(&self, user: &str) -> String {
        format!("{user}#{}", self.nonce)
    }

    /// Makes one write, once. `output` gets each line that a command prints.
    pub async fn apply(
        &self,
        permit: &Permit,
        scribe: &Scribe,
        lease: Option<&Weak<Lease>>,
        output: impl Fn(String) + Send + Sync,
    ) -> Result<(), Refusal> {
        let write = permit.write();
        let slot = match write.action {
            Action::Run(_) => None,
            _ => self.slots.acquire().await.ok(),
        };
        let released = || Refusal::Outdated("the lease was released".into());
        lease.map_or(Ok(()), |lease| lease.upgrade().ok_or_else(released)?.may_write())?;
        let (summary, units) = (write.summary.clone(), write.starts.clone());
        scribe
            .note(Fact::Sending { write: summary.clone(), units: units.clone() })
            .map_err(Refusal::Final)?;
        let (result, printed) = match &write.action {
            Action::Run(hook) => hook::run(hook, output).await,
            action => (self.send(action).await, Vec::new()),
        };
        drop(slot);
        let refusal = result.as_ref().err().map(Refusal::to_string);
        scribe.note_if_able(Fact::Answer { write: summary, units, refusal, output: printed });
        result
    }

    async fn send(&self, action: &Action) -> Result<(), Refusal> {
        let Some((call, object)) = calls::request(action, calls::Mode::Real) else { return Ok(()) };
        let doubt = match self.call(call).await {
            Ok(reply) if reply.is_success() => return Ok(()),
            Ok(reply) => match calls::refusal(action, &reply) {
                Refusal::Unavailable(cause) if reply.code >= 500 => cause,
                certain => return Err(certain),
            },
            Err(cause) => cause.to_string(),
        };
        // It may have landed. Only the object can say, so nothing is sent again until that has been read.
        loop {
            match self.call(Call::get(&object)).await.ok().and_then(|reply| calls::has_landed(action, &reply))
            {
                Some(true) => return Ok(()),
                Some(false) => return Err(Refusal::Unavailable(doubt)),
                None => tokio::time::sleep(READ_AGAIN).await,
            }
        }
    }

    async fn call(&self, call: Call) -> Result<Reply, Unanswered> {
        self.clusters.send(&Side::Home, call).await
    }
}
