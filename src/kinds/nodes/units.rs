//! A pool's nodes, and how far each has come.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    LAYOUT,
    cordon::{self, NodeRecord, NodeStep},
    handover, record,
};
use crate::{
    kinds::{
        Unavailable,
        shared::{
            departures,
            hosts::{self, NodeJudge, NodePods, every_budget},
            workload,
        },
    },
    model::{Event, Node, Reader, Resource, Uid, WatchKey, text, version::version_numbers},
    rollout::{
        Driver, Health, NodePool, NodeSoftware, Record, Revision, RevisionState, Rollout, Subject, Target,
        Unit, Upgrading, fingerprint,
    },
    safety::DrainAction,
};

/// A command may restart the kubelet and reboot only a moment after it has ended.
const TIME_TO_REBOOT: SignedDuration = SignedDuration::from_secs(10);

/// The overview passes no `node_pods`, and so costs no list of pods until an upgrade is under way.
pub fn read(
    reader: &Reader,
    target: &Target,
    mut node_pods: Option<NodePods>,
) -> Result<Rollout, Unavailable> {
    let selector = &target.key.name;
    let nodes = reader.list::<Node>(WatchKey::all(Resource::NODES).labelled(selector))?;
    let uid = record::identity(selector);
    let stored = record::newest(&nodes, &uid);
    let parsed = stored.and_then(|text| Record::parse(text).ok());
    if nodes.iter().next().is_none() {
        return Err(Unavailable::NotFound(format!(
            "no node matches the selector {selector:?}; `rollgate nodes` shows them all"
        )));
    }
    let software =
        parsed.as_ref().and_then(|record| Some(record.pool.as_ref()?.target.clone())).unwrap_or_default();
    let version = parsed.as_ref().map(|_| software.to_string().into());
    let subject = Subject::Pool(NodePool { version, overlap: record::overlap(&nodes, &uid) });
    let fingerprint = fingerprint(&LAYOUT.template(&subject.editable()));
    let mut rollout = Rollout::new(target, Resource::NODES, subject, uid, fingerprint);
    rollout.adopt(stored);
    rollout.driver = Driver::read(reader, target);

    let latest = nodes.iter().max_by_key(|node| (version_numbers(&node.kubelet_version), node.meta.created));
    let judge = parsed.as_ref().map(|_| {
        NodeJudge::read(reader, &rollout, nodes.iter().filter(|node| NodeRecord::of(node).is_none()))
    });
    let pool =
        Pool { record: parsed.as_ref(), target: software, latest, judge, now: reader.now, rollout: &rollout };
    let mut units: Vec<_> = nodes.iter().map(|node| pool.unit(node, node_pods.as_mut())).collect();
    let entries: Vec<_> = pool.upgrading().cloned().collect();
    let successions = handover::successions(&units, &entries);
    units.iter_mut().for_each(|unit| pool.judge_upgraded(unit, &successions));
    let awaited = successions
        .iter()
        .filter(|(entry, successor)| successor.is_none() && handover::is_gone(&units, entry));
    for (entry, _) in awaited.collect::<Vec<_>>() {
        let mut unit = Unit::missing(entry.node.clone(), None);
        unit.reason = Some("gone; waiting for it to come back, or for a new node in the pool".into());
        units.push(unit);
    }
    let revisions = pool.revisions(&units);
    rollout.revisions = revisions;
    let has_pods = node_pods.is_some();
    rollout.basis = node_pods.as_ref().map(|node_pods| node_pods.basis).unwrap_or_default();
    rollout.budgets = node_pods
        .map_or_else(|| every_budget(reader, &rollout.side), |node_pods| node_pods.into_budgets(&units));
    rollout.total = units.len();
    rollout.units = units;
    if has_pods {
        let events = reader.peek::<Event>(WatchKey::within(Resource::EVENTS, "default")).unwrap_or_default();
        rollout.events =
            workload::latest(events.iter().filter(|event| {
                event.involved_kind == "Node" && nodes.get("", &event.involved_name).is_some()
            }));
    }
    departures::forget_canaries(reader, &mut rollout);
    Ok(rollout.with_evidence(reader).conclude(reader.now))
}

struct Pool<'a, 'store> {
    record: Option<&'a Record>,
    target: NodeSoftware,
    /// With no upgrade under way, the node that the others are measured against.
    latest: Option<&'a Arc<Node>>,
    judge: Option<NodeJudge<'a, 'store>>,
    rollout: &'a Rollout,
    now: Timestamp,
}

impl Pool<'_, '_> {
    fn upgrading(&self) -> impl Iterator<Item = &Upgrading> {
        self.record.and_then(|record| record.pool.as_ref()).into_iter().flat_map(|pool| &pool.upgrading)
    }

    fn joined_since_start(&self, node: &Node) -> bool {
        self.record.is_some_and(|record| node.meta.created > record.started_at)
    }

    fn has_just_joined(&self, node: &Node) -> bool {
        let is_young = self.now.duration_since(node.meta.created) <= self.rollout.ready_within();
        is_young && self.joined_since_start(node)
    }

    /// A new node that is Ready is healthy only if what runs on it is.
    fn judge_upgraded(&self, unit: &mut Unit, successions: &[(&Upgrading, Option<Uid>)]) {
        let node = unit.node.clone().filter(|_| unit.is_new() && unit.is_ready());
        let (Some(judge), Some(node)) = (&self.judge, node) else { return };
        let mark = NodeRecord::of(&node).filter(|mark| mark.stage != NodeStep::Cordoned);
        let succeeded = successions.iter().find(|(_, successor)| successor.as_ref() == Some(&node.meta.uid));
        let entry = succeeded
            .map(|(entry, _)| *entry)
            .or_else(|| self.upgrading().find(|entry| entry.node == unit.name));
        let own = mark
            .as_ref()
            .map_or(entry.and_then(|entry| entry.baseline.as_ref()), |mark| mark.baseline.as_ref());
        let is_arriving = unit.moving
            || mark.is_none() && (entry.is_some() || self.has_just_joined(&node) && !self.was_healthy(unit));
        let is_untouched = mark.is_none() && !self.joined_since_start(&node) && !self.was_healthy(unit);
        let stage = match (is_arriving, is_untouched) {
            (true, _) => hosts::NodeProgress::Arriving,
            (false, true) => hosts::NodeProgress::Untouched,
            (false, false) => hosts::NodeProgress::Arrived,
        };
        let is_same_boot = mark.as_ref().is_some_and(|mark| mark.boot_id == node.boot_id);
        judge.judge(unit, &node, own, stage, if is_same_boot { hosts::Boot::Same } else { hosts::Boot::New });
        // A surged node has shown nothing until the old one's pods have moved.
        if let Some(entry) = entry.filter(|entry| entry.surged) {
            unit.ready_reported = entry.drained_at.and(unit.ready_reported.max(entry.drained_at));
        }
    }

    fn was_healthy(&self, unit: &Unit) -> bool {
        self.record.iter().flat_map(|record| &record.canaries).any(|canary| canary.id == unit.id)
    }

    fn is_latest(&self, node: &Node) -> bool {
        self.latest.is_some_and(|latest| latest.kubelet_version == node.kubelet_version)
    }

    /// With no upgrade under way, a unit depends only on its Node, its pods and the latest version.
    fn unchanged_unit(&self, node: &Arc<Node>, node_pods: &mut NodePods) -> Option<Unit> {
        let holds = |unit: &Unit| {
            let is_same_node = unit.node.as_ref().is_some_and(|before| Arc::ptr_eq(before, node));
            self.record.is_none() && is_same_node && unit.is_ready() && unit.is_new() == self.is_latest(node)
        };
        node_pods.take_unit_if(node.meta.name(), holds)
    }

    fn unit(&self, node: &Arc<Node>, mut node_pods: Option<&mut NodePods>) -> Unit {
        if let Some(unit) = node_pods.as_mut().and_then(|node_pods| self.unchanged_unit(node, node_pods)) {
            return unit;
        }
        let mut unit = Unit {
            created: Some(node.meta.created),
            system_pods: Some(Vec::new()),
            ..Unit::named(node.meta.name().clone())
        };
        unit.place(node.meta.name(), Some(node));
        unit.cells = vec![node.os_image.clone(), cordon::cordoned_by(node).unwrap_or("-".into())];
        node_pods.into_iter().for_each(|node_pods| node_pods.attach(&mut unit));
        let mark =
            self.record.and_then(|_| NodeRecord::of(node)).filter(|mark| mark.stage != NodeStep::Cordoned);
        let entry = self.upgrading().find(|entry| entry.node == unit.name);
        let recreated = entry.is_some_and(|entry| entry.uid != node.meta.uid);
        let at_version = self.target.runs_on(node);
        // The old Node saying Ready proves nothing: it takes a new identity, or a kubelet that has changed.
        let is_new = match (&mark, self.record) {
            (Some(mark), _) if mark.stage == NodeStep::Upgraded => at_version,
            (Some(mark), _) if mark.stage != NodeStep::Upgrading || mark.surged => false,
            (Some(mark), _) => at_version && (mark.boot_id != node.boot_id || self.has_stayed_up(mark)),
            (None, Some(_)) => {
                at_version && (!self.target.is_any() || recreated || self.joined_since_start(node))
            }
            (None, None) => self.is_latest(node),
        };
        unit.generation = if is_new { RevisionState::New } else { RevisionState::Old };
        unit.revision = match self.record {
            Some(_) if is_new => self.target.to_string().into(),
            _ if self.target.is_any() => node.kubelet_version.clone(),
            _ => self.target.found_on(node).to_string().into(),
        };
        // Each try has an identity of its own, and so has a node that is upgraded with no reboot.
        let attempt = mark.as_ref().and_then(|mark| if is_new { mark.in_place_at } else { Some(mark.since) });
        let attempt = attempt.map(|since| format!("/{since}")).unwrap_or_default();
        unit.id = format!("{}/{}{attempt}", node.meta.uid, node.boot_id).as_str().into();
        let arriving = mark.is_none() && (recreated || is_new && self.has_just_joined(node));
        self.judge(&mut unit, node, mark.as_ref(), arriving);
        unit
    }

    fn has_stayed_up(&self, mark: &NodeRecord) -> bool {
        let enough = TIME_TO_REBOOT.min(self.rollout.ready_within() / 3);
        mark.in_place_at.is_some_and(|since| self.now.duration_since(since) >= enough)
    }

    fn awaited_proof(&self, node: &Node, mark: Option<&NodeRecord>) -> String {
        match mark {
            Some(mark) if mark.surged => "its Node to be removed".into(),
            _ if !self.target.runs_on(node) => {
                format!("{} (it is at {})", self.target, self.target.found_on(node))
            }
            Some(mark) if mark.in_place_at.is_some() => {
                "a moment, in case a reboot follows the new kubelet".into()
            }
            Some(mark) if self.target.kubelet.is_some() && !mark.needs_boot => {
                "a driver to see its command through; its kubelet is at the version".into()
            }
            _ => "a new boot ID or a new Node".into(),
        }
    }

    fn judge(&self, unit: &mut Unit, node: &Node, mark: Option<&NodeRecord>, arriving: bool) {
        let stage = mark.map(|mark| mark.stage);
        unit.moving = stage.is_some_and(NodeStep::is_in_flight);
        if stage == Some(NodeStep::Surging) {
            let wanted = if self.target.is_any() { String::new() } else { format!(" at {}", self.target) };
            return unit.set_health(
                Health::Terminating,
                format!("to be drained once the pool has a healthy new node{wanted}"),
            );
        }
        if unit.moving && !unit.is_new() && !node.cordoned {
            return unit.set_health(Health::Failing, "someone lifted its cordon before it was upgraded");
        }
        if stage == Some(NodeStep::Draining) {
            let left = unit.pods.iter().filter(|pod| DrainAction::usual(pod) == DrainAction::Evicted).count();
            return unit
                .set_health(Health::Terminating, format!("draining, {} left", text::count(left, "pod")));
        }
        if unit.moving || arriving {
            let wait = (!unit.is_new())
                .then(|| format!("drained; waiting for {}", self.awaited_proof(node, mark)))
                .or_else(|| node.outage());
            if let Some(wait) = wait {
                unit.moving = true;
                return unit.set_health(Health::Starting, wait);
            }
        }
        match node.outage() {
            Some(outage) => unit.mark_down(outage),
            None => {
                unit.health = Health::Ready;
                unit.ready_since = node.ready_changed.or(unit.created);
                unit.ready_reported = mark.map(|mark| mark.since).max(unit.created);
            }
        }
    }

    fn revisions(&self, units: &[Unit]) -> Vec<Revision> {
        let named = self.target.to_string();
        let target = match self.record {
            Some(_) => named.as_str(),
            None => self.latest.map_or("", |node| node.kubelet_version.as_str()),
        };
        let mut ids: Vec<_> = units
            .iter()
            .map(|unit| unit.revision.as_str())
            .filter(|id| !id.is_empty())
            .chain([target])
            .collect();
        ids.sort_unstable();
        ids.dedup();
        ids.sort_by_key(|id| (*id == target, version_numbers(id)));
        let revision = |(number, id): (i64, &str)| Revision {
            is_target: id == target,
            ..Revision::of(id, number, &json!({"version": id}))
        };
        (1..).zip(ids).map(revision).collect()
    }
}
