//! Lists as the real server encodes them.

use std::sync::LazyLock;

use http_body_util::BodyExt;
use rollgate::model::wire::{ListDecoder, Status};
use rollgate::model::{Object, Resource};
use tokio::runtime::Runtime;

use super::*;

const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

fn fetch(lab: &Lab, path: &str, accept: &str) -> bytes::Bytes {
    let request = http::Request::get(path).header("Accept", accept).body(Vec::new().into()).unwrap();
    // It outlives the connections that it opens, which the harness's client goes on using.
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(async {
        let reply = lab.api.client().send(request).await.unwrap();
        assert_eq!(reply.headers()["Content-Type"], accept);
        reply.into_body().collect().await.unwrap().to_bytes()
    })
}

/// The one object at `path`, which must read the same in both encodings.
fn in_both_encodings(lab: &Lab, resource: Resource, path: &str) -> Object {
    let read = |accept| {
        let mut decoder = ListDecoder::new(resource);
        decoder.feed(&fetch(lab, path, accept)).unwrap();
        decoder.finish().unwrap().objects
    };
    let both =
        wait_until("the encodings to agree", || [PROTOBUF, "application/json"].map(read), |[a, b]| a == b);
    both[0][0].clone()
}

#[test]
fn a_pod_reads_the_same_from_protobuf_as_from_json() {
    let lab = lab!(0);
    let (then, asks) = ("2030-01-02T03:04:05Z", |cpu| json!({"requests": {"cpu": cpu, "memory": "1Mi"}}));
    let terms = json!([{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}],
        "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}]}]);
    let owner = lab.api.create(&lab.path("v1", "configmaps"), json!({"metadata": {"name": "owner"}}));
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid(), "controller": true});
    lab.add_node(0, json!({"status": {"conditions": []}}));
    lab.api.create(&lab.path("v1", "pods"), json!({
        "metadata": {"name": "p", "labels": {"a": "b"}, "finalizers": ["example.com/keep"], "ownerReferences": [owner],
            "annotations": {"controller.kubernetes.io/pod-deletion-cost": "5", "other": "x"}},
        "spec": {
            "nodeName": lab.node(0),
            "nodeSelector": {"pool": "1"},
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
            "tolerations": [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoExecute"}, {"operator": "Exists"}],
            "resources": {"requests": {"memory": "1Gi"}},
            "initContainers": [{"name": "side", "image": "s:1", "restartPolicy": "Always", "resources": asks("100m")}],
            "containers": [{"name": "main", "image": "m:1", "resources": asks("1")}],
            "volumes": [{"name": "e", "emptyDir": {}}, {"name": "c", "persistentVolumeClaim": {"claimName": "data"}}],
        },
    }));
    let ended = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "last words", "finishedAt": then}});
    lab.api.patch(&lab.pod_path("p/status"), json!({"status": {
        "phase": "Running", "reason": "Why", "message": "because",
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": then},
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room"}],
        "initContainerStatuses": [{"name": "side", "ready": true, "state": {"running": {"startedAt": then}}}],
        "containerStatuses": [{"name": "main", "restartCount": 3, "lastState": ended,
            "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "backing off"}}}],
    }}));
    lab.api.delete(&lab.pod_path("p"));

    let Object::Pod(pod) = in_both_encodings(&lab, Resource::PODS, &lab.path("v1", "pods")) else {
        panic!("no pod")
    };
    assert_eq!((pod.restarts(), pod.requests.milli_cpu, pod.requests.memory_bytes), (3, 1100, 1 << 30));
    assert!(
        pod.meta.is_deleting()
            && pod.has_empty_dir
            && pod.claims == ["data"]
            && pod.unmet_condition.is_some()
            && pod.reported.is_some()
    );
    assert_eq!(pod.containers[1].last_termination.as_ref().unwrap().message, "last words");
}

#[test]
fn a_node_and_a_refusal_read_the_same_from_protobuf_as_from_json() {
    let lab = lab!(0);
    let down = json!([{"type": "Ready", "status": "False", "message": "down", "lastTransitionTime": "2030-01-02T03:04:05Z"}]);
    let status = json!({"conditions": down, "nodeInfo": {"osImage": "Linux"}});
    lab.add_node(0, json!({"spec": {"providerID": "lab://0"}, "status": status}));
    lab.kubectl(&format!("cordon {}", lab.node(0)), "").done();

    let Object::Node(node) = in_both_encodings(&lab, Resource::NODES, &lab.nodes_path()) else {
        panic!("no node")
    };
    assert_eq!((node.cordon_manager.as_deref(), node.allocatable.pods), (Some("kubectl"), 110));
    assert_eq!((&*node.not_ready_message, &*node.os_image, &*node.provider_id), ("down", "Linux", "lab://0"));

    let invalid = "/api/v1/nodes?resourceVersionMatch=Exact";
    let [protobuf, json] =
        [PROTOBUF, "application/json"].map(|accept| Status::read(&fetch(&lab, invalid, accept)));
    assert_eq!((&protobuf, json.reason.as_str(), json.causes.len()), (&json, "Invalid", 1));
}

#[test]
fn a_long_list_arrives_gzipped_and_not_from_the_cache() {
    let lab = lab!(1);
    let agent = lab.daemon_set("agent").create();
    // The server compresses replies of over 128 kB.
    lab.api.patch(&agent.path, json!({"metadata": {"annotations": {"padding": "x".repeat(200_000)}}}));
    let mut kubeconfig = lab.kubeconfig(User::Operator);
    cluster(&mut kubeconfig)["disable-compression"] = json!(false);

    sees_the_agent(using(&lab, &kubeconfig, STATUS));

    let lists = lab.proxy.requests(|request| request.resource() == "daemonsets" && !request.is_watch());
    assert!(lists[0].headers["Accept-Encoding"] == "gzip" && !lists[0].uri.contains("resourceVersion"));
}
