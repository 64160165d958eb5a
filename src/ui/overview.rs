//! Every rollout in scope, those that need the operator first.

use std::collections::HashMap;

use ratatui::layout::Rect;

use super::{
    canvas::{Canvas, cells, take_bottom},
    display::{self, DisplayPhase},
    fit,
    page::Page,
    rollout::evidence,
    styled_text::{StyledText, muted, plain, strong, styled},
    theme::Role,
    widgets::{Card, Column, Filter, Row, Table, progress},
};
use crate::{
    kinds::release::is_release,
    model::text,
    rollout::{Phase, Summary, Target},
};

const WIDEST_IMAGE: usize = 30;
const WIDEST_BUDGET: usize = 18;

#[derive(Debug)]
pub struct OverviewScreen {
    pub table: Table<Target>,
    pub filter: Filter,
    /// Places in the engine's list.
    rows: Vec<usize>,
}

impl OverviewScreen {
    pub fn new() -> Self {
        let mut table = Table::default();
        table.cursor.pinned_to_top = true;
        Self { table, filter: Filter::default(), rows: Vec::new() }
    }

    pub fn refresh(&mut self, summaries: &[Summary]) {
        let kept = |at: &usize| {
            let summary @ Summary { target, image, .. } = &summaries[*at];
            let fields = [&target.key.name, &target.key.namespace, image].map(|field| field.as_str());
            let words = [target.kind.name, target.kind.short_name(), DisplayPhase::of(summary).indicator().2];
            self.filter.keeps(fields.into_iter().chain(words))
        };
        self.rows = (0..summaries.len()).filter(kept).collect();
        // A release's workloads follow its own row, in their order.
        let releases: HashMap<_, _> = summaries
            .iter()
            .filter(|row| is_release(&row.target))
            .map(|row| (&row.target.key, row))
            .collect();
        self.rows.sort_by_key(|at| {
            let row = &summaries[*at];
            let head = row.place.as_ref().map_or(Some(row), |place| releases.get(&place.release).copied());
            (head.map(|head| (DisplayPhase::of(head), &head.target)), &row.place, &row.target)
        });
        self.table.cursor.follow(self.rows.iter().map(|at| summaries[*at].target.clone()).collect());
    }

    pub fn selected<'s>(&self, summaries: &'s [Summary]) -> Option<&'s Summary> {
        summaries.get(*self.rows.get(self.table.cursor.index())?)
    }

    /// Fills the room under a short list with what each unfinished rollout waits for, and the selected one's evidence.
    fn draw_waiting(&self, canvas: &mut Canvas, area: &mut Rect, summaries: &[Summary], spare: usize) {
        let unfinished = self
            .rows
            .iter()
            .map(|at| &summaries[*at])
            .filter(|summary| summary.phase != Phase::Complete && !is_release(&summary.target));
        let unfinished: Vec<_> = unfinished.take(spare).collect();
        if unfinished.is_empty() || spare < 5 {
            return;
        }
        let mut page = Page::new(Card::room(*area));
        let names = unfinished.iter().map(|summary| fit::width(name(&summary.target))).max().unwrap_or(0);
        let names = names.min(page.width / 4);
        for summary in unfinished {
            let (role, symbol, _) = DisplayPhase::of(summary).indicator();
            let prefix = styled(role, format!("{symbol} ")).plain(fit::middle(name(&summary.target), names));
            page.hanging(prefix.padded(names + 4), muted(situation(summary)));
        }
        let left = spare.saturating_sub(page.lines.len() + 3);
        let judged = self.selected(summaries).filter(|row| (1..left).contains(&row.signals.len()));
        let judged = judged.map(|row| {
            let title = format!("Evidence of {}", name(&row.target));
            Card::new(title, muted(row.image.as_str()), evidence::rows(row.signals.iter(), page.width))
        });
        let cards = [Card::new("Under way", StyledText::default(), page.lines)].into_iter().chain(judged);
        Card::stack(canvas, take_bottom(area, cells(spare)), cards.collect());
    }

    /// `empty` is what to say when there is no rollout at all.
    pub fn draw(
        &mut self,
        canvas: &mut Canvas,
        mut area: Rect,
        title: &str,
        summaries: &[Summary],
        driven: &[&Target],
        empty: &StyledText,
    ) {
        let spare = usize::from(area.height).saturating_sub(summaries.len() + 3);
        self.draw_waiting(canvas, &mut area, summaries, spare);
        let inside = canvas.panel(area, title, self.filter.caption(self.rows.len(), summaries.len()));
        let namespaces = summaries.iter().map(|row| &row.target.key.namespace).filter(|it| !it.is_empty());
        let tells_apart = namespaces.clone().min() != namespaces.max();
        let columns = [
            Column::word("kind"),
            Column::name("namespace").spare(if tells_apart { 1 } else { 4 }),
            Column::name("name"),
            Column::word("progress"),
            Column::word("phase"),
            Column::word("canary").spare(3),
            Column::word("budget").spare(2),
            Column::word("tightest pdb").spare(6),
            Column::text("target").spare(5),
        ];

        let (rows, is_nested) = (&self.rows, summaries.iter().any(|row| is_release(&row.target)));
        self.table
            .draw(canvas, inside, &columns, |at| row(&summaries[rows[at]], driven, is_nested, area.width));
        if self.rows.is_empty() {
            let unmatched = display::no_match("rollout");
            canvas.centred(inside, if summaries.is_empty() { empty } else { &unmatched });
        }
    }
}

pub fn name(target: &Target) -> &str {
    if target.key.name.is_empty() { "all nodes" } else { &target.key.name }
}

pub fn situation(summary: &Summary) -> String {
    let Summary { ready, total, .. } = summary;
    let by_phase =
        || format!("It is {}, with {ready} of {total} ready.", DisplayPhase::of(summary).indicator().2);
    summary.situation.clone().unwrap_or_else(by_phase)
}

fn row(summary: &Summary, driven: &[&Target], is_nested: bool, width: u16) -> Row {
    let narrow = width < 104;
    // Under its heading, a cell's first word or shape says enough.
    let brief = |cell: StyledText| if narrow { cell.first_word() } else { cell };
    let Summary { target, phase, updated, total, .. } = summary;
    let name = name(target);
    let at_rest = *phase == Phase::Complete;
    let bar = usize::from(width.saturating_sub(112) / 4).clamp(4, 24);
    let bar =
        (!narrow).then(|| progress(*updated, *total, if at_rest { Role::Muted } else { Role::New }, bar));
    let (allowance, budget) = match &summary.budget {
        None => (styled(Role::Warning, "? unknown"), ""),
        Some(None) => (muted("-"), ""),
        Some(Some(budget)) => (display::allowance(budget), budget.meta.name().as_str()),
    };
    let display_phase = DisplayPhase::of(summary);
    let (role, symbol, phase) = display_phase.indicator();
    let phase = if narrow { display_phase.word() } else { phase };
    let cells = vec![
        muted(if narrow { target.kind.short_name() } else { target.kind.name }),
        muted(target.key.namespace.as_str()),
        muted(if is_nested && summary.place.is_some() { "· " } else { "" }).then(if at_rest {
            plain(name)
        } else {
            strong(Role::Text, name)
        }),
        StyledText::joined(bar.into_iter().chain([plain(format!("{updated}/{total}"))]), " "),
        styled(role, format!("{symbol} ")).and(if at_rest { Role::Muted } else { role }, phase),
        brief(summary.verdict.map_or_else(|| muted("…"), display::verdict)),
        allowance,
        muted(fit::middle(budget, WIDEST_BUDGET)),
        muted(fit::middle(
            summary.image.rsplit(|c| c == '/' || c == ':' && width < 150).next().unwrap_or_default(),
            WIDEST_IMAGE,
        )),
    ];
    Row { mark: styled(Role::Busy, if driven.contains(&target) { "●" } else { "" }), cells }
}

/// "12 rollouts  ✗ 1 failed  ▶ 2 awaiting approval", in fewer words if that is wider than `room`.
pub fn tally(summaries: &[Summary], room: usize) -> StyledText {
    let mut phases: Vec<_> =
        summaries.iter().filter(|row| !is_release(&row.target)).map(DisplayPhase::of).collect();
    phases.sort_unstable();
    let worded = |name: fn(DisplayPhase) -> &'static str| {
        let counts = phases.chunk_by(PartialEq::eq).map(|same| {
            let (role, symbol, _) = same[0].indicator();
            styled(role, symbol).plain(format!(" {} ", same.len())).muted(name(same[0]))
        });
        StyledText::joined([plain(text::count(phases.len(), "rollout"))].into_iter().chain(counts), "  ")
    };
    let full = worded(|display_phase| display_phase.indicator().2);
    if full.width() <= room { full } else { worded(DisplayPhase::word) }
}
