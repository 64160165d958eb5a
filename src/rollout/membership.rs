//! A workload's part in the upgrade of its Helm release.

use serde::{Deserialize, Serialize};

use super::{Record, Rollout, Stage, Target};
use crate::model::{DynamicObject, Key, Name};

/// The kinds of workload that a release gates, in the order that they go in unless another is given.
pub const MEMBER_KINDS: [&str; 4] = ["DaemonSet", "StatefulSet", "Deployment", "LeaderWorkerSet"];

/// It is in the record of each workload, so that any of them is enough to finish or abort the whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    pub namespace: Name,
    pub name: Name,
    /// The revision from before the first try, which `abort` returns to.
    pub base: u32,
    pub order: Vec<Member>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub aborting: bool,
    /// That there was a `--restart`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restart: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
}

/// The release that a workload belongs to, and how early its turn comes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub release: Key,
    pub turn: usize,
}

impl Member {
    pub fn of(target: &Target) -> Self {
        let Key { namespace, name } = target.key.clone();
        Self { kind: target.kind.name.into(), namespace, name }
    }
}

impl Place {
    /// A controller may copy Helm's annotations to what it makes, and that is no part of the release.
    pub fn of(target: &Target, object: &DynamicObject, record: Option<&Record>) -> Option<Self> {
        let usual = MEMBER_KINDS.iter().position(|kind| *kind == target.kind.name)?;
        if let Some(Membership { namespace, name, order, .. }) =
            record.and_then(|record| record.release.as_ref())
        {
            let turn = order.iter().position(|member| *member == Member::of(target));
            return Some(Self {
                release: Key::new(namespace, name),
                turn: turn.unwrap_or(order.len() + usual),
            });
        }
        let annotations = &object.meta.annotations;
        let name =
            annotations.get("meta.helm.sh/release-name").filter(|_| object.meta.controller.is_none())?;
        let namespace = annotations.get("meta.helm.sh/release-namespace").unwrap_or(&target.key.namespace);
        Some(Self { release: Key::new(namespace, name), turn: usize::MAX - MEMBER_KINDS.len() + usual })
    }
}

impl Rollout {
    pub fn membership(&self) -> Option<&Membership> {
        self.record.as_ref()?.release.as_ref()
    }

    pub fn awaits_restart(&self) -> bool {
        self.stage() == Some(Stage::Armed) && self.membership().is_some_and(|membership| membership.restart)
    }

    pub fn place(&self) -> Option<Place> {
        Place::of(&self.target, self.object()?, self.record.as_ref())
    }
}
