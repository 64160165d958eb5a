//! The pod template that every kind's tests start from.

use serde_json::{Value, json};

use super::Lab;

impl Lab {
    /// Has what a chart's template has: the container `main` on `APP:TAG`, the init container `prepare`, and the
    /// sidecar `proxy`. The API server escapes the command's `&`, `<` and `>`, and adds defaults to the probes.
    pub fn template(&self, app: &str, tag: &str) -> Value {
        let probe = |path: &str| json!({"httpGet": {"path": path, "port": 8080}});
        let mut spec = self.placement();
        spec["initContainers"] = json!([
            {"name": "prepare", "image": "prepare:v1", "command": ["sh", "-c", "test -d /data || mkdir /data"]},
            {"name": "proxy", "image": "proxy:v1", "restartPolicy": "Always", "readinessProbe": {"tcpSocket": {"port": 15000}}},
        ]);
        spec["containers"] = json!([{
            "name": "main",
            "image": format!("{app}:{tag}"),
            "command": ["sh", "-c", "configure && serve >/log 2>&1 </dev/null"],
            "readinessProbe": probe("/ready"),
            "livenessProbe": probe("/live?verbose&exclude=cache"),
            "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "echo >/draining"]}}},
        }]);
        json!({"metadata": {"labels": {"app": app}}, "spec": spec})
    }
}

/// Has a template's sidecar ignore SIGTERM, so that its pods take their whole grace period to stop.
pub fn stop_slowly(template: &mut Value, seconds: u32) {
    template["spec"]["terminationGracePeriodSeconds"] = seconds.into();
    template["spec"]["initContainers"][1]["image"] = "proxy:linger".into();
}
