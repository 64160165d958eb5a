//! What emptying nodes costs besides budget and traffic: data, work, and pods that do not come back.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{DrainAction, DrainSnapshot, Grouping, rehearsal::Setbacks};
use crate::{
    model::{DynamicObject, Key, Name, Operator, Placement, Pod, Requirement, Selector, Uid, text},
    rollout::{
        Code, Finding,
        Severity::{self, Confirm, Note},
    },
};

pub fn is_virtual_machine(pod: &Pod) -> bool {
    pod.meta.labels.get("kubevirt.io") == Some("virt-launcher")
}

/// A virtual machine's emptyDirs hold nothing that its migration does not carry.
pub fn loses_data(pod: &Pod) -> bool {
    pod.has_empty_dir && !is_virtual_machine(pod)
}

fn is_local(volume: &DynamicObject) -> bool {
    !volume.at("/spec/local").is_null() || !volume.at("/spec/hostPath").is_null()
}

/// A CSI driver for local disks, such as TopoLVM, shows only in the volume's affinity for one node.
fn is_on_node_of(pod: &Pod, volume: &DynamicObject) -> bool {
    let terms = Placement::terms_from(volume.at("/spec/nodeAffinity/required"));
    let names_node = |it: &Requirement| it.operator == Operator::In && it.values == pod.node.as_slice();
    is_local(volume) || !terms.is_empty() && terms.iter().all(|(labels, _)| labels.0.iter().any(names_node))
}

/// Whether a new node that is like the old one in all but its name would not take the pod.
pub(super) fn is_tied_to_node(snapshot: &DrainSnapshot, pod: &Pod) -> bool {
    let names_host = |selector: &Selector| {
        selector.0.iter().any(|it| it.key == "kubernetes.io/hostname" && !it.admits(Some("")))
    };
    let terms = &pod.placement.terms;
    pod.pinned_to.is_some()
        || names_host(&pod.placement.selector)
        || !terms.is_empty() && terms.iter().all(|(labels, _)| names_host(labels))
        || snapshot.volumes_of(pod).any(|volume| is_on_node_of(pod, volume))
}

/// What the batches so far have shown.
pub(super) struct Hazards<'a> {
    /// Under what is to be said of them, as the rest of a sentence.
    pods: BTreeMap<(Code, Severity, String), Vec<&'a Arc<Pod>>>,
    /// How many pods each Job has lost.
    failures: HashMap<&'a Uid, usize>,
    /// Whether a drained node never comes back.
    destroys_nodes: bool,
}

impl<'a> Hazards<'a> {
    pub fn new(destroys_nodes: bool) -> Self {
        Self { pods: BTreeMap::new(), failures: HashMap::new(), destroys_nodes }
    }

    fn add(&mut self, code: Code, severity: Severity, pod: &'a Arc<Pod>, what: impl Into<String>) {
        self.pods.entry((code, severity, what.into())).or_default().push(pod);
    }

    /// Counts the pod against its Job, and returns how many went before it.
    fn count_failure(&mut self, pod: &'a Pod) -> usize {
        let job = pod.meta.controller.as_ref().filter(|owner| owner.kind == "Job" && !pod.meta.is_deleting());
        job.map_or(0, |job| *self.failures.entry(&job.uid).and_modify(|count| *count += 1).or_default())
    }
}

impl<'a> DrainSnapshot<'a> {
    /// Adds those of one batch.
    pub(super) fn note_hazards(
        &self,
        found: &mut Hazards<'a>,
        nodes: &[&str],
        disrupted_pods: &[&'a Arc<Pod>],
        setbacks: &Setbacks<'a>,
    ) {
        let pods = nodes.iter().flat_map(|node| self.pods.on_node(node)).filter(|pod| !pod.is_finished());
        for pod in pods {
            match (self.action)(pod) {
                DrainAction::Evicted => self.note_evicted(found, pod),
                DrainAction::Skipped => {
                    let what = "is skipped by the drain and dies with the node, whatever its PDB says";
                    found.add(Code::DrainSkipped, Confirm, pod, what);
                }
                DrainAction::Awaited => found.add(
                    Code::DrainSkipped,
                    Note,
                    pod,
                    "is not evicted: the drain waits for it to complete",
                ),
                DrainAction::Stays => {}
            }
        }
        for (pod, obstacle) in &setbacks.stranded {
            let what = format!(
                "fits on no other node {obstacle}, and would stay Pending. Add or uncordon a node that it fits on, or make room on one"
            );
            found.add(Code::NowhereToGo, Confirm, pod, what);
        }
        for pod in &setbacks.preempted {
            found.add(
                Code::Preempts,
                Note,
                pod,
                "would be preempted to make room for a pod of higher priority",
            );
        }
        let vacated: HashSet<_> = nodes.iter().copied().collect();
        for pod in
            disrupted_pods.iter().filter(|pod| !pod.node.as_deref().is_some_and(|it| vacated.contains(it)))
        {
            found.add(
                Code::GroupRestart,
                Note,
                pod,
                "is on another node, and restarts with its LeaderWorkerSet group",
            );
        }
    }

    fn note_evicted(&self, found: &mut Hazards<'a>, pod: &'a Arc<Pod>) {
        let is_replaced = pod.meta.controller.is_some();
        if !is_replaced {
            found.add(Code::UnmanagedPod, Confirm, pod, "has no controller, so nothing will recreate it");
        }
        if loses_data(pod) {
            found.add(Code::EmptyDir, Confirm, pod, "keeps data in an emptyDir, which is lost");
        }
        if found.destroys_nodes && self.volumes_of(pod).any(|volume| is_on_node_of(pod, volume)) {
            found.add(
                Code::LocalVolume,
                Confirm,
                pod,
                "has a volume on its node, which is destroyed with the machine",
            );
        } else if self.volumes_of(pod).any(|volume| is_local(volume)) {
            found.add(
                Code::LocalVolume,
                Confirm,
                pod,
                "has a volume on its node, and stays down until the node is back",
            );
        }
        if let Some(objection) =
            self.objection(pod, found.count_failure(pod)).filter(|_| !pod.meta.is_deleting())
        {
            found.add(
                Code::DoNotDisrupt,
                Confirm,
                pod,
                format!("{objection}. Let it finish, or ask its owner"),
            );
        }
        if is_replaced && pod.placement.tolerates_cordon() {
            let what = "tolerates the cordon, so its replacement may land on the same node";
            found.add(Code::ReturnsToNode, Note, pod, what);
        }
        if is_replaced && pod.placement.has_other_rules {
            let what = "has resource claims or a scheduler of its own, so rollgate cannot tell whether it fits elsewhere";
            found.add(Code::EvidenceMissing, Note, pod, what);
        }
        if is_virtual_machine(pod) {
            let what = "runs a virtual machine, which migrates if its eviction strategy says so and goes down if not";
            found.add(Code::VirtualMachine, Note, pod, what);
        }
    }

    pub(super) fn describe(&self, hazards: Hazards<'a>, grouping: Grouping) -> Vec<Finding> {
        let mut findings = Vec::new();
        for ((code, severity, what), mut pods) in hazards.pods {
            pods.sort_by_key(|pod| &pod.meta.key);
            pods.dedup_by_key(|pod| &pod.meta.key);
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for pod in pods {
                let subject = (grouping == Grouping::BySubject).then(|| self.subject_of(code, pod));
                groups.entry(subject).or_default().push(&pod.meta.key);
            }
            for (subject, pods) in groups {
                let lead = if pods.len() == 1 { "pod" } else { "each of the pods" };
                let finding = Finding::new(code, severity, format!("{lead} {} {what}", text::names(pods)));
                findings.push(subject.into_iter().fold(finding, |it, (kind, key)| it.about(&kind, &key)));
            }
        }
        findings
    }

    /// A pod's workload is what its owner can mend, but each objection is one pod's own.
    pub fn subject_of(&self, code: Code, pod: &Pod) -> (Name, Key) {
        let owner = pod.meta.controller.as_ref().filter(|_| code != Code::DoNotDisrupt && !pod.is_mirror());
        match (owner, self.deployment_of(pod)) {
            (Some(_), Some(deployment)) => ("Deployment".into(), deployment.meta.key.clone()),
            (Some(owner), None) => (owner.kind.clone(), Key::new(pod.meta.namespace(), &owner.name)),
            (None, _) => ("Pod".into(), pod.meta.key.clone()),
        }
    }
}
