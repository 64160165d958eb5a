//! Whether an upgraded node, or a Machine's new Node, is healthy. Its Ready condition is not enough: it must
//! have gained no taint, and its DaemonSet and static pods must be ready on reports newer than the boot.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::SignedDuration;

use crate::{
    kinds::daemon_set,
    model::{
        Container, DynamicObject, Effect, Listing, Name, Node, Placement, Pod, Reader, Resource, Taint,
        WatchKey,
    },
    rollout::{Health, NodeBaseline, PodHealth, PodReport, Rollout, Unit, Wait, system_owner},
};

/// After a boot, pods crash once or twice while they wait for each other. A loop that goes on has failed.
const RESTARTS_OF_A_LOOP: u32 = 3;
/// How many old nodes are enough to tell what is usual.
const SAMPLE: usize = 20;
/// Kubernetes' own taints, and those that keep pods off a node until an agent is up, are never part of a node's baseline.
const TRANSIENT_TAINTS: [&str; 6] = [
    "node.kubernetes.io/",
    "uninitialized",
    "agent-not-ready",
    "karpenter.sh/unregistered",
    "startup-taint.",
    "not-ready",
];

/// How far a node has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeProgress {
    /// It has yet to be healthy for the first time, and its driver keeps the deadline.
    Arriving,
    Arrived,
    /// It was at the version before the start, so its troubles are no failure of the upgrade.
    Untouched,
}

/// Whether a node's pods have had to start again, and so must report again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Boot {
    New,
    Same,
}

pub struct NodeJudge<'a, 'store> {
    reader: &'a Reader<'store>,
    rollout: &'a Rollout,
    pods: Listing<'store, Pod>,
    /// `None` if they cannot be read.
    daemon_sets: Option<Vec<DaemonSet<'store>>>,
    /// What the old nodes have in common, if that is known.
    usual: Option<NodeBaseline>,
}

struct DaemonSet<'store> {
    owner: Name,
    placement: Placement,
    object: &'store DynamicObject,
}

type SystemPods<'store> = BTreeMap<Name, Option<&'store Arc<Pod>>>;

impl<'a, 'store> NodeJudge<'a, 'store> {
    pub fn read<'n>(
        reader: &'a Reader<'store>,
        rollout: &'a Rollout,
        old: impl Iterator<Item = &'n Arc<Node>>,
    ) -> Self {
        let listed =
            reader.list::<DynamicObject>(WatchKey::all(Resource::DAEMON_SETS).on(&rollout.side)).ok();
        let read = |object: &'store Arc<DynamicObject>| DaemonSet {
            owner: format!("DaemonSet {}", object.meta.key).into(),
            placement: daemon_set::placement(object.at("/spec/template/spec")),
            object,
        };
        let daemon_sets =
            listed.map(|all| all.iter().filter(|object| !object.meta.is_deleting()).map(read).collect());
        let pods = reader.list(WatchKey::all(Resource::PODS).on(&rollout.side));
        let judge = Self { reader, rollout, pods, daemon_sets, usual: None };
        let recorded = rollout.record.as_ref().and_then(|record| record.baseline.clone());
        Self { usual: recorded.or_else(|| judge.common_to(&old.collect::<Vec<_>>())), ..judge }
    }

    pub fn usual(self) -> Option<NodeBaseline> {
        self.usual
    }

    /// Any taint of these nodes, and the DaemonSets that are in trouble on most of them.
    fn common_to(&self, nodes: &[&Arc<Node>]) -> Option<NodeBaseline> {
        let sample: Vec<_> =
            nodes.iter().filter(|node| node.ready).take(SAMPLE).map(|node| self.baseline(node)).collect();
        let is_mostly_unready = |owner: &&Name| {
            let unready = sample.iter().filter(|node| node.unready.contains(*owner)).count();
            unready > sample.iter().filter(|node| node.ready.contains(*owner)).count()
        };
        let unready =
            sample.iter().flat_map(|node| &node.unready).filter(is_mostly_unready).cloned().collect();
        let taints = nodes.iter().flat_map(|node| lasting_taints(node)).collect();
        (!nodes.is_empty()).then(|| NodeBaseline { taints, unready, ..NodeBaseline::default() })
    }

    /// How the node stands now.
    pub fn baseline(&self, node: &Node) -> NodeBaseline {
        let mut baseline = NodeBaseline { taints: lasting_taints(node).collect(), ..NodeBaseline::default() };
        for (owner, pod) in self.system_pods(node, None) {
            baseline.reports.extend(pod.map(|pod| PodReport::of(pod)));
            // The control plane's quorum rests on its static pods, whatever state they were in.
            let is_vital = node.is_control_plane() && pod.is_some_and(|pod| pod.is_mirror());
            if is_vital || pod.is_some_and(|pod| pod.ready || pod.meta.is_deleting()) {
                baseline.ready.insert(owner);
            } else if pod.is_none_or(|pod| !self.is_starting(pod)) {
                baseline.unready.insert(owner);
            }
        }
        baseline
    }

    /// A pod that has only just been made is in no trouble.
    fn is_starting(&self, pod: &Pod) -> bool {
        let judged = PodHealth::of(pod, &[], self.reader.now, self.rollout.ready_within());
        (judged.health, judged.wait) == (Health::Starting, Wait::Routine)
    }

    /// Each DaemonSet and static pod that is there, belongs there or ran there before, with its best pod.
    fn system_pods(&self, node: &Node, before: Option<&NodeBaseline>) -> SystemPods<'store> {
        let wanted = self.daemon_sets.iter().flatten();
        let wanted =
            wanted.filter(|it| daemon_set::wants(&it.placement, it.object.at("/spec/template/spec"), node));
        // A node that has lost a label may no longer attract what it ran, so only a DaemonSet's deletion excuses it.
        let is_still_due = |owner: &&Name| {
            let exists = |all: &Vec<DaemonSet>| all.iter().any(|it| it.owner == **owner);
            !owner.starts_with("DaemonSet ") || self.daemon_sets.as_ref().is_none_or(exists)
        };
        let earlier = before.into_iter().flat_map(|before| &before.ready).filter(is_still_due);
        let mut found: SystemPods =
            wanted.map(|it| &it.owner).chain(earlier).map(|owner| (owner.clone(), None)).collect();
        for pod in self.pods.iter().flat_map(|pods| pods.hosted_by(node.meta.name())) {
            let Some(owner) = system_owner(pod) else { continue };
            // A static pod may run to its end, and a pod that is not wanted is on its way out.
            let is_over = pod.meta.is_deleting() || pod.is_finished();
            if is_over && !found.contains_key(&owner) {
                continue;
            }
            let rank = |pod: &Pod| (pod.is_serving(), !pod.meta.is_deleting(), pod.meta.created);
            let best = found.entry(owner).or_default();
            if best.is_none_or(|other| rank(pod) > rank(other)) {
                *best = Some(pod);
            }
        }
        found
    }

    /// Judges a unit whose Node is Ready. `own` is how that node, or the one that it replaces, stood before.
    pub fn judge(
        &self,
        unit: &mut Unit,
        node: &Node,
        own: Option<&NodeBaseline>,
        stage: NodeProgress,
        boot: Boot,
    ) {
        let before = own.or(self.usual.as_ref());
        let mut pods = if self.pods.is_ok() { self.system_pods(node, before) } else { SystemPods::new() };
        pods.retain(|owner, _| before.is_none_or(|before| !before.unready.contains(owner)));
        let present: Vec<_> = pods.values().flatten().copied().cloned().collect();
        let restarts = |pod: &Arc<Pod>| {
            self.restarts_since(pod, own).map(|restarts| restarts.saturating_sub(1)).collect::<Vec<_>>()
        };
        unit.restarts = present.iter().flat_map(restarts).fold(0, u32::saturating_add);
        unit.ready_reported =
            present.iter().map(|pod| Some(pod.unchanged_since())).fold(unit.ready_reported, Option::max);
        unit.system_pods = Some(present);
        if let Err(cause) = self.pods {
            unit.unreadable = Some(format!("the pods on its node cannot be read: {cause}"));
        } else if self.daemon_sets.is_none() && own.is_none() {
            unit.unreadable = Some("DaemonSets cannot be read, so a pod may be missing from its node".into());
        }

        let taint = gained_taint(node, before).map(|taint| PodHealth {
            health: Health::Unready,
            reason: Some(format!(
                "node {} has gained the taint {}:{}",
                node.meta.name(),
                taint.key,
                taint.effect
            )),
            wait: Wait::Lasting,
        });
        let troubles = pods.iter().filter_map(|(owner, pod)| self.trouble(owner, *pod, own, stage, boot));
        let worst = taint.into_iter().chain(troubles).min_by_key(|one| (one.health, Reverse(one.wait)));
        let worst = match stage {
            NodeProgress::Untouched => worst
                .filter(|worst| worst.health <= Health::Unready)
                .map(|worst| PodHealth { health: Health::Unready, wait: Wait::Lasting, ..worst }),
            NodeProgress::Arriving | NodeProgress::Arrived => worst,
        };
        if let Some(PodHealth { health, reason, wait }) = worst {
            let is_awaited =
                health > Health::Unready || health == Health::Unready && stage == NodeProgress::Arriving;
            unit.set_health(if is_awaited { Health::Starting } else { health }, reason.unwrap_or_default());
            unit.moving |= is_awaited;
            unit.wait = wait;
        }
    }

    fn trouble(
        &self,
        owner: &Name,
        pod: Option<&Arc<Pod>>,
        own: Option<&NodeBaseline>,
        stage: NodeProgress,
        boot: Boot,
    ) -> Option<PodHealth> {
        let awaited =
            |reason| PodHealth { health: Health::Starting, reason: Some(reason), wait: Wait::SystemPod };
        let Some(pod) = pod else { return Some(awaited(format!("{owner} has no pod there yet"))) };
        if pod.is_serving() {
            let is_stale =
                boot == Boot::New && own.is_some_and(|own| own.reports.contains(&PodReport::of(pod)));
            return is_stale
                .then(|| awaited(format!("pod {} has not reported since the boot", pod.meta.name())));
        }
        let patience =
            if stage == NodeProgress::Arriving { SignedDuration::MAX } else { self.rollout.ready_within() };
        let judged = PodHealth::read(self.reader, &self.rollout.side, pod, patience);
        let is_looping = self.restarts_since(pod, own).any(|restarts| restarts >= RESTARTS_OF_A_LOOP);
        let has_crashed =
            pod.containers.iter().filter_map(Container::latest_termination).any(|end| !end.is_lost());
        Some(match judged.health {
            Health::Failing if stage == NodeProgress::Arriving && has_crashed && !is_looping => {
                PodHealth { health: Health::Unready, wait: Wait::Stated, ..judged }
            }
            Health::Failing | Health::Unready => PodHealth { wait: Wait::Stated, ..judged },
            _ => PodHealth { health: Health::Starting, wait: Wait::SystemPod, ..judged },
        })
    }

    /// For each container. Those of a pod that is older than the rollout, and has no report, are not its doing.
    fn restarts_since<'p>(
        &self,
        pod: &'p Pod,
        own: Option<&'p NodeBaseline>,
    ) -> impl Iterator<Item = u32> + use<'p> {
        let report = own.and_then(|own| own.reports.iter().find(|report| report.uid == pod.meta.uid));
        let began = self.rollout.record.as_ref().map(|record| record.started_at.as_second());
        let counts = own.is_some() || Some(pod.meta.created.as_second()) >= began;
        let earlier =
            move |at: usize| report.and_then(|report| report.restarts.get(at)).copied().unwrap_or(0);
        let containers = pod.containers.iter().enumerate().filter(move |_| counts);
        containers.map(move |(at, container)| container.restarts.saturating_sub(earlier(at)))
    }
}

fn is_passing(taint: &Taint) -> bool {
    TRANSIENT_TAINTS.iter().any(|part| taint.key.contains(part))
}

fn lasting_taints(node: &Node) -> impl Iterator<Item = Name> {
    // A pressure that the node had before is its own trouble.
    let is_its_own = |taint: &&Taint| !is_passing(taint) || taint.key.ends_with("-pressure");
    node.taints.iter().filter(is_its_own).map(|taint| taint.key.clone()).collect::<BTreeSet<_>>().into_iter()
}

/// With nothing to compare the node with, only a taint that no node keeps counts.
fn gained_taint<'n>(node: &'n Node, before: Option<&NodeBaseline>) -> Option<&'n Taint> {
    let repels = |taint: &&Taint| taint.effect != Effect::PreferNoSchedule && taint.key != Taint::CORDON;
    let is_gained =
        |taint: &&Taint| before.map_or(is_passing(taint), |before| !before.taints.contains(&taint.key));
    node.taints.iter().filter(repels).filter(|_| !node.is_leaving()).find(is_gained)
}
