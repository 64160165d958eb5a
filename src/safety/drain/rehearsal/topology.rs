//! What no rehearsal changes: the nodes, which of them suit a pod, and their domains. Each is worked out once.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::cohorts::Cohorts;
use crate::{
    model::{Node, Placement, Selector, Toleration},
    safety::DrainSnapshot,
};

/// A node's place in `Topology::nodes`.
pub type NodeIndex = usize;

#[derive(Clone, Copy)]
pub struct Suitability {
    pub is_selected: bool,
    pub is_tolerated: bool,
}

/// The values of one node label, numbered.
pub struct Domains {
    /// `None` for a node without the label.
    pub of_node: Vec<Option<usize>>,
    pub count: usize,
}

type NodeRules<'a> = (&'a Selector, &'a [(Selector, Selector)], &'a [Toleration]);

pub struct Topology<'a> {
    /// By name.
    pub nodes: Vec<&'a Node>,
    /// `None` if no pod has a rule about other pods' labels.
    pub cohorts: Option<Cohorts<'a>>,
    pub lowest_priority: i32,
    suitability: RefCell<HashMap<NodeRules<'a>, Rc<[Suitability]>>>,
    domains: RefCell<HashMap<&'a str, Rc<Domains>>>,
}

impl<'a> Topology<'a> {
    pub fn of(snapshot: &DrainSnapshot<'a>) -> Self {
        let (mut lowest_priority, mut has_terms) = (i32::MAX, false);
        for pod in snapshot.pods.iter() {
            lowest_priority = lowest_priority.min(pod.placement.priority);
            has_terms |= pod.placement.peers.terms().next().is_some();
        }
        let nodes: Vec<&Node> = snapshot.nodes.iter().flat_map(|all| all.iter()).map(AsRef::as_ref).collect();
        Self {
            cohorts: has_terms.then(|| Cohorts::of(snapshot, &nodes)),
            nodes,
            lowest_priority,
            suitability: RefCell::default(),
            domains: RefCell::default(),
        }
    }

    pub fn index_of(&self, node: &str) -> Option<NodeIndex> {
        self.nodes.binary_search_by_key(&node, |node| node.meta.name()).ok()
    }

    pub fn suitability(&self, placement: &'a Placement) -> Rc<[Suitability]> {
        let tolerates_cordon = placement.tolerates_cordon();
        let judge = |node: &&Node| Suitability {
            is_selected: placement.selects(node),
            is_tolerated: placement.untolerated_taint(node).is_none() && (!node.cordoned || tolerates_cordon),
        };
        let rules = (&placement.selector, &placement.terms[..], &placement.tolerations[..]);
        self.suitability
            .borrow_mut()
            .entry(rules)
            .or_insert_with(|| self.nodes.iter().map(judge).collect())
            .clone()
    }

    pub fn domains(&self, key: &'a str) -> Rc<Domains> {
        let number = || {
            let mut numbers = HashMap::new();
            let domain = |node: &&'a Node| {
                let next = numbers.len();
                Some(*numbers.entry(node.meta.labels.get(key)?).or_insert(next))
            };
            let of_node = self.nodes.iter().map(domain).collect();
            Rc::new(Domains { of_node, count: numbers.len() })
        };
        self.domains.borrow_mut().entry(key).or_insert_with(number).clone()
    }
}
