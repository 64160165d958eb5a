//! Works out what a request would do to a release.

use futures::future::try_join_all;

use super::{Error, Handle, upgrade_plan};
use crate::{
    apply::Writer,
    helm::{self, Changes, History, Manifest, Secrets, StoredRevision},
    kinds::{Verb, release},
    model::{Resource, text},
    plan::{Intent, Proposal, ReleaseDraft, ReleaseSteps, ReleaseWork, Request},
    rollout::{Code, Driver, Finding, Member, Membership, Rollout, Target},
    write::Permission,
};

/// A release as it stands.
pub struct Standing<'a> {
    pub handle: &'a Handle,
    pub request: &'a Request,
    pub history: History,
    pub latest: StoredRevision,
    pub members: Vec<Rollout>,
}

pub async fn propose(handle: &Handle, request: Request) -> Result<Proposal, Error> {
    let (target, verb) = (&request.target, request.intent.verb());
    request.intent.check_fits(target.kind).map_err(Error::Invalid)?;
    request.intent.check_options(&request.options).map_err(Error::Invalid)?;
    if let Intent::Start { change, .. } = &request.intent {
        helm::check_arguments(&change.chart).map_err(Error::Invalid)?;
    }
    let listed = handle.members(target, &[]).await?;
    let (writer, user) = (handle.writer()?, handle.user().await?);
    // A hold must work with no Helm, and no right to Secrets.
    let (mut draft, members) = if verb == Verb::Hold {
        (hold(handle, &request, &listed).await?, listed)
    } else {
        let mut standing = Standing::read(handle, &request, writer, listed).await?;
        let mut draft = match &request.intent {
            Intent::Start { change, canary, gates } => {
                upgrade_plan::draft(&mut standing, change, canary, gates).await?
            }
            Intent::Abort => standing.abort().await?,
            Intent::Approve { .. } | Intent::Release => standing.carry_on().await?,
            _ => {
                return Err(Error::Invalid(format!(
                    "`{verb}` takes one workload of {target}, not the release"
                )));
            }
        };
        if draft.work.is_some() {
            draft.findings.extend(standing.obstacles(writer, user).await?);
        }
        (draft, standing.members)
    };
    if draft.work.is_none() && draft.findings.is_empty() {
        draft.findings.push(Finding::note(
            Code::NothingToDo,
            format!("nothing to do: no upgrade of {target} is under way"),
        ));
    }
    let Some(lead) = members.iter().find(|member| member.membership().is_some()).or(members.first()) else {
        let target = target.clone();
        return Err(Error::Invalid(
            handle.query(move |reader| release::not_found(reader, &target)).await?.to_string(),
        ));
    };
    Ok(draft.into_proposal(&request, lead, user, handle.now()))
}

async fn hold(handle: &Handle, request: &Request, members: &[Rollout]) -> Result<ReleaseDraft, Error> {
    let is_under_way = members.iter().any(|member| member.membership().is_some());
    let held = members.iter().filter(|member| member.membership().is_some() || !is_under_way);
    let parts = parts(handle, request, held).await?;
    let work = ReleaseWork {
        members: targets(members),
        latest: 0,
        shown: Vec::new(),
        steps: ReleaseSteps::AsShown(parts.clone()),
    };
    let summary = format!(
        "Close the gates of {} now. What is in flight finishes.",
        text::count(parts.len(), "workload")
    );
    Ok(ReleaseDraft { parts, work: Some(work), ..ReleaseDraft::saying(summary) })
}

/// The same request, of each of these workloads.
async fn parts<'r>(
    handle: &Handle,
    request: &Request,
    members: impl Iterator<Item = &'r Rollout>,
) -> Result<Vec<Proposal>, Error> {
    let requests: Vec<_> =
        members.map(|member| Request { target: member.target.clone(), ..request.clone() }).collect();
    try_join_all(requests.into_iter().map(|request| handle.propose_for_workload(request))).await
}

pub fn targets(members: &[Rollout]) -> Vec<Target> {
    members.iter().map(|member| member.target.clone()).collect()
}

pub fn workloads_in(manifest: &Manifest) -> Vec<Target> {
    manifest.objects().filter_map(|(member, _)| release::target_of(&member)).collect()
}

impl<'a> Standing<'a> {
    async fn read(
        handle: &'a Handle,
        request: &'a Request,
        writer: &Writer,
        listed: Vec<Rollout>,
    ) -> Result<Self, Error> {
        let target = &request.target;
        let history = writer.helm_history(&target.key).await.map_err(Error::Failed)?;
        let Some(latest) = history.0.last().cloned() else {
            let (name, namespace) = (&target.key.name, &target.key.namespace);
            let way_out = if listed.is_empty() {
                "`helm list -A` shows those that there are"
            } else {
                "rollgate cannot gate one that another HELM_DRIVER keeps, or that Argo CD renders"
            };
            return Err(Error::Invalid(format!(
                "there is no Helm release {name} in the Secrets of namespace {namespace}; {way_out}"
            )));
        };
        let mut standing = Self { handle, request, history, latest, members: listed };
        let manifests =
            [Some(&standing.latest), standing.base()].into_iter().flatten().map(StoredRevision::manifest);
        let manifests = manifests.collect::<Result<Vec<_>, _>>().map_err(Error::Invalid)?;
        standing.include(manifests.iter().flat_map(workloads_in).collect()).await?;
        if standing.members.is_empty() {
            return Err(Error::Invalid(format!(
                "{target} has no DaemonSet, StatefulSet or Deployment to gate; run `helm upgrade` itself"
            )));
        }
        Ok(standing)
    }

    /// Adds those of these workloads that exist, wherever they are.
    pub async fn include(&mut self, mut named: Vec<Target>) -> Result<(), Error> {
        named.extend(targets(&self.members));
        self.members = self.handle.members(&self.request.target, &named).await?;
        Ok(())
    }

    pub fn membership(&self) -> Option<&Membership> {
        self.members.iter().filter_map(Rollout::membership).max_by_key(|membership| membership.aborting)
    }

    /// The revision that an abort returns to.
    pub fn base(&self) -> Option<&StoredRevision> {
        self.membership().map_or(self.history.last_deployed(), |membership| self.history.get(membership.base))
    }

    /// The membership on record, or else one that begins now.
    pub fn enrolment(&self) -> Result<Membership, Finding> {
        let target = &self.request.target;
        let base = self.base().ok_or_else(|| {
            let message = match self.membership() {
                Some(Membership { base, .. }) => format!("revision {base}, which the upgrade began from, has been pruned; `release` lets go, and `helm rollback` then takes any other"),
                None => format!("{target} has no deployed revision to go back to; install it with Helm first"),
            };
            Finding::block(Code::ReleaseState, message)
        })?;
        let order = self.members.iter().map(|member| Member::of(&member.target)).collect();
        let aborting = self.membership().is_some_and(|membership| membership.aborting);
        Ok(Membership {
            namespace: target.key.namespace.clone(),
            name: target.key.name.clone(),
            base: base.number,
            order,
            aborting,
            restart: self.members.iter().any(Rollout::awaits_restart),
        })
    }

    pub fn work(&self, steps: ReleaseSteps) -> Option<ReleaseWork> {
        Some(ReleaseWork {
            members: targets(&self.members),
            latest: self.latest.number,
            shown: self.members.clone(),
            steps,
        })
    }

    /// Why no more pods may be taken to what the workloads have now.
    pub fn unfit_to_go_on(&self) -> Option<Finding> {
        let membership = self.membership()?;
        if membership.aborting {
            return Some(Finding::block(Code::Aborting, "an abort is under way; `abort` finishes it"));
        }
        let (number, status) = (self.latest.number, self.latest.status());
        let message = match () {
            () if number == membership.base => "Helm has not run since the gates were closed; `start` with the chart tries again, and `abort` opens them".to_owned(),
            () if self.latest.is_deployed() => return None,
            () if self.latest.is_pending() => format!("revision {number} is {status}, so Helm still runs or was killed; `abort` recovers it"),
            () => format!("revision {number} is {status}, so Helm has not applied all of it; `start` with the chart tries again, and `abort` goes back"),
        };
        Some(Finding::block(Code::ReleaseState, message))
    }

    async fn carry_on(&self) -> Result<ReleaseDraft, Error> {
        let is_gated = |member: &&Rollout| member.record.is_some() || self.membership().is_none();
        let parts = parts(self.handle, self.request, self.members.iter().filter(is_gated)).await?;
        let working: Vec<_> = parts.iter().filter(|part| part.has_work()).cloned().collect();
        let is_release = self.request.intent.verb() == Verb::Release;
        let unrestarted = text::names(
            self.members.iter().filter(|member| member.awaits_restart()).map(|member| &member.target),
        );
        let unrestarted = (!unrestarted.is_empty()).then(|| {
            Finding::block(
                Code::ReleaseState,
                format!("--restart has yet to reach {unrestarted}; `start` with no chart resumes it"),
            )
        });
        let findings = Vec::from_iter(self.unfit_to_go_on().or(unrestarted).filter(|_| !is_release));
        let count = text::count(working.len(), "workload");
        let summary = match is_release {
            _ if working.is_empty() && self.membership().is_some() => {
                "Restore the settings, if every pod is new.".to_owned()
            }
            _ if working.is_empty() => "There is nothing to do.".to_owned(),
            true => format!("Give {count} the chart's own settings, and leave them to their controllers."),
            false => format!(
                "Take {count} on, one after the other, and halt all at the first failure. If that leaves no pod old, restore the settings."
            ),
        };
        let has_work = !working.is_empty()
            || self.membership().is_some()
            || self.history.0.iter().any(StoredRevision::has_gates);
        let work = self.work(ReleaseSteps::AsShown(working)).filter(|_| has_work);
        Ok(ReleaseDraft { findings, parts, work, ..ReleaseDraft::saying(summary) })
    }

    async fn abort(&self) -> Result<ReleaseDraft, Error> {
        if self.membership().is_none() && !self.latest.is_pending() {
            return Ok(ReleaseDraft::saying("There is nothing to do."));
        }
        let membership = match self.enrolment() {
            Ok(membership) => Membership { aborting: true, restart: false, ..membership },
            Err(finding) => return Ok(ReleaseDraft { findings: vec![finding], ..ReleaseDraft::saying("") }),
        };
        let base = membership.base;
        let gated = self.members.iter().rev().filter(|member| member.membership().is_some());
        let mut draft = ReleaseDraft {
            parts: parts(self.handle, self.request, gated).await?,
            work: self.work(ReleaseSteps::Abort(membership)),
            ..ReleaseDraft::saying(format!(
                "Helm is at revision {base} already. Take any new pods back, and restore the settings."
            ))
        };
        if self.latest.is_pending() {
            let message = format!(
                "revision {} is {}. Make sure that its Helm has ended, on whichever machine ran it: one that still runs would apply its change after this",
                self.latest.number,
                self.latest.status()
            );
            draft.findings.push(Finding::confirm(Code::ReleaseState, message));
        }
        if !self.latest.stands_for(base) {
            self.handle.helm(&self.request.target).await?;
            draft.summary = format!(
                "Roll the release back to revision {base} behind the gates, its configuration first. Then take the new pods back, and restore the settings."
            );
            draft.headline = self.base().map(|base| format!("{} → {}", self.latest.chart(), base.chart()));
            draft.calls =
                vec![format!("close the gate of each workload, then run `helm rollback` to revision {base}")];
            let message =
                "the rollback runs that revision's rollback hooks, and undoes nothing that a hook has done";
            draft.findings.push(Finding::note(Code::NotGated, message));
            let manifest = |revision: &StoredRevision| revision.manifest().map_err(Error::Invalid);
            let (current, next) = (manifest(&self.latest)?, manifest(self.base().unwrap_or(&self.latest))?);
            let changes = Changes::between(
                &current,
                &next,
                &Secrets::default().and_those_in(&current).and_those_in(&next),
            );
            draft.findings.extend(upgrade_plan::not_gated(&changes, &[], &self.members, &next));
        }
        Ok(draft)
    }

    async fn obstacles(&self, writer: &Writer, user: &str) -> Result<Vec<Finding>, Error> {
        let (target, holder) = (self.request.target.clone(), writer.holder(user));
        let update = Permission::to("update", Resource::SECRETS, &target.key.namespace);
        let driver = self.handle.query(move |reader| Driver::wait_for(reader, &target)).await?;
        let driving = driver.filter(|driver| driver.holder != holder).map(|Driver { user, .. }| {
            Finding::block(Code::AnotherDriver, format!("{user} is driving this release; `hold` stops them, and a dead driver's lease lapses within 20s"))
        });
        let runs_helm = matches!(self.request.intent.verb(), Verb::Start | Verb::Abort);
        let is_denied = runs_helm && !writer.may(&update).await.map_err(Error::Failed)?;
        let denied = is_denied.then(|| {
            Finding::block(
                Code::MissingRight,
                format!("{user} may not {update}; docs/rbac/helm.yaml has a role that may"),
            )
        });
        Ok(driving.into_iter().chain(denied).collect())
    }
}
