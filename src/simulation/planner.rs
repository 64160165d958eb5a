//! The one place where the simulation meets the planner. It does what the engine does around it.

use jiff::Timestamp;

use super::{
    api::{self, Call, JSON_PATCH, Reference, Reply},
    cluster::Cluster,
    command::{Command, Verb},
    seconds,
    watches::Watches,
    workload::{self, Kind, NAMESPACE, Version, Workload},
};
pub use crate::plan::{Ending, Outcome, Permit};
use crate::{
    kinds::{self, Change},
    model::{IntOrPercent, Key, Name, Resource, wire},
    plan::{
        self, Approved, CanaryChoice, DrainOptions, Intent, Next, OperationState, Options, Proposal,
        Proposed, Remedy, Request, ServerAnswers, ServerQuery,
    },
    rollout::{self, Code, Severity, Target},
    write::{Action, WriteError},
};

/// Accepting one of these sets a budget aside, which no simulated operator does.
const BUDGET_CODES: [Code; 5] = [
    Code::BudgetUnknown,
    Code::BudgetUncomputable,
    Code::BudgetOverlap,
    Code::BudgetNever,
    Code::DrainOverride,
];
/// These are about the cluster and not about the rollout: they would refuse any command, and name their own way out.
const CLUSTER_CODES: [Code; 3] = [Code::Stale, Code::AnotherDriver, Code::BudgetNever];
const VERDICT_CODES: [Code; 3] = [Code::UnitFailed, Code::CanaryFailed, Code::CanaryUnclear];

pub enum Planned {
    Approved(Box<Operation>),
    NothingToDo,
    Refused(String),
    /// The controller or a watch is behind.
    NotYet,
}

pub enum Step {
    Send(Vec<Permit>),
    Wait,
    End(Outcome),
}

pub struct Operation {
    /// The units that the operator was shown.
    pub shown: Vec<String>,
    approved: Approved,
    progress: OperationState,
}

impl Operation {
    pub fn takes_lease(&self) -> bool {
        self.approved.plan().takes_lease()
    }

    pub fn step(&mut self, watches: &mut Watches, cluster: &Cluster) -> Step {
        loop {
            match watches.read(cluster, |reader| plan::next(&self.approved, &mut self.progress, reader)) {
                (Next::Act(permits), _) => return Step::Send(permits),
                (Next::End(outcome), _) => return Step::End(outcome),
                (Next::Wait, false) => return Step::Wait,
                (Next::Wait, true) => {}
            }
        }
    }

    pub fn waits(&self) -> &[String] {
        &self.progress.waits
    }

    pub fn answer(&mut self, permit: &Permit, reply: &Reply, now: Timestamp) {
        let result = match reply {
            Reply::Done => Ok(()),
            Reply::Conflict => Err(WriteError::Outdated("409".into())),
            Reply::BudgetSpent => Err(WriteError::Budget("the disruption budget allows no more".into())),
            Reply::Unavailable => Err(WriteError::Unavailable("503".into())),
            Reply::CommandFailed => Err(WriteError::Final("--exec exited with status 1".into())),
        };
        self.progress.settle(permit.write(), result, now);
    }

    pub fn interrupt(&mut self) {
        self.progress.stop(Outcome::stopped());
    }
}

pub fn propose(command: &Command, holder: &str, watches: &mut Watches, cluster: &Cluster) -> Planned {
    let overruled = if command.insists { &VERDICT_CODES[..] } else { &[] };
    propose_request(
        &request(command, intent(command, cluster)),
        overruled,
        command.user,
        holder,
        watches,
        cluster,
    )
}

pub fn propose_request(
    request: &Request,
    overruled: &[Code],
    user: &str,
    holder: &str,
    watches: &mut Watches,
    cluster: &Cluster,
) -> Planned {
    let proposal = match draft(request, user, holder, watches, cluster) {
        Ok(Some(proposal)) => proposal,
        Ok(None) => return Planned::NotYet,
        Err(cause) => return Planned::Refused(cause),
    };
    let accepted = consent(&proposal, overruled);
    if let Some(refusal) = first_refusal(&proposal, &accepted) {
        return Planned::Refused(refusal);
    }
    let Some(approved) = proposal.approve(&accepted) else { return Planned::NothingToDo };
    let shown = proposal.units.iter().map(Name::to_string).collect();
    Planned::Approved(Box::new(Operation { shown, approved, progress: OperationState::default() }))
}

/// Tries each remedy on the view that offered it. Returns how many were accepted, or the first refusal.
pub fn try_remedies(
    outcome: &Outcome,
    command: &Command,
    holder: &str,
    watches: &mut Watches,
    cluster: &Cluster,
) -> Result<usize, String> {
    let mut accepted = 0;
    for remedy in &outcome.remedies {
        let command = Command { verb: following(remedy, command), has_check: false, ..command.clone() };
        let request = request(&command, intent(&command, cluster));
        let refusal = match draft(&request, command.user, holder, watches, cluster) {
            Ok(None) => continue,

            Ok(Some(proposal)) if proposal.findings.iter().any(|it| CLUSTER_CODES.contains(&it.code)) => {
                continue;
            }
            // Whether there is room for it depends on the change, which the remedy leaves to the operator.
            Ok(Some(proposal))
                if remedy.needs_change
                    && proposal
                        .findings
                        .iter()
                        .any(|it| it.code == Code::NoSurge && it.severity == Severity::Block) =>
            {
                continue;
            }
            Ok(Some(proposal)) => first_refusal(&proposal, &consent(&proposal, &remedy.accept)),
            Err(cause) => Some(cause),
        };
        if let Some(refusal) = refusal {
            return Err(format!("it offers that {remedy}, which is refused: {refusal}"));
        }
        accepted += 1;
    }
    Ok(accepted)
}

/// What an operator who follows the remedy types, after `ended`.
fn following(remedy: &Remedy, ended: &Command) -> Verb {
    let names = || remedy.units.iter().map(Name::to_string).collect();
    let another = Version::sound(if ended.workload.kind == Kind::Nodes { 2 } else { 99 });
    match remedy.verb {
        kinds::Verb::Start => Verb::Start { version: remedy.needs_change.then_some(another), canaries: 1 },
        kinds::Verb::Approve => Verb::Approve { to: None },
        kinds::Verb::HandOff => Verb::HandOff,
        kinds::Verb::Replace => Verb::Replace(names()),
        kinds::Verb::Hold => Verb::Hold,
        kinds::Verb::Abort => Verb::Abort,
        kinds::Verb::Release => Verb::Release,
        kinds::Verb::Drain => ended.verb.clone(),
        kinds::Verb::Uncordon => Verb::Uncordon(names()),
    }
}

/// The operator ticks every box but those for a budget, and those for a verdict that they do not overrule.
fn consent(proposal: &Proposal, overruled: &[Code]) -> Vec<Code> {
    let asked = proposal.findings.iter().filter(|finding| finding.severity == Severity::Confirm);
    let codes = asked.map(|finding| finding.code);
    let routine = codes.filter(|code| !BUDGET_CODES.contains(code) && !VERDICT_CODES.contains(code));
    routine.chain(overruled.iter().copied()).collect()
}

fn first_refusal(proposal: &Proposal, accepted: &[Code]) -> Option<String> {
    proposal.refusals(accepted).first().map(|finding| format!("{} [{}]", finding.message, finding.code))
}

/// Gets from the server whatever the planner needs. `None` if it has to ask again later.
fn draft(
    request: &Request,
    user: &str,
    holder: &str,
    watches: &mut Watches,
    cluster: &Cluster,
) -> Result<Option<Proposal>, String> {
    let mut facts =
        ServerAnswers { user: user.into(), holder: Some(holder.into()), ..ServerAnswers::default() };
    let dry_run = |target: &Reference, format, patch: serde_json::Value| {
        let object = api::dry_run(cluster, target, format, &patch)?;
        wire::document(&serde_json::to_vec(&*object).ok()?).ok()
    };
    loop {
        let (proposed, was_loading) =
            watches.read(cluster, |reader| plan::propose(reader, request, &mut facts));
        match proposed {
            _ if was_loading => {}
            Proposed::Ready(proposal) => return Ok(Some(*proposal)),
            Proposed::Invalid(cause) => return Err(cause),
            Proposed::Unavailable(cause) => return Err(cause.to_string()),
            Proposed::Needs(ServerQuery::Patience(_)) => return Ok(None),
            Proposed::Needs(ServerQuery::Permissions(permissions)) => {
                facts.permissions.extend(permissions.into_iter().map(|right| (right, true)));
            }
            Proposed::Needs(ServerQuery::Patched(draft)) => {
                let target = reference(draft.resource, &draft.key);
                facts.patched = Some(dry_run(&target, draft.content_type, draft.body).unwrap());
            }
            Proposed::Needs(ServerQuery::DryRun(first)) => {
                let Call::Patch { target, operations, .. } = call_for(first.write()) else { unreachable!() };
                facts.dry_run_result = dry_run(&target, JSON_PATCH, operations);
                if facts.dry_run_result.is_none() {
                    return Ok(None);
                }
            }
        }
    }
}

pub fn call(permit: &Permit) -> Call {
    call_for(permit.write())
}

fn call_for(write: &crate::write::Write) -> Call {
    match &write.action {
        Action::Patch { resource, key, operations, proof, .. } => Call::Patch {
            target: reference(*resource, key),
            operations: operations.clone(),
            proof: proof.clone(),
        },
        Action::Evict { pod, .. } => {
            Call::Evict { pod: reference(Resource::PODS, &pod.meta.key), uid: pod.meta.uid.to_string() }
        }
        Action::Delete { resource, key, uid } => {
            Call::Delete { target: reference(*resource, key), uid: uid.to_string() }
        }
        Action::Run(hook) if hook.checks.is_some() => Call::Check,
        Action::Run(hook) => Call::Exec { node: hook.unit.to_string() },
    }
}

pub fn lease_name(workload: Workload) -> String {
    rollout::lease_key(&target(workload)).name.to_string()
}

fn reference(resource: Resource, key: &Key) -> Reference {
    Reference { plural: resource.plural, namespace: key.namespace.to_string(), name: key.name.to_string() }
}

pub fn target(workload: Workload) -> Target {
    let typed = workload.to_string();
    let (name, selector) = typed.split_once(" -l ").map_or((&*typed, None), |(name, it)| (name, Some(it)));
    kinds::parse_target(name, NAMESPACE, selector).unwrap()
}

fn request(command: &Command, intent: Intent) -> Request {
    let kind = command.workload.kind;
    let replaces = matches!(intent, Intent::Start { .. } | Intent::Approve { .. } | Intent::Replace(_));
    let options = Options {
        width: Some(IntOrPercent::Count(command.width)),
        timeout: Some(command.timeout),
        default_soak: Some(seconds(4)),
        ready_within: Some(seconds(if kind.replaces_nodes() { 30 } else { 15 })),
        check: (replaces && command.has_check).then(|| "check".into()),
        exec: (replaces && kind == Kind::Nodes).then(|| "upgrade".into()),
        ..Options::default()
    };
    Request { target: target(command.workload), intent, options }
}

fn intent(command: &Command, cluster: &Cluster) -> Intent {
    let names = |names: &[String]| names.iter().map(Name::from).collect();
    match &command.verb {
        Verb::Start { version, canaries } => Intent::Start {
            change: version.map(|version| change(command.workload, version, cluster)).unwrap_or_default(),
            canary: CanaryChoice::Count(*canaries),
            gates: Vec::new(),
        },
        Verb::Approve { to } => Intent::Approve { reach: to.map(IntOrPercent::Count) },
        Verb::HandOff => Intent::HandOff,
        Verb::Replace(units) => Intent::Replace(names(units)),
        Verb::Hold => Intent::Hold,
        Verb::Abort => Intent::Abort,
        Verb::Release => Intent::Release,
        Verb::Drain(node) => Intent::Drain(vec![node.into()], DrainOptions::default()),
        Verb::Uncordon(nodes) => Intent::Uncordon(names(nodes)),
    }
}

fn change(workload: Workload, version: Version, cluster: &Cluster) -> Change {
    let name = version.name(workload.kind);
    match workload.kind {
        Kind::Nodes => Change { version: Some(name), ..Change::default() },
        Kind::MachineDeployment => {
            Change { patch: Some(workload.patch_to(cluster.world(), version)), ..Change::default() }
        }
        _ => Change { images: vec![("main".into(), workload::image(&name))], ..Change::default() },
    }
}
