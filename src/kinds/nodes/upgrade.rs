//! Takes each node through cordon, drain, the operator's command, proof and uncordon.

use super::{
    DrainPass,
    cordon::{self, NodeRecord, NodeStep},
    evicting_all, extra_replica, neighbours, record, units,
};
use crate::{
    kinds::{Advance, Step, shared::hosts::NodeJudge},
    model::{Node, Reader, Uid},
    rollout::{Health, NodeBaseline, Rollout, Unit, Upgrading},
    safety::nodes_of,
    write::{State, Write, WriteError, WriteId},
};

const EXEC: &str = "--exec";

pub fn advance(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    let snapshot = match evicting_all(reader) {
        Ok(snapshot) => snapshot,
        Err(cause) => return Advance::halt(format!("the pods on the nodes cannot be read: {cause}")),
    };
    let mut advance = Advance::default();
    let mut emptying = DrainPass::new(&snapshot, step.attempts, step.accepted, None);
    let judge = NodeJudge::read(reader, rollout, std::iter::empty());
    let mut drained = Vec::new();
    let tended = rollout
        .units
        .iter()
        .filter(|unit| unit.moving && unit.health != Health::Failing && !rollout.is_waived(unit))
        .filter(|unit| !step.retried.contains(&&unit.name));
    for (unit, node) in tended.filter_map(|unit| Some((unit, unit.node.as_deref()?))) {
        match NodeRecord::of(node) {
            Some(mark)
                if mark.stage == NodeStep::Draining && emptying.empty(node, mark.since, &mut advance) =>
            {
                drained.push((node, with_baseline(mark, &judge, node)));
            }
            // A pod that was being scheduled as the cordon went on may show only now.
            Some(mark)
                if awaits_exec(unit, &mark, node, step)
                    && !emptying.empty(node, mark.since, &mut advance) => {}
            Some(mark) if mark.stage == NodeStep::Upgrading => {
                upgrade(reader, rollout, step, &judge, (unit, node, mark), &mut advance)
            }
            _ => {}
        }
    }
    let scale_downs = extra_replica::remove(reader, |node, pod_is_gone| {
        pod_is_gone && rollout.unit(node).is_some_and(|unit| unit.moving)
    });
    if scale_downs.is_empty() {
        advance.writes.extend(hand_over(reader, rollout, drained));
    }
    advance.writes.extend(scale_downs);

    let mut away: Vec<_> =
        rollout.units.iter().filter(|unit| unit.moving).chain(step.starting.iter().copied()).collect();
    for unit in step.candidates.iter().take(step.room) {
        if unit.is_on_control_plane()
            && let Some(cause) = neighbours::control_plane_at_risk(reader, &unit.name)
        {
            advance.waits.push(format!("{} waits, since {cause}", unit.name));
            break;
        }
        away.retain(|other| other.name != unit.name);
        away.push(unit);
        let findings = snapshot.simulate_drain(&nodes_of(&away)).findings;
        match (findings.iter().find(|finding| finding.refuses(step.accepted)), &unit.node) {
            (None, Some(node)) => advance
                .writes
                .push(cordon::cordon(node, NodeStep::Draining, step.user, reader.now).starting([*unit])),
            (None, None) => advance.halt = Some(format!("node {} is gone", unit.name)),
            (Some(finding), _) => {
                let cause = format!("{} was not cordoned: {} [{}]", unit.name, finding.message, finding.code);
                if away.len() > 1 {
                    advance.waits.push(cause)
                } else {
                    advance.halt = Some(cause)
                }
                break;
            }
        }
    }
    advance
}

fn awaits_exec(unit: &Unit, mark: &NodeRecord, node: &Node, step: &Step) -> bool {
    let has_begun = step.attempts.is_made(&WriteId::hook(EXEC, &attempt(unit, node, mark), 0));
    mark.stage == NodeStep::Upgrading && !mark.ran && mark.boot_id == node.boot_id && node.ready && !has_begun
}

/// The command is one attempt's, whatever the node's identity has become since.
fn attempt(unit: &Unit, node: &Node, mark: &NodeRecord) -> Unit {
    Unit { id: format!("{}/{}", node.meta.uid, mark.since).as_str().into(), ..unit.clone() }
}

/// A second try keeps what was ready before the first, since the first may be what broke it.
fn with_baseline(mut mark: NodeRecord, judge: &NodeJudge, node: &Node) -> NodeRecord {
    let now = judge.baseline(node);
    mark.baseline = Some(match mark.baseline.take() {
        Some(first) => NodeBaseline { reports: now.reports, ..first },
        None => now,
    });
    mark
}

/// Lists drained nodes in the pool's record before anything may make them vanish, and drops those that are done.
fn hand_over(reader: &Reader, rollout: &Rollout, drained: Vec<(&Node, NodeRecord)>) -> Vec<Write> {
    let Some(mut record) = rollout.record.clone() else { return Vec::new() };
    let pool = record.pool.get_or_insert_default();
    let (before, kubelet) = (pool.upgrading.clone(), pool.kubelet.clone());
    let is_done = |uid: &Uid| {
        rollout
            .units
            .iter()
            .any(|unit| !unit.moving && unit.node.as_ref().is_some_and(|node| node.meta.uid == *uid))
    };
    let succeeded = units::successions(&rollout.units, &before).into_iter();
    let (succeeded, successors): (Vec<_>, Vec<_>) =
        succeeded.filter_map(|(entry, uid)| Some((entry, uid.filter(is_done)?))).unzip();
    pool.upgrading.retain(|entry| {
        !succeeded.contains(&entry)
            && rollout.unit(&entry.node).is_none_or(|unit| unit.moving && !rollout.is_waived(unit))
    });
    pool.upgrading.iter_mut().for_each(|entry| entry.taken.extend(successors.iter().cloned()));
    for (node, mark) in &drained {
        if !pool.upgrading.iter().any(|entry| entry.uid == node.meta.uid) {
            let (uid, boot_id) = (node.meta.uid.clone(), node.boot_id.clone());
            pool.upgrading.retain(|entry| entry.node != *node.meta.name());
            let mut entry = Upgrading {
                node: node.meta.name().clone(),
                uid,
                boot_id,
                since: reader.now,
                taken: Vec::new(),
                baseline: mark.baseline.clone(),
            };
            // Creation times are whole seconds, so a Node that is here already could pass for a later one.
            let present = rollout.units.iter().filter_map(|unit| Some(&unit.node.as_ref()?.meta));
            entry.taken =
                present.filter(|node| entry.may_be_succeeded_by(node)).map(|node| node.uid.clone()).collect();
            pool.upgrading.push(entry);
        }
    }
    if pool.upgrading != before {
        return record::save(rollout, &record);
    }
    let hand = |(node, mark): (&Node, NodeRecord)| {
        let mut mark = mark.at(NodeStep::Upgrading, reader.now);
        (mark.kubelet, mark.boot_id) = (kubelet.clone(), node.boot_id.clone());
        cordon::update_annotation(node, Some(&mark))
    };
    drained.into_iter().map(hand).collect()
}

fn upgrade(
    reader: &Reader,
    rollout: &Rollout,
    step: &Step,
    judge: &NodeJudge,
    (unit, node, mut mark): (&Unit, &Node, NodeRecord),
    advance: &mut Advance,
) {
    let attempt = attempt(unit, node, &mark);
    // A command that was held back, as by a lease that is not renewed, has not run.
    let is_held_back =
        |state: &&State| matches!(state, State::Refused(refusal) if !matches!(refusal, WriteError::Final(_)));
    let state = step.attempts.state(&WriteId::hook(EXEC, &attempt, 0)).filter(|state| !is_held_back(state));
    match (state, step.exec) {
        (Some(State::Sent), _) => advance.waits.push(format!("{}: {EXEC} is running", unit.name)),
        (Some(State::Refused(_)), _) => {}
        _ if unit.is_new() && unit.is_ready() => {
            // Only earlier restarts still matter, and the mark stays on every node to the end.
            if let Some(baseline) = &mut mark.baseline {
                baseline.reports.retain(|report| report.restarts.iter().any(|count| *count > 0));
                baseline.ready.retain(|owner| owner.starts_with("static pod "));
            }
            let done = mark.at(NodeStep::Upgraded, reader.now);
            let lift = done.lifts && cordon::is_ours(node);
            advance.writes.push(if lift {
                cordon::uncordon(node, Some(&done))
            } else {
                cordon::update_annotation(node, Some(&done))
            });
        }
        (Some(State::Landed), _) if !mark.ran => {
            mark.ran = true;
            // The command may have restarted pods before the reboot that it set off.
            let mark = if mark.boot_id == node.boot_id { with_baseline(mark, judge, node) } else { mark };
            advance.writes.push(cordon::update_annotation(node, Some(&mark)));
        }
        (None, Some(command)) if !mark.ran && mark.boot_id == node.boot_id && node.ready => {
            advance.writes.push(Write::run(EXEC, &attempt, 0, command, rollout.ready_within()));
        }
        (None, None) if !mark.ran && !unit.is_new() => {
            advance
                .waits
                .push(format!("{} is drained: upgrade and reboot it, or replace it, now", unit.name));
        }
        _ => {}
    }
}
