//! What one approval covers: from where the playbook stands to its next stop.

use jiff::Timestamp;

use super::{Leg, Owner, Playbook, Reading, Stage, Standing};
use crate::{
    model::text,
    rollout::{Ability, Code, Finding},
};

/// The command that a stretch is for. Both resume, and only `approve` passes a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opener {
    Start,
    Approve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Make the change, and see its canary through its soak. For an awaited step, run its command and wait.
    Begin,
    ResumeCanary,
    /// From the canary to the next gate, or to the end.
    GoOn,
    OpenGate,
    /// Write nothing, until it is healthy.
    Await,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub leg: usize,
    pub action: Action,
}

/// Where a stretch ends. Each names a leg.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// At its canary, or at a later gate.
    Gate(usize),
    /// Before the stage that it is in.
    Stage(usize),
    /// Before it, since it cannot be taken on.
    Obstacle(usize),
    End,
}

#[derive(Clone, Debug)]
pub struct Stretch {
    pub moves: Vec<Move>,
    pub stop: Stop,
    pub findings: Vec<Finding>,
    /// The unhealthy legs that it goes past, if that is accepted.
    pub waived: Vec<usize>,
}

impl Stretch {
    /// `readings` has one for each leg.
    pub fn plan(playbook: &Playbook, readings: &[Reading], opener: Opener, now: Timestamp) -> Self {
        let mut stretch =
            Self { moves: Vec::new(), stop: Stop::End, findings: Vec::new(), waived: Vec::new() };
        let mut first: Option<Leg> = None;
        for leg in playbook.legs().filter(|leg| readings[leg.index].standing != Standing::Done) {
            let stage = first
                .map_or(if opener == Opener::Start { 0 } else { leg.stage_index }, |first| first.stage_index);
            if leg.stage_index != stage {
                stretch.stop = Stop::Stage(leg.index);
                break;
            }
            let may_pass = opener == Opener::Approve && first.is_none();
            let stop = stretch.take_on(leg, readings, may_pass, opener);
            if stretch.moves.last().is_some_and(|last| last.action != Action::Await) {
                first.get_or_insert(leg);
            }
            if let Some(stop) = stop {
                stretch.stop = stop;
                break;
            }
        }
        if let (Stop::Obstacle(at), true) = (stretch.stop, first.is_none() || opener == Opener::Start) {
            stretch.findings.extend(playbook.leg(at).map(|leg| obstacle(leg, &readings[at])));
        }
        if opener == Opener::Start {
            let is_missing = |reading: &Reading| reading.standing <= Standing::Unfit;
            let missing = playbook.legs().zip(readings).filter(|(_, reading)| is_missing(reading));
            for finding in missing.map(|(leg, reading)| obstacle(leg, reading)) {
                stretch.findings.extend(Some(finding).filter(|new| !stretch.findings.contains(new)));
            }
        }
        let baking =
            first.into_iter().flat_map(|first| stretch.unbaked(first, readings, now)).collect::<Vec<_>>();
        stretch.findings.extend(baking);
        stretch
    }

    /// Adds a leg's moves, and returns the stop that it ends the stretch with, if it does.
    fn take_on(&mut self, leg: Leg, readings: &[Reading], may_pass: bool, opener: Opener) -> Option<Stop> {
        let reading = &readings[leg.index];
        let mut make = |action| self.moves.push(Move { leg: leg.index, action });
        let at_gate = Some(Stop::Gate(leg.index));
        match reading.standing {
            Standing::Done => None,
            Standing::Settling | Standing::Unhealthy if is_disturbed(leg, readings) => None,
            Standing::Settling => {
                make(Action::Await);
                None
            }
            Standing::Unhealthy => {
                let message = format!(
                    "{} has its change, and is not healthy: {}. Edit the step and `start` again, or accept this to go on past it",
                    leg.name(),
                    reading.cause()
                );
                self.findings.push(Finding::confirm(Code::StepUnhealthy, message));
                self.waived.push(leg.index);
                None
            }
            Standing::Pending | Standing::Contested | Standing::Unfinished | Standing::Canary => {
                make(if reading.standing == Standing::Canary { Action::ResumeCanary } else { Action::Begin });
                let has_canary = !leg.step.is_awaited();
                if has_canary && leg.is_auto() {
                    make(Action::GoOn);
                }
                self.findings.extend(supersession(leg, reading, opener));
                at_gate.filter(|_| has_canary && !leg.is_auto())
            }
            Standing::AtGate if leg.is_auto() => {
                make(Action::GoOn);
                at_gate.filter(|_| reading.has_further_gate)
            }
            Standing::AtGate | Standing::AtGateInDoubt | Standing::Failed if may_pass => {
                make(Action::GoOn);
                at_gate.filter(|_| reading.has_further_gate)
            }
            Standing::AtGate | Standing::AtGateInDoubt => at_gate,
            Standing::Restoring | Standing::Armed => {
                make(if reading.standing == Standing::Armed { Action::OpenGate } else { Action::GoOn });
                None
            }
            Standing::Loading
            | Standing::Unreachable
            | Standing::Unfit
            | Standing::Aborting
            | Standing::Failed => Some(Stop::Obstacle(leg.index)),
        }
    }

    /// The first that writes, or else the first.
    pub fn first_move(&self) -> Option<&Move> {
        self.moves.iter().find(|each| each.action != Action::Await).or(self.moves.first())
    }

    /// Ends it before a leg that turns out to be blocked.
    pub fn cut_before(&mut self, leg: usize) {
        self.moves.retain(|kept| kept.leg < leg);
        self.waived.retain(|kept| *kept < leg);
        self.stop = Stop::Obstacle(leg);
    }

    /// Each earlier stage that has yet to bake. One that was ready before this stage began has been judged already.
    fn unbaked(&self, first: Leg, readings: &[Reading], now: Timestamp) -> Vec<Finding> {
        let began = readings[first.index]
            .rollout
            .filter(|(owner, _)| *owner == Owner::Playbook && readings[first.index].is_begun())
            .map(|(_, began)| began);
        if began.is_some() && self.moves.iter().all(|each| each.action != Action::Begin) {
            return Vec::new();
        }
        let review = |(index, stage): (usize, &Stage)| {
            let bake = stage.bake?;
            let ready = stage_ready_since(first.playbook, readings, index);
            let left = ready.map(|ready| bake.saturating_sub(now.duration_since(ready)));
            let (name, bake) = (&stage.name, text::duration(bake));
            let state = match left {
                Some(left) if !left.is_positive() || began >= ready => return None,
                Some(left) => format!("has {} left", text::duration(left)),
                None => "its clusters do not show since when all its units have been ready".into(),
            };
            Some(Finding::confirm(
                Code::Bake,
                format!("stage {name} is to bake for {bake}, and {state}. Accept this to go on sooner"),
            ))
        };
        first.playbook.stages.iter().enumerate().take(first.stage_index).filter_map(review).collect()
    }
}

/// When the stage's last unit became ready. `None` while one is still on its way, or if nothing tells.
pub(super) fn stage_ready_since(
    playbook: &Playbook,
    readings: &[Reading],
    stage: usize,
) -> Option<Timestamp> {
    let own = || playbook.legs().zip(readings).filter(|(leg, _)| leg.stage_index == stage);
    let is_dated = |(leg, reading): (Leg, &Reading)| {
        matches!(reading.standing, Standing::Done | Standing::Unhealthy)
            && (reading.ready_since.is_some() || !leg.step.is_awaited())
    };
    own().all(is_dated).then_some(())?;
    own().filter_map(|(_, reading)| reading.ready_since).max()
}

/// Whether a later step is taking nodes away under this leg, which it can recover from only if that step goes on.
pub(super) fn is_disturbed(leg: Leg, readings: &[Reading]) -> bool {
    let later = leg.playbook.legs().zip(readings).skip(leg.index + 1);
    let mut nearby = later.take_while(|(other, _)| other.context_index == leg.context_index);
    nearby.any(|(other, reading)| other.step.target.kind.can(Ability::VacatesNodes) && reading.is_begun())
}

pub fn obstacle(leg: Leg, reading: &Reading) -> Finding {
    let (name, cause) = (leg.name(), reading.cause());
    match reading.standing {
        Standing::Loading | Standing::Unreachable => {
            Finding::block(Code::Unreachable, format!("{} cannot be read: {cause}", leg.context))
        }
        Standing::Unfit => Finding::block(Code::StepUnfit, format!("{name}: {cause}")),
        Standing::Aborting => {
            Finding::block(Code::Aborting, format!("an abort of {name} is under way; `abort` finishes it"))
        }
        _ => Finding::block(
            Code::StepFailed,
            format!("{name}: {cause}. `abort` goes back, and `approve` shows the other ways out"),
        ),
    }
}

/// What beginning a leg would take the place of.
fn supersession(leg: Leg, reading: &Reading, opener: Opener) -> Option<Finding> {
    let (name, cause) = (leg.name(), reading.cause());
    match (reading.standing, reading.owner()) {
        (Standing::Contested, Some(Owner::Playbook)) => {
            let raise = if opener == Opener::Start { Finding::note } else { Finding::confirm };
            Some(raise(
                Code::OtherChange,
                format!("{name}: {cause}. The file has changed, so this begins again with a canary"),
            ))
        }
        (Standing::Contested, _) => Some(Finding::confirm(
            Code::OtherChange,
            format!("{name}: {cause}. Accept this to take its place"),
        )),
        (Standing::Unfinished, _) if leg.step.is_awaited() && reading.is_moving => Some(Finding::confirm(
            Code::InFlight,
            format!("{name}: {cause}. Accept this once it has ended, to run it again"),
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
