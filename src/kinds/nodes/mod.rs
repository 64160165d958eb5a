//! A node pool: the unit is a node. It is cordoned and drained, the operator's command upgrades it, and it
//! is uncordoned once it has proved that it changed. Nothing moves by itself, so no gate is needed.

mod autoscalers;
pub mod cordon;
mod emptying;
pub mod extra_replica;
mod handover;
pub mod neighbours;
mod outdated;
mod record;
mod review;
#[cfg(test)]
mod tests;
mod units;
mod upgrade;
mod volumes;

use jiff::SignedDuration;
use serde_json::Value;

pub use emptying::{DrainPass, evicting_all};

use super::{
    Advance, Change, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable,
    Verb,
    shared::hosts::{NodePods, is_a_daemon_sets},
};
use crate::{
    model::{ClusterRef, IntOrPercent, Name, Node, Reader, Resource, WatchKey, text, version::parse_version},
    rollout::{
        Ability, Addressing, Finding, NodeSoftware, Profile, Record, Revision, Rollout, Settings, Successor,
        Summary, Target, Unit, Words,
    },
    write::{Permission, Write},
};

pub static PROFILE: Profile = Profile {
    name: "Nodes",
    aliases: &["nodes", "node", "no"],
    addressing: Addressing::Selector,
    noun: "node",
    columns: &["OS IMAGE", "CORDON", "PODS", "BUDGET"],
    width: IntOrPercent::Count(1),
    ready_within: SignedDuration::from_mins(30),
    successor: Successor::Rebooted,
    abilities: &[Ability::Version, Ability::Exec, Ability::Drain, Ability::VacatesNodes],
    words: Words {
        replace: "Upgrade",
        finish: "remove rollgate's record",
        finished: "",
        abort: "gives up",
        release: "Give up the upgrade, and lift the cordon of any node that it has not touched.",
        if_stopped: "No further node begins. A running --exec is waited for, and nodes in flight stay cordoned until someone resumes.",
        ..Words::WORKLOAD
    },
};

/// A pool's template is one field, which names its `NodeSoftware`.
static LAYOUT: Layout = Layout { fields: &["version"], ..Layout::BARE };
const VERSION: &str = "/spec/version";

pub const SURGE_METHOD: &str = "run --surge, wait for a healthy new node, cordon the old one, evict its pods, run --exec if given, wait until it is gone";

pub struct Nodes;

impl Kind for Nodes {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        &LAYOUT
    }

    /// All the nodes, and each pool that has an upgrade under way.
    fn list(&self, reader: &Reader, _: &str) -> Vec<Summary> {
        let all = reader.list::<Node>(WatchKey::all(Resource::NODES)).unwrap_or_default();
        let mut selectors = record::selectors(&all);
        selectors.extend(all.iter().next().map(|_| Default::default()));
        let rollouts = selectors.iter().filter_map(|selector| {
            self.read_summary(reader, &Target::new(&PROFILE, "", selector), None).ok()
        });
        rollouts.map(|rollout| Summary::from(&rollout)).collect()
    }

    fn open(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        units::read(reader, target, None)
    }

    fn reread(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable> {
        units::read(reader, target, Some(NodePods::read(reader, &ClusterRef::Current, earlier)))
    }

    fn read_summary(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable> {
        // Every budget that has pods bears on the whole cluster, but a pool's own take its pods to find.
        if !target.key.name.is_empty() {
            return self.reread(reader, target, earlier);
        }
        let daemon_sets = reader.peek(WatchKey::all(Resource::DAEMON_SETS)).unwrap_or_default();
        let mut rollout = units::read(reader, target, None)?;
        rollout.budgets.iter_mut().for_each(|all| all.retain(|it| !is_a_daemon_sets(it, &daemon_sets)));
        Ok(rollout)
    }

    fn edit(&self, _: &Reader, _: &Rollout, change: &Change, object: &mut Value) -> Result<(), String> {
        let part = |flag: &str, given: &Option<String>| match given.as_deref().map(str::trim) {
            Some(text)
                if text.is_empty()
                    || text.contains(NodeSoftware::SEPARATOR)
                    || text::printable(text) != text =>
            {
                Err(format!("{flag} takes a part of what `kubectl get nodes -o wide` shows, such as 24.04.3"))
            }
            given => Ok(given.map(Name::from)),
        };
        let target = NodeSoftware {
            kubelet: change.version.as_deref().map(parse_version).transpose()?,
            os_image: part("--os-image", &change.os_image)?,
            kernel: part("--kernel", &change.kernel)?,
        };
        // With none of the flags, it resumes the upgrade that is under way.
        if !target.is_any() || object.pointer(VERSION).is_none_or(Value::is_null) {
            Settings::default().with(VERSION, target.to_string()).apply_to(object);
        }
        Ok(())
    }

    fn differs(&self, _: &Rollout, unit: &Unit, target: &Revision) -> bool {
        let target = NodeSoftware::parse(target.template["version"].as_str().unwrap_or_default());
        unit.node.as_ref().is_some_and(|node| !target.is_proved_by(node))
    }

    fn gate(&self, _: &Rollout, _: GatePosition) -> Settings {
        Settings::default()
    }

    fn clear(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        // Extra replicas go first, since the nodes' records say which are this upgrade's.
        let mut writes = self.give_back(reader, rollout);
        if writes.is_empty() {
            writes.extend(rollout.units.iter().filter_map(|unit| cordon::leave_pool(unit.node.as_ref()?)));
        }
        if writes.is_empty() { record::clear(reader, rollout) } else { writes }
    }

    /// An extra replica for any other node of the pool is a drain's, which may still need it.
    fn give_back(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        extra_replica::remove(reader, &rollout.side, |node, _| {
            rollout.unit(node).is_some_and(|unit| unit.node.as_deref().is_none_or(cordon::is_in_upgrade))
        })
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        review::review(reader, rollout, review)
    }

    fn impact(&self, _: &Reader, _: &Rollout, _: &Patched) -> Impact {
        Impact::None
    }

    fn method(&self, _: &Rollout) -> &'static str {
        "cordon the Node, evict its pods, run --exec if given, wait for the new version, boot or Node, uncordon"
    }

    fn permissions(&self, _: &Rollout, _: Verb) -> Vec<Permission> {
        vec![Permission::to_evict("")]
    }

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        upgrade::advance(reader, rollout, step)
    }

    fn disruption<'a>(&self, reader: &Reader<'a>, _: &Rollout, _: &[&Unit]) -> Disruption<'a> {
        Disruption::Nodes(evicting_all(reader).into())
    }
}

/// All that a change can set is the version, which goes in the record.
pub fn save(rollout: &Rollout, settings: &Settings, record: &Record) -> Vec<Write> {
    let mut record = record.clone();
    let pool = record.pool.get_or_insert_default();
    pool.selector = rollout.target.key.name.clone();
    if let Some(version) = settings.get(VERSION).and_then(Value::as_str) {
        pool.target = NodeSoftware::parse(version);
    }
    record::save(rollout, &record)
}
