//! The cluster that a seed begins with: one workload of each kind in turn, its budget and its neighbour.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    cluster::{Actor, Cluster, EPOCH},
    one_in, pick,
    workload::{CONTROL_PLANE, GROUP_SIZE, Kind, NAMESPACE, Version, Workload, image},
};
use crate::demo::embedded::{BUDGETS, CLUSTERS, Json, MACHINES, Object, Resource, Write, ZONE, ready_node};

const NEIGHBOUR_REPLICAS: i64 = 2;
const TENANT_REPLICAS: i64 = 3;

pub struct Scenario {
    pub subject: Workload,
    pub units: i64,
    /// Another workload under the subject's budget, which the second operator rolls out.
    pub neighbour: Option<Workload>,
    /// How many pods the budget can spare.
    pub spare: Option<i64>,
    pub control_plane_nodes: i64,
    /// A Deployment with a host port on every node, which has no room to surge.
    pub in_place: bool,
    /// A StatefulSet whose owner has chosen `OnDelete`.
    pub on_delete: bool,
}

impl Scenario {
    pub fn new(seed: u64, rng: &mut Rng) -> Self {
        let kind = Kind::of_seed(seed);
        let shares_budget = !kind.replaces_nodes() && one_in(rng, 3);
        let neighbour_kind = pick(rng, &[Kind::StatefulSet, Kind::Deployment]);
        let has_control_plane = matches!(kind, Kind::Nodes | Kind::DaemonSet) && one_in(rng, 2);
        let is_heavy = kind.replaces_nodes() || kind == Kind::LeaderWorkerSet;
        Self {
            subject: Workload { kind, name: "app" },
            units: if is_heavy { rng.i64(3..=4) } else { rng.i64(3..=6) },
            neighbour: shares_budget.then_some(Workload { kind: neighbour_kind, name: "peer" }),
            spare: (shares_budget || !one_in(rng, 5)).then(|| pick(rng, &[1, 1, 2]) * pods_per_unit(kind)),
            control_plane_nodes: if has_control_plane { 3 } else { 0 },
            in_place: kind == Kind::Deployment && one_in(rng, 3),
            on_delete: kind == Kind::StatefulSet && one_in(rng, 4),
        }
    }

    pub fn workloads(&self) -> Vec<Workload> {
        [self.subject].into_iter().chain(self.neighbour).collect()
    }

    pub fn describe(&self) -> String {
        let mut parts = vec![format!("{} has {} units", self.subject, self.units)];
        parts.extend(self.spare.map(|spare| format!("its PDB can spare {spare}")));
        parts.extend(self.neighbour.map(|neighbour| format!("{neighbour} shares that PDB")));
        let traits = [
            (self.control_plane_nodes > 0, "the first three nodes are the control plane"),
            (self.in_place, "it has no room to surge"),
            (self.on_delete, "its own strategy is OnDelete"),
        ];
        parts.extend(traits.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned()));
        parts.join("; ")
    }

    pub fn build(&self) -> Cluster {
        let mut cluster = Cluster::new();
        let kind = self.subject.kind;
        let nodes = match kind {
            Kind::MachineDeployment => 0,
            Kind::DaemonSet | Kind::Nodes => self.units,
            _ if self.in_place => self.units,
            _ => 2,
        };
        (0..nodes).for_each(|index| self.add_node(&mut cluster, index));
        if kind == Kind::MachineDeployment {
            self.install_machines(&mut cluster);
        } else if kind != Kind::Nodes {
            create(&mut cluster, kind.resource(), "app", self.spec(self.subject, self.units));
        }
        cluster.settle();

        let tenant = Workload { kind: Kind::Deployment, name: "tenant" };
        let mut pods = self.units * pods_per_unit(kind);
        if kind.replaces_nodes() {
            pods = TENANT_REPLICAS;
            create(&mut cluster, tenant.kind.resource(), tenant.name, self.spec(tenant, pods));
        }
        if let Some(peer) = self.neighbour {
            pods += NEIGHBOUR_REPLICAS;
            create(&mut cluster, peer.kind.resource(), peer.name, self.spec(peer, NEIGHBOUR_REPLICAS));
        }
        if let Some(spare) = self.spare {
            create(&mut cluster, BUDGETS, "shared", self.budget(pods, spare));
        }
        cluster.settle();
        cluster.set_time(EPOCH);
        cluster
    }

    pub fn add_node(&self, cluster: &mut Cluster, index: i64) {
        let mut labels = json!({"pool": "app", ZONE: format!("zone-{}", index % 2)});
        if index < self.control_plane_nodes {
            labels[CONTROL_PLANE] = "".into();
        }
        let kubelet = Version::FIRST.name(Kind::Nodes);
        let additions = json!({"metadata": {"labels": labels}});
        let node = ready_node(&format!("node-{index}"), &kubelet, cluster.now(), &additions);
        cluster.write(Actor::Outsider, Write::Create(node));
    }

    fn budget(&self, pods: i64, spare: i64) -> Value {
        let selector = json!({"matchLabels": {"tier": "shared"}});
        // Only these have a scale that the disruption controller can read.
        let has_scale = matches!(self.subject.kind, Kind::Deployment | Kind::StatefulSet);
        if has_scale && self.neighbour.is_none() && pods % 2 == 0 {
            json!({"selector": selector, "maxUnavailable": spare})
        } else {
            json!({"selector": selector, "minAvailable": pods - spare})
        }
    }

    fn spec(&self, workload: Workload, replicas: i64) -> Value {
        let is_subject = workload == self.subject;
        let mut container = json!({"name": "main", "image": image("v1")});
        if is_subject && self.in_place {
            container["ports"] = json!([{"containerPort": 443, "hostPort": 443}]);
        }
        let labels = json!({"app": workload.name, "tier": "shared"});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let common = json!({"selector": {"matchLabels": {"app": workload.name}}, "template": template});
        let rolling = |limits: Value| json!({"type": "RollingUpdate", "rollingUpdate": limits});
        match workload.kind {
            Kind::DaemonSet => common
                .merged(&json!({"updateStrategy": rolling(json!({"maxSurge": 0, "maxUnavailable": 1}))})),
            Kind::Deployment => common.merged(&json!({
                "replicas": replicas,
                "progressDeadlineSeconds": 600,
                "strategy": rolling(json!({"maxSurge": "25%", "maxUnavailable": "25%"})),
            })),
            Kind::StatefulSet => {
                let on_delete = is_subject && self.on_delete;
                let strategy =
                    if on_delete { json!({"type": "OnDelete"}) } else { rolling(json!({"partition": 0})) };
                common.merged(
                    &json!({"replicas": replicas, "podManagementPolicy": "Parallel", "updateStrategy": strategy}),
                )
            }
            _ => json!({
                "replicas": replicas,
                "networkConfig": {"subdomainPolicy": "Shared"},
                "rolloutStrategy": {
                    "type": "RollingUpdate",
                    "rollingUpdateConfiguration": {"partition": 0, "maxUnavailable": 1, "maxSurge": 0},
                },
                "leaderWorkerTemplate": {
                    "size": GROUP_SIZE,
                    "restartPolicy": "RecreateGroupOnPodRestart",
                    "workerTemplate": template,
                },
            }),
        }
    }

    /// A cluster that manages itself.
    fn install_machines(&self, cluster: &mut Cluster) {
        let machine = |version: &str, labels: Value| {
            json!({
                "metadata": {"labels": labels.merged(&json!({"cluster.x-k8s.io/cluster-name": "home"}))},
                "spec": {
                    "clusterName": "home",
                    "version": version,
                    "bootstrap": {"dataSecretName": "join"},
                    "infrastructureRef": {"kind": "DemoMachineTemplate", "name": "standard"},
                },
            })
        };
        let home = json!({"spec": {}, "status": {"failureDomains": [{"name": "zone-0"}]}});
        let control = machine("v1.34.0", json!({"cluster.x-k8s.io/control-plane": ""}))
            .merged(&json!({"spec": {"failureDomain": "zone-0"}}));
        for (resource, name, object) in [(CLUSTERS, "home", home), (MACHINES, "control", control)] {
            cluster.write(Actor::Outsider, Write::Create(Object::draft(resource, NAMESPACE, name, object)));
        }
        let labels = json!({"cluster.x-k8s.io/deployment-name": "app", "pool": "app"});
        let template = machine(&Version::FIRST.name(Kind::MachineDeployment), labels);
        let limits = json!({"maxSurge": 1, "maxUnavailable": 0});
        let spec = json!({
            "clusterName": "home",
            "replicas": self.units,
            "rollout": {"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}},
            "selector": {"matchLabels": template["metadata"]["labels"]},
            "template": template,
        });
        create(cluster, Kind::MachineDeployment.resource(), "app", spec);
    }
}

pub fn pods_per_unit(kind: Kind) -> i64 {
    if kind == Kind::LeaderWorkerSet { GROUP_SIZE } else { 1 }
}

fn create(cluster: &mut Cluster, resource: Resource, name: &str, spec: Value) {
    let object = Object::draft(resource, NAMESPACE, name, json!({"spec": spec}));
    cluster.write(Actor::Outsider, Write::Create(object));
}
