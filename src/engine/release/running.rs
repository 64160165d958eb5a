//! One approval of a release, from its Lease to its outcome, and how it runs each workload's operation.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tokio::sync::{oneshot, watch};

use super::{Error, Handle, lookout::Lookout};
use crate::{
    apply::{JournalEvent, JournalWriter, Lease, Writer},
    engine::{
        NoticeKind, OperationId,
        lifecycle::{self, Begun, Role, Unfinished},
    },
    kinds,
    model::text,
    plan::{Approved, Ending, Outcome, Plan, Proposal, ReleaseWork},
    rollout::{Rollout, Target},
};

/// A release is none of the engine's operations.
const ID: OperationId = OperationId(0);
const LOOK_AROUND_EVERY: Duration = Duration::from_secs(1);

/// A Lease keeps other processes out. Within this one, a new approval of a release stops the one before it.
#[derive(Clone, Default)]
pub struct Turns(Arc<Mutex<HashMap<Target, Turn>>>);

#[derive(Clone, Default)]
struct Turn {
    claims: watch::Sender<()>,
    lock: Arc<tokio::sync::Mutex<()>>,
}

pub struct Run {
    pub handle: Handle,
    pub writer: Arc<Writer>,
    pub plan: Plan,
    pub work: Arc<ReleaseWork>,
    pub journal: JournalWriter,
    pub lease: Option<Arc<Lease>>,
    /// Changes when another approval wants its turn.
    claims: watch::Receiver<()>,
    began: Timestamp,
}

pub async fn begin(handle: Handle, approved: Approved, work: Arc<ReleaseWork>) -> Result<Begun, Error> {
    let unfinished = Unfinished::new(&handle);
    let writer = handle.writer.clone().ok_or(Error::Refused("this is read-only mode".into()))?;
    let plan = approved.plan().clone();
    let turn = match plan.takes_lease() {
        true => handle
            .turns
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(plan.target.clone())
            .or_default()
            .clone(),
        false => Turn::default(),
    };
    turn.claims.send_replace(());
    let claims = turn.claims.subscribe();
    let its_turn = turn.lock.clone().lock_owned().await;
    let lease = lifecycle::take_lease(&writer, &plan).await?;
    let journal = handle.journal_for(&plan.target, &plan.user);
    if let Err(cause) =
        journal.record(JournalEvent::approval(&plan, approved.summary.clone(), &approved.raised))
    {
        lifecycle::release(lease).await;
        return Err(Error::Failed(cause));
    }
    let (report, reported) = oneshot::channel();
    let run = Run { began: handle.now(), handle, writer, plan, work, journal, lease, claims };
    tokio::spawn(async move {
        let outcome = run.carry_out().await.unwrap_or_else(|halt| halt);
        let left_changed = run.left_changed().await;
        let Run { handle, writer, plan, journal, lease, .. } = run;
        journal.record_or_log(JournalEvent::Outcome {
            ending: outcome.ending,
            message: outcome.message(),
            left_changed,
        });
        lifecycle::release(lease).await;
        drop((its_turn, turn));
        drop(report.send(lifecycle::conclude(&handle, &writer, &plan, outcome).await));
        drop(unfinished);
    });
    Ok((ID, reported))
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        Self::halted(error.to_string())
    }
}

impl Run {
    pub fn tell(&self, text: impl Into<String>) {
        self.handle.tell(&self.plan.target, NoticeKind::Step, &text.into());
    }

    pub async fn members(&self) -> Result<Vec<Rollout>, Error> {
        let mut members = self.handle.members(&self.plan.target, &self.work.members).await?;
        // What the upgrade has added came whole, and has no gate.
        members.retain(|member| self.work.members.contains(&member.target));
        members.sort_by_key(|member| self.work.members.iter().position(|target| *target == member.target));
        Ok(members)
    }

    /// Why nothing more may begin.
    pub fn interruption(&self) -> Option<Outcome> {
        let timeout = self.plan.options.timeout.filter(|timeout| timeout.is_positive());
        if self.handle.is_shutting_down() {
            Some(Outcome::new(
                Ending::Stopped,
                "stopped with the gates closed; `status` shows where each workload is",
            ))
        } else if self.claims.has_changed().unwrap_or(false) {
            Some(Outcome::new(Ending::Stopped, "gave way to another approval"))
        } else if let Some(timeout) =
            timeout.filter(|timeout| self.handle.now().duration_since(self.began) >= *timeout)
        {
            Some(Outcome::halted(format!(
                "timed out after {}, with the gates closed",
                text::duration(timeout)
            )))
        } else {
            let lost = self
                .lease
                .as_ref()?
                .may_write()
                .err()
                .filter(|error| matches!(error, crate::write::WriteError::Final(_)))?;
            Some(Outcome::halted(format!("the lease was lost: {lost}")))
        }
    }

    /// Runs one workload's plan to its end, or until there is a cause to halt. The error is the release's outcome.
    pub async fn step(
        &self,
        proposal: &Proposal,
        role: Role,
        lookout: Option<&Lookout<'_>>,
    ) -> Result<Outcome, Outcome> {
        let target = &proposal.target;
        let of_workload = |outcome: Outcome| {
            // Earlier steps have written, whatever this one has.
            let ending = if outcome.ending == Ending::Refused { Ending::Halted } else { outcome.ending };
            let remedies =
                outcome.remedies.into_iter().filter(|remedy| remedy.verb != kinds::Verb::Replace).collect();
            Outcome { ending, cause: format!("{target}: {}", outcome.cause), remedies, ..outcome }
        };
        if let Some(halt) = self.cause_to_halt(lookout, target).await {
            return Err(halt);
        }
        let Some(approved) = proposal.approve(&self.plan.accepted) else {
            return match proposal.refusals(&self.plan.accepted).first() {
                Some(refusal) => Err(of_workload(Outcome::halted(format!(
                    "{} [{}]. Its gate stays closed",
                    refusal.message, refusal.code
                )))),
                None => Ok(Outcome::new(Ending::Finished, "nothing to do")),
            };
        };
        let (id, mut ended) = lifecycle::begin(self.handle.clone(), approved, role)
            .await
            .map_err(|error| of_workload(error.into()))?;
        let watch = async {
            loop {
                tokio::time::sleep(LOOK_AROUND_EVERY).await;
                if let Some(halt) = self.cause_to_halt(lookout, target).await {
                    return halt;
                }
            }
        };
        let outcome = tokio::select! {
            outcome = &mut ended => outcome.unwrap_or_else(|_| Outcome::stopped()),
            halt = watch => {
                self.handle.stop(id);
                // Its own account of the same cause is the fuller one.
                return Err(ended.await.ok().filter(|own| matches!(own.ending, Ending::UnitFailed | Ending::Halted)).map_or(halt, of_workload));
            }
        };
        if matches!(outcome.ending, Ending::Finished | Ending::Gated) {
            Ok(outcome)
        } else {
            Err(of_workload(outcome))
        }
    }

    async fn cause_to_halt(&self, lookout: Option<&Lookout<'_>>, under_way: &Target) -> Option<Outcome> {
        match self.interruption() {
            None => lookout?.trouble(&self.members().await.ok()?, under_way),
            interruption => interruption,
        }
    }

    async fn left_changed(&self) -> Vec<String> {
        let members = tokio::time::timeout(LOOK_AROUND_EVERY * 3, self.members()).await;
        let members = members.ok().and_then(Result::ok).unwrap_or_default();
        let each = |member: &Rollout| {
            kinds::left_changed(member)
                .into_iter()
                .map(|what| format!("{}: {what}", member.target))
                .collect::<Vec<_>>()
        };
        members.iter().flat_map(each).collect()
    }
}
