//! Reads how each leg stands. Each context is read apart from the others, and none waits for another.

use std::{
    sync::{Arc, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::Instant;

use super::{Conductor, Connection};
use crate::{
    engine::Error,
    kinds::release,
    model::{Name, Reader},
    playbook::{
        Leg, Reading, Standing,
        reading::{self, Depth, Trial, Tried},
    },
    rollout::Ability,
};

/// Helm can run with no change to any workload, so nothing that is watched tells when a trial is out of date.
const TRIAL_LASTS: Duration = Duration::from_secs(60);
const MAX_TRIALS: usize = 4;

pub struct KeptTrial {
    trial: Trial,
    at: Instant,
}

impl Conductor {
    /// Every leg. One that is done is counted from its pods.
    pub async fn survey(self: &Arc<Self>) -> Vec<Reading> {
        let contexts = (0..self.sites.len()).map(|context| self.survey_context(context, Depth::Pods));
        join_all(contexts).await.concat()
    }

    /// The first so many legs, with those that are done taken at their controllers' word.
    pub(super) async fn glance(self: &Arc<Self>, legs: usize) -> Vec<Reading> {
        join_all(self.playbook().legs().take(legs).map(|leg| self.read(leg, Depth::Status))).await
    }

    pub(super) async fn survey_context(self: &Arc<Self>, context: usize, depth: Depth) -> Vec<Reading> {
        let legs: Vec<_> = self.legs_of(context).collect();
        let at_first = if depth == Depth::PodsAlone { depth } else { Depth::Status };
        let mut readings = join_all(legs.iter().map(|leg| self.read(*leg, at_first))).await;
        let has_pods = |leg: &Leg| !leg.step.is_awaited() && !leg.step.target.kind.can(Ability::Exec);
        let is_unproven =
            |(leg, reading): &(&Leg, &mut Reading)| reading.standing == Standing::Done && has_pods(leg);
        let unproven: Vec<_> = legs.iter().zip(&mut readings).filter(is_unproven).collect();
        if depth == Depth::Pods && !unproven.is_empty() {
            let _turn = self.reads_in_full.acquire().await;
            join_all(
                unproven.into_iter().map(async |(leg, reading)| *reading = self.read(*leg, depth).await),
            )
            .await;
            self.forget_pods(context);
        }
        readings
    }

    pub(super) fn legs_of(&self, context: usize) -> impl Iterator<Item = Leg<'_>> {
        self.playbook().legs().filter(move |leg| leg.context_index == context)
    }

    pub(super) fn forget_pods(&self, context: usize) {
        self.sites[context].connection.get().iter().for_each(|connection| connection.handle.forget_pods());
    }

    pub(super) async fn read(self: &Arc<Self>, leg: Leg<'_>, depth: Depth) -> Reading {
        let connection = match self.connection(leg.context_index).await {
            Ok(connection) => connection,
            Err(cause) => return Reading::new(&leg.step.target, Standing::Unreachable, cause),
        };
        let unreachable =
            |cause: String| Reading::new(&connection.target_of(leg), Standing::Unreachable, cause);
        for _ in 0..MAX_TRIALS {
            let kept = self
                .trials(leg)
                .get(&leg.step_index)
                .filter(|kept| kept.at.elapsed() < TRIAL_LASTS)
                .map(|kept| kept.trial.clone());
            let read = move |reader: &Reader, leg: Leg, namespace: &str| {
                reading::read(reader, leg, namespace, depth, kept.as_ref())
            };
            match self.query(leg, read).await {
                Ok(Ok(reading)) => return reading,
                Ok(Err(state)) => self.try_change(connection, leg, state).await,
                Err(cause) => return unreachable(cause),
            }
        }
        unreachable(format!("{} keeps changing", leg.step.label()))
    }

    /// Reads the leg's cluster. `read` is also given the namespace of the steps that name none.
    pub(super) async fn query<T: Send + 'static>(
        self: &Arc<Self>,
        leg: Leg<'_>,
        mut read: impl FnMut(&Reader, Leg, &str) -> T + Send + 'static,
    ) -> Result<T, String> {
        let Connection { handle, namespace, .. } = self.connection(leg.context_index).await?;
        let (conductor, index, namespace) = (self.clone(), leg.index, namespace.clone());
        let answer = handle
            .query(move |reader| conductor.playbook().leg(index).map(|leg| read(reader, leg, &namespace)));
        answer.await.map_err(|error| error.to_string())?.ok_or_else(|| "no such step".into())
    }

    async fn try_change(&self, connection: &Connection, leg: Leg<'_>, state: Name) {
        let (handle, target, change) = (&connection.handle, connection.target_of(leg), &leg.step.change);
        let result = if release::is_release(&target) {
            let earlier = self.trials(leg).get(&leg.step_index).and_then(|kept| match &kept.trial.result {
                Ok(Tried::Chart(earlier)) => Some(earlier.clone()),
                _ => None,
            });
            handle.try_chart(&target, &change.chart, earlier).await.map(Tried::Chart)
        } else {
            handle.has_change(&target, change).await.map(|changes_nothing| Tried::DryRun { changes_nothing })
        };
        let result = result.map_err(|error| match error {
            Error::Invalid(cause) => (Standing::Unfit, cause),
            Error::Refused(cause) => (
                Standing::Unreachable,
                format!("only a dry run tells whether a patch is in place, and {cause}"),
            ),
            Error::Failed(cause) => (Standing::Unreachable, cause),
        });
        self.trials(leg)
            .insert(leg.step_index, KeptTrial { trial: Trial { of: state, result }, at: Instant::now() });
    }

    /// For when its chart or its release may have changed.
    pub(super) fn forget_trial(&self, leg: Leg) {
        self.trials(leg).remove(&leg.step_index);
    }

    fn trials(&self, leg: Leg) -> MutexGuard<'_, std::collections::HashMap<usize, KeptTrial>> {
        self.sites[leg.context_index].trials.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
