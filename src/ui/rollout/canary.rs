//! The canary's card: its verdict, its soak, and the new revision against the old.

use super::rows::without_subject;
use crate::{
    model::{Name, text},
    rollout::{Ability, Gate, Phase, RevisionState, Rollout, Stage, Unit, Verdict},
    ui::{
        clock::DisplayClock,
        display, fit,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
        widgets::{Card, progress},
    },
};

const LABEL: usize = 10;

#[derive(Default)]
struct Tally {
    units: usize,
    ready: usize,
    restarts: u64,
}

/// `brief` leaves out the headings, for a card of three lines.
pub fn card(rollout: &Rollout, clock: &DisplayClock, width: usize, brief: bool) -> Card {
    let canary = &rollout.canary;
    let Some(first) = canary.units.first() else {
        let why = match rollout.stage() {
            Some(Stage::Aborting) => "An abort needs no canary.",
            _ if rollout.phase == Phase::Complete => "None: no rollout is under way.",
            _ if rollout.gate == Gate::Open => "None: with no gate, its controller drives.",
            _ if !rollout.observed => "Waiting for the controller.",
            _ if rollout.updated() == rollout.units.len() => "None: nothing is changing.",
            _ => "None yet. The first to be replaced goes alone, and soaks.",
        };
        return Card::new("Canary", StyledText::default(), muted(why).wrap(width));
    };
    let mut lines = vec![heading(rollout, first, width)];
    match canary.verdict {
        // The sentence above has given the reason.
        Verdict::Failed if brief => {}
        Verdict::Failed => lines.extend(styled(Role::Danger, &canary.reason).wrap(width)),
        Verdict::Unclear => {
            lines.extend(styled(Role::Warning, &canary.reason).wrap_within(width, if brief { 2 } else { 3 }))
        }
        Verdict::Pending if brief => {
            lines.extend(muted(without_subject(Some(&canary.reason))).wrap_within(width, 2))
        }
        Verdict::Pending => lines.extend(muted(&canary.reason).wrap_within(width, 3)),
        _ if brief && lines[0].width() + 22 <= width => {
            let room = width - lines[0].width() - 2;
            lines[0] = std::mem::take(&mut lines[0]).plain("  ").then(soak(rollout, clock, "soak ", room));
        }
        // A soak that is over matters less than the restarts.
        Verdict::Healthy if brief && has_own_pods(rollout) => {}
        _ => lines.push(soak(rollout, clock, &format!("{:LABEL$}", "soak"), width)),
    }
    lines.extend(comparison(rollout, width, brief));
    lines.truncate(if brief { 3 } else { usize::MAX });
    Card::new("Canary", display::verdict(canary.verdict), lines)
}

/// "web-7d9f8-x2k4p +2 on node-05". The name is shortened before the node's is.
fn heading(rollout: &Rollout, first: &Name, width: usize) -> StyledText {
    let others = rollout.canary.units.len() - 1;
    let mut rest = muted(if others > 0 { format!(" +{others}") } else { String::new() });
    if let Some(node) = rollout.unit(first).and_then(|unit| unit.nodes.first()).filter(|node| *node != first)
    {
        let room = width.saturating_sub(fit::width(first) + rest.width() + 4).max(width / 2);
        rest = rest.muted(" on ").plain(fit::middle(node, room));
    }
    plain(fit::middle(first, width.saturating_sub(rest.width()))).then(rest)
}

/// As one does that a check or an analysis has failed.
fn fails_while_ready(unit: &Unit) -> bool {
    let has_own_pod = unit.pods.first().is_some_and(|pod| pod.meta.uid == unit.id);
    unit.has_failed() && has_own_pod && unit.pods.iter().all(|pod| pod.is_serving())
}

fn has_own_pods(rollout: &Rollout) -> bool {
    !rollout.profile().can(Ability::VacatesNodes)
}

fn soak(rollout: &Rollout, clock: &DisplayClock, label: &str, width: usize) -> StyledText {
    let whole = rollout.soak();
    let (done, role, words) = match rollout.canary.ready_since.map(|since| clock.now.duration_since(since)) {
        Some(so_far) if rollout.canary.verdict == Verdict::Soaking => {
            let left = format!(" {} left", clock.span(whole - so_far));
            (so_far.as_secs_f64() / whole.as_secs_f64().max(1.0), Role::Busy, left)
        }
        _ => (1.0, Role::Good, format!(" {}", text::duration(whole))),
    };
    let room = width.saturating_sub(label.len() + words.len());
    muted(label).then(progress((done * 1000.0) as usize, 1000, role, room)).plain(words)
}

fn comparison(rollout: &Rollout, width: usize, brief: bool) -> Vec<StyledText> {
    let (mut new, mut old) = (Tally::default(), Tally::default());
    for unit in rollout.units.iter().filter(|unit| unit.generation != RevisionState::None) {
        let tally = if unit.is_new() { &mut new } else { &mut old };
        tally.units += 1;
        tally.ready += usize::from(unit.is_ready() || fails_while_ready(unit));
        tally.restarts += u64::from(unit.restarts);
    }
    let column = (width.saturating_sub(LABEL) / 2).min(16);
    let row = |label: &str, cell: fn(&Tally) -> StyledText| {
        let [new, old] =
            [(&new, RevisionState::New), (&old, RevisionState::Old)].map(|(tally, generation)| {
                let (role, symbol) = display::generation(generation);
                if brief { styled(role, format!("{symbol} ")).then(cell(tally)) } else { cell(tally) }
            });
        muted(label).padded(LABEL).then(new.plain(" ").padded(column)).then(old)
    };
    let ready = row("ready", |tally| {
        let role = if tally.ready < tally.units { Role::Warning } else { Role::Text };
        styled(role, format!("{}/{}", tally.ready, tally.units))
    });
    let restarts = row("restarts", |tally| {
        styled(if tally.restarts > 0 { Role::Warning } else { Role::Text }, tally.restarts.to_string())
    });
    let heading =
        plain(" ".repeat(LABEL)).then(styled(Role::New, "■ new").padded(column)).and(Role::Old, "□ old");
    [(!brief).then_some(heading), Some(ready), has_own_pods(rollout).then_some(restarts)]
        .into_iter()
        .flatten()
        .collect()
}
