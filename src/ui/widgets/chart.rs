//! Lines over a band, and a line in one row.

use std::ops::RangeInclusive;

use crate::ui::{
    styled_text::{StyledText, styled},
    theme::Role,
};

/// A full block would run into the row above.
const LEVELS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];

/// The value that stands at a column, when they are all spread over `width`.
fn at_column<T: Copy>(values: &[Option<T>], column: usize, width: usize) -> Option<T> {
    let last = values.len().checked_sub(1)?;
    values[if width > 1 { (column * last + (width - 1) / 2) / (width - 1) } else { last }]
}

/// Which of `steps` equal steps over the range a value is nearest to.
fn step_of(value: f64, range: &RangeInclusive<f64>, steps: usize) -> usize {
    let share = (value - range.start()) / (range.end() - range.start());
    // A range with no extent gives NaN, which becomes 0.
    (share.clamp(0.0, 1.0) * steps.saturating_sub(1) as f64).round() as usize
}

pub fn sparkline(
    values: &[Option<f64>],
    range: &RangeInclusive<f64>,
    role: Role,
    width: usize,
) -> StyledText {
    let cell = |column| {
        at_column(values, column, width).map_or(" ", |value| LEVELS[step_of(value, range, LEVELS.len())])
    };
    styled(role, (0..width).map(cell).collect::<String>())
}

/// A grid of cells, the top row first. What is drawn later covers what was there.
pub struct Plot {
    range: RangeInclusive<f64>,
    rows: Vec<Vec<(Role, &'static str)>>,
    width: usize,
}

impl Plot {
    pub fn new(range: RangeInclusive<f64>, width: usize, height: usize) -> Self {
        Self { range, rows: vec![vec![(Role::Text, " "); width]; height.max(1)], width }
    }

    pub fn row_of(&self, value: f64) -> usize {
        self.rows.len() - 1 - step_of(value, &self.range, self.rows.len())
    }

    pub fn value_of(&self, row: usize) -> f64 {
        let share = row as f64 / (self.rows.len() - 1).max(1) as f64;
        self.range.end() - share * (self.range.end() - self.range.start())
    }

    pub fn band(&mut self, band: &[Option<(f64, f64)>], role: Role) {
        for column in 0..self.width {
            let Some((low, high)) = at_column(band, column, self.width) else { continue };
            (self.row_of(high)..=self.row_of(low)).for_each(|row| self.rows[row][column] = (role, "░"));
        }
    }

    pub fn level(&mut self, value: f64, role: Role) {
        let row = self.row_of(value);
        self.rows[row].fill((role, "╌"));
    }

    pub fn line(&mut self, values: &[Option<f64>], role: Role) {
        let mut before = None;
        for column in 0..self.width {
            let row = at_column(values, column, self.width).map(|value| self.row_of(value));
            let from = std::mem::replace(&mut before, row);
            let Some(to) = row else { continue };
            let from = from.unwrap_or(to);
            (from.min(to)..=from.max(to)).for_each(|row| self.rows[row][column] = (role, "│"));
            let (leaves, arrives) = match to.cmp(&from) {
                std::cmp::Ordering::Less => ("╯", "╭"),
                std::cmp::Ordering::Equal => ("─", "─"),
                std::cmp::Ordering::Greater => ("╮", "╰"),
            };
            (self.rows[from][column].1, self.rows[to][column].1) = (leaves, arrives);
        }
    }

    pub fn into_lines(self) -> impl Iterator<Item = StyledText> {
        let line = |row: Vec<_>| {
            row.into_iter().fold(StyledText::default(), |line, (role, cell)| line.and(role, cell))
        };
        self.rows.into_iter().map(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_drawn_over_the_band_and_breaks_where_it_has_no_value() {
        let mut plot = Plot::new(0.0..=3.0, 6, 4);
        plot.band(&[Some((0.0, 1.0))], Role::Old);
        plot.line(&[None, Some(1.0), Some(3.0), Some(2.0), None, Some(9.0)], Role::New);
        let drawn: Vec<_> = plot.into_lines().map(|line| line.to_string()).collect();
        assert_eq!(drawn, ["  ╭╮ ─", "  │╰  ", "░─╯░░░", "░░░░░░"]);
    }

    #[test]
    fn a_sparkline_fits_any_width_and_any_range() {
        let drawn =
            |range, width| sparkline(&[None, Some(0.0), Some(7.0)], &range, Role::New, width).to_string();
        assert_eq!([drawn(0.0..=7.0, 3), drawn(0.0..=7.0, 1), drawn(0.0..=7.0, 0)], [" ▁▇", "▇", ""]);
        assert_eq!(drawn(0.0..=0.0, 5), " ▁▁▇▇");
    }
}
