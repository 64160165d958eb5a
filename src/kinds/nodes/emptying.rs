//! One pass of a drain: evict what the budgets allow now, and say what each other pod waits for.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::extra_replica;
use crate::{
    kinds::Advance,
    model::{ClusterRef, Node, Pod, Reader, Unknown, text},
    rollout::Code,
    safety::{self, BudgetLedger, DrainAction, DrainSnapshot, Drainer, Population, Removal, RemovalMethod},
    write::{Attempts, Write, WriteId},
};

/// Most pods are gone before this, and are not worth a line.
const SLOW_TO_STOP: SignedDuration = SignedDuration::from_secs(3);

/// The cluster as a drain with no pod selector sees it.
pub fn evicting_all<'a>(reader: &Reader<'a>) -> Result<DrainSnapshot<'a>, Unknown<'a>> {
    DrainSnapshot::read(reader, &ClusterRef::Current, Drainer::Rollgate, DrainAction::usual)
}

pub struct DrainPass<'a, 'store> {
    snapshot: &'a DrainSnapshot<'store>,
    /// Shared by every node of the pass. With budgets unknown, the server still enforces them.
    ledger: Option<BudgetLedger<'a>>,
    attempts: &'a Attempts,
    accepted: &'a [Code],
    grace_seconds: Option<u32>,
}

impl<'a, 'store> DrainPass<'a, 'store> {
    pub fn new(
        snapshot: &'a DrainSnapshot<'store>,
        attempts: &'a Attempts,
        accepted: &'a [Code],
        grace_seconds: Option<u32>,
    ) -> Self {
        // The rest of a group follows its evicted pod a moment later.
        let with_group = |pod: &'a Arc<Pod>| {
            let current = snapshot.pods.get(pod.meta.namespace(), pod.meta.name());
            match current.filter(|current| current.meta.uid == pod.meta.uid) {
                Some(current) => snapshot.pods_restarted_with(current),
                None => vec![pod],
            }
        };
        let leaving = attempts.removed().flat_map(with_group).cloned().collect();
        let since = attempts.earliest().unwrap_or_default();
        let ledger = snapshot.budgets.as_ref().map(|index| {
            BudgetLedger::new(index, Population::Cluster(&snapshot.pods, since), leaving)
                .computing_itself(accepted.contains(&Code::BudgetUncomputable))
        });
        Self { snapshot, ledger, attempts, accepted, grace_seconds }
    }

    /// Whether the node is empty. If not, `advance` gains what that takes.
    pub fn empty(&mut self, node: &Node, cordoned_at: Timestamp, advance: &mut Advance) -> bool {
        let name = node.meta.name();
        let pods = self.snapshot.pods_on(name, DrainAction::Evicted);
        let (returned, pods): (Vec<_>, Vec<_>) = pods.partition(|pod| self.has_returned(pod, cordoned_at));
        if pods.is_empty() && !returned.is_empty() {
            let returned = text::names(returned.iter().map(|pod| &pod.meta.key));
            advance.halt = Some(format!(
                "pod {returned} tolerates the cordon and came back to {name}; narrow its tolerations, or leave it \
                 with --pod-selector"
            ));
        }
        for pod in &pods {
            match self.evict(node, pod) {
                Ok((write, wait)) => {
                    advance.writes.extend(write);
                    advance.waits.extend(wait.map(|wait| format!("{name}: {wait}")));
                }
                Err(cause) => advance.halt = Some(cause),
            }
        }
        pods.is_empty() && returned.is_empty()
    }

    fn has_returned(&self, pod: &Pod, cordoned_at: Timestamp) -> bool {
        let stands_in_for = |evicted: &Arc<Pod>| {
            evicted.node == pod.node
                && evicted.meta.uid != pod.meta.uid
                && evicted.meta.controller == pod.meta.controller
        };
        pod.meta.created.as_second() >= cordoned_at.as_second()
            && pod.placement.tolerates_cordon()
            && !self.attempts.is_made(&WriteId::removal(&pod.meta.uid))
            && self.attempts.removed().any(stands_in_for)
    }

    /// The write that moves a pod on, and what it waits for. The error is why the drain must stop.
    fn evict(
        &mut self,
        node: &Node,
        pod: &'store Arc<Pod>,
    ) -> Result<(Option<Write>, Option<String>), String> {
        let (key, id) = (&pod.meta.key, WriteId::removal(&pod.meta.uid));
        if let Some(since) = pod.meta.deleting_since {
            let finalizers = Some(text::names(&pod.meta.finalizers)).filter(|names| !names.is_empty());
            let holder = finalizers.map(|names| format!("the finalizer {names}")).or_else(|| node.outage());
            let slow = (self.snapshot.now.duration_since(since) >= SLOW_TO_STOP)
                .then(|| "its own shutdown".to_owned());
            return Ok((
                None,
                holder.or(slow).map(|holder| format!("pod {key} is terminating, held by {holder}")),
            ));
        }
        let refusal = self.attempts.last_refusal(&id).map(|refusal| format!("pod {key} waits: {refusal}"));
        if self.attempts.is_made(&id) {
            return Ok((None, refusal));
        }
        let hazards = [
            (Code::UnmanagedPod, pod.meta.controller.is_none()),
            (Code::EmptyDir, safety::loses_data(pod)),
            (Code::DoNotDisrupt, self.snapshot.objection(pod, 0).is_some()),
        ];
        if let Some((code, _)) = hazards
            .iter()
            .find(|(code, applies)| *applies && !pod.is_finished() && !self.accepted.contains(code))
        {
            return Err(format!(
                "pod {key} came to {} after the plan was made, and needs --accept {code}",
                node.meta.name()
            ));
        }
        if let Some(deployment) = self
            .snapshot
            .single_replica_owner(pod)
            .filter(|_| pod.ready && self.accepted.contains(&Code::SingleReplica))
        {
            return Ok((Some(extra_replica::add(deployment, pod, &ClusterRef::Current)), None));
        }
        let group: Vec<_> = self.snapshot.pods_restarted_with(pod).into_iter().cloned().collect();
        let ledger = self.ledger.as_mut().filter(|_| !safety::is_virtual_machine(pod));
        Ok(match ledger.map_or(Ok(RemovalMethod::Evict), |ledger| ledger.admit(&group, Removal::Eviction)) {
            Ok(RemovalMethod::Evict) => (Some(Write::evict(pod, self.grace_seconds)), refusal),
            Ok(RemovalMethod::Delete) => (Some(Write::delete_pod(pod)), refusal),
            // An operator may open its budget only on seeing an eviction, and the server refuses until it has.
            Err(wait) if group.len() == 1 && self.is_held_by_design(pod) => {
                (Some(Write::evict(pod, self.grace_seconds)), Some(wait))
            }
            Err(wait) => match self.snapshot.unschedulable_peers(pod) {
                Some(pending) => (None, Some(format!("{wait}, since {pending}"))),
                None => (None, Some(wait)),
            },
        })
    }

    fn is_held_by_design(&self, pod: &Pod) -> bool {
        let mut budgets = self.snapshot.budgets.iter().flat_map(|index| index.covering(pod));
        self.accepted.contains(&Code::BudgetNever)
            && budgets.any(|budget| budget.allowed() == Some(0) && budget.most_allowed() == 0)
    }
}
