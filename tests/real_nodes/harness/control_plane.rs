//! The control plane, with every controller and admission plugin that is on by default.

use std::fs;
use std::path::Path;
use std::process::Child;

use serde_json::{Value, json};

use super::api::{self, Api};
use super::sandbox::Sandbox;
use super::{eventually, programs, wait_until};

/// All addresses are from the range set aside for benchmarks.
pub const ADDRESS: &str = "198.18.0.1";
const SERVICES: &str = "198.18.128.0/17";
const CERTIFICATE: &str = "certs/apiserver.crt";
const KEY: &str = "certs/apiserver.key";
const RBAC: &str = "rbac.authorization.k8s.io";

pub struct ControlPlane {
    /// As the administrator.
    pub api: Api,
    _processes: Vec<Child>,
}

/// The users are `admin` and `operator`.
pub fn kubeconfig(sandbox: &Sandbox, user: &str, namespace: &str) -> Value {
    let server = format!("https://{ADDRESS}:6443");
    let authority = sandbox.folder.join(CERTIFICATE);
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": authority}}],
        "users": [{"name": user, "user": {"token": format!("{user}-token")}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user, "namespace": namespace}}],
    })
}

impl ControlPlane {
    pub fn start(sandbox: &Sandbox) -> Self {
        let folder = &sandbox.folder;
        let admin = kubeconfig(sandbox, "admin", "default");
        fs::write(folder.join("admin.json"), admin.to_string()).expect("a kubeconfig");
        let tokens = "admin-token,admin,admin,system:masters\noperator-token,operator,operator\n";
        fs::write(folder.join("tokens.csv"), tokens).expect("a token file");
        let start = |program, flags: &str| {
            let mut command = sandbox.logged_command(folder, program);
            command.arg(programs::path(program)).args(flags.split_whitespace()).env("GOGC", "400");
            command.spawn().expect("nsenter")
        };

        let etcd = start("etcd", "--data-dir=etcd --unsafe-no-fsync");
        // The server's own key signs tokens too, since it makes that one before it looks.
        let flags = format!(
            "--etcd-servers=http://127.0.0.1:2379 --advertise-address={ADDRESS} --cert-dir=certs
             --service-cluster-ip-range={SERVICES} --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-key-file={KEY} --service-account-signing-key-file={KEY}
             --service-account-issuer=https://{ADDRESS} --kubelet-preferred-address-types=InternalIP"
        );
        let mut server = start("kube-apiserver", &flags);
        let api = eventually("the API server", || {
            let ended = server.try_wait().expect("a child");
            assert!(
                ended.is_none(),
                "the API server died:\n{}",
                log_tail(&folder.join("kube-apiserver.log"))
            );
            let api = Api::new(api::client(&admin).map_err(|error| error.to_string())?);
            api.send("GET", "/readyz", "", &Value::Null).map(|_| api).map_err(|error| error.to_string())
        });

        let common = "--kubeconfig=admin.json --leader-elect=false --secure-port=0 --kube-api-qps=500";
        let flags = format!(
            "{common} --service-account-private-key-file={KEY} --root-ca-file={CERTIFICATE}
             --flex-volume-plugin-dir=volume-plugins"
        );
        let controllers = start("kube-controller-manager", &flags);
        let scheduler = start("kube-scheduler", common);
        grant_the_operator_role(&api);
        Self { api, _processes: vec![etcd, server, controllers, scheduler] }
    }
}

pub fn log_tail(file: &Path) -> String {
    let log = fs::read_to_string(file).unwrap_or_default();
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(15)..].join("\n")
}

/// The role in the docs is all that the operator has.
fn grant_the_operator_role(api: &Api) {
    let role: Value =
        serde_saphyr::from_str(include_str!("../../../docs/rbac/operator.yaml")).expect("a role");
    let binding = json!({
        "metadata": role["metadata"],
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": "operator"}],
    });
    api.create(&format!("/apis/{RBAC}/v1/clusterroles"), role);
    api.create(&format!("/apis/{RBAC}/v1/clusterrolebindings"), binding);
    let review =
        json!({"spec": {"user": "operator", "resourceAttributes": {"verb": "list", "resource": "nodes"}}});
    let ask = || api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review.clone());
    wait_until("the operator's rights to take effect", ask, |review| review["status"]["allowed"] == true);
}
