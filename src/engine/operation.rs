//! The running operations: each asks the planner for its next writes, and spawns them.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    sync::{broadcast, mpsc::UnboundedSender, oneshot},
    task::JoinSet,
    time::Instant,
};

use super::{
    EngineMessage, Notice, NoticeKind, OperationId, OperationView,
    dependencies::{Dependencies, Pacing},
};
use crate::{
    apply::{JournalEvent, JournalWriter, Lease, Writer},
    kinds::Verb,
    model::{Name, Store, text},
    plan::{self, Approved, Ending, Next, OperationState, Outcome, Permit},
    write::{Action, Hook, WriteError},
};

const PACING: Pacing =
    Pacing { share: 4, shortest_gap: Duration::from_millis(5), longest_gap: Duration::from_millis(500) };
/// Soaks, timeouts and pauses after a refusal run out with no event to say so.
const TICK: Duration = Duration::from_millis(200);
const MAX_ENDED: usize = 20;

pub enum OperationCommand {
    Width(usize),
    Dequeue(Vec<Name>),
    Stop,
}

/// A new approval, which may join or supersede what is running.
pub struct Submission {
    pub approved: Approved,
    pub reply: oneshot::Sender<SubmitResult>,
}

pub enum SubmitResult {
    Joined(OperationId, JournalWriter, oneshot::Receiver<Outcome>),
    /// It may begin once any operation that it supersedes has ended, with that one's lease.
    Begin(OperationId, Box<Approved>, Option<(oneshot::Receiver<Outcome>, Option<Arc<Lease>>)>),
}

pub struct Begin {
    pub id: OperationId,
    pub approved: Approved,
    pub writer: Arc<Writer>,
    pub journal: JournalWriter,
    pub lease: Option<Arc<Lease>>,
    pub ended: oneshot::Sender<Outcome>,
}

struct Operation {
    id: OperationId,
    approved: Approved,
    writer: Arc<Writer>,
    journal: JournalWriter,
    lease: Option<Arc<Lease>>,
    listeners: Vec<oneshot::Sender<Outcome>>,
    state: OperationState,
    dependencies: Dependencies,
    /// Dropping these ends any command that still runs.
    writes: JoinSet<()>,
}

pub struct Operations {
    running: Vec<Operation>,
    ended: VecDeque<OperationView>,
    count: u64,
    changed: bool,
    messages: UnboundedSender<EngineMessage>,
    notices: broadcast::Sender<Notice>,
}

impl Operations {
    pub fn new(messages: UnboundedSender<EngineMessage>, notices: broadcast::Sender<Notice>) -> Self {
        Self { running: Vec::new(), ended: VecDeque::new(), count: 0, changed: false, messages, notices }
    }

    pub fn dependencies(&mut self) -> impl Iterator<Item = &mut Dependencies> {
        self.running.iter_mut().map(|operation| &mut operation.dependencies)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.running.iter().filter_map(|operation| operation.dependencies.next_due()).min()
    }

    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub fn views(&self) -> Vec<OperationView> {
        self.ended.iter().cloned().chain(self.running.iter().map(Operation::view)).collect()
    }

    pub fn submit(&mut self, Submission { mut approved, reply }: Submission) {
        let target = approved.plan().target.clone();
        let drives = approved.plan().takes_lease();
        let driver = self
            .running
            .iter_mut()
            .find(|other| drives && other.lease.is_some() && other.approved.plan().target == target);
        let mut superseded = None;
        if let Some(driver) = driver {
            let (listener, ended) = oneshot::channel();
            driver.listeners.push(listener);
            driver.dependencies.invalidate_now();
            approved = if driver.state.is_ending() {
                approved
            } else {
                match driver.approved.absorb(approved) {
                    Ok(()) => {
                        return drop(reply.send(SubmitResult::Joined(
                            driver.id,
                            driver.journal.clone(),
                            ended,
                        )));
                    }
                    Err(approved) => *approved,
                }
            };
            driver.state.stop(Outcome::new(Ending::Stopped, format!("gave way to {}", approved.plan().verb)));
            superseded = Some((ended, driver.lease.clone()));
        }
        self.count += 1;
        drop(reply.send(SubmitResult::Begin(OperationId(self.count), Box::new(approved), superseded)));
    }

    pub fn begin(&mut self, Begin { id, approved, writer, journal, lease, ended }: Begin) {
        let state = OperationState::default();
        let dependencies = Dependencies::new(PACING);
        let writes = JoinSet::new();
        self.running.push(Operation {
            id,
            approved,
            writer,
            journal,
            lease,
            listeners: vec![ended],
            state,
            dependencies,
            writes,
        });
        self.changed = true;
    }

    pub fn control(&mut self, id: Option<OperationId>, control: &OperationCommand) {
        for operation in self.running.iter_mut().filter(|operation| id.is_none_or(|id| id == operation.id)) {
            let summary = match control {
                OperationCommand::Width(width) => {
                    operation.approved.set_width(*width);
                    format!("Go on at a width of {width}.")
                }
                OperationCommand::Dequeue(units) => {
                    let queued: Vec<_> =
                        units.iter().filter(|unit| !operation.state.has_begun(unit)).cloned().collect();
                    operation.approved.dequeue(&queued);
                    format!("Leave out {}.", text::names(queued))
                }
                OperationCommand::Stop => {
                    let is_replace = operation.approved.plan().verb == Verb::Replace;
                    operation.state.stop(if is_replace {
                        Outcome::stopped_replacing()
                    } else {
                        Outcome::stopped()
                    });
                    operation.dependencies.invalidate_now();
                    continue;
                }
            };
            operation.journal.record_or_log(JournalEvent::approval(operation.approved.plan(), summary, &[]));
            operation.dependencies.invalidate_now();
            self.changed = true;
        }
    }

    pub fn answer(
        &mut self,
        id: OperationId,
        permit: &Permit,
        result: Result<(), WriteError>,
        now: Timestamp,
    ) {
        let Some(operation) = self.running.iter_mut().find(|operation| operation.id == id) else { return };
        let write = permit.write();
        tracing::debug!("{}: {result:?}", write.summary);
        if result.is_ok() && !write.quiet {
            let text = match &write.action {
                Action::Run(Hook { kind, unit, .. }) => format!("{kind} succeeded on {unit}"),
                _ => write.summary.clone(),
            };
            operation.announcer(&self.notices, now)(NoticeKind::Step, text);
        }
        operation.state.settle(write, result, now);
        operation.dependencies.invalidate();
    }

    pub fn step(&mut self, store: &Store, now: Timestamp) {
        let mut at = 0;
        while let Some(operation) = self.running.get_mut(at) {
            let (outcome, changed) = operation.step(store, now, &self.messages, &self.notices);
            self.changed |= changed;
            let Some(outcome) = outcome else {
                at += 1;
                continue;
            };
            let mut operation = self.running.remove(at);
            let ending = outcome.ending;
            let message = outcome.message();
            let left_changed = std::mem::take(&mut operation.state.left_changed);
            operation.journal.record_or_log(JournalEvent::Outcome { ending, message, left_changed });
            self.ended.push_back(OperationView {
                outcome: Some(outcome.clone()),
                waits: Vec::new(),
                ..operation.view()
            });
            self.ended.drain(..self.ended.len().saturating_sub(MAX_ENDED));
            // The lease is released by whoever holds it last, which must not be the engine.
            operation.lease = None;
            operation.listeners.drain(..).for_each(|listener| drop(listener.send(outcome.clone())));
        }
    }
}

impl Operation {
    /// Its outcome if it has ended, and whether its view has changed.
    fn step(
        &mut self,
        store: &Store,
        now: Timestamp,
        messages: &UnboundedSender<EngineMessage>,
        notices: &broadcast::Sender<Notice>,
    ) -> (Option<Outcome>, bool) {
        if self.dependencies.next_due().is_none_or(|due| due > Instant::now()) {
            return (None, false);
        }
        if let Some(Err(WriteError::Final(cause))) = self.lease.as_ref().map(|lease| lease.may_write()) {
            self.state.abandon(format!("the lease was lost: {cause}"), now);
        }
        let read_before = self.dependencies.watch_keys().to_vec();
        let waits_before = self.state.waits.clone();
        let next = self
            .dependencies
            .refresh(store, now, |reader| plan::next(&self.approved, &mut self.state, reader));
        self.dependencies.retain(read_before);
        self.dependencies.expire_in(TICK.max(self.dependencies.cost * 20));

        let announce = self.announcer(notices, now);
        let finished = std::mem::take(&mut self.state.finished_lately);
        let changed =
            !finished.is_empty() || waits_before != self.state.waits || !matches!(next, Some(Next::Wait));
        for unit in finished {
            announce(
                NoticeKind::Step,
                format!(
                    "{unit} is {}",
                    if self.approved.plan().verb == Verb::Drain { "empty" } else { "ready" }
                ),
            );
            self.journal.record_or_log(JournalEvent::UnitDone { unit });
        }
        for wait in self.state.waits.iter().filter(|wait| !waits_before.contains(wait)) {
            announce(NoticeKind::Wait, wait.clone());
        }
        match next {
            Some(Next::Act(permits)) => {
                permits.into_iter().for_each(|permit| self.spawn(permit, messages.clone(), announce.clone()))
            }
            Some(Next::End(outcome)) => return (Some(outcome), true),
            Some(Next::Wait) | None => {}
        }
        (None, changed)
    }

    fn spawn(
        &mut self,
        permit: Permit,
        messages: UnboundedSender<EngineMessage>,
        announce: impl Fn(NoticeKind, String) + Send + Sync + 'static,
    ) {
        let id = self.id;
        let writer = self.writer.clone();
        let journal = self.journal.clone();
        let lease = self.lease.as_ref().map(Arc::downgrade);
        while self.writes.try_join_next().is_some() {}
        self.writes.spawn(async move {
            let unit = permit.write().unit().unwrap_or_default().to_owned();
            let output = |line| announce(NoticeKind::Output, format!("{unit}: {line}"));
            let result = writer.apply(&permit, &journal, lease.as_ref(), output).await;
            drop(messages.send(EngineMessage::Answer(id, permit, result)));
        });
    }

    fn announcer(
        &self,
        notices: &broadcast::Sender<Notice>,
        at: Timestamp,
    ) -> impl Fn(NoticeKind, String) + Clone + Send + Sync + use<> {
        let notices = notices.clone();
        let target = self.approved.plan().target.clone();
        let made = Instant::now();
        move |kind, text| {
            let at = at.checked_add(made.elapsed()).unwrap_or(at);
            tracing::info!("{target}: {text}");
            drop(notices.send(Notice { at, target: target.clone(), kind, text }));
        }
    }

    fn view(&self) -> OperationView {
        let plan = self.approved.plan();
        OperationView {
            id: self.id,
            target: plan.target.clone(),
            verb: plan.verb,
            options: plan.options.clone(),
            width: plan.width,
            queue: self.state.queue(plan),
            done: self.state.done().min(plan.planned),
            planned: plan.planned,
            waits: self.state.waits.clone(),
            until: plan.until,
            estimate: self.state.estimate(plan),
            if_stopped: plan.if_stopped(),
            outcome: None,
        }
    }
}
