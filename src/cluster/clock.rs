//! The API server's clock, as its `Date` headers give it.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use http::{HeaderMap, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::time::Instant;

/// Runs on the monotonic clock, so that setting this machine's time does not move it.
pub struct ServerClock(Mutex<(Instant, Timestamp)>);

impl Default for ServerClock {
    fn default() -> Self {
        Self(Mutex::new((Instant::now(), Timestamp::now())))
    }
}

impl ServerClock {
    pub fn now(&self) -> Timestamp {
        let (then, time) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        time.checked_add(then.elapsed()).unwrap_or(time)
    }

    /// Takes note of a reply that has just arrived, to a request sent at `sent`.
    pub fn observe(&self, headers: &HeaderMap, sent: Instant) {
        let date =
            headers.get(DATE).and_then(|date| DateTimeParser::new().parse_timestamp(date.as_bytes()).ok());
        if let Some(time) =
            date.and_then(|date| corrected(self.now(), Timestamp::now(), date, sent.elapsed()))
        {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (Instant::now(), time);
        }
    }
}

/// `date` is cut to whole seconds, and was written at some point of the round trip. An estimate that
/// fits it stands; one that does not is moved as little as it can be, and never ahead of the server.
fn corrected(
    estimate: Timestamp,
    local: Timestamp,
    date: Timestamp,
    round_trip: Duration,
) -> Option<Timestamp> {
    let possible = date..date.checked_add(round_trip + Duration::from_secs(1)).ok()?;
    (!possible.contains(&estimate)).then(|| if possible.contains(&local) { local } else { date })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_estimate_that_cannot_be_right_is_corrected() {
        let at = |millis: i64| Timestamp::from_millisecond(1_000_000 + millis).unwrap();
        let correct = |estimate, local| corrected(at(estimate), at(local), at(0), Duration::from_millis(100));
        assert_eq!(correct(1050, 300_000), None);
        assert_eq!(correct(300_000, 300_000), Some(at(0)));
        assert_eq!(correct(-1, -300_000), Some(at(0)));
        assert_eq!(correct(-3_600_000, 420), Some(at(420)), "after a laptop's sleep");
    }

    #[tokio::test(start_paused = true)]
    async fn it_runs_on_from_the_date_header() {
        let clock = ServerClock::default();
        let headers = HeaderMap::from_iter([(DATE, "Sun, 06 Nov 1994 08:49:37 GMT".parse().unwrap())]);
        clock.observe(&headers, Instant::now());
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(clock.now().to_string(), "1994-11-06T08:50:37Z");
    }
}
