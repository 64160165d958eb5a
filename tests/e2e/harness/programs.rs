//! Finds the control plane's programs and Prometheus, or installs them.

use std::env;
use std::fs::{self, File};
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

const NEEDED: [&str; 5] = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"];
const KUBERNETES: &str = "1.34.3";

static FOLDERS: LazyLock<Result<Vec<PathBuf>>> = LazyLock::new(|| {
    find().inspect_err(|cause| {
        shout(&format!(
            "\n*** NO CONTROL PLANE: the end-to-end tests prove nothing in this run. ***\n{cause:#}\n\
             Install micromamba, or set ROLLGATE_TEST_BIN to a folder that has {}.\n",
            NEEDED.join(", ")
        ));
    })
});

/// Whether the current test can run. If not, says that it is skipped, or fails it in CI.
pub fn available() -> bool {
    let Err(cause) = &*FOLDERS else { return true };
    assert!(env::var("CI").as_deref() != Ok("true"), "CI may not skip a test: {cause:#}");
    shout(&format!("SKIPPED, no control plane: {}", std::thread::current().name().unwrap_or("a test")));
    false
}

pub fn path(program: &str) -> PathBuf {
    let folders = FOLDERS.as_deref().unwrap_or_default();
    locate(folders, program).unwrap_or_else(|| panic!("{program} is gone from {folders:?}"))
}

/// Unlike `eprintln!`, this is not captured.
fn shout(text: &str) {
    let _ = writeln!(stderr(), "{text}");
}

fn locate(folders: &[PathBuf], program: &str) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file())
}

fn complete(folders: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let missing: Vec<_> = NEEDED.into_iter().filter(|program| locate(&folders, program).is_none()).collect();
    ensure!(missing.is_empty(), "{folders:?} lacks {}", missing.join(", "));
    Ok(folders)
}

/// The folder that programs are installed in, and its lock: another run may be halfway through installing.
fn cache() -> Result<(PathBuf, File)> {
    let cache = etcetera::choose_base_strategy()?.cache_dir().join("rollgate-tests");
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    Ok((cache, lock))
}

fn on_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn find() -> Result<Vec<PathBuf>> {
    if let Some(named) = env::var_os("ROLLGATE_TEST_BIN") {
        return complete(vec![std::path::absolute(named)?]).context("ROLLGATE_TEST_BIN is set");
    }
    let (cache, _lock) = cache()?;
    let prefix = cache.join(format!("kubernetes-{KUBERNETES}"));
    let cached = || complete(vec![prefix.join("bin")]);
    let [server, client] = ["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES}"));
    cached()
        .or_else(|_| complete(on_path()))
        .or_else(|_| install(&prefix, &[&server, &client, "etcd"]).and_then(|()| cached()))
}

pub fn prometheus() -> PathBuf {
    let find = || -> Result<PathBuf> {
        let (cache, _lock) = cache()?;
        let prefix = cache.join("prometheus");
        let folders = [FOLDERS.as_deref().unwrap_or_default(), &[prefix.join("bin")], &on_path()].concat();
        let installed = || install(&prefix, &["prometheus"]).map(|()| prefix.join("bin/prometheus"));
        locate(&folders, "prometheus").map_or_else(installed, Ok)
    };
    find().expect("prometheus on PATH, or micromamba to install it")
}

#[allow(dead_code, reason = "the tests on real nodes share this file, and run no Helm")]
pub fn helm(version: &str) -> PathBuf {
    let find = || -> Result<PathBuf> {
        let (cache, _lock) = cache()?;
        let prefix = cache.join(format!("helm-{version}"));
        let program = prefix.join("bin/helm");
        if !program.exists() {
            install(&prefix, &[&format!("kubernetes-helm={version}")])?;
        }
        Ok(program)
    };
    find().expect("micromamba, to install Helm")
}

fn install(prefix: &Path, packages: &[&str]) -> Result<()> {
    shout(&format!("Installing {} from conda-forge into {}", packages.join(", "), prefix.display()));
    let output = Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(packages)
        .output()
        .context("cannot run micromamba")?;
    ensure!(output.status.success(), "micromamba failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
