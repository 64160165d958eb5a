//! Whether this machine can run nodes.

use std::env;
use std::io::{Write, stderr};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use super::{cgroups, packages, programs};

/// Turns this level off, in CI too.
const OPT_OUT: &str = "ROLLGATE_TEST_NO_REAL_NODES";

static MET: LazyLock<Result<()>> = LazyLock::new(|| {
    check().inspect_err(|cause| {
        shout(&format!(
            "\n*** NO REAL NODES: no container runs in these tests. ***\n{cause:#}\n\
             They need Debian or Ubuntu, root, and cgroup v1. See docs/testing.md.\n"
        ));
    })
});

/// Whether the current test can run. If not, says that it is skipped, or fails it in CI.
pub fn are_met() -> bool {
    let Err(cause) = &*MET else { return true };
    let may_skip = env::var("CI").as_deref() != Ok("true") || env::var_os(OPT_OUT).is_some();
    assert!(may_skip, "CI may not skip a test, unless {OPT_OUT} is set: {cause:#}");
    shout(&format!("SKIPPED, no real nodes: {}", std::thread::current().name().unwrap_or("a test")));
    false
}

/// Unlike `eprintln!`, this is not captured.
pub fn shout(text: &str) {
    let _ = writeln!(stderr(), "{text}");
}

fn check() -> Result<()> {
    ensure!(env::var_os(OPT_OUT).is_none(), "{OPT_OUT} is set");
    ensure!(cfg!(target_os = "linux"), "this is not Linux");
    ensure!(rustix::process::geteuid().is_root(), "this user is not root");
    cgroups::check()?;
    run(Command::new("unshare").args(["--net", "--pid", "--fork", "--mount-proc", "true"]))?;
    ensure!(programs::available(), "there is no control plane");
    for program in ["kubelet", "kube-proxy"] {
        ensure!(packages::kubernetes().join(program).is_file(), "{program} is not beside kube-apiserver");
    }
    packages::install()
}

/// Runs a command to its end. A failure quotes it.
pub fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
