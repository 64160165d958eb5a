//! Where the operator's commands run, and how they learn which cluster they are for.

use std::{
    env,
    io::{self, Write},
};

use serde_json::json;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::cluster::Clusters;

pub struct Workplace<'a>(pub &'a Clusters);

impl Workplace<'_> {
    pub fn shell(&self) -> Command {
        let mut shell = Command::new("sh");
        shell.env("ROLLGATE_CONTEXT", self.0.context());
        if let Some(folder) = self.0.access().and_then(|access| access.folder.as_ref()) {
            shell.current_dir(folder);
        }
        shell
    }

    /// A playbook's command runs for many clusters, and a plain `kubectl` in it must reach the one whose turn it
    /// is. The first file of `KUBECONFIG` chooses the context, so this puts one in front. Keep it until the end.
    pub fn choose_context(&self, shell: &mut Command) -> io::Result<Option<NamedTempFile>> {
        let access = self.0.access().filter(|access| access.folder.is_some());
        let Some((access, context)) = access.and_then(|access| Some((access, access.context.as_ref()?)))
        else {
            return Ok(None);
        };
        let mut first = NamedTempFile::new()?;
        write!(first, "{}", json!({"apiVersion": "v1", "kind": "Config", "current-context": context}))?;
        let files = [first.path().to_owned()].into_iter().chain(access.absolute_paths());
        shell.env("KUBECONFIG", env::join_paths(files).map_err(io::Error::other)?);
        Ok(Some(first))
    }
}
