//! Whether the work fits the maintenance window.

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{RecurringWindow, text},
    rollout::{Code, Finding, Rollout, Successor},
};

/// Timestamps in the API are whole seconds, so nothing can be seen to take less.
const QUICKEST: SignedDuration = SignedDuration::from_secs(1);

/// How long one unit takes, going by those that are done.
pub fn pace(rollout: &Rollout) -> Option<SignedDuration> {
    let record = rollout.record.as_ref();
    let canary = record.and_then(|record| {
        let mark = record.canaries.first()?;
        Some(mark.soak_from.or(mark.ready_at)?.duration_since(record.started_at))
    });
    let startups = || {
        // A node is older than its upgrade.
        let is_made_anew = rollout.profile().successor != Successor::Rebooted;
        let done = rollout.units.iter().filter(|unit| is_made_anew && unit.is_done() && unit.restarts == 0);
        let spans = done.filter_map(|unit| Some(unit.ready_since?.duration_since(unit.created?)));
        median(spans.filter(|span| *span <= rollout.ready_within()).collect())
    };
    let judging = rollout.recorded_analysis().map(|analysis| analysis.time_to_judge()).unwrap_or_default();
    let replacing = canary.filter(|span| *span <= rollout.ready_within()).or_else(startups);
    replacing.map(|span| span.max(QUICKEST) + judging)
}

pub fn median(mut spans: Vec<SignedDuration>) -> Option<SignedDuration> {
    spans.sort_unstable();
    spans.get(spans.len() / 2).copied()
}

pub fn estimate(units: usize, width: usize, pace: SignedDuration) -> SignedDuration {
    pace.saturating_mul(i32::try_from(units.div_ceil(width.max(1))).unwrap_or(i32::MAX))
}

/// Whether a unit that starts now would be done by `until`.
pub fn has_time(now: Timestamp, until: Timestamp, pace: Option<SignedDuration>) -> bool {
    until.duration_since(now) > pace.unwrap_or_default()
}

pub fn review_recurring(windows: &[RecurringWindow], now: Timestamp) -> Option<Finding> {
    let closed = windows.iter().find(|window| window.open_until(now).is_none())?;
    let message = format!("the window ({closed}) is closed; it opens {}", closed.next_in_words(now));
    Some(Finding::block(Code::WindowClosed, message))
}

/// For several rollouts in a row, which may each fit where all do not.
pub fn review_whole(now: Timestamp, until: Timestamp, needed: Option<SignedDuration>) -> Option<Finding> {
    review(now, until, 0, 1, None).or_else(|| {
        let left = until.duration_since(now);
        let [needed, left] = [needed.filter(|needed| *needed > left)?, left].map(text::duration);
        let message =
            format!("this takes about {needed} and the window has {left} left; a greater --width may fit");
        Some(Finding::note(Code::WindowShort, message))
    })
}

pub fn review(
    now: Timestamp,
    until: Timestamp,
    units: usize,
    width: usize,
    pace: Option<SignedDuration>,
) -> Option<Finding> {
    let left = until.duration_since(now);
    if !left.is_positive() {
        let message = format!("the window ended {} ago; give a later --until", text::duration(-left));
        return Some(Finding::block(Code::WindowClosed, message));
    }
    let pace = pace?;
    let needed = estimate(units, width, pace);
    let fitting = (width..=units).find(|wider| estimate(units, *wider, pace) <= left);
    let way_out =
        fitting.map_or("no width would fit".to_owned(), |wider| format!("--width {wider} would fit"));
    let (needed_text, left_text) = (text::duration(needed), text::duration(left));
    let message = format!("this takes about {needed_text} and the window has {left_text} left; {way_out}");
    (needed > left).then(|| Finding::note(Code::WindowShort, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::fixtures::at;

    #[test]
    fn a_short_window_names_the_width_that_would_fit() {
        let minute = Some(SignedDuration::from_mins(1));
        let message = |until| review(at(0), at(until), 59, 6, minute).map(|finding| finding.message);
        assert_eq!(message(600), None);
        assert_eq!(
            message(300).unwrap(),
            "this takes about 10m and the window has 5m left; --width 12 would fit"
        );
        assert!(message(30).unwrap().ends_with("no width would fit"));
    }
}
