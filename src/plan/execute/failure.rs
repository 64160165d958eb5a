//! Follows the units that an operation replaces, in flight and afterwards, for a reason to halt.

use jiff::SignedDuration;

use super::{
    OperationState,
    context::StepContext,
    evidence,
    state::{Halt, InFlightUnit},
};
use crate::{
    kinds::{self, Verb},
    model::{Name, text},
    plan::{Ending, Outcome, Remedy, verdicts},
    rollout::{Ability, Code, Doubt, Health, RETRY_PERIOD, ReadyMark, Rollout, Successor, Unit, Wait},
    write::WriteId,
};

/// Lets a kind's own deadline expire first, since its message is more specific.
const SLACK: SignedDuration = SignedDuration::from_secs(3);

/// Follows the units in flight, and returns the first reason to halt.
pub fn follow(context: StepContext, operation: &mut OperationState) -> Option<Halt> {
    match operation.fault.clone() {
        Some((None, cause)) => return Some(Halt::new(Outcome::halted(cause))),
        Some((Some(unit), cause)) => return Some(failed(context, &unit, cause)),
        None => {}
    }
    note_departed_canaries(context, operation);
    in_flight(context, operation)
        .or_else(|| in_the_cluster(context, operation))
        .or_else(|| since_finishing(context, operation))
        .or_else(|| in_the_evidence(context, operation))
}

/// A new alert is a failure, and a signal that stays silent ends in a halt.
fn in_the_evidence(context: StepContext, operation: &mut OperationState) -> Option<Halt> {
    let StepContext { rollout, reader, .. } = context;
    if let Some(alert) = evidence::new_alert(context) {
        return Some(failed(context, &alert.unit, alert.reason.clone()));
    }
    let since = operation.silent_since.take();
    let silent = evidence::silence(context, operation)?;
    let waited = reader.now.duration_since(*operation.silent_since.insert(since.unwrap_or(reader.now)));
    (waited > rollout.ready_within()).then(|| unclear(context, &silent.unit, &silent.reason))
}

fn failed(context: StepContext, unit: &Name, cause: String) -> Halt {
    let StepContext { rollout, plan, .. } = context;
    let is_canary = rollout.record.as_ref().is_some_and(|record| record.passed.is_none())
        || rollout.canary.units.contains(unit);
    let release = Remedy::new(Verb::Release, "lets go");
    let outcome = match (plan.verb, rollout.prior_trouble(unit)) {
        (Verb::Abort, _) => Outcome::new(Ending::UnitFailed, format!("{unit} failed: {cause}"))
            .offering([Remedy::new(Verb::Abort, "goes on"), release]),
        // That says nothing of the revision, so it must not set off `--abort-on-failure`.
        (_, Some(before)) if !is_canary => Outcome::halted(format!(
            "{unit} is not ready: {cause}. It was in trouble before the change too ({before})"
        ))
        .offering([Remedy::accepting(Code::UnitFailed, "goes on without it"), release]),
        _ => {
            let role = if is_canary { "the canary " } else { "" };
            Outcome::new(Ending::UnitFailed, format!("{role}{unit} failed: {cause}"))
                .offering(verdicts::remedies(rollout, unit))
        }
    };
    Halt { blame: Some((unit.clone(), cause)), ..Halt::new(outcome) }
}

pub fn unclear(context: StepContext, unit: &str, reason: &str) -> Halt {
    let remedies = verdicts::remedies_when_unclear(context.rollout);
    Halt::advising(format!("the verdict is unclear. {unit}: {reason}"), remedies)
}

fn note_departed_canaries(StepContext { rollout, .. }: StepContext, operation: &mut OperationState) {
    let marked = rollout.record.iter().flat_map(|record| &record.canaries).map(|mark| mark.unit.clone());
    let mut before = std::mem::replace(&mut operation.canaries, marked.collect());
    // A canary may leave before the watch has shown it on record.
    if rollout.record.as_ref().is_some_and(|record| record.passed.is_none()) {
        before.extend(operation.marks.keys().filter(|name| operation.has_begun(name)).cloned());
    }
    let has_left = |name: &Name| !operation.canaries.contains(name) && rollout.unit(name).is_none();
    // Where units have new names, the controller makes another by itself.
    if rollout.profile().successor != Successor::NewName && !may_be_between_pods(rollout) {
        let departed: Vec<_> = before.into_iter().filter(has_left).collect();
        operation.departed.extend(departed);
    }
}

/// Where nodes cannot be read, a node is known only by its pod, and has no name while that is being replaced.
fn may_be_between_pods(rollout: &Rollout) -> bool {
    rollout.units.iter().any(|unit| Unit::is_placeholder(&unit.name))
}

fn in_the_cluster(context: StepContext, operation: &OperationState) -> Option<Halt> {
    let StepContext { rollout, plan, reader, .. } = context;
    // An abort answers only for what it has replaced, and a new template gets its own try at a missing pod.
    let excused = |name: &Name| {
        rollout.unit(name).is_some_and(|unit| {
            plan.is_to_retry(unit) || plan.verb == Verb::Abort && plan.known.contains(&unit.id)
        })
    };
    if let Some((unit, cause)) = verdicts::failures(rollout).into_iter().find(|(name, _)| !excused(name)) {
        return Some(failed(context, &unit, cause));
    }
    let has_finished = |unit: &Unit| operation.finished.contains_key(&unit.id);
    let lost = down(context, operation)
        .find(|unit| !has_finished(unit) && !unit.may_be_leaving(reader.now, rollout.ready_within()))?;
    Some(failed(context, &lost.name, lost.state()))
}

/// The units that this operation has replaced, and whose node is down.
pub fn down<'r>(context: StepContext<'r>, operation: &OperationState) -> impl Iterator<Item = &'r Unit> {
    let StepContext { rollout, plan, .. } = context;
    let is_ours = move |unit: &&Unit| {
        let has_new_name = unit.is_new() && rollout.profile().successor == Successor::NewName;
        let is_replaced =
            has_new_name || operation.has_begun(&unit.name) || operation.marks.contains_key(&unit.name);
        is_replaced && !plan.known.contains(&unit.id) && !rollout.is_waived(unit)
    };
    rollout.down_units().filter(is_ours)
}

/// A unit that has finished is held to what a canary is: a setback within a soak of its own is a failure,
/// and a later one makes the verdict unclear.
fn since_finishing(context: StepContext, operation: &mut OperationState) -> Option<Halt> {
    let StepContext { rollout, reader, plan, .. } = context;
    for unit in rollout
        .units
        .iter()
        .filter(|unit| !operation.canaries.contains(&unit.name) && !rollout.is_waived(unit))
    {
        let Some(mark) = operation.marks.get(&unit.name) else { continue };
        let is_recreated = unit.id != mark.id || unit.health == Health::Terminating;
        let may_hide_crash = || {
            rollout.profile().can(Ability::RecreatesOnFailure)
                && mark.total <= Some(rollout.total)
                && !operation.attempts.is_made(&WriteId::removal(&mark.id))
                && !mark.node.as_ref().is_some_and(|node| kinds::is_node_leaving(reader, rollout, node))
        };
        if is_recreated && !may_hide_crash() || plan.verb == Verb::Abort {
            operation.marks.remove(&unit.name);
        } else if let Some(setback) = mark.setback(Some(unit))
            && !unit.may_be_leaving(reader.now, rollout.ready_within())
        {
            return Some(if setback.seen_at(reader.now, mark).is_within(rollout.soak()) {
                failed(context, &unit.name, setback.what)
            } else {
                unclear(context, &unit.name, &setback.what)
            });
        }
    }
    None
}

fn in_flight(context: StepContext, operation: &mut OperationState) -> Option<Halt> {
    let StepContext { rollout, reader, plan, .. } = context;
    let mut before = std::mem::take(&mut operation.moving);
    let (mut found, finished_before) = (None, operation.finished.len());
    for unit in rollout.units.iter().filter(|unit| !rollout.is_waived(unit)) {
        let known = if before.is_empty() { None } else { before.remove(&unit.name) };
        found = found.or_else(|| undone(context, operation, unit, known.as_ref()?));
        // A unit that has never been ready keeps its deadline, whatever state its kind now reports.
        let is_still_due = known.is_some() && unit.is_flawed() && !operation.finished.contains_key(&unit.id);
        // It is coming back below a partition, or on a template that the watch has yet to show.
        let is_astray = !unit.is_new()
            && matches!(unit.health, Health::Missing | Health::Starting)
            && operation.started.iter().any(|started| started.unit == unit.name && started.was != unit.id);
        if unit.moving || is_still_due || is_astray {
            let moving = InFlightUnit::of(unit, known.as_ref(), context);
            found = found.or_else(|| overdue(context, unit, &moving));
            operation.moving.insert(unit.name.clone(), moving);
        } else if unit.is_done()
            && !plan.known.contains(&unit.id)
            && !operation.finished.contains_key(&unit.id)
        {
            finish(context, operation, unit);
        }
    }
    // A controller may work through a batch one unit at a time, so an untouched unit's clock starts with its turn.
    let has_advanced = operation.finished.len() > finished_before;
    for unit in rollout.units.iter().filter(|unit| has_advanced && unit.moving && unit.is_ready()) {
        if let Some(moving) = operation.moving.get_mut(&unit.name) {
            (moving.since, moving.deadline_from) = (reader.now, reader.now);
        }
    }
    found.or_else(|| before.iter().find_map(|(name, known)| disappearance(context, operation, name, known)))
}

fn finish(context: StepContext, operation: &mut OperationState, unit: &Unit) {
    let StepContext { rollout, reader, plan, .. } = context;
    operation.finish(unit, rollout.profile().successor, reader.now);
    // An earlier mark stays until `since_finishing` has seen what became of it.
    operation
        .marks
        .entry(unit.name.clone())
        .or_insert_with(|| ReadyMark::of(rollout, unit, Some(reader.now)));
    let is_accepted = plan.accepted.contains(&Code::CanaryUnclear)
        || unit.unreadable.is_some() && plan.accepted.contains(&Code::BudgetUnknown);
    if is_accepted {
        operation.tolerated.push(Doubt::about(&unit.name, Some(unit), String::new()));
    }
}

impl InFlightUnit {
    fn of(unit: &Unit, known: Option<&Self>, context: StepContext) -> Self {
        let now = context.reader.now;
        let since = known.map_or(now, |known| known.since);
        // A pod that stops early takes the rest of its grace period with it.
        let stopping_until = unit.grace_ends.map(|end| end.min(now));
        let was_leaving = unit.is_deleting() && known.is_none_or(|known| known.new_id.is_none());
        let is_same = |known: &&Self| known.new_id.as_ref() == Some(&unit.id);
        let retrying_since = known.filter(is_same).and_then(|known| known.retrying_since).unwrap_or(now);
        Self {
            new_id: (unit.is_new() && unit.is_admitted() && !was_leaving).then(|| unit.id.clone()),
            most_units: known.map_or(0, |known| known.most_units).max(context.rollout.total),
            since,
            deadline_from: known
                .map(|known| known.deadline_from)
                .max(stopping_until)
                .unwrap_or(since)
                .max(since),
            retrying_since: (unit.wait == Wait::Retrying).then_some(retrying_since),
            node: unit.nodes.first().cloned(),
            health: unit.health,
            wait: unit.wait,
            state: unit.state(),
        }
    }
}

/// A unit that was in flight at the last look has been recreated, or is back as it was.
fn undone(
    context: StepContext,
    operation: &OperationState,
    unit: &Unit,
    known: &InFlightUnit,
) -> Option<Halt> {
    // A group is also terminating while its last leader's workers are.
    let is_going = known.new_id.as_ref() != Some(&unit.id) || unit.is_deleting();
    let is_back =
        || operation.started.iter().any(|started| started.unit == unit.name && started.was == unit.id);
    // A node may well reboot twice. Anything else that comes back with a new identity has hidden a crash.
    if is_going
        && context.rollout.profile().successor != Successor::Rebooted
        && is_unexplained(context, operation, known)
    {
        return Some(failed(context, &unit.name, deleted_early(known)));
    }
    (!unit.moving && !unit.is_committed() && !unit.is_down() && is_back()).then(|| {
        let cause = "someone lifted its cordon, or called its replacement off";
        Halt::advising(format!("{} is back as it was: {cause}", unit.name), [context.resumption("resumes")])
    })
}

fn overdue(context: StepContext, unit: &Unit, moving: &InFlightUnit) -> Option<Halt> {
    let StepContext { rollout, reader, .. } = context;
    if unit.has_failed() {
        return None;
    }
    if moving.retrying_since.is_some_and(|since| reader.now.duration_since(since) > RETRY_PERIOD + SLACK) {
        return Some(failed(context, &unit.name, unit.state()));
    }
    if reader.now.duration_since(moving.deadline_from) <= rollout.ready_within().saturating_add(SLACK) {
        return None;
    }
    let cause = format!(
        "not done after {} (--ready-within): {}",
        text::duration(rollout.ready_within()),
        unit.state()
    );
    // While the old pod or Machine still exists, the delay is not the new revision's fault.
    // A surge that has brought no node has failed, though, so that `replace` runs its command again.
    let awaits_surge = rollout.record.as_ref().is_some_and(|record| record.surges)
        && unit.node.as_ref().is_some_and(|node| !node.cordoned);
    if !unit.is_new() && matches!(unit.health, Health::Terminating | Health::Ready) && !awaits_surge {
        return Some(Halt::advising(format!("{} is {cause}", unit.name), [context.resumption("resumes")]));
    }
    Some(failed(context, &unit.name, cause))
}

/// A unit in flight may leave with its node, or by a scale-down.
fn disappearance(
    context: StepContext,
    operation: &mut OperationState,
    name: &Name,
    known: &InFlightUnit,
) -> Option<Halt> {
    let StepContext { kind, reader, rollout, plan } = context;
    if rollout.unit(name).is_some() || plan.verb == Verb::Abort {
        return None;
    }
    if rollout.profile().successor == Successor::NewName {
        let has_failed = rollout.total >= known.most_units && is_unexplained(context, operation, known);
        return has_failed.then(|| failed(context, name, deleted_early(known)));
    }
    if !operation.has_begun(name) || may_be_between_pods(rollout) {
        return None;
    }
    if let Some(finding) = kind
        .explain_foreign_unit(reader, rollout, name)
        .filter(|_| !kinds::is_node_leaving(reader, rollout, name))
    {
        return Some(Halt::advising(finding.message, [context.resumption("resumes")]));
    }
    // A drained node that goes has been replaced, and its successor takes its place.
    if rollout.profile().successor == Successor::SameName || known.health == Health::Terminating {
        operation.departed.insert(name.clone());
    }
    None
}

/// Whether a new unit went with neither rollgate nor its node's departure as the cause.
fn is_unexplained(
    StepContext { reader, rollout, .. }: StepContext,
    operation: &OperationState,
    known: &InFlightUnit,
) -> bool {
    let with_its_node =
        || known.node.as_ref().is_some_and(|node| kinds::is_node_leaving(reader, rollout, node));
    known.new_id.as_ref().is_some_and(|id| !operation.attempts.is_made(&WriteId::removal(id)))
        && !with_its_node()
}

fn deleted_early(known: &InFlightUnit) -> String {
    format!("it was deleted or recreated before it became ready; its last state was {}", known.state)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Reader, Store},
        plan::{Intent, Options, Plan, Request},
        rollout::{
            RevisionState,
            fixtures::{at, gated, unit},
        },
        write::Write,
    };

    #[test]
    fn an_unready_pod_whose_eviction_does_not_show_yet_has_not_come_back() {
        let mut rollout = gated(vec![unit("a", RevisionState::Old)]);
        rollout.units[0].set_health(Health::Starting, "running, not ready");
        let intent = Intent::Approve { reach: None };
        let request = Request { target: rollout.target.clone(), intent, options: Options::default() };
        let (plan, store) = (&Plan::blank(&request, &rollout, "operator", at(0)), Store::default());
        let reader = &Reader::new(&store, at(1));
        let context = StepContext { kind: kinds::of(&rollout.target), reader, rollout: &rollout, plan };

        let mut operation = OperationState::default();
        operation.send(
            &Write::evict(&rollout.units[0].pods[0], None).starting(&rollout.units),
            &rollout,
            at(0),
        );
        let causes = [(); 2].map(|()| follow(context, &mut operation).map(|halt| halt.outcome.cause));
        assert_eq!(causes, [None, None]);
    }
}
