//! Reading from clusters: kubeconfigs and logins, watches, logs, Prometheus, and the server's clock.

mod access;
mod call;
mod clock;
mod connection;
mod failure;
mod grace;
mod kubeconfig;
mod lines;
mod link;
mod logs;
mod prometheus;
mod sleep;
mod transport;
mod vigil;
mod watch;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::stream::BoxStream;
use jiff::Timestamp;

pub use access::{Access, ConnectError, Overrides};
pub use call::{Call, Reply};
pub use failure::RequestError;
pub use grace::StartupGrace;
pub use logs::LogRequest;
pub use sleep::{SleepDetector, WakeEpoch};
pub use vigil::{Counted, Vigil};
pub use watch::WatchGuard;

pub use crate::model::wire::Status;
use crate::{
    files::PrometheusConfig,
    model::{ClusterRef, Freshness, Key, Resource, Update, WatchKey},
};
use connection::Connection;
use kubeconfig::Prompting;
use prometheus::Prometheus;
use vigil::Vigils;
use watch::Cached;

/// How long a request may go unanswered, unless `--request-timeout` says otherwise.
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// The cluster of one context, and the workload clusters that it manages.
#[derive(Clone)]
pub struct Clusters {
    shared: Arc<Shared>,
    sleep: Arc<SleepDetector>,
    cached: Cached,
    prometheus: Arc<Prometheus>,
    vigils: Vigils,
}

struct Shared {
    /// How another program reaches the same cluster as the same user.
    access: Option<Access>,
    context: String,
    server: String,
    namespace: String,
    request_timeout: Duration,
    current: Arc<Connection>,
    /// From `--workload-kubeconfig` or `--workload-context`.
    named_workload: Option<Arc<Connection>>,
    workloads: Mutex<HashMap<Key, Arc<Connection>>>,
}

impl Clusters {
    /// Reads the kubeconfig and logs in, without a request to the server. A credential plugin may
    /// prompt on the terminal now, and never later.
    pub async fn connect(access: &Access) -> Result<Self, ConnectError> {
        Self::open(access, Prompting::Allowed).await
    }

    /// Like `connect`, for when the console has the terminal: a plugin cannot prompt.
    pub async fn connect_quietly(access: &Access) -> Result<Self, ConnectError> {
        Self::open(access, Prompting::Forbidden).await
    }

    async fn open(access: &Access, prompting: Prompting) -> Result<Self, ConnectError> {
        let resolved = access.resolve()?;
        let context = resolved.context.clone();
        let server = resolved.server();
        let namespace = resolved.namespace.clone();
        // The kubeconfig's current context may change meanwhile.
        let named = resolved.is_named.then(|| context.clone());
        let current = Connection::open(access, resolved, prompting).await?;
        let named_workload = match access.workload() {
            Some(workload) => Some(Connection::open(&workload, workload.resolve()?, prompting).await?),
            None => None,
        };
        let request_timeout =
            access.request_timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_REQUEST_TIMEOUT);
        let workloads = Mutex::default();
        Ok(Self::new(Shared {
            access: Some(Access { context: named, ..access.clone() }),
            context,
            server,
            namespace,
            request_timeout,
            current,
            named_workload,
            workloads,
        }))
    }

    /// For a server inside this process, which also stands in for every workload cluster.
    pub fn from_client(client: kube::Client, context: &str, server: &str) -> Self {
        Self::new(Shared {
            access: None,
            context: context.to_owned(),
            server: server.to_owned(),
            namespace: client.default_namespace().to_owned(),
            request_timeout: DEFAULT_REQUEST_TIMEOUT,
            current: Connection::fixed(client.clone(), server),
            named_workload: Some(Connection::fixed(client, server)),
            workloads: Mutex::default(),
        })
    }

    fn new(shared: Shared) -> Self {
        Self {
            shared: Arc::new(shared),
            sleep: Arc::default(),
            cached: Cached::Nothing,
            prometheus: Arc::default(),
            vigils: Vigils::unending(),
        }
    }

    pub fn with_prometheus(self, config: PrometheusConfig) -> Self {
        Self { prometheus: Prometheus::new(config), ..self }
    }

    /// Lets each watch start from the server's cache, which is quicker and may lag behind the last
    /// write. That cache also feeds the watch, so this is for a view that stays open, not for a
    /// command that reads once.
    pub fn with_cached_first_lists(self) -> Self {
        Self { cached: Cached::Everything, ..self }
    }

    /// Asks the server for less, outside a [`Vigil`]. It is for a view that may stay open all night.
    pub fn at_ease(self) -> Self {
        Self { vigils: Vigils::on_demand(), ..self }
    }

    pub fn keep_vigil(&self) -> Vigil {
        self.vigils.keep()
    }

    /// As `with_cached_first_lists`, for one resource. For a command that writes nothing.
    pub fn with_cached_lists_of(self, resource: Resource) -> Self {
        Self { cached: Cached::Only(resource), ..self }
    }

    /// `None` for a server inside this process.
    pub fn access(&self) -> Option<&Access> {
        self.shared.access.as_ref()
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
        self.shared.current.clock.now()
    }

    /// Sends one request, once. A 401 also renews the login, for the next one.
    pub async fn send(&self, side: &ClusterRef, call: Call) -> Result<Reply, RequestError> {
        self.send_during(self.sleep.epoch(), side, call).await
    }

    /// Like `send`, for a request planned in `epoch`. It is abandoned, sent or not, if this machine sleeps.
    pub async fn send_during(
        &self,
        epoch: WakeEpoch,
        side: &ClusterRef,
        call: Call,
    ) -> Result<Reply, RequestError> {
        let connection = self.connection(side);
        tokio::select! {
            biased;
            () = self.sleep.ends(epoch) => {
                connection.reconnect();
                Err(RequestError::Slept)
            }
            reply = connection.send(call, self.shared.request_timeout) => reply,
        }
    }

    pub fn sleep(&self) -> &SleepDetector {
        &self.sleep
    }

    /// Whether a watch that was live has yet to resume. A 403 or a 404 proves little meanwhile.
    pub fn may_be_starting(&self) -> bool {
        self.shared.current.has_interruptions()
    }

    /// Drops the idle connections to every cluster, which seldom survive a sleep.
    pub fn reconnect(&self) {
        let Shared { current, named_workload, workloads, .. } = &*self.shared;
        let workloads = workloads.lock().unwrap_or_else(PoisonError::into_inner);
        workloads
            .values()
            .chain(named_workload)
            .chain([current])
            .for_each(|connection| connection.reconnect());
    }

    /// Lists and watches `watch_key`, retrying after every failure, until the guard is dropped.
    pub fn watch(&self, watch_key: WatchKey, sink: impl Fn(Update) + Send + Sync + 'static) -> WatchGuard {
        watch::spawn(self.clone(), watch_key, Freshness::Syncing, Box::new(sink))
    }

    /// Like `watch`, to replace an earlier watch that was left in this state.
    pub fn watch_again(
        &self,
        watch_key: WatchKey,
        state: Freshness,
        sink: impl Fn(Update) + Send + Sync + 'static,
    ) -> WatchGuard {
        // A list from the cache could go back in time.
        let clusters = Self { cached: Cached::Nothing, ..self.clone() };
        watch::spawn(clusters, watch_key, state, Box::new(sink))
    }

    /// A container's last lines, then each new one. An error is the last item.
    pub fn logs(&self, side: &ClusterRef, request: LogRequest) -> BoxStream<'static, Result<String, String>> {
        logs::follow(self.connection(side), request, self.shared.request_timeout)
    }

    fn connection(&self, side: &ClusterRef) -> Arc<Connection> {
        let Shared { current, named_workload, workloads, request_timeout, .. } = &*self.shared;
        match (side, named_workload) {
            (ClusterRef::Current, _) => current.clone(),
            (ClusterRef::Workload(_), Some(named)) => named.clone(),
            (ClusterRef::Workload(cluster), None) => {
                let mut workloads = workloads.lock().unwrap_or_else(PoisonError::into_inner);
                let through_secret =
                    || Connection::through_secret(current.clone(), cluster, *request_timeout);
                workloads.entry(cluster.clone()).or_insert_with(through_secret).clone()
            }
        }
    }
}
