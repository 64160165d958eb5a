//! What this console's operations have done and printed, beside the cluster's events.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::{
    display,
    styled_text::{StyledText, plain, styled},
    theme::Role,
};
use crate::{
    engine::{Alert, Notice, NoticeKind},
    rollout::{Rollout, Target},
};

pub const NOTHING: &str = "This console's writes and the cluster's events will appear here.";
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

    /// The latest steps and events of one rollout, oldest first.
    pub fn latest(&self, rollout: &Rollout, most: usize) -> Vec<(Timestamp, StyledText)> {
        let steps = self.steps.iter().rev().filter(|notice| notice.target == rollout.target).take(most);
        // A failure is also announced to the cluster, and comes back as an event.
        let failures = steps.clone().filter(|notice| notice.kind == NoticeKind::Alert(Alert::UnitFailed));
        let failures: Vec<_> = failures.map(|notice| notice.text.as_str()).collect();
        let events =
            rollout.events.iter().filter(|event| !failures.iter().any(|told| event.message.ends_with(told)));
        let events = events.take(most).map(|event| (event.at, display::event(event)));
        let steps = steps.map(|notice| (notice.at, describe(notice)));
        let mut all: Vec<_> = steps.chain(events).collect();
        all.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        all.truncate(most);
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
