//! How long a 403 or a 404 is retried. An API server that is starting returns them until it has read its roles
//! and its CRDs.

use std::time::Duration;

use tokio::time::Instant;

const LASTS: Duration = Duration::from_secs(60);
/// A refusal this long after the last one begins a new grace period.
const GAP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct StartupGrace {
    first_and_last: Option<(Instant, Instant)>,
}

impl StartupGrace {
    /// Records a refusal, and returns whether the grace period is still running.
    pub fn should_retry(&mut self) -> bool {
        let now = Instant::now();
        let first = match self.first_and_last {
            Some((first, last)) if now - last < GAP => first,
            _ => now,
        };
        self.first_and_last = Some((first, now));
        now - first < LASTS
    }
}
