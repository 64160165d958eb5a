//! Lists and watches one resource, as a reflector does, and reports when its data is stale.
//!
//! A quiet watch looks the same as a dead one. So each is asked to end after a few seconds and is
//! then resumed: ending on time proves that this connection works, with no separate probe. Where watches share
//! a connection and nothing is being changed, they take turns at that; see `link`.

mod batch;
mod discovery;
mod fault;
mod list;
mod poll;
mod sample;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use http::Response;
use jiff::Timestamp;
use kube::client::Body;
use tokio::{
    task::AbortHandle,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{
    Call, Clusters, Reply, RequestError, StartupGrace,
    call::JSON,
    connection::{Connection, Interruption},
    lines::Lines,
    link::Link,
    vigil::Counted,
};
use crate::model::{
    Freshness, Name, Resource, Update, WatchKey,
    wire::{self, WatchEvent},
};
use batch::Batch;
use fault::Fault;
pub use list::Cached;
use list::{ListFrom, ListRequest};

const WATCH_LASTS: Duration = Duration::from_secs(8);
/// How much later than it was asked to a watch may end.
const OVERDUE_AFTER: Duration = Duration::from_secs(5);
/// A watch that has been silent for this long, or has outlived its end by as much, is stale.
const STALE_AFTER: Duration = Duration::from_secs(13);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// Rights are granted and CRDs are installed, but seldom.
const SETTLED_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_EVENT: usize = 64 << 20;

/// Stops its watch when it is dropped.
#[derive(Debug)]
#[must_use]
pub struct WatchGuard(AbortHandle);

impl Drop for WatchGuard {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn spawn(
    clusters: Clusters,
    watch_key: WatchKey,
    freshness: Freshness,
    sink: Box<dyn Fn(Update) + Send + Sync>,
) -> WatchGuard {
    let connection = clusters.connection(&watch_key.side);
    let was_live = matches!(freshness, Freshness::Stale { .. });
    let watcher = Watcher {
        interruption: was_live.then(|| connection.interruption()),
        was_live,
        grace: StartupGrace::default(),
        connection,
        protobuf: wire::reads_protobuf(&watch_key.resource),
        list_from: clusters.cached.first_list(&watch_key),
        clusters,
        asked_for: watch_key.resource,
        watch_key,
        sink,
        freshness,
        current_at: Instant::now(),
        failures: 0,
        doze: None,
    };
    WatchGuard(tokio::spawn(watcher.run()).abort_handle())
}

#[derive(PartialEq)]
enum Ended {
    ByServer,
    Early,
}

struct Watcher {
    clusters: Clusters,
    connection: Arc<Connection>,
    asked_for: Resource,
    /// With its resource as discovery last gave it.
    watch_key: WatchKey,
    sink: Box<dyn Fn(Update) + Send + Sync>,
    protobuf: bool,
    list_from: ListFrom,
    /// As last reported.
    freshness: Freshness,
    /// When the objects were last known to be current.
    current_at: Instant,
    /// Since a watch last ran to its end.
    failures: u32,
    /// Whether the server has let it watch, and has not refused for good since.
    was_live: bool,
    interruption: Option<Interruption>,
    grace: StartupGrace,
    doze: Option<Counted>,
}

impl Watcher {
    async fn run(mut self) {
        if let Some(sampling) = self.watch_key.sampling.clone() {
            return self.sample(sampling).await;
        }
        if self.watch_key.resource.is_polled() {
            return self.poll().await;
        }
        let mut resume_from = None;
        loop {
            let outcome = match &mut resume_from {
                Some(version) => self.follow(version).await,
                None => self.relist().await.map(|version| resume_from = Some(version)),
            };
            let Err(fault) = outcome else { continue };
            tracing::debug!("watch of {}: {fault}", self.watch_key.resource.name());
            if fault.needs_relist() {
                resume_from = None;
            }
            if fault.is_timeout() {
                self.connection.reconnect();
            }
            let pause = self.handle_fault(&fault);
            // A stale watch is live again only after a relist.
            if self.freshness != Freshness::Live {
                resume_from = None;
            }
            sleep(pause).await;
        }
    }

    /// Reports a fault, unless one more try may hide it, and says how long to wait.
    fn handle_fault(&mut self, fault: &Fault) -> Duration {
        self.failures = self.failures.saturating_add(1);
        if self.was_live {
            self.interruption = Some(self.connection.interruption());
        }
        if let Some(settled) = fault.settled() {
            return self.handle_refusal(fault, settled);
        }
        // JSON is the more forgiving of the two.
        if matches!(fault, Fault::Unreadable(_))
            && std::mem::take(&mut self.protobuf)
            && self.freshness == Freshness::Syncing
        {
            return Duration::ZERO;
        }
        let pause = fault.retry_after().map_or(self.backoff(), |asked| asked.min(LONGEST_PAUSE * 4));
        let tolerated = match self.freshness {
            Freshness::Live => 1 + u32::from(fault.is_transient()),
            _ => 3 * u32::from(fault.is_transient()),
        };
        if self.failures > tolerated || self.current_at.elapsed() + pause >= STALE_AFTER {
            self.report_stale(fault.to_string());
        }
        pause
    }

    /// A 403 or 404 is retried for a while if any watch that was live is disconnected: the server may be starting.
    fn handle_refusal(&mut self, fault: &Fault, settled: Freshness) -> Duration {
        if self.connection.has_interruptions() && self.grace.should_retry() {
            if matches!(self.freshness, Freshness::Live | Freshness::Stale { .. }) {
                self.report_stale(format!(
                    "{fault} (it may be starting, so rollgate asks again for a minute)"
                ));
            }
            return self.backoff();
        }
        (self.was_live, self.interruption) = (false, None);
        self.report(settled);
        SETTLED_PAUSE
    }

    fn backoff(&self) -> Duration {
        (FIRST_PAUSE.saturating_mul(1 << self.failures.min(8)) / 2).min(LONGEST_PAUSE)
    }

    async fn relist(&mut self) -> Result<Name, Fault> {
        let connection = self.connection.clone();
        let request_timeout = self.clusters.shared.request_timeout;
        if self.asked_for.needs_discovery() {
            self.watch_key.resource =
                discovery::resolve(&connection, self.asked_for, request_timeout).await?;
        }
        let watch_key = self.watch_key.clone();
        // A later list from the cache could go back in time.
        let from = std::mem::replace(&mut self.list_from, ListFrom::Storage);
        let listing = ListRequest {
            connection: &connection,
            watch_key: &watch_key,
            from,
            protobuf: self.protobuf,
            request_timeout,
        }
        .fetch();
        tokio::pin!(listing);
        let (objects, version) = tokio::select! {
            listed = &mut listing => listed,
            () = sleep_until(self.current_at + STALE_AFTER), if self.freshness == Freshness::Live => {
                self.report_stale("the API server is slow to list".into());
                listing.await
            }
        }?;
        if matches!(self.freshness, Freshness::Stale { .. }) {
            tracing::info!("{} are live again", watch_key.resource.name());
        }
        (self.freshness, self.current_at) = (Freshness::Live, Instant::now());
        (self.sink)(Update::Listed(objects));
        Ok(version)
    }

    /// Follows one watch to its end, moving `version` along.
    async fn follow(&mut self, version: &mut Name) -> Result<(), Fault> {
        let next_vigil = self.clusters.vigils.next();
        let turn = next_vigil.as_ref().and_then(|_| self.connection.link()?.take_turn());
        let (began, lasts) = (Instant::now(), turn.unwrap_or(WATCH_LASTS));
        let doze = turn.map(|_| self.clusters.vigils.doze());
        let seconds = lasts.as_secs().to_string();
        let query = [("watch", "true"), ("allowWatchBookmarks", "true"), ("timeoutSeconds", &seconds)];
        let call = read(&self.watch_key, &[query.as_slice(), &[("resourceVersion", version)]].concat());
        let mut response = timeout_at(self.current_at + STALE_AFTER, open(&self.connection, call, JSON))
            .await
            .map_err(|_| Fault::Silent)??;
        (self.current_at, self.doze) = (Instant::now(), doze);
        (self.was_live, self.interruption, self.grace) = (true, None, StartupGrace::default());
        let link = response.extensions_mut().remove::<Arc<Link>>();
        let shared = link.as_ref().filter(|_| turn.is_some());
        let recalled = async {
            let Some((link, next_vigil)) = shared.zip(next_vigil) else {
                return std::future::pending().await;
            };
            tokio::select! { () = link.needs_proof() => {}, () = next_vigil => {} }
            // One that has missed its own turn is not to be let off.
            if began.elapsed() >= lasts {
                std::future::pending::<()>().await;
            }
        };
        let ended =
            self.read_events(response.into_body(), version, began + lasts + OVERDUE_AFTER, recalled).await;
        if let Some(link) = shared.filter(|_| !matches!(ended, Err(Fault::Silent))) {
            self.current_at = self.current_at.max(link.heard());
        }
        if ended? == Ended::ByServer {
            if began.elapsed() < LONGEST_PAUSE / 4 {
                return Err(Fault::HungUp);
            }
            self.current_at = Instant::now();
        }
        self.failures = 0;
        Ok(())
    }

    async fn read_events(
        &mut self,
        body: Body,
        version: &mut Name,
        overdue: Instant,
        recalled: impl Future<Output = ()>,
    ) -> Result<Ended, Fault> {
        let (mut lines, mut recalled) = (Lines::new(body, LONGEST_EVENT), std::pin::pin!(recalled));
        // What it holds when the watch fails is sent again, since `version` has not moved past it.
        let mut batch = Batch::new();
        let ended = loop {
            let deadline = batch.due().unwrap_or(overdue.max(self.current_at + STALE_AFTER));
            let line = tokio::select! {
                line = timeout_at(deadline, lines.next()) => line,
                () = &mut recalled => break Ended::Early,
            };
            match line {
                Ok(line) => {
                    let Some(line) = line? else { break Ended::ByServer };
                    if !line.trim_ascii().is_empty() {
                        batch.push(line);
                        // Events long after the watch should have ended do not prove it current.
                        self.current_at = Instant::now().min(overdue);
                    }
                }
                Err(_) if batch.due().is_none() => return Err(Fault::Silent),
                Err(_) => {}
            }
            if batch.due().is_some_and(|due| due <= Instant::now()) {
                self.deliver(&mut batch, version)?;
            }
        };
        self.deliver(&mut batch, version).map(|()| ended)
    }

    fn deliver(&self, batch: &mut Batch, version: &mut Name) -> Result<(), Fault> {
        batch
            .take()
            .iter()
            .try_for_each(|line| self.apply(WatchEvent::read(&self.watch_key.resource, line)?, version))
    }

    fn apply(&self, change: WatchEvent, version: &mut Name) -> Result<(), Fault> {
        match change {
            WatchEvent::Put(object) => {
                version.clone_from(&object.meta().resource_version);
                (self.sink)(Update::Put(object));
            }
            WatchEvent::Removed(object) => {
                version.clone_from(&object.meta().resource_version);
                (self.sink)(Update::Removed(object.meta().key.clone()));
            }
            WatchEvent::Bookmark(reached) => *version = reached,
            WatchEvent::Failed { code, status } => return Err(Fault::Refused { code, status }),
        }
        Ok(())
    }

    fn report_stale(&mut self, cause: String) {
        let since = match self.freshness {
            Freshness::Stale { since, .. } => since,
            _ => self.clusters.now().checked_sub(self.current_at.elapsed()).unwrap_or(Timestamp::MIN),
        };
        self.report(Freshness::Stale { since, cause });
    }

    fn report(&mut self, freshness: Freshness) {
        if freshness == self.freshness {
            return;
        }
        if let Freshness::Stale { cause, .. } | Freshness::Forbidden(cause) = &freshness {
            tracing::warn!("cannot follow {}: {cause}", self.watch_key.resource.name());
        }
        self.freshness = freshness.clone();
        (self.sink)(Update::Became(freshness));
        self.doze = None;
    }
}

/// A request for the watched collection. Parameters with no value are left out.
fn read(watch_key: &WatchKey, parameters: &[(&str, &str)]) -> Call {
    let selector = [("labelSelector", watch_key.labels.as_str()), ("fieldSelector", &watch_key.fields)];
    let given = selector.iter().chain(parameters).filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    Call::get(format!("{}?{query}", watch_key.resource.collection_path(&watch_key.namespace)))
}

async fn open(connection: &Connection, call: Call, accept: &str) -> Result<Response<Body>, Fault> {
    let response = connection.request(call, accept).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let reply: Result<Reply, RequestError> = Reply::read(response).await;
    Err(reply.map_or_else(Fault::from, |reply| Fault::Refused { code: reply.code, status: reply.status() }))
}
