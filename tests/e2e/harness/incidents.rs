//! Things that happen to a cluster while a rollout runs.

use serde_json::{Value, json};

use super::{Json, Lab, Request, eventually, now};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";

impl Lab {
    /// As the node controller leaves a node that stopped answering: it and its pods are not ready.
    pub fn take_down(&self, node: &str) {
        self.set_node_condition(node, "Ready", "Unknown");
        for pod in self.api.list(&self.path("v1", &format!("pods?fieldSelector=spec.nodeName={node}"))) {
            // Only the condition: what the kubelet last said of the containers stays.
            let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": now()});
            self.set_pod_status(pod.name(), json!({"conditions": [unready]}));
        }
    }

    /// Waits until the budget's status allows exactly so many disruptions.
    #[track_caller]
    pub fn budget_allows(&self, budget: &str, disruptions: u64) {
        let path = self.path("policy/v1", &format!("poddisruptionbudgets/{budget}"));
        eventually(&format!("{budget} to allow {disruptions}"), || {
            let status = self.api.get(&path)["status"].take();
            if status["disruptionsAllowed"] == disruptions { Ok(()) } else { Err(status.to_string()) }
        });
    }

    /// Has admission refuse, in the lab's namespace, any `resource` for which the CEL `rule` is false.
    pub fn admit_only(&self, group: &str, resource: &str, rule: &str, message: &str) {
        let metadata = json!({"name": self.namespace, "labels": {"lab": self.namespace}});
        let matching = |group, resource, operation| json!({"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": operation});
        let policy = json!({
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "resourceRules": [matching(group, resource, ["CREATE", "UPDATE"]), matching("", "configmaps", ["CREATE", "UPDATE"])],
            },
            "validations": [{"expression": format!("request.name != 'probe' && ({rule})"), "message": message}],
        });
        let binding = json!({"policyName": self.namespace, "validationActions": ["Deny"]});
        for (plural, spec) in
            [("validatingadmissionpolicies", policy), ("validatingadmissionpolicybindings", binding)]
        {
            self.api.create(&format!("{ADMISSION}/{plural}"), json!({"metadata": metadata, "spec": spec}));
        }
        let (path, probe) =
            (self.path("v1", "configmaps?dryRun=All"), json!({"metadata": {"name": "probe"}}));
        eventually("the policy to take effect", || match self.api.send("POST", &path, "json", &probe) {
            Err(refusal) if refusal.to_string().contains(message) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }

    /// Has admission put `mirror/` before this image, in the lab's DaemonSet `agent`.
    pub fn move_to_mirror(&self, image: &str) {
        let metadata = json!({"name": self.namespace, "labels": {"lab": self.namespace}});
        let patch = format!(
            "object.spec.template.spec.containers[0].image != '{image}' ? [] : \
             [JSONPatch{{op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'mirror/{image}'}}]"
        );
        let policy = json!({
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
                "resourceRules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["daemonsets"], "operations": ["UPDATE"]}],
            },
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
            "reinvocationPolicy": "Never",
        });
        let binding = json!({"policyName": self.namespace});
        for (plural, spec) in
            [("mutatingadmissionpolicies", policy), ("mutatingadmissionpolicybindings", binding)]
        {
            self.api
                .create(&format!("{ADMISSION}beta1/{plural}"), json!({"metadata": metadata, "spec": spec}));
        }
        let path = self.path("apps/v1", "daemonsets/agent?dryRun=All");
        let probe =
            json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]);
        eventually("the policy to take effect", || {
            match self.api.send("PATCH", &path, "json-patch+json", &probe) {
                Ok(patched) if patched.to_string().contains("mirror/") => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
    }

    /// Spares a test the wait for a killed driver's Lease to lapse.
    pub fn lapse_leases(&self) {
        for write in self.proxy.requests(|request| request.is_write() && request.resource() == "leases") {
            let path = write.uri.split('?').next().unwrap_or_default();
            let path =
                if write.method == "POST" { format!("{path}/{}", write.body.name()) } else { path.into() };
            let _ = self.api.send("DELETE", &path, "", &Value::Null);
        }
    }

    /// The Events that rollgate has written in the lab's namespace.
    pub fn our_events(&self) -> Vec<Value> {
        let events = self.api.list(&self.path("events.k8s.io/v1", "events"));
        let ours = |event: &Value| {
            format!("{}{}", event["reportingController"], event["deprecatedSource"]).contains("rollgate")
        };
        events.into_iter().filter(ours).collect()
    }

    /// The eviction requests so far, whatever their outcome.
    pub fn evictions(&self) -> Vec<Request> {
        self.proxy.requests(Request::is_eviction)
    }
}
