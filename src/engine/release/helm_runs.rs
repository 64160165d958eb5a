//! Running Helm behind closed gates, and what must follow each run.

use std::time::Duration;

use super::{running::Run, steps::Step};
use crate::{
    apply::{self, Lease},
    helm::{Complaint, Gates, History, Manifest, Secrets, StoredRevision},
    kinds::{Verb, release::HelmArguments},
    plan::{Ending, Outcome, Remedy},
    rollout::{CHART_ANNOTATION, Gate, Membership, Rollout},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the watches and the controllers get to show what Helm has done.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(30);

impl Run {
    pub async fn upgrade(&self, membership: &Membership, chart: &HelmArguments) -> Step {
        let helm = self.handle.helm(&self.plan.target).await?;
        let gates = self.gates(membership).await?;
        let secrets = Secrets::default().and_those_given(chart);
        self.run_helm("helm upgrade", secrets, helm.upgrade(chart, &gates)).await?.map_err(|cause| {
            let remedies = [Remedy::another_change(), Remedy::new(Verb::Abort, "goes back")];
            Outcome::new(Ending::UnitFailed, format!("the upgrade failed. {cause}. The gates are closed"))
                .offering(remedies)
        })
    }

    /// It does nothing if Helm is back at the revision that the upgrade began from.
    pub async fn roll_back(&self, membership: &Membership) -> Step {
        let (history, base) = (self.history().await?, membership.base);
        let Some(latest) = history.0.last().filter(|latest| !latest.stands_for(base)) else { return Ok(()) };
        let stored = history.get(base).ok_or_else(|| {
            Outcome::halted(format!("Helm no longer has revision {base} to go back to; the gates are closed"))
        })?;
        let helm = self.handle.helm(&self.plan.target).await?;
        let gates = self.gates(membership).await?;
        let gated =
            stored.manifest().and_then(|manifest| gates.put_into(&manifest)).map_err(Outcome::halted)?;
        self.store(stored, gated, "put the gates in its manifest").await?;
        let rollback =
            helm.roll_back(base, latest.is_applied_server_side() || stored.is_applied_server_side());
        let result =
            self.run_helm(&format!("helm rollback to revision {base}"), Secrets::default(), rollback).await?;
        result.map_err(|cause| {
            Outcome::halted(format!(
                "the rollback failed. {cause}. The gates are closed; `abort` tries again"
            ))
        })
    }

    /// Those of the revision that the upgrade began from, and of the latest.
    pub async fn manifests(&self, membership: &Membership) -> Step<(Manifest, Manifest)> {
        let history = self.history().await?;
        let manifest = |revision: Option<&StoredRevision>| {
            revision.map_or(Ok(Manifest::default()), StoredRevision::manifest).map_err(Outcome::halted)
        };
        Ok((manifest(history.get(membership.base))?, manifest(history.0.last())?))
    }

    /// The gates as they stand. It halts unless Helm may run.
    async fn gates(&self, membership: &Membership) -> Step<Gates> {
        let (_, latest) = self.manifests(membership).await?;
        let members = self.members().await?;
        let is_unfit =
            |member: &&Rollout| member.gate != Gate::Closed && member.total > 0 || member.hold().is_some();
        if let Some(Rollout { target, .. }) = members.iter().find(is_unfit) {
            return Err(Outcome::halted(format!(
                "someone has held {target} or opened its gate, so Helm was not run"
            )));
        }
        self.interruption().map_or(Ok(Gates::of(&membership.namespace, &members, &latest)), Err)
    }

    /// Helm's own result, once its stored revisions are clean and the watches show what it did.
    async fn run_helm(
        &self,
        what: &str,
        secrets: Secrets,
        helm: impl Future<Output = Result<(), Complaint>>,
    ) -> Step<Result<(), String>> {
        self.tell(format!("running {what}, with every gate closed"));
        let run = async {
            let Err(complaint) = helm.await else { return Ok(()) };
            // It may quote a Secret of the revision that it has only just stored.
            let history = self
                .writer
                .helm_history(&self.plan.target.key)
                .await
                .map_err(|_| "`helm status` says why")?;
            let manifests = history.0.iter().filter_map(|revision| revision.manifest().ok());
            Err(complaint
                .without(&manifests.fold(secrets, |secrets, manifest| secrets.and_those_in(&manifest))))
        };
        let result = apply::journaled(format!("run {what}"), &self.journal, self.lease()?, run).await;
        self.take_gates_out_of_history().await?;
        self.catch_up().await?;
        Ok(result)
    }

    /// Waits until the watches show each workload as it is, and its controller has acted on that.
    pub async fn catch_up(&self) -> Step {
        let mut written = Vec::new();
        for member in self.members().await? {
            let object =
                self.writer.read_now(member.resource, &member.target.key).await.map_err(Outcome::halted)?;
            written.push((member.target, object.map(|object| object.meta)));
        }
        let is_shown = |member: &Rollout| {
            let now = written
                .iter()
                .find(|(target, _)| *target == member.target)
                .and_then(|(_, meta)| meta.as_ref());
            now.zip(member.object()).is_some_and(|(now, shown)| {
                shown.meta.generation >= now.generation
                    && shown.meta.annotations.get(CHART_ANNOTATION) == now.annotations.get(CHART_ANNOTATION)
            })
        };
        let is_acted_on = |member: &Rollout| {
            member.observed
                && member.target_revision().is_none_or(|target| {
                    target.template.is_null() || target.fingerprint == member.fingerprint
                })
        };
        let deadline = tokio::time::Instant::now() + CATCH_UP_WITHIN;
        loop {
            let members = self.members().await?;
            let is_late = tokio::time::Instant::now() > deadline;
            match members.iter().find(|member| !is_shown(member) || !is_acted_on(member) && !is_late) {
                None => return Ok(()),
                Some(member) if is_late => {
                    return Err(Outcome::halted(format!(
                        "the watch of {} is behind; the gates are closed",
                        member.target
                    )));
                }
                Some(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// A later `helm rollback` to a revision with gates in it would close them, with no record to open them by.
    pub async fn take_gates_out_of_history(&self) -> Step {
        for revision in self.history().await?.0.iter().filter(|revision| revision.has_gates()) {
            let manifest = revision.ungated_text().map_err(Outcome::halted)?;
            self.store(revision, manifest, "take the gates out of its manifest").await?;
        }
        Ok(())
    }

    async fn store(&self, revision: &StoredRevision, manifest: String, what: &str) -> Step {
        let stored = self.writer.store_manifest(revision, manifest, what, &self.journal, self.lease()?).await;
        stored.map_err(|cause| {
            Outcome::halted(format!("revision {} could not be changed to {what}: {cause}", revision.number))
        })
    }

    pub async fn history(&self) -> Step<History> {
        self.writer.helm_history(&self.plan.target.key).await.map_err(Outcome::halted)
    }

    fn lease(&self) -> Step<&Lease> {
        self.lease.as_deref().ok_or_else(|| Outcome::halted("the release's Lease is not held"))
    }
}
