//! What each verb does to a release, step by step. A kill between any two leaves every gate closed.

use futures::future::join_all;

use super::{canaries::CanaryPicker, lookout::Lookout, running::Run};
use crate::{
    engine::lifecycle::Role,
    kinds::{self, Change, Verb},
    model::{IntOrPercent, text},
    plan::{
        Canaries, Ending, Enlistment, Intent, Options, Outcome, Proposal, ReleaseSteps, Remedy, Request,
        Until,
    },
    rollout::{Member, Membership, Rollout, Stage, Target, Unit},
};

/// The error is an outcome too: the one that halts the release.
pub type Step<T = ()> = Result<T, Outcome>;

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
        let lookout = Lookout::knowing(&self.work.shown);
        if let Some(hold) = lookout.new_hold(&self.members().await?) {
            return Err(Outcome::new(
                Ending::Refused,
                format!("{hold} held the release after the plan was made; look again"),
            ));
        }
        self.take_gates_out_of_history().await?;
        match &self.work.steps {
            ReleaseSteps::Start { membership, chart, canaries } => {
                if !chart.0.is_empty() {
                    self.enlist(membership, &canaries.gates).await?;
                    self.upgrade(membership, chart).await?;
                }
                self.bring_up(canaries, &lookout).await
            }
            ReleaseSteps::AsShown(parts) => self.go_on(parts, &lookout).await,
            ReleaseSteps::Abort(membership) => self.abort(membership, &lookout.for_holds_only()).await,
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
    async fn enlist(&self, membership: &Membership, gates: &[IntOrPercent]) -> Step {
        let (base, latest) = self.manifests(membership).await?;
        let mut proposals = Vec::new();
        for member in self.members().await? {
            let layout = kinds::of(&member.target).layout(&member);
            let [at_first, now] = [&base, &latest]
                .map(|manifest| manifest.get(&Member::of(&member.target)).map(|it| layout.template(it)));
            let keeps_template = member.membership().is_none() && at_first == now;
            let enlistment =
                Enlistment { membership: membership.clone(), keeps_template, gates: gates.to_vec() };
            proposals.push(self.propose(&member.target, Intent::Enlist(enlistment)).await?);
        }
        for proposal in &proposals {
            self.step(proposal, self.chore(), None).await?;
        }
        Ok(())
    }

    async fn bring_up(&self, canaries: &Canaries, lookout: &Lookout<'_>) -> Step<Outcome> {
        let mut members = self.members().await?;
        members.retain(|member| member.membership().is_some());
        let restarts = |member: &Rollout| canaries.restart || member.awaits_restart();
        let is_untouched = |member: &&Rollout| {
            let is_changed = member.workload().is_some_and(|workload| workload.changed_by_others);
            member.stage() == Some(Stage::Armed) && !is_changed && !restarts(member)
        };
        let (mut untouched, changed): (Vec<_>, Vec<_>) = members.iter().partition(is_untouched);
        if let Some(hold) = lookout.new_hold(&members) {
            return Err(Outcome::halted(format!("{hold} held the release")));
        }
        // A record in the release's own namespace is how its workloads elsewhere are found.
        let is_local = |member: &&Rollout| member.target.key.namespace == self.plan.target.key.namespace;
        if let Some(anchor) = untouched
            .iter()
            .position(is_local)
            .filter(|_| !changed.is_empty() && !changed.iter().any(is_local))
        {
            untouched.remove(anchor);
        }
        self.restore(untouched.iter().map(|member| member.target.clone()).collect()).await?;
        if changed.is_empty() {
            let message =
                "done: the release is upgraded, no pod had to be replaced, and the settings are restored";
            return Ok(Outcome::new(Ending::Finished, message));
        }
        let (shown, unforeseen): (Vec<&Rollout>, Vec<_>) =
            changed.iter().partition(|member| canaries.of.contains(&member.target));
        let mut picker = CanaryPicker::new(canaries, shown.iter().copied()).map_err(Outcome::halted)?;
        for member in shown {
            let change = Change { restart: restarts(member), ..Change::default() };
            let proposal = picker.propose(&self.handle, member, change, &self.options()).await?;
            let outcome = self.step(&proposal, self.member(), Some(lookout)).await?;
            self.tell(format!("{}: {}", member.target, outcome.cause));
        }
        if !unforeseen.is_empty() {
            let names = text::names(unforeseen.iter().map(|member| &member.target));
            let cause =
                format!("Helm also changed {names}, which the plan did not show, so its gate stays closed");
            return Err(Outcome::halted(cause).offering([
                Remedy::new(Verb::Start, "with no chart brings up its canary"),
                Remedy::new(Verb::Abort, "goes back"),
            ]));
        }
        self.waiting().await
    }

    async fn go_on(&self, parts: &[Proposal], lookout: &Lookout<'_>) -> Step<Outcome> {
        let is_release = self.plan.verb == Verb::Release;
        let mut is_finished = true;
        for part in parts {
            let outcome = self.step(part, self.member(), Some(lookout).filter(|_| !is_release)).await?;
            is_finished &= outcome.ending == Ending::Finished;
            self.tell(format!("{}: {}", part.target, outcome.cause));
        }
        if is_release {
            return Ok(Outcome::new(
                Ending::Finished,
                "released: the chart's settings are in place, and rollgate has let go",
            ));
        }
        self.catch_up().await?;
        let members = self.members().await?;
        if let Some(halt) = lookout.trouble(&members, &self.plan.target) {
            return Err(halt);
        }
        let gated = members.iter().filter(|member| member.membership().is_some());
        if let Some(Rollout { target, .. }) = gated.clone().find(|member| !member.observed) {
            let cause = format!("the controller has not acted on {target}, so the gates stay closed");
            return Err(Outcome::halted(cause).offering([Remedy::new(Verb::Approve, "goes on once it has")]));
        }
        let is_new = |unit: &Unit| unit.is_new() || unit.revision.is_empty();
        if !is_finished || !gated.clone().all(|member| member.units.iter().all(is_new)) {
            return self.waiting().await;
        }
        self.restore(gated.map(|member| member.target.clone()).collect()).await?;
        Ok(Outcome::new(
            Ending::Finished,
            "done: every workload of the release is updated, and the settings are restored",
        ))
    }

    /// The configuration goes back first, or an old image would start on the new one.
    async fn abort(&self, membership: &Membership, lookout: &Lookout<'_>) -> Step<Outcome> {
        self.enlist(membership, &[]).await?;
        self.roll_back(membership).await?;
        for member in self.members().await?.iter().rev().filter(|member| member.record.is_some()) {
            let proposal = self.propose(&member.target, Intent::Abort).await?;
            let is_untouched = proposal.units.is_empty() && member.stage() == Some(Stage::Armed);
            let outcome = self
                .step(&proposal, if is_untouched { self.chore() } else { self.member() }, Some(lookout))
                .await?;
            if !is_untouched {
                self.tell(format!("{}: {}", member.target, outcome.cause));
            }
        }
        let message = format!(
            "aborted: the release is back on what revision {} had, and the settings are restored",
            membership.base
        );
        Ok(Outcome::new(Ending::Finished, message))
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

    async fn propose(&self, target: &Target, intent: Intent) -> Step<Proposal> {
        let options = if matches!(intent, Intent::Discharge) { Options::default() } else { self.options() };
        Ok(self.handle.propose_for_workload(Request { target: target.clone(), intent, options }).await?)
    }

    /// The window ends when the plan said, and the timeout is the whole release's.
    fn options(&self) -> Options {
        Options { until: self.plan.until.map(Until::At), timeout: None, ..self.plan.options.clone() }
    }

    fn member(&self) -> Role {
        Role::Member(self.plan.target.key.clone())
    }

    fn chore(&self) -> Role {
        Role::Chore(self.journal.for_writes_only())
    }
}
