//! Carries the console's commands about a playbook out on its conductor.

use std::{sync::Arc, time::Duration};

use tokio::sync::{broadcast, watch};

use super::{app::Message, engine_client::RequestId, keys::KeyAction};
use crate::{
    conductor::{Board, Conductor, Itinerary, Order, Terms},
    engine::{Handle, Notice},
    files::Defaults,
    kinds::Verb,
    plan::{Ending, Options},
    rollout::{Code, Target},
};

#[derive(Debug)]
pub enum PlaybookCommand {
    /// Debounced by the duration.
    Propose(RequestId, Order, Terms, Duration),
    Execute(RequestId, Box<Itinerary>, Vec<Code>),
    Hold,
    Preflight(RequestId, Terms),
}

/// A leg whose cluster the console has turned to, for the sake of a key.
#[derive(Debug)]
pub struct Visit {
    pub context: usize,
    pub target: Target,
    pub options: Options,
    pub action: KeyAction,
}

pub struct PlaybookClient {
    pub conductor: Arc<Conductor>,
    board: watch::Receiver<Arc<Board>>,
    notices: broadcast::Receiver<(usize, Notice)>,
}

impl PlaybookClient {
    pub fn new(conductor: Arc<Conductor>) -> Self {
        let mut board = conductor.follow();
        board.mark_changed();
        Self { board, notices: conductor.notices(), conductor }
    }

    pub async fn next(&mut self) -> Message {
        tokio::select! {
            Ok(()) = self.board.changed() => Message::Board(self.board.borrow_and_update().clone()),
            notice = self.notices.recv() => notice.map_or(Message::Nothing, |(context, notice)| Message::NoticeIn(context, notice)),
        }
    }
}

pub async fn visit(
    conductor: &Conductor,
    leg: usize,
    action: KeyAction,
) -> Result<(Handle, Defaults, Visit), String> {
    let leg = conductor.playbook().leg(leg).ok_or("there is no such step")?;
    let connection = conductor.connection(leg.context_index).await?;
    let (target, options) = (connection.target_of(leg), connection.options_of(leg, Verb::Approve));
    Ok((
        connection.handle.clone(),
        connection.defaults.clone(),
        Visit { context: leg.context_index, target, options, action },
    ))
}

/// The outcome of an order comes as a notice.
pub async fn carry_out(conductor: Arc<Conductor>, command: PlaybookCommand) -> Message {
    match command {
        PlaybookCommand::Propose(request_id, order, terms, pause) => {
            tokio::time::sleep(pause).await;
            Message::Itinerary(request_id, Box::new(conductor.propose(order, terms).await))
        }
        PlaybookCommand::Execute(request_id, itinerary, accepted) => {
            drop(conductor.execute(*itinerary, accepted));
            Message::Began(request_id, Ok(()))
        }
        PlaybookCommand::Hold => {
            let itinerary = conductor.propose(Order::Hold { reason: None }, Terms::default()).await;
            match conductor.execute(itinerary, Vec::new()).await {
                outcome if outcome.ending == Ending::Refused => Message::Error(outcome.message()),
                _ => Message::Nothing,
            }
        }
        PlaybookCommand::Preflight(request_id, terms) => {
            let report = conductor.preflight(terms).await;
            Message::PlaybookPreflight(request_id, Box::new((conductor.playbook().clone(), report)))
        }
    }
}
