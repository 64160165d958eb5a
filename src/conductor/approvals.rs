//! Who approved each leg, from this machine's journal and from the records and Events that still exist.

use std::sync::Arc;

use futures::future::join_all;

use super::Conductor;
use crate::{
    apply::{self, APPROVAL_EVENTS, JournalEntry, JournalEvent},
    kinds::{self, release},
    model::{Event, Reader, Resource, Scrutiny, WatchKey},
    playbook::Leg,
    rollout::{Approval, Target},
};

/// What is known of one leg's past.
#[derive(Clone, Debug, Default)]
pub struct Trail {
    /// Oldest first.
    pub approvals: Vec<Approval>,
    /// How this machine's last operation on it ended.
    pub last_outcome: Option<String>,
    pub left_changed: Vec<String>,
    /// Why the cluster's own records or Events could not be read.
    pub unread: Option<String>,
}

impl Conductor {
    /// One for each leg.
    pub async fn trails(self: &Arc<Self>, journal: impl Iterator<Item = JournalEntry>) -> Vec<Trail> {
        let in_cluster = async |leg| {
            let found = self
                .query(leg, |reader, leg, namespace| in_cluster(reader, leg, &leg.step.target_in(namespace)))
                .await;
            found.unwrap_or_else(|cause| Trail { unread: Some(cause), ..Trail::default() })
        };
        let mut trails = join_all(self.playbook().legs().map(in_cluster)).await;
        let legs: Vec<_> =
            self.playbook().legs().map(|leg| (leg, self.sites[leg.context_index].connection.get())).collect();
        for entry in journal.filter(|entry| {
            matches!(entry.fact, JournalEvent::Approval { .. } | JournalEvent::Outcome { .. })
        }) {
            for ((leg, connection), trail) in legs.iter().zip(&mut trails) {
                let is_here =
                    connection.map_or(entry.context == leg.context, |it| entry.server == it.handle.server());
                if is_here
                    && is_about(&entry, &connection.map_or(leg.step.target.clone(), |it| it.target_of(*leg)))
                {
                    trail.add(&entry, *leg);
                }
            }
        }
        legs.iter().zip(&mut trails).for_each(|((leg, _), trail)| trail.keep_those_of(*leg));
        trails
    }
}

impl Trail {
    fn add(&mut self, entry: &JournalEntry, leg: Leg) {
        match &entry.fact {
            JournalEvent::Approval { recorded, earlier, .. } => {
                self.approvals.extend(earlier.kept.iter().chain(recorded.as_deref()).cloned())
            }
            JournalEvent::Outcome { message, .. }
                if self.approvals.iter().any(|it| is_through(it, leg) && it.at <= entry.at) =>
            {
                self.last_outcome = Some(message.clone())
            }
            _ => {}
        }
    }

    /// Those given through this step, as it is or was, and those given on its target directly from then until another change.
    fn keep_those_of(&mut self, leg: Leg) {
        self.approvals.sort_by(|a, b| (a.at, &a.by).cmp(&(b.at, &b.by)));
        self.approvals.dedup_by(|a, b| (a.at, &a.by) == (b.at, &b.by));
        let mut is_ours = false;
        self.approvals.retain(|approval| {
            is_ours = is_through(approval, leg)
                || is_before_edit(approval, leg)
                || is_ours && approval.origin.is_none() && approval.verb != "start";
            is_ours
        });
    }
}

fn is_through(approval: &Approval, leg: Leg) -> bool {
    approval
        .origin
        .as_ref()
        .is_some_and(|origin| origin.playbook == leg.playbook.name && origin.step == leg.step.digest())
}

/// The playbook's name may be used again, so it takes the same ticket too.
fn is_before_edit(approval: &Approval, Leg { playbook, .. }: Leg) -> bool {
    approval.origin.as_ref().is_some_and(|origin| {
        (&origin.playbook, &origin.ticket) == (&playbook.name, &playbook.ticket)
            && playbook.steps.iter().all(|step| step.digest() != origin.step)
    })
}

fn is_about(entry: &JournalEntry, target: &Target) -> bool {
    let is_in_namespace = target.key.namespace.is_empty() || entry.namespace == target.key.namespace;
    (&*entry.kind, &entry.name) == (target.kind.name, &target.key.name) && is_in_namespace
        || release::is_release(target) && entry.release == Some(target.key.to_string())
}

fn in_cluster(reader: &Reader, leg: Leg, target: &Target) -> Trail {
    let rollouts = reader.with_scrutiny(Scrutiny::Skipped, || match () {
        () if leg.step.is_awaited() => Vec::new(),
        () if release::is_release(target) => release::members(reader, target, &[]).unwrap_or_default(),
        () => Vec::from_iter(kinds::of(target).read_summary(reader, target, None).ok()),
    });
    let records = rollouts.iter().filter_map(|rollout| rollout.record.as_ref());
    let mut trail = Trail {
        approvals: records.flat_map(|record| record.approvals.kept.clone()).collect(),
        left_changed: rollouts.iter().flat_map(kinds::left_changed).collect(),
        ..Trail::default()
    };
    let mut namespaces: Vec<_> =
        rollouts.iter().map(|it| it.target.key.namespace.as_str()).filter(|it| !it.is_empty()).collect();
    namespaces.extend(namespaces.is_empty().then_some("default"));
    namespaces.dedup();
    let is_own = |event: &Event| {
        rollouts.iter().any(|it| {
            it.uid == event.involved_uid
                || event.involved_kind == "Node"
                    && it.workload().is_none()
                    && it.unit(&event.involved_name).is_some()
        })
    };
    for namespace in namespaces {
        match reader.list::<Event>(WatchKey::within(Resource::EVENTS, namespace).labelled(APPROVAL_EVENTS)) {
            Ok(events) => {
                let found = events.iter().filter_map(|event| {
                    apply::approval_in(event).filter(|it| is_own(event) || is_through(it, leg))
                });
                trail.approvals.extend(found)
            }
            Err(cause) => trail.unread = Some(cause.to_string()),
        }
    }
    trail
}
