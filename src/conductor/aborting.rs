//! `abort`: takes back the step under way, and says how to take back those that are done.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::{Conductor, Itinerary, Part, Terms, itinerary::Work};
use crate::{
    kinds::Verb,
    model::{Key, text},
    plan::{Ending, Intent, Outcome, Proposal, Request},
    playbook::{
        Action, Leg, Move, Owner, Reading, Standing, WayBack,
        reading::{self, Depth},
    },
    rollout::{Code, Driver, Finding},
};

/// Going back must not wait long for a cluster that has no part in it, or for a chart.
const PATIENCE: Duration = Duration::from_secs(8);

/// Who began the rollout on a target, or why that cannot be read.
type UnderWay = Result<Option<Owner>, String>;

impl Conductor {
    pub(super) async fn propose_abort(self: &Arc<Self>, terms: Terms) -> Itinerary {
        let contexts = (0..self.sites.len()).map(|context| self.look_for_abort(context));
        let (looked, strays) =
            tokio::join!(join_all(contexts), tokio::time::timeout(PATIENCE, self.strays()));
        let (found, drivers): (Vec<_>, Vec<_>) = looked.into_iter().unzip();
        let (under_way, readings): (Vec<_>, Vec<_>) = found.into_iter().flatten().unzip();
        let mut findings = Vec::new();
        let mut candidates: Vec<(Leg, Owner)> = Vec::new();
        for ((leg, found), reading) in self.playbook().legs().zip(under_way).zip(&readings) {
            let has_same_target = |(other, _): &(Leg, Owner)| {
                other.context == leg.context && other.step.target == leg.step.target
            };
            match found {
                Ok(Some(_)) if reading.as_ref().is_some_and(|it| it.standing == Standing::Done) => {}
                Ok(Some(owner)) if !candidates.iter().any(has_same_target) => {
                    candidates.push((leg, reading.as_ref().and_then(Reading::owner).unwrap_or(owner)))
                }
                Ok(_) => {}
                Err(cause) => findings.push(Finding::note(
                    Code::Unreachable,
                    format!("{} cannot be read: {cause}", leg.context),
                )),
            }
        }
        findings
            .extend(strays.iter().flatten().map(|stray| Finding::note(Code::OtherChange, stray.to_string())));
        // Someone else's rollout is offered only where the playbook has no work of its own.
        let driver = drivers.iter().flatten().next();
        if driver.is_some() || candidates.iter().any(|(_, owner)| *owner != Owner::Other) {
            candidates.retain(|(_, owner)| *owner != Owner::Other);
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
            _ if let Some(Driver { user, .. }) = driver => Proposal::outline(
                &self.target(),
                Verb::Abort,
                format!("Stop {user}, who drives it. No step has anything to take back."),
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
        let driven =
            drivers.iter().enumerate().filter(|(_, driver)| driver.is_some()).map(|(at, _)| at).collect();
        let work = if parts.is_empty() && driver.is_none() { Work::Nothing } else { Work::Abort { driven } };
        Itinerary { overview, work, parts, terms }
    }

    /// For each leg of a context, who began its rollout and how it stands; and who drives there.
    async fn look_for_abort(
        self: &Arc<Self>,
        context: usize,
    ) -> (Vec<(UnderWay, Option<Reading>)>, Option<Driver>) {
        let deadline = Instant::now() + PATIENCE;
        let legs: Vec<_> = self.legs_of(context).collect();
        let look = async |leg: &Leg<'_>| {
            let answer = timeout_at(deadline, self.query(*leg, reading::rollout_under_way)).await;
            answer.map_err(|_| "it did not answer in time".to_owned())??
        };
        let driver = async { timeout_at(deadline, self.driver(*legs.first()?)).await.ok()?.ok()? };
        let (under_way, driver): (Vec<UnderWay>, _) = tokio::join!(join_all(legs.iter().map(look)), driver);
        let mut readings = vec![None; legs.len()];
        if under_way.iter().any(Result::is_ok) {
            let is_at_rest = !under_way.iter().any(|found| matches!(found, Ok(Some(_))));
            let _turn =
                if is_at_rest { timeout_at(deadline, self.reads_in_full.acquire()).await.ok() } else { None };
            let read =
                async |leg: &Leg<'_>| timeout_at(deadline, self.read(*leg, Depth::PodsAlone)).await.ok();
            readings = join_all(legs.iter().map(read)).await;
            self.forget_pods(context);
        }
        (under_way.into_iter().zip(readings).collect(), driver)
    }

    async fn part_of_abort(&self, leg: Leg<'_>, terms: Terms) -> Result<Part, String> {
        let connection = self.connection(leg.context_index).await?;
        let options = terms.options(connection, leg, Verb::Abort);
        let request = Request { target: connection.target_of(leg), intent: Intent::Abort, options };
        let proposal = connection.handle.propose(request).await.map_err(|error| error.to_string())?;
        Ok(Part::new(connection, leg, Move { leg: leg.index, action: Action::GoOn }, proposal))
    }

    pub(super) async fn abort(
        self: &Arc<Self>,
        driven: &[usize],
        parts: &[Part],
        accepted: &[Code],
    ) -> Outcome {
        let mut told = Vec::new();
        let firsts = driven.iter().filter_map(|context| self.legs_of(*context).next());
        let stopped = join_all(firsts.map(|leg| self.stop_driver(leg))).await;
        if parts.is_empty() {
            return match stopped.into_iter().collect::<Result<Vec<_>, _>>() {
                Ok(_) => Outcome::new(
                    Ending::Finished,
                    "aborted: no further step begins. A command that is running finishes",
                ),
                Err(cause) => Outcome::new(Ending::Refused, cause),
            };
        }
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
    let how = match &reading.way_back {
        Some(WayBack::Revisions(earlier)) => {
            let command = format!("rollgate start {} --context {context} --to-revision", target.arguments());
            let choices = earlier.iter().map(|(number, headline)| format!("{number} is {headline}"));
            match &earlier[..] {
                [(only, headline)] => format!("to take it back to {headline}: {command} {only}"),
                _ => format!("to take it back, choose a revision ({}): {command} N", text::names(choices)),
            }
        }
        Some(WayBack::HelmRevision(previous)) => {
            let Key { namespace, name } = &target.key;
            let (which, number) =
                if *previous == 1 { ("", "1") } else { (" to a revision in `helm history`", "N") };
            format!(
                "to take it back{which}, with no gate: helm rollback {name} {number} -n {namespace} --kube-context {context}"
            )
        }
        None if leg.step.is_awaited() => "rollgate cannot take it back".to_owned(),
        None => format!(
            "to take it back, give its old version to: rollgate start {} --context {context}",
            target.arguments()
        ),
    };
    let state = if reading.standing == Standing::Done { "is done" } else { "has its change" };
    Some(Finding::note(Code::StepDone, format!("{} {state}, and stays; {how}", leg.name())))
}
