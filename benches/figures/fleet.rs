//! A large cluster with no controllers in it, so that the machine is quiet while it is measured.
//!
//! The DaemonSet `system/agent` waits a quarter of the way through a rollout. Each node also has
//! nine pods of Deployments in `apps`, all at rest, each Deployment with a budget and a Service.

use std::path::PathBuf;
use std::thread;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::harness::{Api, Json, Plane};
use crate::objects::{self, condition, hex, node_name};
use crate::programs;

pub const PODS_PER_NODE: usize = 10;
const REPLICAS: usize = 50;
const WRITERS: usize = 8;

pub struct Fleet {
    api: Api,
    pub nodes: usize,
    /// What points a program at it.
    pub environment: Vec<(&'static str, PathBuf)>,
    plane: Plane,
}

impl Fleet {
    pub fn create(nodes: usize) -> Result<Self> {
        ensure!(
            (50..=10_000).contains(&nodes) && nodes.is_multiple_of(50),
            "NODES is a multiple of 50, up to 10000"
        );
        println!(
            "\n{nodes} nodes, {} pods, {} cores",
            nodes * PODS_PER_NODE,
            thread::available_parallelism()?
        );
        let plane = Plane::bare(&format!("fleet-{}", fastrand::u32(..)));
        let environment = programs::environment(&plane.admin_kubeconfig())?;
        let fleet = Self { api: plane.api.clone(), nodes, environment, plane };
        for namespace in ["system", "apps"] {
            fleet.api.create("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        }
        in_parallel(nodes, |index| {
            fleet.api.create("/api/v1/nodes", objects::node(index));
            // Admission taints a new node as not ready, and here no controller lifts that.
            fleet
                .api
                .patch(&format!("/api/v1/nodes/{}", node_name(index)), json!({"spec": {"taints": null}}));
        });
        fleet.add_agent();
        in_parallel(nodes * (PODS_PER_NODE - 1) / REPLICAS, |number| fleet.add_app(number));
        Ok(fleet)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.plane.admin_kubeconfig()
    }

    /// The agent is new on the nodes before this one.
    pub fn updated(&self) -> usize {
        self.nodes / 4
    }

    /// Changes the restart count of the agent's pod on this node.
    pub fn set_restarts(&self, node: usize, restarts: usize) {
        let patch =
            json!([{"op": "replace", "path": "/status/containerStatuses/0/restartCount", "value": restarts}]);
        let path = format!("/api/v1/namespaces/system/pods/agent-{node}/status");
        self.api.send("PATCH", &path, "json-patch+json", &patch).expect("a pod's update");
    }

    /// Deletes the agent's pod on this node and makes another, with an event about it: four writes.
    pub fn renew_pod(&self, node: usize, serial: usize) {
        let name = format!("agent-{node}");
        let path = format!("/api/v1/namespaces/system/pods/{name}");
        let old = self.api.get(&path);
        let at_once = json!({"gracePeriodSeconds": 0});
        self.api.send("DELETE", &path, "json", &at_once).expect("a pod's removal");
        let fresh = json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
        self.add_pod("system", &merged(&old, fresh), &name, node);
        self.api.create(
            "/api/v1/namespaces/system/events",
            json!({
                "metadata": {"name": format!("{name}.{serial}")},
                "involvedObject": {"kind": "Pod", "namespace": "system", "name": name},
                "reason": "Started", "message": format!("Started container {}", hex(serial, 64)),
            }),
        );
    }

    fn add_agent(&self) {
        let apps = "/apis/apps/v1/namespaces/system";
        let spec = json!({
            "selector": {"matchLabels": {"app": "agent"}},
            "updateStrategy": {"type": "OnDelete"},
            "template": objects::template("agent", "v1"),
        });
        let old = self
            .api
            .create(&format!("{apps}/daemonsets"), json!({"metadata": {"name": "agent"}, "spec": spec}));
        let change = json!({"spec": {"template": objects::template("agent", "v2")}});
        let new = self.api.patch(&format!("{apps}/daemonsets/agent"), change);
        let [old_pods, new_pods] = [(1, &old), (2, &new)].map(|(number, agent)| {
            let pods = child_of(agent, "controller-revision-hash", &hex(number, 10));
            let template = merged(&agent["spec"]["template"], json!({"$patch": "replace"}));
            let revision = json!({"metadata": pods["metadata"], "revision": number, "data": {"spec": {"template": template}}});
            self.api.create(&format!("{apps}/controllerrevisions"), revision);
            pods
        });
        let all = self.nodes;
        self.set_status(&format!("{apps}/daemonsets"), &new, json!({
            "observedGeneration": 2, "updatedNumberScheduled": self.updated(),
            "desiredNumberScheduled": all, "currentNumberScheduled": all, "numberReady": all, "numberAvailable": all,
        }));
        self.add_budget("system", "agent", all);
        in_parallel(all, |node| {
            let pod = if node < self.updated() { &new_pods } else { &old_pods };
            let pod = merged(pod, json!({"spec": objects::pinned_to(&node_name(node))}));
            self.add_pod("system", &pod, &format!("agent-{node}"), node);
        });
    }

    fn add_app(&self, number: usize) {
        let (apps, app) = ("/apis/apps/v1/namespaces/apps", format!("app-{number:03}"));
        let revision = json!({"deployment.kubernetes.io/revision": "1"});
        let template =
            merged(&objects::template(&app, "v1"), json!({"spec": objects::peer_rules(&app, number)}));
        let spec =
            json!({"replicas": REPLICAS, "selector": {"matchLabels": {"app": app}}, "template": template});
        let at_rest = json!({"observedGeneration": 1, "replicas": REPLICAS, "readyReplicas": REPLICAS, "availableReplicas": REPLICAS});

        let deployments = format!("{apps}/deployments");
        let deployment = self
            .api
            .create(&deployments, json!({"metadata": {"name": app, "annotations": revision}, "spec": spec}));
        let conditions = [condition("Progressing", true, "NewReplicaSetAvailable")];
        self.set_status(
            &deployments,
            &deployment,
            merged(&at_rest, json!({"updatedReplicas": REPLICAS, "conditions": conditions})),
        );

        let (sets, hash) = (format!("{apps}/replicasets"), hex(number, 10));
        let metadata = merged(
            &child_of(&deployment, "pod-template-hash", &hash)["metadata"],
            json!({"annotations": revision}),
        );
        let labels = &metadata["labels"];
        let spec = merged(
            &spec,
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}),
        );
        let set = self.api.create(&sets, json!({"metadata": metadata, "spec": spec}));
        self.set_status(&sets, &set, at_rest);

        self.add_budget("apps", &app, REPLICAS);
        let pod = child_of(&set, "pod-template-hash", &hash);
        let serials = number * REPLICAS..(number + 1) * REPLICAS;
        let pods: Vec<_> =
            serials.map(|serial| (format!("{}-{serial}", set.name()), serial % self.nodes)).collect();
        pods.iter().for_each(|(name, node)| self.add_pod("apps", &pod, name, *node));
        self.add_service(&app, &pods);
    }

    fn add_service(&self, app: &str, pods: &[(String, usize)]) {
        let spec = json!({"clusterIP": "None", "selector": {"app": app}});
        self.api.create("/api/v1/namespaces/apps/services", json!({"metadata": {"name": app}, "spec": spec}));
        let endpoint = |(host, (name, node)): (usize, &(String, usize))| json!({"addresses": [format!("192.0.2.{host}")], "nodeName": node_name(*node), "targetRef": {"name": name}});
        self.api.create(
            "/apis/discovery.k8s.io/v1/namespaces/apps/endpointslices",
            json!({
                "metadata": {"name": app, "labels": {"kubernetes.io/service-name": app}},
                "addressType": "IPv4",
                "endpoints": (1..).zip(pods).map(endpoint).collect::<Vec<_>>(),
            }),
        );
    }

    fn add_pod(&self, namespace: &str, pod: &Value, name: &str, node: usize) {
        let pods = format!("/api/v1/namespaces/{namespace}/pods");
        let pod = self.api.create(
            &pods,
            merged(pod, json!({"metadata": {"name": name}, "spec": {"nodeName": node_name(node)}})),
        );
        self.set_status(&pods, &pod, objects::running(&pod["spec"]["containers"][0]["image"], node));
    }

    fn add_budget(&self, namespace: &str, app: &str, pods: usize) {
        let (budgets, spare) =
            (format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"), pods / 10);
        let spec = json!({"selector": {"matchLabels": {"app": app}}, "minAvailable": pods - spare});
        let budget = self.api.create(&budgets, json!({"metadata": {"name": app}, "spec": spec}));
        self.set_status(
            &budgets,
            &budget,
            json!({
                "observedGeneration": 1, "disruptionsAllowed": spare,
                "expectedPods": pods, "currentHealthy": pods, "desiredHealthy": pods - spare,
            }),
        );
    }

    fn set_status(&self, collection: &str, object: &Value, status: Value) {
        let path = format!("{collection}/{}/status", object.name());
        self.api.send("PUT", &path, "json", &merged(object, json!({"status": status}))).expect("a status");
    }
}

/// The workload's template, owned by it and labelled with a revision's hash.
fn child_of(workload: &Value, label: &str, hash: &str) -> Value {
    let (kind, name, uid) = (&workload["kind"], workload.name(), workload.uid());
    let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": uid, "controller": true});
    let metadata =
        json!({"name": format!("{name}-{hash}"), "labels": {label: hash}, "ownerReferences": [owner]});
    merged(&workload["spec"]["template"], json!({"metadata": metadata}))
}

fn merged(base: &Value, changes: Value) -> Value {
    let mut result = base.clone();
    json_patch::merge(&mut result, &changes);
    result
}

pub fn in_parallel(count: usize, job: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        for first in 0..WRITERS {
            let job = &job;
            scope.spawn(move || (first..count).step_by(WRITERS).for_each(job));
        }
    });
}
