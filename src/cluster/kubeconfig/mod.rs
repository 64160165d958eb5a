//! Kubeconfigs, read as kubectl reads them, and the clients that they describe.

mod plugin;
mod proxy;
mod session;
#[cfg(test)]
mod tests;

use std::{env, path::Path};

use http::Uri;
use kube::config::{AuthInfo, Cluster};
use secrecy::ExposeSecret;

pub use plugin::Terminal;
pub use session::Session;

use super::ConnectError;
use crate::{
    files,
    model::text::{names, near, printable},
};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// One or more files. The first to define a name wins.
///
/// The schema and the merge are kube's. Reading is not: kube's errors quote the file, which holds credentials. This
/// is not `Debug` for the same reason.
#[derive(Default)]
pub struct Kubeconfig(kube::config::Kubeconfig);

/// One context, with all that it refers to.
pub struct ResolvedContext {
    pub context: String,
    pub namespace: String,
    url: Uri,
    cluster: Cluster,
    user: AuthInfo,
}

impl Kubeconfig {
    pub fn read(path: &Path) -> Result<Self, files::Error> {
        let mut kubeconfig = Self::parse(path, &files::read_text(path)?)?;
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(&path);
        let resolve = |file: &mut String| *file = folder.join(&*file).to_string_lossy().into_owned();
        for cluster in kubeconfig.clusters_mut() {
            cluster.certificate_authority.iter_mut().for_each(resolve);
        }
        for user in kubeconfig.users_mut() {
            // A bare command is looked up in `PATH`.
            let command = user.exec.as_mut().and_then(|exec| exec.command.as_mut());
            let command = command.filter(|command| command.contains('/'));
            let files =
                [user.token_file.as_mut(), user.client_certificate.as_mut(), user.client_key.as_mut()];
            files.into_iter().flatten().chain(command).for_each(resolve);
        }
        Ok(kubeconfig)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, files::Error> {
        // kubectl reads the first document, and ignores any others.
        let mut kubeconfig = Self(files::parse_yaml(path, text)?.into_iter().next().unwrap_or_default());
        kubeconfig.unset_empty_strings();
        Ok(kubeconfig)
    }

    /// To kubectl, an empty string is the same as no key.
    fn unset_empty_strings(&mut self) {
        let unset = |field: &mut Option<String>| drop(field.take_if(|text| text.is_empty()));
        [&mut self.0.current_context, &mut self.0.kind, &mut self.0.api_version].into_iter().for_each(unset);
        for context in self.0.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
            unset(&mut context.namespace);
        }
        for cluster in self.clusters_mut() {
            unset(&mut cluster.certificate_authority);
            unset(&mut cluster.certificate_authority_data);
            unset(&mut cluster.tls_server_name);
            unset(&mut cluster.proxy_url);
        }
        for user in self.users_mut() {
            unset(&mut user.username);
            unset(&mut user.token_file);
            unset(&mut user.client_certificate);
            unset(&mut user.client_certificate_data);
            unset(&mut user.client_key);
            unset(&mut user.impersonate);
            unset(&mut user.impersonate_uid);
            for secret in [&mut user.token, &mut user.client_key_data] {
                secret.take_if(|text| text.expose_secret().is_empty());
            }
        }
    }

    fn clusters_mut(&mut self) -> impl Iterator<Item = &mut Cluster> {
        self.0.clusters.iter_mut().filter_map(|named| named.cluster.as_mut())
    }

    fn users_mut(&mut self) -> impl Iterator<Item = &mut AuthInfo> {
        self.0.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut())
    }

    /// Whoever can write a Secret must not thereby run programs or read files on this machine.
    pub fn resolve_untrusted(text: &str) -> Result<ResolvedContext, String> {
        let kubeconfig = Self::parse(Path::new("value"), text).map_err(|error| error.to_string())?;
        let only = kubeconfig.0.contexts.first().filter(|_| kubeconfig.0.contexts.len() == 1);
        let context = kubeconfig.0.current_context.as_deref().or(only.map(|named| named.name.as_str()));
        let resolved = kubeconfig.resolve(context).map_err(|error| error.to_string())?;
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

    pub fn merge(self, later: Self) -> Result<Self, ConnectError> {
        let merged = self.0.merge(later.0);
        merged.map(Self).map_err(|error| ConnectError::Unusable(format!("the files in KUBECONFIG: {error}")))
    }

    pub fn context_names(&self) -> Vec<String> {
        let mut names: Vec<String> =
            self.0.contexts.iter().map(|named| printable(&named.name).into()).collect();
        names.sort();
        names
    }

    /// The named context, or the current one.
    pub fn resolve(&self, wanted: Option<&str>) -> Result<ResolvedContext, ConnectError> {
        let unusable = |cause: String| ConnectError::Unusable(printable(&cause).into());
        let kube::config::Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = &self.0;
        let known = || contexts.iter().map(|named| named.name.as_str());
        if contexts.is_empty() {
            let way_out = "Name another with --kubeconfig, or try `rollgate demo`, which needs no cluster";
            return Err(unusable(format!("the kubeconfig has no contexts. {way_out}")));
        }
        let name =
            wanted.filter(|name| !name.is_empty()).or(current_context.as_deref()).ok_or_else(|| {
                unusable(format!(
                    "the kubeconfig has no current-context; choose one with --context: {}",
                    names(known())
                ))
            })?;
        let context = contexts.iter().find(|named| named.name == name).ok_or_else(|| {
            let nearest = names(near(name, known()));
            unusable(format!("the kubeconfig has no context {name:?}; choose from: {nearest}"))
        })?;
        let context = context.context.clone().unwrap_or_default();
        let cluster = clusters.iter().find(|named| named.name == context.cluster).ok_or_else(|| {
            unusable(format!(
                "context {name} uses the cluster {:?}, which the kubeconfig lacks",
                context.cluster
            ))
        })?;
        let cluster = cluster.cluster.clone().unwrap_or_default();
        let url = cluster.server.as_deref().and_then(server_url).ok_or_else(|| {
            unusable(format!("cluster {} needs a server such as https://host:6443", context.cluster))
        })?;
        let user = auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());
        Ok(ResolvedContext {
            context: printable(name).into(),
            namespace: context.namespace.unwrap_or_else(|| "default".into()),
            url,
            cluster,
            user: user.and_then(|named| named.auth_info.clone()).unwrap_or_default(),
        })
    }
}

impl ResolvedContext {
    /// The service account of the pod that this process runs in, if it does.
    pub fn in_cluster() -> Option<Self> {
        let (host, port) =
            (env::var("KUBERNETES_SERVICE_HOST").ok()?, env::var("KUBERNETES_SERVICE_PORT").ok()?);
        Self::of_service_account(Path::new(SERVICE_ACCOUNT), &host, &port)
    }

    fn of_service_account(folder: &Path, host: &str, port: &str) -> Option<Self> {
        let file = |name| Some(folder.join(name)).filter(|path| path.is_file())?.to_str().map(str::to_owned);
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let namespace = files::read_text(&folder.join("namespace"));
        Some(Self {
            context: "in-cluster".into(),
            namespace: namespace.as_deref().map_or("default", str::trim).into(),
            url: server_url(&format!("https://{host}:{port}"))?,
            cluster: Cluster { certificate_authority: file("ca.crt"), ..Cluster::default() },
            user: AuthInfo { token_file: Some(file("token")?), ..AuthInfo::default() },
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
        match self.user.impersonate.is_none() && !groups.is_empty() {
            true => Err(ConnectError::Unusable("--as-group needs a user as well: add --as".into())),
            false => Ok(()),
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
