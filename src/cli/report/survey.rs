//! The first pass over the journal: the offsets of the operations to print, and each rollout's last known state.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use crate::{
    apply::{JournalEntry, JournalEvent},
    model::Name,
    plan::Ending,
};

/// A rollout's kind, namespace and name.
pub type RolloutKey = (String, Name, Name);

pub struct Survey {
    /// The offset of the first entry to print.
    pub start: u64,
    /// For each operation to print, the offset of its last entry.
    pub last_offsets: HashMap<String, u64>,
    /// What was left changed, for each rollout that is recent or was not seen to finish, however long ago.
    pub last_known: BTreeMap<RolloutKey, Vec<String>>,
}

struct Span {
    first: u64,
    last: u64,
    is_recent: bool,
}

const UNENDED: &str = "unknown: the last operation did not end";
const UNSEEN: &str = "unknown: the last operation did not say";

impl Survey {
    pub fn of(
        entries: impl Iterator<Item = Result<(u64, JournalEntry), String>>,
        since: Timestamp,
        is_wanted: impl Fn(&JournalEntry) -> bool,
    ) -> Result<Self, String> {
        let (mut spans, mut last_known) = (HashMap::<String, Span>::new(), BTreeMap::new());
        for found in entries {
            let (offset, entry) = found?;
            if !is_wanted(&entry) {
                continue;
            }
            let JournalEntry { operation, at, kind, namespace, name, fact, .. } = entry;
            let subject = (kind, namespace, name);
            let is_recent = at >= since;
            if let Some(span) = spans.get_mut(&operation) {
                (span.last, span.is_recent) = (offset, is_recent);
            }
            match fact {
                JournalEvent::Approval { .. } => {
                    spans.entry(operation).or_insert(Span { first: offset, last: offset, is_recent });
                    last_known.insert(subject, vec![UNENDED.to_owned()]);
                }
                JournalEvent::Outcome { ending, mut left_changed, .. } => {
                    if !is_recent {
                        spans.remove(&operation);
                    }
                    // One that gave up on stale data ends with no list.
                    if left_changed.is_empty() && matches!(ending, Ending::Halted | Ending::Stopped) {
                        left_changed.push(UNSEEN.to_owned());
                    }
                    if ending == Ending::Finished && left_changed.is_empty() && !is_recent {
                        last_known.remove(&subject);
                    } else {
                        last_known.insert(subject, left_changed);
                    }
                }
                _ => {}
            }
        }
        spans.retain(|_, span| span.is_recent);
        let start = spans.values().map(|span| span.first).min().unwrap_or(0);
        let last_offsets = spans.into_iter().map(|(operation, span)| (operation, span.last)).collect();
        Ok(Self { start, last_offsets, last_known })
    }
}
