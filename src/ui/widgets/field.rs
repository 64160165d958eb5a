//! One line of typing.

use crossterm::event::{Event, KeyEvent};
use ratatui::layout::{Position, Rect};
use tui_input::{Input, InputRequest, backend::crossterm::to_input_request};

use crate::{
    model::text::printable,
    ui::{
        canvas::{Canvas, cells},
        fit,
        styled_text::{muted, plain},
    },
};

/// More than any image, path or command needs; a stray paste of a whole file stops here.
const MAX_CHARACTERS: usize = 2000;

#[derive(Clone, Debug, Default)]
pub struct Field(Input);

impl Field {
    pub fn new(text: impl Into<String>) -> Self {
        Self(Input::new(text.into()))
    }

    pub fn text(&self) -> &str {
        self.0.value().trim()
    }

    /// Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let request = to_input_request(&Event::Key(key));
        request.and_then(|request| self.0.handle(request)).is_some_and(|changed| changed.value)
    }

    pub fn paste(&mut self, text: &str) {
        for character in printable(text.trim()).chars().take(MAX_CHARACTERS) {
            self.0.handle(InputRequest::InsertChar(character));
        }
    }

    /// Draws the text, or `placeholder` if there is none. With the focus, it scrolls to its caret.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, placeholder: &str, focused: bool) {
        let value = self.0.value();
        let room = usize::from(area.width);
        if value.is_empty() {
            canvas.line(area, &muted(placeholder));
        } else if !focused {
            canvas.line(area, &plain(fit::middle(value, room)));
        }
        if focused && !area.is_empty() {
            let hidden = fit::head(value, self.0.visual_scroll(room - 1));
            canvas.line(area, &plain(fit::head(&value[hidden.len()..], room)));
            let column = self.0.visual_cursor().saturating_sub(fit::width(hidden)).min(room - 1);

            canvas.caret = Some(Position::new(area.x + cells(column), area.y));
        }
    }
}
