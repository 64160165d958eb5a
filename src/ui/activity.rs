//! What this console's operations have done and printed, beside the cluster's events.

use std::{collections::VecDeque, sync::Arc};

use jiff::{SignedDuration, Timestamp};

use super::{
    display,
    styled_text::{StyledText, plain, styled},
    theme::Role,
};
use crate::{
    engine::{Alert, Notice, NoticeKind},
    model::Event,
    rollout::{Rollout, Target},
};

pub const NOTHING: &str = "This console's writes and the cluster's events will appear here.";
const WARNING_STAYS: SignedDuration = SignedDuration::from_mins(5);
const MAX_KEPT: usize = 1000;

/// Kept apart, so that a chatty command does not push the steps out.
#[derive(Debug, Default)]
pub struct Activity {
    steps: VecDeque<Notice>,
    output: VecDeque<Notice>,
}

impl Activity {
    pub fn note(&mut self, notice: Notice) {
        let log = if notice.kind == NoticeKind::Output { &mut self.output } else { &mut self.steps };
        if log.len() == MAX_KEPT {
            log.pop_front();
        }
        log.push_back(notice);
    }

    pub fn output<'a>(&'a self, target: &'a Target) -> impl DoubleEndedIterator<Item = &'a Notice> {
        self.output.iter().filter(move |notice| notice.target == *target)
    }

    /// The latest steps and events of one rollout, oldest first. Recent warnings have first claim on half the room.
    pub fn latest(&self, rollout: &Rollout, most: usize) -> Vec<(Timestamp, StyledText)> {
        let steps = self.steps.iter().rev().filter(|notice| notice.target == rollout.target).take(most);
        // A failure is also announced to the cluster, and comes back as an event.
        let failures = steps.clone().filter(|notice| notice.kind == NoticeKind::Alert(Alert::UnitFailed));
        let failures: Vec<_> = failures.map(|notice| notice.text.as_str()).collect();
        let events =
            rollout.events.iter().filter(|event| !failures.iter().any(|told| event.message.ends_with(told)));
        // Each pod makes half a dozen routine events, which would push a warning out within seconds.
        let newest = rollout.events.first().map(|event| event.at).unwrap_or_default();
        let (warnings, routine): (Vec<_>, Vec<_>) =
            events.partition(|event| event.warning && newest.duration_since(event.at) < WARNING_STAYS);
        let told = |event: &Arc<Event>| (event.at, display::event(event));
        let mut all: Vec<_> = warnings.iter().copied().take(most.div_ceil(2)).map(told).collect();
        let steps = steps.map(|notice| (notice.at, describe(notice)));
        let mut others: Vec<_> = steps
            .chain(warnings.into_iter().skip(all.len()).chain(routine.into_iter().take(most)).map(told))
            .collect();
        others.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        all.extend(others.into_iter().take(most - all.len()));
        all.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        all.reverse();
        all
    }
}

pub fn describe(notice: &Notice) -> StyledText {
    let (role, symbol) = match notice.kind {
        NoticeKind::Step | NoticeKind::Output => return plain(&notice.text),
        NoticeKind::Wait | NoticeKind::Stopped | NoticeKind::Alert(Alert::Halted) => (Role::Warning, "‖"),
        NoticeKind::Alert(Alert::ApprovalNeeded) => (Role::Warning, "▶"),
        NoticeKind::Alert(Alert::UnitFailed) => (Role::Danger, "✗"),
        NoticeKind::Alert(Alert::Finished) => (Role::Good, "✓"),
    };
    styled(role, format!("{symbol} ")).then(display::prose(&notice.text))
}
