//! How long a refused write is asked again. Nothing is retried without end, or in silence.

use jiff::SignedDuration;

use crate::{
    model::text,
    write::{Action, Attempts, Write, WriteError},
};

/// Longer than a live watch can lag.
const WATCH_LAG: SignedDuration = SignedDuration::from_secs(15);
/// How long a starting API server may take to read its roles.
const SERVER_START: SignedDuration = SignedDuration::from_mins(1);
/// A guard often fails once, when the watch is a moment behind.
const NOTABLE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub enum Refused {
    ForNow(String),
    ForGood(String),
}

/// A write keeps its id only while its object looks the same, so a long refusal is one with nothing changed.
pub fn judge(write: &Write, attempts: &Attempts, ready_within: SignedDuration) -> Option<Refused> {
    let (refusal, so_far) = attempts.refused_for(&write.id)?;
    let patience = match (refusal, &write.action) {
        (WriteError::Outdated(_), _) if so_far < NOTABLE => return None,
        (WriteError::Outdated(_), _) => WATCH_LAG,
        (WriteError::Forbidden(_), _) => SERVER_START,
        // An eviction may wait for its budget until `--timeout`, and its kind says so.
        (_, Action::Evict { .. } | Action::Run(_)) => return None,
        _ => ready_within.max(SERVER_START),
    };
    if so_far < patience {
        return Some(Refused::ForNow(format!("waiting to {}: {refusal}", write.summary)));
    }
    let answer =
        if let WriteError::Outdated(answer) = refusal { answer.clone() } else { refusal.to_string() };
    Some(Refused::ForGood(format!(
        "could not {}: the server refused it for {} with nothing changed, and said: {answer}",
        write.summary,
        text::duration(so_far)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::fixtures::{at, pod};

    fn after(answers: &[(i64, WriteError)]) -> Option<Refused> {
        let (write, mut attempts) = (Write::evict(&pod("p").into(), None), Attempts::default());
        for (second, refusal) in answers {
            attempts.send(&write, at(*second));
            attempts.settle(&write.id, Err(refusal.clone()), at(*second));
        }
        judge(&write, &attempts, SignedDuration::from_mins(10))
    }

    #[test]
    fn a_failed_guard_is_quiet_at_first_then_said_and_then_quoted_in_a_halt() {
        let until =
            |second| after(&[0, second].map(|second| (second, WriteError::Outdated("test failed".into()))));
        assert_eq!(until(1), None);
        assert!(matches!(until(14), Some(Refused::ForNow(_))));
        assert!(matches!(until(15), Some(Refused::ForGood(cause)) if cause.ends_with("said: test failed")));
    }

    #[test]
    fn a_long_wait_for_a_budget_uses_up_no_patience_with_other_refusals() {
        let budget = || WriteError::Budget("no room".into());
        assert_eq!(after(&[(0, budget()), (900, budget())]), None);
        let forbidden = after(&[(0, budget()), (900, WriteError::Forbidden("no".into()))]);
        assert!(matches!(forbidden, Some(Refused::ForNow(_))));
    }
}
