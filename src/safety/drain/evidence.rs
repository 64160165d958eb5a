//! The lists that a preview needs and may not read. Each is asked about only for the pods that it bears on.
//! Pods, budgets and Services have findings of their own.

use super::{DrainAction, DrainSnapshot};
use crate::{
    model::{Listing, Pod, Stored, text, unreadable},
    rollout::{Code, Finding},
};

impl DrainSnapshot<'_> {
    pub(super) fn missing_evidence(&self, nodes: &[&str]) -> Vec<Finding> {
        let evicted = nodes.iter().flat_map(|node| self.pods_on(node, DrainAction::Evicted));
        let evicted: Vec<&Pod> = evicted.filter(|pod| !pod.is_finished()).map(AsRef::as_ref).collect();

        let has_claims = |pod: &Pod| !pod.claims.is_empty();
        let is_replaced = |pod: &Pod| pod.meta.controller.is_some();
        let is_in_group = |pod: &Pod| self.is_group_unknown(pod);
        let could_borrow = |pod: &Pod| self.could_borrow(pod);
        let is_of_job = |pod: &Pod| pod.is_owned_by_kind("Job");
        let selects_namespaces = |pod: &Pod| {
            pod.placement.peers.terms().flat_map(|term| &term.namespace_selector).any(|it| !it.0.is_empty())
        };
        let local_volume = "whether a volume ties it to its node, or is lost with that";
        let extra_replica = "whether one more replica would let it go";
        let findings = [
            ask(&self.claims, "PersistentVolumeClaims", &evicted, has_claims, local_volume),
            ask(&self.volumes, "PersistentVolumes", &evicted, has_claims, local_volume),
            ask(&self.nodes, "Nodes", &evicted, is_replaced, "whether it fits anywhere else"),
            ask(
                &self.groups,
                "LeaderWorkerSets",
                &evicted,
                is_in_group,
                "whether its group restarts with it",
            ),
            ask(&self.jobs, "Jobs", &evicted, is_of_job, "whether its Job would run it again"),
            ask(&self.namespaces, "Namespaces", &evicted, selects_namespaces, "what its pod affinity allows"),
            ask(&self.deployments, "Deployments", &evicted, could_borrow, extra_replica),
            ask(&self.autoscalers, "HorizontalPodAutoscalers", &evicted, could_borrow, extra_replica),
        ];
        findings.into_iter().flatten().collect()
    }
}

fn ask<T: Stored>(
    listing: &Listing<T>,
    kinds: &str,
    evicted: &[&Pod],
    bears_on: impl Fn(&Pod) -> bool,
    question: &str,
) -> Option<Finding> {
    let cause = unreadable(listing)?;
    let pods: Vec<_> = evicted.iter().filter(|pod| bears_on(pod)).map(|pod| &pod.meta.key).collect();
    let subject = match pods.len() {
        0 => return None,
        1 => "pod",
        _ => "each of the pods",
    };
    let message = format!(
        "{kinds} cannot be read ({cause}), so rollgate cannot tell of {subject} {} {question}",
        text::names(pods)
    );
    Some(Finding::confirm(Code::EvidenceMissing, message))
}
