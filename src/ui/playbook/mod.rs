//! A playbook's screen: its contexts and steps as a grid, with one sentence on what is happening.

mod details;
mod grid;
pub mod preflight;

use std::collections::VecDeque;

use ratatui::layout::Rect;

use super::{
    activity::Activity,
    canvas::{Canvas, cells, take_top},
    display,
    keys::KeyAction,
    page::Page,
    screen_data::ScreenData,
    styled_text::{StyledText, plain, strong, styled},
    theme::Role,
    widgets::{Card, Motion},
};
use crate::{
    conductor::Board,
    engine::Notice,
    kinds::Verb,
    model::text,
    plan::Options,
    playbook::{Outlook, Playbook, Reading, Standing, State},
    rollout::Target,
    write::HookKind,
};

const MAX_NOTICES: usize = 2000;

#[derive(Debug)]
pub struct PlaybookScreen {
    pub playbook: Playbook,
    pub target: Target,
    /// The selected leg. Until the operator moves it, it is the one that the sentence is about.
    cursor: Option<usize>,
    /// The first line and the first step in view.
    corner: (usize, usize),
    /// Each with the index of its context.
    notices: VecDeque<(usize, Notice)>,
    /// The step that was last opened, with its own options.
    pub opened: Option<(Target, Options)>,
}

pub fn indicator(reading: &Reading) -> (Role, &'static str, &'static str) {
    match (reading.standing, reading.state()) {
        (Standing::Loading, _) => (Role::Muted, "◌", "loading"),
        (Standing::Unfit, _) => (Role::Danger, "!", "unfit"),
        (Standing::Contested, State::Pending) => (Role::Warning, "‖", "pending"),
        (_, State::Failed) => (Role::Danger, "✗", "failed"),
        (_, State::Unreachable) => (Role::Danger, "?", "unreachable"),
        (_, State::AwaitingApproval) => (Role::Warning, "▶", "awaiting approval"),
        (_, State::UnderWay) => (Role::Busy, "◐", "under way"),
        (_, State::Pending) => (Role::Muted, "○", "pending"),
        (_, State::Done) => (Role::Good, "✓", "done"),
    }
}

impl PlaybookScreen {
    pub fn new(playbook: Playbook) -> Self {
        Self {
            target: playbook.target(""),
            playbook,
            cursor: None,
            corner: (0, 0),
            notices: VecDeque::new(),
            opened: None,
        }
    }

    pub fn note(&mut self, context: usize, notice: Notice) {
        self.notices.drain(..self.notices.len().saturating_sub(MAX_NOTICES));
        self.notices.push_back((context, notice));
    }

    /// What this console has done in one context.
    pub fn activity_in(&self, context: usize) -> Activity {
        let mut activity = Activity::default();
        self.notices
            .iter()
            .filter(|(own, _)| *own == context)
            .for_each(|(_, notice)| activity.note(notice.clone()));
        activity
    }

    fn outlook(&self, data: ScreenData) -> Outlook {
        Outlook::of(&self.playbook, &data.board.readings, data.clock.now)
    }

    pub fn selected(&self, data: ScreenData) -> usize {
        self.cursor.or_else(|| self.outlook(data).leg).unwrap_or(data.board.readings.len().saturating_sub(1))
    }

    /// Returns whether it was selected already.
    pub fn click(&mut self, leg: usize) -> bool {
        self.cursor.replace(leg) == Some(leg)
    }

    pub fn go(&mut self, action: KeyAction, data: ScreenData) {
        const PAGE: usize = 10;
        let (steps, contexts, at) =
            (self.playbook.steps.len(), self.playbook.contexts().count(), self.selected(data));
        let (context, step) = match action {
            KeyAction::Go(motion) => (motion.from(at / steps, contexts - 1, PAGE), at % steps),
            KeyAction::Left => (at / steps, Motion::Up.from(at % steps, steps - 1, PAGE)),
            _ => (at / steps, Motion::Down.from(at % steps, steps - 1, PAGE)),
        };
        self.cursor = Some(context * steps + step);
    }

    pub fn available_actions(&self, data: ScreenData) -> Vec<KeyAction> {
        let is_begun = data.board.readings.iter().any(|reading| reading.rollout.is_some());
        let next = self.outlook(data).next.map(|(verb, _)| key_of(verb));
        let mut writes: Vec<_> = next.into_iter().filter(|_| !data.board.is_driving).collect();
        let offered = [(KeyAction::Hold, is_begun || data.board.is_driving), (KeyAction::Abort, is_begun)];
        writes.extend(
            offered
                .into_iter()
                .filter(|(action, is_offered)| {
                    *is_offered && (data.board.is_driving || Some(*action) != next)
                })
                .map(|(action, _)| action),
        );
        writes.retain(|_| !data.session.readonly);
        writes
            .into_iter()
            .chain([
                KeyAction::Open,
                KeyAction::Right,
                KeyAction::Preflight,
                KeyAction::Nodes,
                KeyAction::History,
            ])
            .collect()
    }

    /// The situation, and the advice.
    pub fn sentence(&self, data: ScreenData) -> (StyledText, StyledText) {
        data.clock.keep_ticking();
        let Outlook { state, situation, next, .. } = self.outlook(data);
        let next = if data.board.is_driving { Some((Verb::Hold, "stops it".into())) } else { next };
        let advice = next.filter(|_| !data.session.readonly).map(|(verb, effect)| {
            strong(Role::Accent, format!("Press {}:", key_of(verb).key())).plain(format!(" it {effect}."))
        });
        let role = if state == State::Failed { Role::Danger } else { Role::Text };
        (styled(role, situation), advice.unwrap_or_default())
    }

    pub fn draw_header(&self, canvas: &mut Canvas, mut line: Rect, data: ScreenData) {
        let contexts = |standing| {
            let by_context = data.board.readings.chunks(self.playbook.steps.len());
            by_context.filter(|own| own.iter().any(|reading| reading.standing == standing)).count()
        };
        let freshness = match (contexts(Standing::Unreachable), contexts(Standing::Loading)) {
            (0, 0) => styled(Role::Good, "● live"),
            (0, loading) => styled(Role::Busy, format!("◌ {loading} loading")),
            (unreachable, _) => strong(Role::Danger, format!("✗ {unreachable} unreachable")),
        };
        canvas.line_right(&mut line, &freshness);
        canvas.line_right(
            &mut line,
            &styled(Role::Accent, if data.session.readonly { "read-only" } else { "" }),
        );
        canvas.line_right(&mut line, &styled(Role::Busy, if data.is_busy() { "◐ running" } else { "" }));
        let ticket = self.playbook.ticket.as_ref().map(|ticket| format!("  {ticket}")).unwrap_or_default();
        canvas.line(
            line,
            &strong(Role::Accent, "rollgate")
                .plain("  playbook")
                .muted(" › ")
                .strong(Role::Text, &*self.playbook.name)
                .muted(ticket),
        );
    }

    /// "3 steps in 2 contexts  ▶ 1 awaiting approval  ✓ 2 done".
    pub fn tally(&self, board: &Board) -> StyledText {
        let mut states: Vec<_> = board
            .readings
            .iter()
            .map(|reading| (reading.state(), indicator(reading).2, indicator(reading)))
            .collect();
        states.sort_by_key(|(state, word, _)| (*state, *word));
        let counts = states.chunk_by(|a, b| a.1 == b.1).map(|same| {
            let (role, symbol, word) = same[0].2;
            styled(role, symbol).plain(format!(" {} ", same.len())).muted(word)
        });
        let whole = format!(
            "{} in {}",
            text::count(self.playbook.steps.len(), "step"),
            text::count(self.playbook.contexts().count(), "context")
        );
        StyledText::joined([plain(whole)].into_iter().chain(counts), "  ")
    }

    pub fn draw(&mut self, canvas: &mut Canvas, mut area: Rect, data: ScreenData) {
        const LEAST_DETAILS: u16 = 6;
        let selected = self.selected(data);
        let has_details = area.height >= 2 * LEAST_DETAILS;
        let room = if has_details { area.height - LEAST_DETAILS } else { area.height };
        let wanted = if has_details { cells(grid::height(&self.playbook)) } else { room };
        grid::draw(
            canvas,
            take_top(&mut area, wanted.min(room)),
            &self.playbook,
            &data.board.readings,
            selected,
            &mut self.corner,
        );
        if let Some((leg, reading)) =
            self.playbook.leg(selected).zip(data.board.readings.get(selected)).filter(|_| has_details)
        {
            let step = details::step(leg, reading, Card::room(area));
            let room = usize::from(area.height).saturating_sub(step.lines.len() + 4);
            let activity = details::activity(self, data, Card::room(area), room);
            Card::stack(canvas, area, [step].into_iter().chain(activity).collect());
        }
    }
}

fn key_of(verb: Verb) -> KeyAction {
    match verb {
        Verb::Start => KeyAction::Start,
        Verb::Hold => KeyAction::Hold,
        Verb::Abort => KeyAction::Abort,
        _ => KeyAction::Approve,
    }
}

/// Each line of each command, under its key.
pub fn write_commands<'a>(page: &mut Page, commands: impl Iterator<Item = (HookKind, &'a str)>) {
    for (kind, command) in commands {
        let label = display::titled(kind.key());
        for (at, line) in command.lines().enumerate() {
            page.fact(if at == 0 { &label } else { "" }, styled(Role::Warning, line));
        }
    }
}
