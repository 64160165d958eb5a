//! A node's programs, from Debian's packages. They are unpacked and not installed, so no service starts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::Result;
use etcetera::BaseStrategy;

use super::programs;
use super::requirements::{run, shout};

const PACKAGES: [&str; 6] =
    ["busybox-static", "containerd", "containernetworking-plugins", "iproute2", "nftables", "runc"];

fn root() -> PathBuf {
    etcetera::choose_base_strategy().expect("a home folder").cache_dir().join("rollgate-tests/node-packages")
}

/// Where kubelet and kube-proxy are.
pub fn kubernetes() -> PathBuf {
    programs::path("kube-apiserver").with_file_name("")
}

pub fn cni_plugins() -> PathBuf {
    root().join("usr/lib/cni")
}

pub fn busybox() -> PathBuf {
    folders(&root()).map(|folder| folder.join("busybox")).find(|file| file.is_file()).expect("busybox")
}

/// Finds the unpacked programs and their libraries before the machine's own.
pub fn environment() -> [(&'static str, OsString); 2] {
    let root = root();
    let programs = iter::once(kubernetes()).chain(folders(&root)).chain(folders(Path::new("/")));
    let libraries = ["usr/lib", "lib"].map(|lib| root.join(format!("{lib}/{}-linux-gnu", env::consts::ARCH)));
    [("PATH", env::join_paths(programs)), ("LD_LIBRARY_PATH", env::join_paths(libraries))]
        .map(|(name, value)| (name, value.expect("a search path")))
}

fn folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    ["usr/bin", "bin", "usr/sbin", "sbin"].into_iter().map(|folder| root.join(folder))
}

pub fn install() -> Result<()> {
    let root = root();
    fs::create_dir_all(&root)?;
    // Another run may be halfway through unpacking.
    let lock = File::create(root.join("lock"))?;
    lock.lock()?;
    let (receipt, wanted) = (root.join("unpacked"), PACKAGES.join(" "));
    if fs::read_to_string(&receipt).is_ok_and(|unpacked| unpacked == wanted) {
        return Ok(());
    }
    shout(&format!("Unpacking {wanted} into {}", root.display()));
    // apt gets lists and a cache of its own, so that the machine's stay as they are.
    let scratch = tempfile::tempdir()?;
    let [lists, archives] = ["lists", "archives"].map(|name| scratch.path().join(name));
    for folder in [&lists, &archives] {
        fs::create_dir_all(folder.join("partial"))?;
    }
    let apt = || {
        let mut command = Command::new("apt-get");
        command.arg("--yes").arg(format!("--option=Dir::State::Lists={}", lists.display()));
        command.arg(format!("--option=Dir::Cache={}", scratch.path().display()));
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "--download-only", "--reinstall", "--no-install-recommends"]).args(PACKAGES))?;
    for entry in fs::read_dir(archives)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            run(Command::new("dpkg-deb").arg("--extract").arg(file).arg(&root))?;
        }
    }
    Ok(fs::write(receipt, wanted)?)
}
