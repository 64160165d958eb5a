//! The header of a rollout: its stages, and the sentence that says what to do next.

use ratatui::layout::Rect;

use crate::{
    engine::OperationView,
    kinds::Verb,
    model::{Container, ContainerState, text},
    rollout::{Ability, Code, Gate, Order, Phase, Rollout, Stage, Verdict},
    safety::window,
    ui::{
        canvas::{Canvas, cells, take_left},
        display::{DisplayPhase, with_keys},
        fit,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, strong, styled},
        theme::Role,
        widgets::progress,
    },
};

pub fn draw_stages(canvas: &mut Canvas, mut line: Rect, rollout: &Rollout, data: ScreenData) {
    let (updated, total) = (rollout.updated(), rollout.total);
    let bar = usize::from(line.width).saturating_sub(100).min(30);
    let bar =
        if bar >= 8 { progress(updated, total, Role::New, bar).plain(" ") } else { StyledText::default() };
    canvas.line_right(&mut line, &bar.strong(Role::Text, format!("{updated}/{total}")));
    let running = data.operation(&rollout.target).map(|operation| operation.verb);
    let display_phase = match running {
        // A drain changes no phase.
        Some(_) if rollout.phase == Phase::Complete => DisplayPhase::Unfinished(Phase::Progressing),
        _ => DisplayPhase::new(&rollout.target, rollout.phase, updated >= total),
    };
    let (steps, at) = match (rollout.phase, running) {
        (Phase::Complete, Some(verb)) => (vec![verb.to_string()], 0),
        (Phase::Complete, None) => (vec![display_phase.indicator().2.to_owned()], 0),
        _ => steps(rollout, width(rollout, data), running),
    };
    let images = images(rollout, usize::from(line.width) * 3 / 5);
    let room = usize::from(line.width).saturating_sub(images.width() + 3);
    let step = |(index, name): (usize, &String)| match (index.cmp(&at), display_phase.indicator()) {
        (std::cmp::Ordering::Less, _) => styled(Role::Good, "✓ ").muted(name),
        (std::cmp::Ordering::Equal, (role, symbol, _)) => strong(role, format!("{symbol} {name}")),
        (std::cmp::Ordering::Greater, _) => muted(format!("○ {name}")),
    };
    let from = |first: usize, count: usize, between| {
        StyledText::joined(steps.iter().enumerate().skip(first).take(count).map(step), between)
    };
    let forms =
        [from(0, 9, " ── "), from(0, 9, " ─ "), from(0, 9, "  "), from(at.saturating_sub(1), 3, " ─ ")];
    let stages = forms.into_iter().find(|form| form.width() <= room).unwrap_or_else(|| from(at, 1, ""));
    canvas.line(take_left(&mut line, cells(images.width() + if images.is_empty() { 0 } else { 3 })), &images);
    canvas.line(line, &stages);
}

fn width(rollout: &Rollout, data: ScreenData) -> usize {
    let recorded = rollout.record.as_ref().and_then(|record| record.width);
    let options = &data.session.options;
    let planned =
        || options.width.or(recorded).or(options.default_width).unwrap_or(rollout.width()).of(rollout.total);
    data.operation(&rollout.target).map_or_else(planned, |operation| operation.width).max(1)
}

/// "agent:1.8.2 → 1.9.0".
fn images(rollout: &Rollout, room: usize) -> StyledText {
    let Some(target) = rollout.target_revision() else { return StyledText::default() };
    let new = target.headline(rollout.old_revision());
    let Some(old) = rollout.old_revision().map(|old| old.headline(Some(target))) else {
        return plain(fit::middle(&new, room));
    };
    let same_image = old.split_once(':').and_then(|(name, _)| new.strip_prefix(name)?.strip_prefix(':'));
    let new = fit::middle(same_image.unwrap_or(&new), room / 2);
    let old = plain(fit::middle(&old, room.saturating_sub(fit::width(&new) + 3)));
    // Nodes that merely differ are not on their way from one to the other.
    old.muted(if rollout.phase == Phase::Complete { ", " } else { " → " }).strong(Role::New, new)
}

/// The steps of this rollout, and the one that it is at.
fn steps(rollout: &Rollout, width: usize, running: Option<Verb>) -> (Vec<String>, usize) {
    let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect();
    let finished = rollout.units.iter().all(|unit| unit.is_done());
    match (rollout.phase, rollout.stage(), rollout.gate) {
        (Phase::Armed, ..) => return (names(&["gate closed", "your change", "canary", "approval"]), 1),
        _ if rollout.is_reopened() => return (names(&["GATE OPEN: its controller drives"]), 0),
        (_, Some(Stage::Aborting), _) => {
            return (names(&["abort", "put back", "restore"]), 1 + usize::from(finished));
        }
        (_, Some(Stage::HandedOff), _) => {
            return (names(&["approval", "handed off", "restore"]), 1 + usize::from(finished));
        }
        (_, _, Gate::Open) => return (names(&["no gate: its controller drives"]), 0),
        _ => {}
    }
    let at = match rollout.canary.verdict {
        _ if finished && !matches!(rollout.canary.verdict, Verdict::Soaking | Verdict::Unclear) => 4,
        // There is no verdict while the controller catches up with a step.
        Verdict::None if running == Some(Verb::Approve) && !rollout.observed => 3,
        Verdict::None | Verdict::Pending | Verdict::Failed => 0,
        Verdict::Soaking => 1,
        Verdict::Healthy | Verdict::Unclear
            if rollout.driver.is_none()
                && matches!(rollout.phase, Phase::AwaitingApproval | Phase::Blocked) =>
        {
            2
        }
        Verdict::Healthy | Verdict::Unclear => 3,
    };
    (names(&["canary", "soak", "approval", &format!("{width} at a time"), "restore"]), at)
}

/// What is happening, and what the operator can do about it.
pub fn sentence(rollout: &Rollout, data: ScreenData) -> (StyledText, StyledText) {
    let operation = data.operation(&rollout.target);
    let situation = match operation.and_then(|operation| operation.waits.first()) {
        Some(wait) => styled(Role::Warning, "Waiting: ").plain(format!("{}.", wait.trim_end_matches('.'))),
        None => {
            match operation.filter(|_| matches!(rollout.phase, Phase::Complete | Phase::AwaitingApproval)) {
                Some(OperationView { verb, done, planned, .. }) => {
                    plain(format!("Running {verb}: {done} of {planned} done."))
                }
                None => styled(
                    if rollout.phase == Phase::Failed || rollout.is_reopened() {
                        Role::Danger
                    } else {
                        Role::Text
                    },
                    with_keys(&rollout.situation()),
                ),
            }
        }
    };
    let next = match (operation, &rollout.driver) {
        _ if data.session.readonly => muted("This console is read-only."),
        (Some(_), _) if rollout.phase == Phase::Soaking => {
            StyledText::highlight_keys("Nothing else moves until you approve.")
        }
        // The cause of a wait needs the room.
        (Some(operation), _) if !operation.waits.is_empty() => {
            StyledText::highlight_keys("Press `p` to hold.")
        }
        (Some(operation), _) => {
            let left = operation.estimate.map(|left| format!("About {} to go. ", text::duration(left)));
            StyledText::highlight_keys(&format!(
                "{}Press `p` to hold, `+` or `-` to change the width.",
                left.unwrap_or_default()
            ))
        }
        (None, Some(driver)) => plain(format!("{} drives it. ", driver.user))
            .then(StyledText::highlight_keys("Press `p` to hold.")),
        (None, None) => StyledText::highlight_keys(&next_step(rollout, width(rollout, data))),
    };
    (situation, next)
}

fn next_step(rollout: &Rollout, width: usize) -> String {
    let waiting = rollout.waiting_units().count();
    let ours = rollout.record.is_some();
    let has = |code| rollout.findings.iter().any(|finding| finding.code == code);
    let in_place = rollout.record.as_ref().is_some_and(|record| record.in_place);
    let advice = match rollout.phase {
        _ if rollout.profile().can(Ability::WatchOnly) => "Its controller drives, and rollgate only watches.",
        Phase::Failed | Phase::Blocked
            if rollout.is_one_way && !has(Code::RecordLost) && !rollout.is_reopened() =>
        {
            "There is no way back to the old version. Press `d` for details."
        }
        Phase::Complete if rollout.profile().can(Ability::Drain) => {
            "Press `s` to upgrade these nodes, or `D` to drain one."
        }
        Phase::Complete => "Press `s` to start a change.",
        Phase::Armed => "Apply your change, then press `s`. `R` opens the gate again.",
        _ if has(Code::RecordLost) => "Press `R` to get it moving again.",
        _ if rollout.is_reopened() => "Press `p` to close the gate.",
        _ if rollout.stage() == Some(Stage::Aborting) => "Press `U` to finish the abort.",
        _ if rollout.gate == Gate::Open && waiting > 0 => "Press `p` to close the gate.",
        Phase::Failed | Phase::Progressing if rollout.gate == Gate::Open && !ours => {
            "Its controller drives. Press `d` for details."
        }
        _ if has(Code::GateWeak) && !in_place => "The gate is weak: press `p` to close it, or `a` to go on.",
        Phase::Failed if rollout.profile().can(Ability::VacatesNodes) || !has_logs(rollout) => {
            "Press `U` to abort, or `d` for details."
        }
        Phase::Failed => "Press `U` to abort, or `l` for its logs.",
        Phase::Blocked if waiting == 0 && ours => "Press `R` to release it to its controller.",
        Phase::Blocked if waiting == 0 => "Press `d` for details.",
        Phase::Blocked => "Press `a` to go on as that clears, or `U` to abort.",
        Phase::Soaking => "Nothing else moves until you approve.",
        Phase::Progressing if rollout.abandoned_units().next().is_some() => "Press `x` on it to finish it.",
        Phase::Progressing => "Nothing new starts without you.",
        Phase::AwaitingApproval if rollout.canary.verdict == Verdict::Unclear => {
            if rollout.is_one_way {
                "Press `a` to go on all the same."
            } else {
                "Press `a` to go on all the same, or `U` to abort."
            }
        }
        Phase::AwaitingApproval if waiting == 0 => "Press `a` to restore them.",
        Phase::AwaitingApproval if rollout.canary.verdict == Verdict::Healthy => {
            let about =
                window::pace(rollout).map(|pace| text::duration(window::estimate(waiting, width, pace)));
            let about = about.map(|about| format!(" (about {about})")).unwrap_or_default();
            return format!("Press `a` to go on, {} at a time{about}.", width.min(waiting));
        }
        Phase::AwaitingApproval if rollout.order == Order::Any => {
            "Press `s` to start one, or `x` to pick your own."
        }
        Phase::AwaitingApproval => "Press `s` to start one.",
    };
    advice.to_owned()
}

/// A container whose image cannot be pulled has never run.
fn has_logs(rollout: &Rollout) -> bool {
    let mut containers =
        rollout.failed_units().flat_map(|unit| &unit.pods).flat_map(|pod| &pod.containers).peekable();
    let has_run = |it: &Container| it.restarts > 0 || !matches!(it.state, ContainerState::Waiting { .. });
    containers.peek().is_none() || containers.any(has_run)
}
