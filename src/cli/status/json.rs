//! The shape of `status -o json`.

use serde::Serialize;

use crate::{
    model::{Budget, Name},
    rollout::{Finding, GateStatus, Health, Phase, Reading, RevisionState, Rollout, Unit, Verdict},
};

/// Programs rely on these names. Fields may be added, and none removed.
#[derive(Serialize)]
pub struct StatusJson<'a> {
    schema: u32,
    context: &'a str,
    rollouts: Vec<RolloutJson<'a>>,
}

impl<'a> StatusJson<'a> {
    pub fn new(context: &'a str, rollouts: &'a [Rollout]) -> Self {
        Self { schema: 1, context, rollouts: rollouts.iter().map(RolloutJson::from).collect() }
    }
}

#[derive(Serialize)]
struct RolloutJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    release: Option<Name>,
    phase: Phase,
    gate: GateStatus,
    total: usize,
    updated: usize,
    driver: Option<&'a str>,
    canary: CanaryJson<'a>,
    units: Vec<UnitJson<'a>>,
    budgets: Option<Vec<BudgetJson<'a>>>,
    findings: &'a [Finding],
}

#[derive(Serialize)]
struct CanaryJson<'a> {
    verdict: Verdict,
    reason: &'a str,
    signals: Vec<SignalJson<'a>>,
}

#[derive(Serialize)]
struct SignalJson<'a> {
    #[serde(flatten)]
    reading: &'a Reading,
    reason: &'a str,
}

#[derive(Serialize)]
struct UnitJson<'a> {
    name: &'a str,
    nodes: &'a [Name],
    generation: RevisionState,
    health: Health,
    restarts: u32,
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct BudgetJson<'a> {
    namespace: &'a str,
    name: &'a str,
    allowed: Option<usize>,
}

impl<'a> From<&'a Rollout> for RolloutJson<'a> {
    fn from(rollout: &'a Rollout) -> Self {
        let unit = |unit: &'a Unit| {
            let Unit { name, nodes, generation, health, restarts, reason, .. } = unit;
            UnitJson {
                name,
                nodes,
                generation: *generation,
                health: *health,
                restarts: *restarts,
                reason: reason.as_deref(),
            }
        };
        let budget = |budget: &'a std::sync::Arc<Budget>| BudgetJson {
            namespace: budget.meta.namespace(),
            name: budget.meta.name(),
            allowed: budget.allowed(),
        };
        Self {
            kind: rollout.profile().name,
            namespace: &rollout.target.key.namespace,
            name: &rollout.target.key.name,
            release: rollout.place().map(|place| place.release.name),
            phase: rollout.phase,
            gate: rollout.gate_status(),
            total: rollout.total,
            updated: rollout.updated(),
            driver: rollout.driver.as_ref().map(|driver| driver.user.as_str()),
            canary: CanaryJson {
                verdict: rollout.canary.verdict,
                reason: &rollout.canary.reason,
                signals: rollout
                    .evidence
                    .signals
                    .iter()
                    .map(|signal| SignalJson { reading: &signal.reading, reason: &signal.remark })
                    .collect(),
            },
            units: rollout.units.iter().map(unit).collect(),
            budgets: rollout.budgets.as_ref().map(|budgets| budgets.iter().map(budget).collect()),
            findings: &rollout.findings,
        }
    }
}
