//! What the planner asks of a kind, and what it gets back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    model::{DynamicObject, IntOrPercent, Name},
    rollout::{Code, Unit},
    safety::{Capacity, Grouping},
    write::{Attempts, Write},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Start,
    Approve,
    HandOff,
    Replace,
    Hold,
    Abort,
    Release,
    Drain,
    Uncordon,
}

impl Verb {
    /// Whether it takes units to the new revision, and so rests on the evidence about that.
    pub fn brings_new_units(self) -> bool {
        matches!(self, Self::Start | Self::Approve | Self::HandOff | Self::Replace)
    }

    pub fn needs_window(self) -> bool {
        self.brings_new_units() || self == Self::Drain
    }
}

/// Where the gate should stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GatePosition {
    /// Ahead of a change that someone else will make.
    Arm,
    /// With a new template, ready for this many canaries.
    Change { canaries: usize, in_place: bool },
    /// With a template that some units still run.
    Return,
    /// Where the rollout is now, ready for this many more units.
    Rest { more: usize, in_place: bool },
    /// As tight as it goes without undoing what has begun.
    Hold,
    /// With the previous template.
    Abort { width: usize },
    /// Open, for the controller to go on at this width.
    HandOff(IntOrPercent),
}

pub struct Review<'a> {
    pub verb: Verb,
    /// The units that would be replaced, in order.
    pub units: &'a [&'a Unit],
    pub width: usize,
    /// The target, as `Layout::template` gives it, once any change is made.
    pub template: &'a Value,
    pub changes_template: bool,
    pub has_exec: bool,
    pub capacity: Capacity,
    pub grouping: Grouping,
    /// Whether `--traffic-safe` was given.
    pub traffic_safe: bool,
    /// The object as the server would keep it after the first write, once a dry run has told.
    pub dry_run: Option<&'a DynamicObject>,
}

pub struct Step<'a> {
    /// Approved and not begun, in order.
    pub candidates: Vec<&'a Unit>,
    /// How many of them may begin now.
    pub room: usize,
    pub width: usize,
    /// Units that take a slot, `starting` among them.
    pub in_flight: usize,
    /// Units whose first write the watch does not show yet.
    pub starting: Vec<&'a Unit>,
    /// Failed units that are to be tried again, and still show their failed attempt.
    pub retried: &'a [&'a Name],
    /// Whether the approval goes all the way.
    pub finishing: bool,
    /// Whether a candidate that must wait holds up those after it.
    pub in_order: bool,
    /// Whether an unready pod may be deleted when its budget will not let it go.
    pub discards_broken: bool,
    pub accepted: &'a [Code],
    pub attempts: &'a Attempts,
    pub user: &'a str,
    pub exec: Option<&'a str>,
    pub surge: Option<&'a str>,
}

impl Step<'_> {
    /// Whether it is a failed unit that is to be tried again, which any kind of pod does by eviction.
    pub fn is_retry(&self) -> bool {
        self.candidates.iter().any(|unit| unit.is_new())
    }
}

#[derive(Debug, Default)]
pub struct Advance {
    pub writes: Vec<Write>,
    /// Each names what waits and what for.
    pub waits: Vec<String>,
    /// What it waits on a controller for. Unlike a wait for a budget, that has a deadline.
    pub stall: Option<String>,
    /// Why it cannot go on.
    pub halt: Option<String>,
}

impl Advance {
    pub fn write(write: Write) -> Self {
        Self { writes: vec![write], ..Self::default() }
    }

    pub fn wait(cause: impl Into<String>) -> Self {
        Self { waits: vec![cause.into()], ..Self::default() }
    }

    pub fn stall(cause: impl Into<String>) -> Self {
        Self { stall: Some(cause.into()), ..Self::default() }
    }

    pub fn halt(cause: impl Into<String>) -> Self {
        Self { halt: Some(cause.into()), ..Self::default() }
    }
}
