//! The state of each watch, those in trouble first.

use crate::{
    model::{ClusterRef, Freshness},
    ui::{
        clock::Clock,
        page::Page,
        phrase::{Phrase, muted, plain, say},
        scene::Scene,
        theme::Role,
    },
};

pub fn write(page: &mut Page, scene: Scene) {
    let mut watches: Vec<_> = scene.view.watches.iter().collect();
    watches.sort_by_key(|(_, freshness)| matches!(freshness, Freshness::Live | Freshness::Absent));
    let widest = watches.iter().map(|(_, freshness)| state(freshness, scene.clock).0.width()).max();
    for (watch_key, freshness) in watches {
        let (state, cause) = state(freshness, scene.clock);
        let cluster = match &watch_key.side {
            ClusterRef::Current => String::new(),
            ClusterRef::Workload(cluster) => format!("in cluster {cluster}"),
        };
        let scope = [watch_key.namespace.as_str(), &watch_key.labels, &cluster].map(muted);
        let what = [plain(watch_key.resource.plural)].into_iter().chain(scope).chain([plain(cause)]);
        page.hanging(state.padded(widest.unwrap_or(0) + 2), Phrase::joined(what, "  "));
    }
}

/// The state, and its cause.
fn state<'f>(freshness: &'f Freshness, clock: &Clock) -> (Phrase, &'f str) {
    match freshness {
        Freshness::Live => (say(Role::Good, "● live"), ""),
        Freshness::Syncing => (say(Role::Busy, "◌ loading"), ""),
        Freshness::Stale { since, cause } => {
            (say(Role::Danger, format!("✗ stale {}", clock.since(*since))), cause)
        }
        Freshness::Forbidden(cause) => (say(Role::Warning, "? forbidden"), cause),
        Freshness::Absent => (muted("- not installed"), ""),
    }
}
