//! Runs a playbook over one engine for each of its contexts. It decides nothing: `playbook` does, from what this
//! reads, and every unit is replaced by an engine's ordinary operation.

mod aborting;
mod approvals;
mod awaiting;
mod file;
mod holding;
mod itinerary;
mod live;
mod preflight;
mod proposing;
mod running;
mod strays;
mod survey;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures::future::{BoxFuture, join_all};
use jiff::Timestamp;
use tokio::sync::{OnceCell, Semaphore, broadcast, watch};

pub use approvals::Trail;
pub use file::PlaybookFile;
pub use itinerary::{Itinerary, Order, Part, Terms};
pub use live::Board;
pub use preflight::{PlaybookPreflight, StageEstimate};
pub use strays::Stray;

use crate::{
    engine::{EngineGuard, Handle, Notice, OperationView, Shutdown},
    files::Defaults,
    kinds::Verb,
    plan::Options,
    playbook::{Leg, Playbook},
    rollout::Target,
};

const NOTICE_BACKLOG: usize = 4096;
/// How many clusters' pods are held at once, beyond those of the steps under way.
const MAX_READ_IN_FULL: usize = 3;

/// Whether a credential plugin may use the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    Quiet,
    MayPrompt,
}

/// Makes the engine of a context.
pub type Connect =
    Box<dyn Fn(String, Login) -> BoxFuture<'static, Result<(Handle, Defaults), String>> + Send + Sync>;

pub struct Conductor {
    pub file: PlaybookFile,
    /// `-n`, for the steps that name no namespace.
    namespace: Option<String>,
    connect: Connect,
    shutdown: Shutdown,
    /// One for each context, in order.
    sites: Vec<Site>,
    reads_in_full: Semaphore,
    /// Each with the index of its context.
    notices: broadcast::Sender<(usize, Notice)>,
    is_driving: watch::Sender<bool>,
}

#[derive(Default)]
struct Site {
    connection: OnceCell<Connection>,
    /// By step.
    trials: Mutex<HashMap<usize, survey::KeptTrial>>,
}

pub struct Connection {
    pub handle: Handle,
    pub defaults: Defaults,
    /// That of the steps which name none.
    pub namespace: String,
    _guard: EngineGuard,
}

impl Conductor {
    /// It connects to a context when that is first needed.
    pub fn new(
        file: PlaybookFile,
        namespace: Option<String>,
        connect: Connect,
        shutdown: Shutdown,
    ) -> Arc<Self> {
        Arc::new(Self {
            sites: file.playbook.contexts().map(|_| Site::default()).collect(),
            file,
            namespace,
            connect,
            shutdown,
            reads_in_full: Semaphore::new(MAX_READ_IN_FULL),
            notices: broadcast::Sender::new(NOTICE_BACKLOG),
            is_driving: watch::Sender::new(false),
        })
    }

    pub fn playbook(&self) -> &Playbook {
        &self.file.playbook
    }

    /// Logs in everywhere at once, and then one by one wherever that takes a person.
    pub async fn log_in(&self) {
        let quiet = join_all((0..self.sites.len()).map(|context| self.connection(context))).await;
        for (context, _) in quiet.iter().enumerate().filter(|(_, connected)| connected.is_err()) {
            let _ = self.connect(context, Login::MayPrompt).await;
        }
    }

    /// The first context to log in, for a console that must not wait for the others.
    pub async fn any_connection(self: &Arc<Self>) -> Result<&Connection, String> {
        let attempt = |context| {
            let conductor = self.clone();
            let login = tokio::spawn(async move { conductor.connection(context).await.map(|_| context) });
            Box::pin(async { login.await.map_err(|error| error.to_string())? })
        };
        let first = futures::future::select_ok((0..self.sites.len()).map(attempt)).await;
        self.connect(first.map_or(0, |(context, _)| context), Login::MayPrompt).await
    }

    pub async fn connection(&self, context: usize) -> Result<&Connection, String> {
        self.connect(context, Login::Quiet).await
    }

    async fn connect(&self, context: usize, login: Login) -> Result<&Connection, String> {
        let ((_, _, name), site) =
            self.playbook().contexts().zip(&self.sites).nth(context).ok_or("no such context")?;
        let open = async || {
            let (handle, defaults) = (self.connect)(name.to_owned(), login).await?;
            tokio::spawn(forward(handle.notices(), context, self.notices.clone()));
            let namespace = self.namespace.clone().unwrap_or_else(|| handle.default_namespace().to_owned());
            Ok(Connection { _guard: self.shutdown.guard(&handle), handle, defaults, namespace })
        };
        site.connection.get_or_try_init(open).await
    }

    pub fn connected(&self) -> impl Iterator<Item = &Connection> {
        self.sites.iter().filter_map(|site| site.connection.get())
    }

    pub fn notices(&self) -> broadcast::Receiver<(usize, Notice)> {
        self.notices.subscribe()
    }

    /// Those that run in any context, each with that context.
    pub fn operations(&self) -> Vec<(String, OperationView)> {
        let own = |Connection { handle, .. }: &Connection| {
            let view = handle.views().borrow().clone();
            let running = view.operations.iter().filter(|operation| operation.outcome.is_none());
            Vec::from_iter(running.map(|operation| (handle.context().to_owned(), operation.clone())))
        };
        self.connected().flat_map(own).collect()
    }

    /// By the first cluster's clock.
    pub fn now(&self) -> Timestamp {
        self.connected().next().map_or_else(Timestamp::now, |connection| connection.handle.now())
    }

    /// The playbook, as a plan or a notice names it.
    pub fn target(&self) -> Target {
        self.playbook().target("")
    }
}

impl Connection {
    pub fn target_of(&self, leg: Leg) -> Target {
        leg.step.target_in(&self.namespace)
    }

    /// The leg's, over this context's config.
    pub fn options_of(&self, leg: Leg, verb: Verb) -> Options {
        Options { default_soak: self.defaults.soak, default_width: self.defaults.width, ..leg.options(verb) }
    }
}

async fn forward(
    mut own: broadcast::Receiver<Notice>,
    context: usize,
    all: broadcast::Sender<(usize, Notice)>,
) {
    loop {
        match own.recv().await {
            Ok(notice) => drop(all.send((context, notice))),
            Err(broadcast::error::RecvError::Lagged(_)) => {}
            Err(broadcast::error::RecvError::Closed) => return,
        }
    }
}
