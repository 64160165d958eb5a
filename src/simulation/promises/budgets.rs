//! Promise 3: neither a write nor what a controller makes of it takes a budget below what it needs.

use jiff::Timestamp;

use super::{Breach, Exception, Landing, Promises, was_patched_since};
use crate::{
    demo::embedded::{BUDGETS, NODES, Object, PODS, desired_healthy},
    simulation::{
        api::Call,
        census::Census,
        cluster::{Actor, Change, Cluster, LONGEST_CONTROLLER_LAG},
        command::Verb,
        scenario::pods_per_unit,
        seconds,
        workload::{Kind, version_of},
    },
};

/// The controllers that remove a pod for the sake of a rollout.
const ROLLING: [Actor; 3] =
    [Actor::Controller("daemonset"), Actor::Controller("replicaset"), Actor::Controller("statefulset")];

impl Promises {
    pub(super) fn check_budget_of_write(&mut self, landing: &Landing, after: &Census) -> Result<(), Breach> {
        let Landing { process, before, cluster, .. } = *landing;
        if let Call::Delete { target, .. } = landing.call
            && target.plural == PODS.plural
        {
            return self.check_deletion(landing);
        }
        if after.workload.kind.replaces_nodes() || after.serving() >= before.serving() {
            return Ok(());
        }
        if let Some(exception) = self.hands_over(process) {
            return self.excuse(exception);
        }
        // A pod whose node has gone serves nothing, whatever its status says.
        let taken = after.taken_since(before);
        let is_orphan = |pod: &Object| cluster.world().get(NODES, "", pod.node_name()).is_none();
        if !taken.is_empty() && taken.iter().all(|unit| is_orphan(&unit.object)) {
            return Ok(());
        }
        let is_old = |pod: &Object| after.workload.has_pod(pod) && version_of(pod) != after.version;
        if before.serving() - after.serving() <= recoveries(cluster, landing.seen_until, is_old) {
            return self.excuse(Exception::UnreadyPodRecovered);
        }
        let lost = self.lost_to_others(cluster, process, landing.seen_until);
        let is_surge = after.workload.kind == Kind::Deployment && after.record()["inPlace"] != true;
        let is_start = matches!(self.command(process).verb, Verb::Start { .. });
        if is_surge && is_start && after.serving() + (lost as usize) < after.replicas() {
            let (serving, replicas) = (after.serving(), after.replicas());
            return Err(format!("`start` removes healthy pods, and leaves {serving} of {replicas}"));
        }
        // A controller that has its workload to itself is nothing that rollgate can count on or answer for.
        let mut censuses: Vec<_> =
            self.workloads.iter().map(|it| Census::take(cluster.world(), *it)).collect();
        let is_loose = |census: &Census| {
            census.is_gate_open || super::was_patched_since(cluster, census.workload, jiff::Timestamp::MIN)
        };
        censuses.retain(|census| census.workload == after.workload || !is_loose(census));
        let short = shortfall(cluster, |pod| censuses.iter().any(|census| census.dooms(pod)));
        self.judge(short, lost, "this write leaves")
    }

    /// Pods go by eviction.
    fn check_deletion(&mut self, landing: &Landing) -> Result<(), Breach> {
        let Some(deletion) =
            landing.cluster.log[landing.log_before..].iter().find(|change| change.loses_health())
        else {
            return self.excuse(Exception::UnreadyPodDeleted);
        };
        let uid = deletion.after.uid();
        let unseen = landing.cluster.changes_since(landing.seen_until);
        if unseen.iter().any(|change| change.after.uid() == uid && change.gains_health()) {
            return self.excuse(Exception::UnreadyPodDeleted);
        }
        Err(format!("the healthy pod {} was deleted, not evicted", deletion.after.name()))
    }

    pub(super) fn check_budget_of_removal(
        &mut self,
        cluster: &Cluster,
        change: &Change,
    ) -> Result<(), Breach> {
        if !ROLLING.contains(&change.by) || change.after.resource != PODS || !change.loses_health() {
            return Ok(());
        }
        // A pod whose node has gone is not removed for the sake of a rollout.
        if cluster.world().get(NODES, "", change.after.node_name()).is_none() {
            return Ok(());
        }
        let Some(&workload) = self.workloads.iter().find(|workload| workload.has_unit(&change.after)) else {
            return Ok(());
        };
        let short = shortfall(cluster, |_| false);
        if short <= 0 {
            return Ok(());
        }
        let last_step = self.last_step.get(workload.name).copied();
        let since =
            last_step.map_or(Timestamp::MIN, |(_, seen_until)| seen_until - LONGEST_CONTROLLER_LAG * 2);
        if was_patched_since(cluster, workload, since) {
            return self.excuse(Exception::SomeoneElsesPatch);
        }
        let removal = format!("the controller's removal of {} leaves", change.after.name());
        let Some((process, seen_until)) = last_step else { return self.judge(short, 0, &removal) };
        let version = workload.version(cluster.world());
        if recoveries(cluster, seen_until, |pod| workload.has_pod(pod) && version_of(pod) != version) > 0 {
            return self.excuse(Exception::UnreadyPodRecovered);
        }
        // The neighbour's driver began after this one had ended, and could not see its last step coming.
        let is_later =
            |(name, (other, _)): (&&str, &(usize, Timestamp))| *name != workload.name && *other > process;
        if self.approvals[process].has_ended && self.last_step.iter().any(is_later) {
            return self.excuse(Exception::StepAlreadyWritten);
        }
        match self.hands_over(process) {
            Some(exception) => self.excuse(exception),
            None => self.judge(short, self.lost_to_others(cluster, process, seen_until), &removal),
        }
    }

    fn judge(&mut self, short: i64, lost_to_others: i64, cause: &str) -> Result<(), Breach> {
        if short <= 0 {
            Ok(())
        } else if short <= lost_to_others {
            self.excuse(Exception::SomeoneElsesDisruption)
        } else {
            Err(format!("{cause} the PDB {short} short of the healthy pods that it needs"))
        }
    }

    /// How much of the budget went, too late for the process to see, in a way that rollgate has no say in.
    /// Another driver's step is not among that: two operations under one budget take turns.
    fn lost_to_others(&self, cluster: &Cluster, process: usize, seen_until: Timestamp) -> i64 {
        let own = self.command(process).workload;
        let is_unled = |pod: &Object| {
            let Some(&other) = self.workloads.iter().find(|it| **it != own && it.has_unit(pod)) else {
                return false;
            };
            self.last_step.get(other.name).is_none_or(|&(step, seen_until)| {
                self.hands_over(step).is_some()
                    || self.approvals[step].has_ended
                    || was_patched_since(cluster, other, seen_until)
            })
        };
        let weight = pods_per_unit(self.workloads[0].kind);
        let lost = |change: &Change| match change.by {
            Actor::Outsider if self.workloads[0].is(&change.after) => {
                self.workloads[0].object(cluster.world()).map_or(0, |object| object.replicas() * weight)
            }
            _ if change.after.resource != PODS || !change.loses_health() => 0,
            _ if cluster.world().get(NODES, "", change.after.node_name()).is_none() => weight,
            Actor::Rollgate(other) if matches!(self.command(other).verb, Verb::Drain(_)) => weight,
            Actor::Rollgate(_) => i64::from(is_unled(&change.after)) * weight,
            by if ROLLING.contains(&by) => i64::from(is_unled(&change.after)) * weight,
            _ => weight,
        };
        // A budget's status is behind its pods, and a group's workers go only once their leader has.
        let aftermath = LONGEST_CONTROLLER_LAG + if weight > 1 { seconds(2) } else { seconds(0) };
        cluster.changes_since(seen_until - aftermath).iter().map(lost).sum()
    }
}

/// How many such pods became ready too late for a process, or for their controller's status, to show it.
fn recoveries(cluster: &Cluster, seen_until: Timestamp, is_meant: impl Fn(&Object) -> bool) -> usize {
    let unseen = cluster.changes_since(seen_until - LONGEST_CONTROLLER_LAG);
    unseen.iter().filter(|change| change.gains_health() && is_meant(&change.after)).count()
}

/// How many healthy pods the budget lacks, once the doomed ones have gone. It selects every pod.
fn shortfall(cluster: &Cluster, is_doomed: impl Fn(&Object) -> bool) -> i64 {
    let Some(budget) = cluster.world().all(BUDGETS).next() else { return 0 };
    let pods: Vec<_> = cluster.world().all(PODS).collect();
    let healthy = pods.iter().filter(|pod| pod.is_healthy() && !is_doomed(pod)).count();
    desired_healthy(cluster.world(), budget, &pods) - healthy as i64
}
