//! One change, in steps, over stages of clusters. No I/O.
//!
//! A *leg* is one step in one context. `reading` tells from the cluster how a leg stands. From those readings,
//! `stretch` works out what one approval covers, and `course` what it may do next.

mod course;
#[cfg(test)]
pub mod fixtures;
pub mod foresight;
mod outlook;
pub mod reading;
mod standing;
mod step;
mod stretch;

use jiff::SignedDuration;

pub use course::{Course, Turn};
pub use outlook::Outlook;
pub use standing::{Basis, Owner, Reading, Standing, State, WayBack};
pub use step::{CONTROL_PLANE, Step};
pub use stretch::{Action, Move, Opener, Stop, Stretch, obstacle};

use crate::{
    kinds::Verb,
    model::{Name, RecurringWindow},
    plan::{Intent, Options},
    rollout::{Ability, Origin, Profile, Target, Words},
};

/// Lets a playbook be named wherever a rollout is: in a Lease, a notice or a dialog.
pub static PROFILE: Profile =
    Profile { name: "Playbook", aliases: &["playbook"], noun: "step", words: Words::WORKLOAD, ..step::BARE };

#[derive(Clone, Debug)]
pub struct Playbook {
    pub name: Name,
    pub ticket: Option<Name>,
    pub steps: Vec<Step>,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug, Default)]
pub struct Stage {
    pub name: Name,
    pub contexts: Vec<String>,
    pub approval: Approving,
    pub bake: Option<SignedDuration>,
    pub window: Option<RecurringWindow>,
}

/// Who takes a stage's healthy canaries on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Approving {
    #[default]
    Manual,
    Auto,
}

/// One step in one context.
#[derive(Clone, Copy, Debug)]
pub struct Leg<'a> {
    pub playbook: &'a Playbook,
    /// Its place in the running order.
    pub index: usize,
    pub stage: &'a Stage,
    pub stage_index: usize,
    pub context: &'a str,
    pub context_index: usize,
    pub step: &'a Step,
    pub step_index: usize,
}

impl Playbook {
    /// Each context with its stage and that stage's index, in running order.
    pub fn contexts(&self) -> impl Iterator<Item = (usize, &Stage, &str)> {
        let stages = self.stages.iter().enumerate();
        stages.flat_map(|(at, stage)| stage.contexts.iter().map(move |context| (at, stage, context.as_str())))
    }

    pub fn legs(&self) -> impl Iterator<Item = Leg<'_>> {
        self.contexts().enumerate().flat_map(move |(context_index, (stage_index, stage, context))| {
            self.steps.iter().enumerate().map(move |(step_index, step)| Leg {
                playbook: self,
                index: context_index * self.steps.len() + step_index,
                stage,
                stage_index,
                context,
                context_index,
                step,
                step_index,
            })
        })
    }

    pub fn leg(&self, index: usize) -> Option<Leg<'_>> {
        self.legs().nth(index)
    }

    /// Its Lease is in the namespace of its first target, where the operator has rights already.
    pub fn target(&self, default_namespace: &str) -> Target {
        let first = self.steps.iter().find(|step| !step.is_control_plane());
        let namespace = first.map(|step| step.target_in(default_namespace).key.namespace);
        let namespace = namespace.filter(|namespace| !namespace.is_empty()).unwrap_or("default".into());
        Target::new(&PROFILE, &namespace, &self.name)
    }
}

impl Leg<'_> {
    /// "ds/agent in prod-eu".
    pub fn name(&self) -> String {
        format!("{} in {}", self.step.label(), self.context)
    }

    pub fn is_auto(&self) -> bool {
        self.stage.approval == Approving::Auto
    }

    pub fn origin(&self) -> Origin {
        Origin {
            playbook: self.playbook.name.clone(),
            ticket: self.playbook.ticket.clone(),
            step: self.step.digest(),
        }
    }

    /// The step's own, under its stage's window.
    pub fn options(&self, verb: Verb) -> Options {
        let own = match verb {
            Verb::Hold | Verb::Release => Options::default(),
            Verb::Abort => Options { width: self.step.options.width, ..Options::default() },
            _ => self.step.options.clone(),
        };
        Options { windows: Vec::from_iter(self.stage.window.clone()), origin: Some(self.origin()), ..own }
    }

    /// What the engine is asked for. `None` where rollgate only waits.
    pub fn intent(&self, action: Action) -> Option<Intent> {
        let Step { change, canary, gates, .. } = self.step;
        let (mut change, canary) = (change.clone(), canary.clone());
        if action == Action::ResumeCanary {
            change.chart = Default::default();
        }
        let gates = if self.is_auto() { Vec::new() } else { gates.clone() };
        match action {
            _ if self.step.is_awaited() => None,
            Action::Begin | Action::ResumeCanary => Some(Intent::Start { change, canary, gates }),
            Action::GoOn => Some(Intent::Approve { reach: None }),
            Action::OpenGate => Some(Intent::Release),
            Action::Await => None,
        }
    }

    /// Whether an earlier step takes the same target to this version.
    pub fn follows_one_to(&self, version: &str) -> bool {
        let mut earlier = self.playbook.steps[..self.step_index].iter();
        earlier.any(|step| step.target == self.step.target && step.change.version.as_deref() == Some(version))
    }

    /// An upgraded node or control plane may keep no trace of when that was, and a bake needs to know.
    pub fn needs_dated_lease(&self) -> bool {
        self.stage.bake.is_some()
            && self.playbook.steps.iter().any(|step| step.is_awaited() || step.target.kind.can(Ability::Exec))
    }
}
