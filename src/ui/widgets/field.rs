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
pub struct Field {
    input: Input,
    /// Typing replaces a suggestion, as it does a placeholder. Any other key begins to edit it.
    is_suggestion: bool,
}

impl Field {
    pub fn new(text: impl Into<String>) -> Self {
        Self { input: Input::new(text.into()), is_suggestion: false }
    }

    pub fn suggesting(text: impl Into<String>) -> Self {
        Self { is_suggestion: true, ..Self::new(text) }
    }

    pub fn text(&self) -> &str {
        self.input.value().trim()
    }

    /// Returns whether the text changed.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        let request = to_input_request(&Event::Key(key));
        request.is_some_and(|request| self.handle(request))
    }

    pub fn paste(&mut self, text: &str) {
        for character in printable(text.trim()).chars().take(MAX_CHARACTERS) {
            self.handle(InputRequest::InsertChar(character));
        }
    }

    fn handle(&mut self, request: InputRequest) -> bool {
        if std::mem::take(&mut self.is_suggestion) && matches!(request, InputRequest::InsertChar(_)) {
            self.input.reset();
        }
        self.input.handle(request).is_some_and(|changed| changed.value)
    }

    /// Draws the text, or `placeholder` if there is none. With the focus, it scrolls to its caret.
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, placeholder: &str, focused: bool) {
        let value = self.input.value();
        let room = usize::from(area.width);
        if value.is_empty() {
            canvas.line(area, &muted(placeholder));
        } else if !focused {
            canvas.line(area, &plain(fit::middle(value, room)));
        }
        if focused && !area.is_empty() {
            let hidden = fit::head(value, self.input.visual_scroll(room - 1));
            let shown = fit::head(&value[hidden.len()..], room);
            canvas.line(area, &if self.is_suggestion { muted(shown) } else { plain(shown) });
            let column = self.input.visual_cursor().saturating_sub(fit::width(hidden)).min(room - 1);

            canvas.caret = Some(Position::new(area.x + cells(column), area.y));
        }
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode::{self, Backspace, Char};

    use super::*;

    #[test]
    fn typing_replaces_a_suggestion_and_any_other_key_edits_it() {
        let after = |keys: &[KeyCode]| {
            let mut field = Field::suggesting("agent:1");
            keys.iter().for_each(|key| _ = field.press((*key).into()));
            field.text().to_owned()
        };
        assert_eq!([after(&[Char('a'), Char('b')]), after(&[Backspace, Char('2')])], ["ab", "agent:2"]);
    }
}
