//! How long a 403 or a 404 is doubted. An API server that is starting answers so until it has read its roles
//! and its CRDs.

use std::time::Duration;

use tokio::time::Instant;

const LASTS: Duration = Duration::from_secs(60);
/// Refusals this far apart are of different starts.
const GAP: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct StartupGrace {
    first_and_last: Option<(Instant, Instant)>,
}

impl StartupGrace {
    /// Takes note of one more refusal, and says whether it may still pass.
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
