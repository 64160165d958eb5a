//! Finds the budgets that cover a pod without trying each in turn.

use std::{collections::HashMap, sync::Arc};

use crate::model::{Budget, ClusterRef, Labels, Pod, Reader, Resource, Selector, WatchKey};

#[derive(Default)]
pub struct BudgetIndex<'a> {
    /// Under (namespace, key, value) of one label that the selector requires.
    by_label: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Arc<Budget>>>,
    others: Vec<&'a Arc<Budget>>,
}

impl<'a> BudgetIndex<'a> {
    /// `None` when budgets cannot be read.
    pub fn read(reader: &Reader<'a>, side: &ClusterRef, namespace: &str) -> Option<Self> {
        let listing = reader.list::<Budget>(WatchKey::within(Resource::BUDGETS, namespace).on(side)).ok()?;
        Some(Self::new(listing.iter()))
    }

    pub fn new(budgets: impl IntoIterator<Item = &'a Arc<Budget>>) -> Self {
        let mut index = Self::default();
        for budget in budgets {
            match budget.selector.as_ref().and_then(Selector::required_label) {
                Some((key, value)) => {
                    index.by_label.entry((budget.meta.namespace(), key, value)).or_default().push(budget);
                }
                None => index.others.push(budget),
            }
        }
        index
    }

    pub fn covering(&self, pod: &Pod) -> Vec<&'a Arc<Budget>> {
        self.matching(pod.meta.namespace(), &pod.meta.labels)
    }

    pub fn matching(&self, namespace: &str, labels: &Labels) -> Vec<&'a Arc<Budget>> {
        let by_label: &HashMap<(&str, &str, &str), Vec<&'a Arc<Budget>>> = &self.by_label;
        let listed =
            labels.iter().filter_map(|(key, value)| by_label.get(&(namespace, key, value))).flatten();
        listed.chain(&self.others).copied().filter(|budget| budget.selects(namespace, labels)).collect()
    }

    /// Every budget that covers one of the pods, tightest first.
    pub fn covering_any<'p>(&self, pods: impl IntoIterator<Item = &'p Arc<Pod>>) -> Vec<Arc<Budget>> {
        let mut found: Vec<Arc<Budget>> = Vec::new();
        // A workload's pods have one set of labels for each revision, so two sets cover most of them.
        let mut tried: [Option<&Pod>; 2] = [None; 2];
        for pod in pods {
            let same = |other: &&Pod| {
                other.meta.labels == pod.meta.labels && other.meta.namespace() == pod.meta.namespace()
            };
            if !tried.iter().flatten().any(same) {
                tried = [Some(pod), tried[0]];
                found.extend(self.covering(pod).into_iter().cloned());
            }
        }
        tightest_first(found)
    }
}

/// Each of them once.
pub fn tightest_first(mut budgets: Vec<Arc<Budget>>) -> Vec<Arc<Budget>> {
    // There may be one for each pod of the cluster, and addresses compare faster than names.
    budgets.sort_unstable_by_key(Arc::as_ptr);
    budgets.dedup_by(|a, b| Arc::ptr_eq(a, b));
    budgets.sort_by(|a, b| (a.allowed(), &a.meta.key).cmp(&(b.allowed(), &b.meta.key)));
    budgets
}
