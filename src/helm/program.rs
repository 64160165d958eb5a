//! Runs the `helm` on PATH, against rollgate's own cluster.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
    process::Stdio,
};

use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    Complaint, Gates, Manifest, RENDER_COMMAND, Secrets,
    arguments::passed_on,
    stored::{chart_of, inputs_of},
};
use crate::{
    cluster::Access,
    kinds::release::HelmArguments,
    model::{Key, Name, text},
};

const PLUGIN: &str = "rollgate-gates";
const KEEP_HISTORY: &str = "--history-max=0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Major {
    Three,
    Four,
}

#[derive(Clone, Debug)]
pub struct Helm {
    major: Major,
    release: Key,
    connection: Vec<OsString>,
    token: Option<SecretString>,
    /// A playbook's folder, and the `KUBECONFIG` that holds there.
    workplace: Option<(PathBuf, OsString)>,
}

/// What an upgrade would apply.
pub struct Rendered {
    pub chart: String,
    pub manifest: Manifest,
    /// The names of the hooks that it would run.
    pub hooks: Vec<String>,
    /// A digest of the chart and the values.
    pub inputs: Name,
}

impl Helm {
    pub async fn find(access: &Access, release: &Key) -> Result<Self, String> {
        let driver = env::var("HELM_DRIVER").unwrap_or_default();
        if !matches!(driver.as_str(), "" | "secret" | "secrets") {
            let driver = text::printable(&driver);
            return Err(format!(
                "HELM_DRIVER is {driver}, and rollgate can gate only a release that is kept in Secrets"
            ));
        }
        if !access.can_be_read_again() {
            return Err("Helm must read the kubeconfig too; give it as a file, not a pipe".into());
        }
        if let Some(flag) = access.overrides.flags().find(|flag| matches!(*flag, "--cluster" | "--user")) {
            return Err(format!(
                "Helm has no {flag}; put it in a context of the kubeconfig, and use --context"
            ));
        }
        let version = run(Command::new("helm").args(["version", "--template={{.Version}}"]))
            .await
            .map_err(|complaint| complaint.without(&Secrets::default()))?;
        let major = match version.trim().trim_start_matches('v').split('.').next() {
            Some("3") => Major::Three,
            Some("4") => Major::Four,
            _ => {
                return Err(format!(
                    "the helm on PATH is {:?}; rollgate needs Helm 3 or 4",
                    text::shortened(version.trim(), 40)
                ));
            }
        };
        let workplace = access.folder.clone().zip(env::join_paths(access.absolute_paths()).ok());
        let given = [
            ("--kubeconfig", access.kubeconfig.clone().filter(|_| workplace.is_none()).map(OsString::from)),
            ("--kube-context", access.context.clone().map(Into::into)),
            ("--kube-ca-file", access.overrides.certificate_authority.clone().map(Into::into)),
            ("--kube-apiserver", access.overrides.server.clone().map(Into::into)),
            ("--kube-as-user", access.impersonate.clone().map(Into::into)),
        ];
        let groups = access.impersonate_groups.iter().map(|group| ("--kube-as-group", Some(group.into())));
        let connection =
            given.into_iter().chain(groups).filter_map(|(flag, value)| Some([flag.into(), value?]));
        let insecure = access.overrides.insecure_skip_tls_verify;
        let insecure = insecure.map(|is_on| format!("--kube-insecure-skip-tls-verify={is_on}").into());
        let (connection, token) =
            (connection.flatten().chain(insecure).collect(), access.overrides.token.clone());
        Ok(Self { major, release: release.clone(), connection, token, workplace })
    }

    /// Renders the chart as the upgrade would. It changes nothing, and runs no hook.
    pub async fn render(&self, arguments: &HelmArguments) -> Result<Rendered, Complaint> {
        let printed = run(self
            .command("upgrade")
            .args(["--dry-run=server", "--output=json"])
            .args(passed_on(arguments)))
        .await?;
        // A chart from a registry is announced first.
        let json = printed.lines().rfind(|line| line.starts_with('{')).unwrap_or_default();
        let release: Value =
            serde_json::from_str(json).map_err(|_| "Helm's dry run printed no release".to_owned())?;
        let is_run = |hook: &&Value| {
            hook["events"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|event| event == "pre-upgrade" || event == "post-upgrade")
        };
        let has_hooks = !arguments.0.iter().any(|word| word == "--no-hooks");
        let hooks = release["hooks"].as_array().into_iter().flatten().filter(is_run).filter(|_| has_hooks);
        Ok(Rendered {
            chart: chart_of(&release),
            inputs: inputs_of(&release, arguments),
            manifest: Manifest::parse(
                release["manifest"].as_str().unwrap_or_default(),
                &self.release.namespace,
            )?,
            hooks: hooks
                .filter_map(|hook| Some(format!("{} {}", hook["kind"].as_str()?, hook["name"].as_str()?)))
                .collect(),
        })
    }

    pub async fn upgrade(&self, arguments: &HelmArguments, gates: &Gates) -> Result<(), Complaint> {
        let unwritable = |error| {
            format!(
                "cannot write the post-renderer's files ({error}); set TMPDIR to a folder that you can write to"
            )
        };
        let folder = tempfile::tempdir().map_err(unwritable)?;
        let mut command = self.command("upgrade");
        self.add_post_renderer(&mut command, folder.path(), gates).map_err(unwritable)?;
        run(command.arg(KEEP_HISTORY).args(passed_on(arguments))).await.map(drop)
    }

    /// A rollback runs no post-renderer, so that revision must have the gates in it already.
    pub async fn roll_back(&self, revision: u32, is_server_side: bool) -> Result<(), Complaint> {
        let forcing = (is_server_side && self.major == Major::Four).then_some("--force-conflicts");
        run(self.command("rollback").args([&revision.to_string(), KEEP_HISTORY]).args(forcing))
            .await
            .map(drop)
    }

    /// The operator's words must come last, or a flag of theirs with no value would swallow one of rollgate's.
    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new("helm");
        command
            .args([verb, "--namespace", &self.release.namespace])
            .args(&self.connection)
            .envs(self.token.iter().map(|token| ("HELM_KUBETOKEN", token.expose_secret())))
            .arg(&self.release.name);
        if let Some((folder, kubeconfig)) = &self.workplace {
            command.current_dir(folder).env("KUBECONFIG", kubeconfig);
        }
        // These would lead Helm to another cluster, or have it print the manifest.
        let misleading = env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.to_string_lossy().starts_with("HELM_KUBE"));
        for name in misleading.chain(["HELM_DEBUG".into()]) {
            command.env_remove(name);
        }
        command
    }

    fn add_post_renderer(&self, command: &mut Command, folder: &Path, gates: &Gates) -> io::Result<()> {
        let (program, file) = (env::current_exe()?, folder.join("gates.json"));
        fs::write(&file, serde_json::to_vec(gates)?)?;
        if self.major == Major::Three {
            command
                .arg("--post-renderer")
                .arg(program)
                .args(["--post-renderer-args", RENDER_COMMAND, "--post-renderer-args"])
                .arg(file);
            return Ok(());
        }
        // Helm 4 takes only a plugin.
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": PLUGIN, "version": "1.0.0", "runtime": "subprocess",
            "runtimeConfig": {"platformCommand": [{"command": "env", "args": [program, RENDER_COMMAND, file]}]},
        });
        fs::create_dir(folder.join(PLUGIN))?;
        fs::write(folder.join(PLUGIN).join("plugin.yaml"), plugin.to_string())?;
        let own = std::process::Command::new("helm")
            .args(["env", "HELM_PLUGINS"])
            .stdin(Stdio::null())
            .output()?
            .stdout;
        let folders = format!("{}:{}", folder.display(), String::from_utf8_lossy(&own).trim());
        command.args(["--post-renderer", PLUGIN]).env("HELM_PLUGINS", folders);
        Ok(())
    }
}

/// Half an upgrade is worse than a whole one behind the gates, so Helm is never killed: it has a process
/// group of its own, and writes to files, since a pipe would end it along with rollgate.
async fn run(command: &mut Command) -> Result<String, Complaint> {
    let ended = async {
        let (mut printed, mut complaints) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command
            .stdin(Stdio::null())
            .stdout(printed.try_clone()?)
            .stderr(complaints.try_clone()?)
            .process_group(0);
        let status = command.status().await?;
        let file = if status.success() { &mut printed } else { &mut complaints };
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        io::Result::Ok((status, String::from_utf8_lossy(&bytes).into_owned()))
    };
    match ended.await {
        Ok((status, printed)) if status.success() => Ok(printed),
        Ok((status, complaints)) if complaints.trim().is_empty() => {
            Err(format!("Helm ended with {status}").into())
        }
        Ok((_, complaints)) => Err(Complaint::Helms(complaints)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err("there is no `helm` on PATH; install Helm 3 or 4".to_owned().into())
        }
        Err(error) => Err(format!("cannot run `helm`: {error}").into()),
    }
}
