//! Keeps one source current, and says so when it is not.
//!
//! A quiet watch looks the same as a dead one. So each is asked to end after a few seconds and is
//! then resumed: its punctual end proves that this very connection works, with no other probe.

mod batch;
mod fault;
mod list;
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
    Call, Clusters, Grace, Reply, Unanswered,
    call::JSON,
    lines::Lines,
    link::{Interruption, Link},
};
use crate::model::{
    Freshness, Name, Update, WatchKey,
    wire::{self, Change},
};
use batch::Batch;
use fault::Fault;
pub use list::ListFrom;
use list::ListRequest;

const WATCH_SECONDS: &str = "8";
/// A watch that has been silent for this long, or has outlived its end by as much, is stale.
const SILENCE: Duration = Duration::from_secs(13);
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
    source: WatchKey,
    freshness: Freshness,
    sink: Box<dyn Fn(Update) + Send + Sync>,
) -> WatchGuard {
    let link = clusters.link(&source.side);
    let was_live = matches!(freshness, Freshness::Stale { .. });
    let watcher = Watcher {
        interruption: was_live.then(|| link.interruption()),
        was_live,
        grace: Grace::default(),
        link,
        protobuf: wire::reads_protobuf(&source.resource),
        list_from: clusters.first_list,
        clusters,
        source,
        sink,
        freshness,
        heard: Instant::now(),
        failures: 0,
    };
    WatchGuard(tokio::spawn(watcher.run()).abort_handle())
}

struct Watcher {
    clusters: Clusters,
    link: Arc<Link>,
    source: WatchKey,
    sink: Box<dyn Fn(Update) + Send + Sync>,
    protobuf: bool,
    list_from: ListFrom,
    /// As last reported.
    freshness: Freshness,
    /// When the objects were last known to be current.
    heard: Instant,
    /// Since a watch last ran to its end.
    failures: u32,
    /// Whether the server has let it watch, and has not refused for good since.
    was_live: bool,
    interruption: Option<Interruption>,
    grace: Grace,
}

impl Watcher {
    async fn run(mut self) {
        let mut resume_from = None;
        loop {
            let outcome = match &mut resume_from {
                Some(version) => self.follow(version).await,
                None => self.relist().await.map(|version| resume_from = Some(version)),
            };
            let Err(fault) = outcome else { continue };
            tracing::debug!("watch of {}: {fault}", self.source.resource.plural);
            if fault.is_gap() {
                resume_from = None;
            }
            if fault.is_silence() {
                self.link.reconnect();
            }
            let pause = self.meet(&fault);
            // Only a list shows that what was missed has been made up.
            if self.freshness != Freshness::Live {
                resume_from = None;
            }
            sleep(pause).await;
        }
    }

    /// Reports a fault, unless one more try may hide it, and says how long to wait.
    fn meet(&mut self, fault: &Fault) -> Duration {
        self.failures = self.failures.saturating_add(1);
        if self.was_live {
            self.interruption = Some(self.link.interruption());
        }
        if let Some(settled) = fault.settled() {
            return self.meet_refusal(fault, settled);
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
            Freshness::Live => 1 + u32::from(fault.is_passing()),
            _ => 3 * u32::from(fault.is_passing()),
        };
        if self.failures > tolerated || self.heard.elapsed() + pause >= SILENCE {
            self.report_stale(fault.to_string());
        }
        pause
    }

    /// A refusal is doubted for a while if this watch was live, or while another that was is still cut off.
    fn meet_refusal(&mut self, fault: &Fault, settled: Freshness) -> Duration {
        if self.link.has_interruptions() && self.grace.covers_refusal() {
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
        let link = self.link.clone();
        let source = self.source.clone();
        // A later list from the cache could go back in time.
        let from = std::mem::replace(&mut self.list_from, ListFrom::Storage);
        let patience = self.clusters.shared.patience;
        let listing =
            ListRequest { link: &link, source: &source, from, protobuf: self.protobuf, patience }.fetch();
        tokio::pin!(listing);
        let (objects, version) = tokio::select! {
            listed = &mut listing => listed,
            () = sleep_until(self.heard + SILENCE), if self.freshness == Freshness::Live => {
                self.report_stale("the API server is slow to list".into());
                listing.await
            }
        }?;
        if matches!(self.freshness, Freshness::Stale { .. }) {
            tracing::info!("{} are live again", source.resource.plural);
        }
        (self.freshness, self.heard) = (Freshness::Live, Instant::now());
        (self.sink)(Update::Listed(objects));
        Ok(version)
    }

    /// Follows one watch to its end, moving `version` along.
    async fn follow(&mut self, version: &mut Name) -> Result<(), Fault> {
        let began = Instant::now();
        let query = [("watch", "true"), ("allowWatchBookmarks", "true"), ("timeoutSeconds", WATCH_SECONDS)];
        let call = read(&self.source, &[query.as_slice(), &[("resourceVersion", version)]].concat());
        let response = timeout_at(self.heard + SILENCE, open(&self.link, call, JSON))
            .await
            .map_err(|_| Fault::Silent)??;
        self.heard = Instant::now();
        (self.was_live, self.interruption, self.grace) = (true, None, Grace::default());
        let mut lines = Lines::new(response.into_body(), LONGEST_EVENT);
        // What it holds when the watch fails is sent again, since `version` has not moved past it.
        let mut batch = Batch::new();
        loop {
            let deadline = batch.due().unwrap_or(self.heard + SILENCE);
            match timeout_at(deadline, lines.next()).await {
                Ok(line) => {
                    let Some(line) = line? else { break };
                    if !line.trim_ascii().is_empty() {
                        batch.push(line);
                        // Events that still arrive long after the watch should have ended are old news.
                        self.heard = Instant::now().min(began + SILENCE);
                    }
                }
                Err(_) if batch.due().is_none() => return Err(Fault::Silent),
                Err(_) => {}
            }
            if batch.due().is_some_and(|due| due <= Instant::now()) {
                self.deliver(&mut batch, version)?;
            }
        }
        self.deliver(&mut batch, version)?;
        if began.elapsed() < LONGEST_PAUSE / 4 {
            return Err(Fault::HungUp);
        }
        (self.heard, self.failures) = (Instant::now(), 0);
        Ok(())
    }

    fn deliver(&self, batch: &mut Batch, version: &mut Name) -> Result<(), Fault> {
        batch
            .take()
            .iter()
            .try_for_each(|line| self.apply(Change::read(&self.source.resource, line)?, version))
    }

    fn apply(&self, change: Change, version: &mut Name) -> Result<(), Fault> {
        match change {
            Change::Put(object) => {
                version.clone_from(&object.meta().resource_version);
                (self.sink)(Update::Put(object));
            }
            Change::Removed(object) => {
                version.clone_from(&object.meta().resource_version);
                (self.sink)(Update::Removed(object.meta().key.clone()));
            }
            Change::Bookmark(reached) => *version = reached,
            Change::Failed { code, status } => return Err(Fault::Refused { code, status }),
        }
        Ok(())
    }

    fn report_stale(&mut self, cause: String) {
        let since = match self.freshness {
            Freshness::Stale { since, .. } => since,
            _ => self.clusters.now().checked_sub(self.heard.elapsed()).unwrap_or(Timestamp::MIN),
        };
        self.report(Freshness::Stale { since, cause });
    }

    fn report(&mut self, freshness: Freshness) {
        if freshness == self.freshness {
            return;
        }
        if let Freshness::Stale { cause, .. } | Freshness::Forbidden(cause) = &freshness {
            tracing::warn!("cannot follow {}: {cause}", self.source.resource.plural);
        }
        self.freshness = freshness.clone();
        (self.sink)(Update::Became(freshness));
    }
}

/// A request for the source's collection. Parameters with no value are left out.
fn read(source: &WatchKey, parameters: &[(&str, &str)]) -> Call {
    let selector = [("labelSelector", source.labels.as_str())];
    let given = selector.iter().chain(parameters).filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    Call::get(format!("{}?{query}", source.resource.collection_path(&source.namespace)))
}

async fn open(link: &Link, call: Call, accept: &str) -> Result<Response<Body>, Fault> {
    let response = link.request(call, accept).await?;
    if response.status().is_success() {
        return Ok(response);
    }
    let reply: Result<Reply, Unanswered> = Reply::read(response).await;
    Err(reply.map_or_else(Fault::from, |reply| Fault::Refused { code: reply.code, status: reply.status() }))
}
