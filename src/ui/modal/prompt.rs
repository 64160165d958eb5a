//! The line that `/` and `:` open.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{ModalResponse, hints};
use crate::ui::{
    canvas::{Canvas, cells, take_left},
    command, fit,
    styled_text::{muted, strong},
    theme::Role,
    widgets::Field,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptKind {
    Filter,
    Command,
}

#[derive(Debug)]
pub struct Prompt {
    pub purpose: PromptKind,
    pub field: Field,
}

impl Prompt {
    pub fn new(purpose: PromptKind) -> Self {
        Self { purpose, field: Field::default() }
    }

    fn completion(&self) -> Option<&'static str> {
        command::completion(self.field.text()).filter(|_| self.purpose == PromptKind::Command)
    }

    pub fn press(&mut self, key: KeyEvent) -> ModalResponse {
        match (key.code, self.completion()) {
            (KeyCode::Esc, _) => ModalResponse::Cancel,
            (KeyCode::Backspace, _) if self.field.text().is_empty() => ModalResponse::Cancel,
            (KeyCode::Enter, _) => ModalResponse::Confirm,
            (KeyCode::Tab, Some(rest)) => {
                self.field = Field::new(format!("{}{rest} ", self.field.text()));
                ModalResponse::Changed
            }
            _ if self.field.press(key) => ModalResponse::Changed,
            _ => ModalResponse::Stay,
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, mut line: Rect) {
        let (sign, placeholder, keys) = match self.purpose {
            PromptKind::Filter => {
                ("/", "words to keep, !words to leave out", [("enter", "keep"), ("esc", "clear")])
            }
            PromptKind::Command => {
                (":", "ns, ctx, theme, ds NAME, nodes LABELS", [("tab", "complete"), ("esc", "cancel")])
            }
        };
        let typed = cells(fit::width(self.field.text()));
        if line.width > typed.max(40) + 30 {
            canvas.line_right(&mut line, &hints(keys));
        }
        canvas.line(take_left(&mut line, 1), &strong(Role::Accent, sign));
        self.field.draw(canvas, line, placeholder, true);
        take_left(&mut line, typed);
        canvas.line(line, &muted(self.completion().unwrap_or_default()));
    }
}
