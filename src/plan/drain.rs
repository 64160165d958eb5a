//! What both proposing and executing a drain must know.

use super::DrainOptions;
use crate::{
    kinds::nodes::neighbours,
    model::{Node, Pod, Reader, Resource, Side, Source},
    safety::{Drainer, Fate, Ground},
};

pub fn ground<'a>(reader: &Reader<'a>, options: &DrainOptions) -> Ground<'a> {
    let selected = options
        .pod_selector
        .as_ref()
        .map(|selector| reader.list::<Pod>(Source::all(Resource::PODS).labelled(selector)));
    let is_selected = move |pod: &Pod| {
        selected.as_ref().is_none_or(|all| all.get(pod.meta.namespace(), pod.meta.name()).is_some())
    };
    Ground::read(reader, &Side::Home, Drainer::Rollgate, move |pod| {
        if is_selected(pod) { Fate::usual(pod) } else { Fate::Stays }
    })
}

/// Why the node must be left alone for now, if it must.
pub fn taken(reader: &Reader, node: &Node) -> Option<String> {
    let (user, name) = (neighbours::upgrader(reader, node)?.user, node.meta.name());
    Some(format!("{user} is upgrading {name}; wait for that, or `hold` its pool first"))
}
