//! The smaller cards beside the table.

use super::rows;
use crate::{
    engine::OperationView,
    model::text,
    rollout::{Ability, Revision, Rollout, Unit},
    ui::{
        display, fit,
        keys::KeyAction,
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
        widgets::{Card, progress},
    },
};

const MAX_REVISIONS: usize = 4;

/// The revisions that are running or wanted, with their images.
pub fn generations(rollout: &Rollout, width: usize) -> Vec<StyledText> {
    let in_use = rollout.revisions.iter().filter(|revision| revision.is_target || revision.units > 0);
    let line = |revision: &Revision| {
        let other = if revision.is_target { rollout.old_revision() } else { rollout.target_revision() };
        let prefix = display::revision(revision).then(rows::number(revision));
        let headline = revision.headline(other);
        let count = rollout.count(revision.units);
        let image = headline.strip_suffix(&format!(" #{}", revision.number)).unwrap_or(&headline);
        let room = width.saturating_sub(count.len() + 1);
        let image = fit::middle(image, room.saturating_sub(prefix.width()));
        prefix.plain(image).padded(room + 1).muted(count)
    };
    in_use.take(MAX_REVISIONS).map(line).collect()
}

pub fn operation(operation: &OperationView, data: ScreenData, width: usize) -> Card {
    let mut page = Page::new(width);
    let OperationView { done, planned, .. } = *operation;
    let tally = format!(" {done}/{planned}");
    page.lines.push(progress(done, planned, Role::Busy, width.saturating_sub(tally.len())).plain(tally));
    let left = operation.estimate.map(|left| format!(", about {} left", text::duration(left)));
    page.text(plain(format!("{} at a time{}", operation.width, left.unwrap_or_default())));
    let window = operation.until.map(|end| end.duration_since(data.clock.now));
    if operation.estimate.zip(window).is_some_and(|(needed, window)| needed > window) {
        page.hanging(styled(Role::Warning, "! "), plain("That is longer than the window."));
    }
    for wait in operation.waits.iter().take(5) {
        page.hanging(styled(Role::Warning, "‖ "), plain(wait));
    }
    if !operation.queue.is_empty() {
        page.hanging(muted("next "), plain(text::names(&operation.queue)));
    }
    Card::new(display::titled(&operation.verb.to_string()), styled(Role::Busy, "◐ running"), page.lines)
}

pub fn write_findings(page: &mut Page, rollout: &Rollout, data: ScreenData) {
    rollout.findings.iter().for_each(|finding| page.finding(finding));
    if let Some(unreadable) = data.unreadable() {
        page.hanging(styled(Role::Warning, "? "), unreadable);
    }
}

pub fn findings(rollout: &Rollout, data: ScreenData, width: usize) -> Option<Card> {
    let mut page = Page::new(width);
    write_findings(&mut page, rollout, data);
    (!page.lines.is_empty()).then(|| Card::new("Findings", display::more(KeyAction::WhatIf), page.lines))
}

pub fn selected(rollout: &Rollout, unit: &Unit, data: ScreenData, width: usize) -> Card {
    let mut page = Page::new(width);
    page.text(display::health(unit.health).muted(data.clock.lasting(unit.ready_since)));
    if let Some(reason) = unit.reason.as_ref().filter(|reason| **reason != rollout.canary.reason) {
        page.text(plain(reason));
    }
    let is_whole_node = rollout.profile().can(Ability::VacatesNodes);
    let own = unit.pods.first().filter(|_| !is_whole_node).into_iter().flat_map(|pod| &pod.containers);
    for container in own.filter(|container| !container.init) {
        page.lines.push(muted(fit::middle(&container.image, width)));
    }
    if let Some(node) = unit.nodes.first().filter(|node| **node != unit.name) {
        page.lines.push(muted("on ").plain(fit::middle(node, width.saturating_sub(3))));
    }
    for pod in unit
        .pods
        .iter()
        .filter(|pod| is_whole_node || *pod.meta.name() != unit.name || unit.pods.len() > 1)
        .take(40)
    {
        let name = if is_whole_node { pod.meta.key.to_string() } else { pod.meta.name().to_string() };
        let state = styled(Role::Warning, if pod.is_serving() { "" } else { " not ready" });
        let name = fit::middle(&name, width.saturating_sub(4 + state.width()));
        page.lines.push(muted("pod ").plain(name).then(state));
    }
    Card::new(fit::middle(&unit.name, width.saturating_sub(4)), muted(unit.zone.as_str()), page.lines)
}
