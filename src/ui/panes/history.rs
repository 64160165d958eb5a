//! The journal, an operation at a time.

use crate::{
    apply::{JournalEntry, JournalEvent},
    ui::{
        clock::DisplayClock,
        page::Page,
        styled_text::{plain, strong},
        theme::Role,
    },
};

const MAX_ENTRIES: usize = 300;

pub fn write(page: &mut Page, entries: &[JournalEntry], clock: &DisplayClock) {
    let latest = &entries[entries.len().saturating_sub(MAX_ENTRIES)..];
    for operation in latest.chunk_by(|a, b| a.operation == b.operation) {
        let JournalEntry { kind, namespace, name, user, .. } = &operation[0];
        page.gap();
        page.text(strong(Role::Accent, format!("{kind}/{name}")).muted(format!("  {namespace}  by {user}")));
        // A write is noted before and after. The first note matters only if the second never came.
        let answered = |entry: &JournalEntry| match &entry.fact {
            JournalEvent::Sending { write: sent, .. } => latest.iter().any(|later| {
                later.operation == entry.operation
                    && matches!(&later.fact, JournalEvent::Answer { write, .. } if write == sent)
            }),
            _ => false,
        };
        for entry in operation.iter().filter(|entry| !answered(entry)) {
            page.dated(clock.stamp(entry.at), plain(entry.sentence()));
        }
    }
}
