//! What one step looks at, and what it decides.

use super::state::Halt;
use crate::{
    kinds::{Kind, Verb},
    model::Reader,
    plan::{Outcome, Plan, Remedy},
    rollout::Rollout,
    write::Write,
};

/// What a goal wants done now.
pub enum Decision {
    /// Both may be empty.
    Work(Vec<Write>, Vec<String>),
    Done(Outcome),
    Restore(Outcome),
    Halt(Halt),
}

impl Decision {
    pub fn wait(cause: impl Into<String>) -> Self {
        Self::Work(Vec::new(), vec![cause.into()])
    }

    pub fn write(writes: Vec<Write>) -> Self {
        Self::Work(writes, Vec::new())
    }

    pub fn halt(message: impl Into<String>) -> Self {
        Self::Halt(Halt::new(Outcome::halted(message)))
    }
}

/// All that a step looks at.
#[derive(Clone, Copy)]
pub struct StepContext<'a> {
    pub kind: &'static dyn Kind,
    pub reader: &'a Reader<'a>,
    pub rollout: &'a Rollout,
    pub plan: &'a Plan,
}

impl StepContext<'_> {
    /// The command that takes this operation up again.
    pub fn resumption(&self, effect: &'static str) -> Remedy {
        let verb = match self.plan.verb {
            Verb::HandOff | Verb::Replace => Verb::Approve,
            verb => verb,
        };
        Remedy::new(verb, effect)
    }
}
