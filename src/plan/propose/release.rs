//! The plan for a Helm release, put together from its workloads' plans.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Proposal;
use crate::{
    kinds::release::HelmArguments,
    model::{IntOrPercent, Name},
    plan::{CanaryChoice, Plan, Request},
    rollout::{Code, Difference, Finding, Membership, Rollout, Severity, SignalVerdict, Target},
    safety::window,
};

/// What an approval of a release binds.
#[derive(Clone, Debug)]
pub struct ReleaseWork {
    /// Every workload, in order.
    pub members: Vec<Target>,
    /// Its latest stored revision when the plan was made.
    pub latest: u32,
    /// The workloads as they were then.
    pub shown: Vec<Rollout>,
    pub steps: ReleaseSteps,
}

#[derive(Clone, Debug)]
pub enum ReleaseSteps {
    /// Runs Helm, unless there is no chart, and brings up the canaries.
    Start {
        membership: Membership,
        chart: HelmArguments,
        canaries: Canaries,
    },
    /// Carries these out as they were shown.
    AsShown(Vec<Proposal>),
    Abort(Membership),
}

#[derive(Clone, Debug)]
pub struct Canaries {
    /// The workloads that the plan showed one for.
    pub of: Vec<Target>,
    pub choice: CanaryChoice,
    pub gates: Vec<IntOrPercent>,
    pub restart: bool,
}

/// What is said of the release as a whole.
pub struct ReleaseDraft {
    pub summary: String,
    pub headline: Option<String>,
    pub difference: Difference,
    pub findings: Vec<Finding>,
    /// Those before the workloads' own.
    pub calls: Vec<String>,
    /// Each workload's plan, or what is foreseen of it.
    pub parts: Vec<Proposal>,
    pub work: Option<ReleaseWork>,
}

/// What a workload's own plan says that is untrue, or beside the point, when the release is the target.
const OF_ONE_WORKLOAD: [Code; 5] =
    [Code::HelmRelease, Code::ManifestOwnsGate, Code::ApplyConflict, Code::NothingToDo, Code::UndoHangs];

impl ReleaseDraft {
    pub fn saying(summary: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            headline: None,
            difference: Difference::None,
            findings: Vec::new(),
            calls: Vec::new(),
            parts: Vec::new(),
            work: None,
        }
    }

    /// The release inherits its safeguards from the record of `lead`.
    pub fn into_proposal(self, request: &Request, lead: &Rollout, user: &str, now: Timestamp) -> Proposal {
        let Self { summary, headline, difference, mut findings, mut calls, parts, work } = self;
        for part in &parts {
            let own = part.findings.iter().filter(|finding| !OF_ONE_WORKLOAD.contains(&finding.code));
            for finding in own {
                // What is so of every workload is said once.
                let is_shared = parts.len() > 1 && parts.iter().all(|other| other.findings.contains(finding));
                let message = if is_shared {
                    finding.message.clone()
                } else {
                    format!("{}: {}", part.target, finding.message)
                };
                findings.extend(
                    Some(Finding { message, ..finding.clone() }).filter(|new| !findings.contains(new)),
                );
            }
        }
        let working = || parts.iter().filter(|part| part.has_work());
        // What follows a workload's last pod is the release's to say.
        let own_part = |part: &Proposal| part.summary.split(", then ").next().unwrap_or_default().to_owned();
        calls.extend(working().map(|part| format!("{}: {}", part.target, own_part(part))));
        let mut plan = Plan::blank(request, lead, user, now);
        plan.earlier = Default::default();
        plan.approval.summary = summary.clone();
        plan.subject =
            lead.object().map(|object| (lead.resource, object.meta.key.clone(), object.meta.uid.clone()));
        if let Some((from, to)) = headline.as_deref().and_then(|headline| headline.split_once(" → ")) {
            (plan.approval.from, plan.approval.to) = (vec![from.into()], vec![to.into()]);
        }
        let estimate = working().filter_map(|part| part.estimate).reduce(SignedDuration::saturating_add);
        if work.is_some() && plan.verb.needs_window() {
            findings.retain(|finding| !matches!(finding.code, Code::WindowClosed | Code::WindowShort));
            findings.extend(window::review_recurring(&plan.options.windows, now));
            findings.extend(plan.until.and_then(|until| window::review_whole(now, until, estimate)));
        }
        findings.sort_by_key(|finding| finding.severity);
        let is_blocked = findings.iter().any(|finding| finding.severity == Severity::Block);
        let signals = parts.iter().flat_map(|part| {
            let notable = part
                .signals
                .iter()
                .filter(|signal| signal.is_binding() || signal.reading.verdict != SignalVerdict::Fine);
            notable.cloned().map(|mut signal| {
                signal.remark = format!("{}: {}", part.target.key.name, signal.remark);
                signal
            })
        });
        let trials = parts.iter().flat_map(|part| {
            part.trials.iter().cloned().map(|mut trial| {
                trial.name = format!("{} of {}", trial.name, part.target.key.name).into();
                trial
            })
        });
        Proposal {
            target: request.target.clone(),
            verb: plan.verb,
            summary: if is_blocked {
                format!("rollgate cannot {} {} now.", plan.verb, plan.target)
            } else {
                summary
            },
            units: working().map(|part| Name::from(part.target.short())).collect(),
            headline,
            difference,
            findings,
            signals: signals.collect(),
            trials: trials.collect(),
            calls: if is_blocked { Vec::new() } else { calls },
            estimate,
            destroys: false,
            plan: work.as_ref().filter(|_| !is_blocked).map(|_| plan),
            release: work.map(Arc::new),
            stands_for_work: false,
        }
    }
}
