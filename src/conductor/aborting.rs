//! `abort`: takes back the step under way, and says how to take back those that are done.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;

use super::{Conductor, Itinerary, Part, Terms, itinerary::Work};
use crate::{
    kinds::Verb,
    model::text,
    plan::{Ending, Intent, Outcome, Proposal, Request},
    playbook::{
        Action, Leg, Move, Owner, Reading, Standing, WayBack,
        reading::{self, Depth},
    },
    rollout::{Code, Finding},
};

/// Going back must not wait long for a cluster that has no part in it, or for a chart.
const PATIENCE: Duration = Duration::from_secs(8);

impl Conductor {
    pub(super) async fn propose_abort(self: &Arc<Self>, terms: Terms) -> Itinerary {
        let (under_way, readings) = tokio::join!(self.rollouts_under_way(), self.survey_for_advice());
        let mut findings = Vec::new();
        let mut candidates = Vec::new();
        for ((leg, found), reading) in self.playbook().legs().zip(under_way).zip(&readings) {
            match found {
                Ok(Some(_)) if reading.as_ref().is_some_and(|it| it.standing == Standing::Done) => {}
                Ok(Some(owner)) => {
                    candidates.push((leg, reading.as_ref().and_then(Reading::owner).unwrap_or(owner)))
                }
                Ok(None) => {}
                Err(cause) => findings.push(Finding::note(
                    Code::Unreachable,
                    format!("{} cannot be read: {cause}", leg.context),
                )),
            }
        }
        // Someone else's rollout is offered only where the playbook has none of its own.
        if candidates.iter().any(|(_, owner)| *owner == Owner::Playbook) {
            candidates.retain(|(_, owner)| *owner == Owner::Playbook);
        }
        candidates.reverse();
        let mut parts = Vec::new();
        for (leg, owner) in candidates {
            match self.part_of_abort(leg, terms).await {
                Ok(part) => {
                    findings.extend(part.findings(&leg.step.accept));
                    parts.push(part);
                }
                Err(cause) => {
                    findings.push(Finding::block(Code::StepUnfit, format!("{}: {cause}", leg.name())))
                }
            }
            let foreign = format!(
                "{}: this playbook did not begin that rollout. Accept this to abort it all the same",
                leg.name()
            );
            findings.extend((owner == Owner::Other).then(|| Finding::confirm(Code::OtherChange, foreign)));
        }
        let mut overview = match text::names(parts.iter().map(|part| &part.name)) {
            names if !names.is_empty() => Proposal::outline(
                &self.target(),
                Verb::Abort,
                format!("Abort {names}. The steps that are done stay so."),
            ),
            _ if findings.is_empty() => {
                Proposal::nothing_to_do(&self.target(), Verb::Abort, "no step is under way")
            }
            _ => {
                // The step under way may be just where it cannot be seen.
                findings.iter_mut().for_each(|finding| finding.severity = crate::rollout::Severity::Block);
                Proposal::outline(
                    &self.target(),
                    Verb::Abort,
                    format!("rollgate cannot abort {} now.", self.playbook().name),
                )
            }
        };
        let mut ways_back: Vec<_> = self
            .playbook()
            .legs()
            .zip(&readings)
            .filter_map(|(leg, reading)| way_back(leg, reading.as_ref()?))
            .collect();
        ways_back.reverse();
        overview.findings.extend(findings.into_iter().chain(ways_back));
        overview.destroys = parts.iter().any(|part| part.proposal.destroys);
        Itinerary { overview, work: if parts.is_empty() { Work::Nothing } else { Work::Abort }, parts, terms }
    }

    async fn rollouts_under_way(self: &Arc<Self>) -> Vec<Result<Option<Owner>, String>> {
        let look = async |leg| {
            let answer = tokio::time::timeout(PATIENCE, self.query(leg, reading::rollout_under_way)).await;
            answer.map_err(|_| "it did not answer in time".to_owned())??
        };
        join_all(self.playbook().legs().map(look)).await
    }

    async fn survey_for_advice(self: &Arc<Self>) -> Vec<Option<Reading>> {
        let read = async |leg| tokio::time::timeout(PATIENCE, self.read(leg, Depth::PodsAlone)).await.ok();
        let readings = join_all(self.playbook().legs().map(read)).await;
        (0..self.sites.len()).for_each(|context| self.forget_pods(context));
        readings
    }

    async fn part_of_abort(&self, leg: Leg<'_>, terms: Terms) -> Result<Part, String> {
        let connection = self.connection(leg.context_index).await?;
        let options = terms.options(connection, leg, Verb::Abort);
        let request = Request { target: connection.target_of(leg), intent: Intent::Abort, options };
        let proposal = connection.handle.propose(request).await.map_err(|error| error.to_string())?;
        Ok(Part::new(connection, leg, Move { leg: leg.index, action: Action::GoOn }, proposal))
    }

    pub(super) async fn abort(self: &Arc<Self>, parts: &[Part], accepted: &[Code]) -> Outcome {
        let mut told = Vec::new();
        for (part, leg) in parts.iter().filter_map(|part| Some((part, self.playbook().leg(part.step.leg)?))) {
            let abort = async {
                self.stop_driver(leg).await?;
                let approved = part
                    .proposal
                    .approve(&[accepted, &leg.step.accept].concat())
                    .ok_or("there is nothing to take back")?;
                let handle = &self.connection(leg.context_index).await?.handle;
                Ok::<_, String>(handle.execute(approved).await.map_err(|error| error.to_string())?.1.await)
            };
            let outcome = abort.await.unwrap_or_else(|cause| Outcome::new(Ending::Refused, cause));
            self.forget_trial(leg);
            if outcome.ending != Ending::Finished {
                let ending = if outcome.ending == Ending::Refused && !told.is_empty() {
                    Ending::Halted
                } else {
                    outcome.ending
                };
                return Outcome { ending, cause: format!("{}: {}", leg.name(), outcome.cause), ..outcome };
            }
            told.push(format!("{}: {}", leg.name(), outcome.message()));
        }
        Outcome::new(Ending::Finished, told.join(". "))
    }
}

fn way_back(leg: Leg, reading: &Reading) -> Option<Finding> {
    matches!(reading.standing, Standing::Done | Standing::Settling | Standing::Unhealthy).then_some(())?;
    let quoted = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
    let (target, context) = (&reading.target, quoted(leg.context));
    let how = match reading.way_back {
        Some(WayBack::Revision(number)) => format!(
            "to take it back: rollgate start {} --context {context} --to-revision {number}",
            target.arguments()
        ),
        Some(WayBack::HelmRevision(number)) => {
            format!(
                "to take it back, with no gate: helm rollback {} {number} -n {} --kube-context {context}",
                target.key.name, target.key.namespace
            )
        }
        None if leg.step.is_awaited() => "rollgate cannot take it back".to_owned(),
        None => format!(
            "to take it back, give its old version to: rollgate start {} --context {context}",
            target.arguments()
        ),
    };
    Some(Finding::note(Code::StepDone, format!("{} is done, and stays; {how}", leg.name())))
}
