//! A Helm release as a target. Its work is a sequence of its workloads' ordinary operations, with Helm run
//! between them, so each pod is replaced under the same checks as ever.

mod canaries;
mod helm_runs;
mod lookout;
mod pointer;
mod proposing;
mod running;
mod steps;
mod upgrade_plan;

pub use pointer::{point_to_release, refuse_lone_abort};
pub use proposing::{propose, workloads_in};
pub use running::{Turns, begin};

use super::{Error, Handle};
use crate::{
    helm::Helm,
    kinds::{Unavailable, release},
    rollout::{Rollout, Target},
};

impl Handle {
    async fn members(&self, release: &Target, named: &[Target]) -> Result<Vec<Rollout>, Error> {
        let (release, named) = (release.clone(), named.to_vec());
        let members =
            self.query(move |reader| release::members_at_a_glance(reader, &release, &named)).await?;
        members
            .map_err(|cause: Unavailable| Error::Refused(format!("{cause}; docs/rbac has a role that may")))
    }

    pub(super) async fn helm(&self, release: &Target) -> Result<Helm, Error> {
        let access =
            self.clusters.access().ok_or(Error::Invalid("Helm cannot reach the demo's cluster".into()))?;
        Helm::find(access, &release.key).await.map_err(Error::Invalid)
    }
}
