//! One client's way to the server. Over HTTP/2 that is one connection, so its watches can take turns to prove it alive.
//!
//! A ping would not do: a proxy answers it though the server behind it is frozen.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

/// Some watch ends this often, and is resumed.
const BETWEEN_TURNS: Duration = Duration::from_millis(6500);
/// A watch that has died alone is found at its own turn.
pub const LONGEST_TURN: Duration = Duration::from_secs(60);
/// A watch that is dropped leaves its turn empty, and another then goes early.
const ONE_GOES_AFTER: Duration = Duration::from_secs(8);
/// That one got no answer here, so the others must find a connection that works while they are still current.
const ALL_GO_AFTER: Duration = Duration::from_millis(9500);

pub struct Link {
    pub client: kube::Client,
    turns: Mutex<Turns>,
}

struct Turns {
    is_multiplexed: bool,
    /// When the server last answered.
    heard: Instant,
    /// Whether a watch has gone early since.
    is_probed: bool,
    last: Instant,
}

impl Link {
    pub fn new(client: kube::Client) -> Self {
        let now = Instant::now();
        Self {
            client,
            turns: Mutex::new(Turns { is_multiplexed: false, heard: now, is_probed: false, last: now }),
        }
    }

    /// Takes note of a good reply over HTTP/2.
    pub fn hear(&self) {
        let mut turns = self.turns();
        (turns.is_multiplexed, turns.heard, turns.is_probed) = (true, Instant::now(), false);
    }

    pub fn is_multiplexed(&self) -> bool {
        self.turns().is_multiplexed
    }

    pub fn heard(&self) -> Instant {
        self.turns().heard
    }

    /// How long a watch that begins now is to last. `None` if it has a connection of its own to prove.
    pub fn take_turn(&self) -> Option<Duration> {
        let (mut turns, now) = (self.turns(), Instant::now());
        turns.is_multiplexed.then_some(())?;
        turns.last = (turns.last.max(now) + BETWEEN_TURNS).min(now + LONGEST_TURN);
        Some(Duration::from_secs((turns.last - now + Duration::from_millis(500)).as_secs()))
    }

    /// Returns when the caller is to end its watch early and resume it, since the server has been quiet too long.
    pub async fn needs_proof(&self) {
        loop {
            let heard = self.heard();
            sleep_until(heard + ONE_GOES_AFTER).await;
            if self.heard() != heard {
                continue;
            }
            if self.begin_probe() {
                return;
            }
            sleep_until(heard + ALL_GO_AFTER).await;
            if self.heard() == heard {
                return;
            }
        }
    }

    /// Whether the caller is the first. The turns then begin anew, so that it has the next and must end on time.
    fn begin_probe(&self) -> bool {
        let mut turns = self.turns();
        let is_first = !std::mem::replace(&mut turns.is_probed, true);
        if is_first {
            turns.last = Instant::now();
        }
        is_first
    }

    fn turns(&self) -> MutexGuard<'_, Turns> {
        self.turns.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
