//! One approved stretch, from its first Lease to its outcome.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;

use super::{Conductor, Connection, Part, Terms};
use crate::{
    apply::{Lease, Vacancy},
    engine::NoticeKind,
    kinds::Verb,
    model::text,
    plan::{Ending, Outcome, Proposal, Remedy},
    playbook::{Action, Course, Leg, Move, Reading, Turn},
    rollout::Code,
    write::WriteError,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Each sets aside one thing that the operator was shown, so accepting it says nothing of a later step.
pub const OF_ONE_MOMENT: [Code; 9] = [
    Code::CanaryUnclear,
    Code::UnitFailed,
    Code::NoCanary,
    Code::SafeguardDropped,
    Code::InFlight,
    Code::ReleaseState,
    Code::StepUnhealthy,
    Code::OtherChange,
    Code::Bake,
];

pub struct Run<'a> {
    pub conductor: &'a Arc<Conductor>,
    parts: &'a [Part],
    terms: Terms,
    accepted: &'a [Code],
    began: Instant,
    /// The playbook's, by context. Each is kept to the end, so that a hold finds one wherever it looks first.
    leases: BTreeMap<usize, (Arc<Lease>, Vacancy)>,
}

impl Conductor {
    pub(super) async fn run(
        self: &Arc<Self>,
        mut course: Course,
        parts: &[Part],
        terms: Terms,
        accepted: &[Code],
    ) -> Outcome {
        if self.is_driving.send_replace(true) {
            return Outcome::new(Ending::Refused, "this console is running the playbook already");
        }
        let mut run =
            Run { conductor: self, parts, terms, accepted, began: Instant::now(), leases: BTreeMap::new() };
        let outcome = run.follow(&mut course).await;
        join_all(run.leases.values().map(|(lease, vacancy)| lease.leave(*vacancy))).await;
        if outcome.ending == Ending::Finished {
            self.remove_dated_leases().await;
        }
        self.is_driving.send_replace(false);
        outcome
    }

    async fn remove_dated_leases(&self) {
        let dated = self.playbook().legs().filter(|leg| leg.step_index == 0 && leg.needs_dated_lease());
        let remove = async |leg: Leg| {
            let Connection { handle, namespace, .. } = self.connection(leg.context_index).await.ok()?;
            handle.vacate_lease(&self.playbook().target(namespace), Vacancy::Deleted).await.ok()
        };
        join_all(dated.map(remove)).await;
    }
}

impl Run<'_> {
    async fn follow(&mut self, course: &mut Course) -> Outcome {
        let (conductor, playbook) = (self.conductor, self.conductor.playbook());
        let mut waiting: Option<(usize, Instant, String)> = None;
        let mut tried_again = None;
        loop {
            let readings = tokio::select! {
                biased;
                outcome = self.interrupted() => return outcome,
                readings = conductor.glance(course.legs_needed(playbook)) => readings,
            };
            match course.next(playbook, &readings) {
                Turn::End(outcome) => return outcome,
                Turn::Make(step) => {
                    let Some(leg) = playbook.leg(step.leg) else { return Outcome::stopped() };
                    let keeps_shown_plan = course.keeps_shown_plan();
                    // A chart or its values may have been edited since the plan.
                    if step.action == Action::Begin
                        && !keeps_shown_plan
                        && tried_again.replace(step) != Some(step)
                    {
                        conductor.forget_trial(leg);
                        continue;
                    }
                    let (outcome, has_waived) =
                        self.make(leg, step, &readings[step.leg], keeps_shown_plan).await;
                    conductor.forget_trial(leg);
                    if let Some(outcome) = course.after(leg, outcome, has_waived) {
                        return outcome;
                    }
                    waiting = None;
                }
                Turn::Wait { leg, cause, patience } => {
                    // So that a hold finds it.
                    if self.leases.is_empty()
                        && let Some(first) = course.first_leg().and_then(|first| playbook.leg(first))
                        && let Err(outcome) = self.hold_lease(first).await
                    {
                        return outcome;
                    }
                    let (since, told) = waiting
                        .filter(|(earlier, ..)| *earlier == leg)
                        .map_or((Instant::now(), String::new()), |(_, since, told)| (since, told));
                    let is_late = since.elapsed() >= patience.unsigned_abs()
                        || self.terms_now().timeout == Some(LEAST_TIMEOUT);
                    if is_late {
                        let waited = text::duration(since.elapsed().try_into().unwrap_or_default());
                        return Outcome::halted(format!("gave up after {waited} of waiting for {cause}"))
                            .offering([Remedy::new(Verb::Approve, "resumes")]);
                    }
                    if told != cause
                        && let Some(connection) = conductor.connected().next()
                    {
                        connection.handle.tell(&conductor.target(), NoticeKind::Wait, &cause);
                    }
                    waiting = Some((leg, since, cause));
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
            }
        }
    }

    /// How it ended, and whether it went on without a failed unit.
    async fn make(
        &mut self,
        leg: Leg<'_>,
        step: Move,
        reading: &Reading,
        keeps_shown_plan: bool,
    ) -> (Outcome, bool) {
        let refused = |cause: String| (Outcome::new(Ending::Refused, cause), false);
        let (connection, shown) = match (
            self.conductor.connection(leg.context_index).await,
            self.parts.iter().find(|part| part.step == step),
        ) {
            (Ok(connection), Some(part)) => (connection, &part.proposal),
            (connection, _) => return refused(connection.err().unwrap_or("the plan did not show it".into())),
        };
        let was_shown = |code: &Code| shown.findings.iter().any(|finding| finding.code == *code);
        let given = self.accepted.iter().filter(|code| !OF_ONE_MOMENT.contains(code) || was_shown(code));
        let accepted: Vec<_> = given.chain(&leg.step.accept).copied().collect();
        let proposal = if keeps_shown_plan && !leg.step.is_awaited() {
            shown.clone()
        } else {
            self.conductor.propose_move(connection, leg, step.action, reading, self.terms_now()).await
        };
        if let Some(outcome) = refusal(&proposal, &accepted, reading) {
            return (outcome, false);
        }
        if let Err(outcome) = self.hold_lease(leg).await {
            return (outcome, false);
        }
        let tell = |text: &str| {
            connection.handle.tell(&proposal.target, NoticeKind::Step, &format!("{}: {text}", leg.name()))
        };
        tell(&proposal.summary);
        let outcome = match step.action {
            Action::Begin if leg.step.is_awaited() => self.await_version(connection, leg, &proposal).await,
            _ => self.operate(connection, &proposal, &accepted).await,
        };
        if matches!(outcome.ending, Ending::Finished | Ending::Gated) {
            tell(&outcome.cause);
        }
        if outcome.ending == Ending::Finished {
            connection.handle.forget_pods();
        } else if leg.step.is_awaited() {
            // It goes on unwatched, so no bake may count from now.
            self.leases.entry(leg.context_index).and_modify(|(_, vacancy)| *vacancy = Vacancy::Deleted);
        }
        (outcome, accepted.contains(&Code::UnitFailed))
    }

    async fn operate(
        &self,
        Connection { handle, .. }: &Connection,
        proposal: &Proposal,
        accepted: &[Code],
    ) -> Outcome {
        let Some(approved) = proposal.approve(accepted) else {
            return Outcome::new(Ending::Finished, "there was nothing to do");
        };
        let (id, ended) = match handle.execute(approved).await {
            Ok(begun) => begun,
            Err(error) => return Outcome::new(Ending::Refused, error.to_string()),
        };
        let mut ended = std::pin::pin!(ended);
        tokio::select! {
            biased;
            outcome = &mut ended => outcome,
            interruption = self.interrupted() => {
                handle.stop(id);
                // Its own account of the same cause is the fuller one.
                let own = ended.await;
                let is_own_cause = matches!(own.ending, Ending::UnitFailed | Ending::Halted);
                if is_own_cause { own } else { Outcome { cordoned: own.cordoned, ..interruption } }
            }
        }
    }

    /// Takes the playbook's Lease in this context, and makes sure that no one has held the playbook meanwhile.
    async fn hold_lease(&mut self, leg: Leg<'_>) -> Result<(), Outcome> {
        let refused =
            |cause: String| Outcome::new(Ending::Refused, cause.replace("this rollout", "this playbook"));
        let earlier: Vec<_> = self.leases.values().map(|(lease, _)| lease.clone()).collect();
        if !self.leases.contains_key(&leg.context_index) {
            let Connection { handle, namespace, .. } =
                self.conductor.connection(leg.context_index).await.map_err(refused)?;
            let lease = handle.take_lease(&leg.playbook.target(namespace)).await;
            let vacancy = if leg.needs_dated_lease() { Vacancy::Dated } else { Vacancy::Deleted };
            self.leases
                .insert(leg.context_index, (lease.map_err(|error| refused(error.to_string()))?, vacancy));
        }
        join_all(earlier.iter().map(|lease| lease.renew())).await;
        self.interruption().map_or(Ok(()), Err)
    }

    fn interruption(&self) -> Option<Outcome> {
        let resume = [Remedy::new(Verb::Approve, "resumes it")];
        if self.conductor.shutdown.is_requested() {
            return Some(Outcome::new(Ending::Stopped, "stopped, with every gate closed").offering(resume));
        }
        let is_lost =
            self.leases.values().any(|(lease, _)| matches!(lease.may_write(), Err(WriteError::Final(_))));
        is_lost.then(|| Outcome::halted("someone held the playbook, or took it over").offering(resume))
    }

    /// Returns once nothing more may begin.
    pub async fn interrupted(&self) -> Outcome {
        loop {
            match self.interruption() {
                Some(outcome) => return outcome,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// With what is left of the timeout.
    pub fn terms_now(&self) -> Terms {
        let spent = self.began.elapsed().try_into().unwrap_or_default();
        let timeout = self.terms.timeout.filter(|timeout| timeout.is_positive());
        Terms {
            timeout: timeout.map(|timeout| timeout.saturating_sub(spent).max(LEAST_TIMEOUT)),
            ..self.terms
        }
    }
}

/// A timeout of zero would be none at all.
const LEAST_TIMEOUT: jiff::SignedDuration = jiff::SignedDuration::from_nanos(1);

/// Why this plan is not to be carried out. A hold may have come since the leg was read.
fn refusal(proposal: &Proposal, accepted: &[Code], reading: &Reading) -> Option<Outcome> {
    let new_hold =
        proposal.findings.iter().find(|finding| finding.code == Code::Held && reading.hold.is_none());
    let finding = new_hold.or(proposal.refusals(accepted).first().copied())?;
    let can_be_accepted = finding.severity == crate::rollout::Severity::Confirm;
    let remedy = can_be_accepted.then(|| Remedy::accepting(finding.code, "goes on all the same"));
    Some(Outcome::new(Ending::Refused, format!("{} [{}]", finding.message, finding.code)).offering(remedy))
}
