//! Whether a target has a change already, where only the server or Helm can tell.

use serde_json::Value;

use super::{Error, Handle, release::workloads_in};
use crate::{
    cluster::Call,
    helm::{History, Manifest, Secrets},
    kinds::{
        self, Change,
        release::{ChartTrial, HelmArguments, RevisionStatus},
    },
    model::{ClusterRef, Name},
    plan::{self, DryRunPatch},
    rollout::{Member, Target, images_in},
    write::WriteError,
};

impl Handle {
    /// Whether this change would leave the workload as it is, once the server and its webhooks have had their say.
    pub async fn has_change(&self, target: &Target, change: &Change) -> Result<bool, Error> {
        let (kind, opened, change) = (kinds::of(target), target.clone(), change.clone());
        let rollout = self.query(move |reader| kind.open(reader, &opened)).await?;
        let rollout = rollout.map_err(|cause| Error::Invalid(cause.to_string()))?;
        let (layout, before) = (kind.layout(&rollout), rollout.subject.editable());
        let draft = |patch: &Value| plan::draft_patch(&rollout, layout, patch).map_err(Error::Invalid);
        let patched = match &change.patch {
            Some(patch) => self.try_patch(&draft(patch)?).await?,
            None => before.clone(),
        };
        let (has_images, subject) = (!change.images.is_empty(), rollout.clone());
        let edited = self.query(move |reader| {
            let mut after = patched.clone();
            kind.edit(reader, &subject, &change, &mut after).map(|()| after)
        });
        let after = edited.await?.map_err(Error::Invalid)?;
        let is_same = |after: &Value| plan::change_between(&before, after, layout).is_empty();
        if is_same(&after) || !has_images {
            return Ok(is_same(&after));
        }
        let whole = DryRunPatch { content_type: "application/merge-patch+json", ..draft(&after)? };
        Ok(is_same(&self.try_patch(&whole).await?))
    }

    async fn try_patch(&self, draft: &DryRunPatch) -> Result<Value, Error> {
        match self.writer()?.try_draft(draft).await {
            Ok(patched) => Ok(patched.editable()),
            Err(WriteError::Final(cause)) => {
                Err(Error::Invalid(format!("the server cannot apply the change: {cause}")))
            }
            Err(other) => Err(Error::Failed(other.to_string())),
        }
    }

    /// Renders the chart, unless Helm has not run since the `earlier` trial.
    pub async fn try_chart(
        &self,
        target: &Target,
        chart: &HelmArguments,
        earlier: Option<ChartTrial>,
    ) -> Result<ChartTrial, Error> {
        let reply = self.clusters.send(&ClusterRef::Current, Call::get(History::path(&target.key))).await;
        let history = reply
            .map_err(|error| error.to_string())
            .and_then(|reply| History::in_reply(&reply))
            .map_err(Error::Failed)?;
        let latest = history.0.last().ok_or_else(|| {
            Error::Invalid(format!(
                "there is no Helm release {} in namespace {}; `helm list -A` shows those that there are",
                target.key.name, target.key.namespace
            ))
        })?;
        let status = match () {
            () if latest.is_deployed() => RevisionStatus::Deployed,
            () if latest.is_pending() => RevisionStatus::Pending,
            () => RevisionStatus::Failed,
        };
        if let Some(earlier) =
            earlier.filter(|earlier| (earlier.revision, earlier.status) == (latest.number, status))
        {
            return Ok(earlier);
        }
        let stored = latest.manifest().map_err(Error::Invalid)?;
        let mut trial = ChartTrial {
            revision: latest.number,
            status,
            chart: latest.chart(),
            inputs: Name::default(),
            has_chart: false,
            workloads: workloads(&stored),
        };
        // Helm renders nothing while an upgrade is pending.
        if status != RevisionStatus::Pending {
            let secrets = Secrets::default().and_those_in(&stored).and_those_given(chart);
            let helm = self.helm(target).await.map_err(|error| Error::Failed(error.to_string()))?;
            let rendered =
                helm.render(chart).await.map_err(|complaint| Error::Invalid(complaint.without(&secrets)))?;
            trial.has_chart =
                rendered.inputs == latest.inputs(chart) && workloads(&rendered.manifest) == trial.workloads;
            trial.inputs = rendered.inputs;
        }
        Ok(trial)
    }
}

fn workloads(manifest: &Manifest) -> Vec<(Target, Vec<Name>)> {
    let images = |target: &Target| manifest.get(&Member::of(target)).map(images_in).unwrap_or_default();
    workloads_in(manifest).into_iter().map(|target| (target.clone(), images(&target))).collect()
}
