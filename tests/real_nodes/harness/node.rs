//! One node: its configuration, its link to the others, and its power.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Resource, getrlimit};
use serde_json::json;

use super::sandbox::Sandbox;
use super::{control_plane, images, packages};

/// Each has the label `pool=a`.
pub const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];
pub const BRIDGE: &str = "cluster";
const PODS: &str = "198.19.0.0/16";

/// Joins the cgroups that are named before `--`, and runs what follows.
const IN_CGROUPS: &str =
    r#"until [ "$1" = -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@""#;

fn number(node: &str) -> &str {
    node.trim_start_matches("node-")
}

pub fn address(node: &str) -> String {
    format!("198.18.0.1{}", number(node))
}

fn pod_range(node: &str) -> String {
    format!("198.19.{}.0/24", number(node))
}

/// What `ip` needs to reach a node's pods from the bridge.
pub fn route_to_pods(node: &str) -> String {
    format!("route add {} via {}", pod_range(node), address(node))
}

pub struct Node {
    name: &'static str,
    pub folder: PathBuf,
    /// It runs for as long as its stdin is open.
    init: Option<Child>,
    boots: usize,
}

impl Node {
    /// It is off.
    pub fn install(sandbox: &Sandbox, name: &'static str) -> Self {
        let folder = sandbox.folder.join(name);
        for inner in ["cni", "manifests"] {
            fs::create_dir_all(folder.join(inner)).expect("a folder for the node");
        }
        let containerd = json!({
            "version": 2,
            // The first would make /opt/containerd on the machine, and the second would load a kernel module.
            "disabled_plugins": ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"],
            "plugins": {"io.containerd.grpc.v1.cri": {
                "sandbox_image": images::named("pause"),
                "disable_apparmor": true,
                "restrict_oom_score_adj": true,
                "cni": {"bin_dir": packages::cni_plugins(), "conf_dir": folder.join("cni")},
            }},
        });
        let addresses = json!({"type": "host-local", "subnet": pod_range(name)});
        let bridge = json!({"type": "bridge", "isDefaultGateway": true, "ipam": addresses});
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "staticPodPath": folder.join("manifests"),
            "fileCheckFrequency": "1s",
            // Nothing outside the sandbox can reach it.
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
            // There is no DNS, but without an address every pod gets a warning.
            "clusterDNS": ["198.18.128.10"],
            "resolvConf": "",
            // The disk, the swap and the limits are the machine's, and not for the kubelet to manage.
            "featureGates": {"KubeletInUserNamespace": true},
            "evictionHard": {"nodefs.available": "0%"},
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": false,
            "makeIPTablesUtilChains": false,
            "maxOpenFiles": getrlimit(Resource::Nofile).maximum,
            "oomScoreAdj": 0,
            "volumePluginDir": "/var/lib/volume-plugins",
        });
        for (file, contents) in [
            ("containerd.toml", toml::to_string(&containerd).expect("TOML")),
            (
                "cni/pods.conflist",
                json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}).to_string(),
            ),
            ("kubelet.json", kubelet.to_string()),
        ] {
            fs::write(folder.join(file), contents).expect("the node's configuration");
        }
        Self { name, folder, init: None, boots: 0 }
    }

    pub fn power_on(&mut self, sandbox: &Sandbox) {
        let name = self.name;
        self.connect(sandbox);
        self.boots += 1;
        let cgroups = sandbox.cgroups.child(&format!("{name}-boot-{}", self.boots));
        cgroups.create();

        let mut command = sandbox.logged_command(&self.folder, name);
        command.args(["sh", "-ec", IN_CGROUPS, "sh"]).args(cgroups.folders()).arg("--");
        command.arg("nsenter").arg(format!("--net=/run/netns/{name}"));
        command.args(["unshare", "--pid", "--fork", "--mount-proc", "--uts", "--ipc", "--cgroup"]);
        command.args(["sh", "-c", include_str!("node.sh")]);
        command.env("NODE", name).env("ADDRESS", address(name)).env("PODS", PODS);
        command.env("HIERARCHIES", cgroups.hierarchies().collect::<Vec<_>>().join(" "));
        self.init = Some(command.stdin(Stdio::piped()).spawn().expect("nsenter"));
    }

    /// The link goes first, so that the node says no goodbye.
    pub fn power_off(&mut self, sandbox: &Sandbox) {
        sandbox.ip(&format!("link delete {}", self.name));
        sandbox.ip(&format!("netns delete {}", self.name));
        self.init.take().expect("a node that is on").wait().expect("the node's end");
    }

    pub fn log_tail(&self) -> String {
        control_plane::log_tail(&self.folder.join(self.name).with_extension("log"))
    }

    #[track_caller]
    pub fn assert_running(&mut self) {
        let running = self.init.as_mut().is_some_and(|init| matches!(init.try_wait(), Ok(None)));
        assert!(running, "{} died:\n{}", self.name, self.log_tail());
    }

    fn connect(&self, sandbox: &Sandbox) {
        let name = self.name;
        // The same at every boot, since its neighbours remember it.
        let hardware = format!("02:00:00:00:00:1{}", number(name));
        sandbox.ip(&format!("netns add {name}"));
        sandbox.ip(&format!("link add {name} type veth peer name eth0 address {hardware} netns {name}"));
        sandbox.ip(&format!("link set {name} master {BRIDGE} up"));
        let own = [
            "link set lo up".to_owned(),
            "link set eth0 up".to_owned(),
            format!("address add {}/24 dev eth0", address(name)),
            format!("route add default via {}", control_plane::ADDRESS),
        ];
        let routes = NODES.into_iter().filter(|&other| other != name).map(route_to_pods);
        own.into_iter().chain(routes).for_each(|line| sandbox.ip(&format!("-netns {name} {line}")));
    }
}
