//! Decides when to recompute a result: after a watch that it read has changed, and within a limit on CPU use.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::model::{Reader, Store, WatchKey};

/// How one kind of computation is paced. An isolated change is always handled at once.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// Under churn it takes at most one part in this many of a core.
    pub share: u32,
    pub shortest_gap: Duration,
    pub longest_gap: Duration,
}

pub struct Dependencies {
    pacing: Pacing,
    watch_keys: Vec<WatchKey>,
    changed: bool,
    /// Each run moves this on by `gap`. The next may start up to `BURST` gaps before it.
    throttled_until: Instant,
    gap: Duration,
    /// When the passing of time alone may change the result.
    expires: Option<Instant>,
    /// How long it took last time.
    pub cost: Duration,
}

impl Dependencies {
    /// How many changes in quick succession are handled without throttling.
    const BURST: u32 = 2;

    pub fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            watch_keys: Vec::new(),
            changed: true,
            throttled_until: Instant::now(),
            gap: Duration::default(),
            expires: None,
            cost: Duration::default(),
        }
    }

    pub fn watch_keys(&self) -> &[WatchKey] {
        &self.watch_keys
    }

    pub fn note_change(&mut self, watch_key: &WatchKey, urgent: bool) {
        if !self.watch_keys.contains(watch_key) {
            return;
        }
        if urgent { self.invalidate_now() } else { self.invalidate() }
    }

    pub fn invalidate_now(&mut self) {
        (self.changed, self.throttled_until) = (true, Instant::now());
    }

    pub fn invalidate(&mut self) {
        self.changed = true;
    }

    /// Keeps the watches, and leaves the changes so far uncomputed.
    pub fn pass_over(&mut self) {
        self.changed = false;
    }

    pub fn expire_in(&mut self, span: Duration) {
        self.expires = Some(Instant::now() + span);
    }

    pub fn next_due(&self) -> Option<Instant> {
        let affordable =
            self.throttled_until.checked_sub(self.gap * Self::BURST).unwrap_or(self.throttled_until);
        if self.changed { Some(affordable) } else { self.expires }
    }

    /// Runs `compute` if it is due, and notes what it read.
    pub fn refresh<T>(
        &mut self,
        store: &Store,
        now: Timestamp,
        compute: impl FnOnce(&Reader) -> T,
    ) -> Option<T> {
        let began = Instant::now();
        self.next_due().filter(|due| *due <= began)?;
        let reader = Reader::new(store, now);
        let value = compute(&reader);
        (self.watch_keys, self.changed, self.expires, self.cost) =
            (reader.sources(), false, None, began.elapsed());
        self.gap = (self.cost * self.pacing.share).clamp(self.pacing.shortest_gap, self.pacing.longest_gap);
        self.throttled_until = self.throttled_until.max(began) + self.gap;
        Some(value)
    }

    /// Keeps watching these too.
    pub fn retain(&mut self, mut earlier: Vec<WatchKey>) {
        earlier.retain(|watch_key| !self.watch_keys.contains(watch_key));
        self.watch_keys.append(&mut earlier);
    }
}
