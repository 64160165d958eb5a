//! Pressure conditions that a new unit's node has gained.

use super::{
    Inquiry, Signal,
    onsets::{self, Onset, is_common},
};
use crate::{
    model::{BuiltIn, Name, Node, Resource, WatchKey},
    rollout::Unit,
};

pub fn signal(inquiry: &Inquiry) -> Signal {
    let nodes = match inquiry.reader.peek::<Node>(inquiry.node_source()) {
        Ok(nodes) => nodes,
        Err(cause) => return Signal::no_data(BuiltIn::Node, inquiry.force(BuiltIn::Node), cause),
    };
    let pressure_on = |node: &Name| nodes.get("", node)?.pressure;
    let old_nodes = inquiry.cohorts.old.iter().flat_map(|unit| &unit.nodes);
    let mut elsewhere = 0;
    let mut gained = |(unit, node): (&Unit, &Name)| {
        let arrival = Some(inquiry.arrival(unit, node));
        let pressure = pressure_on(node).filter(|pressure| pressure.since >= arrival)?;
        let others = old_nodes.clone().filter(|other| *other != node);
        let alike = others
            .clone()
            .filter_map(pressure_on)
            .filter(|it| it.condition == pressure.condition && it.since >= arrival);
        elsewhere = alike.count();
        let what = format!("node {node} has gained {}", pressure.condition);
        (!is_common(elsewhere, others.count())).then_some(Onset {
            unit: unit.name.clone(),
            at: pressure.since?,
            what,
        })
    };
    let watched = inquiry
        .watched(BuiltIn::Node)
        .iter()
        .flat_map(|unit| unit.nodes.iter().map(move |node| (*unit, node)));
    let gained = watched.filter_map(&mut gained).collect();
    onsets::signal(
        inquiry,
        BuiltIn::Node,
        gained,
        elsewhere as f64,
        "no pressure that the old nodes do not have".into(),
    )
}

impl Inquiry<'_> {
    /// The watch that the rollout has its nodes from.
    fn node_source(&self) -> WatchKey {
        let selector =
            if self.rollout.workload().is_none() { self.rollout.target.key.name.as_str() } else { "" };
        WatchKey::all(Resource::NODES).labelled(selector).on(&self.rollout.side)
    }
}
