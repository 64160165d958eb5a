//! The overview's rows. A rollout at rest shows from its controller's status, with no pods.

use crate::{
    kinds,
    model::{ReadSet, Reader},
    rollout::{Phase, Rollout, Summary},
};

/// How many rollouts under way are read in full. It bounds the number of watches.
const MAX_IN_FULL: usize = 12;

/// Keeps each kind's rows until what they were read from changes. It serves one scope.
#[derive(Default)]
pub struct Overview {
    by_kind: [Option<(Vec<Summary>, ReadSet)>; kinds::ALL.len()],
    /// The last readings of those under way.
    in_full: Vec<Rollout>,
}

impl Overview {
    /// Those that need the operator first.
    pub fn rows(&mut self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        let mut rows = Vec::new();
        for (kind, kept) in kinds::ALL.iter().zip(&mut self.by_kind) {
            kept.take_if(|(rows, read_set)| {
                rows.iter().any(is_time_dependent) || !reader.revalidate(read_set)
            });
            rows.extend_from_slice(
                &kept.get_or_insert_with(|| reader.tracking(|| kind.list(reader, namespace))).0,
            );
        }
        let by_urgency = |a: &Summary, b: &Summary| (a.phase, &a.target).cmp(&(b.phase, &b.target));
        rows.sort_by(by_urgency);
        let mut earlier = std::mem::take(&mut self.in_full);
        for row in rows.iter_mut().filter(|row| row.verdict.is_none()).take(MAX_IN_FULL) {
            let last =
                earlier.iter().position(|it| it.target == row.target).map(|at| earlier.swap_remove(at));
            let (rollout, read_set) =
                reader.tracking(|| kinds::of(&row.target).read_summary(reader, &row.target, last));
            if let (Ok(rollout), true) = (rollout, read_set.is_loaded()) {
                *row = Summary::from(&rollout);
                self.in_full.push(rollout);
            }
        }
        rows.sort_by(by_urgency);
        rows
    }
}

/// Whether time alone could change it.
fn is_time_dependent(row: &Summary) -> bool {
    row.situation.is_some() && row.phase != Phase::Complete
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Node, Object, Resource, Store, Update, WatchKey},
        rollout::fixtures::{at, meta},
    };

    #[test]
    fn kept_rows_keep_their_watches_and_follow_a_change() {
        let mut store = Store::default();
        let mut overview = Overview::default();
        let nodes = WatchKey::all(Resource::NODES);
        let node = |name| Object::Node(Node { meta: meta(name), ready: true, ..Node::default() }.into());
        let mut look = |store: &Store| {
            let reader = Reader::new(store, at(0));
            (overview.rows(&reader, "").iter().map(|row| row.total).sum::<usize>(), reader.sources())
        };
        assert_eq!(look(&store).0, 0);
        store.apply(&nodes, Update::Listed(vec![node("a")]));
        let first = look(&store);
        assert_eq!((first.0, &look(&store)), (1, &first));
        store.apply(&nodes, Update::Put(node("b")));
        assert_eq!(look(&store).0, 2);
    }
}
