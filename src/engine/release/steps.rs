//! What each verb does to a release, step by step. A kill between any two leaves every gate closed.

use std::time::Duration;

use futures::future::join_all;

use super::{canaries::CanaryPicker, lookout::Lookout, running::Run};
use crate::{
    apply::{self, Lease},
    engine::lifecycle::Role,
    helm::{Gates, History, Secrets, StoredRevision},
    kinds::{Change, Verb, release::HelmArguments},
    model::text,
    plan::{Canaries, Ending, Enlistment, Intent, Options, Outcome, Proposal, ReleaseSteps, Remedy, Request},
    rollout::{CHART_ANNOTATION, Gate, Membership, Rollout, Stage, Target},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the watches and the controllers get to show what Helm has done.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(30);

/// The error is an outcome too: the one that halts the release.
type Step<T = ()> = Result<T, Outcome>;

impl Run {
    pub async fn carry_out(&self) -> Step<Outcome> {
        if let (Verb::Hold, ReleaseSteps::AsShown(parts)) = (self.plan.verb, &self.work.steps) {
            return self.hold(parts).await;
        }
        if self.history().await?.0.last().map(|latest| latest.number) != Some(self.work.latest) {
            return Err(Outcome::new(
                Ending::Refused,
                "someone ran Helm after the plan was made; look again",
            ));
        }
        self.take_gates_out_of_history().await?;
        match &self.work.steps {
            ReleaseSteps::Start { membership, chart, is_first_try, canaries } => {
                if !chart.0.is_empty() {
                    self.enlist(membership, *is_first_try).await?;
                    self.upgrade(membership, chart).await?;
                }
                self.bring_up(canaries).await
            }
            ReleaseSteps::AsShown(parts) => self.go_on(parts).await,
            ReleaseSteps::Abort(membership) => self.abort(membership).await,
        }
    }

    async fn hold(&self, parts: &[Proposal]) -> Step<Outcome> {
        let holds = parts.iter().map(|part| self.step(part, self.chore(), None));
        join_all(holds).await.into_iter().collect::<Step<Vec<_>>>()?;
        let count = text::count(parts.len(), "workload");
        Ok(Outcome::new(
            Ending::Gated,
            format!("held: no more pods of {count} are replaced, and what is in flight finishes"),
        ))
    }

    /// Closes every gate, whatever the diff says: Helm also undoes what was changed by hand.
    async fn enlist(&self, membership: &Membership, is_first_try: bool) -> Step {
        let enlistment = Enlistment { membership: membership.clone(), keeps_template: is_first_try };
        let mut proposals = Vec::new();
        for member in self.members().await? {
            proposals.push(self.propose(&member.target, Intent::Enlist(enlistment.clone())).await?);
        }
        for proposal in &proposals {
            self.step(proposal, self.chore(), None).await?;
        }
        Ok(())
    }

    async fn upgrade(&self, membership: &Membership, chart: &HelmArguments) -> Step {
        let helm = self.handle.helm(&self.plan.target).await?;
        let history = self.history().await?;
        let (gates, secrets) = self.prepare(membership, &history).await?;
        let secrets = secrets.and_those_given(chart);
        let result = self.run_helm("helm upgrade".into(), helm.upgrade(chart, &gates, &secrets)).await?;
        let remedies = [Remedy::another_change(), Remedy::new(Verb::Abort, "goes back")];
        result.map_err(|cause| {
            Outcome::new(Ending::UnitFailed, format!("the upgrade failed. {cause}. The gates are closed"))
                .offering(remedies)
        })
    }

    async fn bring_up(&self, canaries: &Canaries) -> Step<Outcome> {
        let is_untouched = |member: &Rollout| {
            let is_changed = member.workload().is_some_and(|workload| workload.changed_by_others);
            member.stage() == Some(Stage::Armed)
                && !is_changed
                && !canaries.restart
                && member.hold().is_none()
        };
        let members = self.members().await?;
        let (untouched, changed): (Vec<_>, Vec<_>) = members
            .iter()
            .filter(|member| member.membership().is_some())
            .partition(|member| is_untouched(member));
        self.restore(untouched.iter().map(|member| member.target.clone()).collect()).await?;
        let mut picker = CanaryPicker::new(canaries, changed.iter().copied()).map_err(Outcome::halted)?;
        let lookout = Lookout::from_now(&members);
        let lookout = if self.runs_helm() { lookout.with_no_hold_known() } else { lookout };
        for member in &changed {
            let change = Change { restart: canaries.restart, ..Change::default() };
            let proposal = picker.propose(&self.handle, member, change, &self.options()).await?;
            let outcome = self.step(&proposal, self.member(), Some(&lookout)).await?;
            self.tell(format!("{}: {}", member.target, outcome.cause));
        }
        if changed.is_empty() {
            return Ok(Outcome::new(
                Ending::Finished,
                "done: the release is upgraded, no pod had to be replaced, and the settings are restored",
            ));
        }
        self.waiting().await
    }

    async fn go_on(&self, parts: &[Proposal]) -> Step<Outcome> {
        let lookout =
            Some(Lookout::from_now(&self.members().await?)).filter(|_| self.plan.verb != Verb::Release);
        let mut is_finished = true;
        for part in parts {
            let outcome = self.step(part, self.member(), lookout.as_ref()).await?;
            is_finished &= outcome.ending == Ending::Finished;
            self.tell(format!("{}: {}", part.target, outcome.cause));
        }
        if !is_finished {
            return self.waiting().await;
        }
        let members = self.members().await?;
        let gated = members.iter().filter(|member| member.membership().is_some());
        if let Some(held) = gated.clone().find(|member| member.hold().is_some()) {
            return Err(Outcome::halted(format!(
                "{} was held just as the release finished; the gates stay closed",
                held.target
            )));
        }
        self.restore(gated.map(|member| member.target.clone()).collect()).await?;
        let message = match self.plan.verb {
            Verb::Release => "released: the chart's settings are in place, and rollgate has let go",
            _ => "done: every workload of the release is updated, and the settings are restored",
        };
        Ok(Outcome::new(Ending::Finished, message))
    }

    /// The configuration goes back first, or an old image would start on the new one.
    async fn abort(&self, membership: &Membership) -> Step<Outcome> {
        let base = membership.base;
        self.enlist(membership, false).await?;
        let history = self.history().await?;
        if let Some((latest, stored)) =
            history.0.last().filter(|latest| !latest.stands_for(base)).zip(history.get(base))
        {
            let helm = self.handle.helm(&self.plan.target).await?;
            let (gates, secrets) = self.prepare(membership, &history).await?;
            let gated =
                stored.manifest().and_then(|manifest| gates.put_into(&manifest)).map_err(Outcome::halted)?;
            self.store(stored, gated, "put the gates in its manifest").await?;
            let is_server_side = latest.is_applied_server_side() || stored.is_applied_server_side();
            let result = self
                .run_helm(
                    format!("helm rollback to revision {base}"),
                    helm.roll_back(base, is_server_side, &secrets),
                )
                .await?;
            result.map_err(|cause| {
                Outcome::halted(format!(
                    "the rollback failed. {cause}. The gates are closed; `abort` tries again"
                ))
            })?;
        }
        let members = self.members().await?;
        let lookout = Lookout::for_holds_only(&members);
        for member in members.iter().rev().filter(|member| member.record.is_some()) {
            let proposal = self.propose(&member.target, Intent::Abort).await?;
            let role = if proposal.units.is_empty() && member.stage() == Some(Stage::Armed) {
                self.chore()
            } else {
                self.member()
            };
            let outcome = self.step(&proposal, role, Some(&lookout)).await?;
            self.tell(format!("{}: {}", member.target, outcome.cause));
        }
        Ok(Outcome::new(
            Ending::Finished,
            format!(
                "aborted: the release is back on what revision {base} had, and the settings are restored"
            ),
        ))
    }

    async fn restore(&self, targets: Vec<Target>) -> Step {
        for target in targets {
            self.step(&self.propose(&target, Intent::Discharge).await?, self.chore(), None).await?;
        }
        Ok(())
    }

    /// The outcome of a release that has come to rest at its gates.
    async fn waiting(&self) -> Step<Outcome> {
        let members = self.members().await?;
        let standing =
            |member: &Rollout| format!("{} {}/{}", member.target.short(), member.updated(), member.total);
        let all: Vec<_> = members.iter().filter(|member| member.record.is_some()).map(standing).collect();
        let outcome = Outcome::new(
            Ending::Gated,
            format!("the release waits at its gates, with these updated: {}", all.join(", ")),
        );
        Ok(outcome.offering([Remedy::new(Verb::Approve, "goes on"), Remedy::new(Verb::Abort, "goes back")]))
    }

    /// The gates as they stand, and what Helm's words must not show. It halts unless Helm may run.
    async fn prepare(&self, membership: &Membership, history: &History) -> Step<(Gates, Secrets)> {
        let members = self.members().await?;
        if let Some(open) = members
            .iter()
            .find(|member| member.gate != Gate::Closed && member.total > 0 || member.hold().is_some())
        {
            return Err(Outcome::halted(format!(
                "someone has held {} or opened its gate, so Helm was not run",
                open.target
            )));
        }
        let manifest = |revision: Option<&StoredRevision>| {
            revision.map(StoredRevision::manifest).transpose().map(Option::unwrap_or_default)
        };
        let [base, latest] = [history.get(membership.base), history.0.last()].map(manifest);
        let (base, latest) = (base.map_err(Outcome::halted)?, latest.map_err(Outcome::halted)?);
        let secrets = Secrets::default().and_those_in(&base).and_those_in(&latest);
        self.interruption().map_or(Ok((Gates::of(&membership.namespace, &members, &base), secrets)), Err)
    }

    /// Helm's own result, once its stored revisions are clean and the watches show what it did.
    async fn run_helm(
        &self,
        what: String,
        helm: impl Future<Output = Result<(), String>>,
    ) -> Step<Result<(), String>> {
        self.tell(format!("running {what}, with every gate closed"));
        let result = apply::journaled(format!("run {what}"), &self.journal, self.lease()?, helm).await;
        self.take_gates_out_of_history().await?;
        self.catch_up().await?;
        Ok(result)
    }

    async fn catch_up(&self) -> Step {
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
                        "the watch of {} does not show what Helm did; the gates are closed",
                        member.target
                    )));
                }
                Some(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// A later `helm rollback` to a revision with gates in it would close them, with no record to open them by.
    async fn take_gates_out_of_history(&self) -> Step {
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

    async fn history(&self) -> Step<History> {
        self.writer.helm_history(&self.plan.target.key).await.map_err(Outcome::halted)
    }

    async fn propose(&self, target: &Target, intent: Intent) -> Step<Proposal> {
        let options = if matches!(intent, Intent::Discharge) { Options::default() } else { self.options() };
        Ok(self.handle.propose_for_workload(Request { target: target.clone(), intent, options }).await?)
    }

    /// The window ends when the plan said, and the timeout is the whole release's.
    fn options(&self) -> Options {
        Options {
            until: self.plan.until.map(crate::plan::Until::At),
            timeout: None,
            ..self.plan.options.clone()
        }
    }

    fn runs_helm(&self) -> bool {
        matches!(&self.work.steps, ReleaseSteps::Start { chart, .. } if !chart.0.is_empty())
    }

    fn lease(&self) -> Step<&Lease> {
        self.lease.as_deref().ok_or_else(|| Outcome::halted("the release's Lease is not held"))
    }

    fn member(&self) -> Role {
        Role::Member(self.plan.target.key.clone())
    }

    fn chore(&self) -> Role {
        Role::Chore(self.journal.for_writes_only())
    }
}
