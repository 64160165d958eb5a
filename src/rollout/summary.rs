//! A rollout's row in the overview.

use std::sync::Arc;

use super::{
    Gate, GateStatus, Order, Phase, Place, Profile, Record, Rollout, Stage, Target, Verdict, evidence::Signal,
};
use crate::model::{Budget, DynamicObject, Name};

#[derive(Clone, Debug)]
pub struct Summary {
    pub target: Target,
    pub phase: Phase,
    pub total: usize,
    pub updated: usize,
    pub ready: usize,
    /// `None` for a rollout under way whose pods have not been read.
    pub verdict: Option<Verdict>,
    /// The target revision's first image, or its version.
    pub image: Name,
    /// The tightest budget. `None` when budgets cannot be read, `Some(None)` when none covers it.
    pub budget: Option<Option<Arc<Budget>>>,
    /// `Rollout::situation`, where the pods have been read.
    pub situation: Option<String>,
    pub signals: Vec<Signal>,
    /// In its Helm release.
    pub place: Option<Place>,
}

impl Summary {
    /// From a controller's own counts, with no pods.
    pub fn from_status(
        kind: &'static Profile,
        object: &DynamicObject,
        (gate, order): (Gate, Order),
        [total, updated, ready]: [usize; 3],
    ) -> Self {
        let target = Target { kind, key: object.meta.key.clone() };
        let record = Record::on(object);
        let own = record.as_ref().ok().and_then(Option::as_ref);
        let phase = match (own.map(|record| record.stage), gate) {
            _ if record.is_err() || GateStatus::of(gate, own, order) == GateStatus::Open => Phase::Blocked,
            _ if !object.is_observed() => Phase::Progressing,
            (_, Gate::Closed) if updated < total => Phase::AwaitingApproval,
            _ if updated < total || ready < total => Phase::Progressing,
            (Some(Stage::Armed), _) => Phase::Armed,
            (Some(_), _) => Phase::AwaitingApproval,
            (None, _) => Phase::Complete,
        };
        let verdict = matches!(phase, Phase::Armed | Phase::Complete).then_some(Verdict::None);
        Self {
            place: Place::of(&target, object, own),
            target,
            phase,
            total,
            updated,
            ready,
            verdict,
            image: Name::default(),
            budget: None,
            situation: None,
            signals: Vec::new(),
        }
    }
}

impl From<&Rollout> for Summary {
    fn from(rollout: &Rollout) -> Self {
        let image = rollout.target_revision().and_then(|revision| revision.images.first());
        Self {
            target: rollout.target.clone(),
            phase: rollout.phase,
            total: rollout.total,
            updated: rollout.updated(),
            ready: rollout.units.iter().filter(|unit| unit.is_ready()).count(),
            verdict: Some(rollout.canary.verdict),
            image: image.cloned().unwrap_or_default(),
            budget: rollout.budgets.as_ref().map(|budgets| budgets.first().cloned()),
            situation: Some(rollout.situation()),
            signals: rollout.evidence.signals.clone(),
            place: rollout.place(),
        }
    }
}
