//! The promises of `docs/promises.md`, judged from the cluster and from what each operator typed and saw.

mod budgets;
mod done;
mod nodes;
mod reach;

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    api::Call,
    census::{Census, Unit},
    cluster::{Actor, Change, Cluster},
    command::{Command, Verb},
    workload::{Kind, Workload},
};
use crate::demo::embedded::Object;

/// A broken promise, in words.
pub type Breach = String;

/// The rows of the table of exceptions that the simulation meets. Nothing else is excused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exception {
    /// The controller carries on with `--hand-off`, and budgets are checked only at its start.
    HandOff,
    /// After `release` the controller has the workload, and ignores budgets.
    Release,
    /// The controller carries on with a Deployment's `abort`.
    DeploymentAbort,
    /// `abort` also takes back a unit that came up after the plan was shown.
    AbortTakesLateUnit,
    /// Another unit goes in place of a canary whose node was scaled away.
    SubstituteCanary,
    /// A Machine with no Node may be deleted while another drains, whatever the width.
    MachineWithoutNode,
    /// A step that was already written, by an earlier command or before a hold or a change could be seen.
    StepAlreadyWritten,
    /// A replica that was missing is made from the new template.
    GateHoldsNoCreation,
    /// A Deployment's gate is weaker while `maxUnavailable` is above 0.
    WeakGate,
    /// Anyone who may patch the workload can move its pods.
    SomeoneElsesPatch,
    /// The check and the removal are two steps, and someone else's disruption came between them.
    SomeoneElsesDisruption,
    /// An unready pod is deleted where its budget will not let it go.
    UnreadyPodDeleted,
    /// An old pod that was unready at the check, and so cost nothing, was ready by its removal.
    UnreadyPodRecovered,
}

/// What an operator has approved, and what has been done with that.
struct Approval {
    command: Command,
    launched: Timestamp,
    shown: Vec<String>,
    /// The workload before the process had read anything.
    at_launch: Census,
    /// The template that its first write left.
    version: Option<String>,
    /// Each unit that it has set going, and when.
    taken: Vec<(Unit, Timestamp)>,
    /// Machines beyond the replica count, whose deletion nothing makes up for.
    surplus: usize,
    has_ended: bool,
}

/// One of rollgate's writes, as it lands.
pub struct Landing<'a> {
    pub process: usize,
    pub call: &'a Call,
    /// The process had seen every change from before this time when it decided on the write.
    pub seen_until: Timestamp,
    pub before: &'a Census,
    /// How long the cluster's log was.
    pub log_before: usize,
    pub cluster: &'a Cluster,
}

pub struct Promises {
    workloads: Vec<Workload>,
    /// Each workload's object before rollgate came.
    originals: Vec<Option<Object>>,
    /// By process.
    approvals: Vec<Approval>,
    /// By workload name, the last write that let its controller remove pods: its process, and what that had seen.
    last_step: BTreeMap<&'static str, (usize, Timestamp)>,
    pub excused: BTreeMap<Exception, usize>,
    pub units_replaced: usize,
}

impl Promises {
    pub fn new(workloads: Vec<Workload>, cluster: &Cluster) -> Self {
        Self {
            originals: workloads.iter().map(|workload| workload.object(cluster.world()).cloned()).collect(),
            workloads,
            approvals: Vec::new(),
            last_step: BTreeMap::new(),
            excused: BTreeMap::new(),
            units_replaced: 0,
        }
    }

    pub fn launched(&mut self, command: &Command, cluster: &Cluster) {
        self.approvals.push(Approval {
            command: command.clone(),
            launched: cluster.now(),
            shown: Vec::new(),
            at_launch: Census::take(cluster.world(), command.workload),
            version: None,
            taken: Vec::new(),
            surplus: 0,
            has_ended: false,
        });
    }

    pub fn approved(&mut self, process: usize, shown: Vec<String>) {
        self.approvals[process].shown = shown;
    }

    pub fn ended(&mut self, process: usize) {
        self.approvals[process].has_ended = true;
    }

    pub fn command(&self, process: usize) -> &Command {
        &self.approvals[process].command
    }

    pub fn users(&self) -> Vec<&'static str> {
        self.approvals.iter().map(|approval| approval.command.user).collect()
    }

    pub fn after_write(&mut self, landing: &Landing) -> Result<(), Breach> {
        let workload = landing.before.workload;
        let after = Census::take(landing.cluster.world(), workload);
        let taken = after.taken_since(landing.before);
        self.approvals[landing.process].version.get_or_insert_with(|| after.version.clone());
        let opens_gate = after.is_gate_open && !landing.before.is_gate_open;
        if opens_gate || !taken.is_empty() || self.command(landing.process).verb == Verb::Release {
            self.last_step.insert(workload.name, (landing.process, landing.seen_until));
        }
        self.check_nodes(landing, &after)?;
        self.check_reach(landing, &after)?;
        self.check_budget_of_write(landing, &after)
    }

    pub fn after_controller(&mut self, cluster: &Cluster, changes: &[Change]) -> Result<(), Breach> {
        changes.iter().try_for_each(|change| self.check_budget_of_removal(cluster, change))
    }

    fn excuse(&mut self, exception: Exception) -> Result<(), Breach> {
        *self.excused.entry(exception).or_default() += 1;
        Ok(())
    }

    /// Why the controller may have the workload to itself, after this process's write.
    fn hands_over(&self, process: usize) -> Option<Exception> {
        match self.command(process).verb {
            Verb::HandOff => Some(Exception::HandOff),
            Verb::Release => Some(Exception::Release),
            _ => None,
        }
    }

    fn aborts_deployment(&self, process: usize) -> bool {
        let command = self.command(process);
        command.verb == Verb::Abort && command.workload.kind == Kind::Deployment
    }
}

/// Whether an outsider has scaled the workload or changed its template since then.
fn was_patched_since(cluster: &Cluster, workload: Workload, time: Timestamp) -> bool {
    cluster
        .changes_since(time)
        .iter()
        .any(|change| change.by == Actor::Outsider && workload.is(&change.after))
}
