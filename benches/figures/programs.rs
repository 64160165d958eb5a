//! rollgate and its peers: how each is started, and how to tell that its view is complete.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

use crate::fleet::{Fleet, PODS_PER_NODE};
use crate::harness::{self, reaper};

pub const ROLLGATE: &str = env!("CARGO_BIN_EXE_rollgate");

/// Neither peer may look for a newer release of itself meanwhile.
const OFFLINE: [(&str, &str); 2] =
    [("k9s/config.yaml", "k9s: {skipLatestRevCheck: true}"), ("sofka/config.toml", "update_check = false")];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum View {
    #[strum(to_string = "One DaemonSet")]
    DaemonSet,
    #[strum(to_string = "All namespaces")]
    Everything,
    #[strum(to_string = "Every node")]
    Nodes,
    #[strum(to_string = "`status`")]
    Status,
}

impl View {
    /// The peers have no view of a pool, and no command but kubectl's.
    pub fn of_peers(self) -> Self {
        match self {
            Self::Nodes => Self::Everything,
            Self::Status => Self::DaemonSet,
            shared => shared,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Program {
    Rollgate,
    Kubectl,
    K9s,
    Sofka,
}

impl Program {
    pub const ALL: [Self; 4] = [Self::Rollgate, Self::Kubectl, Self::K9s, Self::Sofka];

    pub fn path(self) -> Option<PathBuf> {
        match self {
            Self::Rollgate => Some(ROLLGATE.into()),
            Self::Kubectl => Some(harness::programs::path("kubectl")),
            peer => env::split_paths(&env::var_os("PATH")?)
                .map(|folder| folder.join(peer.to_string()))
                .find(|file| file.is_file()),
        }
    }

    pub fn arguments(self, view: View) -> Vec<&'static str> {
        let line = match (self, view) {
            (Self::Rollgate, View::DaemonSet) => "ds/agent -n system",
            (Self::Rollgate, View::Everything) => "-A",
            (Self::Rollgate, View::Nodes) => "nodes",
            (Self::Rollgate, View::Status) => "status ds/agent -n system -o json",
            (Self::Kubectl, View::DaemonSet) => "get pods -o wide -n system",
            (Self::Kubectl, _) => "get pods -o wide -A",
            (Self::K9s, View::DaemonSet) => "--splashless -c pods -n system",
            (Self::K9s, _) => "--splashless -c pods -A",
            (Self::Sofka, View::DaemonSet) => "pods -n system",
            (Self::Sofka, _) => "pods -A",
        };
        line.split(' ').collect()
    }

    /// What a console shows once it has everything, in lower case.
    pub fn signs(self, view: View, fleet: &Fleet) -> [String; 3] {
        let listing = |pods: usize| [format!("[{pods}]"), "running".into(), "name".into()];
        match (self, view) {
            (Self::Rollgate, View::DaemonSet) => {
                [format!("{}/{}", fleet.updated(), fleet.nodes), "live".into(), "node-0".into()]
            }
            (Self::Rollgate, View::Everything) => ["agent", "app-0", "live"].map(String::from),
            (_, View::Nodes) => [format!("{0}/{0}", fleet.nodes), "live".into(), "app-".into()],
            (_, View::DaemonSet | View::Status) => listing(fleet.nodes),
            (_, View::Everything) => listing(fleet.nodes * PODS_PER_NODE),
        }
    }

    /// The keys that bring each pod's node into view.
    pub fn keys_for_nodes(self) -> &'static str {
        if self == Self::Sofka { "w" } else { "" }
    }
}

/// A home of its own, and no other cluster within reach.
pub fn environment(kubeconfig: &Path) -> Result<Vec<(&'static str, PathBuf)>> {
    let home = reaper::folder().join("home");
    for (name, text) in OFFLINE {
        let file = home.join(".config").join(name);
        fs::create_dir_all(file.parent().unwrap_or(&home))?;
        fs::write(file, text)?;
    }
    Ok(vec![
        ("HOME", home),
        ("KUBECONFIG", kubeconfig.into()),
        ("LANG", "C.UTF-8".into()),
        ("TERM", "xterm-256color".into()),
    ])
}
