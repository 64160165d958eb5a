//! `hold`: stops the playbook's driver, and every rollout of it. No context waits for another.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;

use super::{Conductor, Itinerary, Terms, itinerary::Work};
use crate::{
    apply::Vacancy,
    engine::NoticeKind,
    kinds::Verb,
    model::text,
    plan::{Ending, Intent, Options, Outcome, Proposal, Remedy, Request},
    playbook::{
        Leg, Owner,
        reading::{self, Depth},
    },
    rollout::{Code, Driver, Finding, Target},
};

/// How long a driver may take to find that its Lease is gone.
const TIME_TO_NOTICE: Duration = Duration::from_secs(4);

/// What a hold did in one context.
#[derive(Default)]
struct Held {
    legs: Vec<String>,
    driver: Option<String>,
    troubles: Vec<String>,
}

impl Held {
    fn add(&mut self, result: Result<Option<String>, String>) {
        match result {
            Ok(leg) => self.legs.extend(leg),
            Err(trouble) if self.troubles.contains(&trouble) => {}
            Err(trouble) => self.troubles.push(trouble),
        }
    }
}

impl Conductor {
    /// It reads nothing, so that a cluster which does not answer delays no hold.
    pub(super) fn propose_hold(&self, reason: Option<String>) -> Itinerary {
        let contexts = text::names(self.playbook().contexts().map(|(_, _, context)| context));
        let summary = format!(
            "Stop whoever drives it, and close the gate of each step under way in {contexts}. What is in flight finishes."
        );
        let mut overview = Proposal::outline(&self.target(), Verb::Hold, summary);
        if self.connected().count() > 0 && self.connected().all(|connection| connection.handle.is_readonly())
        {
            overview
                .findings
                .push(Finding::block(Code::Readonly, "this is read-only mode, so nothing is written"));
        }
        Itinerary { overview, parts: Vec::new(), terms: Terms::default(), work: Work::Hold { reason } }
    }

    pub(super) async fn hold(self: &Arc<Self>, reason: Option<String>) -> Outcome {
        let all = join_all((0..self.sites.len()).map(|context| self.hold_context(context, &reason))).await;
        let legs = text::names(all.iter().flat_map(|held| &held.legs));
        let (ending, done) = match all.iter().find_map(|held| held.driver.as_ref()) {
            _ if !legs.is_empty() => (Ending::Gated, format!("held: {legs}. What is in flight finishes")),
            Some(driver) => (
                Ending::Gated,
                format!("held: {driver} begins no further step. A command that is running finishes"),
            ),
            None => (Ending::Finished, "nothing to hold: no step is under way".to_owned()),
        };
        match text::names(all.iter().flat_map(|held| &held.troubles)) {
            troubles if troubles.is_empty() => Outcome::new(ending, done),
            troubles => {
                let done =
                    if ending == Ending::Gated { format!(" Elsewhere it is {done}") } else { String::new() };
                Outcome::halted(format!("not held: {troubles}.{done}"))
                    .offering([Remedy::new(Verb::Hold, "tries again")])
            }
        }
    }

    async fn hold_context(self: &Arc<Self>, context: usize, reason: &Option<String>) -> Held {
        let mut held = Held::default();
        let Some(first) = self.legs_of(context).next() else { return held };
        let mut hold_legs = async || {
            let each_target_once = self.legs_of(context).filter(|leg| leg.step.later_versions.is_empty());
            let results = join_all(each_target_once.map(|leg| self.hold_leg(leg, reason))).await;
            results.into_iter().for_each(|result| held.add(result));
            held.legs.is_empty()
        };
        let hold_strays = async {
            let strays = self.strays_in(context).await.into_iter();
            let name = |target: &Target| format!("{} in {}", target.short(), first.context);
            join_all(strays.map(|stray| self.hold_target(first, name(&stray.target), stray.target, reason)))
                .await
        };
        let (stopped, found_none, strays) = tokio::join!(self.stop_driver(first), hold_legs(), hold_strays);
        // A driver between two steps may have begun the next as its Lease went.
        if found_none && matches!(stopped, Ok(Some(_))) {
            tokio::time::sleep(TIME_TO_NOTICE).await;
            hold_legs().await;
        }
        strays.into_iter().for_each(|result| held.add(result));
        match stopped {
            Ok(driver) => held.driver = driver,
            Err(cause) if held.troubles.is_empty() => {
                held.troubles.push(format!("the driver in {} ({cause})", first.context))
            }
            Err(_) => {}
        }
        held
    }

    /// Who drives the playbook in this leg's context.
    pub(super) async fn driver(self: &Arc<Self>, leg: Leg<'_>) -> Result<Option<Driver>, String> {
        self.query(leg, |reader, leg, namespace| Driver::wait_for(reader, &leg.playbook.target(namespace)))
            .await
    }

    /// Returns who that was.
    pub(super) async fn stop_driver(self: &Arc<Self>, leg: Leg<'_>) -> Result<Option<String>, String> {
        if self.driver(leg).await?.is_none() {
            return Ok(None);
        }
        let connection = self.connection(leg.context_index).await?;
        // An awaited step goes on after a hold, so no bake may count from that.
        let is_dated = leg.needs_dated_lease() && !leg.playbook.steps.iter().any(|step| step.is_awaited());
        let vacancy = if is_dated { Vacancy::Dated } else { Vacancy::Deleted };
        let stopped =
            connection.handle.vacate_lease(&leg.playbook.target(&connection.namespace), vacancy).await;
        stopped.map(|driver| driver.map(|driver| driver.user)).map_err(|error| error.to_string())
    }

    /// In doubt, it is held.
    async fn is_of_another_change(self: &Arc<Self>, leg: Leg<'_>) -> bool {
        let reading = tokio::time::timeout(TIME_TO_NOTICE, self.read(leg, Depth::PodsAlone)).await;
        reading.is_ok_and(|reading| reading.owner() == Some(Owner::Other))
    }

    /// Returns its name, if it was under way.
    async fn hold_leg(
        self: &Arc<Self>,
        leg: Leg<'_>,
        reason: &Option<String>,
    ) -> Result<Option<String>, String> {
        let unread = |cause| format!("{} ({cause})", leg.context);
        match self.query(leg, reading::rollout_under_way).await.flatten().map_err(unread)? {
            Some(Owner::Other) if self.is_of_another_change(leg).await => return Ok(None),
            None => return Ok(None),
            Some(_) => {}
        }
        let target = self.connection(leg.context_index).await.map_err(unread)?.target_of(leg);
        self.hold_target(leg, leg.name(), target, reason).await
    }

    /// `leg` is any in the target's context.
    async fn hold_target(
        &self,
        leg: Leg<'_>,
        name: String,
        target: Target,
        reason: &Option<String>,
    ) -> Result<Option<String>, String> {
        let connection = self.connection(leg.context_index).await?;
        let options =
            Options { reason: reason.clone(), ..Terms::default().options(connection, leg, Verb::Hold) };
        let request = Request { target, intent: Intent::Hold, options };
        let failed = |cause: String| format!("{name} ({cause})");
        let proposal = connection.handle.propose(request).await.map_err(|error| failed(error.to_string()))?;
        let Some(approved) = proposal.approve(&[]) else {
            return proposal
                .refusals(&[])
                .first()
                .map_or(Ok(None), |refusal| Err(failed(refusal.message.clone())));
        };
        let (_, ended) =
            connection.handle.execute(approved).await.map_err(|error| failed(error.to_string()))?;
        match ended.await {
            outcome if matches!(outcome.ending, Ending::Finished | Ending::Gated) => {
                connection.handle.tell(
                    &proposal.target,
                    NoticeKind::Step,
                    &format!("{name}: {}", outcome.cause),
                );
                Ok(Some(name))
            }
            outcome => Err(failed(outcome.message())),
        }
    }
}
