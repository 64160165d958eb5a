//! What an approved stretch may do next, now that time has passed. It may do less than its plan listed, never more.

use jiff::SignedDuration;

use super::{Action, Leg, Move, Playbook, Reading, Standing, Stop, Stretch, stretch::is_disturbed};
use crate::{
    kinds::Verb,
    plan::{Ending, Outcome, Remedy},
};

/// An API server restarts in the course of its own upgrade.
const TIME_TO_COME_BACK: SignedDuration = SignedDuration::from_mins(1);
/// A verdict that has only just been reached may wait for another sample.
const TIME_TO_JUDGE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Debug)]
pub struct Course {
    pub stretch: Stretch,
    /// The legs as the plan showed them.
    shown: Vec<Reading>,
    /// How many moves are behind it.
    made: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Turn {
    Make(Move),
    /// For that leg, and no longer than that.
    Wait {
        leg: usize,
        cause: String,
        patience: SignedDuration,
    },
    End(Outcome),
}

impl Course {
    pub fn new(stretch: Stretch, shown: Vec<Reading>) -> Self {
        Self { stretch, shown, made: 0 }
    }

    /// How many legs, from the first, the next turn must be given readings of. A context is read whole.
    pub fn legs_needed(&self, playbook: &Playbook) -> usize {
        self.stretch.moves.last().map_or(0, |last| (last.leg + 1).next_multiple_of(playbook.steps.len()))
    }

    /// The leg in whose context it first writes, or else waits.
    pub fn first_leg(&self) -> Option<usize> {
        self.stretch.first_move().map(|first| first.leg)
    }

    /// Whether the next move is made just as the plan showed it. A step that begins after a wait is planned anew.
    pub fn keeps_shown_plan(&self) -> bool {
        let begins = self.stretch.moves.get(self.made).is_some_and(|next| next.action == Action::Begin);
        self.is_opening() && (self.made == 0 || !begins)
    }

    /// Whether the next move is the first to write.
    fn is_opening(&self) -> bool {
        self.stretch.moves[..self.made].iter().all(|made| made.action == Action::Await)
    }

    pub fn next(&mut self, playbook: &Playbook, readings: &[Reading]) -> Turn {
        while let Some((next, leg)) =
            self.stretch.moves.get(self.made).and_then(|next| Some((*next, playbook.leg(next.leg)?)))
        {
            match self
                .earlier_trouble(playbook, readings, leg.index)
                .or_else(|| self.turn_of(leg, next, &readings[leg.index]))
            {
                Some(turn) => return turn,
                None => self.made += 1,
            }
        }
        let finished = match (self.stretch.stop, self.stretch.moves.last()) {
            (Stop::Gate(at), Some(last)) if at == last.leg => at,
            (_, last) => last.map_or(0, |last| last.leg + 1),
        };
        self.earlier_trouble(playbook, readings, finished)
            .unwrap_or_else(|| Turn::End(self.arrival(playbook, readings)))
    }

    /// Takes in how a move has ended. Returns the outcome of the stretch, if that ends it.
    pub fn after(&mut self, leg: Leg, outcome: Outcome, has_waived: bool) -> Option<Outcome> {
        let was_opening = self.is_opening();
        let action = self.stretch.moves.get(self.made)?.action;
        self.made += 1;
        self.stretch.waived.extend(has_waived.then_some(leg.index));
        match outcome.ending {
            Ending::Gated if action == Action::GoOn => {
                self.stretch.moves.truncate(self.made);
                self.stretch.stop = Stop::Gate(leg.index);
                None
            }
            Ending::Finished | Ending::Gated => None,
            ending => {
                let ending = if ending == Ending::Refused && !was_opening { Ending::Halted } else { ending };
                // With -f there is no `replace` or `release`, and `start` resumes only in the first stage.
                let (remedies, direct): (Vec<_>, Vec<_>) = outcome
                    .remedies
                    .into_iter()
                    .map(|remedy| match remedy.verb {
                        Verb::Start if remedy.resumes() => Remedy::new(Verb::Approve, "resumes"),
                        _ => remedy,
                    })
                    .partition(|remedy| !matches!(remedy.verb, Verb::Replace | Verb::Release));
                let direct = (!direct.is_empty())
                    .then(|| format!(" (on the target itself, {})", Remedy::list(&direct)));
                Some(Outcome {
                    ending,
                    cause: format!("{}: {}{}", leg.name(), outcome.cause, direct.unwrap_or_default()),
                    remedies,
                    ..outcome
                })
            }
        }
    }

    /// Every leg before this one must be done, and is judged again each time.
    fn earlier_trouble(&self, playbook: &Playbook, readings: &[Reading], before: usize) -> Option<Turn> {
        let trouble = |(leg, reading): (Leg, &Reading)| match reading.standing {
            Standing::Done => None,
            Standing::Settling | Standing::Unhealthy
                if self.stretch.waived.contains(&leg.index) || is_disturbed(leg, readings) =>
            {
                None
            }
            Standing::Settling => Some(wait(leg, reading, leg.step.patience())),
            Standing::Loading | Standing::Unreachable => Some(wait(leg, reading, TIME_TO_COME_BACK)),
            Standing::Unhealthy | Standing::Failed => Some(failure(leg, reading)),
            _ => Some(self.halt(format!("{} is not done: {}", leg.name(), reading.cause()))),
        };
        playbook.legs().zip(readings).take(before).find_map(trouble)
    }

    /// `None` if the move is no longer needed.
    fn turn_of(&self, leg: Leg, next: Move, reading: &Reading) -> Option<Turn> {
        let shown = &self.shown[leg.index];
        let make = Some(Turn::Make(next));
        let is_as_shown = reading.standing == shown.standing && reading.rollout == shown.rollout;
        let has_shown_basis = reading.basis.identity == shown.basis.identity
            && (reading.basis.state == shown.basis.state || self.has_been_reached(leg));
        let is_approved_canary = self.has_begun(leg) || has_shown_basis && reading.rollout == shown.rollout;
        match (next.action, reading.standing) {
            (Action::Await, _) | (_, Standing::Done | Standing::Settling) => None,
            (_, Standing::Loading | Standing::Unreachable) => Some(wait(leg, reading, TIME_TO_COME_BACK)),
            _ if let Some(hold) = reading.hold.as_ref().filter(|hold| shown.hold.as_ref() != Some(hold)) => {
                Some(self.halt(format!("{hold} held {}", leg.name())))
            }
            (Action::Begin, _) if is_as_shown && has_shown_basis => make,
            // The engine holds this one to what was shown.
            (Action::GoOn, standing)
                if self.is_opening() && (Standing::Failed..=Standing::Restoring).contains(&standing) =>
            {
                make
            }
            (Action::ResumeCanary, Standing::Canary) | (Action::OpenGate, Standing::Armed)
                if reading.basis == shown.basis =>
            {
                make
            }
            (Action::ResumeCanary, Standing::AtGate | Standing::AtGateInDoubt | Standing::Restoring) => None,
            (Action::GoOn, Standing::AtGate) if leg.is_auto() && is_approved_canary => make,
            (Action::GoOn, Standing::Restoring) => make,
            (Action::GoOn, Standing::Canary) => Some(wait(leg, reading, TIME_TO_JUDGE)),
            (Action::GoOn, Standing::AtGate | Standing::AtGateInDoubt) => {
                Some(Turn::End(at_gate(leg, reading)))
            }
            (_, Standing::Failed | Standing::Unhealthy) => Some(failure(leg, reading)),
            _ => Some(self.halt(format!(
                "{} has changed since the plan was made, which voids the approval: {}",
                leg.name(),
                reading.cause()
            ))),
        }
    }

    fn has_begun(&self, leg: Leg) -> bool {
        self.stretch.moves[..self.made].contains(&Move { leg: leg.index, action: Action::Begin })
    }

    /// Whether this stretch has itself done something that may have changed the leg's target.
    fn has_been_reached(&self, leg: Leg) -> bool {
        let mut made = self.stretch.moves[..self.made].iter().filter_map(|made| leg.playbook.leg(made.leg));
        made.any(|other| other.context_index == leg.context_index && other.step.reaches_other_targets())
    }

    fn halt(&self, cause: String) -> Turn {
        let ending = if self.is_opening() { Ending::Refused } else { Ending::Halted };
        Turn::End(Outcome::new(ending, cause).offering([Remedy::new(Verb::Approve, "plans again")]))
    }

    fn arrival(&self, playbook: &Playbook, readings: &[Reading]) -> Outcome {
        let (Stop::Gate(at) | Stop::Stage(at) | Stop::Obstacle(at)) = self.stretch.stop else {
            let but = if self.stretch.waived.is_empty() {
                ""
            } else {
                ", and those that were accepted as unhealthy still are"
            };
            return Outcome::new(
                Ending::Finished,
                format!("done: every step of {} has run in every context{but}", playbook.name),
            );
        };
        let Some(leg) = playbook.leg(at) else { return Outcome::stopped() };
        let reading = readings.get(at).unwrap_or(&self.shown[at]);
        let go_on = |effect| [Remedy::new(Verb::Approve, effect)];
        match (self.stretch.stop, reading.standing) {
            (Stop::Stage(_), _) => {
                Outcome::new(Ending::Gated, format!("all before stage {} is done", leg.stage.name))
                    .offering(go_on("begins it"))
            }
            (Stop::Obstacle(_), Standing::Pending) => {
                Outcome::halted(format!("{} is next, and cannot begin", leg.name()))
                    .offering(go_on("says why"))
            }
            (Stop::Obstacle(_), _) => Outcome::halted(format!(
                "{} is next, and cannot be taken on: {}",
                leg.name(),
                reading.cause()
            )),
            (_, Standing::Done | Standing::Settling) => Outcome::new(
                Ending::Gated,
                format!("{} is done, since its canary left nothing to replace", leg.name()),
            )
            .offering(go_on("goes on")),
            (_, Standing::Failed | Standing::Unhealthy) => failed(leg, reading),
            _ => at_gate(leg, reading),
        }
    }
}

fn at_gate(leg: Leg, reading: &Reading) -> Outcome {
    // The Lease that this run has only just released may still be in the reading.
    let why = if reading.driver.is_some() { String::new() } else { format!(": {}", reading.cause()) };
    let outcome = Outcome::new(Ending::Gated, format!("{} waits at its gate{why}", leg.name()));
    outcome.offering([Remedy::new(Verb::Approve, "goes on"), Remedy::new(Verb::Abort, "ends this step")])
}

fn wait(leg: Leg, reading: &Reading, patience: SignedDuration) -> Turn {
    Turn::Wait { leg: leg.index, cause: format!("{}: {}", leg.name(), reading.cause()), patience }
}

fn failed(leg: Leg, reading: &Reading) -> Outcome {
    Outcome::new(Ending::UnitFailed, format!("{}: {}", leg.name(), reading.cause()))
        .offering([Remedy::new(Verb::Approve, "shows the ways out")])
}

fn failure(leg: Leg, reading: &Reading) -> Turn {
    Turn::End(failed(leg, reading))
}

#[cfg(test)]
mod tests;
