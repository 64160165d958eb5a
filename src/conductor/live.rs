//! Keeps every leg's reading up to date, for the console and `status --watch`.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;

use super::Conductor;
use crate::playbook::{Leg, Playbook, Reading, Standing, State, reading::Depth};

/// Each look reads the engine's store, and sends no request.
const WHILE_BUSY: Duration = Duration::from_millis(300);
const AT_REST: Duration = Duration::from_secs(1);
/// A login that fails is tried again, and may run a plugin.
const WHILE_LOGGED_OUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board {
    /// One for each leg.
    pub readings: Vec<Reading>,
    /// Whether this process is running a stretch.
    pub is_driving: bool,
    /// The operations that this process is running, each as "approve DaemonSet/agent in prod".
    pub operations: Vec<String>,
}

impl Board {
    pub fn loading(playbook: &Playbook) -> Self {
        let loading =
            |leg: Leg| Reading::new(&leg.step.target, Standing::Loading, "Its cluster has yet to answer.");
        Self { readings: playbook.legs().map(loading).collect(), ..Self::default() }
    }
}

impl Conductor {
    /// It goes on until the receiver is dropped.
    pub fn follow(self: &Arc<Self>) -> watch::Receiver<Arc<Board>> {
        let (board, receiver) = watch::channel(Arc::new(Board::loading(self.playbook())));
        for context in 0..self.sites.len() {
            let (conductor, board) = (self.clone(), board.clone());
            tokio::spawn(async move {
                tokio::select! {
                    () = board.closed() => {}
                    () = conductor.follow_context(context, &board) => {}
                }
            });
        }
        receiver
    }

    async fn follow_context(self: &Arc<Self>, context: usize, board: &watch::Sender<Arc<Board>>) {
        let steps = self.playbook().steps.len();
        let own = context * steps..(context + 1) * steps;
        let is_at_rest = |reading: &Reading| matches!(reading.state(), State::Done | State::Pending);
        loop {
            let before = board.borrow().clone();
            let depth = if self.is_bake_unknown(context, &before) { Depth::Pods } else { Depth::Status };
            let mut readings = self.survey_context(context, depth).await;
            let pairs = || readings.iter().zip(&before.readings[own.clone()]);
            if pairs()
                .any(|(now, then)| is_at_rest(now) && !is_at_rest(then) && then.standing != Standing::Loading)
            {
                self.forget_pods(context);
            }
            for (now, then) in readings.iter_mut().zip(&before.readings[own.clone()]) {
                if (now.standing, then.standing) == (Standing::Done, Standing::Done) {
                    // Pods that were read once and gave no time are not read again.
                    let unknowable = (depth == Depth::Pods).then_some(jiff::Timestamp::UNIX_EPOCH);
                    now.ready_since = now.ready_since.max(then.ready_since).or(unknowable);
                }
            }
            let pause = match () {
                () if self.sites[context].connection.get().is_none() => WHILE_LOGGED_OUT,
                () if readings.iter().all(is_at_rest) && !before.is_driving => AT_REST,
                () => WHILE_BUSY,
            };
            let operations = self
                .operations()
                .into_iter()
                .map(|(context, it)| format!("{} {} in {context}", it.verb, it.target))
                .collect();
            let mut is_driving = self.is_driving.subscribe();
            board.send_if_modified(|board| {
                let is_driving = *is_driving.borrow_and_update();
                let is_same = board.readings[own.clone()] == readings
                    && (board.is_driving, &board.operations) == (is_driving, &operations);
                if !is_same {
                    let board = Arc::make_mut(board);
                    board.readings.splice(own.clone(), readings);
                    (board.is_driving, board.operations) = (is_driving, operations);
                }
                !is_same
            });
            let _ = tokio::time::timeout(pause, is_driving.changed()).await;
        }
    }

    /// Only pods tell when a workload became ready, so they are read once, while the next stage waits on that.
    fn is_bake_unknown(&self, context: usize, board: &Board) -> bool {
        let legs = || self.playbook().legs().zip(&board.readings);
        let Some((next, _)) = legs()
            .find(|(_, reading)| reading.standing != Standing::Done)
            .filter(|(_, it)| it.standing == Standing::Pending)
        else {
            return false;
        };
        legs().any(|(leg, reading)| {
            leg.context_index == context
                && leg.stage.bake.is_some()
                && leg.stage_index + 1 == next.stage_index
                && reading.ready_since.is_none()
        })
    }
}
