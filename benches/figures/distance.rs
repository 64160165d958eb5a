//! rollgate beside kubectl, on a small cluster that is a VPN away.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rollgate::demo::standin::kubelet;
use serde_json::json;

use crate::harness::{self, Plane, reaper};
use crate::programs::{self, ROLLGATE};
use crate::table::median;
use crate::terminal::Terminal;
use crate::{delay, objects};

const PODS: usize = 10;
const ROUNDS: usize = 3;
const POD_START: Duration = Duration::from_secs(2);
/// The server counts this user's requests under a FlowSchema of the same name.
const USER: &str = "operator";

struct Laptop(Vec<(&'static str, PathBuf)>);

pub fn measure() -> Result<()> {
    let plane = small_cluster();
    let laptop = Laptop::far_from(&plane)?;
    let kubectl = harness::programs::path("kubectl");
    let (theirs, ours) = (
        |lines: &[&str]| laptop.time(&kubectl, lines),
        |lines: &[&str]| laptop.time(ROLLGATE.as_ref(), lines),
    );
    theirs(&["rollout status ds/agent", "rollout status deploy/web", "get ds,pods"])?;

    println!("\n{PODS} pods, {:?} away each way\n", delay::ONE_WAY);
    println!("| Seconds for | kubectl | rollgate | Ratio |\n|---|--:|--:|--:|");
    let listing = || theirs(&["get ds,pods"]);
    row("`status`", |_| Ok((listing()?, ours(&["status ds/agent"])?)))?;
    row("the console, to a live view", |_| Ok((listing()?, laptop.console()?.1)))?;
    for (name, target) in [("a DaemonSet's rollout", "ds/agent"), ("a Deployment's rollout", "deploy/web")] {
        row(name, |round| {
            let set = format!("set image {target} main=registry.example/app:a{round}");
            let start = format!("start {target} --image main=registry.example/app:b{round} --soak 0s --yes");
            let by_controller = theirs(&[&set, &format!("rollout status {target}")])?;
            Ok((by_controller, ours(&[&start, &format!("approve {target} --width 1 --yes")])?))
        })?;
    }

    let _console = laptop.console()?;
    thread::sleep(Duration::from_secs(10));
    let before = requests(&plane, &kubectl)?;
    thread::sleep(Duration::from_secs(60));
    println!("\nAn idle console makes {} requests a minute.", requests(&plane, &kubectl)? - before);
    Ok(())
}

fn row(name: &str, round: impl Fn(usize) -> Result<(f64, f64)>) -> Result<()> {
    let (theirs, ours): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    let (theirs, ours) = (median(&theirs), median(&ours));
    println!("| {name} | {theirs:.2} | {ours:.2} | {:.2} |", ours / theirs);
    Ok(())
}

fn small_cluster() -> Plane {
    let mut plane = Plane::bare("distance");
    (0..PODS).for_each(|index| drop(plane.api.create("/api/v1/nodes", objects::node(index))));
    plane.add_controllers(kubelet::Options { start: POD_START, ..kubelet::Options::default() });
    let create = |path: &str, name: &str, mut object: serde_json::Value| {
        object["metadata"] = json!({"name": name});
        plane.api.create(&format!("/apis/{path}"), object);
    };
    let spec =
        |app| json!({"selector": {"matchLabels": {"app": app}}, "template": objects::template(app, "v1")});
    create("apps/v1/namespaces/default/daemonsets", "agent", json!({"spec": spec("agent")}));
    let mut web = spec("web");
    (web["replicas"], web["strategy"]) =
        (PODS.into(), json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}));
    create("apps/v1/namespaces/default/deployments", "web", json!({"spec": web}));

    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [{"kind": "User", "name": USER}]});
    create("rbac.authorization.k8s.io/v1/clusterrolebindings", USER, binding);
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": USER}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    });
    let schema = json!({"priorityLevelConfiguration": {"name": "global-default"}, "rules": [rule]});
    create("flowcontrol.apiserver.k8s.io/v1/flowschemas", USER, json!({"spec": schema}));
    plane
}

fn requests(plane: &Plane, kubectl: &Path) -> Result<u64> {
    let metrics = Command::new(kubectl)
        .args(["get", "--raw=/metrics", "--kubeconfig"])
        .arg(plane.admin_kubeconfig())
        .output()?;
    let counter = format!("apiserver_flowcontrol_dispatched_requests_total{{flow_schema=\"{USER}\"");
    let metrics = String::from_utf8(metrics.stdout)?;
    let line = metrics.lines().find(|line| line.starts_with(&counter));
    Ok(line.and_then(|line| line.rsplit(' ').next()).context("the server counted no request")?.parse()?)
}

impl Laptop {
    fn far_from(plane: &Plane) -> Result<Self> {
        let address = delay::in_front_of(plane.server.trim_start_matches("https://").parse()?)?;
        let file = reaper::folder().join("far.json");
        let mut kubeconfig: serde_json::Value = serde_json::from_slice(&fs::read(plane.admin_kubeconfig())?)?;
        kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
        kubeconfig["users"][0]["user"]["token"] = format!("{USER}-token").into();
        fs::write(&file, kubeconfig.to_string())?;
        Ok(Self(programs::environment(&file)?))
    }

    /// The seconds that these commands take, one after the other.
    fn time(&self, program: &Path, lines: &[&str]) -> Result<f64> {
        let began = Instant::now();
        for line in lines {
            let output =
                Command::new(program).args(line.split(' ')).env_clear().envs(self.0.clone()).output()?;
            ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(began.elapsed().as_secs_f64())
    }

    fn console(&self) -> Result<(Terminal, f64)> {
        let mut terminal = Terminal::start(ROLLGATE.as_ref(), &["ds/agent"], &self.0)?;
        let live =
            terminal.until(|screen| screen.contains(&format!("{PODS}/{PODS}")) && screen.contains("live"))?;
        let seconds = (live - terminal.started).as_secs_f64();
        Ok((terminal, seconds))
    }
}
