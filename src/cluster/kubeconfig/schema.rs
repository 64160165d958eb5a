//! The fields of a kubeconfig. To kubectl, a null or an empty string is the same as no key.
//! kube's own schema is not used, since it rejects `auth-provider: {config: null}`, which kubectl accepts.
//!
//! Nothing here is `Debug`, so that no credential can reach a log.

use std::{collections::HashMap, path::PathBuf};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct File {
    #[serde(deserialize_with = "unless_empty")]
    pub current_context: Option<String>,
    pub clusters: Option<Vec<NamedCluster>>,
    pub users: Option<Vec<NamedUser>>,
    pub contexts: Option<Vec<NamedContext>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedCluster {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub cluster: Cluster,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedUser {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub user: User,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedContext {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub context: Context,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Context {
    #[serde(deserialize_with = "or_default")]
    pub cluster: String,
    #[serde(deserialize_with = "or_default")]
    pub user: String,
    #[serde(deserialize_with = "unless_empty")]
    pub namespace: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    #[serde(deserialize_with = "or_default")]
    pub server: String,
    #[serde(deserialize_with = "or_default")]
    pub insecure_skip_tls_verify: bool,
    #[serde(deserialize_with = "unless_empty")]
    pub certificate_authority: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub certificate_authority_data: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub tls_server_name: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub proxy_url: Option<String>,
    pub disable_compression: Option<bool>,
    pub extensions: Option<Vec<Value>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<String>,
    #[serde(deserialize_with = "unless_empty", rename = "tokenFile")]
    pub token_file: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub username: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub password: String,
    #[serde(deserialize_with = "unless_empty")]
    pub client_certificate: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_certificate_data: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_key: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_key_data: Option<String>,
    #[serde(deserialize_with = "unless_empty", rename = "as")]
    pub impersonate: Option<String>,
    #[serde(deserialize_with = "unless_empty", rename = "as-uid")]
    pub impersonate_uid: Option<String>,
    #[serde(rename = "as-groups")]
    pub impersonate_groups: Option<Vec<String>>,
    #[serde(rename = "as-user-extra")]
    pub impersonate_extra: Option<HashMap<String, Vec<String>>>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Plugin>,
    /// The file that defines it, and its name there.
    #[serde(skip)]
    pub source: Option<(PathBuf, String)>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub config: HashMap<String, Option<String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    #[serde(deserialize_with = "or_default")]
    pub api_version: String,
    #[serde(deserialize_with = "or_default")]
    pub command: PathBuf,
    #[serde(deserialize_with = "or_default")]
    pub args: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub env: Vec<Variable>,
    #[serde(deserialize_with = "unless_empty")]
    pub install_hint: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub provide_cluster_info: bool,
    #[serde(deserialize_with = "or_default")]
    pub interactive_mode: String,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub value: String,
}

impl User {
    /// The paths that count from the kubeconfig's folder. A bare command is looked up in `PATH`.
    pub fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let command = self.exec.as_mut().map(|plugin| &mut plugin.command);
        let command = command.filter(|command| command.components().count() > 1);
        [self.token_file.as_mut(), self.client_certificate.as_mut(), self.client_key.as_mut(), command]
            .into_iter()
            .flatten()
    }
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

fn unless_empty<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()).map(T::from))
}
