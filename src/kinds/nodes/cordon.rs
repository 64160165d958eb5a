//! Cordons, and the annotation that says who set one and how far the node has come.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{autoscalers, outdated};
use crate::{
    model::{Name, Node, Resource, Uid},
    rollout::{NodeBaseline, Settings},
    safety::field_owners::MANAGER,
    write::{GuardedPatch, Write},
};

const ANNOTATION: &str = "rollgate/node";
const VERSION: u32 = 1;
const UNSCHEDULABLE: &str = "/spec/unschedulable";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRecord {
    version: u32,
    uid: Uid,
    pub stage: NodeStep,
    pub by: String,
    pub since: Timestamp,
    /// Whether the cordon is this operation's own, and so its to lift.
    pub lifts: bool,
    /// The boot ID before the upgrade.
    pub boot_id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<Name>,
    /// Whether this stage's command has succeeded, so that a resumed upgrade does not run it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran: bool,
    /// How the node stood before the first try at its upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<NodeBaseline>,
    /// Whether a new node has joined in its place, so that it is done only once it is gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub surged: bool,
    /// Whether its kubelet's version proves nothing, since an earlier try has changed that already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_boot: bool,
    /// When its kubelet was seen at the version, with no reboot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "autoscalers::Borrowed::is_empty")]
    borrowed: autoscalers::Borrowed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeStep {
    /// By `drain`, or left by an upgrade that was given up.
    Cordoned,
    /// Not cordoned yet: its successor is to join first.
    Surging,
    Draining,
    Upgrading,
    Upgraded,
}

impl NodeStep {
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Surging | Self::Draining | Self::Upgrading)
    }
}

impl NodeRecord {
    pub fn of(node: &Node) -> Option<Self> {
        let mark: Self = serde_json::from_str(node.meta.annotations.get(ANNOTATION)?).ok()?;
        (mark.version == VERSION && mark.uid == node.meta.uid).then_some(mark)
    }

    pub fn at(self, stage: NodeStep, since: Timestamp) -> Self {
        Self { stage, since, ..self }
    }
}

/// A mark can outlive its cordon, and someone else may have cordoned the node since.
pub fn is_ours(node: &Node) -> bool {
    let by_mark = || NodeRecord::of(node).is_some_and(|mark| mark.lifts);
    node.cordoned && node.cordon_manager.as_ref().map_or_else(by_mark, |manager| manager == MANAGER)
}

pub fn is_in_upgrade(node: &Node) -> bool {
    NodeRecord::of(node).is_some_and(|mark| mark.stage.is_in_flight())
}

/// It may be all that proves the upgrade to an unfinished pool, so a drain and an uncordon keep it.
fn upgraded_mark(node: &Node) -> Option<NodeRecord> {
    NodeRecord::of(node).filter(|mark| mark.stage == NodeStep::Upgraded)
}

/// Who cordoned it: a user of rollgate, or another program.
pub fn cordoned_by(node: &Node) -> Option<Name> {
    let user = NodeRecord::of(node)
        .filter(|mark| mark.lifts && is_ours(node))
        .map(|mark| crate::model::text::printable(&mark.by).into());
    node.cordoned.then(|| user.or(node.cordon_manager.clone()).unwrap_or("someone".into()))
}

/// A drain's cordon, or the first step of a try at the node's upgrade.
pub fn begin(node: &Node, stage: NodeStep, by: &str, now: Timestamp) -> Write {
    // A node that `drain` cordoned counts as cordoned before, to an upgrade.
    let continues = NodeRecord::of(node).is_some_and(|mark| mark.lifts)
        && (is_in_upgrade(node) || stage == NodeStep::Cordoned);
    let lifts = !node.cordoned || continues && is_ours(node);
    let earlier = NodeRecord::of(node).filter(|mark| mark.stage != NodeStep::Cordoned);
    let has_rebooted = |mark: &NodeRecord| mark.kubelet.is_some() && mark.boot_id != node.boot_id;
    let mark = NodeRecord {
        version: VERSION,
        uid: node.meta.uid.clone(),
        stage,
        by: by.into(),
        since: now,
        lifts,
        boot_id: node.boot_id.clone(),
        kubelet: None,
        ran: false,
        surged: stage == NodeStep::Surging,
        needs_boot: earlier.as_ref().is_some_and(|mark| mark.needs_boot || has_rebooted(mark)),
        in_place_at: None,
        baseline: earlier.and_then(|mark| mark.baseline),
        borrowed: autoscalers::Borrowed::new(),
    };
    if stage == NodeStep::Surging {
        return Write { quiet: true, ..update_annotation(node, Some(&mark)) };
    }
    let kept = upgraded_mark(node).filter(|_| stage == NodeStep::Cordoned);
    cordon(node, &kept.map_or(mark, |kept| NodeRecord { by: by.into(), lifts, ..kept }))
}

pub fn after_surge(node: &Node, mark: NodeRecord, now: Timestamp) -> Write {
    let lifts = !node.cordoned || mark.lifts && is_ours(node);
    cordon(node, &NodeRecord { ran: false, lifts, ..mark.at(NodeStep::Draining, now) })
}

fn cordon(node: &Node, mark: &NodeRecord) -> Write {
    Write {
        summary: format!("cordon node {}", node.meta.name()),
        quiet: false,
        ..write(node, Some(mark), true)
    }
}

/// Ends the upgrade of a node that is healthy.
pub fn finish(node: &Node, mut mark: NodeRecord, now: Timestamp) -> Write {
    // Only earlier restarts still matter, and the mark stays on every node to the end.
    if let Some(baseline) = &mut mark.baseline {
        baseline.reports.retain(|report| report.restarts.iter().any(|count| *count > 0));
        baseline.ready.retain(|owner| owner.starts_with("static pod "));
    }
    let done = mark.at(NodeStep::Upgraded, now);
    if done.lifts && is_ours(node) {
        uncordon(node, Some(&done))
    } else {
        update_annotation(node, Some(&done))
    }
}

fn uncordon(node: &Node, mark: Option<&NodeRecord>) -> Write {
    Write { summary: format!("uncordon node {}", node.meta.name()), quiet: false, ..write(node, mark, false) }
}

/// The operator's own `uncordon`.
pub fn lift(node: &Node) -> Write {
    uncordon(node, upgraded_mark(node).as_ref())
}

/// Changes the mark and leaves the cordon as it is.
pub fn update_annotation(node: &Node, mark: Option<&NodeRecord>) -> Write {
    write(node, mark, node.cordoned)
}

/// Ends a node's part in an upgrade. One that may be half upgraded stays cordoned, for `uncordon` to lift.
pub fn leave_pool(node: &Node) -> Option<Write> {
    let mark = NodeRecord::of(node)?;
    match mark.stage {
        NodeStep::Cordoned => None,
        NodeStep::Draining if mark.lifts && is_ours(node) => Some(uncordon(node, None)),
        NodeStep::Surging | NodeStep::Upgrading | NodeStep::Upgraded if mark.lifts && is_ours(node) => Some(
            update_annotation(node, Some(&NodeRecord { stage: NodeStep::Cordoned, baseline: None, ..mark })),
        ),
        _ => Some(update_annotation(node, None)),
    }
}

pub(super) fn guarded_patch<'n>(node: &'n Node, annotation: &'static str) -> GuardedPatch<'n> {
    let mut before = json!({"metadata": {}, "spec": {}});
    node.meta
        .annotations
        .iter()
        .for_each(|(key, value)| before["metadata"]["annotations"][key] = value.into());
    cordon_setting(node.cordoned).apply_to(&mut before);
    GuardedPatch::of_parts(Resource::NODES, &node.meta, before, annotation)
}

fn cordon_setting(cordoned: bool) -> Settings {
    Settings::default().with(UNSCHEDULABLE, cordoned.then_some(true))
}

/// A Node has no generation, so the cordon that was seen is part of the guard.
fn write(node: &Node, mark: Option<&NodeRecord>, cordoned: bool) -> Write {
    let guard =
        json!({"op": "test", "path": UNSCHEDULABLE, "value": Value::from(node.cordoned.then_some(true))});
    let mut guards = vec![guard];
    // A baseline must be of the boot that is being left behind.
    if mark.is_some_and(|mark| mark.stage == NodeStep::Upgrading) && !node.boot_id.is_empty() {
        guards.push(json!({"op": "test", "path": "/status/nodeInfo/bootID", "value": node.boot_id}));
    }
    if mark.is_some_and(|mark| mark.stage == NodeStep::Upgraded) {
        guards.extend(outdated::untaint(node));
    }
    let mut borrowed = NodeRecord::of(node).map(|before| before.borrowed).unwrap_or_default();
    let annotations = if mark.is_some_and(|mark| mark.stage.is_in_flight()) {
        autoscalers::keep_off(node, &mut borrowed)
    } else {
        autoscalers::give_back(node, &std::mem::take(&mut borrowed))
    };
    let settings = cordon_setting(cordoned).and(annotations);
    let guarded_patch = guarded_patch(node, ANNOTATION).along_with(guards).setting(&settings);
    guarded_patch
        .write(mark.and_then(|mark| serde_json::to_string(&NodeRecord { borrowed, ..mark.clone() }).ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let stored = r#"{"version":1,"uid":"u","stage":"upgrading","by":"op","since":"2026-01-01T00:00:00Z","lifts":true,"bootId":"b","kubelet":"v1.34.3","ran":true}"#;
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<NodeRecord>(stored).unwrap()).unwrap(),
            stored
        );
    }
}
