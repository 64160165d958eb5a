//! What the evidence means for an operation: which doubts halt it, and what it waits for.

use super::{OperationState, context::StepContext};
use crate::{
    model::Name,
    rollout::{Concern, Doubt, Signal, Unit},
};

/// Whether the operation goes on from a verdict that the operator has seen, or from one that was healthy.
fn is_past_the_canary(StepContext { plan, .. }: StepContext, operation: &OperationState) -> bool {
    plan.rests_on_soak || operation.started.len() > plan.canaries + operation.departed.len()
}

/// After the approval, a signal halts only by being worse.
pub fn is_overtaken(context: StepContext, operation: &OperationState, doubt: &Doubt) -> bool {
    matches!(doubt.concern, Concern::Unclear(_) | Concern::NoData(..))
        && is_past_the_canary(context, operation)
}

/// An alert that has begun to fire, and that the operator was not shown.
pub fn new_alert(StepContext { rollout, plan, .. }: StepContext<'_>) -> Option<&Doubt> {
    let mut doubts = rollout.canary.doubts.iter();
    doubts.find(|doubt| matches!(doubt.concern, Concern::Alerts(_)) && !doubt.is_among(&plan.doubts))
}

/// A signal that has gone silent since the approval. Nothing more begins, since no data is not a pass.
pub fn silence<'r>(context: StepContext<'r>, operation: &OperationState) -> Option<&'r Doubt> {
    let mut doubts = context.rollout.canary.doubts.iter().filter(|_| is_past_the_canary(context, operation));
    doubts.find(|doubt| matches!(doubt.concern, Concern::NoData(..)) && !doubt.is_among(&context.plan.doubts))
}

/// The signal that a unit keeps its slot for. A canary has its soak instead.
pub fn awaited_by<'r>(context: StepContext<'r>, unit: &Unit) -> Option<&'r Signal> {
    let StepContext { reader, rollout, plan, .. } = context;
    let signal = rollout.evidence.yet_to_judge(&unit.name).filter(|_| unit.is_done())?;
    // Young pods keep coming to a node, and must not hold its slot for ever.
    let longest = plan.options.analysis.as_ref()?.longest_wait();
    unit.ready_reported.filter(|since| reader.now.duration_since(*since) < longest)?;
    let has_passed = rollout.record.as_ref().is_some_and(|record| record.passed.is_some());
    let has_old_units = || rollout.waiting_units().next().is_some();
    (has_passed && !rollout.canary.units.contains(&unit.name) && has_old_units()).then_some(signal)
}

pub fn waits(context: StepContext) -> Vec<String> {
    let unjudged = context.rollout.evidence.signals.iter().flat_map(|signal| &signal.unjudged);
    let wait = |name: &Name| {
        let signal = awaited_by(context, context.rollout.unit(name)?)?;
        Some(format!("{name}: keeps its slot until {} has been judged on it", signal.reading.name))
    };
    unjudged.collect::<std::collections::BTreeSet<_>>().into_iter().filter_map(wait).collect()
}
