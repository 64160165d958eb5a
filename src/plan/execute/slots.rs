//! How many units may begin now: the least of what width, reach, canary and order allow.

use std::collections::{HashMap, HashSet};

use super::{OperationState, context::StepContext, evidence, state::Started};
use crate::{
    kinds::Verb,
    plan::{CanaryChoice, pick},
    rollout::{Ability, Health, Order, Record, Stage, Successor, Unit},
    write::State,
};

/// If more canaries than this vanish with their nodes, the new revision is the likely cause.
const MAX_SUBSTITUTES: usize = 3;

pub struct Slots<'r> {
    /// Approved, not begun, and able to go.
    pub candidates: Vec<&'r Unit>,
    pub starting: Vec<&'r Unit>,
    pub in_flight: usize,
    pub is_control_plane_busy: bool,
    /// How many more the approval covers, whatever the width.
    pub allowance: usize,
    pub room: usize,
    /// Whether the canary is behind it.
    pub may_widen: bool,
    /// Approved units that have not been replaced and cannot be now.
    pub stuck: Vec<&'r Unit>,
}

impl<'r> Slots<'r> {
    pub fn count(context: StepContext<'r>, operation: &OperationState, record: &Record) -> Self {
        let StepContext { rollout, plan, .. } = context;
        // A failed pod is retried by name, whatever the kind.
        let is_counted = rollout.order == Order::Counted && plan.verb != Verb::Replace;
        let by_name: HashMap<_, _> = rollout.units.iter().map(|unit| (&unit.name, unit)).collect();
        let begun: HashSet<_> = operation.started.iter().map(|started| &started.unit).collect();
        let unchanged = |started: &Started| {
            let unit = by_name.get(&started.unit).copied().filter(|_| !is_counted)?;
            (unit.id == started.was && (!unit.moving || unit.has_failed())).then_some(unit)
        };
        let starting: Vec<_> = operation.started.iter().filter_map(unchanged).collect();

        let (mut candidates, mut stuck) = (Vec::new(), Vec::new());
        if is_counted {
            candidates.extend(rollout.units.iter().filter(|unit| !unit.is_committed()));
        } else {
            // A unit may have come up on the failed revision since the plan was shown. A Machine is taken unseen
            // only if it never got a Node, as when a health check keeps making it again.
            let may_go_unseen = |unit: &&Unit| {
                plan.verb == Verb::Abort
                    && (unit.nodes.is_empty() || !rollout.profile().can(Ability::Destroys))
            };
            let late = rollout.units.iter().rev().filter(may_go_unseen).map(|unit| (unit, None));
            let picked =
                plan.picks.iter().filter_map(|pick| Some((*by_name.get(&pick.name)?, pick.retries.as_ref())));
            let mut seen = HashSet::new();
            let substitutes = substitutes(context, operation).into_iter().map(|unit| (unit, None));
            for (unit, retries) in
                picked.chain(substitutes).chain(late).filter(|(unit, _)| seen.insert(&unit.name))
            {
                let is_due = !unit.is_committed() || retries == Some(&unit.id);
                match (is_due, begun.contains(&unit.name) || unit.is_down()) {
                    (true, false) => candidates.push(unit),
                    (true, true) => stuck.push(unit),
                    (false, _) => {}
                }
            }
        }
        // A drain may be waiting for capacity that only replacing the next Machine, which has no Node, can add.
        let is_next_nodeless = candidates.first().is_some_and(|unit| unit.is_machine_without_node());
        let is_busy = |unit: &&Unit| {
            if is_next_nodeless && unit.is_deleting() && !unit.nodes.is_empty() {
                return false;
            }
            // A peer may be unready because of the unit that the abort is about to roll back.
            let is_bystander = || plan.verb == Verb::Abort && plan.known.contains(&unit.id);
            let is_unready =
                unit.is_new() && unit.health == Health::Unready && !unit.is_flawed() && !is_bystander();
            let is_unavailable = unit.moving || is_unready || operation.moving.contains_key(&unit.name);
            let awaits_retry = || plan.is_to_retry(unit) && !begun.contains(&unit.name);
            is_unavailable && !unit.has_failed() && !rollout.is_waived(unit) && !awaits_retry()
                || is_settling(context, operation, unit)
                || evidence::awaited_by(context, unit).is_some()
        };
        let busy: Vec<_> = rollout.units.iter().filter(is_busy).chain(starting.iter().copied()).collect();
        let is_control_plane_busy = busy.iter().any(|unit| unit.is_on_control_plane());
        if rollout.order == Order::Any {
            let mut taken = is_control_plane_busy;
            let mut may_go =
                |unit: &&Unit| !unit.is_on_control_plane() || !std::mem::replace(&mut taken, true);
            if plan.verb == Verb::Replace {
                candidates = candidates.into_iter().take_while(|unit| may_go(unit)).collect();
            } else {
                candidates.retain(may_go);
            }
        }
        if plan.options.by_zone == Some(true) {
            let in_flight =
                operation.zone.as_ref().or(busy.first().map(|unit| &unit.zone)).filter(|_| !busy.is_empty());
            let zone = in_flight.or(candidates.first().map(|unit| &unit.zone)).cloned();
            candidates.retain(|unit| Some(&unit.zone) == zone.as_ref());
        }

        let by_reach = plan.reach.map(|reach| reach.saturating_sub(rollout.committed() + starting.len()));
        let departed = operation.departed.len().min(MAX_SUBSTITUTES);
        let by_count = plan.reach.map(|_| (plan.planned + departed).saturating_sub(operation.started.len()));
        let by_replicas = is_counted.then(|| rollout.total.saturating_sub(rollout.committed()));
        // A canary that is picked by name goes even if others have become new by themselves.
        let by_reach = by_reach.filter(|_| !plan.is_canary_only() || is_counted);
        let allowance =
            [by_reach, by_count, by_replicas].into_iter().flatten().fold(candidates.len(), usize::min);
        let may_widen = record.passed.is_some() || record.stage == Stage::Aborting;
        let by_canary = if may_widen {
            usize::MAX
        } else {
            (plan.canaries + departed).saturating_sub(operation.started.len())
        };
        // Picks reach the server one by one, so that they arrive in order.
        let is_sent = |started: &Started| operation.attempts.state(&started.write) == Some(&State::Sent);
        let by_order = if plan.verb == Verb::Replace {
            usize::from(!operation.started.iter().any(is_sent))
        } else {
            usize::MAX
        };
        let room = plan.width.saturating_sub(busy.len()).min(allowance).min(by_canary).min(by_order);
        Self {
            candidates,
            starting,
            in_flight: busy.len(),
            is_control_plane_busy,
            allowance,
            room,
            may_widen,
            stuck,
        }
    }
}

/// The canaries that take the place of those that have left with their node.
fn substitutes<'r>(
    StepContext { rollout, plan, .. }: StepContext<'r>,
    operation: &OperationState,
) -> Vec<&'r Unit> {
    if !plan.is_canary_only() || rollout.profile().successor == Successor::NewName {
        return Vec::new();
    }
    let is_gone = |name| rollout.unit(name).is_none() && !operation.has_begun(name);
    let wanted = operation.departed.len() + plan.picks.iter().filter(|pick| is_gone(&pick.name)).count();
    if wanted == 0 {
        return Vec::new();
    }
    pick::canaries(rollout, rollout.waiting_units().collect(), &[], &CanaryChoice::Count(wanted), |_| 0).units
}

/// A unit that is ready keeps its slot until it has passed `--check`, `--settle` and the owner's `minReadySeconds`.
fn is_settling(
    StepContext { rollout, plan, reader, .. }: StepContext,
    operation: &OperationState,
    unit: &Unit,
) -> bool {
    let ready_for = |since| reader.now.duration_since(since);
    let Some(finished) = operation.finished.get(&unit.id) else {
        // The pause also applies to the last unit that an earlier driver replaced.
        let reported =
            rollout.ready_reported(unit).filter(|_| unit.is_new() && rollout.min_ready.is_positive());
        return reported.is_some_and(|since| ready_for(since) < rollout.min_ready);
    };
    let is_unchecked = plan.options.check.is_some()
        && plan.verb != Verb::Abort
        && !operation.commands.has_passed_check(&unit.id);
    is_unchecked || ready_for(*finished) < plan.options.settle.unwrap_or_default().max(rollout.min_ready)
}
