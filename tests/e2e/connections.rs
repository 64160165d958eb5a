//! Kubeconfigs, logins, and what is read from the wire.

mod kubeconfigs;
mod logins;
mod oidc;
mod reading;
mod round_trips;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const STATUS: &str = "status ds/agent -o json";

/// The operator's kubeconfig, with other credentials.
fn with_user(lab: &Lab, user: Value) -> Value {
    let mut kubeconfig = lab.kubeconfig(User::Operator);
    kubeconfig["users"][0]["user"] = user;
    kubeconfig
}

fn cluster(kubeconfig: &mut Value) -> &mut Value {
    &mut kubeconfig["clusters"][0]["cluster"]
}

/// Writes `kube/config`, and runs `line` with it from the folder above.
fn using<'a>(lab: &'a Lab, kubeconfig: &Value, line: &str) -> Rollgate<'a> {
    lab.rollgate(line).env("KUBECONFIG", lab.write("kube/config", kubeconfig.to_string()))
}

/// A user whose plugin is `script`, in which `grant TOKEN` prints a credential.
fn plugin(lab: &Lab, script: &str) -> Value {
    let credential = r#"{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"%s}}"#;
    let file = lab.write(
        "bin/token",
        format!("#!/bin/sh\ngrant() {{ printf '{credential}' \"$1\" \"$2\"; }}\n{script}\n"),
    );
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    json!({"exec": {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "../bin/token",
        "args": null,
        "interactiveMode": "IfAvailable",
    }})
}

#[track_caller]
fn sees_the_agent(command: Rollgate) {
    assert_eq!(command.run().done().rollout()["name"], "agent");
}
