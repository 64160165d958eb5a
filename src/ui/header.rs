//! The top line: where the operator is, and whether what they see can be trusted.

use ratatui::layout::Rect;

use super::{
    appearance::Appearance,
    canvas::{Canvas, cells, take_left},
    fit, look,
    phrase::{Phrase, muted, plain, say, strong},
    scene::Scene,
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
    scene: Scene,
    open: Option<&Target>,
    appearance: &Appearance,
) {
    canvas.line_right(&mut line, &freshness(scene));
    let place = open.map_or_else(|| scene.session.scope().to_owned(), Target::to_string);
    let needed = fit::width(&scene.session.context).min(16) + fit::width(&place).min(30) + 5;
    for status in [read_only(scene), window(scene, open), elsewhere(scene, open), forbidden(scene)] {
        if status.width() + needed <= line.width.into() {
            canvas.line_right(&mut line, &status);
        }
    }
    let namespace = open.map(|target| target.key.namespace.as_str()).unwrap_or_default();
    let whole =
        [&scene.session.context, namespace, &place].map(|part| fit::width(part) + 3).iter().sum::<usize>();
    if whole + 10 <= line.width.into() {
        canvas.line(take_left(&mut line, 10), &strong(Role::Accent, "rollgate"));
    }
    let room = usize::from(line.width);
    let context =
        fit::middle(&scene.session.context, room.saturating_sub(fit::width(&place) + 5).max(room / 3));
    badge(canvas, &mut line, &context, scene, appearance);
    let room = usize::from(line.width).saturating_sub(3);
    let namespace = if fit::width(namespace) + fit::width(&place) + 3 <= room { namespace } else { "" };
    let rest = Phrase::joined([plain(namespace), strong(Role::Text, fit::middle(&place, room))], BETWEEN);
    canvas.line(line, &muted(BETWEEN).then(rest));
}

/// Writes the context's name, in its colour if the config gives it one.
fn badge(canvas: &mut Canvas, line: &mut Rect, context: &str, scene: Scene, appearance: &Appearance) {
    let name = strong(
        Role::Text,
        if scene.session.colour.is_some() { format!(" {context} ") } else { context.into() },
    );
    let place = take_left(line, cells(name.width()));
    canvas.line(place, &name);
    if let Some(colour) = scene.session.colour {
        canvas.buffer.set_style(place, appearance.badge(colour));
    }
}

/// Names the cluster that a dialog would write to.
pub fn draw_cluster(canvas: &mut Canvas, mut line: Rect, scene: Scene, appearance: &Appearance) {
    let context = fit::middle(&scene.session.context, usize::from(line.width) / 2);
    badge(canvas, &mut line, &context, scene, appearance);
    take_left(&mut line, 2);
    canvas.line(line, &muted(fit::middle(&scene.session.server, line.width.into())));
}

fn freshness(scene: Scene) -> Phrase {
    match &scene.view.freshness {
        Freshness::Stale { since, .. } => {
            strong(Role::Danger, format!("✗ stale {}", scene.clock.since(*since)))
        }
        _ if scene.is_live() => say(Role::Good, "● live"),
        _ => say(Role::Busy, "◌ loading"),
    }
}

/// What takes the place of the sentence while the screen cannot be trusted.
pub fn staleness(scene: Scene, has_data: bool) -> Option<Phrase> {
    let Freshness::Stale { cause, .. } = &scene.view.freshness else { return None };
    let cause = look::capitalised(cause.trim_end_matches('.'));
    let state = if has_data { "This is old data, and writes are refused. " } else { "Nothing has loaded. " };
    Some(strong(Role::Danger, state).plain(format!("{cause}. Retrying.")))
}

fn read_only(scene: Scene) -> Phrase {
    say(Role::Accent, if scene.session.readonly { "read-only" } else { "" })
}

fn window(scene: Scene, open: Option<&Target>) -> Phrase {
    let own = open.and_then(|target| scene.operation(target)?.until);
    let end = match (own, scene.session.options.until) {
        (Some(end), _) | (None, Some(Until::At(end))) => end,
        _ => return Phrase::default(),
    };
    match end.duration_since(scene.clock.now) {
        left if !left.is_positive() => strong(Role::Danger, "window closed"),
        left => {
            let role = if left.as_mins() < 10 { Role::Warning } else { Role::Text };
            muted("window ").and(role, format!("{} left", scene.clock.span(left)))
        }
    }
}

fn elsewhere(scene: Scene, open: Option<&Target>) -> Phrase {
    match (scene.running().filter(|operation| Some(&operation.target) != open).count(), open) {
        (0, _) => Phrase::default(),
        (count, None) => say(Role::Busy, format!("◐ {count} running")),
        (count, Some(_)) => say(Role::Busy, format!("◐ {count} elsewhere")),
    }
}

fn forbidden(scene: Scene) -> Phrase {
    match scene.view.watches.iter().filter(|(_, state)| matches!(state, Freshness::Forbidden(_))).count() {
        0 => Phrase::default(),
        count => say(Role::Warning, format!("? {} forbidden", text::count(count, "list"))),
    }
}
