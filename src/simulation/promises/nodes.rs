//! What may be done to a node: only an approved one is cordoned, emptied and handed to `--exec`.

use super::{Breach, Exception, Landing, Promises};
use crate::{
    demo::embedded::{NODES, Object, PODS},
    simulation::{
        api::Call,
        census::{Census, is_cordoned},
        cluster::Change,
        command::Verb,
        workload::Kind,
    },
};

impl Promises {
    pub(super) fn check_nodes(&mut self, landing: &Landing, after: &Census) -> Result<(), Breach> {
        let world = landing.cluster.world();
        let (node, act) = match landing.call {
            _ if after.workload.kind != Kind::Nodes => return Ok(()),
            Call::Evict { pod, .. } => match pod.find(world) {
                Some(pod) => (pod.node_name(), "a pod was evicted from"),
                None => return Ok(()),
            },
            Call::Exec { node } => (node.as_str(), "--exec ran on"),
            _ => return self.check_cordons(landing, after),
        };
        if matches!(&self.command(landing.process).verb, Verb::Drain(named) if named != node) {
            return Err(format!("{act} {node}, which the drain did not name"));
        }
        let unseen = landing.cluster.changes_since(landing.seen_until);
        let is_scheduled_unseen = |pod: &Object| {
            let is_unbound = |before: &Object| before.uid() == pod.uid() && before.node_name().is_empty();
            unseen.iter().any(|change| change.before.as_ref().is_some_and(is_unbound))
        };
        let has_pods = world
            .all(PODS)
            .any(|pod| pod.node_name() == node && pod.is_healthy() && !is_scheduled_unseen(pod));
        let fault = match world.get(NODES, "", node) {
            Some(node) if !is_cordoned(node) => "is not cordoned",
            Some(_) if has_pods && matches!(landing.call, Call::Exec { .. }) => "has not been drained",
            _ => return Ok(()),
        };
        let lifts_cordon = |change: &Change| {
            change.after.name() == node
                && change.before.as_ref().is_some_and(is_cordoned)
                && !is_cordoned(&change.after)
        };
        if unseen.iter().any(lifts_cordon) {
            return self.excuse(Exception::StepAlreadyWritten);
        }
        Err(format!("{act} {node}, which {fault}"))
    }

    /// An upgrade's cordons are held to its approval, like any other unit that is set going.
    fn check_cordons(&self, landing: &Landing, after: &Census) -> Result<(), Breach> {
        let units = after.units.iter().zip(&landing.before.units);
        let mut cordoned =
            units.filter(|(now, before)| is_cordoned(&now.object) && !is_cordoned(&before.object));
        match (cordoned.next(), &self.command(landing.process).verb) {
            (Some((node, _)), Verb::Drain(named)) if node.name == *named => Ok(()),
            (Some((node, _)), _) if !node.is_going => {
                Err(format!("{} was cordoned for no reason", node.name))
            }
            _ => Ok(()),
        }
    }
}
