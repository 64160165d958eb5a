//! A real Prometheus, for one test.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Api, Json, api, eventually, programs, reaper};

/// Killed when dropped.
pub struct Prometheus {
    pub address: SocketAddr,
    pub url: String,
    api: Api,
    process: Child,
}

impl Prometheus {
    /// It scrapes `job` and evaluates `rules` every second. With a certificate and its key, it serves TLS.
    pub fn start(folder: &Path, host: &str, job: Value, rules: Value, tls: Option<[&Path; 2]>) -> Self {
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [job],
        });
        let web = tls.map_or(
            json!({}),
            |[cert, key]| json!({"tls_server_config": {"cert_file": cert, "key_file": key}}),
        );
        let rules = json!({"groups": [{"name": "lab", "rules": rules}]});
        for (name, contents) in [("prometheus.yaml", config), ("rules.yaml", rules), ("web.yaml", web)] {
            fs::write(folder.join(name), contents.to_string()).expect("Prometheus's configuration");
        }
        // Below the range that the kernel hands out, and above the control planes'.
        let mut ports = std::iter::repeat_with(|| fastrand::u16(30_000..32_000));
        let address =
            ports.find_map(|port| TcpListener::bind((host, port)).ok()?.local_addr().ok()).expect("a port");
        let mut command = Command::new(programs::prometheus());
        command.args([
            "--config.file=prometheus.yaml",
            "--web.config.file=web.yaml",
            &format!("--web.listen-address={address}"),
        ]);
        command.current_dir(folder).env_clear().stdin(Stdio::null()).stdout(Stdio::null());
        let process =
            reaper::spawn(command.stderr(File::create(folder.join("prometheus.log")).expect("a log")));

        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let client = api::client(&json!({
            "current-context": "it",
            "clusters": [{"name": "it", "cluster": {"server": url, "insecure-skip-tls-verify": true}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
        }));
        let prometheus = Self { address, url, api: Api::new(client.expect("a client")), process };
        prometheus.until("vector(1)");
        prometheus
    }

    /// Waits until the query returns something.
    #[track_caller]
    pub fn until(&self, query: &str) {
        let path = format!(
            "/api/v1/query?query={}",
            String::from_iter(form_urlencoded::byte_serialize(query.as_bytes()))
        );
        eventually(&format!("Prometheus to have {query}"), || {
            let reply = self.api.send("GET", &path, "", &Value::Null).map_err(|error| error.to_string())?;
            if reply["data"]["result"].items().is_empty() { Err(reply.to_string()) } else { Ok(()) }
        });
    }

    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        self.stop();
    }
}
