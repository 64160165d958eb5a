//! Notices that this machine has slept. The monotonic clock stops meanwhile, so no timer runs out, and all
//! that was fresh still looks it. Only the wall clock has moved on.

use std::{
    future::poll_fn,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

/// Well within the lease's margin, and more than the two clocks drift between readings.
const SHORTEST_SLEEP: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// One stretch of being awake. What was learned in an earlier one proves nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waking(u64);

pub struct Sleep(Mutex<Reading>);

struct Reading {
    monotonic: Instant,
    wall: SystemTime,
    waking: Waking,
    caught_up_in: Waking,
}

impl Default for Sleep {
    fn default() -> Self {
        Self(Mutex::new(Reading {
            monotonic: Instant::now(),
            wall: SystemTime::now(),
            waking: Waking::default(),
            caught_up_in: Waking::default(),
        }))
    }
}

impl Sleep {
    /// Each call reads both clocks, so the first one after a sleep already knows.
    pub fn waking(&self) -> Waking {
        let mut last = self.reading();
        let (monotonic, wall) = (Instant::now(), SystemTime::now());
        let passed = wall.duration_since(last.wall).unwrap_or_default();
        if passed > (monotonic - last.monotonic) + SHORTEST_SLEEP {
            last.waking.0 += 1;
        }
        (last.monotonic, last.wall) = (monotonic, wall);
        last.waking
    }

    /// Returns once `waking` is over. It looks at every poll, so as the first branch of a biased `select!` it
    /// keeps the others from running after a sleep.
    pub async fn ends(&self, waking: Waking) {
        let mut ticks = tokio::time::interval(LOOK_EVERY);
        poll_fn(|context| {
            while ticks.poll_tick(context).is_ready() {}
            if self.waking() == waking { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// For when all from before `waking` has been marked stale, and the cluster has been read since.
    pub fn note_caught_up(&self, waking: Waking) {
        self.reading().caught_up_in = waking;
    }

    /// The present waking, unless a write could still stem from an earlier one.
    pub fn caught_up(&self) -> Option<Waking> {
        let waking = self.waking();
        (self.reading().caught_up_in == waking).then_some(waking)
    }

    fn reading(&self) -> MutexGuard<'_, Reading> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As if the wall clock had moved by so much, and the monotonic one not at all.
    #[cfg(test)]
    pub fn pretend(&self, seconds: i64) {
        let mut last = self.reading();
        let then = jiff::Timestamp::try_from(last.wall).unwrap() - jiff::SignedDuration::from_secs(seconds);
        last.wall = then.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_counts_once_even_after_the_clock_was_set_back() {
        let sleep = Sleep::default();
        let first = sleep.waking();
        sleep.pretend(-3600);
        assert_eq!(sleep.caught_up(), Some(first));
        sleep.pretend(60);
        assert_eq!(sleep.caught_up(), None);
        let second = sleep.waking();
        sleep.note_caught_up(second);
        assert!(second != first && sleep.caught_up() == Some(second));
    }
}
