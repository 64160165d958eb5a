//! Reading from clusters: kubeconfigs and logins, watches, logs, and the server's clock.

mod access;
mod call;
mod clock;
mod failure;
mod grace;
mod kubeconfig;
mod lines;
mod link;
mod logs;
mod sleep;
mod watch;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::stream::BoxStream;
use jiff::Timestamp;

pub use access::{Access, ConnectError};
pub use call::{Call, Reply};
pub use failure::Unanswered;
pub use grace::Grace;
pub use logs::LogRequest;
pub use sleep::{Sleep, Waking};
pub use watch::WatchGuard;

pub use crate::model::wire::Status;
use crate::model::{ClusterRef, Freshness, Key, Update, WatchKey};
use kubeconfig::Terminal;
use link::Link;
use watch::ListFrom;

/// How long a request may go unanswered, unless `--request-timeout` says otherwise.
const PATIENCE: Duration = Duration::from_secs(20);

/// The cluster of one context, and the workload clusters that it manages.
#[derive(Clone)]
pub struct Clusters {
    shared: Arc<Shared>,
    sleep: Arc<Sleep>,
    first_list: ListFrom,
}

struct Shared {
    context: String,
    server: String,
    namespace: String,
    patience: Duration,
    home: Arc<Link>,
    /// From `--workload-kubeconfig` or `--workload-context`.
    named_workload: Option<Arc<Link>>,
    workloads: Mutex<HashMap<Key, Arc<Link>>>,
}

impl Clusters {
    /// Reads the kubeconfig and logs in, without a request to the server. A credential plugin may
    /// prompt on the terminal now, and never later.
    pub async fn connect(access: &Access) -> Result<Self, ConnectError> {
        Self::open(access, Terminal::Free).await
    }

    /// Like `connect`, for when the console has the terminal: a plugin cannot prompt.
    pub async fn connect_quietly(access: &Access) -> Result<Self, ConnectError> {
        Self::open(access, Terminal::Taken).await
    }

    async fn open(access: &Access, terminal: Terminal) -> Result<Self, ConnectError> {
        let resolved = access.resolve()?;
        let context = resolved.context.clone();
        let server = resolved.server();
        let namespace = resolved.namespace.clone();
        let home = Link::open(access, resolved, terminal).await?;
        let named_workload = match access.workload() {
            Some(workload) => Some(Link::open(&workload, workload.resolve()?, terminal).await?),
            None => None,
        };
        let patience = access.request_timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(PATIENCE);
        let workloads = Mutex::default();
        Ok(Self::new(Shared { context, server, namespace, patience, home, named_workload, workloads }))
    }

    /// For a server inside this process, which also stands in for every workload cluster.
    pub fn from_client(client: kube::Client, context: &str, server: &str) -> Self {
        Self::new(Shared {
            context: context.to_owned(),
            server: server.to_owned(),
            namespace: client.default_namespace().to_owned(),
            patience: PATIENCE,
            home: Link::fixed(client.clone(), server),
            named_workload: Some(Link::fixed(client, server)),
            workloads: Mutex::default(),
        })
    }

    fn new(shared: Shared) -> Self {
        Self { shared: Arc::new(shared), sleep: Arc::default(), first_list: ListFrom::Storage }
    }

    /// Lets each watch start from the server's cache, which is quicker and may lag behind the last
    /// write. That cache also feeds the watch, so this is for a view that stays open, not for a
    /// command that reads once.
    pub fn with_cached_first_lists(self) -> Self {
        Self { first_list: ListFrom::Cache, ..self }
    }

    pub fn context(&self) -> &str {
        &self.shared.context
    }

    /// The server's URL, without credentials.
    pub fn server(&self) -> &str {
        &self.shared.server
    }

    pub fn default_namespace(&self) -> &str {
        &self.shared.namespace
    }

    /// The API server's time. Until its first reply, this machine's.
    pub fn now(&self) -> Timestamp {
        self.shared.home.clock.now()
    }

    /// Sends one request, once. A 401 also renews the login, for the next one.
    pub async fn send(&self, side: &ClusterRef, call: Call) -> Result<Reply, Unanswered> {
        self.send_during(self.sleep.waking(), side, call).await
    }

    /// Like `send`, for a request that rests on what was known in `waking`. A sleep gives it up, sent or not.
    pub async fn send_during(
        &self,
        waking: Waking,
        side: &ClusterRef,
        call: Call,
    ) -> Result<Reply, Unanswered> {
        let link = self.link(side);
        tokio::select! {
            biased;
            () = self.sleep.ends(waking) => {
                link.reconnect();
                Err(Unanswered::Slept)
            }
            reply = link.send(call, self.shared.patience) => reply,
        }
    }

    pub fn sleep(&self) -> &Sleep {
        &self.sleep
    }

    /// Whether a watch that was live has yet to resume. A 403 or a 404 proves little meanwhile.
    pub fn may_be_starting(&self) -> bool {
        self.shared.home.has_interruptions()
    }

    /// Drops the idle connections to every cluster, which seldom survive a sleep.
    pub fn reconnect(&self) {
        let Shared { home, named_workload, workloads, .. } = &*self.shared;
        let workloads = workloads.lock().unwrap_or_else(PoisonError::into_inner);
        workloads.values().chain(named_workload).chain([home]).for_each(|link| link.reconnect());
    }

    /// Lists `source` and follows it, through every fault, until the guard is dropped.
    pub fn watch(&self, source: WatchKey, sink: impl Fn(Update) + Send + Sync + 'static) -> WatchGuard {
        watch::spawn(self.clone(), source, Freshness::Syncing, Box::new(sink))
    }

    /// Like `watch`, in the place of an earlier one that has left the source in this state.
    pub fn watch_again(
        &self,
        source: WatchKey,
        state: Freshness,
        sink: impl Fn(Update) + Send + Sync + 'static,
    ) -> WatchGuard {
        // A list from the cache could go back in time.
        let clusters = Self { first_list: ListFrom::Storage, ..self.clone() };
        watch::spawn(clusters, source, state, Box::new(sink))
    }

    /// A container's last lines, then each new one. An error is the last item.
    pub fn logs(&self, side: &ClusterRef, request: LogRequest) -> BoxStream<'static, Result<String, String>> {
        logs::follow(self.link(side), request, self.shared.patience)
    }

    fn link(&self, side: &ClusterRef) -> Arc<Link> {
        let Shared { home, named_workload, workloads, patience, .. } = &*self.shared;
        match (side, named_workload) {
            (ClusterRef::Current, _) => home.clone(),
            (ClusterRef::Workload(_), Some(named)) => named.clone(),
            (ClusterRef::Workload(cluster), None) => {
                let mut workloads = workloads.lock().unwrap_or_else(PoisonError::into_inner);
                let through_secret = || Link::through_secret(home.clone(), cluster, *patience);
                workloads.entry(cluster.clone()).or_insert_with(through_secret).clone()
            }
        }
    }
}
