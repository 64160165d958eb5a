//! The revision history, and how the selected revision differs from the target.

use ratatui::layout::Rect;

use crate::{
    model::{Name, text},
    rollout::{Difference, Revision, Rollout},
    ui::{
        canvas::{Canvas, cells, padded, take_top},
        clock::DisplayClock,
        display,
        styled_text::{StyledText, muted, plain, strong},
        theme::Role,
        widgets::{Column, Motion, Scroll, Table},
    },
};

const MAX_ROWS: usize = 6;

#[derive(Debug, Default)]
pub struct Revisions {
    pub table: Table<Name>,
    scroll: Scroll,
    /// The last diff, and the two revisions that it is between.
    diff: Option<([Name; 2], Vec<StyledText>)>,
}

impl Revisions {
    pub fn of(rollout: &Rollout) -> Self {
        let mut pane = Self::default();
        pane.table.cursor.follow(ids(rollout));
        if let Some(old) = rollout.old_revision().or(rollout.revisions.get(1)) {
            pane.table.cursor.select(&old.id);
        }
        pane
    }

    fn selected<'r>(&self, rollout: &'r Rollout) -> Option<&'r Revision> {
        rollout.revisions.iter().find(|revision| Some(&revision.id) == self.table.cursor.selected())
    }

    /// Steps choose a revision; longer motions scroll the diff.
    pub fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Up | Motion::Down => self.table.cursor.go(motion),
            _ => self.scroll.go(motion),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, rollout: &Rollout, clock: &DisplayClock) {
        self.table.cursor.follow(ids(rollout));
        let mut inside = canvas.panel(area, "Revisions", StyledText::default());
        let columns = [
            Column::word("revision"),
            Column::number(format!("{}s", rollout.profile().noun)),
            Column::number("age").spare(1),
            Column::text("images"),
        ];
        let list = take_top(&mut inside, cells(rollout.revisions.len().min(MAX_ROWS) + 1));
        self.table.draw(canvas, list, &columns, |row| {
            let revision = &rollout.revisions[row];
            let target = if revision.is_target { " target" } else { "" };
            let name = display::revision(revision).plain(name(revision)).and(Role::New, target);
            let age = revision.created.map(|created| clock.since(created)).unwrap_or_default();
            vec![name, plain(revision.units.to_string()), muted(age), plain(text::names(&revision.images))]
                .into()
        });
        let (Some(old), Some(new)) = (self.selected(rollout), rollout.target_revision()) else { return };
        let title = strong(Role::Accent, format!("{} → {}", name(old), name(new)));
        let between = [old.id.clone(), new.id.clone()];
        if self.diff.as_ref().is_none_or(|(known, _)| *known != between) {
            (self.diff, self.scroll) = (Some((between, diff(old, new))), Scroll::default());
        }
        let lines = self.diff.iter().flat_map(|(_, lines)| lines);
        let lines: Vec<_> = lines.flat_map(|line| line.hang(4, padded(inside).width.into())).collect();
        let remark = if lines.len() >= inside.height.into() { "pgdn and pgup scroll" } else { "" };
        canvas.divider(take_top(&mut inside, 1), title, muted(remark));
        self.scroll.draw(canvas, inside, &lines);
    }
}

fn ids(rollout: &Rollout) -> Vec<Name> {
    rollout.revisions.iter().map(|revision| revision.id.clone()).collect()
}

fn name(revision: &Revision) -> String {
    if revision.number > 0 { format!("#{}", revision.number) } else { revision.id.to_string() }
}

fn diff(old: &Revision, new: &Revision) -> Vec<StyledText> {
    match Difference::between(&old.template, &new.template) {
        Difference::None if old.is_target => {
            vec![muted("This is the target. Select another revision to compare.")]
        }
        Difference::None => vec![muted("Their templates do not differ.")],
        Difference::OrderOnly => {
            vec![plain("No real change: only lists whose order means nothing were reordered.")]
        }
        Difference::Lines(lines) => lines.iter().map(display::diff_line).collect(),
    }
}
