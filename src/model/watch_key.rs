//! What can be watched.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use super::{Key, Name, Sampling};

const ADMISSION: &str = "admissionregistration.k8s.io";

/// A collection in the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub plural: &'static str,
    pub kind: &'static str,
}

impl Resource {
    pub const PODS: Self = Self::new("", "v1", "pods", "Pod");
    pub const NODES: Self = Self::new("", "v1", "nodes", "Node");
    pub const EVENTS: Self = Self::new("", "v1", "events", "Event");
    pub const SECRETS: Self = Self::new("", "v1", "secrets", "Secret");
    pub const SERVICES: Self = Self::new("", "v1", "services", "Service");
    pub const NAMESPACES: Self = Self::new("", "v1", "namespaces", "Namespace");
    pub const CLAIMS: Self = Self::new("", "v1", "persistentvolumeclaims", "PersistentVolumeClaim");
    pub const VOLUMES: Self = Self::new("", "v1", "persistentvolumes", "PersistentVolume");
    pub const BUDGETS: Self = Self::new("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget");
    pub const DAEMON_SETS: Self = Self::new("apps", "v1", "daemonsets", "DaemonSet");
    pub const DEPLOYMENTS: Self = Self::new("apps", "v1", "deployments", "Deployment");
    pub const REPLICA_SETS: Self = Self::new("apps", "v1", "replicasets", "ReplicaSet");
    pub const STATEFUL_SETS: Self = Self::new("apps", "v1", "statefulsets", "StatefulSet");
    pub const REVISIONS: Self = Self::new("apps", "v1", "controllerrevisions", "ControllerRevision");
    pub const ENDPOINT_SLICES: Self = Self::new("discovery.k8s.io", "v1", "endpointslices", "EndpointSlice");
    pub const QUOTAS: Self = Self::new("", "v1", "resourcequotas", "ResourceQuota");
    pub const LEADER_WORKER_SETS: Self =
        Self::new("leaderworkerset.x-k8s.io", "v1", "leaderworkersets", "LeaderWorkerSet");
    pub const JOBS: Self = Self::new("batch", "v1", "jobs", "Job");
    pub const ATTACHMENTS: Self = Self::new("storage.k8s.io", "v1", "volumeattachments", "VolumeAttachment");
    pub const API_SERVICES: Self = Self::new("apiregistration.k8s.io", "v1", "apiservices", "APIService");
    pub const WEBHOOKS: [Self; 2] = [
        Self::new(ADMISSION, "v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"),
        Self::new(ADMISSION, "v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"),
    ];
    /// Two paths at which the API server describes itself. Each is read as a list of one.
    pub const SERVER_VERSION: Self = Self::new("", "v1", "version", "Version");
    pub const SERVER_METRICS: Self = Self::new("", "v1", "metrics", "Metrics");
    /// Two sources of samples. Each is read as a list of one `Samples`.
    pub const POD_METRICS: Self = Self::new("metrics.k8s.io", "v1beta1", "pods", "PodMetrics");
    pub const PROMETHEUS: Self = Self::new("", "v1", "prometheus", "Prometheus");
    pub const LEASES: Self = Self::new("coordination.k8s.io", "v1", "leases", "Lease");
    pub const AUTOSCALERS: Self =
        Self::new("autoscaling", "v2", "horizontalpodautoscalers", "HorizontalPodAutoscaler");

    pub const fn new(
        group: &'static str,
        version: &'static str,
        plural: &'static str,
        kind: &'static str,
    ) -> Self {
        Self { group, version, plural, kind }
    }

    /// The resource that an object reference names. A reference has no version or plural, so its watch asks
    /// discovery for them.
    pub fn referred_to(group: &str, kind: &str) -> Self {
        Self::new(intern(group), "", "", intern(kind))
    }

    pub fn is_polled(&self) -> bool {
        [Self::SERVER_VERSION, Self::SERVER_METRICS].contains(self)
    }

    pub fn needs_discovery(&self) -> bool {
        self.version.is_empty()
    }

    pub fn discovered(self, version: &str, plural: &str) -> Self {
        Self { version: intern(version), plural: intern(plural), ..self }
    }

    /// "pods", or its kind where only discovery knows the plural.
    pub fn name(&self) -> &'static str {
        if self.needs_discovery() { self.kind } else { self.plural }
    }

    pub fn api_version(&self) -> String {
        match self.group {
            "" => self.version.to_owned(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// The collection's URL path. An empty namespace means all of them, or a cluster-scoped resource.
    pub fn collection_path(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        match namespace {
            "" => format!("/{root}/{}/{}", self.api_version(), self.plural),
            _ => format!("/{root}/{}/namespaces/{namespace}/{}", self.api_version(), self.plural),
        }
    }

    pub fn path(&self, key: &Key) -> String {
        format!("{}/{}", self.collection_path(&key.namespace), key.name)
    }
}

/// Keeps each distinct name for good, so that a `Resource` stays `Copy`.
fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = names.get(name).copied().unwrap_or_else(|| String::leak(name.to_owned()));
    names.insert(kept);
    kept
}

/// Which cluster a request goes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClusterRef {
    /// The cluster of the current context.
    #[default]
    Current,
    /// The workload cluster of this Cluster API `Cluster`.
    Workload(Key),
}

/// One watch. Empty strings leave that filter out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchKey {
    pub side: ClusterRef,
    pub resource: Resource,
    pub namespace: Name,
    pub labels: String,
    pub fields: String,
    pub sampling: Option<Arc<Sampling>>,
}

impl WatchKey {
    pub fn all(resource: Resource) -> Self {
        Self::within(resource, "")
    }

    pub fn within(resource: Resource, namespace: &str) -> Self {
        Self {
            side: ClusterRef::Current,
            resource,
            namespace: namespace.into(),
            labels: String::new(),
            fields: String::new(),
            sampling: None,
        }
    }

    pub fn labelled(self, selector: impl ToString) -> Self {
        Self { labels: selector.to_string(), ..self }
    }

    pub fn with_field(self, path: &str, value: &str) -> Self {
        Self { fields: format!("{path}={value}"), ..self }
    }

    pub fn sampled(self, sampling: Sampling) -> Self {
        Self { sampling: Some(sampling.into()), ..self }
    }

    pub fn on(self, side: &ClusterRef) -> Self {
        Self { side: side.clone(), ..self }
    }
}
