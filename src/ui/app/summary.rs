//! The lines under the header: stages or totals, then the situation and what to do next.

use ratatui::layout::Rect;

use super::App;
use crate::{
    rollout::Phase,
    ui::{
        canvas::{Canvas, cells, padded, take_top},
        header, overview,
        panes::Pane,
        rollout::{RolloutScreen, status_line},
        styled_text::{StyledText, muted},
        theme::Role,
    },
};

impl App {
    /// Takes its lines off the top of `area`.
    pub(super) fn draw_summary_lines(&self, canvas: &mut Canvas, area: &mut Rect) {
        let figures = padded(take_top(area, 1));
        self.draw_figures(canvas, figures);
        let has_data = match (&self.pane, &self.rollout) {
            (Some(Pane::Budgets(_)), _) => true,
            (_, Some(screen)) => screen.rollout().is_some(),
            (_, None) => !self.summaries.is_empty(),
        };
        let is_of_one_cluster = self.grid().is_none() || matches!(self.pane, Some(Pane::Budgets(_)));
        let (situation, advice) =
            match header::staleness(self.shared.screen_data(), has_data).filter(|_| is_of_one_cluster) {
                Some(stale) => (stale, StyledText::default()),
                None if self.pane.as_ref().is_some_and(|pane| !pane.concerns_a_rollout()) => return,
                None => self.sentence(),
            };
        // A failure's message does not keep changing, so a third line will not make the layout jump.
        let phase = self.rollout.as_ref().and_then(|screen| Some(screen.rollout()?.phase));
        let stuck = (matches!(phase, Some(Phase::Failed | Phase::Blocked)) || self.grid().is_some())
            && area.height > 18;
        let lines = flow(situation, advice, figures.width.into(), 2 + usize::from(stuck));
        canvas.lines(padded(take_top(area, cells(lines.len().max(2)))), &lines);
    }

    fn draw_figures(&self, canvas: &mut Canvas, line: Rect) {
        match (&self.pane, self.rollout.as_ref().map(RolloutScreen::rollout)) {
            (Some(Pane::Budgets(_)), _) => canvas.line(
                line,
                &StyledText::highlight_keys(
                    "Those that would block a drain come first. `:ns` changes the scope.",
                ),
            ),
            (_, Some(Some(rollout))) => {
                status_line::draw_stages(canvas, line, rollout, self.shared.screen_data())
            }
            (_, None) if let Some(playbook) = self.grid() => {
                canvas.line(line, &playbook.tally(&self.shared.board))
            }
            (_, None) if !self.summaries.is_empty() => {
                canvas.line(line, &overview::tally(&self.summaries, line.width.into()))
            }
            _ => {}
        }
    }

    /// The situation, and the advice.
    fn sentence(&self) -> (StyledText, StyledText) {
        let data = self.shared.screen_data();
        match self.rollout.as_ref().map(RolloutScreen::rollout) {
            // The panel below says why there is nothing.
            Some(None) => Default::default(),
            None if let Some(playbook) = self.grid() => playbook.sentence(data),
            None if self.summaries.is_empty() => Default::default(),
            _ if !data.is_live() => (muted(data.loading()), StyledText::default()),
            Some(Some(rollout)) => status_line::sentence(rollout, data),
            None if let Some(release) = &self.release => release.sentence(),
            None => self.overview_sentence().unwrap_or_default(),
        }
    }

    fn overview_sentence(&self) -> Option<(StyledText, StyledText)> {
        let summary = self.overview.selected(&self.summaries)?;
        // A narrow table has no column for the namespace.
        let name = if summary.target.key.namespace.is_empty() || !self.shared.session.namespace.is_empty() {
            overview::name(&summary.target).to_owned()
        } else {
            summary.target.key.to_string()
        };
        let role = if summary.phase == Phase::Failed { Role::Danger } else { Role::Text };
        Some((
            muted(format!("{name}: ")).and(role, overview::situation(summary)),
            StyledText::highlight_keys("`enter` opens it."),
        ))
    }
}

/// Wraps a situation and its advice into `most` lines. The advice is never the part that is cut.
fn flow(situation: StyledText, advice: StyledText, width: usize, most: usize) -> Vec<StyledText> {
    let together = |room| StyledText::joined([situation.clone().cut(room), advice.clone()], " ").wrap(width);
    let apart = [situation.wrap(width), advice.wrap(width)].concat();
    if situation.width() + advice.width() >= width && apart.len() <= most && !advice.is_empty() {
        return apart;
    }
    let mut rooms = (0..=width * most).rev().step_by(4);
    rooms
        .find_map(|room| Some(together(room)).filter(|lines| lines.len() <= most))
        .unwrap_or_else(|| vec![advice.clone()])
}
