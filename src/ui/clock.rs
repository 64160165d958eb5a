//! Times for the screen. The clock notes what it was asked, and so knows when the screen goes out of date.

use std::{cell::Cell, time::Duration};

use jiff::{SignedDuration, Timestamp, tz::TimeZone};

use crate::model::text;

/// Longer spans are shown without their seconds.
const SHOWS_SECONDS: SignedDuration = SignedDuration::from_mins(11);

#[derive(Debug)]
pub struct DisplayClock {
    /// The API server's time.
    pub now: Timestamp,
    zone: TimeZone,
    shows_seconds: Cell<bool>,
}

impl DisplayClock {
    pub fn new(now: Timestamp, zone: TimeZone) -> Self {
        Self { now, zone, shows_seconds: Cell::new(false) }
    }

    /// A span that changes as time passes.
    pub fn span(&self, span: SignedDuration) -> String {
        if span < SHOWS_SECONDS {
            self.keep_ticking();
        }
        text::duration(span)
    }

    pub fn since(&self, then: Timestamp) -> String {
        self.span(self.now.duration_since(then))
    }

    /// The time of day; or the date, for what is older than a day.
    pub fn stamp(&self, at: Timestamp) -> String {
        let format = if self.now.duration_since(at).as_hours() < 24 { "%H:%M:%S" } else { "%b %d  " };
        at.to_zoned(self.zone.clone()).strftime(format).to_string()
    }

    pub fn keep_ticking(&self) {
        self.shows_seconds.set(true);
    }

    /// How long until the times in the last frame are out of date.
    pub fn take_redraw_delay(&self) -> Duration {
        Duration::from_secs(if self.shows_seconds.take() { 1 } else { 20 })
    }

    /// " for 3m", to follow a state whose beginning is known.
    pub fn lasting(&self, since: Option<Timestamp>) -> String {
        since.map(|since| format!(" for {}", self.since(since))).unwrap_or_default()
    }
}
