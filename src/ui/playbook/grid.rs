//! A row for each context, under its stage, and a column for each step.

use ratatui::layout::Rect;

use super::indicator;
use crate::{
    model::text,
    playbook::{Approving, Playbook, Reading, Stage, State},
    ui::{
        canvas::{Canvas, Hit, cells, padded, take_left, take_top},
        fit,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
    },
};

const NARROWEST_STEP: usize = 14;
const WIDEST_STEP: usize = 30;
const WIDEST_CONTEXT: usize = 28;

enum Line<'a> {
    Stage(&'a Stage),
    /// With its index.
    Context(usize, &'a str),
}

/// With its frame and its two rows of titles.
pub fn height(playbook: &Playbook) -> usize {
    playbook.stages.len() + playbook.contexts().count() + 4
}

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    playbook: &Playbook,
    readings: &[Reading],
    selected: usize,
    (top, left): &mut (usize, usize),
) {
    let steps = playbook.steps.len();
    let room = usize::from(area.width).saturating_sub(4);
    let names = playbook
        .contexts()
        .map(|(_, _, context)| fit::width(context))
        .max()
        .unwrap_or(0)
        .min(WIDEST_CONTEXT)
        .min(room / 3)
        + 1;
    let shown = (room.saturating_sub(names) / NARROWEST_STEP).clamp(1, steps);
    let width = (room.saturating_sub(names) / shown).min(WIDEST_STEP);
    *left = (*left).clamp((selected % steps + 1).saturating_sub(shown), selected % steps).min(steps - shown);
    let columns = *left..*left + shown;
    let more = if shown < steps {
        format!("{} to {} of {steps}", columns.start + 1, columns.end)
    } else {
        String::new()
    };
    let mut inside = canvas.panel(area, "Steps", muted(more));

    let (mut labels, mut changes) = (padded(take_top(&mut inside, 1)), padded(take_top(&mut inside, 1)));
    take_left(&mut labels, cells(names));
    take_left(&mut changes, cells(names));
    for step in &playbook.steps[columns.clone()] {
        let (label, change) = (step.label().replace("nodes -l ", "nodes "), step.change_in_words());
        let short = |text: &str| format!("  {}", fit::middle(text, width.saturating_sub(2)));
        canvas.line(take_left(&mut labels, cells(width)), &strong(Role::Text, short(&label)));
        canvas.line(
            take_left(&mut changes, cells(width)),
            &muted(short(change.rsplit('/').next().unwrap_or_default())),
        );
    }

    let mut lines = Vec::new();
    for (index, (_, stage, context)) in playbook.contexts().enumerate() {
        lines.extend(stage.contexts.first().filter(|first| *first == context).map(|_| Line::Stage(stage)));
        lines.push(Line::Context(index, context));
    }
    let at = lines
        .iter()
        .position(|line| matches!(line, Line::Context(index, _) if *index == selected / steps))
        .unwrap_or(0);
    let height = usize::from(inside.height);
    *top = (*top)
        .min(at.saturating_sub(1))
        .max((at + 1).saturating_sub(height))
        .min(lines.len().saturating_sub(height));
    let affixes = fit::CommonAffixes::among(playbook.contexts().map(|(_, _, context)| context));
    for (line, row) in lines.iter().skip(*top).zip(inside.rows()) {
        match line {
            Line::Stage(stage) => {
                canvas.divider(row, strong(Role::Accent, &*stage.name), muted(rules(stage)))
            }
            Line::Context(index, context) => {
                let mut row = padded(row);
                canvas.line(take_left(&mut row, cells(names)), &plain(affixes.cut(context, names - 1)));
                for (leg, reading) in
                    readings.iter().enumerate().skip(index * steps + columns.start).take(shown)
                {
                    let place = take_left(&mut row, cells(width));
                    let cursor = strong(Role::Accent, if leg == selected { "▸ " } else { "  " });
                    canvas.line(place, &cursor.then(cell(reading, width.saturating_sub(2))));
                    if leg == selected {
                        canvas.buffer.set_style(place, canvas.theme.selection());
                    }
                    canvas.hits.add(place, Hit::Row(leg));
                }
            }
        }
    }
    canvas.scrollbar(inside, *top, lines.len());
}

/// "auto · bake 1h · Sat 02:00-04:30 UTC".
fn rules(Stage { approval, bake, window, .. }: &Stage) -> String {
    let auto = (*approval == Approving::Auto).then(|| "auto".to_owned());
    let all = [
        auto,
        bake.map(|bake| format!("bake {}", text::duration(bake))),
        window.as_ref().map(ToString::to_string),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

/// Its symbol, and as much of its count and its state as fits.
fn cell(reading: &Reading, room: usize) -> StyledText {
    let (role, symbol, word) = indicator(reading);
    let is_moving = !matches!(reading.state(), State::Done | State::Pending);
    let count = reading
        .progress
        .filter(|_| is_moving)
        .map(|(updated, total)| format!("{updated}/{total} "))
        .unwrap_or_default();
    let wordings = [word, word.trim_start_matches("awaiting "), if count.is_empty() { word } else { "" }];
    let word = wordings.into_iter().find(|word| 2 + count.len() + word.len() <= room).unwrap_or(word);
    styled(role, format!("{symbol} ")).plain(count).and(role, word)
}
