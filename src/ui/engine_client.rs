//! Sends the console's commands to the engine, and turns the engine's updates into messages.

use std::{
    future::Future,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use futures::{StreamExt, future::OptionFuture};
use jiff::Timestamp;
use tokio::{
    sync::{broadcast, mpsc, watch},
    task::{AbortHandle, spawn_blocking},
};

use super::{
    Connect,
    app::Message,
    keys::KeyAction,
    playbook_client::{self, PlaybookClient, PlaybookCommand, Visit},
    screen_data::Session,
};
use crate::{
    cluster::LogRequest,
    conductor::Conductor,
    engine::{EngineGuard, Focus, Handle, Notice, OperationId, Shutdown, View},
    files::{self, Defaults},
    model::{ClusterRef, Name},
    plan::{Approved, Intent, Preflight, Proposal, Request},
    rollout::Target,
};

/// A log that outruns the screen waits here, and so in its connection, not in our memory.
const MAX_REPLIES: usize = 256;

/// A request's id, by which the replies to earlier requests are ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestId(u64);

impl RequestId {
    pub fn next(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// A request whose files have yet to be read.
#[derive(Clone, Debug)]
pub struct RequestDraft {
    pub request: Request,
    pub patch_file: Option<PathBuf>,
    pub analysis_file: Option<PathBuf>,
}

#[derive(Debug)]
pub enum EngineCommand {
    Focus(Focus),
    Mark(Vec<Name>),
    Suggest(Target),
    /// Debounced by the duration.
    Propose(RequestId, Box<RequestDraft>, Duration),
    Execute(RequestId, Box<Approved>),
    /// Holds with no dialog, unless there is something to read first.
    Hold(Box<Request>),
    Stop(OperationId),
    SetWidth(OperationId, usize),
    Dequeue(OperationId, Vec<Name>),
    /// Replaces the log stream that was being followed.
    Follow(Option<(RequestId, ClusterRef, LogRequest)>),
    ListNamespaces,
    ReadHistory,
    Preflight(RequestId, Box<Preflight>),
    Connect(String),
    /// Turns to the cluster of that leg of the playbook, and then presses the key.
    Visit(usize, KeyAction),
    Playbook(PlaybookCommand),
}

enum TaskResult {
    Message(Message),
    Connected(Box<(Handle, Defaults)>),
    Visited(Box<(Handle, Defaults, Visit)>),
}

/// Dropping it shuts its engine down, unless that is a playbook's.
pub struct EngineClient {
    handle: Handle,
    shutdown: Shutdown,
    _guard: Option<EngineGuard>,
    playbook: Option<PlaybookClient>,
    connect: Option<Connect>,
    views: watch::Receiver<Arc<View>>,
    notices: broadcast::Receiver<Notice>,
    sender: mpsc::Sender<TaskResult>,
    replies: mpsc::Receiver<TaskResult>,
    proposing: Option<AbortHandle>,
    following: Option<AbortHandle>,
}

impl EngineClient {
    pub fn new(handle: Handle, connect: Option<Connect>, shutdown: Shutdown) -> Self {
        Self { _guard: Some(shutdown.guard(&handle)), connect, ..Self::unguarded(handle, shutdown) }
    }

    pub fn of_playbook(handle: Handle, conductor: Arc<Conductor>, shutdown: Shutdown) -> Self {
        Self { playbook: Some(PlaybookClient::new(conductor)), ..Self::unguarded(handle, shutdown) }
    }

    fn unguarded(handle: Handle, shutdown: Shutdown) -> Self {
        let (sender, replies) = mpsc::channel(MAX_REPLIES);
        let views = handle.views();
        let notices = handle.notices();
        Self {
            handle,
            shutdown,
            _guard: None,
            playbook: None,
            connect: None,
            views,
            notices,
            sender,
            replies,
            proposing: None,
            following: None,
        }
    }

    pub fn now(&self) -> Timestamp {
        self.handle.now()
    }

    pub async fn next(&mut self) -> anyhow::Result<Message> {
        let has_playbook = self.playbook.is_some();
        tokio::select! {
            Some(message) = OptionFuture::from(self.playbook.as_mut().map(PlaybookClient::next)) => Ok(message),
            changed = self.views.changed() => {
                changed.context("the engine has stopped")?;
                Ok(Message::View(self.views.borrow_and_update().clone()))
            }
            // Notices that were missed in a flood are still in the journal.
            notice = self.notices.recv(), if !has_playbook => Ok(notice.map_or(Message::Nothing, Message::Notice)),
            Some(reply) = self.replies.recv() => Ok(match reply {
                TaskResult::Message(message) => message,
                TaskResult::Connected(connection) => self.adopt(connection.0, &connection.1),
                TaskResult::Visited(visited) => self.visit(visited.0, &visited.1, visited.2),
            }),
        }
    }

    /// A new channel drops every pending reply from the old cluster.
    fn adopt(&mut self, handle: Handle, defaults: &Defaults) -> Message {
        match Session::of(&handle, defaults, Default::default()) {
            Ok(session) => {
                self.send(EngineCommand::Follow(None));
                *self = Self::new(handle, self.connect.clone(), self.shutdown.clone());
                Message::Connected(Box::new(session))
            }
            Err(error) => Message::Error(format!("{error:#}")),
        }
    }

    /// The engine that it leaves goes on with its work, and only stops drawing for the console.
    fn visit(&mut self, handle: Handle, defaults: &Defaults, visit: Visit) -> Message {
        match Session::of(&handle, defaults, Default::default()) {
            Ok(session) => {
                self.send(EngineCommand::Follow(None));
                self.handle.focus(Focus::Nothing);
                *self =
                    Self { playbook: self.playbook.take(), ..Self::unguarded(handle, self.shutdown.clone()) };
                Message::Visited(Box::new((session, visit)))
            }
            Err(error) => Message::Error(format!("{error:#}")),
        }
    }

    pub fn send(&mut self, command: EngineCommand) {
        let handle = self.handle.clone();
        match command {
            EngineCommand::Focus(focus) => handle.focus(focus),
            EngineCommand::Mark(units) => handle.mark(units),
            EngineCommand::Stop(operation) => handle.stop(operation),
            EngineCommand::SetWidth(operation, width) => handle.set_width(operation, width),
            EngineCommand::Dequeue(operation, units) => handle.dequeue(operation, units),
            EngineCommand::Suggest(target) => drop(self.answer(async move {
                let batch = handle.suggest(target.clone()).await;
                batch.map_or_else(
                    |error| Message::Error(error.to_string()),
                    |batch| Message::Suggested(target, batch),
                )
            })),
            EngineCommand::Propose(request_id, draft, pause) => {
                self.proposing.take().iter().for_each(AbortHandle::abort);
                self.proposing = Some(self.answer(async move {
                    tokio::time::sleep(pause).await;
                    Message::Proposed(request_id, propose(&handle, *draft).await.map(Box::new))
                }));
            }
            EngineCommand::Execute(request_id, approved) => drop(self.answer(async move {
                Message::Began(
                    request_id,
                    handle.execute(*approved).await.map(drop).map_err(|error| error.to_string()),
                )
            })),
            EngineCommand::Hold(request) => drop(self.answer(hold(handle, *request))),
            EngineCommand::Follow(log) => {
                self.following.take().iter().for_each(AbortHandle::abort);
                let sender = self.sender.clone();
                self.following = log.map(|log| tokio::spawn(follow(handle, log, sender)).abort_handle());
            }
            EngineCommand::ListNamespaces => {
                drop(self.answer(async move { Message::Namespaces(handle.namespaces().await) }))
            }
            EngineCommand::ReadHistory => drop(self.answer(async move {
                let entries =
                    spawn_blocking(move || handle.history().map_err(|error| error.to_string())).await;
                Message::History(entries.unwrap_or_else(|error| Err(error.to_string())))
            })),
            EngineCommand::Preflight(request_id, request) => drop(self.answer(async move {
                Message::Preflight(
                    request_id,
                    handle.preflight(*request).await.map_err(|error| error.to_string()),
                )
            })),
            EngineCommand::Playbook(command) => {
                let Some(conductor) = self.playbook.as_ref().map(|playbook| playbook.conductor.clone())
                else {
                    return;
                };
                let is_proposal = matches!(command, PlaybookCommand::Propose(..));
                let task = self.answer(playbook_client::carry_out(conductor, command));
                if is_proposal {
                    self.proposing.replace(task).iter().for_each(AbortHandle::abort);
                }
            }
            EngineCommand::Visit(leg, action) => {
                let (Some(playbook), sender) = (&self.playbook, self.sender.clone()) else { return };
                let conductor = playbook.conductor.clone();
                tokio::spawn(async move {
                    let visited = playbook_client::visit(&conductor, leg, action).await;
                    let reply = visited.map_or_else(
                        |cause| TaskResult::Message(Message::Error(cause)),
                        |it| TaskResult::Visited(Box::new(it)),
                    );
                    let _ = sender.send(reply).await;
                });
            }
            EngineCommand::Connect(context) => {
                let (Some(connect), sender) = (self.connect.clone(), self.sender.clone()) else { return };
                tokio::spawn(async move {
                    let reply = match connect(context).await {
                        Ok(connection) => TaskResult::Connected(Box::new(connection)),
                        Err(error) => TaskResult::Message(Message::Error(format!("{error:#}"))),
                    };
                    let _ = sender.send(reply).await;
                });
            }
        }
    }

    fn answer(&self, work: impl Future<Output = Message> + Send + 'static) -> AbortHandle {
        let sender = self.sender.clone();
        tokio::spawn(async move { drop(sender.send(TaskResult::Message(work.await)).await) }).abort_handle()
    }
}

async fn propose(
    handle: &Handle,
    RequestDraft { mut request, patch_file, analysis_file }: RequestDraft,
) -> Result<Proposal, String> {
    if let (Some(path), Intent::Start { change, .. }) = (patch_file, &mut request.intent) {
        change.patch = Some(read_file(path, files::read_patch).await?);
    }
    if let Some(path) = analysis_file {
        request.options.analysis = Some(read_file(path, files::read_analysis).await?.into());
    }
    handle.propose(request).await.map_err(|error| error.to_string())
}

async fn read_file<T: Send + 'static>(
    path: PathBuf,
    read: fn(&Path) -> Result<T, files::Error>,
) -> Result<T, String> {
    // A device or a pipe could be the keyboard itself.
    if path.exists() && !path.is_file() {
        return Err(format!("{} is not a file", path.display()));
    }
    let read = spawn_blocking(move || read(&path)).await.map_err(|error| error.to_string())?;
    read.map_err(|error| error.to_string())
}

async fn hold(handle: Handle, request: Request) -> Message {
    let target = request.target.clone();
    let Some(approved) = handle.propose(request).await.ok().and_then(|proposal| proposal.approve(&[])) else {
        return Message::HoldNeedsDialog(target);
    };
    match handle.execute(approved).await {
        Ok(_) => Message::Nothing,
        Err(error) => Message::Error(format!("{target} was not held: {error}")),
    }
}

async fn follow(
    handle: Handle,
    (request_id, cluster, request): (RequestId, ClusterRef, LogRequest),
    sender: mpsc::Sender<TaskResult>,
) {
    let mut lines = handle.logs(&cluster, request);
    let last = loop {
        match lines.next().await {
            Some(Ok(line)) => {
                drop(sender.send(TaskResult::Message(Message::LogLine(request_id, line))).await)
            }
            ended => break ended.transpose().map(drop),
        }
    };
    let _ = sender.send(TaskResult::Message(Message::LogEnded(request_id, last))).await;
}
