//! What every screen draws on: styled text, panels, and the places that a click can hit.

use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::{Modifier, Style},
    widgets::{Block, BorderType, Clear, Widget},
};

use super::{
    fit,
    keys::KeyAction,
    styled_text::{StyledText, strong},
    theme::{Role, Theme},
};
use crate::model::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hit {
    /// A row of the table in front, by its place in the list.
    Row(usize),
    /// A unit on the map.
    Unit(Name),
    Hint(KeyAction),
}

#[derive(Debug, Default)]
pub struct Hits(Vec<(Rect, Hit)>);

impl Hits {
    pub fn add(&mut self, area: Rect, hit: Hit) {
        self.0.push((area, hit));
    }

    pub fn at(&self, position: Position) -> Option<&Hit> {
        self.0.iter().rev().find(|(area, _)| area.contains(position)).map(|(_, hit)| hit)
    }
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    pub hits: Hits,
    /// Where typing goes.
    pub caret: Option<Position>,
}

/// A count of cells, as the screen measures them.
pub fn cells(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}

/// Takes up to `height` rows off the top of `area`.
pub fn take_top(area: &mut Rect, height: u16) -> Rect {
    let taken = Rect { height: height.min(area.height), ..*area };
    *area = Rect { y: taken.bottom(), height: area.height - taken.height, ..*area };
    taken
}

pub fn take_bottom(area: &mut Rect, height: u16) -> Rect {
    let height = height.min(area.height);
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

pub fn take_left(area: &mut Rect, width: u16) -> Rect {
    let taken = Rect { width: width.min(area.width), ..*area };
    *area = Rect { x: taken.right(), width: area.width - taken.width, ..*area };
    taken
}

pub fn take_right(area: &mut Rect, width: u16) -> Rect {
    let width = width.min(area.width);
    area.width -= width;
    Rect { x: area.right(), width, ..*area }
}

/// One blank cell on either side.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, theme: &'a Theme) -> Self {
        if theme.base() != Theme::default().base() {
            buffer.set_style(buffer.area, theme.base());
        }
        Self { buffer, theme, hits: Hits::default(), caret: None }
    }

    /// Writes on the first row of `area`, and cuts what does not fit.
    pub fn line(&mut self, area: Rect, text: &StyledText) {
        if area.is_empty() {
            return;
        }
        let cut = text.width() > usize::from(area.width);
        let (mut x, end) = (area.x, area.right() - u16::from(cut));
        for piece in text.pieces() {
            let mut style = self.theme.text_style(piece.role);
            style = if style.has_modifier(Modifier::DIM) { style } else { style.not_dim() };
            style = if piece.bold { style.bold() } else { style };
            let room = usize::from(end - x);
            (x, _) = self.buffer.set_stringn(x, area.y, &piece.text, room, style);
            if cut && fit::width(&piece.text) > room {
                self.buffer.set_stringn(x, area.y, "…", 1, style);
                return;
            }
        }
    }

    /// Writes at the right end of `area`, and takes that part and a gap off it.
    pub fn line_right(&mut self, area: &mut Rect, text: &StyledText) {
        if !text.is_empty() {
            self.line(take_right(area, cells(text.width())), text);
            take_right(area, 2);
        }
    }

    pub fn lines<'p>(&mut self, area: Rect, texts: impl IntoIterator<Item = &'p StyledText>) {
        for (row, text) in area.rows().zip(texts) {
            self.line(row, text);
        }
    }

    /// A short message in the middle of an empty place.
    pub fn centred(&mut self, mut area: Rect, text: &StyledText) {
        let lines = text.wrap(usize::from(area.width).min(72));
        let above = area.height.saturating_sub(cells(lines.len())) / 2;
        take_top(&mut area, above);
        for (mut row, line) in area.rows().zip(&lines) {
            take_left(&mut row, area.width.saturating_sub(cells(line.width())) / 2);
            self.line(row, line);
        }
    }

    /// Draws a frame with a title and a remark on its top edge, and returns the inside.
    pub fn frame(&mut self, area: Rect, edge: Role, title: StyledText, remark: StyledText) -> Rect {
        let block =
            Block::bordered().border_type(BorderType::Rounded).border_style(self.theme.text_style(edge));
        let inside = block.inner(area);
        block.render(area, self.buffer);
        self.caption(padded(area), title, remark);
        inside
    }

    pub fn panel(&mut self, area: Rect, title: &str, remark: StyledText) -> Rect {
        self.frame(area, Role::Border, strong(Role::Accent, title), remark)
    }

    /// Writes over an edge: one text at its left end, and one at its right if there is room.
    pub fn caption(&mut self, mut edge: Rect, left: StyledText, right: StyledText) {
        let spaced = |text: StyledText| StyledText::default().plain(" ").then(text).plain(" ");
        if !left.is_empty() {
            let left = spaced(left.cut(usize::from(edge.width).saturating_sub(2)));
            self.line(take_left(&mut edge, cells(left.width())), &left);
        }
        if !right.is_empty() && right.width() + 2 < usize::from(edge.width) {
            self.line_right(&mut edge, &spaced(right));
        }
    }

    /// A rule across a panel, with a caption. `row` is a row of the panel's inside.
    pub fn divider(&mut self, row: Rect, left: StyledText, right: StyledText) {
        self.divider_in(Role::Border, row, left, right);
    }

    pub fn divider_in(&mut self, edge: Role, row: Rect, left: StyledText, right: StyledText) {
        if !row.is_empty() {
            let rule = format!("├{}┤", "─".repeat(row.width.into()));
            self.buffer.set_string(row.x.saturating_sub(1), row.y, rule, self.theme.text_style(edge));
            self.caption(row, left, right);
        }
    }

    /// Shows where text can be typed. The text is drawn afterwards.
    pub fn input_box(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.text_style(Role::Border).underlined());
    }

    /// Fades `behind`, which no longer takes clicks, and clears `area` for something in front of it.
    pub fn overlay(&mut self, behind: Rect, area: Rect) {
        self.hits = Hits::default();
        self.buffer.set_style(behind, self.theme.text_style(Role::Border).not_bold().not_reversed());
        self.buffer.set_style(behind, Style::new().bg(self.theme.color(Role::Background)));
        // A wide character that began just left of `area` would hide its edge.
        let margin = Rect { x: area.x.saturating_sub(1), width: area.width + 2, ..area }.intersection(behind);
        for row in margin.rows().filter(|row| row.x > 0) {
            if let Some(cell) =
                self.buffer.cell_mut((row.x - 1, row.y)).filter(|cell| fit::width(cell.symbol()) > 1)
            {
                cell.set_char(' ');
            }
        }
        Clear.render(margin, self.buffer);
        self.buffer.set_style(margin, self.theme.base());
    }

    /// Marks a panel's right edge with the part of a list that is in view.
    pub fn scrollbar(&mut self, beside: Rect, first: usize, total: usize) {
        let height = usize::from(beside.height);
        if total > height && height > 0 {
            let length = (height * height / total).max(1);
            let top = (first * (height - length)).div_ceil(total - height).min(height - length);
            for y in top..top + length {
                if let Some(cell) = self.buffer.cell_mut((beside.right(), beside.y + cells(y))) {
                    cell.set_symbol("┃").set_style(self.theme.text_style(Role::Muted));
                }
            }
        }
    }
}
