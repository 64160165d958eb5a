//! Cordons, and the annotation that says who set one and how far the node has come.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    /// The boot ID before the upgrade, which must change.
    pub boot_id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubelet: Option<Name>,
    /// Whether `--exec` has succeeded, so that a resumed upgrade does not run it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ran: bool,
    /// How the node stood before the first try at its upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<NodeBaseline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeStep {
    /// By `drain`, or left by an upgrade that was given up.
    Cordoned,
    Draining,
    Upgrading,
    Upgraded,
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
    NodeRecord::of(node).is_some_and(|mark| matches!(mark.stage, NodeStep::Draining | NodeStep::Upgrading))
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

pub fn cordon(node: &Node, stage: NodeStep, by: &str, now: Timestamp) -> Write {
    // A node that `drain` cordoned counts as cordoned before, to an upgrade.
    let continues = NodeRecord::of(node).is_some_and(|mark| mark.lifts)
        && (is_in_upgrade(node) || stage == NodeStep::Cordoned);
    let (uid, boot_id) = (node.meta.uid.clone(), node.boot_id.clone());
    let lifts = !node.cordoned || continues && is_ours(node);
    let mark = NodeRecord {
        version: VERSION,
        uid,
        stage,
        by: by.into(),
        since: now,
        lifts,
        boot_id,
        kubelet: None,
        ran: false,
        baseline: NodeRecord::of(node)
            .filter(|mark| mark.stage != NodeStep::Cordoned)
            .and_then(|mark| mark.baseline),
    };
    let kept = upgraded_mark(node).filter(|_| stage == NodeStep::Cordoned);
    let mark = kept.map_or(mark, |kept| NodeRecord { by: by.into(), lifts, ..kept });
    Write {
        summary: format!("cordon node {}", node.meta.name()),
        quiet: false,
        ..write(node, Some(&mark), true)
    }
}

pub fn uncordon(node: &Node, mark: Option<&NodeRecord>) -> Write {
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
        NodeStep::Upgrading | NodeStep::Upgraded if mark.lifts && is_ours(node) => Some(update_annotation(
            node,
            Some(&NodeRecord { stage: NodeStep::Cordoned, baseline: None, ..mark }),
        )),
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
    let guarded_patch = guarded_patch(node, ANNOTATION).along_with(guards).setting(&cordon_setting(cordoned));
    guarded_patch.write(mark.and_then(|mark| serde_json::to_string(mark).ok()))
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
