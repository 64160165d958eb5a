//! How a client talks to the engine.

use std::{
    future::Future,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures::stream::BoxStream;
use jiff::Timestamp;
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use super::{
    EngineMessage, Focus, Notice, NoticeKind, OperationId, View, lifecycle, operation::OperationCommand,
    proposing, query::Query, release,
};
use crate::{
    apply::{self, Journal, JournalEntry, JournalWriter, Workplace, Writer},
    cluster::{Call, Clusters, LogRequest},
    kinds::{self, Verb},
    model::{
        ClusterRef, DynamicObject, Freshness, Name, Reader, RecurringWindow, Resource, Scrutiny, WatchKey,
    },
    plan::{self, Approved, Outcome, Preflight, PreflightReport, Proposal, Request},
    rollout::Target,
};

#[derive(Clone)]
pub struct Handle {
    pub(super) clusters: Clusters,
    /// Read-only mode has none.
    pub(super) writer: Option<Arc<Writer>>,
    pub(super) journal: Journal,
    /// `--notify`.
    pub(super) notify: Option<Arc<str>>,
    pub(super) window: Option<RecurringWindow>,
    pub(super) messages: mpsc::UnboundedSender<EngineMessage>,
    pub(super) views: watch::Receiver<Arc<View>>,
    pub(super) notices: broadcast::Sender<Notice>,
    /// Counts the operations from before they take their lease until they have released it and notified.
    pub(super) unfinished: watch::Sender<usize>,
    pub(super) is_shutting_down: Arc<AtomicBool>,
    pub(super) turns: release::Turns,
    /// The engine stops when the last of these is dropped.
    pub(super) _alive: mpsc::Sender<()>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request names something that is not there, or does not fit this kind.
    #[error("{0}")]
    Invalid(String),
    /// The server, or another operator, said no. Nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// The cluster or the journal could not be reached.
    #[error("{0}")]
    Failed(String),
}

impl Handle {
    pub fn context(&self) -> &str {
        self.clusters.context()
    }

    pub fn server(&self) -> &str {
        self.clusters.server()
    }

    pub fn default_namespace(&self) -> &str {
        self.clusters.default_namespace()
    }

    pub fn is_readonly(&self) -> bool {
        self.writer.is_none()
    }

    pub fn window(&self) -> Option<&RecurringWindow> {
        self.window.as_ref()
    }

    pub(super) fn writer(&self) -> Result<&Writer, Error> {
        self.writer.as_deref().ok_or(Error::Refused("this is read-only mode".into()))
    }

    /// Who the API server takes the operator to be.
    pub async fn user(&self) -> Result<&str, Error> {
        self.writer()?.user().await.map_err(Error::Failed)
    }

    pub(super) fn journal_for(&self, target: &Target, user: &str) -> JournalWriter {
        JournalWriter::new(&self.journal, &self.clusters, target, user)
    }

    pub async fn missing_program(&self, command: &str) -> Option<String> {
        apply::missing_program(command, Workplace(&self.clusters)).await
    }

    /// Closes the watches of pods and Events that nothing reads any more, which otherwise stay for a while.
    pub fn forget_pods(&self) {
        self.send(EngineMessage::ForgetPods);
    }

    /// The API server's time.
    pub fn now(&self) -> Timestamp {
        self.clusters.now()
    }

    pub fn views(&self) -> watch::Receiver<Arc<View>> {
        self.views.clone()
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    pub fn focus(&self, focus: Focus) {
        self.send(EngineMessage::Focus(focus));
    }

    /// Sets what the focused rollouts are judged by.
    pub fn scrutinise(&self, scrutiny: Scrutiny) {
        self.send(EngineMessage::Scrutiny(scrutiny));
    }

    /// Sets the units of the focused rollout that the what-if is about.
    pub fn mark(&self, units: Vec<Name>) {
        self.send(EngineMessage::Mark(units));
    }

    /// A large batch of old units that is safe together, spread across zones.
    pub async fn suggest(&self, target: Target) -> Result<Vec<Name>, Error> {
        self.query(move |reader| {
            let kind = kinds::of(&target);
            let Ok(rollout) = reader.with_scrutiny(Scrutiny::Skipped, || kind.read(reader, &target)) else {
                return Vec::new();
            };
            let candidates = plan::suggestible(&rollout);
            kinds::suggest(reader, &rollout, &candidates).iter().map(|unit| unit.name.clone()).collect()
        })
        .await
    }

    pub async fn preflight(&self, request: Preflight) -> Result<PreflightReport, Error> {
        let (report, freshness) =
            self.query(move |reader| (plan::preflight(reader, &request), reader.freshness())).await?;
        match freshness {
            Freshness::Stale { cause, .. } => Err(Error::Failed(format!("the data is stale: {cause}"))),
            _ => report.map_err(Error::Invalid),
        }
    }

    /// Empty when they cannot be listed.
    pub async fn namespaces(&self) -> Vec<Name> {
        let names = |reader: &Reader| {
            reader
                .list::<DynamicObject>(WatchKey::all(Resource::NAMESPACES))
                .unwrap_or_default()
                .iter()
                .map(|one| one.meta.name().clone())
                .collect()
        };
        self.query(names).await.unwrap_or_default()
    }

    pub fn logs(
        &self,
        cluster: &ClusterRef,
        request: LogRequest,
    ) -> BoxStream<'static, Result<String, String>> {
        self.clusters.logs(cluster, request)
    }

    /// This server's latest journal entries, oldest first.
    pub fn history(&self) -> Result<Vec<JournalEntry>, Error> {
        let mut entries = self.journal.recent().map_err(Error::Failed)?;
        entries.retain(|entry| entry.server == self.server());
        Ok(entries)
    }

    /// Works out what a request would do. It changes nothing.
    pub async fn propose(&self, mut request: Request) -> Result<Proposal, Error> {
        let vigil = self.keep_vigil();
        // A hold is safe on any data, and waits for nothing.
        let _vigil = if request.intent.verb() == Verb::Hold { vigil } else { vigil.all_awake().await };
        request.options.windows.extend(self.window.clone());
        if kinds::release::is_release(&request.target) {
            return release::propose(self, request).await;
        }
        if request.intent.verb() == Verb::Abort {
            release::refuse_lone_abort(self, &request.target).await?;
        }
        let mut proposal = self.propose_for_workload(request).await?;
        if proposal.verb == Verb::Start {
            release::point_to_release(self, &mut proposal).await;
        }
        Ok(proposal)
    }

    pub fn keep_vigil(&self) -> crate::cluster::Vigil {
        self.clusters.keep_vigil()
    }

    pub(super) async fn propose_for_workload(&self, request: Request) -> Result<Proposal, Error> {
        proposing::propose(self, request).await
    }

    /// Whether the API server has that resource.
    pub async fn serves(&self, resource: Resource) -> Result<bool, Error> {
        let call = Call::get(format!("/apis/{}", resource.api_version()));
        let reply = self
            .clusters
            .send(&ClusterRef::Current, call)
            .await
            .map_err(|error| Error::Failed(error.to_string()))?;
        if !reply.is_success() && reply.code != 404 {
            return Err(Error::Failed(reply.status().message));
        }
        let listed: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        Ok(listed["resources"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|served| served["name"] == resource.plural))
    }

    pub fn tell(&self, target: &Target, kind: NoticeKind, text: &str) {
        tracing::info!("{target}: {text}");
        drop(self.notices.send(Notice {
            at: self.now(),
            target: target.clone(),
            kind,
            text: text.to_owned(),
        }));
    }

    /// Begins an operation, and returns its id and a future for its end; it runs whether or not that is awaited.
    /// It takes the place of this engine's running operation on the same rollout, but a `replace` joins a
    /// running `replace`'s queue.
    pub async fn execute(
        &self,
        approved: Approved,
    ) -> Result<(OperationId, impl Future<Output = Outcome> + use<>), Error> {
        let (id, ended) = lifecycle::begin(self.clone(), approved, lifecycle::Role::Whole).await?;
        Ok((id, async move { ended.await.unwrap_or_else(|_| Outcome::stopped()) }))
    }

    /// A greater width is a new approval, which the caller must have had confirmed.
    pub fn set_width(&self, id: OperationId, width: usize) {
        self.send(EngineMessage::OperationCommand(Some(id), OperationCommand::Width(width.max(1))));
    }

    pub fn stop(&self, id: OperationId) {
        self.send(EngineMessage::OperationCommand(Some(id), OperationCommand::Stop));
    }

    /// Takes picks that have not begun out of a running queue.
    pub fn dequeue(&self, id: OperationId, units: Vec<Name>) {
        self.send(EngineMessage::OperationCommand(Some(id), OperationCommand::Dequeue(units)));
    }

    /// Stops every operation with its gate closed, and returns once each has released its lease. None
    /// begins afterwards.
    pub async fn shut_down(&self) {
        self.is_shutting_down.store(true, Ordering::SeqCst);
        self.send(EngineMessage::OperationCommand(None, OperationCommand::Stop));
        let _ = self.unfinished.subscribe().wait_for(|count| *count == 0).await;
    }

    pub fn is_shutting_down(&self) -> bool {
        self.is_shutting_down.load(Ordering::SeqCst)
    }

    /// Reads the store, once all that `read` asks of it has answered.
    pub async fn query<T: Send + 'static>(
        &self,
        read: impl FnMut(&Reader) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.send(EngineMessage::Query(Query::new(read, reply)));
        answer.await.map_err(|_| Error::Failed("the engine has stopped".into()))?.map_err(Error::Failed)
    }

    pub(super) fn send(&self, message: EngineMessage) {
        // The engine outlives every handle.
        let _ = self.messages.send(message);
    }
}
