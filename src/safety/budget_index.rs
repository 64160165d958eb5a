//! Finds the budgets that cover a pod without trying each in turn.

use std::{collections::HashMap, sync::Arc};

use crate::model::{Budget, ClusterRef, Labels, Operator, Pod, Reader, Resource, WatchKey};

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
            let mut requirements = budget.selector.iter().flat_map(|selector| &selector.0);
            match requirements
                .find(|required| required.operator == Operator::In && required.values.len() == 1)
            {
                Some(required) => {
                    let label = (
                        budget.meta.namespace().as_str(),
                        required.key.as_str(),
                        required.values[0].as_str(),
                    );
                    index.by_label.entry(label).or_default().push(budget);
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
        found.sort_by(|a, b| (a.allowed(), &a.meta.key).cmp(&(b.allowed(), &b.meta.key)));
        found.dedup_by(|a, b| Arc::ptr_eq(a, b));
        found
    }
}
