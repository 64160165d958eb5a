//! One task that owns the store, runs operations, takes messages and publishes views. It never awaits
//! I/O: watches and writes are spawned, and report back as messages.

mod chores;
mod dependencies;
mod handle;
mod lifecycle;
mod operation;
mod overview;
mod proposing;
mod query;
mod release;
mod screen;
mod shutdown;
#[cfg(test)]
mod tests;
mod trials;
mod view;
mod watches;

use std::sync::Arc;

use tokio::{
    sync::{broadcast, mpsc, watch},
    time::Instant,
};

pub use chores::Errand;
pub use handle::{Error, Handle};
pub use lifecycle::Unfinished;
pub use overview::Overview;
pub use shutdown::{EngineGuard, Shutdown};
pub use view::{Alert, Focus, Notice, NoticeKind, OperationId, OperationView, RolloutView, Screen, View};

use self::{
    operation::{Begin, OperationCommand, Operations, Submission},
    query::Query,
    screen::Panels,
    watches::Watches,
};
use crate::{
    apply::{Journal, Writer},
    cluster::Clusters,
    model::{Name, RecurringWindow, Resource, Scrutiny, Store, Update, WatchKey},
    plan::Permit,
    write::WriteError,
};

/// A subscriber that falls this far behind loses the oldest notices. The journal loses none.
const NOTICE_BACKLOG: usize = 4096;

pub struct Setup {
    pub readonly: bool,
    pub journal: Journal,
    pub notify: Option<String>,
    /// The config's, for this context.
    pub window: Option<RecurringWindow>,
}

enum EngineMessage {
    /// From the watch with that number. A watch that has been dropped may still have updates queued.
    Update(Arc<WatchKey>, u64, Update),
    Focus(Focus),
    Scrutiny(Scrutiny),
    Mark(Vec<Name>),
    Query(Query),
    ForgetPods,
    Submission(Box<Submission>),
    Begin(Box<Begin>),
    /// For one operation, or for all.
    OperationCommand(Option<OperationId>, OperationCommand),
    Answer(OperationId, Permit, Result<(), WriteError>),
}

/// Starts an engine, which runs until its last handle is dropped.
pub fn spawn(clusters: Clusters, setup: Setup) -> Handle {
    let (messages, inbox) = mpsc::unbounded_channel();
    let (alive, handles) = mpsc::channel(1);
    let (publisher, views) = watch::channel(Arc::default());
    let notices = broadcast::Sender::new(NOTICE_BACKLOG);
    let engine = Engine {
        store: Store::default(),
        watches: Watches::new(clusters.clone(), messages.clone()),
        panels: Panels::default(),
        queries: Vec::new(),
        operations: Operations::new(messages.clone(), notices.clone()),
        clusters: clusters.clone(),
        publisher,
    };
    tokio::spawn(engine.run(inbox, handles));
    Handle {
        writer: (!setup.readonly).then(|| Arc::new(Writer::new(clusters.clone()))),
        clusters,
        journal: setup.journal,
        notify: setup.notify.map(Into::into),
        window: setup.window,
        messages,
        views,
        notices,
        unfinished: watch::Sender::new(0),
        is_shutting_down: Arc::default(),
        turns: Default::default(),
        _alive: alive,
    }
}

struct Engine {
    clusters: Clusters,
    store: Store,
    watches: Watches,
    panels: Panels,
    queries: Vec<Query>,
    operations: Operations,
    publisher: watch::Sender<Arc<View>>,
}

impl Engine {
    async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<EngineMessage>,
        mut handles: mpsc::Receiver<()>,
    ) {
        let mut batch = Vec::new();
        loop {
            let wakes = [self.panels.next_due(), self.operations.next_due(), self.watches.next_expiry()];
            let wake = wakes.into_iter().flatten().min();
            tokio::select! {
                _ = inbox.recv_many(&mut batch, usize::MAX) => {}
                () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
                () = self.watches.until_woken() => {}
                _ = handles.recv() => return,
            }
            for watch_key in self.watches.begin_again_if_woken(&mut self.store) {
                self.note_change(&watch_key, true);
            }
            batch.drain(..).for_each(|message| self.take(message));
            self.catch_up();
        }
    }

    fn take(&mut self, message: EngineMessage) {
        match message {
            EngineMessage::Update(watch_key, number, update)
                if self.watches.is_current(&watch_key, number) =>
            {
                let urgent = matches!(update, Update::Listed(_) | Update::Became(_));
                self.watches.apply(&watch_key, update, &mut self.store);
                self.note_change(&watch_key, urgent);
            }
            EngineMessage::Update(..) => {}
            EngineMessage::Focus(focus) => self.panels.focus(focus),
            EngineMessage::Scrutiny(scrutiny) => self.panels.scrutinise(scrutiny),
            EngineMessage::Mark(units) => self.panels.mark(units),
            EngineMessage::ForgetPods => {
                self.watches.drop_unneeded(&[Resource::PODS, Resource::EVENTS], &mut self.store)
            }
            EngineMessage::Query(query) => self.queries.push(query),
            EngineMessage::Submission(submission) => self.operations.submit(*submission),
            EngineMessage::Begin(begin) => self.operations.begin(*begin),
            EngineMessage::OperationCommand(id, control) => self.operations.control(id, &control),
            EngineMessage::Answer(id, permit, result) => {
                self.operations.answer(id, &permit, result, self.clusters.now())
            }
        }
    }

    fn note_change(&mut self, watch_key: &WatchKey, urgent: bool) {
        let dependencies = self
            .panels
            .dependencies()
            .chain(self.operations.dependencies())
            .chain(self.queries.iter_mut().map(Query::dependencies));
        dependencies.for_each(|dependencies| dependencies.note_change(watch_key, urgent));
    }

    /// Recomputes only what has had an input change, and starts the watches that this asked for.
    fn catch_up(&mut self) {
        let now = self.clusters.now();
        self.operations.step(&self.store, now);
        self.queries.retain_mut(|query| !query.try_answer(&self.store, now));
        let redrawn = self.panels.refresh(&self.store, now);
        if self.operations.take_changed() || redrawn {
            self.publisher.send_replace(Arc::new(self.panels.view(self.operations.views())));
        }
        let dependencies = self
            .panels
            .dependencies()
            .chain(self.operations.dependencies())
            .chain(self.queries.iter_mut().map(Query::dependencies));
        self.watches.keep(dependencies.flat_map(|dependencies| dependencies.watch_keys()), &mut self.store);
    }
}
