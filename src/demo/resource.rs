//! The kinds of object that the demo knows, and where they live in the API.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub plural: &'static str,
    pub api_version: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
}

const CLUSTER_API: &str = "cluster.x-k8s.io/v1beta2";

pub const ENDPOINT_SLICES: Resource = Resource::new("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
pub const EVENTS: Resource = Resource::new("v1", "Event", "events");
pub const LEASES: Resource = Resource::new("coordination.k8s.io/v1", "Lease", "leases");
pub const NAMESPACES: Resource = Resource::new("v1", "Namespace", "namespaces").cluster_wide();
pub const NODES: Resource = Resource::new("v1", "Node", "nodes").cluster_wide();
pub const PODS: Resource = Resource::new("v1", "Pod", "pods");
pub const SECRETS: Resource = Resource::new("v1", "Secret", "secrets");
pub const SERVICES: Resource = Resource::new("v1", "Service", "services");
pub const BUDGETS: Resource = Resource::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
pub const DAEMON_SETS: Resource = Resource::new("apps/v1", "DaemonSet", "daemonsets");
pub const DEPLOYMENTS: Resource = Resource::new("apps/v1", "Deployment", "deployments");
pub const REPLICA_SETS: Resource = Resource::new("apps/v1", "ReplicaSet", "replicasets");
pub const REVISIONS: Resource = Resource::new("apps/v1", "ControllerRevision", "controllerrevisions");
pub const STATEFUL_SETS: Resource = Resource::new("apps/v1", "StatefulSet", "statefulsets");
pub const LEADER_WORKER_SETS: Resource =
    Resource::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets");
pub const CLUSTERS: Resource = Resource::new(CLUSTER_API, "Cluster", "clusters");
pub const MACHINES: Resource = Resource::new(CLUSTER_API, "Machine", "machines");
pub const MACHINE_DEPLOYMENTS: Resource =
    Resource::new(CLUSTER_API, "MachineDeployment", "machinedeployments");
pub const MACHINE_SETS: Resource = Resource::new(CLUSTER_API, "MachineSet", "machinesets");

pub const SERVED: &[Resource] = &[
    ENDPOINT_SLICES,
    EVENTS,
    NAMESPACES,
    NODES,
    PODS,
    SERVICES,
    BUDGETS,
    DAEMON_SETS,
    DEPLOYMENTS,
    REPLICA_SETS,
    REVISIONS,
    STATEFUL_SETS,
    LEADER_WORKER_SETS,
    CLUSTERS,
    MACHINES,
    MACHINE_DEPLOYMENTS,
    MACHINE_SETS,
    Resource::new("v1", "PersistentVolume", "persistentvolumes").cluster_wide(),
    Resource::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    Resource::new("v1", "ResourceQuota", "resourcequotas"),
    SECRETS,
    Resource::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    LEASES,
    Resource::new(CLUSTER_API, "MachineDrainRule", "machinedrainrules"),
];

impl Resource {
    const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { plural, api_version, kind, namespaced: true }
    }

    const fn cluster_wide(self) -> Self {
        Self { namespaced: false, ..self }
    }

    /// Empty for the core group.
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The collection's URL path. An empty namespace means all of them.
    pub fn path(self, namespace: &str) -> String {
        let Self { api_version, plural, .. } = self;
        let root = if api_version.contains('/') { "apis" } else { "api" };
        if self.namespaced && !namespace.is_empty() {
            format!("/{root}/{api_version}/namespaces/{namespace}/{plural}")
        } else {
            format!("/{root}/{api_version}/{plural}")
        }
    }
}
