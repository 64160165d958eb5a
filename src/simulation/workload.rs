//! The things that are rolled out, and the versions that they can be given.

use std::fmt;

use serde_json::{Value, json};

use crate::demo::embedded::{
    DAEMON_SETS, DEPLOYMENTS, Json, LEADER_WORKER_SETS, MACHINE_DEPLOYMENTS, MACHINES, NODES, Object, PODS,
    Resource, STATEFUL_SETS, World,
};

pub const NAMESPACE: &str = "default";
pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
pub const GROUP_SIZE: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    DaemonSet,
    Deployment,
    StatefulSet,
    LeaderWorkerSet,
    MachineDeployment,
    Nodes,
}

impl Kind {
    pub const ALL: [Self; 6] = [
        Self::DaemonSet,
        Self::Deployment,
        Self::StatefulSet,
        Self::LeaderWorkerSet,
        Self::MachineDeployment,
        Self::Nodes,
    ];

    pub fn of_seed(seed: u64) -> Self {
        Self::ALL[(seed % 6) as usize]
    }

    pub fn resource(self) -> Resource {
        match self {
            Self::DaemonSet => DAEMON_SETS,
            Self::Deployment => DEPLOYMENTS,
            Self::StatefulSet => STATEFUL_SETS,
            Self::LeaderWorkerSet => LEADER_WORKER_SETS,
            Self::MachineDeployment => MACHINE_DEPLOYMENTS,
            Self::Nodes => NODES,
        }
    }

    pub fn has_partition(self) -> bool {
        matches!(self, Self::StatefulSet | Self::LeaderWorkerSet)
    }

    pub fn replaces_nodes(self) -> bool {
        matches!(self, Self::MachineDeployment | Self::Nodes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Workload {
    pub kind: Kind,
    /// Also the `app` label of its pods, or the `pool` label of its nodes.
    pub name: &'static str,
}

impl Workload {
    /// A node pool has none.
    pub fn object(self, world: &World) -> Option<&Object> {
        world.get(self.kind.resource(), NAMESPACE, self.name)
    }

    pub fn is(self, object: &Object) -> bool {
        object.resource == self.kind.resource() && object.name() == self.name
    }

    pub fn has_pod(self, object: &Object) -> bool {
        object.resource == PODS && object.label("app") == self.name
    }

    /// Whether the object stands for one of its units: a pod, a group's leader, a Machine or a Node.
    pub fn has_unit(self, object: &Object) -> bool {
        match self.kind {
            Kind::Nodes => object.resource == NODES && object.label("pool") == self.name,
            Kind::MachineDeployment => object.resource == MACHINES && object.label("pool") == self.name,
            Kind::LeaderWorkerSet => self.has_pod(object) && object.owner()["name"] == self.name,
            _ => self.has_pod(object),
        }
    }

    pub fn unit_name(self, unit: &Object) -> &str {
        if self.kind == Kind::DaemonSet { unit.node_name() } else { unit.name() }
    }

    /// The version in its template. A pool's is the one that its nodes are upgraded to.
    pub fn version(self, world: &World) -> String {
        let Some(object) = self.object(world) else { return Version::sound(2).name(self.kind) };
        let spec = &object["spec"];
        let template = spec.get("template").unwrap_or(&spec["leaderWorkerTemplate"]["workerTemplate"]);
        version_of(template).to_owned()
    }

    /// A merge patch that gives it this version.
    pub fn patch_to(self, world: &World, version: Version) -> Value {
        let name = version.name(self.kind);
        let with_image = |template: &Value| {
            let mut containers = template["spec"]["containers"].clone();
            containers[0]["image"] = image(&name).into();
            json!({"spec": {"containers": containers}})
        };
        let spec = &self.object(world).unwrap()["spec"];
        match self.kind {
            Kind::MachineDeployment => {
                let infrastructure = json!({"name": version.flaw.map_or("standard", |_| "broken")});
                json!({"spec": {"template": {"spec": {"version": name, "infrastructureRef": infrastructure}}}})
            }
            Kind::LeaderWorkerSet => {
                let template = with_image(&spec["leaderWorkerTemplate"]["workerTemplate"]);
                json!({"spec": {"leaderWorkerTemplate": {"workerTemplate": template}}})
            }
            _ => json!({"spec": {"template": with_image(&spec["template"])}}),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = match self.kind {
            Kind::DaemonSet => "ds/",
            Kind::Deployment => "deploy/",
            Kind::StatefulSet => "sts/",
            Kind::LeaderWorkerSet => "lws/",
            Kind::MachineDeployment => "md/",
            Kind::Nodes => "nodes -l pool=",
        };
        write!(f, "{prefix}{}", self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub number: u32,
    /// A word that tells the stand-in kubelet how the pod fails. A flawed Machine never gets a Node.
    pub flaw: Option<&'static str>,
}

impl Version {
    pub const FIRST: Self = Self::sound(1);

    pub const fn sound(number: u32) -> Self {
        Self { number, flaw: None }
    }

    /// An image's tag, or a kubelet's version.
    pub fn name(self, kind: Kind) -> String {
        match self.flaw {
            _ if kind.replaces_nodes() => format!("v1.33.{}", self.number),
            Some(flaw) => format!("v{}-{flaw}", self.number),
            None => format!("v{}", self.number),
        }
    }
}

pub fn is_flawed(tag: &str) -> bool {
    tag.contains('-')
}

pub fn image(tag: &str) -> String {
    format!("registry.example/main:{tag}")
}

/// Of a pod, a Machine, a template of either, or a Node.
pub fn version_of(object: &Value) -> &str {
    let tag = object["spec"]["containers"][0]["image"].text().rsplit_once(':').map(|(_, tag)| tag);
    let kubelet = || object["status"]["nodeInfo"]["kubeletVersion"].text();
    tag.or(object["spec"]["version"].as_str()).unwrap_or_else(kubelet)
}
