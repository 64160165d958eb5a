//! The I/O before and after an operation: its Lease, journaling its approval, and reporting its outcome.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use serde_json::json;
use tokio::sync::{oneshot, watch};

use super::{
    Alert, EngineMessage, Error, Handle, Notice, NoticeKind, OperationId,
    operation::{Begin, Submission, SubmitResult},
};
use crate::{
    apply::{self, JournalEvent, JournalWriter, Lease, Writer},
    kinds::Verb,
    plan::{Approved, Ending, Intent, Options, Outcome, Plan, Request},
    write::WriteError,
};

type Begun = (OperationId, oneshot::Receiver<Outcome>);

/// Makes `Handle::shut_down` wait, for as long as it lives.
struct Unfinished(watch::Sender<usize>);

impl Unfinished {
    fn new(handle: &Handle) -> Self {
        handle.unfinished.send_modify(|count| *count += 1);
        Self(handle.unfinished.clone())
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

pub fn begin(handle: Handle, approved: Approved) -> BoxFuture<'static, Result<Begun, Error>> {
    let stopped = || Error::Failed("the engine has stopped".into());
    let shutting_down = || Error::Refused("rollgate is stopping".into());
    async move {
        let unfinished = Unfinished::new(&handle);
        if handle.is_shutting_down() {
            return Err(shutting_down());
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
            None if plan.takes_lease() => {
                Some(writer.take_lease(&plan.target, &plan.user).await.map_err(|refusal| match refusal {
                    WriteError::Final(cause) => Error::Refused(cause),
                    other => Error::Failed(other.to_string()),
                })?)
            }
            None => None,
        };
        if handle.is_shutting_down() {
            release(lease).await;
            return Err(shutting_down());
        }
        let journal = JournalWriter::new(&handle.journal, &handle.clusters, &plan);
        if let Err(cause) = journal.record(approval) {
            release(lease).await;
            return Err(Error::Failed(cause));
        }

        let announcement =
            format!("{} approved {} with rollgate: {}", plan.user, plan.verb, approved.summary);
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
            let ((), outcome) = tokio::join!(writer.create_approval_event(&plan, &announcement), outcome);
            let outcome = outcome.unwrap_or_else(|_| Outcome::stopped());
            release(lease).await;
            let outcome = conclude(&handle, &writer, id, &plan, outcome).await;
            drop(report.send(outcome));
            drop(unfinished);
        });
        Ok((id, reported))
    }
    .boxed()
}

/// An operation that supersedes another takes over its lease.
async fn release(lease: Option<Arc<Lease>>) {
    if let Some(lease) = lease.and_then(Arc::into_inner) {
        lease.release().await;
    }
}

async fn conclude(
    handle: &Handle,
    writer: &Writer,
    operation: OperationId,
    plan: &Plan,
    outcome: Outcome,
) -> Outcome {
    let alert = match outcome.ending {
        Ending::Gated if plan.verb != Verb::Hold => Alert::ApprovalNeeded,
        Ending::Gated | Ending::Finished => Alert::Finished,
        Ending::UnitFailed => Alert::UnitFailed,
        Ending::Refused | Ending::Halted | Ending::Stopped => Alert::Halted,
    };
    let tell = |kind, text: &str| {
        tracing::info!("{}: {text}", plan.target);
        drop(handle.notices.send(Notice {
            at: handle.now(),
            operation,
            target: plan.target.clone(),
            kind,
            text: text.to_owned(),
        }));
    };
    let kind = if outcome.ending == Ending::Stopped { NoticeKind::Stopped } else { NoticeKind::Alert(alert) };
    tell(kind, &outcome.message());
    let event = async {
        if alert == Alert::UnitFailed {
            let message = format!("rollgate halted: {}", outcome.message());
            writer.create_failure_event(plan, &message).await;
        }
    };
    let notify = async {
        let key = &plan.target.key;
        let message = json!({
            "schema": 1, "event": alert, "message": outcome.message(), "at": handle.now(), "context": handle.context(),
            "user": plan.user, "verb": plan.verb, "kind": plan.target.kind.name, "namespace": key.namespace, "name": key.name,
        });
        if let Some(command) = &handle.notify
            && let Err(cause) = apply::notify(command, &message).await
        {
            tell(NoticeKind::Wait, &cause);
        }
    };
    let abort = async {
        let wanted = alert == Alert::UnitFailed
            && plan.options.abort_on_failure == Some(true)
            && plan.verb != Verb::Abort;
        if wanted { Some(abort(handle, plan).await) } else { None }
    };
    if let ((), (), Some(result)) = tokio::join!(event, notify, abort) {
        let aborted = result.unwrap_or_else(|error| format!("could not abort: {error}"));
        return Outcome::new(outcome.ending, format!("{}. --abort-on-failure: {aborted}", outcome.cause));
    }
    outcome
}

/// The operator approved this with `--abort-on-failure`, and the findings that they accepted carry over.
async fn abort(handle: &Handle, plan: &Plan) -> Result<String, Error> {
    let options = Options { width: plan.options.width, timeout: plan.options.timeout, ..Options::default() };
    let proposal =
        handle.propose(Request { target: plan.target.clone(), intent: Intent::Abort, options }).await?;
    let refusal = || {
        proposal
            .refusals(&plan.accepted)
            .first()
            .map_or(proposal.summary.clone(), |finding| finding.message.clone())
    };
    let (_, ended) =
        begin(handle.clone(), proposal.approve(&plan.accepted).ok_or_else(|| Error::Refused(refusal()))?)
            .await?;
    Ok(ended.await.unwrap_or_else(|_| Outcome::stopped()).message())
}
