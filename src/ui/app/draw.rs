//! Draws one frame: the header, the screen or pane in front, any flash message, and the key hints.

use ratatui::{Frame, layout::Rect};

use super::App;
use crate::{
    engine::Screen,
    ui::{
        ascii,
        canvas::{Canvas, cells, padded, take_bottom, take_top},
        display, header,
        modal::{self, Modal},
        panes::Pane,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
    },
};

const SMALLEST: (u16, u16) = (44, 12);

impl App {
    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let theme = self.appearance.theme.clone();
        let mut canvas = Canvas::new(frame.buffer_mut(), &theme);
        let fits = area.width >= SMALLEST.0 && area.height >= SMALLEST.1;
        if fits {
            self.draw_all(&mut canvas, area)
        } else {
            canvas.centred(
                area,
                &plain(format!("Window too small: rollgate needs {}×{}.", SMALLEST.0, SMALLEST.1)),
            )
        }
        let Canvas { hits, caret, .. } = canvas;
        self.hits = fits.then_some(hits);
        if let Some(caret) = caret {
            frame.set_cursor_position(caret);
        }
        if self.appearance.ascii {
            ascii::redraw(frame.buffer_mut());
        }
    }

    fn draw_all(&mut self, canvas: &mut Canvas, mut area: Rect) {
        let open = self.open_target().filter(|_| !matches!(self.pane, Some(Pane::Budgets(_))));
        let (top, data) = (padded(take_top(&mut area, 1)), self.shared.screen_data());
        match self.grid().filter(|_| self.pane.as_ref().is_none_or(|pane| !pane.concerns_a_cluster())) {
            Some(playbook) => playbook.draw_header(canvas, top, data),
            None => header::draw(canvas, top, data, open, &self.appearance),
        }
        let mut below_header = area;
        self.draw_summary_lines(canvas, &mut area);
        let last_line = padded(take_bottom(&mut area, 1));
        let advice =
            self.guide.as_ref().filter(|_| self.pane.is_none()).map(|guide| guide.advice(self.open_target()));
        let has_sentence = self.pane.is_none() && self.shared.screen_data().is_live();
        let told = self.rollout.as_ref().and_then(|screen| screen.rollout()).filter(|_| has_sentence);
        let remark = self
            .flash
            .as_ref()
            .map(|flash| flash.text(told))
            .or(advice)
            .map(|remark| remark.wrap(last_line.width.into()))
            .unwrap_or_default();
        canvas.lines(padded(take_bottom(&mut area, cells(remark.len().min(3)))), &remark);
        self.draw_front(canvas, area);
        if below_header.height >= 30 {
            // There is room for a dialog to leave the guide readable.
            below_header.height = area.bottom() - below_header.y;
        }
        let data = self.shared.screen_data();
        match &mut self.modal {
            None => self.draw_hints(canvas, last_line),
            Some(Modal::Prompt(prompt)) => prompt.draw(canvas, last_line),
            Some(Modal::Question(question)) => question.draw(canvas, below_header, data, &self.appearance),
            Some(Modal::Write(dialog)) => dialog.draw(canvas, below_header, data, &self.appearance),
            Some(Modal::Picker(picker)) => {
                picker.draw(canvas, area);
                canvas
                    .line(last_line, &modal::hints([("↑↓", "move"), ("enter", "choose"), ("esc", "cancel")]));
            }
        }
    }

    fn draw_front(&mut self, canvas: &mut Canvas, area: Rect) {
        let data = self.shared.screen_data();
        let nothing = match &data.view.screen {
            Screen::Unavailable(cause) if data.matches_focus => {
                styled(Role::Warning, "! ").then(display::prose(cause))
            }
            _ if data.is_live()
                && let Some(unreadable) = data.unreadable() =>
            {
                styled(Role::Warning, "? Unknown: no rollout is in sight. ").then(unreadable)
            }
            _ if data.is_live() => plain(format!("No rollout in {}. ", data.session.scope()))
                .then(StyledText::highlight_keys("`:ns` looks elsewhere.")),
            _ => muted(data.loading()),
        };
        match (&mut self.pane, &mut self.rollout) {
            (Some(pane), screen) => pane.draw(canvas, area, data, screen.as_ref()),
            (None, Some(screen)) if screen.shown.is_some() => screen.draw(canvas, area, data),
            (None, Some(_)) => {
                let inside = canvas.panel(area, "", StyledText::default());
                canvas.centred(padded(inside), &nothing);
            }
            (None, None) if let (Some(playbook), None) = (&mut self.playbook, &self.release) => {
                playbook.draw(canvas, area, data)
            }
            (None, None) => {
                let driven: Vec<_> = data.running().map(|operation| &operation.target).collect();
                let title = if self.release.is_some() { "Workloads, in order" } else { "Rollouts" };
                self.overview.draw(canvas, area, title, &self.summaries, &driven, &nothing);
            }
        }
    }
}
