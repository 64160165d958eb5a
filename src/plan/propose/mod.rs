//! Works out what a request would do. What only the server can say is asked for as a `ServerQuery`.

mod analysis;
mod checks;
mod drain;
mod first_write;
mod intents;
mod permissions;
mod pool;
mod proposal;
mod release;
mod wording;
mod workload;

use serde_json::Value;

pub use checks::{few_of_each, missing_program};
pub use proposal::Proposal;
pub use release::{Canaries, ReleaseDraft, ReleaseSteps, ReleaseWork};

use super::{DryRunPatch, Goal, Intent, Pick, Plan, Request};
use crate::{
    kinds::{self, Kind, Layout, Review, Unavailable},
    model::{ClusterRef, DynamicObject, Freshness, Name, Reader, Resource, Uid},
    rollout::{
        Ability, Code, Difference, Finding, Order, Revision, Rollout, Severity, Subject, Trial, Unit,
        images_in,
    },
    safety::window,
    write::{HookKind, Permission, Write},
};

/// What the server has said so far.
#[derive(Clone, Debug, Default)]
pub struct ServerAnswers {
    pub user: String,
    /// This process, as a lease names it. `None` in read-only mode.
    pub holder: Option<String>,
    pub permissions: Vec<(Permission, bool)>,
    /// The programs that the request's commands name, and this machine lacks.
    pub missing_programs: Vec<(HookKind, String)>,
    /// The object after a dry run of the patch file.
    pub patched: Option<DynamicObject>,
    /// The object after a dry run of the first write.
    pub dry_run_result: Option<DynamicObject>,
    /// The object and template that the dry runs were made on.
    pub basis: Option<(Uid, Name)>,
}

/// A write to try with `dryRun=All`. It is no `Permit`, so it cannot be applied.
#[derive(Debug)]
pub struct DryRun(Box<Write>);

impl DryRun {
    pub fn write(&self) -> &Write {
        &self.0
    }
}

#[derive(Debug)]
pub enum ServerQuery {
    Permissions(Vec<Permission>),
    Patched(Box<DryRunPatch>),
    DryRun(DryRun),
    /// The controller has yet to act on the latest change, with what it says of that.
    Patience(Option<String>),
}

#[derive(Debug)]
pub enum Proposed {
    Ready(Box<Proposal>),
    Needs(ServerQuery),
    Unavailable(Unavailable),
    Invalid(String),
}

/// Starts the lists that `propose` will read. While they load, it returns the rights to ask about meanwhile.
pub fn prefetch(reader: &Reader, request: &Request) -> Option<Vec<Permission>> {
    let (kind, verb) = (kinds::of(&request.target), request.intent.verb());
    let read = reader.with_scrutiny(request.options.scrutiny(verb), || kind.read(reader, &request.target));
    if reader.freshness() != Freshness::Syncing {
        return None;
    }
    let rollout = read.or_else(|_| kind.open(reader, &request.target)).ok()?;
    if verb.brings_new_units() {
        kinds::traffic(reader, &rollout);
    }
    Some(permissions::needed(&rollout, &Plan::blank(request, &rollout, "", reader.now)))
}

pub fn propose(reader: &Reader, request: &Request, facts: &mut ServerAnswers) -> Proposed {
    let kind = kinds::of(&request.target);
    let scrutiny = request.options.scrutiny(request.intent.verb());
    let rollout = match reader.with_scrutiny(scrutiny, || kind.read(reader, &request.target)) {
        Ok(rollout) => rollout,
        Err(cause) => return Proposed::Unavailable(cause),
    };
    let basis = Some((rollout.uid.clone(), rollout.fingerprint.clone()));
    if facts.basis != basis {
        (facts.basis, facts.patched, facts.dry_run_result) = (basis, None, None);
    }
    match Proposer::new(kind, reader, &rollout, request, facts).run() {
        Ok(proposal) => Proposed::Ready(Box::new(proposal)),
        Err(other) => other,
    }
}

pub(super) struct Proposer<'a> {
    pub kind: &'static dyn Kind,
    pub layout: &'static Layout,
    pub reader: &'a Reader<'a>,
    pub rollout: &'a Rollout,
    pub request: &'a Request,
    pub facts: &'a ServerAnswers,
    /// The object as it is, and as the change would leave it.
    pub before: Value,
    pub after: Value,
    pub plan: Plan,
    /// The units that would be replaced, in order.
    pub units: Vec<&'a Unit>,
    pub findings: Vec<Finding>,
    pub difference: Difference,
    pub trials: Vec<Trial>,
    pub has_work: bool,
}

impl<'a> Proposer<'a> {
    fn new(
        kind: &'static dyn Kind,
        reader: &'a Reader<'a>,
        rollout: &'a Rollout,
        request: &'a Request,
        facts: &'a ServerAnswers,
    ) -> Self {
        let holder = facts.holder.clone().unwrap_or_default();
        let plan = Plan { holder, ..Plan::blank(request, rollout, &facts.user, reader.now) };
        let (layout, before, findings) =
            (kind.layout(rollout), rollout.subject.editable(), checks::standing(rollout, plan.verb));
        let (after, units, difference) = (before.clone(), Vec::new(), Difference::None);
        Self {
            kind,
            layout,
            reader,
            rollout,
            request,
            facts,
            before,
            after,
            plan,
            units,
            findings,
            difference,
            trials: Vec::new(),
            has_work: true,
        }
    }

    fn run(mut self) -> Result<Proposal, Proposed> {
        self.request.intent.check_options(&self.request.options).map_err(Proposed::Invalid)?;
        self.request.intent.check_fits(self.rollout.profile()).map_err(Proposed::Invalid)?;
        if self.check_may_write()? {
            match &self.rollout.subject {
                Subject::Workload(workload) => {
                    self.choose_for_workload(workload)?;
                    self.review()?;
                    self.review_first_write();
                    self.dry_run(&workload.object)?;
                }
                Subject::Pool(_) => {
                    self.choose_for_pool()?;
                    self.review()?;
                }
            }
            self.review_safeguards();
            // Last, so that a plan made the day before has been through every other check.
            if self.has_work
                && self.plan.verb.needs_window()
                && matches!(self.plan.goal, Goal::Roll | Goal::Drain(_))
            {
                self.findings.extend(window::review_recurring(&self.plan.options.windows, self.reader.now));
            }
        }
        self.findings.sort_by_key(|finding| finding.severity);
        self.findings.dedup();
        let works = self.has_work && !self.is_blocked();
        let (summary, calls) = wording::describe(&self);
        let target = Revision::of("", 0, &self.layout.template(&self.after));
        let from = if self.plan.change.is_empty() {
            self.rollout.old_revision()
        } else {
            self.rollout.target_revision()
        };
        let to = self.rollout.target_revision().filter(|_| self.plan.change.is_empty()).unwrap_or(&target);
        let estimate =
            window::pace(self.rollout).map(|pace| window::estimate(self.plan.planned, self.plan.width, pace));
        let listed = self.units.iter().filter(|_| self.rollout.order != Order::Counted);
        let rested_on = self.plan.trusts_verdict().then_some(self.rollout);
        let signals = rested_on.map(|rollout| rollout.evidence.signals.clone()).unwrap_or_default();
        let approval = &mut self.plan.approval;
        approval.summary = summary.clone();
        approval.verdict = rested_on.map(|rollout| rollout.canary.verdict.to_string());
        approval.signals = rested_on.map(|rollout| rollout.evidence.readings()).unwrap_or_default();
        if let Some(from) = from.filter(|_| matches!(self.plan.goal, Goal::Roll)) {
            (approval.from, approval.to) = (from.images.clone(), to.images.clone());
        }
        Ok(Proposal {
            signals,
            trials: self.trials,
            target: self.plan.target.clone(),
            verb: self.plan.verb,
            summary,
            units: listed.map(|unit| unit.name.clone()).collect(),
            headline: from
                .filter(|_| matches!(self.plan.goal, Goal::Roll) && works)
                .map(|from| from.towards(to)),
            difference: self.difference,
            findings: self.findings,
            calls,
            estimate: estimate.filter(|_| {
                matches!(self.plan.goal, Goal::Roll) && !self.plan.is_canary_only() && self.plan.planned > 0
            }),
            destroys: self.rollout.profile().can(Ability::Destroys) && !self.units.is_empty(),
            plan: works.then_some(self.plan),
            release: None,
            stands_for_work: false,
        })
    }

    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Block)
    }

    fn review(&mut self) -> Result<(), Proposed> {
        if !self.has_work {
            return Ok(());
        }
        if self.plan.picks.is_empty() {
            self.plan.picks =
                self.units.iter().map(|unit| Pick { name: unit.name.clone(), retries: None }).collect();
        }
        self.plan.planned = self.units.len();
        let node = self.units.iter().copied().chain(&self.rollout.units).find_map(|unit| unit.node.as_ref());
        let subject = self.rollout.object().map(|object| &object.meta).or(node.map(|node| &node.meta));
        self.plan.subject = subject.map(|meta| (self.rollout.resource, meta.key.clone(), meta.uid.clone()));
        let template = self.layout.template(&self.after);
        self.plan.images = images_in(&template);
        if matches!(self.plan.goal, Goal::Roll | Goal::Arm | Goal::Hold) {
            let units: Vec<_> = self.units.iter().copied().filter(|unit| !unit.is_down()).collect();
            let (verb, width, changes_template) =
                (self.plan.verb, self.plan.width, self.plan.changes_template());
            let review = Review {
                verb,
                units: &units,
                width,
                template: &template,
                changes_template,
                has_exec: self.plan.options.exec.is_some(),
                capacity: self.plan.options.capacity(),
                grouping: Default::default(),
                traffic_safe: matches!(&self.request.intent, Intent::Start { change, .. } if change.traffic_safe),
                dry_run: self.facts.dry_run_result.as_ref(),
            };
            self.findings.extend(checks::few_of_each(self.kind.review(self.reader, self.rollout, &review)));
            self.findings.extend(self.facts.missing_programs.iter().map(checks::missing_program));
        }
        self.plan.width = self
            .plan
            .width
            .min(self.kind.max_width(self.rollout, self.plan.verb, &template).unwrap_or(usize::MAX))
            .max(1);
        let raised = |code| {
            self.findings.iter().any(|finding| finding.code == code && finding.severity == Severity::Confirm)
        };
        self.plan.in_place =
            raised(Code::NoSurge) || self.rollout.record.as_ref().is_some_and(|record| record.in_place);
        if raised(Code::SingleReplica) && self.rollout.side == ClusterRef::Current {
            self.require(vec![Permission::to("patch", Resource::DEPLOYMENTS, "")])?;
        }
        if let Some(until) = self.plan.until {
            self.findings.extend(window::review(
                self.reader.now,
                until,
                self.plan.planned,
                self.plan.width,
                window::pace(self.rollout),
            ));
        }
        Ok(())
    }
}
