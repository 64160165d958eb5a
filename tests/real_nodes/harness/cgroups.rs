//! cgroup v1 groups beneath this process's own, so that its limits bind the nodes too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};

/// One group in each hierarchy.
pub struct Cgroups(Vec<(String, PathBuf)>);

pub fn check() -> Result<()> {
    let own = Cgroups::own()?;
    ensure!(own.hierarchies().any(|name| name == "memory"), "this machine has cgroup v2, not v1");
    own.folders().try_for_each(|folder| {
        access(folder, Access::WRITE_OK).with_context(|| format!("cannot write to {}", folder.display()))
    })
}

impl Cgroups {
    pub fn own() -> Result<Self> {
        let group = |line: &str| {
            let (hierarchy, path) = line.split_once(':')?.1.split_once(":/")?;
            let mount = Path::new("/sys/fs/cgroup").join(hierarchy.trim_start_matches("name="));
            // The one with no name is cgroup v2's.
            (!hierarchy.is_empty()).then(|| (hierarchy.to_owned(), mount.join(path)))
        };
        Ok(Self(fs::read_to_string("/proc/self/cgroup")?.lines().filter_map(group).collect()))
    }

    /// Only names them.
    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().map(|(hierarchy, folder)| (hierarchy.clone(), folder.join(name))).collect())
    }

    pub fn create(&self) {
        for folder in self.folders() {
            fs::create_dir(folder).expect("a cgroup");
            // A new cpuset has no processors and no memory, and takes no process.
            for setting in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(inherited) = fs::read(folder.with_file_name(setting)) {
                    fs::write(folder.join(setting), inherited).expect("a cpuset");
                }
            }
        }
    }

    /// As `mount -o` takes them.
    pub fn hierarchies(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(hierarchy, _)| hierarchy.as_str())
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(_, folder)| folder.as_path())
    }
}
