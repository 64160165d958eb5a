//! The units of a screen's last reading that still hold, for the kinds whose units are made from pods.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    model::{Listing, Name, Node, Pod},
    rollout::{Revision, Rollout, Unit},
};

#[derive(Default)]
pub struct UnchangedUnits(HashMap<Name, Unit>);

impl UnchangedUnits {
    /// `now` has its revisions. It is told how far the nodes' list has come, for the next reading.
    pub fn since(earlier: Option<Rollout>, now: &mut Rollout, nodes: &Listing<Node>) -> Self {
        let Ok(nodes) = nodes else { return Self::default() };
        now.basis.nodes = nodes.stamp();
        let Some(earlier) = earlier.filter(|earlier| judges_alike(earlier, now)) else {
            return Self::default();
        };
        let Some(changed) = nodes.nodes_changed_since(earlier.basis.nodes) else { return Self::default() };
        let changed: HashSet<_> = changed.collect();
        // Only a ready unit has no deadline that could have passed meanwhile.
        let holds = |unit: &Unit| {
            unit.is_ready() && !unit.moving && !unit.nodes.iter().any(|node| changed.contains(node))
        };
        let mut units = HashMap::with_capacity(earlier.units.len());
        units.extend(earlier.units.into_iter().filter(holds).map(|unit| (unit.name.clone(), unit)));
        Self(units)
    }

    /// The unit, if it was made from these very pods.
    pub fn take(&mut self, name: &str, pods: &[&Arc<Pod>]) -> Option<Unit> {
        let unit = self.0.remove(name)?;
        let is_among = |pod: &&Arc<Pod>| unit.pods.iter().any(|known| Arc::ptr_eq(known, pod));
        (unit.pods.len() == pods.len() && pods.iter().all(is_among)).then_some(unit)
    }
}

fn judges_alike(earlier: &Rollout, now: &Rollout) -> bool {
    fn identity(revision: &Revision) -> impl PartialEq {
        (&revision.id, &revision.fingerprint, revision.is_target)
    }
    earlier.object().zip(now.object()).is_some_and(|(before, after)| Arc::ptr_eq(before, after))
        && earlier.revisions.iter().map(identity).eq(now.revisions.iter().map(identity))
}
