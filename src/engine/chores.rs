//! The writes of a playbook that belong to no rollout: its Lease, and the command that upgrades a control plane.

use std::sync::Arc;

use super::{Error, Handle, NoticeKind};
use crate::{
    apply::{self, Announcement, JournalEvent, JournalWriter, Lease, Vacancy, Workplace},
    kinds::Verb,
    model::{Key, Resource, Uid},
    plan::Outcome,
    rollout::{Approval, Driver, Target},
    write::{Hook, WriteError},
};

/// An approved step that rollgate only waits for, from its journal entry to its outcome.
pub struct Errand {
    handle: Handle,
    target: Target,
    journal: JournalWriter,
}

impl Handle {
    pub async fn take_lease(&self, target: &Target) -> Result<Arc<Lease>, Error> {
        self.writer()?.take_lease(target, self.user().await?).await.map_err(|refusal| match refusal {
            WriteError::Final(cause) => Error::Refused(cause),
            other => Error::Failed(other.to_string()),
        })
    }

    /// Returns the driver that this has stopped, if any.
    pub async fn vacate_lease(&self, target: &Target, vacancy: Vacancy) -> Result<Option<Driver>, Error> {
        self.writer()?.vacate_lease(target, vacancy).await.map_err(Error::Failed)
    }

    /// Journals the approval, and announces it. No one object is the control plane, so its Event is the namespace's.
    pub async fn begin_errand(&self, target: &Target, approval: Approval) -> Result<Errand, Error> {
        let journal = self.journal_for(target, &approval.by);
        journal
            .record(JournalEvent::Approval {
                verb: Verb::Start,
                summary: approval.summary.clone(),
                images: approval.to.clone(),
                width: 1,
                accepted: Vec::new(),
                recorded: Some(approval.clone().into()),
                earlier: Default::default(),
            })
            .map_err(Error::Failed)?;
        let subject = (Resource::NAMESPACES, Key::new("", "default"), Uid::default());
        self.writer()?
            .create_approval_event(Announcement { subject: Some(&subject), approval: &approval })
            .await;
        Ok(Errand { handle: self.clone(), target: target.clone(), journal })
    }
}

impl Errand {
    pub async fn run(&self, hook: &Hook, lease: &Lease) -> Result<(), String> {
        lease.may_write().map_err(|error| error.to_string())?;
        let write = format!("run {} for {}", hook.kind, hook.unit);
        self.journal.record(JournalEvent::Sending { write: write.clone(), units: Vec::new() })?;
        self.handle.tell(&self.target, NoticeKind::Step, &format!("running {} for {}", hook.kind, hook.unit));
        let print = |line: String| self.handle.tell(&self.target, NoticeKind::Output, &line);
        let (result, output) = apply::run_hook(hook, Workplace(&self.handle.clusters), print).await;
        let result = result.map_err(|error| error.to_string());
        self.journal.record_or_log(JournalEvent::Answer {
            write,
            units: Vec::new(),
            refusal: result.clone().err(),
            output,
        });
        result
    }

    pub fn end(self, outcome: &Outcome) {
        self.journal.record_or_log(JournalEvent::Outcome {
            ending: outcome.ending,
            message: outcome.message(),
            left_changed: Vec::new(),
        });
    }
}
