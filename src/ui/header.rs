//! The top line: where the operator is, and whether what they see can be trusted.

use ratatui::layout::Rect;

use super::{
    appearance::Appearance,
    canvas::{Canvas, cells, take_left},
    display, fit,
    screen_data::{ScreenData, Session},
    styled_text::{StyledText, muted, plain, strong, styled},
    theme::Role,
};
use crate::{
    model::{Freshness, text},
    plan::Until,
    rollout::Target,
};

const BETWEEN: &str = " › ";

pub fn draw(
    canvas: &mut Canvas,
    mut line: Rect,
    data: ScreenData,
    open: Option<&Target>,
    appearance: &Appearance,
) {
    canvas.line_right(&mut line, &freshness(data));
    let place = open.map_or_else(|| data.session.scope().to_owned(), Target::to_string);
    let needed = fit::width(&data.session.context).min(16) + fit::width(&place).min(30) + 5;
    for status in [read_only(data), window(data, open), elsewhere(data, open), forbidden(data)] {
        if status.width() + needed <= line.width.into() {
            canvas.line_right(&mut line, &status);
        }
    }
    let namespace = open.map(|target| target.key.namespace.as_str()).unwrap_or_default();
    let whole =
        [&data.session.context, namespace, &place].map(|part| fit::width(part) + 3).iter().sum::<usize>();
    if whole + 10 <= line.width.into() {
        canvas.line(take_left(&mut line, 10), &strong(Role::Accent, "rollgate"));
    }
    let room = usize::from(line.width);
    let context =
        fit::middle(&data.session.context, room.saturating_sub(fit::width(&place) + 5).max(room / 3));
    badge(canvas, &mut line, &context, data.session, appearance);
    let room = usize::from(line.width).saturating_sub(3);
    let namespace = if fit::width(namespace) + fit::width(&place) + 3 <= room { namespace } else { "" };
    let rest = StyledText::joined([plain(namespace), strong(Role::Text, fit::middle(&place, room))], BETWEEN);
    canvas.line(line, &muted(BETWEEN).then(rest));
}

/// Writes the context's name, in its colour if the config gives it one.
fn badge(canvas: &mut Canvas, line: &mut Rect, context: &str, session: &Session, appearance: &Appearance) {
    let name =
        strong(Role::Text, if session.colour.is_some() { format!(" {context} ") } else { context.into() });
    let place = take_left(line, cells(name.width()));
    canvas.line(place, &name);
    if let Some(colour) = session.colour {
        canvas.buffer.set_style(place, appearance.badge(colour));
    }
}

/// Names the cluster that a dialog would write to.
pub fn draw_cluster(canvas: &mut Canvas, mut line: Rect, session: &Session, appearance: &Appearance) {
    let context = fit::middle(&session.context, usize::from(line.width) / 2);
    badge(canvas, &mut line, &context, session, appearance);
    take_left(&mut line, 2);
    canvas.line(line, &muted(fit::middle(&session.server, line.width.into())));
}

fn freshness(data: ScreenData) -> StyledText {
    match &data.view.freshness {
        Freshness::Stale { since, .. } => {
            strong(Role::Danger, format!("✗ stale {}", data.clock.since(*since)))
        }
        _ if data.is_live() => styled(Role::Good, "● live"),
        _ => styled(Role::Busy, "◌ loading"),
    }
}

/// What takes the place of the sentence while the screen cannot be trusted.
pub fn staleness(data: ScreenData, has_data: bool) -> Option<StyledText> {
    let Freshness::Stale { cause, .. } = &data.view.freshness else { return None };
    let cause = display::capitalised(cause.trim_end_matches('.'));
    let state = if has_data { "This is old data, and writes are refused. " } else { "Nothing has loaded. " };
    Some(strong(Role::Danger, state).plain(format!("{cause}. Retrying.")))
}

fn read_only(data: ScreenData) -> StyledText {
    styled(Role::Accent, if data.session.readonly { "read-only" } else { "" })
}

fn window(data: ScreenData, open: Option<&Target>) -> StyledText {
    let own = open.and_then(|target| data.operation(target)?.until);
    let end = match (own, data.session.options.until) {
        (Some(end), _) | (None, Some(Until::At(end))) => end,
        _ => return StyledText::default(),
    };
    match end.duration_since(data.clock.now) {
        left if !left.is_positive() => strong(Role::Danger, "window closed"),
        left => {
            let role = if left.as_mins() < 10 { Role::Warning } else { Role::Text };
            muted("window ").and(role, format!("{} left", data.clock.span(left)))
        }
    }
}

fn elsewhere(data: ScreenData, open: Option<&Target>) -> StyledText {
    match (data.running().filter(|operation| Some(&operation.target) != open).count(), open) {
        (0, _) => StyledText::default(),
        (count, None) => styled(Role::Busy, format!("◐ {count} running")),
        (count, Some(_)) => styled(Role::Busy, format!("◐ {count} elsewhere")),
    }
}

fn forbidden(data: ScreenData) -> StyledText {
    match data.view.watches.iter().filter(|(_, state)| matches!(state, Freshness::Forbidden(_))).count() {
        0 => StyledText::default(),
        count => styled(Role::Warning, format!("? {} forbidden", text::count(count, "list"))),
    }
}
