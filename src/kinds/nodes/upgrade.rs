//! Takes each node through any surge, then cordon, drain, the operator's command, proof and uncordon.

use super::{
    DrainPass,
    cordon::{self, NodeRecord, NodeStep},
    evicting_all, extra_replica,
    handover::{self, Leaving},
    neighbours, review, volumes,
};
use crate::{
    kinds::{
        Advance, Step,
        shared::hosts::{self, NodeJudge},
    },
    model::{Node, Reader},
    rollout::{Health, NodeBaseline, NodeSoftware, Pool, Rollout, Unit},
    safety::{Capacity, DrainSnapshot, Grouping, nodes_of},
    write::{HookKind, State, Write, WriteError, WriteId},
};

/// One turn of an upgrade.
struct Upgrade<'a, 'store> {
    reader: &'a Reader<'store>,
    rollout: &'a Rollout,
    pool: &'a Pool,
    step: &'a Step<'a>,
    snapshot: &'a DrainSnapshot<'store>,
    judge: NodeJudge<'a, 'store>,
    advance: Advance,
}

pub fn advance(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    let snapshot = match evicting_all(reader) {
        Ok(snapshot) => snapshot,
        Err(cause) => return Advance::halt(format!("the pods on the nodes cannot be read: {cause}")),
    };
    let Some(pool) = rollout.record.as_ref().and_then(|record| record.pool.as_ref()) else {
        return Advance::default();
    };
    let judge = NodeJudge::read(reader, rollout, std::iter::empty());
    let mut upgrade =
        Upgrade { reader, rollout, pool, step, snapshot: &snapshot, judge, advance: Advance::default() };
    upgrade.tend();
    upgrade.begin();
    upgrade.advance
}

impl<'a> Upgrade<'a, '_> {
    /// Carries on the nodes that are in flight.
    fn tend(&mut self) {
        let Self { reader, rollout, step, .. } = *self;
        let mut emptying = DrainPass::new(self.snapshot, step.attempts, step.accepted, None);
        let (mut leaving, mut drained) = (Vec::new(), Vec::new());
        let tended = rollout
            .units
            .iter()
            .filter(|unit| unit.moving && unit.health != Health::Failing && !rollout.is_waived(unit))
            .filter(|unit| !step.retried.contains(&&unit.name));
        for (unit, node) in tended.filter_map(|unit| Some((unit, unit.node.as_deref()?))) {
            let Some(mark) = NodeRecord::of(node) else { continue };
            match mark.stage {
                NodeStep::Surging => {
                    leaving.push(Leaving {
                        node,
                        baseline: Some(self.judge.baseline(node)),
                        surged: true,
                        is_drained: false,
                    });
                    self.surge(unit, node, mark);
                }
                NodeStep::Draining if self.vacate(&mut emptying, node, &mark) => {
                    let mark = self.with_baseline(mark, node);
                    leaving.push(Leaving {
                        node,
                        baseline: mark.baseline.clone(),
                        surged: mark.surged,
                        is_drained: true,
                    });
                    drained.push((node, mark));
                }
                // A pod that was being scheduled as the cordon went on may show only now.
                NodeStep::Upgrading
                    if self.awaits_exec(unit, node, &mark) && !self.vacate(&mut emptying, node, &mark) => {}
                NodeStep::Upgrading => self.upgrade(unit, node, mark),
                NodeStep::Draining | NodeStep::Cordoned | NodeStep::Upgraded => {}
            }
        }
        let mut writes = extra_replica::remove(reader, &rollout.side, |node, pod_is_gone| {
            pod_is_gone && rollout.unit(node).is_some_and(|unit| unit.moving)
        });
        if writes.is_empty() {
            writes = handover::update(reader, rollout, leaving);
        }
        if writes.is_empty() {
            writes.extend(drained.into_iter().map(|(node, mark)| self.hand_over(node, mark)));
        }
        self.advance.writes.extend(writes);
    }

    fn begin(&mut self) {
        let Self { reader, rollout, step, .. } = *self;
        let (stage, capacity) = match step.surge {
            Some(_) => (NodeStep::Surging, Capacity::AddedFirst),
            None => (NodeStep::Draining, Capacity::AsItIs),
        };
        let mut away: Vec<_> =
            rollout.units.iter().filter(|unit| unit.moving).chain(step.starting.iter().copied()).collect();
        for unit in step.candidates.iter().take(step.room) {
            away.retain(|other| other.name != unit.name);
            away.push(unit);
            if !self.may_cordon(unit, &away, capacity) {
                return;
            }
            match &unit.node {
                Some(node) => self
                    .advance
                    .writes
                    .push(cordon::begin(node, stage, step.user, reader.now).starting([*unit])),
                None => self.advance.halt = Some(format!("node {} is gone", unit.name)),
            }
        }
    }

    /// Makes the plan's checks again, with `unit` among those that are `away`.
    fn may_cordon(&mut self, unit: &Unit, away: &[&Unit], capacity: Capacity) -> bool {
        let Self { reader, rollout, step, .. } = *self;
        if unit.is_on_control_plane()
            && let Some(cause) = neighbours::control_plane_at_risk(reader, &unit.name)
        {
            self.advance.waits.push(format!("{} waits, since {cause}", unit.name));
            return false;
        }
        let what_if = self.snapshot.simulate(&[nodes_of(away)], capacity, Grouping::Together);
        let (skew, outages) =
            (review::skew(reader, rollout, &[unit], &self.pool.target), hosts::new_outages(reader, rollout));
        let mut findings = skew.iter().chain(&what_if.findings).chain(&outages);
        let Some(finding) = findings.find(|finding| finding.refuses(step.accepted)) else { return true };
        if self.is_snapshot_behind() {
            self.advance.stall =
                Some("the cluster's nodes have yet to show the pool's latest changes".into());
            return false;
        }
        let cause = format!("{} was not cordoned: {} [{}]", unit.name, finding.message, finding.code);
        let may_pass = what_if.may_pass(finding) || outages.contains(finding);
        let has_company = away.iter().any(|other| other.name != unit.name && !rollout.is_waived(other));
        match (has_company || may_pass && step.in_flight > 0, may_pass) {
            (true, _) => self.advance.waits.push(cause),
            (false, true) => self.advance.stall = Some(cause),
            (false, false) => self.advance.halt = Some(cause),
        }
        false
    }

    /// The pool and the whole cluster come by different watches, so a node that is back may not count as room yet.
    fn is_snapshot_behind(&self) -> bool {
        let Ok(all) = &self.snapshot.nodes else { return false };
        let mut nodes = self.rollout.units.iter().filter_map(|unit| unit.node.as_ref());
        nodes.any(|node| {
            all.get("", node.meta.name()).is_none_or(|other| {
                (other.cordoned, other.ready, &other.taints) != (node.cordoned, node.ready, &node.taints)
            })
        })
    }

    fn surge(&mut self, unit: &'a Unit, node: &Node, mut mark: NodeRecord) {
        let Self { reader, rollout, step, .. } = *self;
        let successions = handover::successions(&rollout.units, &self.pool.upgrading);
        let Some((_, successor)) = successions.iter().find(|(entry, _)| entry.uid == node.meta.uid) else {
            return;
        };
        let successor = successor.as_ref().and_then(|uid| handover::unit_of(rollout, uid));
        let attempt = attempt(unit, node, &mark);
        match (self.state_of(HookKind::Surge, &attempt), successor, step.surge) {
            (Some(State::Sent), ..) => self.advance.waits.push(format!("{}: --surge is running", unit.name)),
            (Some(State::Refused(_)), ..) => {}
            (_, Some(successor), _) if successor.is_done() => {
                let is_cordoned =
                    |other: &&Unit| other.moving && other.node.as_ref().is_some_and(|it| it.cordoned);
                let others = rollout.units.iter().filter(is_cordoned).filter(|other| other.name != unit.name);
                if self.may_cordon(unit, &others.chain([unit]).collect::<Vec<_>>(), Capacity::AsItIs) {
                    self.advance.writes.push(cordon::after_surge(node, mark, reader.now));
                }
            }
            (Some(State::Landed), ..) if !mark.ran => {
                mark.ran = true;
                self.advance.writes.push(cordon::update_annotation(node, Some(&mark)));
            }
            (None, None, Some(command)) if !mark.ran => {
                self.advance.writes.push(Write::run(
                    HookKind::Surge,
                    &attempt,
                    0,
                    command,
                    rollout.ready_within(),
                ));
            }
            (None, None, None) if !mark.ran => {
                self.advance
                    .waits
                    .push(format!("{} waits for a new node: add one to the pool now", unit.name));
            }
            _ => {}
        }
    }

    /// Whether the node's pods and their volumes are gone.
    fn vacate<'s>(&mut self, emptying: &mut DrainPass<'_, 's>, node: &Node, mark: &NodeRecord) -> bool {
        if !emptying.empty(node, mark.since, &mut self.advance) {
            return false;
        }
        let wait = volumes::still_attached(self.reader, self.snapshot, node);
        self.advance.waits.extend(wait.clone());
        wait.is_none()
    }

    fn hand_over(&self, node: &Node, mark: NodeRecord) -> Write {
        let mut mark = mark.at(NodeStep::Upgrading, self.reader.now);
        (mark.kubelet, mark.boot_id) = (self.pool.target.kubelet.clone(), node.boot_id.clone());
        // On a second try the kubelet may be at the version already, and then only a command's success is news.
        mark.needs_boot = self.pool.target.runs_on(node) && (mark.needs_boot || self.step.exec.is_none());
        cordon::update_annotation(node, Some(&mark))
    }

    fn awaits_exec(&self, unit: &Unit, node: &Node, mark: &NodeRecord) -> bool {
        let has_begun =
            self.step.attempts.is_made(&WriteId::hook(HookKind::Exec, &attempt(unit, node, mark), 0));
        !mark.ran && mark.in_place_at.is_none() && mark.boot_id == node.boot_id && node.ready && !has_begun
    }

    fn upgrade(&mut self, unit: &Unit, node: &Node, mut mark: NodeRecord) {
        let attempt = attempt(unit, node, &mark);
        let is_untouched = !mark.ran && mark.in_place_at.is_none();
        let write = match (self.state_of(HookKind::Exec, &attempt), self.step.exec) {
            (Some(State::Sent), _) => {
                return self.advance.waits.push(format!("{}: --exec is running", unit.name));
            }
            (Some(State::Refused(_)), _) => return,
            _ if unit.is_new() && unit.is_ready() => cordon::finish(node, mark, self.reader.now),
            (Some(State::Landed), _) if !mark.ran => {
                mark.ran = true;
                // The command may have restarted pods before the reboot that it set off.
                let mark = if mark.boot_id == node.boot_id { self.with_baseline(mark, node) } else { mark };
                cordon::update_annotation(node, Some(&mark))
            }
            (None, Some(command)) if is_untouched && mark.boot_id == node.boot_id && node.ready => {
                Write::run(HookKind::Exec, &attempt, 0, command, self.rollout.ready_within())
            }
            _ if is_upgraded_in_place(node, &mark, &self.pool.target) => {
                mark.in_place_at = Some(self.reader.now);
                cordon::update_annotation(node, Some(&mark))
            }
            (None, None) if is_untouched && !unit.is_new() => {
                let deed = if mark.surged { "remove it" } else { "upgrade it, or replace it," };
                return self.advance.waits.push(format!("{} is drained: {deed} now", unit.name));
            }
            _ => return,
        };
        self.advance.writes.push(write);
    }

    /// A command that was held back, as by a lease that is not renewed, has not run.
    fn state_of(&self, kind: HookKind, attempt: &Unit) -> Option<&'a State> {
        let is_held_back = |state: &&State| matches!(state, State::Refused(refusal) if !matches!(refusal, WriteError::Final(_)));
        self.step.attempts.state(&WriteId::hook(kind, attempt, 0)).filter(|state| !is_held_back(state))
    }

    /// A second try keeps what was ready before the first, since the first may be what broke it.
    fn with_baseline(&self, mut mark: NodeRecord, node: &Node) -> NodeRecord {
        let now = self.judge.baseline(node);
        mark.baseline = Some(match mark.baseline.take() {
            Some(first) => NodeBaseline { reports: now.reports, ..first },
            None => now,
        });
        mark
    }
}

/// kubeadm, k3s and RKE2 restart the kubelet, and neither the node nor its pods.
fn is_upgraded_in_place(node: &Node, mark: &NodeRecord, target: &NodeSoftware) -> bool {
    let may_count =
        mark.in_place_at.is_none() && !mark.needs_boot && !mark.surged && target.kubelet.is_some();
    may_count && mark.boot_id == node.boot_id && node.ready && target.runs_on(node)
}

/// The command is one attempt's, whatever the node's identity has become since.
fn attempt(unit: &Unit, node: &Node, mark: &NodeRecord) -> Unit {
    Unit { id: format!("{}/{}", node.meta.uid, mark.since).as_str().into(), ..unit.clone() }
}
