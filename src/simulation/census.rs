//! A workload's units, read from the cluster's objects with none of rollgate's code.
//!
//! A unit counts as going from the moment that its controller is free to replace it. So a write answers for
//! all that will follow from it, however slow the controller is, and whether or not rollgate lives to see it.

use serde_json::Value;

use super::workload::{CONTROL_PLANE, GROUP_SIZE, Kind, NAMESPACE, Workload, is_flawed, version_of};
use crate::demo::embedded::{Json, MACHINES, NODES, Object, PODS, REPLICA_SETS, World, forecast};

pub const RECORD: &str = "rollgate/record";
pub const NODE_MARK: &str = "rollgate/node";

#[derive(Clone)]
pub struct Unit {
    pub name: String,
    pub object: Object,
    pub is_ready: bool,
    pub is_going: bool,
    pub is_on_control_plane: bool,
}

impl Unit {
    pub fn version(&self) -> &str {
        version_of(&self.object)
    }
}

pub struct Census {
    pub workload: Workload,
    pub object: Option<Object>,
    /// The template's.
    pub version: String,
    pub units: Vec<Unit>,
    /// Whether the controller will replace every old unit, with nothing to stop it.
    pub is_gate_open: bool,
    /// The size that a Deployment's new ReplicaSet is about to have.
    pub new_replicas: usize,
    /// How many of a Deployment's replicas no ReplicaSet has been asked for.
    pub unfilled: usize,
}

impl Census {
    pub fn take(world: &World, workload: Workload) -> Self {
        let resource = match workload.kind {
            Kind::Nodes => NODES,
            Kind::MachineDeployment => MACHINES,
            _ => PODS,
        };
        let unit = |object: &Object| {
            let node =
                if resource == NODES { Some(object) } else { world.get(NODES, "", object.node_name()) };
            Unit {
                name: workload.unit_name(object).to_owned(),
                object: object.clone(),
                is_ready: object.is_healthy(),
                is_going: object.is_terminating() || is_in_upgrade(object),
                is_on_control_plane: node.is_some_and(|node| node.labels()[CONTROL_PLANE].is_string()),
            }
        };
        let mut census = Self {
            workload,
            object: workload.object(world).cloned(),
            version: workload.version(world),
            units: world.all(resource).filter(|object| workload.has_unit(object)).map(unit).collect(),
            is_gate_open: false,
            new_replicas: 0,
            unfilled: 0,
        };
        if let Some(object) = workload.object(world) {
            census.read_gate(world, object);
        }
        census
    }

    fn read_gate(&mut self, world: &World, object: &Object) {
        let spec = &object["spec"];
        let strategy = spec.get("updateStrategy").unwrap_or(&spec["rollout"]["strategy"]);
        let partition = match self.workload.kind {
            Kind::Deployment => return self.read_replica_sets(world, object),
            _ if strategy["type"] == "OnDelete" => return,
            Kind::LeaderWorkerSet => spec["rolloutStrategy"]["rollingUpdateConfiguration"]["partition"].int(),
            _ => strategy["rollingUpdate"]["partition"].int(),
        };
        let has_partition = self.workload.kind.has_partition();
        self.is_gate_open = !has_partition;
        for unit in &mut self.units {
            let ordinal = if has_partition { unit.object.ordinal() } else { 0 };
            unit.is_going |= ordinal >= partition && unit.version() != self.version;
            unit.is_going |= has_partition && ordinal >= object.replicas();
        }
    }

    fn read_replica_sets(&mut self, world: &World, deployment: &Object) {
        const A_DAY: i64 = 24 * 60 * 60;
        let spec = &deployment["spec"];
        self.is_gate_open = spec["paused"] != true && spec["minReadySeconds"].int() < A_DAY;
        let asked: i64 = world.owned_by(REPLICA_SETS, deployment).iter().map(|set| set.replicas()).sum();
        self.unfilled = (deployment.replicas() - asked).max(0) as usize;
        for (set, replicas) in forecast(world, deployment) {
            if set.is_none_or(|set| version_of(&set["spec"]["template"]) == self.version) {
                self.new_replicas = replicas as usize;
            }
            let is_its = |unit: &&mut Unit| set.is_some_and(|set| unit.object.owner()["uid"] == set.uid());
            let mut pods: Vec<_> = self.units.iter_mut().filter(is_its).filter(|pod| !pod.is_going).collect();
            // A ReplicaSet removes its unready pods first.
            pods.sort_by_key(|pod| !pod.is_ready);
            pods.into_iter().skip(replicas as usize).for_each(|pod| pod.is_going = true);
        }
    }

    pub fn replicas(&self) -> usize {
        let wanted = self.object.as_ref().and_then(|object| object["spec"]["replicas"].as_u64());
        wanted.map_or(self.units.len(), |replicas| replicas as usize)
    }

    pub fn has_flawed_template(&self) -> bool {
        let is_broken =
            |object: &Object| object["spec"]["template"]["spec"]["infrastructureRef"]["name"] == "broken";
        is_flawed(&self.version) || self.object.as_ref().is_some_and(is_broken)
    }

    pub fn staying(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|unit| !unit.is_going)
    }

    pub fn serving(&self) -> usize {
        self.staying().filter(|unit| unit.is_ready).count()
    }

    /// The units on another version than the template's that nothing is replacing.
    pub fn old(&self) -> impl Iterator<Item = &Unit> {
        self.staying().filter(|unit| unit.version() != self.version)
    }

    /// The units that are going now, and were not in `before`.
    pub fn taken_since(&self, before: &Self) -> Vec<&Unit> {
        let stayed = |unit: &Unit| before.staying().any(|earlier| earlier.object.uid() == unit.object.uid());
        self.units.iter().filter(|unit| unit.is_going && stayed(unit)).collect()
    }

    /// Whether the pod belongs to a unit that is going, or to a group whose leader has gone.
    pub fn dooms(&self, pod: &Object) -> bool {
        if pod.label("app") != self.workload.name {
            return false;
        }
        let is_worker = self.workload.kind == Kind::LeaderWorkerSet && !self.workload.has_unit(pod);
        let holds = |unit: &Unit| {
            if is_worker { pod.owner()["name"] == *unit.name } else { unit.object.uid() == pod.uid() }
        };
        !self.staying().any(holds)
    }

    pub fn record(&self) -> Value {
        let holders = self.object.iter().chain(self.units.iter().map(|unit| &unit.object));
        let records = holders.filter_map(|it| serde_json::from_str(it.annotations()[RECORD].as_str()?).ok());
        records.max_by_key(|record: &Value| record["serial"].int()).unwrap_or_default()
    }

    /// Whether every pod of each unit is there and ready.
    pub fn is_whole(&self, world: &World) -> bool {
        let pods = world.within(PODS, NAMESPACE).filter(|pod| pod.label("app") == self.workload.name);
        let has_workers = self.workload.kind != Kind::LeaderWorkerSet
            || pods.filter(|pod| pod.is_healthy()).count() == self.replicas() * GROUP_SIZE as usize;
        let wanted =
            if self.workload.kind == Kind::DaemonSet { world.all(NODES).count() } else { self.replicas() };
        has_workers && self.serving() == wanted
    }
}

pub fn is_in_upgrade(node: &Object) -> bool {
    let mark =
        node.annotations()[NODE_MARK].as_str().and_then(|mark| serde_json::from_str::<Value>(mark).ok());
    mark.is_some_and(|mark| matches!(mark["stage"].text(), "draining" | "upgrading"))
}

pub fn is_cordoned(node: &Object) -> bool {
    node["spec"]["unschedulable"] == true
}
