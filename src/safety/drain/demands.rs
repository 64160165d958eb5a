//! What emptying some nodes asks of each budget, and whether the budget can ever give it.

use std::{collections::HashMap, sync::Arc};

use jiff::SignedDuration;

use super::{DrainSnapshot, Drainer, hazards, rehearsal::Setbacks};
use crate::{
    model::{Budget, Pod, PodPhase, Uid, text},
    rollout::{Code, Finding, Health, PodHealth, Severity},
    safety::{Demand, Fit, Removal, WhatIf},
};

/// A pod that has been unready for this long is not expected to recover by itself.
const TIME_TO_RECOVER: SignedDuration = SignedDuration::from_mins(5);

/// When a batch is drained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Now,
    /// Pods that are starting will have done so by then.
    Later,
}

fn is_running_unready(pod: &Pod) -> bool {
    !pod.ready && pod.phase == PodPhase::Running && !pod.meta.is_deleting()
}

impl<'a> DrainSnapshot<'a> {
    pub(super) fn demands(
        &self,
        disrupted_pods: &[&'a Arc<Pod>],
        setbacks: &Setbacks<'a>,
        turn: Turn,
    ) -> WhatIf {
        // Evicting a virtual machine's pod starts its migration, and its budget expects that.
        let charged: Vec<_> =
            disrupted_pods.iter().copied().filter(|pod| !hazards::is_virtual_machine(pod)).collect();
        let WhatIf { demands, mut findings } =
            WhatIf::of_pods(self.budgets.as_ref(), &charged, Removal::Eviction);
        findings.retain(|finding| matches!(finding.code, Code::BudgetUnknown | Code::BudgetOverlap));
        let Some(mut demands) = demands else { return WhatIf { demands: None, findings } };

        let mut stuck = setbacks.stuck.clone();
        stuck.extend(
            charged
                .iter()
                .filter(|_| turn == Turn::Now)
                .filter_map(|pod| Some((*pod, self.keeps_unready(pod)?))),
        );
        for (pod, budget) in &stuck {
            match demands.iter_mut().find(|demand| Arc::ptr_eq(&demand.budget, budget)) {
                Some(demand) if demand.pods.contains(pod.meta.name()) => {}
                Some(demand) => demand.pods.push(pod.meta.name().clone()),
                None => demands.push(Demand::of(budget, pod)),
            }
        }
        if findings.is_empty() {
            findings.extend(charged.iter().find_map(|pod| self.overlap_on_unready(pod)));
        }
        let overlap = findings.iter().any(|finding| finding.code == Code::BudgetOverlap);
        let mut covered = self.by_budget(disrupted_pods);
        for demand in demands.iter_mut().filter(|demand| !(overlap && matches!(demand.fit, Fit::Never(_)))) {
            let mut covered = covered.remove(&demand.budget.meta.uid).unwrap_or_default();
            // One that has come here from an earlier batch is not among the node's own.
            let held = stuck.iter().filter(|(_, budget)| Arc::ptr_eq(&demand.budget, budget));
            covered.extend(
                held.map(|(pod, _)| *pod)
                    .filter(|pod| !disrupted_pods.iter().any(|own| Arc::ptr_eq(own, pod))),
            );
            let is_stuck = stuck.iter().any(|(_, budget)| Arc::ptr_eq(&demand.budget, budget));
            findings.extend(self.reconsider(demand, &covered, setbacks, is_stuck));
        }
        demands.sort_by(|a, b| a.fit.cmp(&b.fit));
        WhatIf { demands: Some(demands), findings }
    }

    /// The server looks for a second budget before it asks whether the pod is ready.
    fn overlap_on_unready(&self, pod: &Pod) -> Option<Finding> {
        let budgets = self.budgets.as_ref().filter(|_| is_running_unready(pod))?.covering(pod);
        (budgets.len() > 1).then(|| WhatIf::overlap([pod.meta.name()], &budgets))
    }

    /// The budget that, as it stands, refuses the eviction of this unready pod.
    fn keeps_unready(&self, pod: &Pod) -> Option<&'a Arc<Budget>> {
        let [budget] = self.budgets.as_ref().filter(|_| is_running_unready(pod))?.covering(pod)[..] else {
            return None;
        };
        ((budget.allowed() == Some(0) || budget.sync_failure.is_some())
            && !budget.spares_unready(budget.current_healthy))
        .then_some(budget)
    }

    /// The pods that each budget covers.
    fn by_budget(&self, pods: &[&'a Arc<Pod>]) -> HashMap<&'a Uid, Vec<&'a Arc<Pod>>> {
        let mut covered = HashMap::<_, Vec<_>>::new();
        for pod in pods {
            for budget in self.budgets.iter().flat_map(|index| index.covering(pod)) {
                covered.entry(&budget.meta.uid).or_default().push(*pod);
            }
        }
        covered
    }

    /// Corrects a budget's verdict by what only the whole cluster shows.
    fn reconsider(
        &self,
        demand: &mut Demand,
        covered: &[&'a Arc<Pod>],
        setbacks: &Setbacks<'a>,
        is_stuck: bool,
    ) -> Option<Finding> {
        let budget = demand.budget.clone();
        match demand.fit {
            Fit::Unknown if self.drainer == Drainer::ClusterApi => {
                demand.fit = Fit::Never("the cluster cannot compute it, and refuses every eviction".into());
            }
            Fit::Waits { .. } | Fit::Fits { .. } if is_stuck => {
                demand.fit = self.why_stuck(&budget, covered, setbacks)
            }
            Fit::Waits { .. } => {
                // Without its restart policy a group's size is a guess.
                let group = covered
                    .iter()
                    .filter(|pod| !self.is_group_unknown(pod))
                    .map(|pod| self.pods_restarted_with(pod).iter().filter(|one| budget.covers(one)).count())
                    .max();
                if let Some(size) = group.filter(|size| *size > budget.most_allowed().max(1)) {
                    demand.fit =
                        Fit::Never(format!("a group of {size} restarts as one, and it never allows so many"));
                }
            }
            Fit::Never(_) => {
                let has_room =
                    |pod: &&&Arc<Pod>| setbacks.stranded.iter().all(|(other, _)| !Arc::ptr_eq(other, pod));
                if let Some(loan) = covered.first().filter(has_room).and_then(|pod| self.loan(&budget, pod)) {
                    demand.fit = Fit::Waits { allowed: 0 };
                    return Some(loan);
                }
            }
            _ => {}
        }
        // An operator may open its budget on a cordon or an eviction, and an autoscaler may add room.
        demand
            .finding()
            .map(|finding| Finding { severity: finding.severity.max(Severity::Confirm), ..finding })
    }

    fn why_stuck(&self, budget: &Budget, covered: &[&Arc<Pod>], setbacks: &Setbacks) -> Fit {
        let names = |pods: &mut dyn Iterator<Item = &Arc<Pod>>| {
            Some(text::names(pods.map(|pod| pod.meta.name()))).filter(|names| !names.is_empty())
        };
        let mut stranded = setbacks.stranded.iter().map(|(pod, _)| *pod).filter(|pod| budget.covers(pod));
        let mut unmanaged = covered.iter().copied().filter(|pod| pod.meta.controller.is_none());
        let mut unready = self.pods_under(budget).filter(|pod| !pod.ready && !pod.meta.is_deleting());
        if let Some(names) = names(&mut stranded) {
            Fit::Never(format!("{names} would have nowhere to go, so it would never refill"))
        } else if let Some(names) = names(&mut unready) {
            Fit::Spent(format!(
                "it needs {} healthy, and waits for {names} to be ready",
                budget.desired_healthy
            ))
        } else if let Some(names) = names(&mut unmanaged) {
            Fit::Never(format!("nothing recreates {names}, so it would never refill"))
        } else if budget.current_healthy < budget.expected_pods {
            let Budget { current_healthy, expected_pods, .. } = budget;
            Fit::Spent(format!("only {current_healthy} of the {expected_pods} pods that it expects exist"))
        } else {
            Fit::Never("the pods that went before them would not all have come back".into())
        }
    }

    fn loan(&self, budget: &Budget, pod: &Pod) -> Option<Finding> {
        let message = format!(
            "PDB {} never lets the only replica, pod {}, go. rollgate can give Deployment {} one more replica, evict \
             once that is ready elsewhere, and put the count back",
            budget.meta.key,
            pod.meta.name(),
            self.single_replica_owner(pod)?.meta.name(),
        );
        Some(Finding::confirm(Code::SingleReplica, message).about(Budget::KIND, &budget.meta.key))
    }

    fn pods_under(&self, budget: &Budget) -> impl Iterator<Item = &'a Arc<Pod>> {
        self.pods.in_namespace(budget.meta.namespace()).filter(|pod| budget.covers(pod))
    }

    /// Whether waiting is unlikely to make it ready.
    pub fn is_broken(&self, pod: &Pod) -> bool {
        !pod.ready && PodHealth::of(pod, &[], self.now, TIME_TO_RECOVER).health == Health::Failing
    }

    /// A pod that is only slow to start, or has just failed a probe, is taken to recover. One that does not exist is not.
    pub(super) fn healthy_in_the_end(&self, budget: &Budget) -> i64 {
        if budget.current_healthy >= budget.expected_pods {
            return budget.current_healthy;
        }
        let hopeful =
            self.pods_under(budget).filter(|pod| !pod.is_finished() && !self.is_broken(pod)).count();
        budget.current_healthy.max(budget.expected_pods.min(hopeful.try_into().unwrap_or(i64::MAX)))
    }

    /// The pods that keep this one's budget from refilling because the scheduler has no node for them, and its reason.
    pub fn unschedulable_peers(&self, pod: &Pod) -> Option<String> {
        let budgets = self.budgets.as_ref()?.covering(pod);
        let peers = budgets.iter().flat_map(|budget| self.pods_under(budget));
        let pending: Vec<_> =
            peers.filter(|peer| peer.node.is_none() && peer.unmet_condition.is_some()).collect();
        let (_, reason) = pending.first()?.unmet_condition.as_deref()?;
        Some(format!(
            "{} is Pending: {reason}",
            text::listed("pod", pending.iter().map(|pod| pod.meta.name()))
        ))
    }
}
