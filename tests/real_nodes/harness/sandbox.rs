//! The cluster's network, process and mount namespaces. No link leads out of them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::cgroups::Cgroups;
use super::packages;
use super::requirements::run;

pub struct Sandbox {
    /// Configuration, logs and the nodes' disks.
    pub folder: PathBuf,
    pub cgroups: Cgroups,
    /// `/proc/PID/ns`.
    namespaces: PathBuf,
    /// Everything ends when its stdin closes.
    _keeper: Child,
}

impl Sandbox {
    pub fn open() -> Self {
        let folder = tempfile::Builder::new().prefix("rollgate-nodes-").tempdir().expect("a folder").keep();
        let name = folder.file_name().expect("a name").to_string_lossy();
        let cgroups = Cgroups::own().expect("this process's cgroups").child(&name);
        let mut command = Command::new("sh");
        command.args(["-c", include_str!("sandbox.sh"), "sandbox.sh"]).arg(&folder).args(cgroups.folders());
        // In a group of its own, Ctrl-C does not keep it from cleaning up.
        let mut keeper =
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("sh");
        let said = BufReader::new(keeper.stdout.take().expect("a pipe")).lines().next();
        let holder: u32 = said.and_then(|line| line.ok()?.parse().ok()).expect("the namespaces");
        cgroups.create();
        Self { folder, cgroups, namespaces: format!("/proc/{holder}/ns").into(), _keeper: keeper }
    }

    /// Moves the calling thread into the cluster's network, with the threads and processes that it starts.
    pub fn join_network(&self) {
        #[cfg(target_os = "linux")]
        {
            use std::os::fd::AsFd;

            use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

            let network = File::open(self.namespaces.join("net")).expect("the cluster's network");
            move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).expect("setns");
        }
    }

    /// Add the program, and then its arguments.
    pub fn command(&self, folder: &Path) -> Command {
        let namespace = |flag, file| format!("--{flag}={}", self.namespaces.join(file).display());
        let mut command = Command::new("nsenter");
        command.args([
            namespace("net", "net"),
            namespace("mount", "mnt"),
            namespace("pid", "pid_for_children"),
        ]);
        command.args(["env", "--chdir"]).arg(folder);
        command.env_clear().envs(packages::environment()).stdin(Stdio::null());
        command
    }

    /// Like [`Self::command`], with its output added to the file `NAME.log` in `folder`.
    pub fn logged_command(&self, folder: &Path, name: &str) -> Command {
        let log = folder.join(name).with_extension("log");
        let log = || File::options().create(true).append(true).open(&log).expect("a log file");
        let mut command = self.command(folder);
        command.stdout(log()).stderr(log());
        command
    }

    #[track_caller]
    pub fn ip(&self, line: &str) {
        run(self.command(&self.folder).arg("ip").args(line.split(' '))).expect("a change to the network");
    }
}
