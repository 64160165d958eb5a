//! What the engine publishes.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::{
    kinds::Verb,
    model::{Freshness, Name, WatchKey},
    plan::{Options, Outcome},
    rollout::{Rollout, Summary, Target},
    safety::{BudgetRow, WhatIf, traffic::Traffic},
};

/// What a client is looking at, and so what is watched. An empty namespace means all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Nothing,
    Overview(Name),
    Rollout(Target),
    Budgets(Name),
}

#[derive(Clone, Debug, Default)]
pub struct View {
    /// The focus that `screen` answers, which lags a moment behind a new one.
    pub focus: Focus,
    pub screen: Screen,
    /// `Syncing`, `Live` or `Stale`: the worst of `watches`.
    pub freshness: Freshness,
    pub watches: Vec<(WatchKey, Freshness)>,
    /// Those that run and the last few that ended, oldest first.
    pub operations: Vec<OperationView>,
}

#[derive(Clone, Debug, Default)]
pub enum Screen {
    #[default]
    Loading,
    /// Those that need the operator first. Rows appear while it is still syncing.
    Overview(Arc<[Summary]>),
    Rollout(RolloutView),
    /// Its workloads, in order.
    Release(Arc<[Rollout]>),
    Budgets(Arc<[BudgetRow]>),
    /// Not found, or not readable: the cause, and what to do about it.
    Unavailable(String),
}

#[derive(Clone, Debug)]
pub struct RolloutView {
    pub rollout: Arc<Rollout>,
    pub traffic: Arc<[Traffic]>,
    /// Of the marked units. `None` with no marks, and while what it needs is loading.
    pub what_if: Option<Arc<WhatIf>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperationId(pub u64);

#[derive(Clone, Debug)]
pub struct OperationView {
    pub id: OperationId,
    pub target: Target,
    pub verb: Verb,
    pub options: Options,
    pub width: usize,
    /// The picks of a `replace` or `drain` that have not begun, in order.
    pub queue: Vec<Name>,
    /// Units finished, of those approved.
    pub done: usize,
    pub planned: usize,
    /// Each names what waits and what for.
    pub waits: Vec<String>,
    pub until: Option<Timestamp>,
    /// How much longer it should take, at the pace seen so far.
    pub estimate: Option<SignedDuration>,
    /// What happens if the console is closed now.
    pub if_stopped: &'static str,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
}

/// Something that happened. Every subscriber gets each one once.
#[derive(Clone, Debug)]
pub struct Notice {
    pub at: Timestamp,
    pub target: Target,
    pub kind: NoticeKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    /// A write landed, or a unit finished.
    Step,
    /// Something has begun to wait.
    Wait,
    /// A line from `--exec` or `--check`.
    Output,
    /// The operator stopped the operation, so no alert is needed.
    Stopped,
    /// The operation ended by itself, so the operator is alerted.
    Alert(Alert),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Alert {
    ApprovalNeeded,
    UnitFailed,
    Halted,
    Finished,
}
