//! Advancing under OnDelete: evict a unit's pod, and its controller makes the new one.

use super::workload;
use crate::{
    kinds::{Advance, Step, Verb},
    model::{Reader, Resource},
    rollout::{Code, Rollout},
    safety::{BudgetLedger, Population, Removal, RemovalMethod},
    write::{Permission, Write, WriteId},
};

pub const METHOD: &str = "evict its pod, guarded by its UID; the controller makes the new one";

pub fn advance(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    // With budgets unknown the server still enforces them.
    let index = workload::budgets(reader, rollout).unwrap_or_default();
    let leaving = step.starting.iter().flat_map(|unit| unit.pods.clone()).collect();
    let mut ledger = BudgetLedger::new(&index, Population::Units(rollout), leaving)
        .computing_itself(step.accepted.contains(&Code::BudgetUncomputable));
    let (mut advance, mut room) = (Advance::default(), step.room);
    for unit in &step.candidates {
        let Some(pod) = unit.pods.first().filter(|_| room > 0) else { break };
        let may_discard = step.discards_broken && !pod.ready;
        let write = match ledger.admit(&unit.pods, Removal::Eviction) {
            // The server evicts no pod that two budgets cover, however much room they have.
            Ok(_) if may_discard && index.covering(pod).len() > 1 => Write::delete_pod(pod),
            Ok(RemovalMethod::Evict) => Write::evict(pod, None),
            Ok(RemovalMethod::Delete) => Write::delete_pod(pod),
            Err(_) if may_discard => Write::delete_pod(pod),
            Err(wait) => {
                advance.waits.extend(advance.waits.is_empty().then(|| format!("{}: {wait}", unit.name)));
                if step.in_order { break } else { continue }
            }
        };
        // A refused unit keeps its slot, or one refusal would be followed by a try at every other unit.
        room -= 1;
        let refusal = step.attempts.last_refusal(&WriteId::removal(&pod.meta.uid));
        advance.waits.extend(
            refusal.map(|refusal| format!("{}: pod {} waits: {refusal}", unit.name, pod.meta.name())),
        );
        advance.writes.push(write.starting([*unit]));
    }
    advance
}

pub fn permissions(rollout: &Rollout, verb: Verb) -> Vec<Permission> {
    let namespace = &rollout.target.key.namespace;
    let uncomputable = rollout.budgets.iter().flatten().any(|budget| budget.sync_failure.is_some());
    let deletes = uncomputable || verb == Verb::Abort || rollout.failed_units().next().is_some();
    let delete = deletes.then(|| Permission::to("delete", Resource::PODS, namespace));
    [Permission::to_evict(namespace)].into_iter().chain(delete).collect()
}
