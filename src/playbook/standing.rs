//! How one leg stands.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    model::Name,
    rollout::{Hold, Target},
};

/// Where several workloads make up a leg, the first of these that applies to any is the leg's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Its cluster has yet to answer.
    Loading,
    /// Its cluster, or what would tell, cannot be read.
    Unreachable,
    /// The target is not there, or cannot take the change.
    Unfit,
    Aborting,
    /// A rollout of some other change is under way on the target.
    Contested,
    /// Helm, or the command of a control plane, began and did not end well.
    Unfinished,
    Failed,
    /// The change is made, and its canary has no verdict yet.
    Canary,
    /// The canary has soaked, and something is to be read before it goes on: a doubt, a hold or a further gate.
    AtGateInDoubt,
    AtGate,
    /// Every unit is new, and only the settings are left to restore.
    Restoring,
    /// Every unit is new, behind a gate that waits for the next change.
    Armed,
    Pending,
    /// It has the change and no gate, and waiting may not make it healthy.
    Unhealthy,
    /// It has the change, and is on its way to being healthy.
    Settling,
    Done,
}

/// A leg's state, as programs know it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Failed,
    Unreachable,
    AwaitingApproval,
    UnderWay,
    Pending,
    Done,
}

/// Who began the rollout that is under way on a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// Perhaps before it was edited.
    Playbook,
    /// Someone else, with this step's change.
    SameChange,
    Other,
}

/// What a plan showed of a target. A step begins only on that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Basis {
    /// A workload's UID, or a digest of the chart and the values.
    pub identity: Name,
    /// Its template or its revision, which an earlier step may change.
    pub state: Name,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub target: Target,
    pub standing: Standing,
    /// Why it stands so, as a sentence.
    pub reason: String,
    /// How many units are new, and how many there are.
    pub progress: Option<(usize, usize)>,
    /// Who began the rollout that is under way, and when.
    pub rollout: Option<(Owner, Timestamp)>,
    pub driver: Option<String>,
    pub hold: Option<Hold>,
    /// Whether a unit is being replaced, or an awaited step's command may still run.
    pub is_moving: bool,
    /// Whether an approval would end at another gate, and not finish it.
    pub has_further_gate: bool,
    /// When its last unit became ready, if that was read.
    pub ready_since: Option<Timestamp>,
    pub basis: Basis,
    /// The flags or the command that would take it back, once it is done.
    pub way_back: Option<WayBack>,
}

/// The revision before this one may be a canary that failed, so the operator chooses where there are several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WayBack {
    /// The earlier ones, newest first, each with its headline.
    Revisions(Vec<(i64, String)>),
    HelmRevision(u32),
}

impl Reading {
    pub fn new(target: &Target, standing: Standing, reason: impl Into<String>) -> Self {
        Self {
            target: target.clone(),
            standing,
            reason: reason.into(),
            progress: None,
            rollout: None,
            driver: None,
            hold: None,
            is_moving: false,
            has_further_gate: false,
            ready_since: None,
            basis: Basis::default(),
            way_back: None,
        }
    }

    pub fn state(&self) -> State {
        use Standing::*;
        match self.standing {
            Done => State::Done,
            Loading | Unreachable => State::Unreachable,
            Pending | Contested | Unfinished | Aborting | AtGateInDoubt | AtGate | Restoring | Armed
                if self.driver.is_some() && self.owner() != Some(Owner::Other) =>
            {
                State::UnderWay
            }
            Failed | Unfinished | Aborting | Unhealthy => State::Failed,
            Unfit | Contested | Pending => State::Pending,
            AtGateInDoubt | AtGate | Restoring | Armed if !self.is_moving => State::AwaitingApproval,
            AtGateInDoubt | AtGate | Restoring | Armed | Canary | Settling => State::UnderWay,
        }
    }

    pub fn owner(&self) -> Option<Owner> {
        self.rollout.map(|(owner, _)| owner)
    }

    /// Whether this step's own change is in the middle of its rollout.
    pub fn is_begun(&self) -> bool {
        (Standing::Failed..=Standing::Restoring).contains(&self.standing)
    }

    /// The reason, with no full stop.
    pub fn cause(&self) -> &str {
        self.reason.trim_end_matches('.')
    }
}
