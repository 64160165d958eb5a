//! Promise 6: done means that every unit is new, the settings are back, and nothing of rollgate's is left.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Breach, Promises};
use crate::{
    demo::embedded::{Json, LEASES, NODES, Object, REPLICA_SETS, World},
    simulation::{
        census::{Census, NODE_MARK, RECORD, is_cordoned},
        cluster::{Actor, Change, Cluster},
        command::Verb,
        watches::LONGEST_SILENCE,
        workload::{Kind, Version, Workload},
    },
};

impl Promises {
    /// For a process that says that it has finished.
    pub fn check_finished(
        &self,
        process: usize,
        seen_until: Timestamp,
        cluster: &Cluster,
    ) -> Result<(), Breach> {
        let approval = &self.approvals[process];
        let workload = approval.command.workload;
        let completes = match approval.command.verb {
            // It only clears up after a `release` that was cut short.
            _ if approval.at_launch.record()["stage"] == "restored" => false,
            Verb::Approve { .. } | Verb::HandOff | Verb::Replace(_) => true,
            Verb::Abort => workload.kind != Kind::Nodes,
            _ => false,
        };
        // Once the settings are back, the workload is anyone's.
        let restores = |change: &&Change| {
            change.by == Actor::Rollgate(process)
                && change.after.annotations()[RECORD].text().contains("\"restored\"")
        };
        let Some(restoring) = cluster.changes_since(approval.launched).iter().find(restores) else {
            return Ok(());
        };
        let is_foreign = |change: &Change| match change.by {
            Actor::Rollgate(other) => other != process && change.after.resource != LEASES,
            by => by == Actor::Outsider,
        };
        let since = seen_until.min(restoring.at) - LONGEST_SILENCE;
        if !completes || cluster.changes_since(since).iter().any(is_foreign) {
            return Ok(());
        }
        let census = Census::take(cluster.world(), workload);
        let waived =
            &serde_json::from_str::<Value>(restoring.after.annotations()[RECORD].text()).unwrap()["waived"];
        if let Some(unit) = census.old().find(|unit| !waived.items().iter().any(|name| *name == unit.name)) {
            return Err(format!("it says that it is done, and {} runs {}", unit.name, unit.version()));
        }
        self.check_restored(&census, cluster.world())
            .map_err(|cause| format!("it says that it is done, and {cause}"))
    }

    /// The error is what is still to do.
    pub fn check_upgraded(&self, workload: Workload, world: &World) -> Result<(), Breach> {
        let census = Census::take(world, workload);
        let is_subject = workload == self.workloads[0];
        if is_subject && (self.units_replaced == 0 || census.version == Version::FIRST.name(workload.kind)) {
            return Err(format!("{workload} has not been upgraded"));
        }
        if census.old().next().is_some() || !census.is_whole(world) {
            return Err(format!("not every unit of {workload} is ready on {}", census.version));
        }
        let is_marked = |node: &&Object| {
            let traces = json!([node.annotations(), node["spec"]["taints"]]).to_string();
            is_cordoned(node)
                || [NODE_MARK, "rollgate/outdated", "scale-down-disabled"]
                    .iter()
                    .any(|it| traces.contains(it))
        };
        if let Some(node) = world.all(NODES).find(is_marked) {
            return Err(format!("{} is still cordoned or marked", node.name()));
        }
        self.check_restored(&census, world)
    }

    fn check_restored(&self, census: &Census, world: &World) -> Result<(), Breach> {
        let copies = world.all(REPLICA_SETS).filter(|set| set.label("app") == census.workload.name);
        let mut holders =
            census.object.iter().chain(census.units.iter().map(|unit| &unit.object)).chain(copies);
        if let Some(holder) = holders.find(|object| object.annotations()[RECORD].is_string()) {
            return Err(format!("{} still has the record", holder.name()));
        }
        let settings = |object: &Object| {
            object["spec"].merged(&json!({"template": null, "leaderWorkerTemplate": null, "replicas": null}))
        };
        let original = self.originals.iter().flatten().find(|original| census.workload.is(original));
        match (original.map(settings), census.object.as_ref().map(settings)) {
            (Some(original), Some(now)) if original != now => {
                Err(format!("the settings are {now}, not {original}"))
            }
            _ => Ok(()),
        }
    }
}
