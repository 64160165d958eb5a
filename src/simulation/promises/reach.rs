//! Promises 1 and 2: a write sets nothing going beyond its approval, and leaves the gate closed.

use jiff::Timestamp;

use super::{Approval, Breach, Exception, Landing, Promises};
use crate::{
    demo::embedded::{Json, MACHINES, NODES},
    simulation::{
        census::{Census, RECORD, Unit, is_in_upgrade},
        cluster::{Actor, Change, Cluster},
        command::Verb,
        workload::{Kind, Workload, version_of},
    },
};

impl Promises {
    pub(super) fn check_reach(&mut self, landing: &Landing, after: &Census) -> Result<(), Breach> {
        let (process, before) = (landing.process, landing.before);
        let mut taken = after.taken_since(before);
        let at_launch = &self.approvals[process].at_launch;
        let was_going = |unit: &&Unit| {
            at_launch.units.iter().any(|it| it.is_going && it.object.uid() == unit.object.uid())
        };
        if taken.extract_if(.., |unit| was_going(unit)).count() > 0 {
            self.excuse(Exception::StepAlreadyWritten)?;
        }
        if taken.extract_if(.., |unit| turned_old_unseen(landing, after, unit)).count() > 0 {
            self.excuse(Exception::SomeoneElsesDisruption)?;
        }
        let opens_gate = after.is_gate_open && !before.is_gate_open && before.old().next().is_some();
        let new_before = if before.version == after.version { before.new_replicas } else { 0 };
        let was_free = before.is_gate_open && before.version == after.version;
        let surge =
            if after.is_gate_open || was_free { 0 } else { after.new_replicas.saturating_sub(new_before) };
        if taken.is_empty() && !opens_gate && surge == 0 {
            return Ok(());
        }
        if let Some(exception) = self.hands_over(process) {
            return self.excuse(exception);
        }
        if self.aborts_deployment(process) {
            return self.excuse(Exception::DeploymentAbort);
        }
        if opens_gate && self.command(process).verb != Verb::Abort {
            return Err(format!("the gate was opened with {} still old", names(before.old())));
        }
        self.check_still_valid(landing, after)?;
        self.units_replaced += taken.len();
        let now = landing.cluster.now();
        let Approval { taken: known, surplus, .. } = &mut self.approvals[process];
        if after.workload.kind == Kind::MachineDeployment {
            *surplus = (*surplus).max(before.units.len().saturating_sub(before.replicas()));
        }
        // A hold can call off a step, which a write that was already on its way then takes again.
        known.retain(|(earlier, _)| taken.iter().all(|unit| unit.name != earlier.name));
        known.extend(taken.iter().map(|&unit| (unit.clone(), now)));
        if after.workload.kind == Kind::Deployment {
            return self.check_replica_sets(landing, after, surge);
        }
        self.check_names(landing, &taken)?;
        let approval = &self.approvals[process];
        check_count(approval, landing.cluster, after)?;
        // Such a Machine takes no capacity with it, and may be what another's drain is waiting for.
        let is_nodeless =
            |unit: &&Unit| unit.object.resource == MACHINES && unit.object["status"]["nodeRef"].is_null();
        match check_width(approval, landing.cluster, after) {
            Err(_) if taken.iter().all(is_nodeless) => self.excuse(Exception::MachineWithoutNode),
            verdict => verdict,
        }
    }

    /// Another template or a hold voids the approval, as soon as the process can know of it.
    fn check_still_valid(&mut self, landing: &Landing, after: &Census) -> Result<(), Breach> {
        let (approval, cluster) = (&self.approvals[landing.process], landing.cluster);
        if approval.version.as_ref() != Some(&after.version) {
            let is_unseen = |change: &Change| {
                after.workload.is(&change.after)
                    && change.before.as_ref().is_some_and(|before| before["spec"] != change.after["spec"])
            };
            if !cluster.changes_since(landing.seen_until).iter().any(is_unseen) {
                return Err(format!("a unit was replaced with {}, which nobody approved", after.version));
            }
            return self.excuse(Exception::StepAlreadyWritten);
        }
        if approval.command.verb != Verb::Hold && !after.record()["held"].is_null() {
            let is_hold = |change: &Change| {
                matches!(change.by, Actor::Rollgate(other) if self.command(other).verb == Verb::Hold)
                    && change.after.annotations()[RECORD].is_string()
            };
            if !cluster.changes_since(landing.seen_until).iter().any(is_hold) {
                return Err("a unit was replaced while the rollout was held".into());
            }
            return self.excuse(Exception::StepAlreadyWritten);
        }
        Ok(())
    }

    fn check_names(&mut self, landing: &Landing, taken: &[&Unit]) -> Result<(), Breach> {
        let approval = &self.approvals[landing.process];
        let allowed = match &approval.command.verb {
            Verb::Replace(names) => names,
            _ => &approval.shown,
        };
        let unseen: Vec<_> = taken.iter().copied().filter(|unit| !allowed.contains(&unit.name)).collect();
        let lacked_node = |unit: &Unit| {
            let unseen =
                landing.cluster.changes_since(landing.seen_until).iter().flat_map(|change| &change.before);
            let mut states = unseen.chain([&unit.object]).filter(|state| state.uid() == unit.object.uid());
            states.any(|state| state["status"]["nodeRef"].is_null())
        };
        match approval.command.verb {
            _ if unseen.is_empty() => Ok(()),
            Verb::Abort if unseen.iter().copied().all(lacked_node) => {
                self.excuse(Exception::AbortTakesLateUnit)
            }

            Verb::Start { .. } if departures(landing.cluster, approval, approval.launched) > 0 => {
                self.excuse(Exception::SubstituteCanary)
            }
            _ => Err(format!("{} was replaced, and the approval was for {allowed:?}", names(unseen))),
        }
    }

    /// A Deployment's pods have no names to approve, so its new and old ReplicaSets are counted.
    fn check_replica_sets(&mut self, landing: &Landing, after: &Census, surge: usize) -> Result<(), Breach> {
        let (command, before) = (self.command(landing.process), landing.before);
        // A new pod on a node that has stopped answering is no canary, and the plan shows another.
        let has_died = |node: &str| {
            let mut changes = landing.cluster.log.iter().filter(|change| change.by == Actor::Outsider);
            changes.any(|change| change.after.resource == NODES && change.after.name() == node)
        };
        let is_stranded = |unit: &&Unit| unit.version() == after.version && has_died(unit.object.node_name());
        let on_dead_nodes = after.units.iter().filter(is_stranded).count();
        // A `--to` that covers every replica approves all of the old pods, whatever a later scale-up adds.
        let replicas = self.approvals[landing.process].at_launch.replicas();
        let (reach, width) = match &command.verb {
            Verb::Start { canaries, .. } => (canaries + on_dead_nodes, command.width.max(*canaries)),
            Verb::Approve { to } => (to.filter(|to| *to < replicas).unwrap_or(usize::MAX), command.width),
            _ => (0, 0),
        };
        let max_unavailable = |census: &Census| {
            census
                .object
                .as_ref()
                .map_or(0, |it| it["spec"]["strategy"]["rollingUpdate"]["maxUnavailable"].int())
        };
        if surge > 0 && (after.new_replicas > reach || surge > width) {
            // The gate can rest at a `maxUnavailable` of 0 only with a pod of surge.
            if surge == 1 && max_unavailable(before) > 0 && max_unavailable(after) == 0 {
                return self.excuse(Exception::WeakGate);
            }
            if after.new_replicas <= reach.saturating_add(before.unfilled) && surge <= width + before.unfilled
            {
                return self.excuse(Exception::GateHoldsNoCreation);
            }
            let new = after.new_replicas;
            return Err(format!(
                "{surge} more new pods make {new}, at a reach of {reach} and a width of {width}"
            ));
        }
        let old = after.old().count();
        if old < before.old().count() && old + after.new_replicas < after.replicas() {
            return Err(format!("only {old} old and {} new pods are left", after.new_replicas));
        }
        Ok(())
    }
}

/// Below a partition, a new unit that someone else removes comes back old, and the next step passes over it.
fn turned_old_unseen(landing: &Landing, after: &Census, unit: &Unit) -> bool {
    let workload = after.workload;
    let removes_it = |change: &Change| {
        change.by != Actor::Rollgate(landing.process)
            && change.begins_deletion()
            && workload.has_unit(&change.after)
            && workload.unit_name(&change.after) == unit.name
            && version_of(&change.after) == after.version
    };
    workload.kind.has_partition() && landing.cluster.changes_since(landing.seen_until).iter().any(removes_it)
}

fn check_count(approval: &Approval, cluster: &Cluster, after: &Census) -> Result<(), Breach> {
    let version = approval.version.as_deref().unwrap_or_default();
    let new_at_launch = approval.at_launch.staying().filter(|unit| unit.version() == version).count();
    let is_new_and_ready = |change: &Change| {
        after.workload.has_unit(&change.after)
            && version_of(&change.after) == version
            && change.after.is_ready()
    };
    let approved = match &approval.command.verb {
        Verb::Start { canaries, .. } => approval.shown.len().max(*canaries),
        // With no canary that works, the first unit goes alone.
        Verb::Approve { .. } if !cluster.log.iter().any(is_new_and_ready) => 1,
        Verb::Approve { to: Some(reach) } => reach.saturating_sub(new_at_launch),
        Verb::Approve { to: None } | Verb::Abort => return Ok(()),
        Verb::Replace(names) => names.len(),
        _ => 0,
    };
    let taken = approval.taken.len();
    if taken > approved + departures(cluster, approval, approval.launched) {
        return Err(format!("{taken} units were replaced, and the approval covered {approved}"));
    }
    Ok(())
}

fn check_width(approval: &Approval, cluster: &Cluster, after: &Census) -> Result<(), Breach> {
    let workload = after.workload;
    let Some((_, first)) = approval.taken.first() else { return Ok(()) };
    let arrived = cluster.changes_since(*first).iter().filter(|change| is_arrival(workload, change)).count();
    let in_flight = approval
        .taken
        .len()
        .saturating_sub(arrived + approval.surplus + departures(cluster, approval, *first));
    if in_flight > approval.command.width {
        return Err(format!("{in_flight} units are in flight, at a width of {}", approval.command.width));
    }
    let is_away = |(Unit { name, .. }, since): &&(Unit, Timestamp)| {
        let is_back =
            |change: &Change| is_arrival(workload, change) && workload.unit_name(&change.after) == name;
        after.units.iter().any(|unit| unit.name == *name && unit.is_on_control_plane)
            && !cluster.changes_since(*since).iter().any(is_back)
    };
    let away: Vec<_> = approval.taken.iter().filter(is_away).map(|(unit, _)| unit.name.as_str()).collect();
    if away.len() > 1 && matches!(workload.kind, Kind::DaemonSet | Kind::Nodes) {
        return Err(format!("the control-plane nodes {} are in flight together", away.join(" and ")));
    }
    Ok(())
}

/// Whether a unit has come into service.
fn is_arrival(workload: Workload, change: &Change) -> bool {
    workload.has_unit(&change.after)
        && match workload.kind {
            Kind::Nodes => change.before.as_ref().is_some_and(is_in_upgrade) && !is_in_upgrade(&change.after),
            _ => change.gains_health(),
        }
}

/// How many units have left the rollout since then, with their node or by a scale-down.
fn departures(cluster: &Cluster, approval: &Approval, since: Timestamp) -> usize {
    let workload = approval.command.workload;
    let left = |change: &Change| match &change.before {
        Some(before) if workload.is(before) => (before.replicas() - change.after.replicas()).max(0) as usize,
        _ => usize::from(change.deleted && change.after.resource == NODES),
    };
    let by_outsiders = cluster.changes_since(since).iter().filter(|change| change.by == Actor::Outsider);
    by_outsiders.map(left).sum()
}

fn names<'u>(units: impl IntoIterator<Item = &'u Unit>) -> String {
    units.into_iter().map(|unit| unit.name.as_str()).collect::<Vec<_>>().join(", ")
}
