//! Notices that this machine has slept. The monotonic clock stops meanwhile, so no timer fires, and
//! cached data still looks fresh. Only the wall clock has moved on.

use std::{
    future::poll_fn,
    sync::{Mutex, MutexGuard, PoisonError},
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

/// Well within the lease's margin, and more than the two clocks drift between readings.
const SHORTEST_SLEEP: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Counts this machine's sleeps. Data that was read in an earlier epoch is stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WakeEpoch(u64);

pub struct SleepDetector(Mutex<ClockReadings>);

struct ClockReadings {
    monotonic: Instant,
    wall: SystemTime,
    epoch: WakeEpoch,
    caught_up_in: WakeEpoch,
}

impl Default for SleepDetector {
    fn default() -> Self {
        Self(Mutex::new(ClockReadings {
            monotonic: Instant::now(),
            wall: SystemTime::now(),
            epoch: WakeEpoch::default(),
            caught_up_in: WakeEpoch::default(),
        }))
    }
}

impl SleepDetector {
    /// Each call reads both clocks, so the first one after a sleep already knows.
    pub fn epoch(&self) -> WakeEpoch {
        let mut last = self.readings();
        let (monotonic, wall) = (Instant::now(), SystemTime::now());
        let passed = wall.duration_since(last.wall).unwrap_or_default();
        if passed > (monotonic - last.monotonic) + SHORTEST_SLEEP {
            last.epoch.0 += 1;
        }
        (last.monotonic, last.wall) = (monotonic, wall);
        last.epoch
    }

    /// Returns once `epoch` is over. It looks at every poll, so as the first branch of a biased `select!` it
    /// keeps the others from running after a sleep.
    pub async fn ends(&self, epoch: WakeEpoch) {
        let mut ticks = tokio::time::interval(POLL_INTERVAL);
        poll_fn(|context| {
            while ticks.poll_tick(context).is_ready() {}
            if self.epoch() == epoch { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// For when all from before `epoch` has been marked stale, and the cluster has been read since.
    pub fn note_caught_up(&self, epoch: WakeEpoch) {
        self.readings().caught_up_in = epoch;
    }

    /// The current epoch, unless a write could still have been planned in an earlier one.
    pub fn caught_up(&self) -> Option<WakeEpoch> {
        let epoch = self.epoch();
        (self.readings().caught_up_in == epoch).then_some(epoch)
    }

    fn readings(&self) -> MutexGuard<'_, ClockReadings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As if the wall clock had moved by so much, and the monotonic one not at all.
    #[cfg(test)]
    pub fn simulate_sleep(&self, seconds: i64) {
        let mut last = self.readings();
        let then = jiff::Timestamp::try_from(last.wall).unwrap() - jiff::SignedDuration::from_secs(seconds);
        last.wall = then.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_counts_once_even_after_the_clock_was_set_back() {
        let sleep = SleepDetector::default();
        let first = sleep.epoch();
        sleep.simulate_sleep(-3600);
        assert_eq!(sleep.caught_up(), Some(first));
        sleep.simulate_sleep(60);
        assert_eq!(sleep.caught_up(), None);
        let second = sleep.epoch();
        sleep.note_caught_up(second);
        assert!(second != first && sleep.caught_up() == Some(second));
    }
}
