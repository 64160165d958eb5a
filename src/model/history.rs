//! Which nodes a list's latest changes were about, so that a reader can look again at those alone.

use std::collections::VecDeque;

use super::Name;

/// Past this many changes, reading everything again costs little more.
const MAX_KEPT: usize = 2048;

/// A version of one list. Equal stamps mean equal objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// Which of the store's lists, from 1. A relist makes another.
    list: u64,
    changes: usize,
}

#[derive(Debug, Default)]
pub(super) struct ChangeLog {
    now: Stamp,
    /// The latest last.
    nodes: VecDeque<Option<Name>>,
}

impl ChangeLog {
    pub fn of_list(list: u64) -> Self {
        Self { now: Stamp { list, changes: 0 }, nodes: VecDeque::new() }
    }

    pub fn stamp(&self) -> Stamp {
        self.now
    }

    pub fn note(&mut self, node: Option<&Name>) {
        if self.nodes.len() == MAX_KEPT {
            self.nodes.pop_front();
        }
        self.nodes.push_back(node.cloned());
        self.now.changes += 1;
    }

    /// `None` if the stamp is another list's, or too old.
    pub fn nodes_since(&self, then: Stamp) -> Option<impl Iterator<Item = &Name>> {
        let missed = self.now.changes.checked_sub(then.changes).filter(|_| then.list == self.now.list)?;
        Some(self.nodes.range(self.nodes.len().checked_sub(missed)?..).flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_only_for_a_recent_stamp_of_its_own_list() {
        let mut history = ChangeLog::of_list(1);
        let start = history.stamp();
        let count = |history: &ChangeLog, then| history.nodes_since(then).map(Iterator::count);
        (0..MAX_KEPT).for_each(|_| history.note(Some(&"a".into())));
        assert_eq!([start, history.stamp()].map(|then| count(&history, then)), [Some(MAX_KEPT), Some(0)]);
        assert_eq!(count(&ChangeLog::of_list(2), start), None);
        history.note(None);
        assert_eq!((count(&history, start), history.nodes.len()), (None, MAX_KEPT));
    }
}
