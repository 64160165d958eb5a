//! The plan, in words: what happens, to which units, what to know first, and by which calls.

use std::ops::Range;

use super::{DialogFocus, State, WriteDialog};
use crate::{
    kinds::Verb,
    model::text,
    plan::Proposal,
    rollout::{Code, Difference, Finding, Severity, Trial},
    ui::{
        display,
        page::Page,
        rollout::evidence,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
    },
};

/// Picks are always named in full. An approval's units are named for this many lines, then counted.
const NAMED_LINES: usize = 2;

impl WriteDialog {
    /// Returns the lines of the finding that has the focus.
    pub(super) fn write_plan(&self, page: &mut Page, data: ScreenData) -> Option<Range<usize>> {
        let proposal = match (&self.state, &self.proposal) {
            (State::Failed(cause), _) => {
                page.hanging(strong(Role::Danger, "✗ "), display::prose(cause));
                return None;
            }
            (_, None) => {
                page.text(muted("Working out the plan…"));
                return None;
            }
            (_, Some(proposal)) => proposal,
        };
        write_evidence(page, proposal);
        let estimate = proposal.estimate.map(|span| format!(" About {}.", text::duration(span)));
        let (idle, findings): (Vec<_>, Vec<_>) =
            proposal.findings.iter().partition(|finding| finding.code == Code::NothingToDo);
        page.text(match idle.first() {
            Some(why) => display::prose(&why.message),
            None => strong(Role::Text, &proposal.summary).muted(estimate.unwrap_or_default()),
        });
        if let Some(running) = data.operation(&proposal.target) {
            let joins = (running.verb, proposal.verb) == (Verb::Replace, Verb::Replace)
                && self.form.draft().is_ok_and(|draft| draft.request.options.joins(&running.options));
            let effect = if joins { "joins the queue of" } else { "takes the place of" };
            page.text(styled(Role::Busy, format!("This {effect} your running {}.", running.verb)));
        }
        let (blocks, others): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.severity == Severity::Block);
        for block in blocks {
            page.gap();
            page.finding(block);
            page.gap();
        }
        // What is acted on stays in view, however many findings follow.
        write_units(page, proposal);
        self.write_steps(page);
        page.fact("Change", plain(proposal.headline.clone().unwrap_or_default()));
        page.gap();
        let mut focused = None;
        for finding in others {
            let start = page.lines.len();
            self.write_finding(page, finding);
            if self.focus == DialogFocus::Tick(finding.code) {
                focused.get_or_insert(start..page.lines.len());
            }
        }
        page.gap();
        write_difference(page, proposal);
        for (at, line) in Trial::in_words(&proposal.trials).into_iter().enumerate() {
            page.item(if at == 0 { "Queries" } else { "" }, plain(line));
        }
        write_calls(page, proposal);
        self.write_diffs(page);
        while page.lines.last().is_some_and(StyledText::is_empty) {
            page.lines.pop();
        }
        focused
    }

    fn write_finding(&self, page: &mut Page, finding: &Finding) {
        if finding.severity != Severity::Confirm {
            return page.finding(finding);
        }
        let tick = if self.accepted.contains(&finding.code) {
            strong(Role::Good, "[✓] ")
        } else {
            strong(Role::Warning, "[ ] ")
        };
        let cursor =
            strong(Role::Accent, if self.focus == DialogFocus::Tick(finding.code) { "▸ " } else { "  " });
        page.hanging(
            cursor.then(tick),
            display::prose(&finding.message).muted(format!("  {}", finding.code)),
        );
    }
}

/// The signals that need a look come as rows. The built-in ones that do not share a line, to leave room for the plan.
fn write_evidence(page: &mut Page, proposal: &Proposal) {
    let (mut notable, quiet): (Vec<_>, Vec<_>) =
        proposal.signals.iter().partition(|signal| evidence::is_notable(signal));
    notable.sort_by_key(|signal| signal.reading.verdict);
    if !notable.is_empty() {
        page.lines.extend(evidence::rows(notable.iter().copied(), page.width));
    }
    if !quiet.is_empty() {
        page.text(evidence::in_brief(&quiet));
    }
    page.gap();
}

fn write_units(page: &mut Page, proposal: &Proposal) {
    let units = &proposal.units;
    let noun = display::titled(proposal.target.kind.noun);
    let label = if units.len() == 1 { noun } else { format!("{noun}s") };
    let naming = |named: usize| {
        let rest =
            if named < units.len() { format!(" and {} more", units.len() - named) } else { String::new() };
        plain(units[..named].join(", ")).muted(rest)
    };
    let named = match proposal.verb {
        Verb::Replace | Verb::Drain | Verb::Uncordon => units.len(),
        _ => {
            let fits = |named: &usize| naming(*named).wrap(page.fact_width()).len() <= NAMED_LINES;
            (1..=units.len()).take_while(fits).last().unwrap_or(units.len().min(1))
        }
    };
    page.fact(&label, naming(named));
}

fn write_difference(page: &mut Page, proposal: &Proposal) {
    let Difference::Lines(lines) = &proposal.difference else { return };
    for (at, line) in lines.iter().enumerate() {
        page.fact(if at == 0 { "Diff" } else { "" }, display::diff_line(line));
    }
    page.gap();
}

fn write_calls(page: &mut Page, proposal: &Proposal) {
    for (at, call) in proposal.calls.iter().enumerate() {
        page.item(if at == 0 { "API calls" } else { "" }, plain(call));
    }
}
