//! A short list to choose from, narrowed by typing.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;

use super::{ModalResponse, centre};
use crate::ui::{
    canvas::{Canvas, Hit, cells, padded, take_left, take_top},
    fit,
    styled_text::{StyledText, muted, plain, strong, styled},
    theme::Role,
    widgets::{Cursor, Field, Filter, Motion},
};

const MAX_ROWS: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum PickerKind {
    Namespace,
    Context,
    Theme,
    #[strum(to_string = "Label to show as a column")]
    Label,
}

#[derive(Debug)]
pub struct Picker {
    pub subject: PickerKind,
    choices: Vec<String>,
    current: Vec<String>,
    typed: Field,
    pub cursor: Cursor<String>,
    /// Why the list is short, or the selected choice will not do.
    pub error: Option<String>,
}

impl Picker {
    pub fn new(subject: PickerKind, choices: Vec<String>, current: Vec<String>) -> Self {
        let mut picker = Self {
            subject,
            choices: Vec::new(),
            current,
            typed: Field::default(),
            cursor: Cursor::default(),
            error: None,
        };
        picker.offer(choices);
        picker
    }

    pub fn offer(&mut self, choices: Vec<String>) {
        self.choices = choices;
        self.narrow();
    }

    fn narrow(&mut self) {
        let filter = Filter::new(self.typed.text());
        self.cursor
            .follow(self.choices.iter().filter(|choice| filter.keeps([choice.as_str()])).cloned().collect());
        self.cursor.go(Motion::Top);
        match self.current.first().filter(|_| filter.is_empty()) {
            Some(current) => self.cursor.select(current),
            None => self.cursor.select(&self.typed.text().to_owned()),
        }
    }

    /// The selected choice; or what was typed, since one may use a namespace without the right to list them.
    pub fn choice(&self) -> &str {
        self.cursor.selected().map_or(self.typed.text(), String::as_str)
    }

    pub fn press(&mut self, key: KeyEvent) -> ModalResponse {
        match key.code {
            KeyCode::Esc => return ModalResponse::Cancel,
            KeyCode::Enter if !self.choice().is_empty() => return ModalResponse::Confirm,
            KeyCode::Up | KeyCode::BackTab => self.cursor.go(Motion::Up),
            KeyCode::Down | KeyCode::Tab => self.cursor.go(Motion::Down),
            KeyCode::PageUp => self.cursor.go(Motion::PageUp),
            KeyCode::PageDown => self.cursor.go(Motion::PageDown),
            _ if self.typed.press(key) => self.narrow(),
            _ => return ModalResponse::Stay,
        }
        ModalResponse::Changed
    }

    pub fn paste(&mut self, text: &str) {
        self.typed.paste(text);
        self.narrow();
    }

    pub fn draw(&mut self, canvas: &mut Canvas, body: Rect) {
        let width = self.choices.iter().map(|choice| fit::width(choice) + 8).max().unwrap_or(0).max(40);
        let width = width.min(body.width.saturating_sub(4).into());
        let error =
            self.error.as_ref().map(|cause| styled(Role::Danger, cause).wrap(width.saturating_sub(4)));
        let error = error.unwrap_or_default();
        let rows = self.choices.len().clamp(1, MAX_ROWS);
        let area = centre(body, width, rows + error.len() + 4);
        // A theme is judged by the screen behind the list, so that is not faded.
        canvas.overlay(if self.subject == PickerKind::Theme { area } else { body }, area);
        let title = strong(Role::Accent, self.subject.to_string());
        let mut inside = canvas.frame(area, Role::Accent, title, StyledText::default());
        self.typed.draw(canvas, padded(take_top(&mut inside, 1)), "type to narrow the list", true);
        take_top(&mut inside, 1);
        let height = inside.height.saturating_sub(cells(error.len()));
        let list = take_top(&mut inside, height);
        let window = self.cursor.window(height.into());
        let shared = fit::CommonAffixes::among(self.cursor.ids()[window.clone()].iter().map(String::as_str));
        for (index, row) in window.clone().zip(list.rows()) {
            let choice = &self.cursor.ids()[index];
            let selected = index == self.cursor.index();
            let mut rest = row;
            canvas.line(take_left(&mut rest, 1), &strong(Role::Accent, if selected { "▸" } else { "" }));
            canvas.line(
                take_left(&mut rest, 2),
                &styled(Role::Good, if self.current.contains(choice) { "✓" } else { "" }),
            );
            canvas.line(rest, &plain(shared.cut(choice, rest.width.into())));
            if selected {
                canvas.buffer.set_style(row, canvas.theme.selection());
            }
            canvas.hits.add(row, Hit::Row(index));
        }
        if window.is_empty() {
            canvas.line(padded(list), &muted("Not listed; enter tries it anyway."));
        }
        canvas.scrollbar(list, window.start, self.cursor.ids().len());
        canvas.lines(padded(inside), &error);
    }
}
