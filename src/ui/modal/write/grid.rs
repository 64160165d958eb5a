//! Lays a form's fields out in rows and columns.

use ratatui::layout::Rect;

use super::{
    form::{FieldInput, Form},
    form_field::FormField,
};
use crate::ui::{
    canvas::{Canvas, cells, take_left},
    fit,
    styled_text::{muted, strong},
    theme::Role,
};

const NARROWEST_COLUMN: usize = 24;
/// A longer label is not worth lining the others up with.
const WIDEST_LABEL: usize = 12;

fn columns(width: usize) -> usize {
    (width / NARROWEST_COLUMN).max(1)
}

/// The entries of each row.
pub fn rows(form: &Form, width: usize) -> Vec<Vec<usize>> {
    let mut rows = Vec::<Vec<usize>>::new();
    for (at, (form_field, _)) in form.entries.iter().enumerate() {
        let joins = |row: &[usize]| {
            if form.entries[row[0]].0.is_long() {
                *form_field == FormField::CheckTimeout && columns(width) > 2
            } else {
                row.len() < columns(width) && !form_field.is_long()
            }
        };
        match rows.last_mut() {
            Some(row) if joins(row) => row.push(at),
            _ => rows.push(vec![at]),
        }
    }
    rows
}

pub fn draw(canvas: &mut Canvas, area: Rect, form: &Form, rows: &[Vec<usize>], focus: Option<usize>) {
    let focused_row = rows.iter().position(|row| focus.is_some_and(|at| row.contains(&at)));
    let skipped = (focused_row.unwrap_or(0) + 1).saturating_sub(area.height.into());
    let columns = columns(area.width.into());
    let column_width = area.width / cells(columns);
    let label_width = |column: usize| {
        let entries = rows.iter().filter_map(|row| Some(&form.entries[*row.get(column)?]));
        let texts = entries.filter(|(_, control)| matches!(control, FieldInput::Text(..)));
        texts
            .map(|(form_field, _)| fit::width(&form_field.label()))
            .filter(|width| *width <= WIDEST_LABEL)
            .max()
            .unwrap_or(0)
    };
    for (mut line, row) in area.rows().zip(rows.iter().skip(skipped)) {
        for (column, at) in row.iter().enumerate() {
            let (form_field, control) = &form.entries[*at];
            let focused = focus == Some(*at);
            let span = if form_field.is_long() { (columns + 1).saturating_sub(row.len()) } else { 1 };
            let mut place = take_left(&mut line, column_width * cells(span));
            place.width = place.width.saturating_sub(2);
            let label =
                if focused { strong(Role::Accent, form_field.label()) } else { muted(form_field.label()) };
            match control {
                FieldInput::Toggle(on) => {
                    let tick = strong(
                        if focused { Role::Accent } else { Role::Muted },
                        if *on { "[✓] " } else { "[ ] " },
                    );
                    canvas.line(place, &tick.then(label));
                    canvas.caret = canvas.caret.or(focused.then(|| (place.x + 1, place.y).into()));
                }
                FieldInput::Text(field, hint) => {
                    let label = label.padded(label_width(column)).plain(" ");
                    canvas.line(take_left(&mut place, cells(label.width())), &label);
                    canvas.input_box(place);
                    field.draw(canvas, place, hint, focused);
                    if focused {
                        canvas.buffer.set_style(place, canvas.theme.selection().not_underlined());
                    }
                }
            }
        }
    }
}
