//! A place in a text that is longer than its panel.

use std::ops::Range;

use ratatui::layout::Rect;

use super::Motion;
use crate::ui::{
    canvas::{Canvas, padded},
    styled_text::StyledText,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Scroll {
    first: usize,
    last_first: usize,
    page: usize,
    /// Stays at the end as the text grows.
    pub following: bool,
}

impl Scroll {
    pub fn at_end() -> Self {
        Self { following: true, ..Self::default() }
    }

    pub fn go(&mut self, motion: Motion) {
        self.first = motion.from(self.first, self.last_first, self.page.saturating_sub(1));
        self.following = motion == Motion::Bottom || (self.following && self.first == self.last_first);
    }

    /// Keeps the same text in view after `lines` were dropped from the start.
    pub fn forget(&mut self, lines: usize) {
        self.first = self.first.saturating_sub(lines);
    }

    /// Scrolls as little as brings `lines`, or their start, into view.
    pub fn reveal(&mut self, lines: Range<usize>, height: usize) {
        self.first = self.first.max(lines.end.saturating_sub(height)).min(lines.start);
        self.following = false;
    }

    pub fn window(&mut self, total: usize, height: usize) -> Range<usize> {
        (self.last_first, self.page) = (total.saturating_sub(height), height);
        self.first = if self.following { self.last_first } else { self.first.min(self.last_first) };
        self.first..(self.first + height).min(total)
    }

    /// Draws inside a panel, whose right edge becomes the scroll bar.
    pub fn draw(&mut self, canvas: &mut Canvas, inside: Rect, lines: &[StyledText]) {
        let window = self.window(lines.len(), inside.height.into());
        canvas.scrollbar(inside, window.start, lines.len());
        canvas.lines(padded(inside), &lines[window]);
    }
}
