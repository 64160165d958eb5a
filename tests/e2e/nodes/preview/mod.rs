//! The preview against the real scheduler and the real eviction API: predict, drain without rollgate, and compare.

mod cases;
mod seeded;

use super::*;

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Clean,
    /// The nodes are emptied, and a pod stays Pending.
    Strands,
    Hangs,
}

/// A ReplicaSet. Its pods have the label `app`.
#[derive(Clone, Debug)]
struct App {
    name: String,
    replicas: usize,
    /// Merged into the pod's spec, and into its container's.
    pod: Value,
    container: Value,
    budget: Option<Value>,
}

impl App {
    fn new(name: &str, replicas: usize) -> Self {
        Self { name: name.into(), replicas, pod: json!({}), container: json!({}), budget: None }
    }

    fn pod(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.pod, &changes);
        self
    }

    fn container(mut self, changes: Value) -> Self {
        json_patch::merge(&mut self.container, &changes);
        self
    }

    fn requests(self, resource: &str, amount: impl ToString) -> Self {
        let amounts = json!({resource: amount.to_string()});
        self.container(json!({"resources": {"requests": amounts, "limits": amounts}}))
    }

    /// `relation` is `podAffinity` or `podAntiAffinity`.
    fn beside(self, relation: &str, app: &str, key: &str) -> Self {
        let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
        self.pod(json!({"affinity": {relation: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}))
    }

    fn spread(self, key: &str, taints_policy: &str) -> Self {
        let constraint = json!({
            "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": taints_policy,
            "labelSelector": {"matchLabels": {"app": self.name}},
        });
        self.pod(json!({"topologySpreadConstraints": [constraint]}))
    }

    fn important(self, lab: &Lab) -> Self {
        let class = json!({"metadata": {"name": "important"}, "value": 1000});
        let _may_exist = lab.api.send("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", "json", &class);
        self.pod(json!({"priorityClassName": "important"}))
    }

    /// Its pods share a volume that can be reached from one zone.
    fn with_volume_in(self, lab: &Lab, zone: &str) -> Self {
        let name = format!("{}-{}", lab.namespace, self.name);
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
        let volume = json!({
            "accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Gi"}, "nfs": {"server": "store", "path": "/"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "claimRef": {"namespace": lab.namespace, "name": name},
        });
        lab.api.create("/api/v1/persistentvolumes", json!({"metadata": {"name": name}, "spec": volume}));
        let claim = json!({
            "metadata": {"name": name},
            "spec": {"accessModes": ["ReadWriteMany"], "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}},
        });
        let claims = lab.path("v1", "persistentvolumeclaims");
        lab.api.create(&claims, claim);
        wait_until(
            "the claim",
            || lab.api.get(&format!("{claims}/{name}")),
            |it| it["status"]["phase"] == "Bound",
        );
        self.pod(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}))
    }

    fn budget(self, spec: Value) -> Self {
        Self { budget: Some(spec), ..self }
    }

    fn create(&self, lab: &Lab) {
        let (labels, mut spec) = (json!({"app": self.name}), lab.placement());
        spec["containers"] = json!([{"name": "main", "image": "app:v1"}]);
        spec["terminationGracePeriodSeconds"] = 0.into();
        json_patch::merge(&mut spec["containers"][0], &self.container);
        json_patch::merge(&mut spec, &self.pod);
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let spec =
            json!({"replicas": self.replicas, "selector": {"matchLabels": labels}, "template": template});
        lab.api.create(
            &lab.path("apps/v1", "replicasets"),
            json!({"metadata": {"name": self.name}, "spec": spec}),
        );
        if let Some(mut spec) = self.budget.clone() {
            spec["selector"] = json!({"matchLabels": labels});
            let budget = json!({"metadata": {"name": self.name}, "spec": spec});
            lab.api.create(&lab.path("policy/v1", "poddisruptionbudgets"), budget);
        }
    }
}

fn is_pending(pod: &Value) -> bool {
    pod["spec"]["nodeName"].is_null()
}

/// The pods, once every controller has acted and the scheduler and the kubelet have answered for each.
fn at_rest(lab: &Lab) -> Vec<Value> {
    eventually("the cluster to rest", || {
        let sets = lab.api.list(&lab.path("apps/v1", "replicasets"));
        let pods = lab.api.list(&lab.path("v1", "pods"));
        let budgets = lab.api.list(&lab.path("policy/v1", "poddisruptionbudgets"));
        let of = |owner: &Value| {
            Vec::from_iter(pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == owner.name()))
        };
        let has_answer = |pod: &Value| {
            let status = pod["status"].to_string();
            let is_refused = status.contains("Unschedulable") && pod["status"]["nominatedNodeName"].is_null();
            !pod.is_terminating()
                && (pod.is_ready() || is_pending(pod) && is_refused || status.contains("CrashLoopBackOff"))
        };
        let is_counted = |budget: &Value| {
            let (status, pods) = (&budget["status"], of(budget));
            status["observedGeneration"] == 1
                && status["disruptedPods"].is_null()
                && status["expectedPods"] == pods.len()
                && status["currentHealthy"] == pods.iter().filter(|pod| pod.is_ready()).count()
        };
        let rests = sets.iter().all(|set| set["spec"]["replicas"] == of(set).len())
            && pods.iter().all(has_answer)
            && budgets.iter().all(is_counted);
        let statuses =
            || json!([pods.iter().map(|pod| &pod["status"]).collect::<Vec<_>>(), budgets]).to_string();
        if rests { Ok(pods.clone()) } else { Err(statuses()) }
    })
}

/// The scheduler retries a Pending pod only after a back-off, but tries a new one at once.
fn after_last_try(lab: &Lab) -> Vec<Value> {
    let count = |pods: &[Value]| pods.iter().filter(|pod| is_pending(pod)).count();
    let mut pods = at_rest(lab);
    while count(&pods) > 0 {
        let before = count(&pods);
        let pending = format!("{}?fieldSelector=spec.nodeName=", lab.path("v1", "pods"));
        lab.api.delete(&pending);
        pods = at_rest(lab);
        if count(&pods) >= before {
            break;
        }
    }
    pods
}

/// Creates the apps in order, and scales away what does not fit.
fn settle(lab: &Lab, apps: &[App]) -> Vec<Value> {
    for app in apps {
        app.create(lab);
        at_rest(lab);
    }
    loop {
        let pods = after_last_try(lab);
        let Some(pending) = pods.iter().find(|pod| is_pending(pod)) else { return pods };
        let app = &pending["metadata"]["labels"]["app"];
        let placed =
            pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == *app && !is_pending(pod)).count();
        lab.api.patch(
            &lab.path("apps/v1", &format!("replicasets/{}", app.text())),
            json!({"spec": {"replicas": placed}}),
        );
    }
}

fn predicted(lab: &Lab, nodes: &[String]) -> (Ending, Outcome) {
    let preview = lab.run(&format!("drain {} --dry-run", nodes.join(" ")));
    let ending = match (preview.mentions("[budget-never]"), preview.mentions("[nowhere-to-go]")) {
        (true, _) => Ending::Hangs,
        (false, true) => Ending::Strands,
        (false, false) => Ending::Clean,
    };
    (ending, preview)
}

/// As kubectl does it: cordon, then ask for every eviction until none is left or none is granted.
fn drained(lab: &Lab, nodes: &[String]) -> Ending {
    nodes.iter().for_each(|node| lab.patch_node(node, json!({"spec": {"unschedulable": true}})));
    loop {
        let pods = after_last_try(lab);
        let left: Vec<_> =
            pods.iter().filter(|pod| nodes.iter().any(|node| pod["spec"]["nodeName"] == *node)).collect();
        let is_evicted = |pod: &&&Value| {
            let eviction =
                json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
            lab.api.send("POST", &format!("{}/eviction", lab.pod_path(pod.name())), "json", &eviction).is_ok()
        };
        match left.iter().filter(is_evicted).count() {
            0 if !left.is_empty() => return Ending::Hangs,
            0 if pods.iter().any(is_pending) => return Ending::Strands,
            0 => return Ending::Clean,
            _ => {}
        }
    }
}
