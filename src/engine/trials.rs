//! Whether a target has a change already, where only the server or Helm can tell.

use super::{Error, Handle, release::workloads_in};
use crate::{
    cluster::Call,
    helm::{History, Manifest, Secrets},
    kinds::{
        self, Change,
        release::{ChartTrial, HelmArguments, RevisionStatus},
    },
    model::{ClusterRef, Name},
    plan,
    rollout::{Member, Target, images_in},
    write::WriteError,
};

impl Handle {
    /// Whether this change, with its patch file, would leave the workload as it is. It asks by a dry run.
    pub async fn has_patch(&self, target: &Target, change: &Change) -> Result<bool, Error> {
        let (kind, opened, change) = (kinds::of(target), target.clone(), change.clone());
        let rollout = self.query(move |reader| kind.open(reader, &opened)).await?;
        let rollout = rollout.map_err(|cause| Error::Invalid(cause.to_string()))?;
        let layout = kind.layout(&rollout);
        let draft = plan::draft_patch(&rollout, layout, change.patch.as_ref().unwrap_or_default())
            .map_err(Error::Invalid)?;
        let patched = self.writer()?.try_draft(&draft).await.map_err(|refusal| match refusal {
            WriteError::Final(cause) => {
                Error::Invalid(format!("the server cannot apply the patch file: {cause}"))
            }
            other => Error::Failed(other.to_string()),
        })?;
        let compared = self.query(move |reader| {
            let mut after = patched.editable();
            kind.edit(reader, &rollout, &change, &mut after)?;
            Ok(plan::change_between(&rollout.subject.editable(), &after, layout).is_empty())
        });
        compared.await?.map_err(Error::Invalid)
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
