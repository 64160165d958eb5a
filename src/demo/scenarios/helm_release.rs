//! A colleague's upgrade of a Helm release, waiting at its gates with a canary of each DaemonSet on one node.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::write::GzEncoder;
use serde_json::json;

use super::manifest::App;
use crate::demo::object::{Object, stamp};
use crate::demo::pass::Pass;
use crate::demo::resource::{DAEMON_SETS, PODS, SECRETS};

const NAMESPACE: &str = "mesh";
const RELEASE: &str = "mesh";
/// Each with what a record calls its new template.
const WORKLOADS: [(App, &str); 2] = [
    (App { namespace: NAMESPACE, name: "mesh-cni", pool: Some("general") }, "ad92c9ac4dd6a98e"),
    (App { namespace: NAMESPACE, name: "mesh-proxy", pool: Some("general") }, "d8f2f3c016ca3422"),
];

pub fn install(pass: &mut Pass) {
    for (app, _) in WORKLOADS {
        app.install(pass, DAEMON_SETS, "3.1.0", &json!({"updateStrategy": {"type": "RollingUpdate"}}));
    }
    store(pass, 1, "3.1.0", "superseded");
}

pub fn upgrade(pass: &mut Pass) {
    let order =
        WORKLOADS.map(|(app, _)| json!({"kind": DAEMON_SETS.kind, "namespace": NAMESPACE, "name": app.name}));
    for (app, fingerprint) in WORKLOADS {
        let Some(object) = pass.world.get(DAEMON_SETS, NAMESPACE, app.name) else { return };
        let record = json!({
            "version": 2, "uid": object.uid(), "serial": 1, "revision": fingerprint, "stage": "rolling",
            "startedBy": "day-shift", "startedAt": stamp(pass.now), "soak": "PT2M", "readyWithin": "PT10M", "approved": 1,
            "borrowed": {"/spec/updateStrategy/type": "RollingUpdate"},
            "gate": {"/spec/updateStrategy/type": "OnDelete"},
            "release": {"namespace": NAMESPACE, "name": RELEASE, "base": 1, "order": order},
        });
        let annotations =
            json!({"rollgate/record": record.to_string(), "meta.helm.sh/release-name": RELEASE});
        let spec = json!({"updateStrategy": {"type": "OnDelete"}, "template": app.template("3.2.0")});
        pass.amend(object, json!({"metadata": {"annotations": annotations}, "spec": spec}));
    }
    store(pass, 2, "3.2.0", "deployed");
}

pub fn try_canaries(pass: &mut Pass) {
    pass.world
        .within(PODS, NAMESPACE)
        .filter(|pod| pod.node_name() == "node-14")
        .for_each(|pod| pass.delete(pod));
}

/// A revision as Helm keeps it.
fn store(pass: &mut Pass, revision: u32, version: &str, status: &str) {
    let release = json!({"version": revision, "info": {"status": status}, "chart": {"metadata": {"name": RELEASE, "version": version}}});
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    let packed =
        packer.write_all(release.to_string().as_bytes()).and_then(|()| packer.finish()).unwrap_or_default();
    let secret = json!({
        "metadata": {"labels": {"owner": "helm", "name": RELEASE}},
        "data": {"release": STANDARD.encode(STANDARD.encode(packed))},
    });
    pass.create(Object::draft(
        SECRETS,
        NAMESPACE,
        &format!("sh.helm.release.v1.{RELEASE}.v{revision}"),
        secret,
    ));
}
