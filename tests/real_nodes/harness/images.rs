//! The test images: busybox and [one script](app.sh), which serves HTTP on port 8080.
//!
//! | Tag | The container |
//! |---|---|
//! | `v1`, `v2` | is ready, and answers `/` with its tag |
//! | `crash` | exits at once, with code 1 |
//! | `oom` | takes 256 MiB |
//! | `unready` | answers its probe with 404 |
//! | `error` | is ready, and answers `/` with 500 |
//!
//! A request for `/cgi-bin/exit` makes it exit with code 2, and one for `/cgi-bin/log` makes it log a line.
//! `/cgi-bin/work` answers with the status that `/` has, and `/cgi-bin/metrics` counts those replies for Prometheus.

use std::{env, fs};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use super::packages;

pub const PORT: u16 = 8080;
const TAGS: [&str; 7] = ["v1", "v2", "crash", "oom", "unready", "error", "pause"];
const APPLETS: [&str; 10] =
    ["chmod", "dd", "grep", "hostname", "httpd", "mkdir", "nc", "sh", "sleep", "touch"];

/// A pull of any other tag goes to the node's own port 80, where nothing listens.
pub fn named(tag: &str) -> String {
    format!("localhost/app:{tag}")
}

/// The container `main`, with `changes` merged in.
pub fn container(tag: &str, changes: Value) -> Value {
    let mut container = json!({
        "name": "main",
        "image": named(tag),
        // The API server escapes the `&&` in its JSON.
        "command": ["sh", "-c", "cd / && exec /app"],
        // Patient, since the machine may be busy.
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": PORT}, "periodSeconds": 1, "timeoutSeconds": 10},
    });
    json_patch::merge(&mut container, &changes);
    container
}

/// Changes to a container, so that it exits only this long after SIGTERM.
pub fn serving_after_sigterm(seconds: u32) -> Value {
    json!({"env": [{"name": "SHUTDOWN_SECONDS", "value": seconds.to_string()}]})
}

/// The spec of a pod that is healthy until its container restarts, and exits with code 1 from then on.
pub fn pod_that_runs_only_once() -> Value {
    let only_once = json!({
        "command": ["sh", "-c", "[ ! -e /disk/ran ] && touch /disk/ran && exec /app"],
        "volumeMounts": [{"name": "disk", "mountPath": "/disk"}],
    });
    json!({"containers": [container("v1", only_once)], "volumes": [{"name": "disk", "emptyDir": {}}]})
}

/// All of them, in the format of `docker save`.
pub(super) fn archive() -> Vec<u8> {
    let mut layer = Builder::new(Vec::new());
    add_file(&mut layer, "app", include_bytes!("app.sh"));
    add_file(&mut layer, "bin/busybox", &fs::read(packages::busybox()).expect("busybox"));
    for applet in APPLETS {
        let mut header = header(EntryType::Symlink, 0);
        layer.append_link(&mut header, format!("bin/{applet}"), "busybox").expect("a link");
    }
    let layer = layer.into_inner().expect("a layer");
    let digest = format!("sha256:{:x}", Sha256::digest(&layer));

    let mut archive = Builder::new(Vec::new());
    add_file(&mut archive, "layer.tar", &layer);
    let manifest = TAGS.map(|tag| {
        let config = json!({
            "os": "linux",
            "architecture": if env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" },
            "rootfs": {"type": "layers", "diff_ids": [digest]},
            "config": {"Entrypoint": ["/app"], "Env": ["PATH=/bin", format!("TAG={tag}")]},
        });
        add_file(&mut archive, tag, config.to_string().as_bytes());
        json!({"RepoTags": [named(tag)], "Config": tag, "Layers": ["layer.tar"]})
    });
    add_file(&mut archive, "manifest.json", json!(manifest).to_string().as_bytes());
    archive.into_inner().expect("an archive")
}

fn add_file(archive: &mut Builder<Vec<u8>>, path: &str, contents: &[u8]) {
    archive.append_data(&mut header(EntryType::Regular, contents.len()), path, contents).expect("a file");
}

fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(0o755);
    header
}
