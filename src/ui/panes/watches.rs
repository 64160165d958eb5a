//! The state of each watch, those in trouble first.

use crate::{
    model::{ClusterRef, Freshness},
    ui::{
        clock::DisplayClock,
        page::Page,
        screen_data::ScreenData,
        styled_text::{StyledText, muted, plain, styled},
        theme::Role,
    },
};

pub fn write(page: &mut Page, data: ScreenData) {
    let mut watches: Vec<_> = data.view.watches.iter().collect();
    watches.sort_by_key(|(_, freshness)| matches!(freshness, Freshness::Live | Freshness::Absent));
    let widest = watches.iter().map(|(_, freshness)| state(freshness, data.clock).0.width()).max();
    for (watch_key, freshness) in watches {
        let (state, cause) = state(freshness, data.clock);
        let cluster = match &watch_key.side {
            ClusterRef::Current => String::new(),
            ClusterRef::Workload(cluster) => format!("in cluster {cluster}"),
        };
        let scope = [watch_key.namespace.as_str(), &watch_key.labels, &cluster].map(muted);
        let what = [plain(watch_key.resource.name())].into_iter().chain(scope).chain([plain(cause)]);
        page.hanging(state.padded(widest.unwrap_or(0) + 2), StyledText::joined(what, "  "));
    }
}

/// The state, and its cause.
fn state<'f>(freshness: &'f Freshness, clock: &DisplayClock) -> (StyledText, &'f str) {
    match freshness {
        Freshness::Live => (styled(Role::Good, "● live"), ""),
        Freshness::Syncing => (styled(Role::Busy, "◌ loading"), ""),
        Freshness::Stale { since, cause } => {
            (styled(Role::Danger, format!("✗ stale {}", clock.since(*since))), cause)
        }
        Freshness::Forbidden(cause) => (styled(Role::Warning, "? forbidden"), cause),
        Freshness::Absent => (muted("- not installed"), ""),
    }
}
