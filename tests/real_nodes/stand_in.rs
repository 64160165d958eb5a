//! The stand-in kubelet against a real one: in the same trouble, they must report the same.

use std::time::Duration;

use rollgate::demo::standin::kubelet;

use crate::harness::*;

const REAL: &str = "node-3";
const STAND_IN: &str = "stand-in";
/// The stand-in serves a whole namespace, so its pods are kept apart from the lab's.
const STAND_INS_PODS: &str = "/api/v1/namespaces/default/pods";

/// A pod's name, which is also the stand-in's word for its fate; the text that marks the report to compare; and the
/// spec that puts a real pod in that trouble. The first container that is listed bears the fate.
type Case = (&'static str, &'static str, Value);

/// What rollgate judges by, without times and addresses.
fn gist(pod: &Value) -> Value {
    let state = |state: &Value| {
        let (kind, detail) = state.as_object()?.iter().next()?;
        Some(json!([kind, detail["reason"], detail["exitCode"]]))
    };
    let container = |status: &Value| {
        let states = [state(&status["state"]), state(&status["lastState"])];
        json!([status["name"], status["ready"], status["started"], status["restartCount"] != 0, states])
    };
    let condition = |found: &Value| json!(["type", "status", "reason", "message"].map(|key| &found[key]));
    let status = &pod["status"];
    let containers = ["initContainerStatuses", "containerStatuses"].map(|list| status[list].items()).concat();
    json!({
        "phase": [status["phase"], status["reason"], status["message"]],
        "conditions": status["conditions"].items().iter().map(condition).collect::<Value>(),
        "containers": containers.iter().map(container).collect::<Value>(),
    })
}

fn pod(name: &str, node: &str, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    json!({"metadata": {"name": name}, "spec": spec})
}

fn reports_on(history: &History, name: &str) -> Vec<Value> {
    history.versions().into_iter().filter(|pod| pod.name() == name).collect()
}

fn ready() -> Value {
    json!({"type": "Ready", "status": "True", "lastHeartbeatTime": now()})
}

/// The stand-in sends none, and the node controller would give its node up.
async fn heartbeat(api: Api) {
    loop {
        let patch = json!({"status": {"conditions": [ready()]}});
        let api = api.clone();
        let path = format!("/api/v1/nodes/{STAND_IN}/status");
        let _ =
            tokio::task::spawn_blocking(move || api.send("PATCH", &path, "merge-patch+json", &patch)).await;
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

/// The same pods on each kubelet, and every report on them.
struct Twins<'a> {
    lab: &'a Lab,
    cases: &'a [Case],
    real: History,
    stand_in: History,
}

impl<'a> Twins<'a> {
    fn create(lab: &'a Lab, cases: &'a [Case]) -> Self {
        let pods = lab.path("v1", "pods");
        let twins = Self { lab, cases, real: lab.follow(&pods), stand_in: lab.follow(STAND_INS_PODS) };
        let status = json!({"nodeInfo": {"bootID": "first"}, "conditions": [ready()]});
        lab.api.create("/api/v1/nodes", json!({"metadata": {"name": STAND_IN}, "status": status}));
        lab.background(heartbeat(lab.api.clone()));
        let options = kubelet::Options { namespace: Some("default".to_owned()), ..Default::default() };
        lab.background(kubelet::run(lab.api.client(), options));
        for (name, _, spec) in cases {
            lab.api.create(&pods, pod(name, REAL, spec.clone()));
            let mut spec = spec.clone();
            let list = if spec["initContainers"].is_null() { "containers" } else { "initContainers" };
            spec[list][0]["image"] = format!("app:{name}").into();
            lab.api.create(STAND_INS_PODS, pod(name, STAND_IN, spec));
        }
        twins
    }

    fn wait_until_ready(&self) {
        for pods in [&self.lab.path("v1", "pods"), STAND_INS_PODS] {
            wait_until("ready pods", || self.lab.api.list(pods), |pods| pods.iter().all(Json::is_ready));
        }
    }

    /// The real kubelet may pass over a brief state, so only the stand-in's last report with the mark is sought.
    fn assert_agree(&self) {
        for (name, mark, _) in self.cases {
            eventually(&format!("both kubelets to say the same of {name}"), || {
                let mut marked = reports_on(&self.stand_in, name);
                marked.retain(|pod| pod["status"].to_string().contains(mark));
                let expected = gist(marked.last().ok_or(format!("the stand-in has not said {mark}"))?);
                let real: Vec<_> = reports_on(&self.real, name).iter().map(gist).collect();
                let listed: String = real.iter().map(|report| format!("{report}\n")).collect();
                real.contains(&expected).then_some(()).ok_or(format!("{listed}but the stand-in:\n{expected}"))
            });
        }
    }
}

impl Drop for Twins<'_> {
    fn drop(&mut self) {
        for path in [STAND_INS_PODS, &format!("/api/v1/nodes/{STAND_IN}")] {
            let _ = self.lab.api.send("DELETE", path, "json", &json!({"gracePeriodSeconds": 0}));
        }
    }
}

fn spec(tag: &str, container: Value, mut rest: Value) -> Value {
    rest["containers"] = json!([images::container(tag, container)]);
    rest
}

#[test]
fn they_agree_on_pods_that_do_not_come_up() {
    let lab = lab!(alone);
    let plain = |tag, container| spec(tag, container, json!({}));
    let init = json!({"initContainers": [{"name": "first", "image": images::named("crash")}]});
    let sysctl = json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "65536"}]}});
    let cases = [
        ("exit", "CrashLoopBackOff", plain("crash", json!({}))),
        ("oom", "CrashLoopBackOff", plain("oom", json!({"resources": {"limits": {"memory": "32Mi"}}}))),
        ("never", "running", plain("unready", json!({}))),
        ("outage", "\"ErrImagePull\"", plain("elsewhere", json!({}))),
        ("pull", "ImagePullBackOff", plain("elsewhere", json!({}))),
        ("config", "ConfigError", plain("v1", json!({"envFrom": [{"secretRef": {"name": "main-config"}}]}))),
        ("rejected", "Failed", spec("v1", json!({}), sysctl)),
        ("init-exit", "CrashLoopBackOff", spec("v1", json!({}), init)),
    ];
    Twins::create(&lab, &cases).assert_agree();
}

#[test]
fn they_agree_on_a_reboot() {
    let lab = lab!(alone);
    let init = json!({"name": "first", "image": images::named("v1"), "command": ["sleep", "1"]});
    let cases = [
        ("healthy", "\"restartCount\":1", spec("v1", json!({}), json!({"initContainers": [init]}))),
        ("fragile", "CrashLoopBackOff", images::pod_that_runs_only_once()),
    ];
    let twins = Twins::create(&lab, &cases);
    twins.wait_until_ready();
    let booted = json!({"nodeInfo": {"bootID": "second"}});
    lab.api.patch(&format!("/api/v1/nodes/{STAND_IN}/status"), json!({"status": booted}));
    lab.reboot(REAL);
    twins.assert_agree();
}

#[test]
fn they_agree_on_a_pod_that_outstays_its_grace_period() {
    let lab = lab!(alone);
    let slow = images::serving_after_sigterm(600);
    let cases = [("linger", "terminated", spec("v1", slow, json!({"terminationGracePeriodSeconds": 2})))];
    let twins = Twins::create(&lab, &cases);
    twins.wait_until_ready();
    lab.api.delete(&lab.pod_path("linger"));
    lab.api.delete(&format!("{STAND_INS_PODS}/linger"));
    twins.assert_agree();
}
