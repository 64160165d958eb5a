//! Kubeconfigs, read as kubectl reads them, and the clients that they describe.

mod oidc;
mod plugin;
pub mod proxy;
mod schema;
mod session;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use http::Uri;
use secrecy::ExposeSecret;

pub use plugin::Prompting;
pub use session::{LoggedInClient, certificates};

use super::{ConnectError, Overrides};
use crate::{
    files,
    model::text::{names, near, printable},
};
use schema::{Cluster, Context, File, User};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What the context is called when there is no kubeconfig, only a pod's service account.
const IN_CLUSTER: &str = "in-cluster";

/// One or more files. The first to define a name wins.
#[derive(Default)]
pub struct Kubeconfig {
    current: Option<String>,
    clusters: BTreeMap<String, Cluster>,
    users: BTreeMap<String, User>,
    contexts: BTreeMap<String, Context>,
}

/// One context, with all that it refers to.
pub struct ResolvedContext {
    pub context: String,
    /// Whether a kubeconfig has a context of that name.
    pub is_named: bool,
    pub namespace: String,
    url: Uri,
    cluster: Cluster,
    user: User,
}

impl Kubeconfig {
    pub fn read(path: &Path) -> Result<Self, files::Error> {
        let mut kubeconfig = Self::parse(path, &files::read_text(path)?)?;
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(&path);
        let authorities =
            kubeconfig.clusters.values_mut().filter_map(|cluster| cluster.certificate_authority.as_mut());
        for file in authorities.chain(kubeconfig.users.values_mut().flat_map(User::files)) {
            *file = folder.join(&*file);
        }
        for (name, user) in &mut kubeconfig.users {
            user.source = Some((path.clone(), name.clone()));
        }
        Ok(kubeconfig)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, files::Error> {
        // kubectl reads the first document, and ignores any others.
        let file: File = files::parse_yaml(path, text)?.into_iter().next().unwrap_or_default();
        Ok(Self {
            current: file.current_context,
            clusters: file.clusters.into_iter().flatten().map(|named| (named.name, named.cluster)).collect(),
            users: file.users.into_iter().flatten().map(|named| (named.name, named.user)).collect(),
            contexts: file.contexts.into_iter().flatten().map(|named| (named.name, named.context)).collect(),
        })
    }

    /// Whoever can write a Secret must not thereby run programs or read files on this machine.
    pub fn resolve_untrusted(text: &str) -> Result<ResolvedContext, String> {
        let kubeconfig = Self::parse(Path::new("value"), text).map_err(|error| error.to_string())?;
        let only = kubeconfig.contexts.keys().next().filter(|_| kubeconfig.contexts.len() == 1);
        let context = kubeconfig.current.as_ref().or(only).map(String::as_str);
        let resolved =
            kubeconfig.resolve(context, &Overrides::default()).map_err(|error| error.to_string())?;
        let ResolvedContext { cluster, user, .. } = &resolved;
        let local = [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
            ("certificate-authority", cluster.certificate_authority.is_some()),
        ];
        match local.iter().find(|(_, is_set)| *is_set) {
            Some((key, _)) => {
                Err(format!("it has `{key}`, and a Secret may not run a program or name a file"))
            }
            None => Ok(resolved),
        }
    }

    pub fn merge(&mut self, later: Self) {
        fn add<T>(first: &mut BTreeMap<String, T>, mut later: BTreeMap<String, T>) {
            later.append(first);
            *first = later;
        }
        self.current = self.current.take().or(later.current);
        add(&mut self.clusters, later.clusters);
        add(&mut self.users, later.users);
        add(&mut self.contexts, later.contexts);
    }

    pub fn context_names(&self) -> Vec<String> {
        self.contexts.keys().map(|name| printable(name).into()).collect()
    }

    /// The named context, or the current one. With `--server` or `--cluster` there need be none.
    pub fn resolve(
        &self,
        wanted: Option<&str>,
        overrides: &Overrides,
    ) -> Result<ResolvedContext, ConnectError> {
        let wanted = wanted.filter(|name| !name.is_empty()).or(self.current.as_deref());
        let is_named = wanted.is_some() || overrides.server.is_none() && overrides.cluster.is_none();
        let blank = Context::default();
        let (name, context) = if is_named { self.context(wanted)? } else { ("", &blank) };
        let cluster_name = overrides.cluster.as_ref().unwrap_or(&context.cluster);
        let mut cluster = match (self.clusters.get(cluster_name), &overrides.cluster) {
            (Some(cluster), _) => cluster.clone(),
            (None, Some(given)) => return Err(lacks("cluster", given, &self.clusters)),
            (None, None) if overrides.server.is_some() => Cluster::default(),
            (None, None) => {
                return Err(unusable(format!(
                    "context {name} uses the cluster {cluster_name:?}, which the kubeconfig lacks"
                )));
            }
        };
        let mut user = match &overrides.user {
            Some(given) => self.users.get(given).cloned().ok_or_else(|| lacks("user", given, &self.users))?,
            None => self.users.get(&context.user).cloned().unwrap_or_default(),
        };
        overrides.apply(&mut cluster, &mut user)?;
        let url = server_url(&cluster.server).ok_or_else(|| match overrides.server {
            Some(_) => unusable("--server takes a URL such as https://host:6443".into()),
            None => unusable(format!("cluster {cluster_name} needs a server such as https://host:6443")),
        })?;
        Ok(ResolvedContext {
            context: printable(if is_named { name } else { url.host().unwrap_or_default() }).into(),
            is_named,
            namespace: context.namespace.clone().unwrap_or_else(|| "default".into()),
            url,
            cluster,
            user,
        })
    }

    fn context<'a>(&self, wanted: Option<&'a str>) -> Result<(&'a str, &Context), ConnectError> {
        let known = || self.contexts.keys().map(String::as_str);
        if self.contexts.is_empty() {
            let way_out = "Name another with --kubeconfig, or try `rollgate demo`, which needs no cluster";
            return Err(unusable(format!("the kubeconfig has no contexts. {way_out}")));
        }
        let name = wanted.ok_or_else(|| {
            unusable(format!(
                "the kubeconfig has no current-context; choose one with --context: {}",
                names(known())
            ))
        })?;
        Ok((name, self.contexts.get(name).ok_or_else(|| lacks("context", name, &self.contexts))?))
    }
}

fn unusable(cause: String) -> ConnectError {
    ConnectError::Unusable(printable(&cause).into())
}

fn lacks<T>(what: &str, name: &str, known: &BTreeMap<String, T>) -> ConnectError {
    let nearest = names(near(name, known.keys().map(String::as_str)));
    unusable(format!("the kubeconfig has no {what} {name:?}; choose from: {nearest}"))
}

impl Overrides {
    fn apply(&self, cluster: &mut Cluster, user: &mut User) -> Result<(), ConnectError> {
        if let Some(server) = &self.server {
            // That name was of the other server.
            (cluster.server, cluster.tls_server_name) = (server.clone(), None);
        }
        let is_insecure = self.insecure_skip_tls_verify == Some(true);
        if is_insecure && self.certificate_authority.is_some() {
            return Err(unusable(
                "--insecure-skip-tls-verify would ignore --certificate-authority; give one of them".into(),
            ));
        }
        if is_insecure || self.certificate_authority.is_some() {
            (cluster.certificate_authority, cluster.certificate_authority_data) =
                (self.certificate_authority.clone(), None);
            cluster.insecure_skip_tls_verify = is_insecure;
        }
        cluster.insecure_skip_tls_verify &= self.insecure_skip_tls_verify != Some(false);
        if let Some(token) = &self.token {
            (user.token, user.token_file, user.auth_provider) =
                (Some(token.expose_secret().to_owned()), None, None);
        }
        Ok(())
    }
}

impl ResolvedContext {
    /// The service account of the pod that this process runs in, if it does.
    pub fn in_cluster() -> Option<Self> {
        let host = env::var("KUBERNETES_SERVICE_HOST").ok()?;
        let port = env::var("KUBERNETES_SERVICE_PORT").ok()?;
        Self::of_service_account(Path::new(SERVICE_ACCOUNT), &host, &port)
    }

    fn of_service_account(folder: &Path, host: &str, port: &str) -> Option<Self> {
        let file = |name| Some(folder.join(name)).filter(|path: &PathBuf| path.is_file());
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let namespace = files::read_text(&folder.join("namespace"));
        Some(Self {
            context: IN_CLUSTER.into(),
            is_named: false,
            namespace: namespace.as_deref().map_or("default", str::trim).into(),
            url: server_url(&format!("https://{host}:{port}"))?,
            cluster: Cluster { certificate_authority: file("ca.crt"), ..Cluster::default() },
            user: User { token_file: Some(file("token")?), ..User::default() },
        })
    }

    pub fn server(&self) -> String {
        self.url.to_string().trim_end_matches('/').to_owned()
    }

    /// `--as` and `--as-group`.
    pub fn impersonate(&mut self, user: Option<&str>, groups: &[String]) -> Result<(), ConnectError> {
        if let Some(user) = user {
            self.user.impersonate = Some(user.to_owned());
        }
        if !groups.is_empty() {
            self.user.impersonate_groups = Some(groups.to_vec());
        }
        if self.user.impersonate.is_none() && !groups.is_empty() {
            Err(ConnectError::Unusable("--as-group needs a user as well: add --as".into()))
        } else {
            Ok(())
        }
    }
}

/// Without any `user:password@` or query, so that it is safe to show.
fn server_url(server: &str) -> Option<Uri> {
    let server = server.trim();
    let url: Uri =
        if server.contains("://") { server.parse() } else { format!("https://{server}").parse() }.ok()?;
    let scheme = url.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
    let host = url.authority()?.as_str().rsplit('@').next().filter(|host| !host.is_empty())?;
    Uri::builder().scheme(scheme).authority(host).path_and_query(url.path()).build().ok()
}
