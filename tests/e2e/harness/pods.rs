//! What a kubelet says of its pods, scripted by the test.

use serde_json::{Value, json};

use super::{Json, Lab, now, wait_until};

const CONTAINER_LISTS: [&str; 2] = ["initContainerStatuses", "containerStatuses"];

impl Lab {
    pub fn pod_path(&self, name: &str) -> String {
        self.path("v1", &format!("pods/{name}"))
    }

    pub fn pod(&self, name: &str) -> Value {
        self.api.get(&self.pod_path(name))
    }

    /// Conditions are merged by type. A list of containers is replaced whole.
    pub fn set_pod_status(&self, pod: &str, status: Value) {
        self.api.patch_by_key(&format!("{}/status", self.pod_path(pod)), json!({"status": status}));
    }

    /// Replaces these fields in the status of one container, sidecar or init container. The pod's readiness follows.
    #[track_caller]
    pub fn report_container(&self, pod: &str, container: &str, fields: Value) {
        let before = self.pod(pod)["status"].take();
        let mut lists = CONTAINER_LISTS.map(|list| before[list].items().to_vec());
        let reported = lists.iter_mut().flatten().find(|found| found["name"] == container);
        let reported = reported.expect("a container that the kubelet has reported on");
        for (field, value) in fields.as_object().expect("a container's fields") {
            reported[field] = value.clone();
        }
        let unready = lists.iter().flatten().filter(|found| found["ready"] != true);
        let unready: Vec<_> = unready.map(|found| found["name"].text()).collect();
        let conditions = ["Ready", "ContainersReady"].map(|kind| readiness(&before, kind, &unready));
        let [init, main] = &lists;
        let status =
            json!({"conditions": conditions, "initContainerStatuses": init, "containerStatuses": main});
        self.set_pod_status(pod, status);
    }

    /// The readiness probe of `main` passes or fails.
    #[track_caller]
    pub fn set_pod_ready(&self, pod: &str, ready: bool) {
        self.report_container(pod, "main", json!({"ready": ready}));
    }

    #[track_caller]
    pub fn crash_pod(&self, pod: &str) {
        let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
        let ended = json!({"terminated": {"reason": "Error", "exitCode": 1, "finishedAt": now()}});
        let fields =
            json!({"ready": false, "started": false, "restartCount": 2, "state": state, "lastState": ended});
        self.report_container(pod, "main", fields);
    }

    /// The container has ended for this reason, and is up again so soon that no probe failed.
    #[track_caller]
    pub fn restart_container(&self, pod: &str, container: &str, reason: &str, exit_code: u8) {
        let status = self.pod(pod)["status"].take();
        let mut containers = CONTAINER_LISTS.iter().flat_map(|list| status[list].items());
        let before = containers.find(|found| found["name"] == container).expect("the container");
        let started = &before["state"]["running"]["startedAt"];
        let ended =
            json!({"reason": reason, "exitCode": exit_code, "startedAt": started, "finishedAt": now()});
        let fields = json!({
            "ready": true,
            "started": true,
            "restartCount": before["restartCount"].as_u64().unwrap_or(0) + 1,
            "state": {"running": {"startedAt": now()}},
            "lastState": {"terminated": ended},
        });
        self.report_container(pod, container, fields);
    }

    /// An Event from the pod's kubelet. `kind` is `Normal` or `Warning`.
    pub fn post_event(&self, pod: &Value, kind: &str, reason: &str, message: &str) {
        let event = json!({
            "metadata": {"name": format!("{}.{:x}", pod.name(), fastrand::u64(..))},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod", "namespace": self.namespace, "name": pod.name(), "uid": pod.uid(),
            },
            "source": {"component": "kubelet", "host": pod.node()},
            "type": kind,
            "reason": reason,
            "message": message,
            "firstTimestamp": now(),
            "lastTimestamp": now(),
            "count": 1,
        });
        self.api.create(&self.path("v1", "events"), event);
    }

    /// Adds the mirror pod `APP-NODE`, as a kubelet does for a manifest on its disk, and returns it once it is ready.
    pub fn add_static_pod(&self, app: &str, node: &str) -> Value {
        let name = format!("{app}-{node}");
        let uid = self.api.get(&format!("/api/v1/nodes/{node}")).uid().to_owned();
        let hash = format!("{:032x}", fastrand::u128(..));
        let pod = json!({
            "metadata": {
                "name": name,
                "labels": {"app": app},
                "annotations": {
                    "kubernetes.io/config.source": "file",
                    "kubernetes.io/config.hash": hash,
                    "kubernetes.io/config.mirror": hash,
                },
                "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid, "controller": true}],
            },
            "spec": {
                "nodeName": node,
                "hostNetwork": true,
                "tolerations": [{"operator": "Exists", "effect": "NoExecute"}],
                "containers": [{"name": "main", "image": format!("{app}:v1")}],
            },
        });
        self.api.create(&self.path("v1", "pods"), pod);
        wait_until("the static pod", || self.pod(&name), Json::is_ready)
    }
}

/// The condition keeps its time unless its status changes.
fn readiness(before: &Value, kind: &str, unready: &[&str]) -> Value {
    let mut condition = match unready {
        [] => json!({"type": kind, "status": "True", "reason": null, "message": null}),
        _ => {
            let message = format!("containers with unready status: [{}]", unready.join(" "));
            json!({"type": kind, "status": "False", "reason": "ContainersNotReady", "message": message})
        }
    };
    let is_same = |old: &Value| old["type"] == kind && old["status"] == condition["status"];
    if !before["conditions"].items().iter().any(is_same) {
        condition["lastTransitionTime"] = now().into();
    }
    condition
}
