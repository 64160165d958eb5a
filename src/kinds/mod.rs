//! One trait, and a file or folder for each kind. A kind reads the store and returns writes as data.
//! Nothing after this module branches on the kind.

mod daemon_set;
mod deployment;
mod disruption;
mod impact;
mod leader_worker_set;
mod machines;
pub mod nodes;
pub mod release;
#[cfg(test)]
mod rereading_tests;
mod shared;
mod stateful_set;
mod step;
mod target;

use serde_json::Value;

pub use disruption::{Disruption, hindrance, suggest, what_if};
pub use impact::{Impact, Patched, impact, outdated_by};
pub use shared::by_eviction::METHOD as EVICTION;
pub use shared::departures::is_node_leaving;
pub use shared::hosts::baseline;
pub use shared::template::{Change, Layout};
pub use shared::workload::{binding_budgets, borrow, owners_settings, reset_gate, traffic};
pub use step::{Advance, GatePosition, Review, Step, Verb};
pub use target::parse_target;

use self::shared::workload;
use crate::{
    model::{Reader, Resource, Unknown},
    rollout::{
        ANNOTATION, Ability, Finding, Profile, Record, Revision, Rollout, Settings, Subject, Summary, Target,
        Unit,
    },
    write::{Permission, Write},
};

pub static ALL: [&dyn Kind; 8] = [
    &daemon_set::DaemonSet,
    &deployment::Deployment,
    &stateful_set::StatefulSet,
    &leader_worker_set::LeaderWorkerSet,
    &machines::MachineDeployment,
    &nodes::Nodes,
    &machines::watched::CONTROL_PLANE,
    &machines::watched::MACHINE_POOL,
];

pub static KUBEADM_CONTROL_PLANE: &dyn Kind = &machines::watched::CONTROL_PLANE;

pub trait Kind: Sync {
    fn profile(&self) -> &'static Profile;

    /// The overview's rows, from each controller's status.
    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary>;

    /// Its template and its record, which take no list of pods. Nothing else in it may be relied on.
    fn open(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable>;

    /// One rollout in full. The error means nothing until the reader is live.
    fn read(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        self.reread(reader, target, None)
    }

    /// `read`, which may reuse what an earlier reading worked out. The result is the same without one.
    fn reread(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable>;

    fn layout(&self, rollout: &Rollout) -> &'static Layout;

    /// Each API version in which it has a gate.
    fn gated_resources(&self) -> Vec<(Resource, &'static Layout)> {
        Vec::new()
    }

    /// The settings that put the gate where `position` needs it.
    fn gate(&self, rollout: &Rollout, position: GatePosition) -> Settings;

    /// What the operator should know before these units are replaced.
    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding>;

    /// The API calls that replace a unit, in words.
    fn method(&self, rollout: &Rollout) -> &'static str;

    /// The rights that replacing units takes, besides patching the workload.
    fn permissions(&self, rollout: &Rollout, verb: Verb) -> Vec<Permission>;

    /// The writes that start approved units, and those that carry on the units in flight.
    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance;

    /// What its controller would do about a patch. Every write is checked against this.
    fn impact(&self, reader: &Reader, rollout: &Rollout, patched: &Patched) -> Impact;

    /// What goes down when these units are replaced.
    fn disruption<'a>(&self, reader: &Reader<'a>, rollout: &Rollout, units: &[&Unit]) -> Disruption<'a>;

    /// Makes a change to what `Subject::editable` returned.
    fn edit(
        &self,
        reader: &Reader,
        rollout: &Rollout,
        change: &Change,
        object: &mut Value,
    ) -> Result<(), String> {
        self.layout(rollout).edit(rollout, change, object, reader.now)
    }

    /// Whether the unit would be old, were this the target.
    fn differs(&self, rollout: &Rollout, unit: &Unit, target: &Revision) -> bool {
        rollout.revision_of(unit).is_none_or(|revision| revision.fingerprint != target.fingerprint)
    }

    /// `reread`, for the overview: it may leave out what is costly and does not bear on the phase.
    fn read_summary(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable> {
        self.reread(reader, target, earlier)
    }

    /// Removes what is left of rollgate once the settings are back. Empty when nothing is.
    fn clear(&self, _reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        workload::clear(rollout)
    }

    /// Gives back what must not be kept while no one drives.
    fn give_back(&self, _reader: &Reader, _rollout: &Rollout) -> Vec<Write> {
        Vec::new()
    }

    /// Opens a gate of rollgate's whose record was lost, as far as that can be recognised.
    fn reset_gate(&self, rollout: &Rollout) -> Settings {
        workload::default_gate(rollout, self.layout(rollout))
    }

    /// The width that it would keep to, whatever was asked.
    fn max_width(&self, _rollout: &Rollout, _verb: Verb, _template: &Value) -> Option<usize> {
        None
    }

    /// Why something of this name cannot be picked, if it exists but is not one of the units.
    fn explain_foreign_unit(&self, _reader: &Reader, _rollout: &Rollout, _name: &str) -> Option<Finding> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Unreadable(String),
}

impl From<Unknown<'_>> for Unavailable {
    fn from(unknown: Unknown) -> Self {
        Self::Unreadable(unknown.to_string())
    }
}

pub fn of(target: &Target) -> &'static dyn Kind {
    ALL.into_iter().find(|kind| kind.profile().name == target.kind.name).unwrap_or(ALL[0])
}

/// Of everything that can be a target.
pub fn profiles() -> impl Iterator<Item = &'static Profile> + Clone {
    ALL.into_iter().map(|kind| kind.profile()).chain([&release::PROFILE])
}

pub fn gated_resources() -> Vec<(Resource, &'static Layout)> {
    ALL.iter().flat_map(|kind| kind.gated_resources()).collect()
}

/// Stores settings and the record together.
pub fn save(rollout: &Rollout, settings: &Settings, record: &Record) -> Vec<Write> {
    match &rollout.subject {
        Subject::Workload(workload) => vec![workload::save(rollout, &workload.object, settings, record)],
        Subject::Pool(_) => nodes::save(rollout, settings, record),
    }
}

/// The nodes of a pool that rollgate has cordoned.
pub fn our_cordons(rollout: &Rollout) -> impl Iterator<Item = &Unit> {
    let units = rollout.units.iter().filter(|_| rollout.profile().can(Ability::Drain));
    units.filter(|unit| unit.node.as_deref().is_some_and(nodes::cordon::is_ours))
}

/// What rollgate has changed and not put back, and the failed units that it went on without.
pub fn left_changed(rollout: &Rollout) -> Vec<String> {
    let cordons = our_cordons(rollout).map(|unit| format!("node {} is cordoned", unit.name));
    let record = rollout.record.iter().flat_map(|record| {
        let waived = record.waived.iter().map(|unit| format!("{unit} failed and was left out"));
        waived.chain([format!("annotation {ANNOTATION}: {} of {} updated", rollout.updated(), rollout.total)])
    });
    rollout.still_borrowed().into_iter().chain(cordons).chain(record).collect()
}
