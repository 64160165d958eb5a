//! A selection that stays on its item while the list changes around it.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
}

impl Motion {
    /// Where this leads from `at`, among the places `0..=last`.
    pub fn from(self, at: usize, last: usize, page: usize) -> usize {
        let to = match self {
            Self::Up => at.saturating_sub(1),
            Self::Down => at + 1,
            Self::PageUp => at.saturating_sub(page.max(1)),
            Self::PageDown => at + page.max(1),
            Self::Top => 0,
            Self::Bottom => last,
        };
        to.min(last)
    }
}

#[derive(Debug)]
pub struct Cursor<Id> {
    ids: Vec<Id>,
    index: usize,
    first_visible: usize,
    page: usize,
    /// Stays on the top row, whatever is there, until it is moved.
    pub pinned_to_top: bool,
}

impl<Id> Default for Cursor<Id> {
    fn default() -> Self {
        Self { ids: Vec::new(), index: 0, first_visible: 0, page: 0, pinned_to_top: false }
    }
}

impl<Id: PartialEq> Cursor<Id> {
    /// Takes the list as it now is. If the selected item has gone, the one in its place is selected.
    pub fn follow(&mut self, ids: Vec<Id>) {
        let found = self.selected().and_then(|selected| ids.iter().position(|id| id == selected));
        self.index =
            if self.pinned_to_top { 0 } else { found.unwrap_or(self.index) }.min(ids.len().saturating_sub(1));
        self.ids = ids;
    }

    pub fn ids(&self) -> &[Id] {
        &self.ids
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn selected(&self) -> Option<&Id> {
        self.ids.get(self.index)
    }

    /// Selects a row, and returns whether it was selected already.
    pub fn click(&mut self, index: usize) -> bool {
        self.pinned_to_top = false;
        let index = index.min(self.ids.len().saturating_sub(1));
        std::mem::replace(&mut self.index, index) == index
    }

    pub fn select(&mut self, wanted: &Id) {
        self.pinned_to_top = false;
        self.index = self.ids.iter().position(|id| id == wanted).unwrap_or(self.index);
    }

    pub fn go(&mut self, motion: Motion) {
        self.pinned_to_top = false;
        self.index = motion.from(self.index, self.ids.len().saturating_sub(1), self.page);
    }

    /// Scrolls as little as keeps the selection among `height` rows, and returns those rows.
    pub fn window(&mut self, height: usize) -> Range<usize> {
        self.page = height;
        let first = self.first_visible.min(self.index).max((self.index + 1).saturating_sub(height));
        self.first_visible = first.min(self.ids.len().saturating_sub(height));
        self.first_visible..(self.first_visible + height).min(self.ids.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_selection_follows_its_item_even_on_the_last_row() {
        let mut cursor = Cursor::default();
        cursor.follow(vec!["a", "b", "c"]);
        cursor.go(Motion::Bottom);
        for list in [vec!["c"], vec!["x", "y", "z", "c", "d"], vec!["y", "c"]] {
            cursor.follow(list);
            assert_eq!(cursor.selected(), Some(&"c"));
        }
        cursor.follow(vec!["y"]);
        assert_eq!(cursor.selected(), Some(&"y"));
    }

    #[test]
    fn the_window_holds_the_selection_and_leaves_no_gap_at_the_end() {
        let mut cursor = Cursor::default();
        cursor.follow((0..100).collect());
        cursor.select(&50);
        assert_eq!(cursor.window(10), 41..51);
        cursor.follow((45..52).collect());
        assert_eq!(cursor.window(10), 0..7);
        assert!(cursor.window(0).is_empty());
    }
}
