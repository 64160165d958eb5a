//! Every disruption budget in scope, those that would block a drain first.

use ratatui::layout::Rect;

use crate::{
    model::Key,
    safety::BudgetRow,
    ui::{
        canvas::Canvas,
        display,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
        widgets::{Column, Filter, Row, Table},
    },
};

#[derive(Debug, Default)]
pub struct Budgets {
    pub table: Table<Key>,
    pub filter: Filter,
}

impl Budgets {
    /// `empty` is what to say when there are none.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, all: &[BudgetRow], empty: &StyledText) {
        let kept = |row: &&BudgetRow| {
            self.filter.keeps([row.budget.meta.namespace().as_str(), row.budget.meta.name()])
        };
        let rows: Vec<_> = all.iter().filter(kept).collect();
        self.table.cursor.follow(rows.iter().map(|row| row.budget.meta.key.clone()).collect());
        let inside = canvas.panel(area, "Disruption budgets", self.filter.caption(rows.len(), all.len()));
        let columns = [
            Column::name("namespace").spare(1),
            Column::name("name"),
            Column::word("rule").spare(3),
            Column::number("healthy").spare(2),
            Column::word("now").spare(1),
            Column::text("blocks a drain"),
        ];
        self.table.draw(canvas, inside, &columns, |at| row(rows[at]));
        if rows.is_empty() {
            canvas.centred(inside, &if all.is_empty() { empty.clone() } else { display::no_match("budget") });
        }
    }
}

fn row(BudgetRow { budget, blocker }: &BudgetRow) -> Row {
    vec![
        muted(budget.meta.namespace().as_str()),
        plain(budget.meta.name().as_str()),
        muted(budget.threshold.map(|threshold| threshold.to_string()).unwrap_or_default()),
        plain(format!("{}/{}", budget.current_healthy, budget.expected_pods)),
        display::allowance(budget),
        match blocker {
            Some(blocker) => styled(Role::Danger, "✗ ").plain(blocker.to_string()),
            None => muted("no"),
        },
    ]
    .into()
}
