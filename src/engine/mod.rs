//! One task that owns the store, runs operations, takes messages and publishes views. It never awaits
//! I/O: watches and writes are spawned, and report back as messages.

mod drafting;
mod handle;
mod lifecycle;
mod memo;
mod operation;
mod overview;
mod query;
mod screen;
mod shutdown;
#[cfg(test)]
mod tests;
mod view;
mod watches;

use std::sync::Arc;

use tokio::{
    sync::{broadcast, mpsc, watch},
    time::Instant,
};

pub use handle::{Error, Handle};
pub use overview::Overview;
pub use shutdown::{EngineGuard, Shutdown};
pub use view::{Alert, Focus, Notice, NoticeKind, OperationId, OperationView, RolloutView, Screen, View};

use self::{
    operation::{Begin, Control, Offer, Operations},
    query::Query,
    screen::Panels,
    watches::Watches,
};
use crate::{
    apply::{Journal, Writer},
    cluster::Clusters,
    model::{Name, Store, Update, WatchKey},
    plan::Permit,
    write::WriteError,
};

/// A subscriber that falls this far behind loses the oldest notices. The journal loses none.
const NOTICE_BACKLOG: usize = 4096;

pub struct Setup {
    pub readonly: bool,
    pub journal: Journal,
    pub notify: Option<String>,
}

enum Message {
    /// From the watch of that number. One that has been dropped may still have spoken.
    Update(Arc<WatchKey>, u64, Update),
    Focus(Focus),
    Mark(Vec<Name>),
    Query(Query),
    Offer(Box<Offer>),
    Begin(Box<Begin>),
    /// For one operation, or for all.
    Control(Option<OperationId>, Control),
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
        messages,
        views,
        notices,
        unfinished: watch::Sender::new(0),
        is_shutting_down: Arc::default(),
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
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>, mut handles: mpsc::Receiver<()>) {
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
                self.touch(&watch_key, true);
            }
            batch.drain(..).for_each(|message| self.take(message));
            self.catch_up();
        }
    }

    fn take(&mut self, message: Message) {
        match message {
            Message::Update(watch_key, number, update) if self.watches.is_current(&watch_key, number) => {
                let urgent = matches!(update, Update::Listed(_) | Update::Became(_));
                self.watches.apply(&watch_key, update, &mut self.store);
                self.touch(&watch_key, urgent);
            }
            Message::Update(..) => {}
            Message::Focus(focus) => self.panels.focus(focus),
            Message::Mark(units) => self.panels.mark(units),
            Message::Query(query) => self.queries.push(query),
            Message::Offer(offer) => self.operations.offer(*offer),
            Message::Begin(begin) => self.operations.begin(*begin),
            Message::Control(id, control) => self.operations.control(id, &control),
            Message::Answer(id, permit, result) => {
                self.operations.answer(id, &permit, result, self.clusters.now())
            }
        }
    }

    fn touch(&mut self, watch_key: &WatchKey, urgent: bool) {
        let needs = self
            .panels
            .needs()
            .chain(self.operations.needs())
            .chain(self.queries.iter_mut().map(Query::needs));
        needs.for_each(|needs| needs.touch(watch_key, urgent));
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
        let needs = self
            .panels
            .needs()
            .chain(self.operations.needs())
            .chain(self.queries.iter_mut().map(Query::needs));
        self.watches.keep(needs.flat_map(|needs| needs.sources()), &mut self.store);
    }
}
