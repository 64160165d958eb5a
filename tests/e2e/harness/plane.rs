//! One control plane.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rollgate::demo::standin::kubelet;
use serde_json::{Value, json};

use super::api::{self, Api, RUNTIME};
use super::{eventually, programs, reaper, rights};

/// Each lab has a limited user of its own, and the server reads its users only once.
pub const MOST_LABS: usize = 5000;

/// The group of those who have the role in `docs/rbac/operator.yaml`, and no other.
pub(super) const OPERATORS: &str = "operators";

const CONTROLLERS: &str = "--controllers=daemonset,deployment,replicaset,statefulset,job,disruption,\
    endpointslice,garbagecollector,podgc,namespace,resourcequota,persistentvolume-binder,\
    nodelifecycle,taint-eviction-controller";
const NODE_LIFECYCLE: [&str; 6] = [
    // Stand-in nodes send no heartbeats.
    "--node-monitor-grace-period=24h",
    "--node-startup-grace-period=24h",
    "--node-monitor-period=1s",
    // One test's dead nodes must not hold back the taints of another's.
    "--node-eviction-rate=100",
    "--secondary-node-eviction-rate=100",
    "--large-cluster-size-threshold=0",
];
const FEATURE_GATES: &str = "--feature-gates=MaxUnavailableStatefulSet=true,MutatingAdmissionPolicy=true";

pub struct Plane {
    pub api: Api,
    pub server: String,
    launch: Launch,
}

impl Plane {
    pub fn start(name: &str) -> Self {
        let mut plane = Self::bare(name);
        plane.add_controllers(kubelet::Options::default());
        rights::bind_operators(&plane.api);
        plane
    }

    /// Only etcd and the API server.
    pub fn bare(name: &str) -> Self {
        let folder = reaper::folder().join(name);
        fs::create_dir(&folder).expect("a folder for the control plane");
        let mut launch = Launch { folder: folder.clone(), processes: Vec::new() };
        let [etcd, peer, port] = free_ports();
        let server = format!("https://127.0.0.1:{port}");
        launch.etcd(etcd, peer);
        launch.api_server(etcd, port);

        let admin = kubeconfig(&server, folder.join(CERTIFICATE), Some("admin"), "default");
        fs::write(folder.join("admin.json"), admin.to_string()).expect("a kubeconfig");
        let api = eventually("the API server", || {
            launch.assert_running();
            let api = Api::new(api::client(&admin).map_err(|error| error.to_string())?);
            api.send("GET", "/readyz", "", &Value::Null).map(|_| api).map_err(|error| error.to_string())
        });
        Self { api, server, launch }
    }

    pub fn add_controllers(&mut self, kubelet: kubelet::Options) {
        self.launch.controllers();
        RUNTIME.spawn(kubelet::run(self.api.client(), kubelet));
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.launch.folder.join("admin.json")
    }

    /// The server's own certificate, followed by its authority's.
    pub fn certificate(&self) -> PathBuf {
        self.launch.folder.join(CERTIFICATE)
    }

    pub fn key(&self) -> PathBuf {
        self.launch.folder.join(KEY)
    }
}

const CERTIFICATE: &str = "certs/apiserver.crt";
const KEY: &str = "certs/apiserver.key";

/// A user's token is `NAME-token`.
pub fn kubeconfig(server: &str, authority: PathBuf, user: Option<&str>, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": "user", "user": user.map_or(json!({}), |name| json!({"token": format!("{name}-token")}))}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "user", "namespace": namespace}}],
    })
}

/// Ports below the range that the kernel hands out, so that no connection takes one before its server does.
fn free_ports() -> [u16; 3] {
    let free = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    let mut held = free.filter_map(|port| Some((port, TcpListener::bind(("127.0.0.1", port)).ok()?)));
    [(); 3].map(|()| held.next().expect("a free port")).map(|(port, _)| port)
}

struct Launch {
    folder: PathBuf,
    processes: Vec<Child>,
}

impl Launch {
    fn run(&mut self, program: &str, flags: &[&str]) {
        let log =
            File::options().create(true).append(true).open(self.folder.join("log")).expect("a log file");
        let mut command = Command::new(programs::path(program));
        command.args(flags).current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        // Trades memory for processor time, which is what a test run lacks.
        command.env("GOGC", "400");
        self.processes.push(reaper::spawn(&mut command));
    }

    fn assert_running(&mut self) {
        if self.processes.iter_mut().any(|process| !matches!(process.try_wait(), Ok(None))) {
            panic!(
                "the control plane died:\n{}",
                fs::read_to_string(self.folder.join("log")).unwrap_or_default()
            );
        }
    }

    fn etcd(&mut self, port: u16, peer_port: u16) {
        let (client, peer) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{peer_port}"));
        self.run(
            "etcd",
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                "--quota-backend-bytes=8000000000",
                &format!("--listen-client-urls={client}"),
                &format!("--advertise-client-urls={client}"),
                &format!("--listen-peer-urls={peer}"),
                &format!("--initial-advertise-peer-urls={peer}"),
                &format!("--initial-cluster=default={peer}"),
            ],
        );
    }

    fn api_server(&mut self, etcd_port: u16, port: u16) {
        let named = [("admin", "system:masters"), ("operator", OPERATORS), ("colleague", OPERATORS)];
        let limited = (0..MOST_LABS).map(|lab| (format!("limited-{lab}"), "limited"));
        let users = named.into_iter().map(|(name, group)| (name.to_owned(), group)).chain(limited);
        let tokens: String =
            users.map(|(name, group)| format!("{name}-token,{name},{name},{group}\n")).collect();
        fs::write(self.folder.join("tokens.csv"), tokens).expect("a token file");
        self.run(
            "kube-apiserver",
            &[
                &format!("--etcd-servers=http://127.0.0.1:{etcd_port}"),
                &format!("--secure-port={port}"),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=198.18.0.0/16",
                "--cert-dir=certs",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                // The server insists on a signing key, and makes this one before it looks.
                &format!("--service-account-key-file={KEY}"),
                &format!("--service-account-signing-key-file={KEY}"),
                "--service-account-issuer=https://127.0.0.1",
                "--disable-admission-plugins=ServiceAccount",
                "--profiling=false",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
                FEATURE_GATES,
            ],
        );
    }

    fn controllers(&mut self) {
        let common = [
            "--kubeconfig=admin.json",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ];
        self.run(
            "kube-controller-manager",
            &[&common[..], &[CONTROLLERS, FEATURE_GATES], &NODE_LIFECYCLE].concat(),
        );
        self.run("kube-scheduler", &common);
    }
}
