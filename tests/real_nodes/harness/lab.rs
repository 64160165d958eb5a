//! One test's share of the cluster.

use std::any::Any;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock};

use serde_json::{Map, Value, json};
use tokio::task::JoinSet;

use super::api::RUNTIME;
use super::cluster::Cluster;
use super::{Api, Json, NODES, control_plane, images, packages, programs, requirements, wait_until};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);
static TURNS: RwLock<()> = RwLock::new(());
static LABS: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug)]
pub enum User {
    /// Has the role in `docs/rbac/operator.yaml`, and nothing else.
    Operator,
}

pub struct Lab {
    pub namespace: String,
    /// As the administrator.
    pub api: Api,
    folder: PathBuf,
    tasks: Mutex<JoinSet<()>>,
    _turn: Box<dyn Any>,
}

impl Lab {
    pub fn shared() -> Option<Self> {
        requirements::are_met().then(|| Self::new(TURNS.read().unwrap_or_else(PoisonError::into_inner)))
    }

    pub fn alone() -> Option<Self> {
        let turn = || TURNS.write().unwrap_or_else(PoisonError::into_inner);
        let lab = requirements::are_met().then(|| Self::new(turn()))?;
        let pods = || lab.api.list("/api/v1/pods").iter().map(|pod| pod.name().to_owned()).collect();
        wait_until("other tests' pods to go", pods, Vec::is_empty);
        Some(lab)
    }

    fn new(turn: impl Any) -> Self {
        CLUSTER.sandbox.join_network();
        CLUSTER.wait_for_nodes();
        let namespace = format!("t{:02}", LABS.fetch_add(1, Ordering::Relaxed));
        let folder = CLUSTER.sandbox.folder.join(&namespace);
        fs::create_dir(&folder).expect("a folder for the lab");
        let api = CLUSTER.control_plane.api.clone();
        api.create("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        let lab = Self { namespace, api, folder, tasks: Mutex::default(), _turn: Box::new(turn) };
        let accounts = || lab.api.list(&lab.path("v1", "serviceaccounts"));
        wait_until("the default service account", accounts, |accounts| !accounts.is_empty());
        lab
    }

    /// The path of a collection or object in the lab's namespace.
    pub fn path(&self, api_version: &str, rest: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{rest}", self.namespace)
    }

    /// Runs a future until the test ends.
    pub fn background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().expect("the tasks").spawn_on(task, RUNTIME.handle());
    }

    /// The binary's working directory.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn home(&self, _: User) -> PathBuf {
        self.folder.clone()
    }

    pub fn kubeconfig(&self, _: User) -> Value {
        control_plane::kubeconfig(&CLUSTER.sandbox, "operator", &self.namespace)
    }

    /// Gives the operator a Role, in the lab's namespace.
    pub fn grant(&self, role: Value) {
        let group = "rbac.authorization.k8s.io";
        let role = self.api.create(&self.path(&format!("{group}/v1"), "roles"), role);
        let binding = json!({
            "metadata": {"name": role.name()},
            "roleRef": {"apiGroup": group, "kind": "Role", "name": role.name()},
            "subjects": [{"apiGroup": group, "kind": "User", "name": "operator"}],
        });
        self.api.create(&self.path(&format!("{group}/v1"), "rolebindings"), binding);
    }

    pub fn template(&self, app: &str, tag: &str) -> Value {
        json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [images::container(tag, json!({}))]}})
    }

    pub fn pod_path(&self, name: &str) -> String {
        self.path("v1", &format!("pods/{name}"))
    }

    pub fn nodes(&self) -> Vec<Value> {
        self.api.list("/api/v1/nodes")
    }

    pub fn node(&self, name: &str) -> Value {
        self.api.get(&format!("/api/v1/nodes/{name}"))
    }

    /// A `--check` flag that asks the new pod for `/`, as an operator's script would.
    pub fn http_check(&self) -> String {
        let script = format!(
            r#"address=$('{}' get pods --field-selector "metadata.name=$ROLLGATE_POD" -o 'jsonpath={{..podIP}}')
            '{}' wget -q -O - "http://$address:{}/""#,
            programs::path("kubectl").display(),
            packages::busybox().display(),
            images::PORT,
        );
        fs::write(self.folder.join("check.sh"), script).expect("a script");
        "--check 'sh check.sh'".to_owned()
    }

    /// Cuts the power, and brings it back at once. Only for a lab that is alone.
    pub fn reboot(&self, node: &str) {
        let mut node = CLUSTER.node(node);
        node.power_off(&CLUSTER.sandbox);
        node.power_on(&CLUSTER.sandbox);
    }

    /// Has a node's kubelet run a pod from a file, and returns its mirror once that is ready.
    pub fn static_pod(&self, node: &str, name: &str) -> Value {
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": self.namespace},
            "spec": {"containers": [images::container("v1", json!({}))]},
        });
        fs::write(self.static_pod_file(node), pod.to_string()).expect("a manifest");
        let mirror = self.path("v1", &format!("pods?fieldSelector=metadata.name={name}-{node}"));
        wait_until("the static pod", || self.api.list(&mirror), |pods| pods.iter().any(Json::is_ready))
            .remove(0)
    }

    fn static_pod_file(&self, node: &str) -> PathBuf {
        CLUSTER.node(node).folder.join(format!("manifests/{}.json", self.namespace))
    }
}

/// Has a template's pods take this long to stop.
pub fn stop_slowly(template: &mut Value, seconds: u32) {
    json_patch::merge(&mut template["spec"]["containers"][0], &images::serving_after_sigterm(seconds));
}

/// Leaves the nodes empty, and free of whatever a failed test left on them.
impl Drop for Lab {
    fn drop(&mut self) {
        self.tasks = Mutex::default();
        for node in NODES {
            let _ = fs::remove_file(self.static_pod_file(node));
        }
        let namespace = format!("/api/v1/namespaces/{}", self.namespace);
        // The namespace controller would get to these only after five seconds.
        let workloads = ["daemonsets", "deployments"].map(|plural| self.path("apps/v1", plural));
        for path in workloads.iter().chain([&namespace]) {
            let _ = self.api.send("DELETE", path, "", &Value::Null);
        }
        for node in self.nodes() {
            let ours: Map<_, _> = node.our_annotations().into_iter().map(|key| (key, Value::Null)).collect();
            let patch =
                json!({"metadata": {"annotations": ours}, "spec": {"unschedulable": null, "taints": null}});
            let _ =
                self.api.send("PATCH", &format!("/api/v1/nodes/{}", node.name()), "merge-patch+json", &patch);
        }
    }
}
