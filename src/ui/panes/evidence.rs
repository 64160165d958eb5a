//! Every signal, and a chart of the selected one: the new pods over the band of the old.

use ratatui::layout::Rect;

use crate::{
    model::Name,
    rollout::{Rollout, Signal},
    ui::{
        canvas::{Canvas, Hit, cells, padded, take_bottom, take_top},
        clock::DisplayClock,
        rollout::evidence::{is_notable, role, rows},
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::{Card, Cursor, Plot},
    },
};

const AXIS: usize = 8;
const ROWS_BETWEEN_LABELS: usize = 4;

#[derive(Debug, Default)]
pub struct Evidence {
    pub cursor: Cursor<Name>,
}

impl Evidence {
    /// Opens on the worst signal that there is a chart of.
    pub fn of(rollout: &Rollout) -> Self {
        let (mut pane, signals) = (Self::default(), &rollout.evidence.signals);
        pane.follow(signals);
        let has_band = |signal: &Signal| signal.chart.band.iter().any(Option::is_some);
        let rank =
            |(_, signal): &(usize, &Signal)| (!is_notable(signal), signal.reading.verdict, !has_band(signal));
        pane.cursor.click(signals.iter().enumerate().min_by_key(rank).map_or(0, |(at, _)| at));
        pane
    }

    fn follow(&mut self, signals: &[Signal]) {
        self.cursor.follow(signals.iter().map(|signal| signal.reading.name.clone()).collect());
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, rollout: &Rollout, clock: &DisplayClock) {
        let signals = &rollout.evidence.signals;
        let mut inside = canvas.panel(area, "Evidence", StyledText::default());
        if signals.is_empty() {
            return canvas.centred(
                inside,
                &muted("There is nothing to compare until a new unit is ready beside the old ones."),
            );
        }
        self.follow(signals);
        let (width, at) = (Card::room(area), self.cursor.index());
        let listed = signals.len().min(usize::from(inside.height / 4).max(1));
        let first = (at + 1).saturating_sub(listed);
        let mut lines = rows(signals.iter(), width.saturating_sub(2));
        canvas.line(padded(take_top(&mut inside, 1)), &plain("  ").then(lines.remove(0)));
        for (index, line) in lines.into_iter().enumerate().skip(first).take(listed) {
            let row = take_top(&mut inside, 1);
            canvas.line(padded(row), &strong(Role::Accent, if index == at { "▸ " } else { "  " }).then(line));
            canvas.hits.add(row, Hit::Row(index));
        }

        let signal = &signals[at];
        let place = muted(if listed < signals.len() {
            format!("{} of {}", at + 1, signals.len())
        } else {
            String::new()
        });
        canvas.divider(take_top(&mut inside, 1), strong(Role::Accent, signal.reading.name.as_str()), place);
        let sentence = plain(format!("{}.", signal.sentence())).wrap_within(width, 3);
        canvas.lines(padded(take_top(&mut inside, cells(sentence.len()))), &sentence);
        if signal.chart.is_empty() {
            return canvas.centred(inside, &muted("There is nothing to chart."));
        }
        draw_chart(canvas, padded(inside), signal, clock);
    }
}

fn draw_chart(canvas: &mut Canvas, mut area: Rect, signal: &Signal, clock: &DisplayClock) {
    let Signal { chart, reading, .. } = signal;
    let mut foot = take_bottom(&mut area, 1);
    let height = usize::from(area.height);
    let mut plot = Plot::new(chart.range(), usize::from(area.width).saturating_sub(AXIS + 1), height);
    plot.band(&chart.band, Role::Old);
    chart.limits.iter().for_each(|limit| plot.level(*limit, Role::Warning));
    for (at, (_, values)) in chart.lines.iter().enumerate().rev() {
        plot.line(values, if at == 0 { role(signal) } else { Role::New });
    }
    let label = |row: usize| {
        let from_bottom = height - 1 - row;
        let is_labelled = row == 0 || from_bottom.is_multiple_of(ROWS_BETWEEN_LABELS) && row > 1;
        let text = if is_labelled { reading.show(Some(plot.value_of(row))) } else { String::new() };
        muted(format!("{text:>0$} ", AXIS - 1)).and(Role::Border, if is_labelled { "┤" } else { "│" })
    };
    let labels: Vec<_> = (0..height).map(label).collect();
    let lines: Vec<_> =
        labels.into_iter().zip(plot.into_lines()).map(|(label, line)| label.then(line)).collect();
    canvas.lines(area, &lines);

    canvas.line_right(&mut foot, &muted(clock.stamp(chart.until)));
    let others = if chart.lines.len() > 1 { format!(" +{}", chart.lines.len() - 1) } else { String::new() };
    let legend = [
        chart.lines.first().map(|(name, _)| styled(role(signal), "── ").muted(format!("{name}{others}"))),
        chart.band.iter().any(Option::is_some).then(|| styled(Role::Old, "░░ ").muted("old")),
        (!chart.limits.is_empty()).then(|| styled(Role::Warning, "╌╌ ").muted("limit")),
    ];
    let start = plain("").padded(AXIS + 1).muted(clock.stamp(chart.from));
    canvas.line(foot, &StyledText::joined([start].into_iter().chain(legend.into_iter().flatten()), "   "));
}
