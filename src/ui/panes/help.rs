//! Every key, command and shape, in as many columns as fit.

use strum::IntoEnumIterator;

use crate::ui::{
    command::COMMANDS,
    display::UnitStatus,
    fit,
    keys::{BINDINGS, KeyGroup, Keystroke},
    page::Page,
    styled_text::{StyledText, plain, strong, styled},
    theme::Role,
    widgets::Filter,
};

/// Two fit in 80 cells.
const COLUMN: usize = 37;
const GAP: usize = 2;
const MAX_COLUMNS: usize = 4;

pub fn write(page: &mut Page, filter: &Filter) {
    // A filter keeps whole lines, so it gets one entry to a line.
    let count =
        if filter.is_empty() { ((page.width + GAP) / (COLUMN + GAP)).clamp(1, MAX_COLUMNS) } else { 1 };
    let width = ((page.width + GAP) / count).saturating_sub(GAP);
    let mut columns: Vec<_> = (0..count).map(|_| Page::new(width)).collect();
    for group in KeyGroup::iter().filter(|group| *group != KeyGroup::Logs) {
        write_keys(shortest(&mut columns), group);
    }
    let commands = COMMANDS.iter().map(|(usage, help)| (format!(":{usage}"), *help));
    write_section(shortest(&mut columns), "Commands", commands.collect());
    write_keys(shortest(&mut columns), KeyGroup::Logs);
    write_shapes(shortest(&mut columns));
    for row in 0..columns.iter().map(|column| column.lines.len()).max().unwrap_or(0) {
        let part = |column: &Page| column.lines.get(row).cloned().unwrap_or_default().padded(width);
        page.lines.push(StyledText::joined(columns.iter().map(part), &" ".repeat(GAP)));
    }
}

fn shortest(columns: &mut [Page]) -> &mut Page {
    let at = (0..columns.len()).min_by_key(|at| columns[*at].lines.len()).unwrap_or(0);
    &mut columns[at]
}

fn write_title(column: &mut Page, title: &str) {
    column.gap();
    column.text(strong(Role::Text, title));
}

fn write_keys(column: &mut Page, group: KeyGroup) {
    let entries = BINDINGS.iter().filter(|binding| binding.group == group).map(|binding| {
        (binding.keys.iter().map(Keystroke::to_string).collect::<Vec<_>>().join(" "), binding.help)
    });
    write_section(column, &group.to_string(), entries.collect());
}

fn write_section(column: &mut Page, title: &str, entries: Vec<(String, &str)>) {
    write_title(column, title);
    let widest = entries.iter().map(|(keys, _)| fit::width(keys)).max().unwrap_or(0);
    for (keys, help) in entries {
        column.hanging(strong(Role::Accent, keys).padded(widest + GAP), plain(help));
    }
}

fn write_shapes(column: &mut Page) {
    write_title(column, "Shapes");
    let shapes = UnitStatus::iter().map(UnitStatus::indicator).chain([(Role::Mark, "◆", "marked")]);
    let shapes: Vec<_> =
        shapes.map(|(role, symbol, word)| styled(role, symbol).plain(format!(" {word}"))).collect();
    for row in shapes.chunks(3) {
        column.text(StyledText::joined(row.iter().cloned(), "  "));
    }
}
