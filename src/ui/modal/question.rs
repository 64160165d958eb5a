//! Yes or no, about operations that are running.

use crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::{ModalResponse, Press, centre, hints};
use crate::{
    engine::OperationId,
    model::text,
    ui::{
        appearance::Appearance,
        canvas::{Canvas, padded, take_bottom, take_top},
        display, header,
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
    },
};

const WIDTH: usize = 76;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    Quit,
    Switch(String),
    Widen(OperationId, usize),
}

impl Question {
    pub fn press(&mut self, press: Press) -> ModalResponse {
        match self {
            _ if press.key.code == KeyCode::Esc || press.is('n') || press.is('q') => {
                return ModalResponse::Cancel;
            }
            _ if press.is('y') && press.deliberate => return ModalResponse::Confirm,
            Self::Widen(_, width) if press.is('+') || press.is('=') => *width += 1,
            Self::Widen(_, width) if press.is('-') => *width = width.saturating_sub(1).max(1),
            _ => {}
        }
        ModalResponse::Stay
    }

    pub fn draw(&self, canvas: &mut Canvas, body: Rect, data: ScreenData, appearance: &Appearance) {
        let mut page = Page::new(WIDTH.min(body.width.into()).saturating_sub(4));
        let (title, keys) = match self {
            Self::Quit => ("Quit?".to_owned(), vec![("y", "quit"), ("esc", "stay")]),
            Self::Switch(context) => {
                (format!("Switch to {context}?"), vec![("y", "switch"), ("esc", "stay")])
            }
            Self::Widen(..) => {
                ("Widen?".to_owned(), vec![("y", "confirm"), ("+ -", "adjust"), ("esc", "cancel")])
            }
        };
        match self {
            Self::Widen(id, width) => write_widening(&mut page, data, *id, *width),
            _ => write_stopping(&mut page, data),
        }
        let area = centre(body, WIDTH, page.lines.len() + 6);
        canvas.overlay(body, area);
        let mut inside =
            padded(canvas.frame(area, Role::Warning, strong(Role::Warning, title), StyledText::default()));
        canvas.line(take_bottom(&mut inside, 1), &hints(keys));
        let cluster = take_top(&mut inside, 2);
        if *self != Self::Quit || data.board.readings.is_empty() {
            header::draw_cluster(canvas, cluster, data.session, appearance);
        }
        canvas.lines(inside, &page.lines);
    }
}

fn write_stopping(page: &mut Page, data: ScreenData) {
    if data.board.is_driving || !data.board.operations.is_empty() {
        page.text(plain("That stops the playbook. Nothing new begins, a running command is waited for, and every gate stays closed."));
        return data
            .board
            .operations
            .iter()
            .for_each(|operation| page.text(styled(Role::Busy, "◐ ").strong(Role::Text, operation)));
    }
    page.text(plain(match data.running().count() {
        0 => "Nothing is running any more.".to_owned(),
        count => format!("That stops {}.", text::count(count, "running operation")),
    }));
    for operation in data.running() {
        page.gap();
        let progress = format!("  {} of {} done", operation.done, operation.planned);
        page.text(
            styled(Role::Busy, "◐ ")
                .strong(Role::Text, format!("{} {}", operation.verb, operation.target))
                .muted(progress),
        );
        page.hanging(
            plain("  "),
            plain(format!("{}.", display::titled(operation.if_stopped.trim_end_matches('.')))),
        );
    }
}

fn write_widening(page: &mut Page, data: ScreenData, id: OperationId, width: usize) {
    let Some(operation) = data.running().find(|operation| operation.id == id) else {
        return page.text(muted("The operation has ended."));
    };
    let units = text::count(width, operation.target.kind.noun);
    let change = plain(format!("Widen {} from {} to ", operation.target, operation.width));
    page.text(
        change
            .strong(Role::Warning, units)
            .plain(" at a time. Budgets still hold, and it goes no further than you approved."),
    );
}
