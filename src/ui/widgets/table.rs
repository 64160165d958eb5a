//! A table that builds only the rows in view, and gives up its least needed columns first.

use std::borrow::Cow;

use ratatui::layout::Rect;

use super::Cursor;
use crate::ui::{
    canvas::{Canvas, Hit, cells, take_left, take_right, take_top},
    fit,
    styled_text::{StyledText, muted, strong},
    theme::Role,
};

const GAP: usize = 2;
/// In a narrow table, names are cut down to this before a column that matters is given up.
const SHORT_NAME: usize = 14;
/// Text that takes what is left is worth showing from this width.
const SHORT_TEXT: usize = 12;
/// And from this width it leaves the rest to other columns.
const AMPLE_TEXT: usize = 28;
const EXTRA: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Word,
    Number,
    Name,
    Text,
}

#[derive(Clone, Debug)]
pub struct Column {
    title: Cow<'static, str>,
    content: Content,
    /// A narrow table drops the column with the highest value first. One with zero is never dropped.
    spare: u8,
}

impl Column {
    pub fn word(title: impl Into<Cow<'static, str>>) -> Self {
        Self { title: title.into(), content: Content::Word, spare: 0 }
    }

    /// Aligned right.
    pub fn number(title: impl Into<Cow<'static, str>>) -> Self {
        Self { content: Content::Number, ..Self::word(title) }
    }

    /// Cut, if need be, so that its cells can still be told apart.
    pub fn name(title: impl Into<Cow<'static, str>>) -> Self {
        Self { content: Content::Name, ..Self::word(title) }
    }

    /// Takes the room that is left.
    pub fn text(title: impl Into<Cow<'static, str>>) -> Self {
        Self { content: Content::Text, ..Self::word(title) }
    }

    pub fn spare(self, spare: u8) -> Self {
        Self { spare, ..self }
    }

    /// Shown only where no name has to be cut for it.
    pub fn extra(self) -> Self {
        self.spare(EXTRA)
    }

    fn ample(&self, wanted: usize) -> usize {
        if self.content == Content::Text { wanted.min(AMPLE_TEXT) } else { wanted }
    }

    fn least(&self, wanted: usize, room: usize) -> usize {
        match self.content {
            _ if self.spare == EXTRA => 0,
            Content::Word | Content::Number => wanted,
            Content::Name => wanted.min(SHORT_NAME.max(room.saturating_sub(40) / 2)),
            Content::Text => wanted.min(SHORT_TEXT),
        }
    }
}

#[derive(Debug, Default)]
pub struct Row {
    /// One cell wide, beside the cursor.
    pub mark: StyledText,
    pub cells: Vec<StyledText>,
}

impl From<Vec<StyledText>> for Row {
    fn from(cells: Vec<StyledText>) -> Self {
        Self { mark: StyledText::default(), cells }
    }
}

#[derive(Debug)]
pub struct Table<Id> {
    pub cursor: Cursor<Id>,
    /// The widest cell yet seen in each column, so that columns hold still while rows scroll by.
    widest: Vec<usize>,
}

impl<Id> Default for Table<Id> {
    fn default() -> Self {
        Self { cursor: Cursor::default(), widest: Vec::new() }
    }
}

impl<Id: PartialEq> Table<Id> {
    /// Draws inside a panel, whose right edge becomes the scroll bar. A column with no text is left out.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        mut area: Rect,
        columns: &[Column],
        row: impl Fn(usize) -> Row,
    ) {
        let mut heading = take_top(&mut area, 1);
        let window = self.cursor.window(area.height.into());
        let rows: Vec<_> = window.clone().map(row).collect();
        let widths = self.measure(columns, &rows, usize::from(area.width).saturating_sub(4));
        take_left(&mut heading, 3);
        let titles = columns.iter().map(|column| muted(column.title.to_uppercase()));
        draw_cells(canvas, heading, columns, &widths, titles);

        let shared: Vec<_> =
            columns.iter().enumerate().map(|(at, column)| shared(column, at, &rows)).collect();
        for ((index, row), line) in window.clone().zip(rows).zip(area.rows()) {
            let mut rest = line;
            let selected = index == self.cursor.index();
            canvas.line(take_left(&mut rest, 1), &strong(Role::Accent, if selected { "▸" } else { "" }));
            canvas.line(take_left(&mut rest, 2), &row.mark);
            let fitted =
                row.cells.into_iter().zip(&shared).zip(&widths).map(|((cell, shared), width)| match shared {
                    Some(shared) => cell.cut_name(*shared, *width),
                    None => cell,
                });
            draw_cells(canvas, rest, columns, &widths, fitted);
            if selected {
                canvas.buffer.set_style(line, canvas.theme.selection());
            }
            canvas.hits.add(line, Hit::Row(index));
        }
        canvas.scrollbar(area, window.start, self.cursor.ids().len());
    }

    fn measure(&mut self, columns: &[Column], rows: &[Row], room: usize) -> Vec<usize> {
        if self.widest.len() != columns.len() {
            self.widest = vec![0; columns.len()];
        }
        for (at, (widest, column)) in self.widest.iter_mut().zip(columns).enumerate() {
            let now =
                rows.iter().filter_map(|row| row.cells.get(at)).map(StyledText::width).max().unwrap_or(0);
            if now > 0 {
                *widest = now.max(*widest).max(fit::width(&column.title));
            }
        }
        share_out(columns, &self.widest, room)
    }
}

fn shared(column: &Column, at: usize, rows: &[Row]) -> Option<fit::CommonAffixes> {
    let names = rows.iter().filter_map(|row| Some(row.cells.get(at)?.pieces().last()?.text.as_str()));
    (column.content == Content::Name).then(|| fit::CommonAffixes::among(names))
}

/// Each column's width; zero for one that is left out.
fn share_out(columns: &[Column], wanted: &[usize], room: usize) -> Vec<usize> {
    let used = |widths: &[usize]| {
        widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    };
    let mut widths: Vec<_> =
        columns.iter().zip(wanted).map(|(column, wanted)| column.least(*wanted, room)).collect();
    while used(&widths) > room {
        let shown = (0..columns.len()).filter(|at| widths[*at] > 0 && columns[*at].spare > 0);
        let Some(least_needed) = shown.max_by_key(|at| columns[*at].spare) else { break };
        widths[least_needed] = 0;
    }
    // A narrow column may fit where a wide one that mattered more did not.
    let mut dropped: Vec<_> = (0..columns.len()).filter(|at| widths[*at] == 0 && wanted[*at] > 0).collect();
    dropped.sort_by_key(|at| columns[*at].spare);
    let cut: usize = (0..columns.len())
        .filter(|at| widths[*at] > 0)
        .map(|at| columns[at].ample(wanted[at]) - widths[at])
        .sum();
    for at in dropped {
        if used(&widths) + cut + GAP + wanted[at] <= room {
            widths[at] = wanted[at];
        }
    }
    for content in [Content::Name, Content::Text] {
        for at in (0..columns.len()).filter(|at| columns[*at].content == content) {
            if widths[at] > 0 {
                let left = (widths[at] + room).saturating_sub(used(&widths));
                widths[at] = left.max(SHORT_NAME * 2 / 3).min(wanted[at]);
            }
        }
    }
    widths
}

fn draw_cells(
    canvas: &mut Canvas,
    mut line: Rect,
    columns: &[Column],
    widths: &[usize],
    texts: impl Iterator<Item = StyledText>,
) {
    for ((column, width), text) in columns.iter().zip(widths).zip(texts).filter(|((_, width), _)| **width > 0)
    {
        let mut cell = take_left(&mut line, cells(*width));
        if column.content == Content::Number {
            cell = take_right(&mut cell, cells(text.width()));
        }
        canvas.line(cell, &text);
        take_left(&mut line, cells(GAP));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_narrow_table_cuts_names_and_drops_the_least_needed_column() {
        let columns = [
            Column::name("node"),
            Column::word("zone").spare(2),
            Column::word("health"),
            Column::text("why").spare(1),
        ];
        let widths = [100, 60, 44, 28, 22].map(|room| share_out(&columns, &[40, 8, 6, 50], room));
        assert_eq!(widths, [[40, 8, 6, 40], [28, 8, 6, 12], [22, 0, 6, 12], [20, 0, 6, 0], [14, 0, 6, 0]]);
    }

    #[test]
    fn a_wide_table_gives_up_a_spare_column_before_it_cuts_a_name() {
        let columns = [Column::name("pod"), Column::name("node"), Column::word("os image").spare(5)];
        assert_eq!(share_out(&columns, &[45, 45, 50], 136), [45, 45, 0]);
    }

    #[test]
    fn an_extra_column_goes_before_a_name_is_cut() {
        let columns = [Column::name("pod"), Column::word("zone").extra()];
        assert_eq!([38, 37].map(|room| share_out(&columns, &[30, 6], room)), [[30, 6], [30, 0]]);
    }
}
