//! Counts planned disruptions against each PDB, so that a whole batch is checked before any of it is sent.

use std::{collections::HashMap, sync::Arc};

use jiff::Timestamp;

use super::{BudgetIndex, group_labels};
use crate::{
    model::{Budget, Objects, Owner, Pod, PodPhase, Reader, Resource, Uid, WatchKey, text},
    rollout::{Rollout, Unit},
};

/// Where to count a budget's pods, since its status can lag behind them.
#[derive(Clone, Copy)]
pub enum Population<'a> {
    Units(&'a Rollout),
    /// With the time of the first removal, after which a new pod is a replacement.
    Cluster(&'a Objects<'a, Pod>, Timestamp),
    /// Take the status at its word, for advice that is checked again before any write.
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// The server checks the budget again.
    Eviction,
    /// A controller deletes the pod, and nothing else checks.
    Controller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemovalMethod {
    Evict,
    /// Its budget cannot be computed by the cluster, which would refuse every eviction.
    Delete,
}

type Charges<'a> = Vec<(&'a Arc<Budget>, usize)>;

pub struct BudgetLedger<'a> {
    index: &'a BudgetIndex<'a>,
    population: Population<'a>,
    /// Pods whose removal was asked for, whatever the watch still shows.
    leaving: Vec<Arc<Pod>>,
    computes_itself: bool,
    /// By budget, the healthy pods of other workloads, where they have been counted.
    neighbours: HashMap<Uid, usize>,
    room: HashMap<Uid, usize>,
}

impl<'a> BudgetLedger<'a> {
    pub fn new(index: &'a BudgetIndex<'a>, population: Population<'a>, mut leaving: Vec<Arc<Pod>>) -> Self {
        if let Population::Units(rollout) = population {
            // A group's workers are still ready for a moment after their leader has gone.
            let leaderless =
                rollout.units.iter().filter(|unit| unit.is_deleting() || unit.id == Uid::default());
            leaving
                .extend(leaderless.flat_map(|unit| unit.pods.iter().filter(|pod| pod.is_serving()).cloned()));
        }
        Self {
            index,
            population,
            leaving,
            computes_itself: false,
            neighbours: HashMap::new(),
            room: HashMap::new(),
        }
    }

    /// For a rollout's own pods, where only rollgate checks and nothing of its own is on the way out.
    pub fn over_units(index: &'a BudgetIndex<'a>, rollout: &'a Rollout) -> Self {
        Self::new(index, Population::Units(rollout), Vec::new()).computing_itself(true)
    }

    /// Whether to stand in for a budget that the cluster cannot compute.
    pub fn computing_itself(self, agreed: bool) -> Self {
        Self { computes_itself: agreed, ..self }
    }

    /// Counts the other pods under each budget of the workload. A budget's status may be behind the last step,
    /// and with pods of its own that are not among the units, the units alone cannot tell by how much.
    pub fn counting_neighbours(mut self, reader: &Reader, rollout: &Rollout) -> Self {
        for budget in rollout.budgets.iter().flatten() {
            let Some(selector) = &budget.selector else { continue };
            let key = WatchKey::within(Resource::PODS, budget.meta.namespace()).labelled(selector);
            let Ok(pods) = reader.list::<Pod>(key) else { continue };
            let is_neighbour = |pod: &&Arc<Pod>| budget.covers(pod) && !is_own(pod, rollout);
            let is_healthy =
                |pod: &&Arc<Pod>| pod.is_serving() && !budget.disrupted_pods.contains(pod.meta.name());
            self.neighbours
                .insert(budget.meta.uid.clone(), pods.iter().filter(is_neighbour).filter(is_healthy).count());
        }
        self
    }

    /// Charges for all the pods or for none. The error says what they wait for.
    pub fn admit(&mut self, pods: &[Arc<Pod>], removal: Removal) -> Result<RemovalMethod, String> {
        let (way, charges) = self.price(pods, removal)?;
        for (budget, count) in charges {
            self.room.entry(budget.meta.uid.clone()).and_modify(|room| *room -= count);
        }
        Ok(way)
    }

    pub fn would_admit(&mut self, pods: &[Arc<Pod>], removal: Removal) -> bool {
        self.price(pods, removal).is_ok()
    }

    fn price(&mut self, pods: &[Arc<Pod>], removal: Removal) -> Result<(RemovalMethod, Charges<'a>), String> {
        let mut way = RemovalMethod::Evict;
        let mut charges = Charges::new();
        for pod in pods {
            for budget in self.index.covering(pod) {
                if budget.sync_failure.is_some() && self.computes_itself {
                    way = RemovalMethod::Delete;
                }
                if !costs(
                    pod,
                    budget,
                    if way == RemovalMethod::Delete { Removal::Controller } else { removal },
                ) {
                    continue;
                }
                match charges.iter_mut().find(|(charged, _)| Arc::ptr_eq(charged, budget)) {
                    Some((_, count)) => *count += 1,
                    None => charges.push((budget, 1)),
                }
            }
        }
        for (budget, count) in &charges {
            if self.room_in(budget) < *count {
                let pods = text::listed("pod", pods.iter().map(|pod| pod.meta.name()));
                return Err(format!("{pods} must wait for {}", why_full(budget, *count)));
            }
        }
        Ok((way, charges))
    }

    fn room_in(&mut self, budget: &Budget) -> usize {
        if let Some(room) = self.room.get(&budget.meta.uid) {
            return *room;
        }
        let room = self.count_room(budget);
        self.room.insert(budget.meta.uid.clone(), room);
        room
    }

    fn count_room(&self, budget: &Budget) -> usize {
        let charged = |pod: &Pod| budget.disrupted_pods.contains(pod.meta.name());
        let leaving = |pod: &Pod| self.leaving.iter().any(|other| other.meta.uid == pod.meta.uid);
        let (mut present, mut healthy, mut uncharged) = (0, 0, 0);
        let mut count = |pod: &Arc<Pod>| {
            if budget.covers(pod) && !pod.is_finished() {
                let standing = pod.is_serving() && !charged(pod);
                present += 1;
                healthy += usize::from(standing && !leaving(pod));
                uncharged += usize::from(standing && leaving(pod));
            }
        };
        let missing = match self.population {
            Population::Units(rollout) => {
                rollout.units.iter().flat_map(|unit| &unit.pods).for_each(&mut count);
                // A pod that has ended is still expected, like one that has gone.
                let is_vacant = |unit: &&Unit| unit.pods.iter().all(|pod| pod.is_finished());
                rollout.units.iter().filter(is_vacant).count()
            }
            Population::Cluster(pods, since) => {
                let all = || pods.in_namespace(budget.meta.namespace());
                all().for_each(&mut count);
                let is_gone = |pod: &Pod| {
                    pods.get(pod.meta.namespace(), pod.meta.name())
                        .is_none_or(|now| now.meta.uid != pod.meta.uid || now.is_finished())
                };
                let gone = self.leaving.iter().filter(|pod| budget.covers(pod) && is_gone(pod)).count();
                let is_replacement =
                    |pod: &&Arc<Pod>| pod.meta.created.as_second() >= since.as_second() && budget.covers(pod);
                gone - all().filter(is_replacement).take(gone).count()
            }
            Population::Status => return budget.allowed().unwrap_or(0),
        };
        let whole = |number: i64| usize::try_from(number).unwrap_or(0);
        match budget.allowed() {
            Some(allowed) => {
                let unseen = whole(budget.expected_pods).saturating_sub(present + missing);
                let elsewhere = if matches!(self.population, Population::Units(_)) { unseen } else { 0 };
                let elsewhere = self.neighbours.get(&budget.meta.uid).copied().unwrap_or(elsewhere);
                let by_count = (healthy + elsewhere).saturating_sub(whole(budget.desired_healthy));
                allowed.saturating_sub(uncharged).min(by_count)
            }
            None if self.computes_itself && budget.sync_failure.is_some() => {
                healthy.saturating_sub(budget.required_of(present + missing))
            }
            None => 0,
        }
    }
}

/// Whether the workload made the pod: by itself, through a ReplicaSet, or as part of a group.
fn is_own(pod: &Pod, rollout: &Rollout) -> bool {
    let is_ours = |owner: &Owner| {
        owner.uid == rollout.uid || rollout.revisions.iter().any(|revision| revision.id == owner.name)
    };
    pod.meta.controller.as_ref().is_some_and(is_ours)
        || pod.meta.labels.get(group_labels::SET) == Some(&rollout.target.key.name)
}

fn costs(pod: &Pod, budget: &Budget, removal: Removal) -> bool {
    if pod.meta.is_deleting() || pod.is_finished() || pod.phase == PodPhase::Pending {
        return false;
    }
    pod.ready || removal == Removal::Eviction && !budget.spares_unready(budget.current_healthy)
}

fn why_full(budget: &Budget, wanted: usize) -> String {
    let name = &budget.meta.key;
    match (budget.allowed(), &budget.sync_failure) {
        (_, Some(failure)) => format!("PDB {name}, which the cluster cannot compute ({failure})"),
        (None, None) => format!("PDB {name}, whose status is behind"),
        (Some(_), None) if wanted > 1 => format!("PDB {name} to allow {wanted} at once"),
        (Some(_), None) => {
            format!("PDB {name}, which needs {} healthy and has no room", budget.desired_healthy)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{IntOrPercent, Threshold},
        rollout::{
            RevisionState,
            fixtures::{budget, gated, unit},
        },
    };

    /// How many of five healthy pods the ledger lets go, after `edit`.
    fn admitted(mut budget: Budget, edit: impl FnOnce(&mut Rollout, &mut Budget) -> Vec<Arc<Pod>>) -> usize {
        let mut rollout = gated(["a", "b", "c", "d", "e"].map(|name| unit(name, RevisionState::Old)).into());
        let leaving = edit(&mut rollout, &mut budget);
        let budgets = [Arc::new(budget)];
        let index = BudgetIndex::new(&budgets);
        let mut ledger =
            BudgetLedger::new(&index, Population::Units(&rollout), leaving).computing_itself(true);
        rollout.units[1..].iter().filter(|unit| ledger.admit(&unit.pods, Removal::Eviction).is_ok()).count()
    }

    #[test]
    fn demand_is_summed_over_the_batch() {
        assert_eq!(admitted(budget(3, 5), |_, _| vec![]), 2);
    }

    #[test]
    fn an_eviction_counts_once_until_the_watch_shows_it() {
        assert_eq!(admitted(budget(3, 5), |rollout, _| rollout.units[0].pods.clone()), 1);
        let charged = |rollout: &mut Rollout, budget: &mut Budget| {
            (budget.disruptions_allowed, budget.disrupted_pods) = (1, vec!["a".into()]);
            rollout.units[0].pods.clone()
        };
        assert_eq!(admitted(budget(3, 5), charged), 1);
    }

    #[test]
    fn a_status_that_lags_behind_the_pods_is_not_believed() {
        let crash = |rollout: &mut Rollout, _: &mut Budget| {
            Arc::make_mut(&mut rollout.units[0].pods[0]).ready = false;
            vec![]
        };
        assert_eq!(admitted(budget(3, 5), crash), 1);
    }

    #[test]
    fn a_budget_that_the_cluster_cannot_compute_is_computed_here() {
        let threshold = Some(Threshold::MaxUnavailable(IntOrPercent::Percent(50)));
        let broken = Budget { threshold, sync_failure: Some("no scale".into()), ..budget(5, 5) };
        assert_eq!(admitted(broken, |_, _| vec![]), 3);
    }
}
