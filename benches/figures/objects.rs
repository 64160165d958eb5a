//! Nodes and pods of the size that they have in production: about 11 kB and 6 kB as JSON.

use serde_json::{Value, json};

const LONG_AGO: &str = "2024-01-01T00:00:00Z";
/// The most that a kubelet reports.
const IMAGES: usize = 50;

pub fn node_name(index: usize) -> String {
    format!("node-{index:04}")
}

/// Hexadecimal digits that depend on `seed` alone.
pub fn hex(seed: usize, digits: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..digits).map(|_| random.digit(16)).collect()
}

pub fn condition(kind: &str, holds: bool, reason: &str) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "reason": reason, "message": reason, "lastTransitionTime": LONG_AGO})
}

pub fn node(index: usize) -> Value {
    let name = node_name(index);
    let room = json!({"cpu": "32", "memory": "128Gi", "ephemeral-storage": "200Gi", "pods": "110"});
    let image = |number: usize| {
        let repository = format!("registry.example/team/app-{number}");
        let names = [format!("{repository}@sha256:{}", hex(number, 64)), format!("{repository}:v{number}")];
        json!({"names": names, "sizeBytes": 10_000_000 * (number + 1)})
    };
    json!({
        "metadata": {"name": name, "labels": {
            "kubernetes.io/arch": "arm64",
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": "standard-32",
            "topology.kubernetes.io/region": "north",
            "topology.kubernetes.io/zone": format!("north-{}", index % 3),
            "example.com/pool": format!("workers-{}", index % 8),
        }},
        "spec": {"providerID": format!("bench://{}", hex(index, 17))},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [
                condition("MemoryPressure", false, "KubeletHasSufficientMemory"),
                condition("DiskPressure", false, "KubeletHasNoDiskPressure"),
                condition("PIDPressure", false, "KubeletHasSufficientPID"),
                condition("Ready", true, "KubeletReady"),
            ],
            "nodeInfo": {"kubeletVersion": "v1.33.0", "osImage": "Debian", "bootID": hex(index, 32), "machineID": hex(!index, 32)},
            "images": (0..IMAGES).map(image).collect::<Vec<_>>(),
        },
    })
}

/// A third of the Deployments keep their pods on different nodes, and a third spread them over the zones.
pub fn peer_rules(app: &str, number: usize) -> Value {
    let selector = json!({"matchLabels": {"app": app}});
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": selector});
    let spread = json!({
        "maxSkew": 2, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector,
    });
    match number % 3 {
        0 => {
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}})
        }
        1 => json!({"topologySpreadConstraints": [spread]}),
        _ => json!({}),
    }
}

pub fn template(app: &str, tag: &str) -> Value {
    let variable = |number| json!({"name": format!("OPTION_{number}"), "value": hex(number, 30)});
    let probe = |path| json!({"httpGet": {"path": path, "port": "web"}});
    json!({
        "metadata": {"labels": {"app": app}},
        "spec": {
            "containers": [{
                "name": "main",
                "image": format!("registry.example/{app}:{tag}"),
                "env": (0..8).map(variable).collect::<Vec<_>>(),
                "ports": [{"name": "web", "containerPort": 9000}],
                "livenessProbe": probe("/live"),
                "readinessProbe": probe("/ready"),
                "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
                "volumeMounts": [{"name": "keys", "mountPath": "/run/keys"}, {"name": "tmp", "mountPath": "/tmp"}],
            }],
            "volumes": [{"name": "keys", "secret": {"secretName": app}}, {"name": "tmp", "emptyDir": {}}],
        },
    })
}

/// What the DaemonSet controller adds to a pod's spec.
pub fn pinned_to(node: &str) -> Value {
    let troubles =
        ["not-ready", "unreachable", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"];
    let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]);
    json!({
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": troubles.map(|trouble| json!({"key": format!("node.kubernetes.io/{trouble}"), "operator": "Exists"})),
    })
}

pub fn running(image: &Value, seed: usize) -> Value {
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"];
    json!({
        "phase": "Running",
        "startTime": LONG_AGO,
        "conditions": conditions.map(|kind| condition(kind, true, "")),
        "containerStatuses": [{
            "name": "main",
            "image": image,
            "imageID": format!("sha256:{}", hex(0, 64)),
            "containerID": format!("containerd://{}", hex(seed, 64)),
            "ready": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": LONG_AGO}},
        }],
    })
}
