//! What stands under the header: a line of figures, and the sentence.

use ratatui::layout::Rect;

use super::App;
use crate::{
    rollout::Phase,
    ui::{
        canvas::{Canvas, cells, padded, take_top},
        header, overview,
        panes::Pane,
        phrase::{Phrase, muted},
        rollout::{RolloutScreen, story},
        theme::Role,
    },
};

impl App {
    /// Takes its lines off the top of `area`.
    pub(super) fn draw_lead(&self, canvas: &mut Canvas, area: &mut Rect) {
        let figures = padded(take_top(area, 1));
        self.draw_figures(canvas, figures);
        let has_data = match (&self.pane, &self.rollout) {
            (Some(Pane::Budgets(_)), _) => true,
            (_, Some(screen)) => screen.rollout().is_some(),
            (_, None) => !self.summaries.is_empty(),
        };
        let (situation, advice) = match header::staleness(self.world.scene(), has_data) {
            Some(stale) => (stale, Phrase::default()),
            None if self.pane.as_ref().is_some_and(|pane| !pane.concerns_a_rollout()) => return,
            None => self.sentence(),
        };
        // A failure's words hold still, and are worth a third line.
        let phase = self.rollout.as_ref().and_then(|screen| Some(screen.rollout()?.phase));
        let stuck = matches!(phase, Some(Phase::Failed | Phase::Blocked)) && area.height > 18;
        let lines = flow(situation, advice, figures.width.into(), 2 + usize::from(stuck));
        canvas.lines(padded(take_top(area, cells(lines.len().max(2)))), &lines);
    }

    fn draw_figures(&self, canvas: &mut Canvas, line: Rect) {
        match (&self.pane, self.rollout.as_ref().map(RolloutScreen::rollout)) {
            (Some(Pane::Budgets(_)), _) => canvas.line(
                line,
                &Phrase::keyed("Those that would block a drain come first. `:ns` changes the scope."),
            ),
            (_, Some(Some(rollout))) => story::draw_stages(canvas, line, rollout, self.world.scene()),
            (_, None) if !self.summaries.is_empty() => {
                canvas.line(line, &overview::tally(&self.summaries, line.width.into()))
            }
            _ => {}
        }
    }

    /// The situation, and the advice.
    fn sentence(&self) -> (Phrase, Phrase) {
        let scene = self.world.scene();
        match self.rollout.as_ref().map(RolloutScreen::rollout) {
            // The panel below says why there is nothing.
            Some(None) => Default::default(),
            None if self.summaries.is_empty() => Default::default(),
            _ if !scene.is_live() => (muted(scene.loading()), Phrase::default()),
            Some(Some(rollout)) => story::sentence(rollout, scene),
            None => self.overview_sentence().unwrap_or_default(),
        }
    }

    fn overview_sentence(&self) -> Option<(Phrase, Phrase)> {
        let summary = self.overview.selected(&self.summaries)?;
        // A narrow table has no column that tells namesakes apart.
        let name = if summary.target.key.namespace.is_empty() || !self.world.session.namespace.is_empty() {
            overview::name(&summary.target).to_owned()
        } else {
            summary.target.key.to_string()
        };
        let role = if summary.phase == Phase::Failed { Role::Danger } else { Role::Text };
        Some((
            muted(format!("{name}: ")).and(role, overview::situation(summary)),
            Phrase::keyed("`enter` opens it."),
        ))
    }
}

/// Wraps a situation and its advice into `most` lines. The advice is never the part that is cut.
fn flow(situation: Phrase, advice: Phrase, width: usize, most: usize) -> Vec<Phrase> {
    let together = |room| Phrase::joined([situation.clone().cut(room), advice.clone()], " ").wrap(width);
    let apart = [situation.wrap(width), advice.wrap(width)].concat();
    if situation.width() + advice.width() >= width && apart.len() <= most && !advice.is_empty() {
        return apart;
    }
    let mut rooms = (0..=width * most).rev().step_by(4);
    rooms
        .find_map(|room| Some(together(room)).filter(|lines| lines.len() <= most))
        .unwrap_or_else(|| vec![advice.clone()])
}
