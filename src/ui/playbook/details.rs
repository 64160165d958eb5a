//! Under the grid: the selected leg, and what this console has done.

use super::{PlaybookScreen, indicator, write_commands};
use crate::{
    playbook::{Leg, Reading},
    ui::{
        activity, display,
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, styled},
        widgets::Card,
    },
};

pub fn step(leg: Leg, reading: &Reading, width: usize) -> Card {
    let mut page = Page::new(width);
    let (role, symbol, word) = indicator(reading);
    page.fact("Now", display::prose(&reading.reason));
    page.fact("Change", plain(leg.step.change_in_words()));
    page.fact("Driver", plain(reading.driver.clone().unwrap_or_default()));
    write_commands(&mut page, leg.step.options.commands());
    let namespace =
        Some(&reading.target.key.namespace).filter(|it| !it.is_empty() && !leg.step.is_control_plane());
    let remark = muted(namespace.map(|namespace| format!("{namespace}  ")).unwrap_or_default());
    Card::new(leg.name(), remark.then(styled(role, format!("{symbol} {word}"))), page.lines)
}

/// The latest `room` lines, if that is worth a card.
pub fn activity(screen: &PlaybookScreen, data: ScreenData, width: usize, room: usize) -> Option<Card> {
    let mut page = Page::new(width);
    let contexts: Vec<_> = screen.playbook.contexts().map(|(_, _, context)| context).collect();
    for (context, notice) in screen.notices.iter().skip(screen.notices.len().saturating_sub(room)) {
        let context = contexts.get(*context).filter(|context| {
            notice.target != screen.target && !notice.text.contains(&format!(" in {context}"))
        });
        let place = muted(context.map(|context| format!("{context}  ")).unwrap_or_default());
        page.dated(data.clock.stamp(notice.at), place.then(activity::describe(notice)));
    }
    if page.lines.is_empty() {
        page.text(muted("What this console does, in any context, will appear here."));
    }
    page.lines.drain(..page.lines.len().saturating_sub(room));
    (room >= 2).then(|| Card::new("Activity", StyledText::default(), page.lines))
}
