//! Workloads, and the budgets and Services around them. Each starts from [`Lab::template`], on `NAME:v1`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{History, Json, Lab, eventually, stop_slowly, wait_until};

impl Lab {
    /// Has a pod on each of the lab's nodes.
    pub fn daemon_set(&self, name: &str) -> Draft<'_> {
        self.draft("DaemonSet", name, self.nodes().len())
    }

    pub fn stateful_set(&self, name: &str, replicas: usize) -> Draft<'_> {
        self.draft("StatefulSet", name, replicas).spec(json!({"replicas": replicas}))
    }

    pub fn deployment(&self, name: &str, replicas: usize) -> Draft<'_> {
        self.draft("Deployment", name, replicas).spec(json!({"replicas": replicas}))
    }

    fn draft(&self, kind: &str, name: &str, pods: usize) -> Draft<'_> {
        let manifest = json!({
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": {"name": name},
            "spec": {
                "selector": {"matchLabels": {"app": name}},
                "template": self.template(name, "v1"),
            },
        });
        let path = self.path("apps/v1", &format!("{}s/{name}", kind.to_lowercase()));
        Draft { workload: Workload { lab: self, name: name.to_owned(), path }, manifest, pods }
    }
}

#[must_use]
#[derive(Clone)]
pub struct Draft<'a> {
    workload: Workload<'a>,
    pub manifest: Value,
    pods: usize,
}

impl<'a> Draft<'a> {
    /// Merges `changes` into the manifest.
    pub fn with(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.manifest, &changes);
        self
    }

    pub fn spec(self, changes: Value) -> Self {
        self.with(json!({"spec": changes}))
    }

    pub fn pod_spec(self, changes: Value) -> Self {
        self.spec(json!({"template": {"spec": changes}}))
    }

    /// Merges `changes` into the container `main`.
    pub fn container(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.manifest["spec"]["template"]["spec"]["containers"][0], &changes);
        self
    }

    pub fn tagged(self, tag: &str) -> Self {
        let image = format!("{}:{tag}", self.workload.name);
        self.container(json!({"image": image}))
    }

    pub fn min_ready_seconds(self, seconds: u32) -> Self {
        self.spec(json!({"minReadySeconds": seconds}))
    }

    /// Each pod takes this long to go, whichever image `main` is on.
    pub fn slow_stop(mut self, seconds: u32) -> Self {
        stop_slowly(&mut self.manifest["spec"]["template"], seconds);
        self
    }

    /// Spreads the pods evenly over the nodes that can take them.
    pub fn spread(self) -> Self {
        let constraint = json!({
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": self.manifest["spec"]["selector"],
        });
        self.pod_spec(json!({"topologySpreadConstraints": [constraint]}))
    }

    /// For a DaemonSet that does not cover every node.
    pub fn expecting(self, pods: usize) -> Self {
        Self { pods, ..self }
    }

    /// Creates it, and waits until its pods are ready.
    #[track_caller]
    pub fn create(self) -> Workload<'a> {
        let (collection, _) = self.workload.path.rsplit_once('/').expect("a path");
        self.workload.lab.api.create(collection, self.manifest.clone());
        self.ready()
    }

    /// Waits for the pods of a manifest that the test has applied itself.
    #[track_caller]
    pub fn ready(self) -> Workload<'a> {
        self.workload.settles_on(self.manifest["spec"]["template"].tag(), self.pods);
        self.workload
    }
}

#[derive(Clone)]
pub struct Workload<'a> {
    lab: &'a Lab,
    name: String,
    pub path: String,
}

impl Workload<'_> {
    pub fn get(&self) -> Value {
        self.lab.api.get(&self.path)
    }

    /// A strategic merge patch by someone else. Returns once the controller has seen it.
    pub fn patch(&self, patch: Value) {
        self.lab.api.patch_by_key(&self.path, patch);
        self.observed();
    }

    pub fn set_tag(&self, tag: &str) {
        let container = json!({"name": "main", "image": format!("{}:{tag}", self.name)});
        self.patch(json!({"spec": {"template": {"spec": {"containers": [container]}}}}));
    }

    /// The object, once its controller has acted on the latest spec.
    #[track_caller]
    pub fn observed(&self) -> Value {
        let current =
            |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
        wait_until("the controller to observe the spec", || self.get(), current)
    }

    /// All that a rollout may borrow and must give back: the spec but for the template, and our annotations.
    pub fn settings(&self) -> Value {
        let object = self.get();
        let mut settings = object["spec"].clone();
        json_patch::merge(&mut settings, &json!({"template": null, "annotations": object.our_annotations()}));
        settings
    }

    fn pods_path(&self) -> String {
        self.lab.path("v1", &format!("pods?labelSelector=app={}", self.name))
    }

    pub fn pods(&self) -> Vec<Value> {
        self.lab.api.list(&self.pods_path())
    }

    pub fn pods_tagged(&self, tag: &str) -> Vec<Value> {
        self.pods().into_iter().filter(|pod| pod.tag() == tag).collect()
    }

    #[track_caller]
    pub fn pod_on(&self, node: &str) -> Value {
        self.pods().into_iter().find(|pod| pod.node() == node).expect("a pod on the node")
    }

    /// Waits until `main` runs in a pod with this tag, on this node. The kubelet then has no more to say of one
    /// that is tagged `never`, so its status is the test's to write.
    #[track_caller]
    pub fn running_on(&self, node: &str, tag: &str) -> Value {
        let wanted =
            |pod: &Value| pod.node() == node && pod.tag() == tag && pod["status"]["phase"] == "Running";
        let pods = self.until(&format!("a pod on {tag} to run on {node}"), |pods| pods.iter().any(wanted));
        pods.into_iter().find(wanted).expect("the pod")
    }

    /// Sorted, with a node once for each such pod on it.
    pub fn nodes_with(&self, tag: &str) -> Vec<String> {
        let mut nodes: Vec<_> = self.pods_tagged(tag).iter().map(|pod| pod.node().to_owned()).collect();
        nodes.sort();
        nodes
    }

    pub fn names_with(&self, tag: &str) -> Vec<String> {
        self.pods_tagged(tag).iter().map(|pod| pod.name().to_owned()).collect()
    }

    pub fn ready_with(&self, tag: &str) -> usize {
        self.pods_tagged(tag).iter().filter(|pod| pod.is_ready()).count()
    }

    pub fn follow_pods(&self) -> History {
        self.lab.follow(&self.pods_path())
    }

    pub fn follow(&self) -> History {
        let (collection, _) = self.path.rsplit_once('/').expect("a path");
        self.lab.follow(&format!("{collection}?fieldSelector=metadata.name={}", self.name))
    }

    /// Waits until the only pods are `count` ready ones with this tag.
    #[track_caller]
    pub fn settles_on(&self, tag: &str, count: usize) {
        let wanted = |pod: &Value| pod.is_ready() && pod.tag() == tag;
        self.until(&format!("{count} ready pods on {tag}, and no others"), |pods| {
            pods.len() == count && pods.iter().all(wanted)
        });
    }

    /// Proves that the controller leaves exactly so many pods of each tag.
    ///
    /// A controller acts before it reports. So once its status counts these pods and their readiness under the
    /// latest spec, whatever it was going to do about them would show.
    #[track_caller]
    pub fn rests_at(&self, expected: &[(&str, usize)]) {
        let expected: BTreeMap<_, _> = expected.iter().copied().filter(|&(_, count)| count > 0).collect();
        let versions = |pods: &[Value]| pods.iter().map(Json::version).collect::<Vec<_>>();
        eventually(&format!("{} to rest at {expected:?}", self.name), || {
            let pods = self.pods();
            let status = &self.observed()["status"];
            let mut found = BTreeMap::new();
            pods.iter().for_each(|pod| *found.entry(pod.tag()).or_default() += 1);
            let ready = pods.iter().filter(|pod| pod.is_ready()).count() as u64;
            let reported = status["numberReady"].as_u64().or(status["readyReplicas"].as_u64()).unwrap_or(0);
            let moving = pods.iter().any(|pod| pod.is_terminating() || is_about_to_start(pod));
            let at_rest = !moving && reported == ready && versions(&pods) == versions(&self.pods());
            if at_rest && found == expected { Ok(()) } else { Err(format!("{status}\n{}", describe(&pods))) }
        });
    }

    /// Waits until the pods are `good`, and returns them.
    #[track_caller]
    pub fn until(&self, what: &str, good: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        eventually(what, || {
            let pods = self.pods();
            if good(&pods) { Ok(pods) } else { Err(describe(&pods)) }
        })
    }

    /// Adds a PodDisruptionBudget over the pods, and waits for its status.
    pub fn budget(&self, name: &str, mut spec: Value) {
        spec["selector"] = json!({"matchLabels": {"app": self.name}});
        let collection = self.lab.path("policy/v1", "poddisruptionbudgets");
        self.lab.api.create(&collection, json!({"metadata": {"name": name}, "spec": spec}));
        let look = || self.lab.api.get(&format!("{collection}/{name}"));
        wait_until("the budget's status", look, |budget| !budget["status"]["conditions"].items().is_empty());
    }

    /// Adds a load balancer's Service over the pods, and waits for its endpoints.
    pub fn service(&self, name: &str, external_traffic_policy: &str) {
        let spec = json!({
            "type": "LoadBalancer",
            "externalTrafficPolicy": external_traffic_policy,
            "selector": {"app": self.name},
            "ports": [{"port": 80}],
        });
        self.lab
            .api
            .create(&self.lab.path("v1", "services"), json!({"metadata": {"name": name}, "spec": spec}));
        let slices = format!("endpointslices?labelSelector=kubernetes.io/service-name={name}");
        let slices = self.lab.path("discovery.k8s.io/v1", &slices);
        let count = || self.lab.api.list(&slices).iter().map(|slice| slice["endpoints"].items().len()).sum();
        let pods = self.pods().len();
        wait_until("the Service's endpoints", count, |&endpoints: &usize| endpoints == pods);
    }
}

fn is_about_to_start(pod: &Value) -> bool {
    let unschedulable =
        pod["status"]["conditions"].items().iter().any(|found| found["reason"] == "Unschedulable");
    pod["status"]["startTime"].is_null() && !unschedulable
}

fn describe(pods: &[Value]) -> String {
    let line = |pod: &Value| {
        let state = match (pod.is_terminating(), pod.is_ready()) {
            (true, _) => "terminating",
            (_, true) => "ready",
            _ => "not ready",
        };
        format!("{} {} on {:?}: {state}\n", pod.name(), pod.tag(), pod.node())
    };
    pods.iter().map(line).collect()
}
