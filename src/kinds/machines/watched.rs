//! A KubeadmControlPlane and a MachinePool have no `OnDelete`, and so no gate. They are shown, and never written.

use std::sync::Arc;

use serde_json::json;

use super::{
    api::{self, Api},
    units,
};
use crate::{
    kinds::{
        Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
        shared::workload,
    },
    model::{DynamicObject, Node, Reader, Resource, WatchKey, text, version::is_version},
    rollout::{
        Ability, Finding, Gate, Health, Order, Profile, Revision, RevisionState, Rollout, Settings,
        Successor, Summary, Target, Unit,
    },
    write::Permission,
};

pub struct Watched {
    profile: &'static Profile,
    group: &'static str,
    layout: &'static Layout,
    units: fn(&Reader, &mut Rollout, &DynamicObject, &str) -> Vec<Unit>,
}

const PROFILE: Profile = Profile {
    noun: "Machine",
    successor: Successor::NewName,
    abilities: &[Ability::WatchOnly],
    ..workload::DEFAULT_PROFILE
};

pub static CONTROL_PLANE: Watched = Watched {
    profile: &Profile {
        name: "KubeadmControlPlane",
        aliases: &["kcp", "kubeadmcontrolplane", "kubeadmcontrolplanes"],
        ..PROFILE
    },
    group: "controlplane.cluster.x-k8s.io",
    layout: &Layout { fields: &["version"], ..Layout::BARE },
    units: own_machines,
};

pub static MACHINE_POOL: Watched = Watched {
    profile: &Profile {
        name: "MachinePool",
        aliases: &["mp", "machinepool", "machinepools"],
        noun: "node",
        ..PROFILE
    },
    group: api::GROUP,
    layout: &Layout { base: "/spec/template/spec", fields: &["version"], ..Layout::BARE },
    units: listed_nodes,
};

impl Watched {
    fn resource(&self) -> Resource {
        Resource::referred_to(self.group, self.profile.name)
    }

    fn version_of<'o>(&self, object: &'o DynamicObject) -> &'o str {
        object.at(self.layout.base)["version"].as_str().unwrap_or_default()
    }
}

impl Kind for Watched {
    fn profile(&self) -> &'static Profile {
        self.profile
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        self.layout
    }

    /// There are few, and a MachinePool's status does not say how many are new, so each is read in full.
    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        let all =
            reader.list::<DynamicObject>(WatchKey::within(self.resource(), namespace)).unwrap_or_default();
        let row = |object: &Arc<DynamicObject>| {
            let target = Target { kind: self.profile(), key: object.meta.key.clone() };
            let (rollout, read_set) = reader.tracking(|| self.read(reader, &target));
            let unread = || {
                Summary::from_status(
                    self.profile(),
                    object,
                    (Gate::Open, Order::Any),
                    [object.replicas(), 0, 0],
                )
            };
            rollout
                .ok()
                .filter(|_| read_set.is_loaded())
                .map_or_else(unread, |rollout| Summary::from(&rollout))
        };
        all.iter().map(row).collect()
    }

    fn open(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        Ok(workload::open(reader, target, self.resource(), self.layout)?.0)
    }

    fn reread(&self, reader: &Reader, target: &Target, _: Option<Rollout>) -> Result<Rollout, Unavailable> {
        let (mut rollout, object) = workload::open(reader, target, self.resource(), self.layout)?;
        let wanted = self.version_of(&object);
        (rollout.gate, rollout.total, rollout.budgets) = (Gate::Open, object.replicas(), Some(Vec::new()));
        let mut units = (self.units)(reader, &mut rollout, &object, wanted);
        let gaps = (1..=rollout.total.saturating_sub(units.len())).take(Unit::MAX_PLACEHOLDERS);
        units.extend(gaps.map(|number| Unit::missing(Unit::placeholder(number).name, None)));

        let mut versions: Vec<_> =
            units.iter().map(|unit| unit.revision.as_str()).filter(|it| !it.is_empty()).collect();
        versions.push(wanted);
        versions.sort_unstable_by_key(|version| (*version == wanted, *version));
        versions.dedup();
        let revision = |(number, version): (i64, &str)| Revision {
            is_target: version == wanted,
            ..Revision::of(&text::printable(version), number, &json!({"version": version}))
        };
        rollout.revisions = (1..).zip(versions).map(revision).collect();
        rollout.units = units;
        Ok(rollout.conclude(reader.now))
    }

    fn gate(&self, _: &Rollout, _: GatePosition) -> Settings {
        Settings::default()
    }

    fn review(&self, _: &Reader, _: &Rollout, _: &Review) -> Vec<Finding> {
        Vec::new()
    }

    fn method(&self, _: &Rollout) -> &'static str {
        "none"
    }

    fn permissions(&self, _: &Rollout, _: Verb) -> Vec<Permission> {
        Vec::new()
    }

    fn advance(&self, _: &Reader, _: &Rollout, _: &Step) -> Advance {
        Advance::default()
    }

    fn impact(&self, _: &Reader, _: &Rollout, _: &Patched) -> Impact {
        Impact::None
    }

    fn disruption<'a>(&self, reader: &Reader<'a>, rollout: &Rollout, units: &[&Unit]) -> Disruption<'a> {
        Disruption::Nodes(super::snapshot(reader, rollout, units).into())
    }
}

fn unit_at(name: &str, version: &str, is_new: bool) -> Unit {
    let generation = if is_new { RevisionState::New } else { RevisionState::Old };
    Unit { generation, revision: text::printable(version).into(), ..Unit::named(name) }
}

fn own_machines(reader: &Reader, rollout: &mut Rollout, object: &DynamicObject, wanted: &str) -> Vec<Unit> {
    let api = Api::served(reader, object.meta.namespace());
    let machines = api::beside(reader, rollout, api.machines()).unwrap_or_default();
    let own: Vec<_> = machines.iter().filter(|machine| machine.meta.is_controlled_by(&object.meta)).collect();
    let Some(side) = units::side(reader, rollout, &own) else { return Vec::new() };
    let nodes = reader.list::<Node>(WatchKey::all(Resource::NODES).on(&side));
    rollout.side = side;
    let unit = |machine: &Arc<DynamicObject>| {
        let version = machine.text("/spec/version").unwrap_or_default();
        let is_new =
            version == wanted && api.condition(machine, "UpToDate").is_none_or(|condition| condition.holds);
        let mut unit = Unit { id: machine.meta.uid.clone(), ..unit_at(machine.meta.name(), version, is_new) };
        units::describe(&mut unit, machine, &nodes, reader, api, rollout.ready_within());
        Unit { cells: Vec::new(), ..unit }
    };
    own.into_iter().map(unit).collect()
}

/// A cloud rolls the pool, and only its Nodes show how far that has come.
fn listed_nodes(reader: &Reader, rollout: &mut Rollout, object: &DynamicObject, wanted: &str) -> Vec<Unit> {
    let Some(side) = units::side(reader, rollout, &[]) else { return Vec::new() };
    let nodes = reader.list::<Node>(WatchKey::all(Resource::NODES).on(&side));
    rollout.side = side;
    let unit = |name: &str| {
        let Some(node) = workload::find_node(&nodes, name) else {
            let cause = nodes.as_ref().err().map(|cause| format!("its Node cannot be read: {cause}"));
            return Unit::missing(name.into(), cause.as_deref());
        };
        let is_new = wanted.is_empty() || is_version(&node.kubelet_version, wanted);
        let version = if is_new { wanted } else { &node.kubelet_version };
        let mut unit = Unit {
            id: node.meta.uid.clone(),
            created: Some(node.meta.created),
            ..unit_at(name, version, is_new)
        };
        unit.place(node.meta.name(), Some(node));
        match node.outage() {
            Some(outage) => unit.mark_down(outage),
            None => unit.health = Health::Ready,
        }
        unit
    };
    object
        .list("/status/nodeRefs")
        .iter()
        .filter_map(|reference| reference["name"].as_str())
        .map(unit)
        .collect()
}
