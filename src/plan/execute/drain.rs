//! `drain` and `uncordon`: no rollout and no record, only cordons and evictions.

use super::{
    OperationState,
    context::{Decision, StepContext},
};
use crate::{
    kinds::{
        Advance,
        nodes::{DrainPass, cordon, extra_replica},
    },
    model::{ClusterRef, Reader, text},
    plan::{
        DrainOptions, Ending, Outcome, Plan,
        drain::{snapshot, taken},
    },
    write::Write,
};

/// A write that can never succeed, or an upgrade that has taken one of the nodes since the plan was made.
fn obstacle(
    StepContext { reader, rollout, plan, .. }: StepContext,
    operation: &OperationState,
) -> Option<String> {
    let mut nodes = plan.picks.iter().filter_map(|pick| rollout.unit(&pick.name)?.node.as_ref());
    let fault = operation.fault.as_ref().map(|(_, cause)| cause.clone());
    fault.or_else(|| nodes.find_map(|node| taken(reader, node)))
}

pub fn drain(context: StepContext, operation: &mut OperationState, options: &DrainOptions) -> Decision {
    let StepContext { reader, rollout, plan, .. } = context;
    let snapshot = match snapshot(reader, options) {
        Ok(snapshot) => snapshot,
        Err(cause) => return Decision::halt(format!("the pods on the nodes cannot be read: {cause}")),
    };
    if let Some(cause) = obstacle(context, operation) {
        return Decision::halt(cause);
    }
    let units: Vec<_> = plan.picks.iter().filter_map(|pick| rollout.unit(&pick.name)).collect();
    let nodes = || units.iter().filter_map(|unit| Some((*unit, unit.node.as_deref()?)));
    if let Some((unit, _)) =
        nodes().find(|(unit, node)| !node.cordoned && operation.drain.cordoned.contains(&unit.name))
    {
        return Decision::halt(format!(
            "someone lifted the cordon of {} while it was being drained",
            unit.name
        ));
    }
    operation
        .drain
        .cordoned
        .extend(nodes().filter(|(_, node)| node.cordoned).map(|(unit, _)| unit.name.clone()));
    let open = nodes().filter(|(_, node)| !node.cordoned);
    let cordons: Vec<_> = open
        .map(|(_, node)| cordon::begin(node, cordon::NodeStep::Cordoned, &plan.user, reader.now))
        .collect();
    if !cordons.is_empty() {
        return Decision::write(cordons);
    }

    let mut advance = Advance::default();
    let mut emptying = DrainPass::new(&snapshot, &operation.attempts, &plan.accepted, options.grace_seconds);
    let (mut busy, mut empty) = (0, Vec::new());
    let mut is_control_plane_busy = false;
    for (unit, node) in nodes() {
        let is_due = busy < plan.width && !(is_control_plane_busy && node.is_control_plane());
        if is_due {
            operation.drain.begun.insert(unit.name.clone());
        }
        if is_due && emptying.empty(node, operation.began.unwrap_or(reader.now), &mut advance) {
            empty.push(unit);
        } else {
            busy += 1;
            is_control_plane_busy |= node.is_control_plane();
        }
    }
    for unit in empty {
        operation.finish(unit, rollout.profile().successor, reader.now);
    }
    advance.writes.extend(extra_replica::remove(reader, &rollout.side, |node, pod_is_gone| {
        pod_is_gone && plan.answers_for(node)
    }));
    match advance.halt {
        Some(cause) => Decision::halt(cause),
        None if busy == 0 && advance.writes.is_empty() => {
            let names = text::names(units.iter().map(|unit| &unit.name));
            Decision::Done(Outcome::new(
                Ending::Finished,
                format!("drained {names}. The cordon stays until `uncordon`"),
            ))
        }
        None if plan.until.is_some_and(|until| reader.now >= until) => Decision::halt("the window has ended"),
        None => Decision::Work(advance.writes, advance.waits),
    }
}

pub fn uncordon(context: StepContext, operation: &OperationState) -> Decision {
    let StepContext { reader, rollout, plan, .. } = context;
    if let Some(cause) = obstacle(context, operation) {
        return Decision::halt(cause);
    }
    let nodes = plan.picks.iter().filter_map(|pick| rollout.unit(&pick.name)?.node.as_deref());
    let mut writes: Vec<_> = nodes.filter(|node| cordon::is_ours(node)).map(cordon::lift).collect();
    writes.extend(scale_downs(reader, plan));
    let names = text::names(plan.picks.iter().map(|pick| &pick.name));
    if writes.is_empty() {
        Decision::Done(Outcome::new(Ending::Finished, format!("uncordoned {names}")))
    } else {
        Decision::write(writes)
    }
}

/// Gives back the replicas that were borrowed for the plan's nodes, whether or not their pods have gone.
pub fn scale_downs(reader: &Reader, plan: &Plan) -> Vec<Write> {
    extra_replica::remove(reader, &ClusterRef::Current, |node, _| plan.answers_for(node))
}
