//! Where v1beta2 and v1beta1 of Cluster API differ.

use serde_json::Value;

use crate::{
    kinds::Layout,
    model::{Condition, DynamicObject, Listing, Reader, Resource, Unknown, WatchKey},
    rollout::Rollout,
};

pub const GROUP: &str = "cluster.x-k8s.io";
pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

pub struct Api {
    pub version: &'static str,
    pub layout: Layout,
    /// The status field that counts new Machines.
    pub updated: &'static str,
    pub drain_timeout: &'static str,
    conditions: &'static str,
}

/// Labels, annotations, timeouts and taints reach existing Machines with no rollout, so they are left out.
const LAYOUT: Layout = Layout {
    base: "/spec/template/spec",
    fields: &["version", "bootstrap", "infrastructureRef", "failureDomain"],
    restart: Some("/spec/rollout/after"),
    gate_field: "/spec/rollout/strategy/type",
    gate_advice: "Set the strategy's type to OnDelete in the manifest",
    gate_default: r#""RollingUpdate""#,
    min_ready: Some("/spec/template/spec/minReadySeconds"),
    borrows: &["/spec/rollout/strategy"],
    ..Layout::BARE
};

static V1BETA2: Api = Api {
    version: "v1beta2",
    layout: LAYOUT,
    updated: "upToDateReplicas",
    drain_timeout: "/spec/deletion/nodeDrainTimeoutSeconds",
    conditions: "/status/conditions",
};

static V1BETA1: Api = Api {
    version: "v1beta1",
    layout: Layout {
        restart: Some("/spec/rolloutAfter"),
        gate_field: "/spec/strategy/type",
        min_ready: Some("/spec/minReadySeconds"),
        borrows: &["/spec/strategy"],
        ..LAYOUT
    },
    updated: "updatedReplicas",
    drain_timeout: "/spec/nodeDrainTimeout",
    conditions: "/status/v1beta2/conditions",
};

impl Api {
    pub const ALL: [&'static Self; 2] = [&V1BETA2, &V1BETA1];

    pub fn served(reader: &Reader, namespace: &str) -> &'static Self {
        match reader.list::<DynamicObject>(WatchKey::within(V1BETA2.deployments(), namespace)) {
            Err(Unknown::NotServed) => &V1BETA1,
            _ => &V1BETA2,
        }
    }

    pub fn of(rollout: &Rollout) -> &'static Self {
        if rollout.resource.version == V1BETA1.version { &V1BETA1 } else { &V1BETA2 }
    }

    pub fn deployments(&self) -> Resource {
        Resource::new(GROUP, self.version, "machinedeployments", "MachineDeployment")
    }

    pub fn sets(&self) -> Resource {
        Resource::new(GROUP, self.version, "machinesets", "MachineSet")
    }

    pub fn machines(&self) -> Resource {
        Resource::new(GROUP, self.version, "machines", "Machine")
    }

    pub fn clusters(&self) -> Resource {
        Resource::new(GROUP, self.version, "clusters", "Cluster")
    }

    pub fn drain_rules(&self) -> Resource {
        Resource::new(GROUP, self.version, "machinedrainrules", "MachineDrainRule")
    }

    /// Before v1.9 there are only the older conditions.
    pub fn condition<'d>(&self, object: &'d DynamicObject, kind: &str) -> Option<Condition<'d>> {
        object.condition(self.conditions, kind).or_else(|| object.condition("/status/conditions", kind))
    }
}

/// Every object of a resource in the rollout's namespace.
pub fn beside<'a>(reader: &Reader<'a>, rollout: &Rollout, resource: Resource) -> Listing<'a, DynamicObject> {
    reader.list(WatchKey::within(resource, &rollout.target.key.namespace))
}

/// The resource and name in an object reference. v1beta1 has `apiVersion` where v1beta2 has `apiGroup`.
pub fn referent(reference: &Value) -> Option<(Resource, &str)> {
    let of_version = || reference["apiVersion"].as_str()?.split('/').next();
    let group = reference["apiGroup"].as_str().or_else(of_version).unwrap_or_default();
    Some((Resource::referred_to(group, reference["kind"].as_str()?), reference["name"].as_str()?))
}

pub fn cluster_name(rollout: &Rollout) -> &str {
    let by_label = || rollout.object()?.meta.labels.get(CLUSTER_NAME);
    rollout.at("/spec/clusterName").as_str().or_else(by_label).unwrap_or_default()
}

pub fn cluster<'a>(reader: &Reader<'a>, rollout: &Rollout) -> Option<&'a std::sync::Arc<DynamicObject>> {
    beside(reader, rollout, Api::of(rollout).clusters())
        .ok()?
        .get(&rollout.target.key.namespace, cluster_name(rollout))
}
