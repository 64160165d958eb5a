//! The scheduler's filters on other pods' labels: affinity, anti-affinity in both directions, and topology spread.

use std::rc::Rc;

use super::{
    cohorts::{CohortIndex, Cohorts},
    filters::Obstacle,
    scheduler::Scheduler,
    topology::{Domains, NodeIndex},
};
use crate::model::{Pod, PodTerm, Spread};

/// One rule of one pod, worked out for every domain.
pub struct PeerCheck {
    pub obstacle: Obstacle<'static>,
    domains: Rc<Domains>,
    is_allowed: Vec<bool>,
}

impl PeerCheck {
    /// Only anti-affinity lets a pod onto a node that lacks the topology key.
    pub fn admits(&self, node: NodeIndex) -> bool {
        self.domains.of_node[node].map_or(self.obstacle == Obstacle::AntiAffinity, |at| self.is_allowed[at])
    }
}

/// Whether a rule of either pod could select the other.
pub fn may_interact(pod: &Pod, other: &Pod) -> bool {
    let selects =
        |term: &PodTerm, pod: &Pod| term.selector.as_ref().is_some_and(|it| it.matches(&pod.meta.labels));
    pod.placement.peers.terms().any(|term| selects(term, other))
        || other.placement.peers.anti_affinity.iter().any(|term| selects(term, pod))
}

impl<'a> Scheduler<'_, 'a> {
    pub(super) fn peer_checks(&self, pod: &'a Pod) -> Vec<PeerCheck> {
        let Some(cohorts) = &self.topology.cohorts else { return Vec::new() };
        let Some(own) = cohorts.index_of(pod) else { return Vec::new() };
        let rules = &pod.placement.peers;
        let apart = |key: &'a str, from: &[CohortIndex]| {
            let domains = self.topology.domains(key);
            let is_allowed = self.count(from, &domains, |_| true).iter().map(|count| *count == 0).collect();
            PeerCheck { obstacle: Obstacle::AntiAffinity, domains, is_allowed }
        };
        let avoided =
            rules.anti_affinity.iter().map(|term| apart(&term.topology_key, &cohorts.selected_by(term)));
        let repelling = cohorts.all[own].repelled_by.iter().map(|at| &cohorts.aversions[*at]);
        (rules.spread.iter().map(|spread| self.spread(cohorts, pod, own, spread)))
            .chain(self.affinity(cohorts, pod, own))
            .chain(avoided)
            .chain(repelling.map(|(term, holders)| apart(&term.topology_key, holders)))
            .collect()
    }

    /// How many pods of these cohorts each domain has, on the nodes that count.
    fn count(
        &self,
        cohorts: &[CohortIndex],
        domains: &Domains,
        counts: impl Fn(NodeIndex) -> bool,
    ) -> Vec<i32> {
        let mut found = vec![0; domains.count];
        for (node, pods) in cohorts.iter().flat_map(|cohort| self.census(*cohort)).flatten() {
            if let Some(domain) = domains.of_node[*node].filter(|_| counts(*node)) {
                found[domain] += pods;
            }
        }
        found
    }

    /// A pod counts only if every term selects it. The first of a group that selects itself may go anywhere.
    fn affinity(&self, cohorts: &Cohorts<'a>, pod: &'a Pod, own: CohortIndex) -> Vec<PeerCheck> {
        let terms = &pod.placement.peers.affinity;
        let selections: Vec<_> = terms.iter().map(|term| cohorts.selected_by(term)).collect();
        let is_wanted = |cohort: &CohortIndex| selections.iter().all(|all| all.binary_search(cohort).is_ok());
        let wanted: Vec<_> =
            selections.iter().take(1).flat_map(|all| all.iter().copied()).filter(is_wanted).collect();
        let domains = terms.iter().map(|term| self.topology.domains(&term.topology_key));
        let counted: Vec<_> =
            domains.map(|domains| (self.count(&wanted, &domains, |_| true), domains)).collect();
        let is_first =
            is_wanted(&own) && counted.iter().flat_map(|(counts, _)| counts).all(|count| *count == 0);
        let check = |(counts, domains): (Vec<i32>, _)| PeerCheck {
            obstacle: Obstacle::Affinity,
            domains,
            is_allowed: counts.iter().map(|count| is_first || *count > 0).collect(),
        };
        counted.into_iter().map(check).collect()
    }

    fn spread(&self, cohorts: &Cohorts<'a>, pod: &'a Pod, own: CohortIndex, spread: &'a Spread) -> PeerCheck {
        let suitability = self.topology.suitability(&pod.placement);
        let all_keys: Vec<_> = pod
            .placement
            .peers
            .spread
            .iter()
            .map(|one| self.topology.domains(&one.term.topology_key))
            .collect();
        let tolerates_cordon = pod.placement.tolerates_cordon();
        let counts = |node: NodeIndex| {
            let is_tolerated =
                || suitability[node].is_tolerated && (!self.is_closed[node] || tolerates_cordon);
            (!spread.honors_affinity || suitability[node].is_selected)
                && (!spread.honors_taints || is_tolerated())
                && all_keys.iter().all(|domains| domains.of_node[node].is_some())
        };
        let (domains, selected) =
            (self.topology.domains(&spread.term.topology_key), cohorts.selected_by(&spread.term));
        let found = self.count(&selected, &domains, counts);

        let (mut is_seen, mut eligible, mut fewest) = (vec![false; domains.count], 0, i32::MAX);
        for domain in
            (0..self.topology.nodes.len()).filter(|node| counts(*node)).filter_map(|at| domains.of_node[at])
        {
            eligible += usize::from(!std::mem::replace(&mut is_seen[domain], true));
            fewest = fewest.min(found[domain]);
            if fewest == 0 {
                break;
            }
        }
        let fewest = if eligible < spread.min_domains { 0 } else { fewest };
        let itself = i32::from(selected.binary_search(&own).is_ok());
        let is_allowed = found.iter().map(|count| count + itself - fewest <= spread.max_skew).collect();
        PeerCheck { obstacle: Obstacle::Spread, domains, is_allowed }
    }
}
