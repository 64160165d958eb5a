//! A pool's record. `start` puts it on every Node, so that any survivor is enough to resume. Later changes
//! go to a few, and the highest serial counts: a write to every Node for each step would not scale.

use std::{collections::BTreeSet, sync::Arc};

use super::{cordon, outdated};
use crate::{
    model::{Name, Node, Objects, Reader, Resource, Uid, WatchKey},
    rollout::{ANNOTATION, Code, Finding, Record, Rollout},
    write::Write,
};

const RECORD_COPIES: usize = 3;

pub fn identity(selector: &str) -> Uid {
    format!("nodes/{selector}").as_str().into()
}

/// Each different copy, parsed once.
fn copies<'a>(
    nodes: impl Iterator<Item = &'a Arc<Node>>,
) -> impl Iterator<Item = (&'a str, Result<Record, Finding>)> {
    let texts: BTreeSet<_> = nodes.filter_map(|node| node.meta.annotations.get(ANNOTATION)).collect();
    texts.into_iter().map(|text| (text, Record::parse(text)))
}

pub fn selectors(nodes: &Objects<Node>) -> BTreeSet<Name> {
    copies(nodes.iter()).filter_map(|(_, record)| Some(record.ok()?.pool?.selector)).collect()
}

pub fn selector_on(node: &Node) -> Option<Name> {
    Some(Record::parse(node.meta.annotations.get(ANNOTATION)?).ok()?.pool?.selector)
}

/// The copy that counts, or else one that cannot be read.
pub fn newest<'a>(nodes: &Objects<'a, Node>, uid: &Uid) -> Option<&'a str> {
    let ours =
        copies(nodes.iter()).filter(|(_, record)| record.as_ref().map_or(true, |record| record.uid == *uid));
    ours.max_by_key(|(_, record)| record.as_ref().ok().map(|record| record.serial)).map(|(text, _)| text)
}

pub fn overlap(nodes: &Objects<Node>, uid: &Uid) -> Option<Finding> {
    let mut records = copies(nodes.iter()).filter_map(|(_, record)| record.ok());
    let other = records.find(|record| record.uid != *uid)?.pool?.selector;
    let message =
        format!("some of these nodes are in the upgrade of `nodes -l {other}`; finish or release that first");
    Some(Finding::block(Code::AnotherDriver, message))
}

pub fn save(rollout: &Rollout, record: &Record) -> Vec<Write> {
    let current = rollout.record.as_ref();
    let mut nodes: Vec<_> = rollout
        .units
        .iter()
        .filter_map(|unit| Some((unit.moving || unit.is_down(), unit.node.as_ref()?)))
        .collect();
    let is_start = current.is_none_or(|current| current.started_at != record.started_at);
    if !is_start {
        let text = current.map(Record::to_annotation);
        nodes.sort_by_key(|(at_risk, node)| {
            (*at_risk, node.meta.annotations.get(ANNOTATION) != text.as_deref())
        });
        nodes.truncate(RECORD_COPIES);
    }
    let text = rollout.annotation_for(record);
    let is_old = |node: &Node| record.pool.as_ref().is_some_and(|pool| !pool.target.is_proved_by(node));
    let write = |node: &Node| {
        let taint = if is_start && is_old(node) { outdated::taint(node) } else { Vec::new() };
        cordon::guarded_patch(node, ANNOTATION).along_with(taint).write(Some(text.clone()))
    };
    nodes.into_iter().map(|(_, node)| write(node)).collect()
}

/// Older copies go first, or one of them would count again.
pub fn clear(reader: &Reader, rollout: &Rollout) -> Vec<Write> {
    let nodes = reader.list::<Node>(WatchKey::all(Resource::NODES)).unwrap_or_default();
    let serial = |node: &Node| match node.meta.annotations.get(ANNOTATION).map(Record::parse) {
        Some(Ok(record)) => (record.uid == rollout.uid).then_some(record.serial),
        None if !outdated::is_tainted(node) => None,
        Some(Err(_)) | None => rollout.unit(node.meta.name()).map(|_| 0),
    };
    let mut holders: Vec<_> = nodes.iter().filter_map(|node| Some((serial(node)?, node))).collect();
    let newest = holders.iter().map(|(serial, _)| *serial).max();
    if holders.iter().any(|(serial, _)| Some(*serial) != newest) {
        holders.retain(|(serial, _)| Some(*serial) != newest);
    }
    let write =
        |node| cordon::guarded_patch(node, ANNOTATION).along_with(outdated::untaint(node)).write(None);
    holders.into_iter().map(|(_, node)| write(node)).collect()
}
