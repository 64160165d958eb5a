//! Prompts, pickers and dialogs, which take every key until they are closed.

pub mod picker;
pub mod prompt;
pub mod question;
pub mod write;

use crossterm::event::KeyEvent;
use ratatui::layout::Rect;

use super::{
    canvas::cells,
    keys::Keystroke,
    styled_text::{StyledText, strong},
    theme::Role,
};

#[derive(Debug)]
pub enum Modal {
    Prompt(prompt::Prompt),
    Picker(picker::Picker),
    Question(question::Question),
    Write(Box<write::WriteDialog>),
}

/// What a key did to a modal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModalResponse {
    Stay,
    Changed,
    Confirm,
    Cancel,
}

#[derive(Clone, Copy, Debug)]
pub struct Press {
    pub key: KeyEvent,
    /// It arrived alone, after the dialog was drawn: not pasted or typed ahead. Only such a key confirms.
    pub deliberate: bool,
}

impl Press {
    fn is(self, key: char) -> bool {
        Keystroke::Char(key).is(self.key)
    }
}

/// Centred across, and a little above the middle.
fn centre(within: Rect, width: usize, height: usize) -> Rect {
    let (width, height) = (cells(width).min(within.width), cells(height).min(within.height));
    Rect::new(within.x + (within.width - width) / 2, within.y + (within.height - height) / 3, width, height)
}

/// "y confirm   esc cancel".
pub fn hints<'a>(hints: impl IntoIterator<Item = (&'a str, &'a str)>) -> StyledText {
    StyledText::joined(
        hints.into_iter().map(|(key, what)| strong(Role::Accent, key).muted(format!(" {what}"))),
        "   ",
    )
}
