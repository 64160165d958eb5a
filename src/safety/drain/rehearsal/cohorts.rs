//! Pods with the same namespace, labels and rules are alike to every selector, so they are matched together.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    rc::Rc,
    sync::Arc,
};

use super::{is_running, topology::NodeIndex};
use crate::{
    model::{DynamicObject, Labels, Node, Objects, Placement, Pod, PodTerm, Selector},
    safety::DrainSnapshot,
};

pub type CohortIndex = usize;
/// How many of a cohort's pods each node has.
pub type Census = BTreeMap<NodeIndex, i32>;

/// Placements are interned, so equal ones have one address.
type Likeness<'a> = (&'a str, &'a Labels, *const Placement);

pub struct Cohort<'a> {
    example: &'a Pod,
    pub census: Census,
    /// The anti-affinity terms that select it, as places in `Cohorts::aversions`.
    pub repelled_by: Vec<usize>,
}

pub struct Cohorts<'a> {
    pub all: Vec<Cohort<'a>>,
    /// Each anti-affinity term, and the cohorts that have it.
    pub aversions: Vec<(&'a PodTerm, Vec<CohortIndex>)>,
    by_likeness: HashMap<Likeness<'a>, CohortIndex>,
    by_label: HashMap<(&'a str, &'a str), Vec<CohortIndex>>,
    namespaces: Objects<'a, DynamicObject>,
    selected: RefCell<HashMap<&'a PodTerm, Rc<[CohortIndex]>>>,
}

fn likeness(pod: &Pod) -> Likeness<'_> {
    (pod.meta.namespace(), &pod.meta.labels, Arc::as_ptr(&pod.placement))
}

impl<'a> Cohorts<'a> {
    pub fn of(snapshot: &DrainSnapshot<'a>, nodes: &[&Node]) -> Self {
        let mut cohorts = Self {
            all: Vec::new(),
            aversions: Vec::new(),
            by_likeness: HashMap::new(),
            by_label: HashMap::new(),
            namespaces: snapshot.namespaces.clone().unwrap_or_default(),
            selected: RefCell::default(),
        };
        for (at, node) in nodes.iter().enumerate() {
            for pod in snapshot.pods.on_node(node.meta.name()).filter(|pod| is_running(pod)) {
                let cohort = cohorts.join(pod);
                *cohorts.all[cohort].census.entry(at).or_default() += 1;
            }
        }
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (at, cohort) in cohorts.all.iter().enumerate() {
            for term in &cohort.example.placement.peers.anti_affinity {
                holders.entry(term).or_default().push(at);
            }
        }
        for (at, (term, holders)) in holders.into_iter().enumerate() {
            cohorts.selected_by(term).iter().for_each(|cohort| cohorts.all[*cohort].repelled_by.push(at));
            cohorts.aversions.push((term, holders));
        }
        cohorts
    }

    fn join(&mut self, pod: &'a Pod) -> CohortIndex {
        *self.by_likeness.entry(likeness(pod)).or_insert_with(|| {
            let next = self.all.len();
            pod.meta.labels.iter().for_each(|label| self.by_label.entry(label).or_default().push(next));
            self.all.push(Cohort { example: pod, census: Census::new(), repelled_by: Vec::new() });
            next
        })
    }

    pub fn index_of(&self, pod: &'a Pod) -> Option<CohortIndex> {
        self.by_likeness.get(&likeness(pod)).copied()
    }

    /// In rising order.
    pub fn selected_by(&self, term: &'a PodTerm) -> Rc<[CohortIndex]> {
        let unlabelled = Labels::default();
        let is_selected = |cohort: &CohortIndex| {
            let pod = &self.all[*cohort].example.meta;
            let namespace =
                term.namespace_selector.as_ref().and_then(|_| self.namespaces.get("", pod.namespace()));
            term.selects(&pod.labels, pod.namespace(), namespace.map_or(&unlabelled, |it| &it.meta.labels))
        };
        let find = || match term.selector.as_ref().and_then(Selector::required_label) {
            Some(label) => {
                self.by_label.get(&label).into_iter().flatten().copied().filter(is_selected).collect()
            }
            None => (0..self.all.len()).filter(is_selected).collect(),
        };
        self.selected.borrow_mut().entry(term).or_insert_with(find).clone()
    }
}
