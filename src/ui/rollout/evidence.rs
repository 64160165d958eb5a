//! The signals as rows: new, old, a sparkline and the verdict.

use ratatui::layout::Rect;

use crate::{
    rollout::{Signal, SignalVerdict},
    ui::{
        canvas::{Canvas, cells, padded, take_top},
        fit,
        keys::KeyAction,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::{Card, sparkline},
    },
};

const VALUE: usize = 8;
const VERDICT: usize = 11;
const LONGEST_NAME: usize = 22;

pub fn role(signal: &Signal) -> Role {
    match signal.reading.verdict {
        SignalVerdict::Fine => Role::New,
        SignalVerdict::Worse if signal.is_binding() => Role::Danger,
        _ => Role::Warning,
    }
}

fn verdict(signal: &Signal) -> StyledText {
    match signal.reading.verdict {
        SignalVerdict::Fine => styled(Role::Good, "✓ fine"),
        SignalVerdict::Worse if signal.is_binding() => strong(Role::Danger, "✗ worse"),
        SignalVerdict::Worse => strong(Role::Warning, "! worse"),
        other => styled(if signal.is_binding() { Role::Warning } else { Role::Muted }, format!("? {other}")),
    }
}

/// Whether it bears on the decision, so that a small screen makes room for it.
pub fn is_notable(signal: &Signal) -> bool {
    signal.is_binding() || signal.reading.verdict == SignalVerdict::Worse
}

/// "✓ fine: neighbours, node   ? unclear: cpu".
pub fn in_brief(signals: &[&Signal]) -> StyledText {
    let mut signals = signals.to_vec();
    signals.sort_by_key(|signal| signal.reading.verdict);
    let group = |alike: &[&Signal]| {
        let names: Vec<_> = alike.iter().map(|signal| signal.reading.name.as_str()).collect();
        verdict(alike[0]).muted(format!(": {}", names.join(", ")))
    };
    StyledText::joined(signals.chunk_by(|a, b| a.reading.verdict == b.reading.verdict).map(group), "   ")
}

/// The titles, and then a row for each signal.
pub fn rows<'s>(signals: impl Iterator<Item = &'s Signal> + Clone, width: usize) -> Vec<StyledText> {
    let name =
        signals.clone().map(|signal| fit::width(&signal.reading.name)).fold(6, usize::max).min(LONGEST_NAME);
    let room = width.saturating_sub(name + 2 + 2 * VALUE + VERDICT);
    let spark = room.saturating_sub(2).min(if room > 70 { 24 } else { 12 });
    let remark = Some(room.saturating_sub(spark + 2)).filter(|room| *room >= 16);
    let titles =
        plain("").padded(name + 2).then(styled(Role::New, "■ new").padded(VALUE)).and(Role::Old, "□ old");
    let row = |signal: &Signal| {
        let Signal { reading, chart, .. } = signal;
        let line = chart.lines.first().map_or(&[][..], |(_, values)| values);
        let first = line.iter().position(Option::is_some).unwrap_or(0);
        // The old pods' level is at most half way up, so that a tall line means more than they have.
        let (low, high) = chart.range().into_inner();
        let range = low..=high.max(2.0 * reading.old.unwrap_or_default());
        plain(fit::middle(&reading.name, name))
            .padded(name + 2)
            .then(plain(reading.show(reading.new)).padded(VALUE))
            .then(muted(reading.show(reading.old)).padded(VALUE))
            .then(sparkline(&line[first..], &range, role(signal), spark).padded(spark + 2))
            .then(verdict(signal).padded(VERDICT))
            .then(remark.map(|room| muted(&signal.remark).cut(room)).unwrap_or_default())
    };
    [titles].into_iter().chain(signals.map(row)).collect()
}

/// Takes a panel off the top of `area`, of at most `most` rows. Where they do not all fit, the worst stay.
pub fn draw_panel(canvas: &mut Canvas, area: &mut Rect, signals: &[Signal], most: u16) {
    const CHROME: usize = 3;
    let room = usize::from(most).saturating_sub(CHROME);
    let mut shown: Vec<_> = signals.iter().collect();
    if shown.len() > room {
        shown.retain(|signal| is_notable(signal));
        shown.sort_by_key(|signal| signal.reading.verdict);
        shown.truncate(room);
    }
    if shown.is_empty() {
        return;
    }
    let panel = take_top(area, cells(shown.len() + CHROME));
    let hint = match signals.len() - shown.len() {
        0 => " chart".to_owned(),
        others => format!(" chart, and {others} more"),
    };
    let inside = canvas.panel(panel, "Evidence", strong(Role::Accent, KeyAction::Evidence.key()).muted(hint));
    canvas.lines(padded(inside), &rows(shown.iter().copied(), Card::room(panel)));
}
