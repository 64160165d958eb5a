//! The connection flags, and the kubeconfig files that they lead to.

use std::{env, path::PathBuf, time::Duration};

use secrecy::SecretString;

use super::kubeconfig::{Kubeconfig, ResolvedContext};
use crate::{files, model::text::names};

#[derive(Clone, Debug, Default)]
pub struct Access {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub overrides: Overrides,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
    pub workload_kubeconfig: Option<PathBuf>,
    pub workload_context: Option<String>,
    /// A playbook's folder, in which its commands and Helm run.
    pub folder: Option<PathBuf>,
}

/// What kubectl's flags put in the place of a context's own.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub certificate_authority: Option<PathBuf>,
    pub insecure_skip_tls_verify: Option<bool>,
}

impl Overrides {
    /// Those that are given.
    pub fn flags(&self) -> impl Iterator<Item = &'static str> + use<> {
        let all = [
            ("--cluster", self.cluster.is_some()),
            ("--user", self.user.is_some()),
            ("--server", self.server.is_some()),
            ("--token", self.token.is_some()),
            ("--certificate-authority", self.certificate_authority.is_some()),
            ("--insecure-skip-tls-verify", self.insecure_skip_tls_verify.is_some()),
        ];
        all.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag)
    }
}

/// Why there is no client. None of these holds a credential.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error(
        "no kubeconfig at {}. Name one with --kubeconfig or KUBECONFIG, or try `rollgate demo`, which needs no cluster",
        names(.0.iter().map(|path| path.display()))
    )]
    NoKubeconfig(Vec<PathBuf>),
    #[error("kubeconfig {0}")]
    File(files::Error),
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Login(String),
}

impl Access {
    /// The names of the kubeconfig's contexts, in order.
    pub fn contexts(&self) -> Result<Vec<String>, ConnectError> {
        Ok(self.read()?.context_names())
    }

    /// The one that is named, or else the kubeconfig's current one.
    pub fn context_name(&self) -> Result<String, ConnectError> {
        Ok(self.resolve()?.context)
    }

    pub(super) fn resolve(&self) -> Result<ResolvedContext, ConnectError> {
        let (context, overrides) = (self.context.as_deref(), &self.overrides);
        let mut resolved = match self.read() {
            Err(missing @ ConnectError::NoKubeconfig(_))
                if self.kubeconfig.is_none() && context.is_none() =>
            {
                match overrides.flags().next() {
                    None => ResolvedContext::in_cluster().ok_or(missing)?,
                    Some(_) if overrides.server.is_none() => return Err(missing),
                    Some(_) => Kubeconfig::default().resolve(None, overrides)?,
                }
            }
            kubeconfig => kubeconfig?.resolve(context, overrides)?,
        };
        resolved.impersonate(self.impersonate.as_deref(), &self.impersonate_groups)?;
        Ok(resolved)
    }

    /// A pipe gives its text only once.
    pub fn can_be_read_again(&self) -> bool {
        self.paths().iter().all(|path| path.is_file() || !path.exists())
    }

    /// The kubeconfig's files, as they are found from any folder.
    pub fn absolute_paths(&self) -> Vec<PathBuf> {
        self.paths()
            .iter()
            .filter(|path| path.is_file())
            .filter_map(|path| std::path::absolute(path).ok())
            .collect()
    }

    pub(super) fn workload(&self) -> Option<Self> {
        (self.workload_kubeconfig.is_some() || self.workload_context.is_some()).then(|| Self {
            kubeconfig: self.workload_kubeconfig.clone().or_else(|| self.kubeconfig.clone()),
            context: self.workload_context.clone(),
            ..Self::default()
        })
    }

    fn read(&self) -> Result<Kubeconfig, ConnectError> {
        let paths = self.paths();
        let mut merged: Option<Kubeconfig> = None;
        for path in &paths {
            match Kubeconfig::read(path) {
                Ok(next) => merged.get_or_insert_default().merge(next),
                Err(error) if error.is_missing() => {}
                Err(error) => return Err(ConnectError::File(error)),
            }
        }
        merged.ok_or(ConnectError::NoKubeconfig(paths))
    }

    fn paths(&self) -> Vec<PathBuf> {
        let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        match (&self.kubeconfig, listed) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => {
                env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
            }
            (None, None) => vec![env::home_dir().unwrap_or_default().join(".kube").join("config")],
        }
    }
}
