//! One test's share of a control plane.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::api::{self, RUNTIME};
use super::command::BINARY;
use super::plane::{self, MOST_LABS, Plane};
use super::{Api, Outcome, Proxy, programs, reaper};

static SHARED: LazyLock<Plane> = LazyLock::new(|| Plane::start("shared"));
static SECOND: LazyLock<Plane> = LazyLock::new(|| Plane::start("second"));
static TURN_ON_SECOND: Mutex<()> = Mutex::new(());
static LABS: AtomicUsize = AtomicUsize::new(0);

/// Each has a home folder of their own, so only the cluster carries anything between them.
#[derive(Clone, Copy, Debug)]
pub enum User {
    /// Has the role in `docs/rbac/operator.yaml`, and no other. Commands run as this user unless told otherwise.
    Operator,
    /// Another with that role.
    Colleague,
    /// May do only what the test grants.
    Limited,
}

pub struct Lab {
    /// Also the value of the `lab` label and taint on the lab's nodes.
    pub namespace: String,
    /// Straight to the server, as the administrator.
    pub api: Api,
    /// What the binary talks to.
    pub proxy: Proxy,
    number: usize,
    folder: PathBuf,
    plane: &'static Plane,
    tasks: Mutex<JoinSet<()>>,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Lab {
    pub fn shared(nodes: usize) -> Option<Self> {
        programs::available().then(|| Self::on(&SHARED, None, nodes))
    }

    pub fn alone(nodes: usize) -> Option<Self> {
        let turn = || TURN_ON_SECOND.lock().unwrap_or_else(PoisonError::into_inner);
        programs::available().then(|| Self::on(&SECOND, Some(turn()), nodes))
    }

    fn on(plane: &'static Plane, turn: Option<MutexGuard<'static, ()>>, nodes: usize) -> Self {
        let number = LABS.fetch_add(1, Ordering::Relaxed);
        assert!(number < MOST_LABS, "one run has room for {MOST_LABS} labs");
        let namespace = format!("t{number:03}");
        let folder = reaper::folder().join(&namespace);
        fs::create_dir(&folder).expect("a folder for the lab");
        plane.api.create("/api/v1/namespaces", json!({"metadata": {"name": namespace}}));
        let anonymous = api::client(&plane::kubeconfig(&plane.server, plane.certificate(), None, &namespace));
        let proxy = Proxy::start(anonymous.expect("a client"), &plane.certificate(), &plane.key());
        let api = plane.api.clone();
        let lab = Self { namespace, api, proxy, number, folder, plane, tasks: Mutex::default(), _turn: turn };
        for index in 0..nodes {
            lab.register_node(index, json!({}));
        }
        lab.await_taints();
        lab
    }

    /// The path of a collection or object in the lab's namespace: `lab.path("apps/v1", "daemonsets/agent")`.
    pub fn path(&self, api_version: &str, rest: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        format!("/{root}/{api_version}/namespaces/{}/{rest}", self.namespace)
    }

    /// Runs a future, such as a stand-in controller, until the test ends.
    pub fn background(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().expect("the tasks").spawn_on(task, RUNTIME.handle());
    }

    /// The binary's working directory.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Writes a file under [`Self::folder`].
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let file = self.folder.join(name);
        fs::create_dir_all(file.parent().expect("a folder")).expect("a folder");
        fs::write(&file, contents).expect("a file");
        file
    }

    /// The lines of a file under [`Self::folder`]; none if it is missing.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.folder.join(name)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// The name that the server knows. The user's token is this name and `-token`.
    pub fn user_name(&self, user: User) -> String {
        match user {
            User::Operator => "operator".to_owned(),
            User::Colleague => "colleague".to_owned(),
            User::Limited => format!("limited-{}", self.number),
        }
    }

    pub fn home(&self, user: User) -> PathBuf {
        let home = self.folder.join(format!("home-{}", self.user_name(user)));
        fs::create_dir_all(&home).expect("a home folder");
        home
    }

    /// Leads through the proxy. Its context is `lab`, in the lab's namespace.
    pub fn kubeconfig(&self, user: User) -> Value {
        plane::kubeconfig(
            &self.proxy.url(),
            self.plane.certificate(),
            Some(&self.user_name(user)),
            &self.namespace,
        )
    }

    /// A certificate for 127.0.0.1, followed by its authority's; and its key.
    pub fn server_identity(&self) -> [PathBuf; 2] {
        [self.plane.certificate(), self.plane.key()]
    }

    /// Leads straight to the server, as the administrator.
    pub fn admin_kubeconfig(&self) -> Value {
        plane::kubeconfig(&self.plane.server, self.plane.certificate(), Some("admin"), &self.namespace)
    }

    /// Runs kubectl as the administrator, with `input` for `-f -`. Its only plugin is rollgate.
    pub fn kubectl(&self, line: &str, input: &str) -> Outcome {
        let kubeconfig = self.write("admin.json", self.admin_kubeconfig().to_string());
        let mut command = Command::new(programs::path("kubectl"));
        command.args(shlex::split(line).expect("a command line")).current_dir(&self.folder);
        command.env_clear().env("KUBECONFIG", kubeconfig).env("HOME", reaper::folder());
        let plugins =
            [Path::new(BINARY).with_file_name(""), Path::new(env!("CARGO_MANIFEST_DIR")).join("contrib")];
        command.env("PATH", std::env::join_paths(plugins).expect("a search path"));
        let mut child =
            reaper::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
        child.stdin.take().expect("a pipe").write_all(input.as_bytes()).expect("kubectl's input");
        Outcome::new(format!("kubectl {line}"), child.wait_with_output().expect("kubectl's output"))
    }
}

/// Removes what would cost other tests time or get in their way. Deleting the namespace costs more than it saves.
impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("rollgate's writes:\n{}", self.proxy.transcript());
        }
        self.tasks = Mutex::default();
        let namespaced = [
            ("apps/v1", "daemonsets"),
            ("apps/v1", "deployments"),
            ("apps/v1", "statefulsets"),
            ("apps/v1", "replicasets"),
            ("batch/v1", "jobs"),
            ("policy/v1", "poddisruptionbudgets"),
            ("v1", "pods"),
        ];
        let labelled = [
            "/api/v1/nodes",
            "/apis/apiregistration.k8s.io/v1/apiservices",
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
            "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
            "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicybindings",
            "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies",
        ];
        let namespaced = namespaced.map(|(version, plural)| self.path(version, plural));
        let labelled = labelled.map(|collection| format!("{collection}?labelSelector={}", self.selector()));
        for collection in namespaced.iter().chain(&labelled) {
            let _ = self.api.send("DELETE", collection, "json", &json!({"gracePeriodSeconds": 0}));
        }
        if !std::thread::panicking() {
            self.assert_the_operator_role_was_enough();
        }
    }
}
