//! The I/O before and after an operation: its Lease, journaling its approval, and reporting its outcome.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use serde_json::json;
use tokio::sync::oneshot;

use super::{
    Alert, EngineMessage, Error, Handle, NoticeKind, OperationId,
    operation::{Begin, Submission, SubmitResult},
};
use crate::{
    apply::{self, JournalEvent, JournalWriter, Lease, Writer},
    cluster::{Counted, Vigil},
    kinds::Verb,
    model::Key,
    plan::{Alerting, Approved, Ending, Intent, Options, Outcome, Plan, Request},
    rollout::Target,
    write::WriteError,
};

pub type Begun = (OperationId, oneshot::Receiver<Outcome>);

/// What an operation is to the operator.
pub enum Role {
    /// What they approved.
    Whole,
    /// One workload's part of what they approved for that release, which does the alerting.
    Member(Key),
    /// A release's closing or opening of a gate, which goes in that release's journal.
    Chore(JournalWriter),
}

/// Makes `Handle::shut_down` wait, for as long as it lives.
pub struct Unfinished {
    _counted: Counted,
    _vigil: Vigil,
}

impl Unfinished {
    pub fn new(handle: &Handle) -> Self {
        Self { _counted: Counted::new(&handle.unfinished), _vigil: handle.keep_vigil() }
    }
}

pub fn begin(handle: Handle, approved: Approved, role: Role) -> BoxFuture<'static, Result<Begun, Error>> {
    let stopped = || Error::Failed("the engine has stopped".into());
    let shutting_down = || Error::Refused("rollgate is stopping".into());
    async move {
        let unfinished = Unfinished::new(&handle);
        if handle.is_shutting_down() {
            return Err(shutting_down());
        }
        if let Some(work) = approved.release.clone() {
            return super::release::begin(handle, approved, work).await;
        }
        let writer = handle.writer.clone().ok_or(Error::Refused("this is read-only mode".into()))?;
        let approval = JournalEvent::approval(approved.plan(), approved.summary.clone(), &approved.raised);
        let (reply, submitted) = oneshot::channel();
        handle.send(EngineMessage::Submission(Box::new(Submission { approved, reply })));
        let (id, approved, superseded) = match submitted.await.map_err(|_| stopped())? {
            SubmitResult::Begin(id, approved, superseded) => (id, *approved, superseded),
            SubmitResult::Joined(id, journal, ended) => {
                journal.record_or_log(approval);
                return Ok((id, ended));
            }
        };
        let plan = approved.plan().clone();
        let lease = match superseded {
            Some((ended, lease)) => (ended.await, lease).1,
            None => take_lease(&writer, &plan).await?,
        };
        if handle.is_shutting_down() {
            release(lease).await;
            return Err(shutting_down());
        }
        let own = handle.journal_for(&plan.target, &plan.user);
        let journal = match &role {
            Role::Whole => own,
            Role::Member(release) => own.within(release),
            Role::Chore(shared) => shared.clone(),
        };
        if let Err(cause) = journal.record(approval) {
            release(lease).await;
            return Err(Error::Failed(cause));
        }

        let (ended, outcome) = oneshot::channel();
        let (report, reported) = oneshot::channel();
        handle.send(EngineMessage::Begin(Box::new(Begin {
            id,
            approved,
            writer: writer.clone(),
            journal,
            lease: lease.clone(),
            ended,
        })));
        // A shutdown since the last check did not find this operation running.
        if handle.is_shutting_down() {
            handle.stop(id);
        }
        tokio::spawn(async move {
            let announce = async {
                if !matches!(role, Role::Chore(_)) {
                    writer.create_approval_event((&plan).into()).await;
                }
            };
            let ((), outcome) = tokio::join!(announce, outcome);
            let outcome = outcome.unwrap_or_else(|_| Outcome::stopped());
            release(lease).await;
            let outcome = match role {
                Role::Whole => conclude(&handle, &writer, &plan, outcome).await,
                Role::Member(_) | Role::Chore(_) => outcome,
            };
            drop(report.send(outcome));
            drop(unfinished);
        });
        Ok((id, reported))
    }
    .boxed()
}

pub async fn take_lease(writer: &Writer, plan: &Plan) -> Result<Option<Arc<Lease>>, Error> {
    if !plan.takes_lease() {
        return Ok(None);
    }
    writer.take_lease(&plan.target, &plan.user).await.map(Some).map_err(|refusal| match refusal {
        WriteError::Final(cause) => Error::Refused(cause),
        other => Error::Failed(other.to_string()),
    })
}

/// An operation that supersedes another takes over its lease.
pub async fn release(lease: Option<Arc<Lease>>) {
    if let Some(lease) = lease.and_then(Arc::into_inner) {
        lease.release().await;
    }
}

impl Handle {
    /// Tells the operator how their approval has ended, on the screen and through `--notify`.
    pub async fn alert(&self, target: &Target, verb: Verb, user: &str, outcome: &Outcome) {
        let alert = match outcome.ending {
            Ending::Gated if verb != Verb::Hold => Alert::ApprovalNeeded,
            Ending::Gated | Ending::Finished => Alert::Finished,
            Ending::UnitFailed => Alert::UnitFailed,
            Ending::Refused | Ending::Halted | Ending::Stopped => Alert::Halted,
        };
        let kind =
            if outcome.ending == Ending::Stopped { NoticeKind::Stopped } else { NoticeKind::Alert(alert) };
        self.tell(target, kind, &outcome.message());
        let message = json!({
            "schema": 1, "event": alert, "message": outcome.message(), "at": self.now(), "context": self.context(),
            "user": user, "verb": verb, "kind": target.kind.name, "namespace": target.key.namespace, "name": target.key.name,
        });
        if let Some(command) = &self.notify
            && let Err(cause) = apply::notify(command, &message).await
        {
            self.tell(target, NoticeKind::Wait, &cause);
        }
    }
}

pub async fn conclude(handle: &Handle, writer: &Writer, plan: &Plan, outcome: Outcome) -> Outcome {
    let has_failed = outcome.ending == Ending::UnitFailed;
    let event = async {
        if has_failed {
            writer.create_failure_event(plan.into(), &outcome.message()).await;
        }
    };
    let notify = async {
        if plan.options.alerting == Alerting::Itself {
            handle.alert(&plan.target, plan.verb, &plan.user, &outcome).await;
        }
    };
    let abort = async {
        let wanted = has_failed && plan.options.abort_on_failure == Some(true) && plan.verb != Verb::Abort;
        wanted.then(|| {
            handle.tell(
                &plan.target,
                NoticeKind::Step,
                "a unit failed, so --abort-on-failure is taking the rollout back",
            )
        })?;
        Some(abort(handle, plan).await)
    };
    if let ((), (), Some(result)) = tokio::join!(notify, event, abort) {
        let aborted = result.unwrap_or_else(|error| format!("could not abort: {error}"));
        return Outcome::new(outcome.ending, format!("{}. --abort-on-failure: {aborted}", outcome.cause));
    }
    outcome
}

/// The operator approved this with `--abort-on-failure`, and the findings that they accepted carry over.
async fn abort(handle: &Handle, plan: &Plan) -> Result<String, Error> {
    let Options { width, timeout, ref origin, alerting, .. } = plan.options;
    let options = Options { width, timeout, origin: origin.clone(), alerting, ..Options::default() };
    let proposal =
        handle.propose(Request { target: plan.target.clone(), intent: Intent::Abort, options }).await?;
    let refusal = || {
        proposal
            .refusals(&plan.accepted)
            .first()
            .map_or(proposal.summary.clone(), |finding| finding.message.clone())
    };
    let (_, ended) = begin(
        handle.clone(),
        proposal.approve(&plan.accepted).ok_or_else(|| Error::Refused(refusal()))?,
        Role::Whole,
    )
    .await?;
    Ok(ended.await.unwrap_or_else(|_| Outcome::stopped()).message())
}
