//! Takes a newcomer through the demo: a first approval, a first hand-picked Machine and a first abort.

use super::{
    styled_text::{StyledText, muted, strong},
    theme::Role,
};
use crate::{
    engine::View,
    kinds::Verb,
    rollout::{Summary, Target},
};

struct Lesson {
    /// The name of one of the demo's rollouts.
    rollout: &'static str,
    verb: Verb,
    invitation: &'static str,
    /// Keys are in backticks.
    steps: &'static str,
    afterwards: &'static str,
}

const LESSONS: [Lesson; 3] = [
    Lesson {
        rollout: "node-agent",
        verb: Verb::Approve,
        invitation: "A canary waits for you. Select `node-agent` and press `enter`.",
        steps: "One node is new; the rest wait. Press `a`, read the plan, then `y`.",
        afterwards: "Watch the map fill. `p` holds; `esc` goes back while it runs.",
    },
    Lesson {
        rollout: "search",
        verb: Verb::Replace,
        invitation: "Now pick a Machine by hand: select `search` and press `enter`.",
        steps: "Mark a Machine with `space`, read the what-if, then press `x`.",
        afterwards: "Its node drains, and a new Machine takes its place. `esc` goes back.",
    },
    Lesson {
        rollout: "log-shipper",
        verb: Verb::Abort,
        invitation: "Last, undo a bad image: select `log-shipper` and press `enter`.",
        steps: "One node is hurt, and `l` shows why. Press `U` to abort, then `y`.",
        afterwards: "The old template and the old settings come back. `esc` goes back.",
    },
];

#[derive(Debug, Default)]
pub struct Guide {
    learned: [bool; LESSONS.len()],
    running: [bool; LESSONS.len()],
    /// The lesson whose rollout the overview's cursor has been put on.
    pointed: Option<usize>,
}

impl Guide {
    pub fn observe(&mut self, view: &View) {
        for (at, lesson) in LESSONS.iter().enumerate() {
            let own = || view.operations.iter().filter(|operation| operation.verb == lesson.verb);
            self.learned[at] |= own().next().is_some();
            self.running[at] = own().any(|operation| operation.outcome.is_none());
        }
    }

    /// The row to put the cursor on, once for each lesson.
    pub fn point<'s>(&mut self, rows: &'s [Summary]) -> Option<&'s Target> {
        let next = self.learned.iter().position(|learned| !learned).filter(|at| self.pointed != Some(*at))?;
        let row = rows.iter().find(|row| row.target.key.name == LESSONS[next].rollout)?;
        self.pointed = Some(next);
        Some(&row.target)
    }

    pub fn advice(&self, open: Option<&Target>) -> StyledText {
        let here = LESSONS.iter().position(|lesson| open.is_some_and(|open| open.key.name == lesson.rollout));
        let (at, text) = match (here, self.learned.iter().position(|learned| !learned)) {
            (Some(at), _) if self.running[at] => (at, LESSONS[at].afterwards),
            (Some(at), _) if self.learned[at] => (at, "That is done. `esc` goes back to the tour."),
            (Some(at), _) => (at, LESSONS[at].steps),
            (None, Some(at)) if open.is_none() => (at, LESSONS[at].invitation),
            (None, Some(at)) => (at, "Look around. `esc` goes back to the tour, and `:guide` ends it."),
            (None, None) => (
                LESSONS.len() - 1,
                "That is the tour. `F` says what would stop a node upgrade; `?` lists keys.",
            ),
        };
        strong(Role::Mark, "Guide")
            .then(muted(format!(" {}/{}  ", at + 1, LESSONS.len())))
            .then(StyledText::highlight_keys(text))
    }
}
