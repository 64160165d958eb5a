//! Draws the write dialog. The cluster, the fields and the confirmation stay put while the plan scrolls.

use ratatui::layout::Rect;

use super::{DialogFocus, State, WORD, WriteDialog, form::FieldInput, grid};
use crate::{
    kinds::Verb,
    model::text,
    ui::{
        appearance::Appearance,
        canvas::{Canvas, cells, padded, take_bottom, take_left, take_top},
        display, header,
        modal::{centre, hints},
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
    },
};

const WIDEST: usize = 104;
/// Two edges, the cluster, the confirmation, and a rule for each.
const CHROME: usize = 6;

impl WriteDialog {
    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect, data: ScreenData, appearance: &Appearance) {
        let width = WIDEST.min(usize::from(body.width).saturating_sub(2));
        let mut page = Page::new(width.saturating_sub(4));
        let focused = self.write_plan(&mut page, data);
        let grid = grid::rows(&self.form, page.width);
        // On a small screen the plan has the room, until a field has the focus.
        let is_typing = matches!(self.focus, DialogFocus::Entry(_)) || body.height >= 28;
        let form_height = grid.len().min(usize::from(body.height) / if is_typing { 3 } else { 7 });
        let height = page.lines.len() + CHROME + form_height + usize::from(form_height > 0);
        // It only grows, so that a field stays where it is while the plan changes under the typing.
        self.tallest = self.tallest.max(height);
        let area = centre(body, width, self.tallest);
        canvas.overlay(body, area);

        let grave =
            self.form.verb == Verb::Abort || self.proposal.as_ref().is_some_and(|proposal| proposal.destroys);
        let role = if grave { Role::Danger } else { Role::Accent };
        let title =
            strong(role, format!("{} {}", display::titled(&self.form.verb.to_string()), self.form.target));
        let mut inside = canvas.frame(
            area,
            role,
            title,
            muted(if self.form.target.kind.name == crate::playbook::PROFILE.name {
                ""
            } else {
                self.form.target.key.namespace.as_str()
            }),
        );
        self.draw_confirmation(canvas, padded(take_bottom(&mut inside, 1)));
        let rule = |canvas: &mut Canvas, row, left, right| canvas.divider_in(role, row, left, right);
        rule(canvas, take_bottom(&mut inside, 1), self.field_help(), StyledText::default());
        let form = take_bottom(&mut inside, cells(form_height));
        let focus = if let DialogFocus::Entry(at) = self.focus { Some(at) } else { None };
        grid::draw(canvas, padded(form), &self.form, &grid, focus);
        let below = if form_height > 0 { take_bottom(&mut inside, 1) } else { Rect::default() };
        let line = padded(take_top(&mut inside, 1));
        if self.proposal.is_some() || self.state != State::Planning {
            header::draw_cluster(canvas, line, self.clusters().as_ref().unwrap_or(data.session), appearance);
        }
        let more = muted(if page.lines.len() >= inside.height.into() { "↑↓ scroll" } else { "" });
        rule(canvas, take_top(&mut inside, 1), StyledText::default(), more);
        rule(canvas, below, StyledText::default(), StyledText::default());
        if let Some(lines) = focused.filter(|_| std::mem::take(&mut self.reveal)) {
            self.scroll.reveal(lines, inside.height.into());
        }
        self.scroll.draw(canvas, inside, &page.lines);
        self.seen = self.state == State::Ready && inside.height > 0;
    }

    fn field_help(&self) -> StyledText {
        let DialogFocus::Entry(at) = self.focus else { return StyledText::default() };
        self.form.entries.get(at).map(|(form_field, _)| muted(form_field.help())).unwrap_or_default()
    }

    fn draw_confirmation(&self, canvas: &mut Canvas, mut line: Rect) {
        let fields = (!self.form.entries.is_empty()).then_some(("tab", "fields"));
        let toggling = matches!(self.focus, DialogFocus::Entry(at) if matches!(self.form.entries[at].1, FieldInput::Toggle(_)));
        let unticked = self.ticks().iter().filter(|code| !self.accepted.contains(code)).count();
        let (status, keys) = match (&self.state, self.focus) {
            (State::Sending, _) => return canvas.line(line, &styled(Role::Busy, "◐ Starting…")),
            (_, DialogFocus::Entry(_)) => {
                let keys = toggling
                    .then_some(("space", "toggle"))
                    .into_iter()
                    .chain([("tab", "next"), ("enter", "done")]);
                (styled(Role::Busy, if self.is_waiting() { "◐ planning" } else { "" }), keys.collect())
            }
            (State::Planning, _) => (styled(Role::Busy, "◐ planning"), Vec::from_iter(fields)),
            (State::Failed(_), _) => (
                strong(Role::Danger, "✗ Nothing was changed"),
                [("r", "try again")].into_iter().chain(fields).collect(),
            ),
            _ if self.is_blocked() => (strong(Role::Danger, "✗ Refused"), Vec::from_iter(fields)),
            _ if self.ready().is_some_and(|proposal| !proposal.has_work()) => {
                (muted("Nothing to do"), Vec::from_iter(fields))
            }
            (_, DialogFocus::Tick(_)) => {
                let status = if unticked > 0 {
                    format!("! {} to accept", text::count(unticked, "risk"))
                } else {
                    String::new()
                };
                (styled(Role::Warning, status), vec![("space", "tick"), ("tab", "next")])
            }
            _ if unticked > 0 => (
                styled(Role::Warning, format!("! {} to accept", text::count(unticked, "risk"))),
                vec![("tab", "go to it")],
            ),
            _ if self.wants_word() => {
                canvas.line_right(&mut line, &hints(fields.into_iter().chain([("esc", "cancel")])));
                let ask = plain("Type ")
                    .strong(Role::Danger, WORD)
                    .plain(", then ")
                    .strong(Role::Accent, "enter")
                    .plain(": ");
                canvas.line(take_left(&mut line, cells(ask.width())), &ask);
                let place = take_left(&mut line, 12);
                canvas.input_box(place);
                return self.word.draw(canvas, place, "", true);
            }
            _ => (StyledText::default(), [("y", "confirm")].into_iter().chain(fields).collect()),
        };
        canvas.line_right(&mut line, &status);
        canvas.line(line, &hints(keys.into_iter().chain([("esc", "cancel")])));
    }
}
