//! Lays the rollout's screen out: cards beside the table when it is wide, and above it when it is not.

use ratatui::layout::Rect;

use super::{RolloutScreen, budgets, canary, cards, evidence, extras, rows::Rows, status_line, traffic};
use crate::{
    engine::RolloutView,
    model::text,
    rollout::Rollout,
    ui::{
        activity,
        canvas::{Canvas, cells, padded, take_bottom, take_right, take_top},
        display,
        keys::KeyAction,
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, strong},
        theme::Role,
        widgets::Card,
    },
};

const WIDE: u16 = 112;
/// The band of cards above a narrow table.
const BAND: u16 = 8;

impl RolloutScreen {
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, data: ScreenData) {
        let Some(shown) = self.shown.clone() else { return };
        if area.width >= WIDE && area.height >= 16 {
            self.draw_wide(canvas, area, &shown, data);
        } else {
            self.draw_narrow(canvas, area, &shown, data);
        }
    }

    fn side_cards(
        &self,
        shown: &RolloutView,
        what_if: Option<Card>,
        data: ScreenData,
        area: Rect,
    ) -> Vec<Card> {
        let rollout = &shown.rollout;
        let width = Card::room(area);
        let generations = cards::generations(rollout, width);
        let cards = [
            Some(canary::card(rollout, data.clock, width, false)),
            Some(what_if.unwrap_or_else(|| budgets::card(rollout, width, false))),
            data.operation(&self.target).map(|operation| cards::operation(operation, data, width)),
            (!generations.is_empty()).then(|| Card::new("Generations", StyledText::default(), generations)),
            cards::findings(rollout, data, width),
            traffic::card(&shown.traffic, width),
        ];
        let mut cards: Vec<_> = cards.into_iter().flatten().collect();
        // The selected unit has a pane of its own, so it gets only the room that the others leave.
        let used: usize = cards.iter().map(|card| card.lines.len() + 1).sum();
        if let (Some(unit), left @ 2..) = (self.selected(), usize::from(area.height).saturating_sub(used + 2))
        {
            let mut card = cards::selected(rollout, unit, data, width);
            card.lines.truncate(left);
            cards.push(card);
        }
        cards
    }

    fn what_if(&self, shown: &RolloutView, width: usize, brief: bool) -> Option<Card> {
        let marked = self.marks.names().len();
        (marked > 0).then(|| budgets::what_if_card(marked, shown.what_if.as_deref(), width, brief))
    }

    fn draw_wide(&mut self, canvas: &mut Canvas, mut area: Rect, shown: &RolloutView, data: ScreenData) {
        let rollout = &shown.rollout;
        let side_width = (area.width * 3 / 10).clamp(38, 56);
        let side = take_right(&mut area, side_width);
        let map_width = area.width.saturating_sub(4);
        let most = area.height * 2 / 5;
        evidence::draw_panel(canvas, &mut area, &rollout.evidence.signals, most);
        let height = area.height;
        let map = self.map.height(map_width, (height / 5).max(3));
        // A short table leaves its room to the activity, or to a what-if that is too long for the side.
        let spare = height.saturating_sub(map + cells(self.units.row_count().max(rollout.units.len())) + 5);
        let below =
            take_bottom(&mut area, if height >= 22 { spare.clamp(height / 5, height * 3 / 5) } else { 0 });
        let mut what_if = self.what_if(shown, Card::room(side), false);
        match what_if.take_if(|card| card.lines.len() > 8 && below.height > 10) {
            Some(_) => {
                Card::stack(canvas, below, Vec::from_iter(self.what_if(shown, Card::room(below), false)))
            }
            None => draw_activity(canvas, below, rollout, data),
        }
        Card::stack(canvas, side, self.side_cards(shown, what_if, data, side));
        let mut inside = canvas.panel(area, &title(rollout), self.map.legend());
        if map > 0 {
            self.draw_map(canvas, padded(take_top(&mut inside, map)), rollout);
            canvas.divider(take_top(&mut inside, 1), self.units.caption(rollout), self.marked());
        }
        self.draw_table(canvas, inside, rollout, data);
    }

    fn draw_narrow(&mut self, canvas: &mut Canvas, mut area: Rect, shown: &RolloutView, data: ScreenData) {
        let rollout = &shown.rollout;
        let has_activity = area.height >= 26;
        if has_activity {
            let height = area.height / 5;
            draw_activity(canvas, take_bottom(&mut area, height), rollout, data);
        }
        if area.height >= BAND + 5 {
            let mut band = take_top(&mut area, BAND);
            let right = take_right(&mut band, (area.width / 2).min(44));
            let width = Card::room(right);
            // A short what-if takes the budget's place, and a long one the map's.
            let mut forms = [false, true].into_iter().filter_map(|brief| self.what_if(shown, width, brief));
            let short = forms.find(|card| card.lines.len() <= 2);
            let long = self.what_if(shown, Card::room(band), true).filter(|_| short.is_none());
            let budget = short.unwrap_or_else(|| budgets::card(rollout, width, true));
            Card::stack(canvas, right, vec![canary::card(rollout, data.clock, width, true), budget]);
            match long {
                Some(card) => Card::stack(canvas, band, vec![card]),
                None => self.draw_summary(canvas, band, rollout),
            }
        }
        let most = (area.height / 2).min(area.height.saturating_sub(5));
        evidence::draw_panel(canvas, &mut area, &rollout.evidence.signals, most);
        let title = strong(Role::Accent, title(rollout)).plain("  ").then(self.map.legend());
        let caption = self.units.caption(rollout);
        let title = if caption.is_empty() { title } else { caption };
        let inside = canvas.frame(area, Role::Border, title, self.marked());
        self.draw_table(canvas, inside, rollout, data);
        let edge = padded(take_bottom(&mut area, 1));
        if let Some((note, pane)) = footnote(rollout, data, has_activity) {
            let more = display::more(pane);
            let room = usize::from(edge.width).saturating_sub(2);
            let kept = if note.width() <= room { room } else { room.saturating_sub(more.width() + 3) };
            canvas.caption(edge, note.cut(kept), more);
        }
    }

    fn draw_summary(&self, canvas: &mut Canvas, area: Rect, rollout: &Rollout) {
        let mut inside = canvas.panel(area, "Map", StyledText::default());
        let generations = cards::generations(rollout, Card::room(area));
        let lines = cells(generations.len()).min(2);
        canvas.lines(padded(take_bottom(&mut inside, lines)), &generations);
        if self.map.height(padded(inside).width, inside.height) < inside.height {
            canvas.divider(
                take_bottom(&mut inside, 1),
                strong(Role::Accent, "Generations"),
                StyledText::default(),
            );
        }
        self.draw_map(canvas, padded(inside), rollout);
    }

    fn draw_map(&self, canvas: &mut Canvas, area: Rect, rollout: &Rollout) {
        self.map.draw(canvas, area, rollout, &self.marks, self.selected().map(|unit| unit.name.as_str()));
    }

    fn draw_table(&mut self, canvas: &mut Canvas, area: Rect, rollout: &Rollout, data: ScreenData) {
        let rows =
            Rows { rollout, marks: &self.marks, extras: extras(data, &self.target), clock: data.clock };
        self.units.draw(canvas, area, &rows);
    }

    fn marked(&self) -> StyledText {
        match self.marks.names().len() {
            0 => StyledText::default(),
            count => strong(Role::Mark, format!("◆ {count} marked")),
        }
    }

    /// The findings and the what-if, with nothing cut.
    pub fn write_what_if(&self, page: &mut Page, data: ScreenData) {
        let Some(shown) = &self.shown else { return };
        page.text(status_line::sentence(&shown.rollout, data).0);
        for wait in data.operation(&self.target).iter().flat_map(|operation| operation.waits.iter().skip(1)) {
            page.text(plain(wait));
        }
        page.heading(&format!("What if the marked {}s go together", shown.rollout.profile().noun));
        match (&shown.what_if, self.marks.is_empty()) {
            (_, true) => page.text(StyledText::highlight_keys(
                "Nothing is marked. Mark with `space`, or let `m` suggest a batch.",
            )),
            (None, false) => page.text(muted("Working it out…")),
            (Some(what_if), false) => {
                page.text(muted(text::names(self.marks.names())));
                budgets::write_what_if(page, what_if, false);
            }
        }
        page.heading("Findings about the rollout");
        let before = page.lines.len();
        cards::write_findings(page, &shown.rollout, data);
        if page.lines.len() == before {
            page.text(muted("None."));
        }
    }
}

fn title(rollout: &Rollout) -> String {
    format!("{}s", display::titled(rollout.profile().noun))
}

fn draw_activity(canvas: &mut Canvas, area: Rect, rollout: &Rollout, data: ScreenData) {
    let inside = padded(canvas.panel(area, "Activity", display::more(KeyAction::Events)));
    let latest = data.activity.latest(rollout, inside.height.into());
    let mut page = Page::new(inside.width.into());
    latest.iter().for_each(|(at, what)| page.dated(data.clock.stamp(*at), what.clone()));
    if page.lines.len() > inside.height.into() {
        // With no room to wrap, each keeps to a line.
        let line = |(at, what)| muted(data.clock.stamp(at)).plain("  ").then(what);
        page.lines = latest.into_iter().map(line).collect();
    }
    canvas.lines(inside, &page.lines);
    if page.lines.is_empty() {
        canvas.centred(inside, &muted(activity::NOTHING));
    }
}

/// On a small screen, the one line that stands for the cards and the activity that have no room,
/// and the pane that has the rest.
fn footnote(rollout: &Rollout, data: ScreenData, has_activity: bool) -> Option<(StyledText, KeyAction)> {
    let finding =
        rollout.findings.first().filter(|_| has_activity || data.operation(&rollout.target).is_none());
    if let Some(finding) = finding {
        return Some((
            display::severity(finding.severity).then(display::prose(&finding.message)),
            KeyAction::WhatIf,
        ));
    }
    let (at, what) = data.activity.latest(rollout, 1).pop().filter(|_| !has_activity)?;
    Some((muted(data.clock.stamp(at)).plain(" ").then(what), KeyAction::Events))
}
