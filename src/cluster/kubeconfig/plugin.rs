//! Runs a kubeconfig's credential plugin.
//!
//! kube would run it three times for each client, on the calling thread, and again while the console has the terminal.

use std::{
    io::{ErrorKind, IsTerminal},
    path::Path,
    process::Stdio,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{process::Command, time::timeout};

use super::schema::{Cluster, Plugin};
use crate::{cluster::ConnectError, files, model::text::printable};

/// With no one to answer it, a plugin that waits must not hold up the next try.
const UNATTENDED_TIMEOUT: Duration = Duration::from_secs(25);
const MAX_STDERR_LINE: usize = 300;

/// Whether a plugin may prompt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompting {
    Allowed,
    Forbidden,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

impl Plugin {
    pub async fn run(
        &self,
        cluster: &Cluster,
        authority: Option<&[u8]>,
        prompting: Prompting,
    ) -> Result<Credential, ConnectError> {
        let failed = |what: String| {
            ConnectError::Login(
                printable(&format!("the credential plugin {} {what}", self.command.display())).into(),
            )
        };
        let prompts = prompting == Prompting::Allowed
            && self.interactive_mode != "Never"
            && std::io::stdin().is_terminal();
        if self.interactive_mode == "Always" && !prompts {
            return Err(failed("must prompt, which it can only as rollgate starts in a terminal".into()));
        }
        let mut command = self.command(prompting, prompts);
        command.env("KUBERNETES_EXEC_INFO", self.request(cluster, authority, prompts).to_string());
        let child = command.spawn().map_err(|error| match (error.kind(), &self.install_hint) {
            (ErrorKind::NotFound, Some(hint)) => failed(format!("was not found. {}", hint.trim())),
            (ErrorKind::NotFound, None) => failed("was not found; install it, or check PATH".into()),
            _ => failed(format!("cannot be run: {error}")),
        })?;
        let limit = if prompting == Prompting::Allowed { Duration::MAX } else { UNATTENDED_TIMEOUT };
        let output = timeout(limit, child.wait_with_output())
            .await
            .map_err(|_| failed(format!("did not finish within {limit:?}")))?
            .map_err(|error| failed(format!("cannot be run: {error}")))?;
        if !output.status.success() {
            return Err(failed(format!("ended with {}{}", output.status, last_stderr_line(&output.stderr))));
        }
        credential(&output.stdout)
            .ok_or_else(|| failed("printed no ExecCredential with a token or a certificate".into()))
    }

    fn command(&self, prompting: Prompting, prompts: bool) -> Command {
        let mut command = Command::new(&self.command);
        command.args(&self.args).envs(self.env.iter().map(|variable| (&variable.name, &variable.value)));
        command.stdin(if prompts { Stdio::inherit() } else { Stdio::null() });
        command.stdout(Stdio::piped()).kill_on_drop(true);
        if prompting == Prompting::Forbidden {
            command.stderr(Stdio::piped());
            // Outside the foreground group, it cannot take keys through /dev/tty either.
            #[cfg(unix)]
            command.process_group(0);
        }
        command
    }

    fn request(&self, cluster: &Cluster, authority: Option<&[u8]>, prompts: bool) -> Value {
        let mut spec = json!({"interactive": prompts});
        if self.provide_cluster_info {
            let mut extensions = cluster.extensions.iter().flatten();
            let extension =
                extensions.find(|extension| extension["name"] == "client.authentication.k8s.io/exec");
            spec["cluster"] = json!({
                "server": cluster.server,
                "tls-server-name": cluster.tls_server_name,
                "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
                "certificate-authority-data": authority.map(|pem| BASE64_STANDARD.encode(pem)),
                "proxy-url": cluster.proxy_url,
                "config": extension.map(|extension| &extension["extension"]),
            });
        }
        json!({"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec})
    }
}

fn credential(stdout: &[u8]) -> Option<Credential> {
    let ExecCredential { status } =
        files::parse_yaml(Path::new("stdout"), str::from_utf8(stdout).ok()?).ok()?.pop()?;
    let given = |field: Option<String>| field.filter(|text| !text.is_empty());
    let credential = Credential {
        token: given(status.token),
        client_certificate_data: given(status.client_certificate_data),
        client_key_data: given(status.client_key_data),
        ..status
    };
    (credential.token.is_some() || credential.client_certificate_data.is_some()).then_some(credential)
}

/// The last line of its stderr, which is where plugins say what to do.
fn last_stderr_line(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let last = text.lines().map(str::trim).rfind(|line| !line.is_empty());
    last.map(|line| format!(" ({})", line.chars().take(MAX_STDERR_LINE).collect::<String>()))
        .unwrap_or_default()
}
