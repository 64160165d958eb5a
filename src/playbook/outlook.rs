//! What is happening in a playbook, and what comes next, in words.

use jiff::Timestamp;

use super::{
    Action, Leg, Move, Opener, Playbook, Reading, Standing, State, Stop, Stretch, stretch::stage_ready_since,
};
use crate::{kinds::Verb, model::text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outlook {
    pub state: State,
    /// The leg that it is about.
    pub leg: Option<usize>,
    pub situation: String,
    /// A command, and what it would do: "finishes ds/agent in test-eu".
    pub next: Option<(Verb, String)>,
}

impl Outlook {
    pub fn of(playbook: &Playbook, readings: &[Reading], now: Timestamp) -> Self {
        let stretch = Stretch::plan(playbook, readings, Opener::Approve, now);
        let legs = || playbook.legs().zip(readings);
        let at = match (stretch.first_move(), stretch.stop) {
            (Some(first), _) => Some(first.leg),
            (None, Stop::Gate(at) | Stop::Stage(at) | Stop::Obstacle(at)) => Some(at),
            (None, Stop::End) => stretch.waived.first().copied(),
        };
        let Some((leg, reading)) = at.and_then(|at| legs().nth(at)) else {
            return Self {
                state: State::Done,
                leg: None,
                situation: "Every step is done, in every context.".into(),
                next: None,
            };
        };
        let about = |(leg, reading): (Leg, &Reading)| format!("{}: {}.", leg.name(), reading.cause());
        let unhealthy = stretch.waived.first().and_then(|at| legs().nth(*at)).map(about);
        let if_accepted = if unhealthy.is_some() { ", if you accept the unhealthy step" } else { "" };
        let reach = format!("{}{if_accepted}", stretch.in_words(playbook));
        let is_untouched = legs().all(|(_, reading)| !reading.is_begun()) && leg.stage_index == 0;
        let opener = if is_untouched { Verb::Start } else { Verb::Approve };
        let (situation, next) = match reading.standing {
            Standing::Loading => (format!("Reading {}.", leg.context), None),
            Standing::Unreachable => (format!("{} cannot be read: {}.", leg.context, reading.cause()), None),
            _ if reading.driver.is_some() && reading.state() == State::UnderWay => {
                (about((leg, reading)), Some((Verb::Hold, "stops it".into())))
            }
            Standing::Failed | Standing::Aborting if reading.rollout.is_some() => {
                (about((leg, reading)), Some((Verb::Abort, "ends this step".into())))
            }
            Standing::Unfit | Standing::Unhealthy | Standing::Failed => (about((leg, reading)), None),
            Standing::Pending => {
                let parts = [
                    unhealthy,
                    Some(format!("{} is next.", leg.name())),
                    baking(leg, readings, now),
                    closed(leg, now),
                ];
                (parts.into_iter().flatten().collect::<Vec<_>>().join(" "), Some((opener, reach)))
            }
            _ => (
                [unhealthy, Some(about((leg, reading))), closed(leg, now)]
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" "),
                Some((opener, reach)),
            ),
        };
        let is_held_up = !stretch.waived.is_empty() && reading.driver.is_none();
        Self {
            state: if is_held_up { State::Failed } else { reading.state() },
            leg: Some(leg.index),
            situation,
            next,
        }
    }
}

fn baking(next: Leg, readings: &[Reading], now: Timestamp) -> Option<String> {
    let mut earlier = next.playbook.stages.iter().enumerate().take(next.stage_index);
    earlier.find_map(|(index, stage)| {
        let left = stage.bake?.saturating_sub(now.duration_since(stage_ready_since(
            next.playbook,
            readings,
            index,
        )?));
        left.is_positive()
            .then(|| format!("Stage {} bakes for another {}.", stage.name, text::duration(left)))
    })
}

fn closed(leg: Leg, now: Timestamp) -> Option<String> {
    let window = leg.stage.window.as_ref().filter(|window| window.open_until(now).is_none())?;
    Some(format!("The window opens {}.", window.next_in_words(now)))
}

impl Stretch {
    /// "finishes ds/agent in test-eu, and stops at the canary of deploy/web in test-eu".
    pub fn in_words(&self, playbook: &Playbook) -> String {
        let name = |at| playbook.leg(at).map(|leg| leg.name()).unwrap_or_default();
        let mut finished: Vec<_> =
            self.moves.iter().map(|each| each.leg).filter(|at| self.stop != Stop::Gate(*at)).collect();
        finished.dedup();
        let work = match finished[..] {
            [] => None,
            [only] => Some(format!("finishes {}", name(only))),
            [.., last] => Some(format!("finishes {} steps, up to {}", finished.len(), name(last))),
        };
        let stop = match (self.stop, self.moves.last()) {
            (Stop::Gate(at), Some(Move { leg, action: Action::GoOn })) if at == *leg => {
                format!("takes {} to its next gate", name(at))
            }
            (Stop::Gate(at), _) if work.is_none() => format!("runs the canary of {}", name(at)),
            (Stop::Gate(at), _) => format!("stops at the canary of {}", name(at)),
            (Stop::Stage(at), _) => {
                format!("stops before stage {}", playbook.leg(at).map_or("", |leg| &leg.stage.name))
            }
            (Stop::Obstacle(at), _) => format!("stops before {}", name(at)),
            (Stop::End, _) => "ends the playbook".into(),
        };
        work.map_or(stop.clone(), |work| format!("{work}, and {stop}"))
    }
}
