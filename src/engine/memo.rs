//! When to compute something again: after one of its sources has changed, and no more often than it can afford.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::model::{Reader, Store, WatchKey};

/// How one kind of computation is paced. A lone change is always taken up at once.
#[derive(Clone, Copy)]
pub struct Pacing {
    /// Under churn it takes at most one part in this many of a core.
    pub share: u32,
    pub shortest_gap: Duration,
    pub longest_gap: Duration,
}

pub struct Needs {
    pacing: Pacing,
    sources: Vec<WatchKey>,
    changed: bool,
    /// When its allowance is back to nothing owed.
    paid_up: Instant,
    gap: Duration,
    /// When the passing of time alone may change the result.
    expires: Option<Instant>,
    /// How long it took last time.
    pub cost: Duration,
}

impl Needs {
    /// How many changes in quick succession are each taken up at once.
    const BURST: u32 = 2;

    pub fn new(pacing: Pacing) -> Self {
        Self {
            pacing,
            sources: Vec::new(),
            changed: true,
            paid_up: Instant::now(),
            gap: Duration::default(),
            expires: None,
            cost: Duration::default(),
        }
    }

    pub fn sources(&self) -> &[WatchKey] {
        &self.sources
    }

    pub fn touch(&mut self, watch_key: &WatchKey, urgent: bool) {
        if !self.sources.contains(watch_key) {
            return;
        }
        if urgent { self.hurry() } else { self.spoil() }
    }

    pub fn hurry(&mut self) {
        (self.changed, self.paid_up) = (true, Instant::now());
    }

    pub fn spoil(&mut self) {
        self.changed = true;
    }

    pub fn expire_in(&mut self, span: Duration) {
        self.expires = Some(Instant::now() + span);
    }

    pub fn next_due(&self) -> Option<Instant> {
        let affordable = self.paid_up.checked_sub(self.gap * Self::BURST).unwrap_or(self.paid_up);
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
        (self.sources, self.changed, self.expires, self.cost) =
            (reader.sources(), false, None, began.elapsed());
        self.gap = (self.cost * self.pacing.share).clamp(self.pacing.shortest_gap, self.pacing.longest_gap);
        self.paid_up = self.paid_up.max(began) + self.gap;
        Some(value)
    }

    /// Keeps watching these too.
    pub fn retain(&mut self, mut earlier: Vec<WatchKey>) {
        earlier.retain(|watch_key| !self.sources.contains(watch_key));
        self.sources.append(&mut earlier);
    }
}
