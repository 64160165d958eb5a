//! What both proposing and executing a drain must know.

use super::DrainOptions;
use crate::{
    kinds::nodes::neighbours,
    model::{ClusterRef, Node, Pod, Reader, Resource, Unknown, WatchKey},
    safety::{DrainAction, DrainSnapshot, Drainer},
};

pub fn snapshot<'a>(reader: &Reader<'a>, options: &DrainOptions) -> Result<DrainSnapshot<'a>, Unknown<'a>> {
    let list = |selector| reader.list::<Pod>(WatchKey::all(Resource::PODS).labelled(selector));
    let selected = options.pod_selector.as_ref().map(list).transpose()?;
    let is_selected = move |pod: &Pod| {
        selected.as_ref().is_none_or(|all| all.get(pod.meta.namespace(), pod.meta.name()).is_some())
    };
    DrainSnapshot::read(reader, &ClusterRef::Current, Drainer::Rollgate, move |pod| {
        if is_selected(pod) { DrainAction::usual(pod) } else { DrainAction::Stays }
    })
}

/// Why the node must be left alone for now, if it must.
pub fn taken(reader: &Reader, node: &Node) -> Option<String> {
    let (user, name) = (neighbours::upgrader(reader, node)?.user, node.meta.name());
    Some(format!("{user} is upgrading {name}; wait for that, or `hold` its pool first"))
}
