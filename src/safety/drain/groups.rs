//! A LeaderWorkerSet restarts a whole group when it loses one pod, past any budget.

use std::sync::Arc;

use super::DrainSnapshot;
use crate::{
    model::{Pod, unreadable},
    safety::group_labels::{GROUP, SET, WORKER},
};

impl<'a> DrainSnapshot<'a> {
    /// Whether it takes a restart policy that cannot be read to say who falls with the pod. A leader takes all.
    pub(super) fn is_group_unknown(&self, pod: &Pod) -> bool {
        let labels = &pod.meta.labels;
        unreadable(&self.groups).is_some()
            && labels.has(SET)
            && labels.has(GROUP)
            && labels.get(WORKER) != Some("0")
    }

    /// The pod, and every pod that goes down when it does.
    pub fn pods_restarted_with(&self, pod: &'a Arc<Pod>) -> Vec<&'a Arc<Pod>> {
        let (namespace, labels) = (pod.meta.namespace(), &pod.meta.labels);
        let (Some(set), Some(group)) = (labels.get(SET), labels.get(GROUP)) else { return vec![pod] };
        let owner = self.groups.as_ref().ok().and_then(|sets| sets.get(namespace, set));
        let policy = owner.and_then(|set| set.text("/spec/leaderWorkerTemplate/restartPolicy"));
        if matches!(policy, Some("None" | "Default")) && labels.get(WORKER) != Some("0") {
            return vec![pod];
        }
        let same_group = |other: &&Arc<Pod>| {
            other.meta.labels.get(SET) == Some(set) && other.meta.labels.get(GROUP) == Some(group)
        };
        self.pods.in_namespace(namespace).filter(same_group).collect()
    }
}
