//! What a `drain` or an `uncordon` would do.

use super::Proposer;
use crate::{
    kinds::nodes::{cordon, extra_replica},
    model::{Name, text},
    plan::{
        DrainOptions, Goal,
        drain::{snapshot, taken},
        pick,
    },
    rollout::{Code, Finding, Unit},
    safety::DrainAction,
};

fn choose<'a>(proposer: &Proposer<'a>, names: &[Name]) -> Result<Vec<&'a Unit>, String> {
    match names {
        [] => Ok(proposer.rollout.units.iter().filter(|unit| unit.node.is_some()).collect()),
        names => Ok(pick::named(proposer.kind, proposer.reader, proposer.rollout, names)?.units),
    }
}

/// Every node is cordoned first, so that no pod moves to one that is drained next.
pub fn propose(proposer: &mut Proposer, names: &[Name], options: &DrainOptions) -> Result<(), String> {
    proposer.plan.goal = Goal::Drain(options.clone());
    proposer.units = choose(proposer, names)?;
    for node in
        proposer.units.iter().filter_map(|unit| unit.node.as_ref()).filter(|node| cordon::is_in_upgrade(node))
    {
        let halted = format!(
            "{} is in a halted upgrade, which may lift its cordon when it goes on or ends",
            node.meta.name()
        );
        proposer.findings.push(match taken(proposer.reader, node) {
            Some(cause) => Finding::block(Code::AnotherDriver, cause),
            None => Finding::note(Code::Cordoned, halted),
        });
    }
    let nodes: Vec<_> = proposer.units.iter().map(|unit| unit.name.as_str()).collect();
    let snapshot = match snapshot(proposer.reader, options) {
        Ok(snapshot) => snapshot,
        Err(cause) => {
            let message = format!("a drain must list and watch pods in every namespace: {cause}");
            proposer.findings.push(Finding::block(Code::MissingRight, message));
            return Ok(());
        }
    };
    let what_if = snapshot.simulate_drain(&nodes);
    proposer.findings.extend(what_if.findings);
    let evicted: Vec<_> =
        nodes.iter().flat_map(|node| snapshot.pods_on(node, DrainAction::Evicted)).collect();
    let staying = nodes.iter().flat_map(|node| snapshot.pods_on(node, DrainAction::Stays)).count();
    let budgets = text::names(what_if.demands.iter().flatten().map(|demand| &demand.budget.meta.key));
    let within = if budgets.is_empty() { budgets } else { format!(", within PDB {budgets}") };
    let (count, names) =
        (text::count(evicted.len(), "pod"), text::names(evicted.iter().map(|pod| &pod.meta.key)));
    let names = if names.is_empty() { names } else { format!(" ({names})") };
    let message = format!(
        "{count} to evict{names}{within}; {staying} stay: DaemonSet and mirror pods, and any not selected"
    );
    proposer.findings.push(Finding::note(Code::Evictions, message));
    Ok(())
}

pub fn propose_uncordon(proposer: &mut Proposer, names: &[Name]) -> Result<(), String> {
    proposer.plan.goal = Goal::Uncordon;
    // A node that was named refuses the whole; one that a selector swept up is only left out.
    let leave_out = if names.is_empty() { Finding::note } else { Finding::block };
    let mut chosen = choose(proposer, names)?;
    chosen.retain(|unit| {
        let cause = unit.node.as_ref().and_then(|node| taken(proposer.reader, node));
        proposer.findings.extend(cause.clone().map(|cause| leave_out(Code::AnotherDriver, cause)));
        cause.is_none()
    });
    for node in chosen
        .iter()
        .filter_map(|unit| unit.node.as_ref())
        .filter(|node| node.cordoned && !cordon::is_ours(node))
    {
        let (name, by) = (node.meta.name(), cordon::cordoned_by(node).unwrap_or_default());
        let message = format!(
            "{name} was cordoned by {by}, not by rollgate, and stays so; ask them, or run `kubectl uncordon {name}`"
        );
        proposer.findings.push(leave_out(Code::Cordoned, message));
    }
    let owes = !extra_replica::remove(proposer.reader, &proposer.rollout.side, |node, _| {
        chosen.iter().any(|unit| unit.name == node)
    })
    .is_empty();
    let is_ours = |unit: &&Unit| {
        unit.node.as_deref().is_some_and(|node| cordon::is_ours(node) || owes && !node.cordoned)
    };
    proposer.units = chosen.into_iter().filter(is_ours).collect();
    if proposer.units.is_empty() && !proposer.is_blocked() {
        proposer.nothing("rollgate has no cordon there");
    }
    Ok(())
}
