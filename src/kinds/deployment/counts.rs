//! The gate's arithmetic. With R replicas, S `maxSurge` and U `maxUnavailable`, the controller settles at
//! old = min(old, R − U) and new = min(R, R + S − old). It never scales the old pods back up.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{MIN_READY, PAUSED};
pub use crate::kinds::workload::NEVER_AVAILABLE;
use crate::{
    model::{Budget, DynamicObject},
    rollout::{Record, RevisionState, Rollout, Settings},
};

pub const SURGE: &str = "/spec/strategy/rollingUpdate/maxSurge";
pub const UNAVAILABLE: &str = "/spec/strategy/rollingUpdate/maxUnavailable";

pub fn strategy(surge: impl Into<Value>, unavailable: impl Into<Value>) -> Settings {
    let limits = json!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
    Settings::default()
        .with("/spec/strategy/type", "RollingUpdate")
        .with("/spec/strategy/rollingUpdate", limits)
}

/// Whether the counts are fixed by the gate.
pub fn is_pinned(object: &DynamicObject) -> bool {
    object.at(MIN_READY) == NEVER_AVAILABLE
        && !object.flag(PAUSED)
        && object.count(SURGE).is_some()
        && object.count(UNAVAILABLE).is_some()
}

/// Whether someone has raised a limit above what rollgate wrote, which lets more pods through.
pub fn is_loosened(object: &DynamicObject, record: &Record) -> bool {
    let is_raised =
        |pointer| record.gate_count(pointer).is_some_and(|written| object.count(pointer) > Some(written));
    // An armed gate is a pause, and has no limits of its own.
    record.gate.get(PAUSED).is_some_and(|paused| paused == true)
        || [SURGE, UNAVAILABLE].into_iter().any(is_raised)
}

/// The highest `maxUnavailable` that keeps to every PDB, and at least 1. `None` with no PDB.
pub fn max_unavailable(rollout: &Rollout) -> Option<usize> {
    let down = rollout.total.saturating_sub(rollout.units.iter().filter(|unit| unit.is_ready()).count());
    // Under an integer `minAvailable`, `expectedPods` counts terminating pods, which will not be there to spare.
    let spare = |budget: &Arc<Budget>| {
        let healthy = budget.current_healthy.saturating_add(down.try_into().ok()?);
        budget.allowed().map(|_| healthy.saturating_sub(budget.desired_healthy).try_into().unwrap_or(0))
    };
    let budgets = rollout.budgets.iter().flatten();
    Some(budgets.filter_map(spare).fold(rollout.most_disruptions()?, usize::min).max(1))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub replicas: usize,
    pub surge: usize,
    pub unavailable: usize,
    pub old: usize,
    /// Those that exist and those that are due.
    pub new: usize,
    pub in_place: bool,
}

impl Counts {
    pub fn of(rollout: &Rollout) -> Self {
        let old = rollout.units.iter().filter(|unit| unit.generation == RevisionState::Old).count();
        let counts = rollout.object().map(|object| Self::asked(object, old, rollout.units.len() - old));
        Self {
            in_place: rollout.record.as_ref().is_some_and(|record| record.in_place),
            ..counts.unwrap_or_default()
        }
    }

    pub fn asked(object: &DynamicObject, old: usize, new: usize) -> Self {
        let limit = |pointer| object.count(pointer).unwrap_or(0);
        Self {
            replicas: object.replicas(),
            surge: limit(SURGE),
            unavailable: limit(UNAVAILABLE),
            old,
            new,
            in_place: false,
        }
    }

    /// Where the controller will take these counts.
    pub fn settled(self) -> Self {
        let old = self.old.min(self.replicas.saturating_sub(self.unavailable));
        let new = (self.replicas + self.surge).saturating_sub(old).max(self.new).min(self.replicas);
        Self { old, new, ..self }
    }

    /// The pods beyond the replica count.
    pub fn surplus(self) -> usize {
        (self.old.min(self.replicas) + self.new).saturating_sub(self.replicas)
    }

    /// Lets `count` old pods go, and `more` new ones come.
    pub fn release(self, count: usize, more: usize) -> Settings {
        strategy(self.surplus() - count + more, self.replicas.saturating_sub(self.old) + count)
    }

    /// With U above 0, scaling or another template would move pods with no approval. So it rests at U = 0,
    /// where S may not be 0 too: between a release and its surge, that is the surge's first pod.
    pub fn at_rest(self) -> Settings {
        if self.unavailable == 0 || self.in_place {
            Settings::default()
        } else {
            strategy(self.settled().surplus().max(1), 0).with(PAUSED, Value::Null)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// (old, new) after the controller has acted on `settings`.
    fn after(counts: &mut Counts, settings: &Settings) -> (usize, usize) {
        let mut body = json!({"spec": {"replicas": counts.replicas}});
        settings.apply_to(&mut body);
        *counts = Counts::asked(&DynamicObject { body, ..DynamicObject::default() }, counts.old, counts.new)
            .settled();
        (counts.old, counts.new)
    }

    #[test]
    fn a_terminating_pod_is_no_room_in_a_budget() {
        use crate::rollout::fixtures::{budget, gated, unit};
        let mut rollout = gated(["a", "b", "c", "d"].map(|name| unit(name, RevisionState::New)).into());
        rollout.budgets = Some(vec![Budget { expected_pods: 6, ..budget(2, 4) }.into()]);
        assert_eq!(max_unavailable(&rollout), Some(2));
    }

    #[test]
    fn surges_and_releases_take_turns_without_a_dip() {
        let mut counts = Counts { replicas: 12, old: 12, ..Counts::default() };
        assert_eq!(after(&mut counts, &strategy(2, 0)), (12, 2));
        let one = counts.release(1, 0);
        assert_eq!(after(&mut counts, &one), (11, 2));
        let other = counts.release(1, 0);
        assert_eq!(after(&mut counts, &other), (10, 2));
        let rest = counts.at_rest();
        assert_eq!((after(&mut counts, &rest), counts.unavailable), ((10, 3), 0));
        let both = counts.release(1, 2);
        assert_eq!(after(&mut counts, &both), (9, 5));
        let rest = counts.at_rest();
        assert_eq!((after(&mut counts, &rest), counts.unavailable), ((9, 5), 0));
    }
}
