//! A client that has logged in, and how long that lasts.

use std::{
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, AuthProviderConfig};

use super::{Prompting, ResolvedContext, oidc, proxy, schema::User};
use crate::{
    cluster::{
        ConnectError,
        call::ReplySize,
        failure,
        link::Link,
        transport::{Protocol, Transport},
    },
    files,
};

/// An API server takes 100 on one HTTP/2 connection, and one more would wait for a watch to end.
const MAX_STREAMS: usize = 64;
/// How long before it expires a login is renewed.
const RENEW_MARGIN: SignedDuration = SignedDuration::from_secs(20);
/// A token file is replaced well before its token expires.
const TOKEN_FILE_LIFE: SignedDuration = SignedDuration::from_secs(60);

pub struct LoggedInClient {
    links: Mutex<Vec<Arc<Link>>>,
    make_client: Box<dyn Fn(Protocol) -> kube::Client + Send + Sync>,
    pub server: String,
    /// By this machine's clock, which is the one that a plugin consults.
    due: Option<Timestamp>,
    rejected: AtomicBool,
}

impl LoggedInClient {
    pub fn lasting(
        make_client: impl Fn(Protocol) -> kube::Client + Send + Sync + 'static,
        server: &str,
    ) -> Self {
        Self {
            links: Mutex::default(),
            make_client: Box::new(make_client),
            server: server.to_owned(),
            due: None,
            rejected: AtomicBool::new(false),
        }
    }

    pub async fn open(resolved: &ResolvedContext, prompting: Prompting) -> Result<Self, ConnectError> {
        let ResolvedContext { url, cluster, user, .. } = resolved;
        let authority = read_pem(
            "certificate-authority",
            &cluster.certificate_authority_data,
            cluster.certificate_authority.as_deref(),
        )?;
        let mut config = kube::Config::new(url.clone());
        let no_certificate = || {
            ConnectError::Unusable("the kubeconfig's certificate-authority holds no PEM certificate".into())
        };
        config.root_cert =
            authority.as_deref().map(|pem| certificates(pem).ok_or_else(no_certificate)).transpose()?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify;
        config.tls_server_name = cluster.tls_server_name.clone();
        config.proxy_url = proxy::choose(url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        // Gzip makes a list a tenth of the size, and costs more time than loopback saves.
        config.disable_compression = cluster.disable_compression.unwrap_or_else(|| proxy::is_loopback(url));

        let mut due = None;
        if url.scheme_str() == Some("https") {
            (config.auth_info, due) = credentials(resolved, authority.as_deref(), prompting).await?;
        } else {
            // Nothing is verified, and a machine may have no trust store to load.
            config.root_cert.get_or_insert_default();
            if proxy::is_loopback(url) {
                (config.auth_info, due) = credentials(resolved, None, prompting).await?;
            }
        }
        config.auth_info.impersonate = user.impersonate.clone();
        config.auth_info.impersonate_uid = user.impersonate_uid.clone();
        config.auth_info.impersonate_groups = user.impersonate_groups.clone();
        config.auth_info.impersonate_user_extra = user.impersonate_extra.clone();

        let transport = Transport::new(&config).map_err(|error| unusable(&resolved.context, &error))?;
        Ok(Self { due, ..Self::lasting(move |protocol| transport.client(protocol), &resolved.server()) })
    }

    /// One with room for another request. Each request and watch holds its link, which is how they are counted.
    pub fn link(&self) -> Arc<Link> {
        let mut links = self.links.lock().unwrap_or_else(PoisonError::into_inner);
        let roomy = links.iter().find(|link| Arc::strong_count(link) <= MAX_STREAMS).cloned();
        roomy.unwrap_or_else(|| {
            links.push_mut(Arc::new(Link::new((self.make_client)(Protocol::Negotiated)))).clone()
        })
    }

    /// An API server writes a large list a third faster over HTTP/1.1. That takes another connection, which costs
    /// no round trip only while the shared one is still being opened.
    pub fn link_for(&self, size: ReplySize) -> Arc<Link> {
        let shared = self.link();
        match size {
            ReplySize::Large if !shared.is_multiplexed() => {
                Arc::new(Link::new((self.make_client)(Protocol::Http1)))
            }
            ReplySize::Large | ReplySize::Usual => shared,
        }
    }

    /// Leaves the connections to those who use them now.
    pub fn reconnect(&self) {
        self.links.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| Timestamp::now() >= due)
    }

    pub fn reject(&self) {
        self.rejected.store(true, Ordering::Relaxed);
    }

    pub fn is_rejected(&self) -> bool {
        self.rejected.load(Ordering::Relaxed)
    }
}

/// What to log in with, and when to fetch it again.
async fn credentials(
    ResolvedContext { cluster, user, .. }: &ResolvedContext,
    authority: Option<&[u8]>,
    prompting: Prompting,
) -> Result<(AuthInfo, Option<Timestamp>), ConnectError> {
    let mut token = token(user)?;
    let mut certificate =
        read_pem("client-certificate", &user.client_certificate_data, user.client_certificate.as_deref())?;
    let mut key = read_pem("client-key", &user.client_key_data, user.client_key.as_deref())?;
    let mut due = user.token_file.as_ref().and_then(|_| Timestamp::now().checked_add(TOKEN_FILE_LIFE).ok());
    let is_known = token.is_some() || certificate.is_some() || user.username.is_some();
    if let Some(plugin) = user.exec.as_ref().filter(|_| !is_known) {
        let credential = plugin.run(cluster, authority, prompting).await?;
        token = credential.token;
        certificate = credential.client_certificate_data.map(String::into_bytes);
        key = credential.client_key_data.map(String::into_bytes);
        due = credential.expiration_timestamp.and_then(|expiry| expiry.checked_sub(RENEW_MARGIN).ok());
    }
    if user.auth_provider.as_ref().is_some_and(oidc::is_oidc) {
        let (id_token, expiry) = oidc::id_token(user).await.map_err(ConnectError::Login)?;
        (token, due) = (Some(id_token), expiry.checked_sub(oidc::RENEW_MARGIN).ok());
    }
    let other_provider = user.auth_provider.clone().filter(|provider| !oidc::is_oidc(provider));
    let auth_provider = other_provider.map(|provider| AuthProviderConfig {
        name: provider.name,
        config: provider.config.into_iter().filter_map(|(key, value)| Some((key, value?))).collect(),
        ..AuthProviderConfig::default()
    });
    let info = AuthInfo {
        token: token.map(|token| token.trim().into()),
        username: user.username.clone(),
        password: Some(user.password.clone().into()),
        client_key_data: key.filter(|_| certificate.is_some()).map(|pem| BASE64_STANDARD.encode(pem).into()),
        client_certificate_data: certificate.map(|pem| BASE64_STANDARD.encode(pem)),
        auth_provider,
        ..AuthInfo::default()
    };
    Ok((info, due))
}

/// The file's token wins, as long as it can be read.
fn token(user: &User) -> Result<Option<String>, ConnectError> {
    match user.token_file.as_deref().map(files::read_text) {
        Some(Ok(token)) => Ok(Some(token)),
        Some(Err(error)) if user.token.is_none() => {
            Err(ConnectError::Unusable(format!("the kubeconfig's tokenFile {error}")))
        }
        _ => Ok(user.token.clone()),
    }
}

/// PEM text from the key `NAME-data`, or else from the file of the key `NAME`.
pub(super) fn read_pem(
    name: &str,
    data: &Option<String>,
    file: Option<&Path>,
) -> Result<Option<Vec<u8>>, ConnectError> {
    let pem = match (data, file) {
        (Some(data), _) => {
            let unwrapped: String = data.split_whitespace().collect();
            BASE64_STANDARD
                .decode(unwrapped)
                .map_err(|_| format!("the kubeconfig's {name}-data is not base64"))
        }
        (None, Some(file)) => files::read_text(file)
            .map(String::into_bytes)
            .map_err(|error| format!("the kubeconfig's {name} {error}")),
        (None, None) => return Ok(None),
    };
    pem.map(Some).map_err(ConnectError::Unusable)
}

/// `None` if the PEM text has none.
pub fn certificates(bundle: &[u8]) -> Option<Vec<Vec<u8>>> {
    let blocks = pem::parse_many(bundle).into_iter().flatten();
    let found: Vec<_> =
        blocks.filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect();
    (!found.is_empty()).then_some(found)
}

fn unusable(context: &str, error: &kube::Error) -> ConnectError {
    let cause = match error {
        kube::Error::Auth(error) => failure::login_failure(error),
        _ => failure::advice(&failure::root_cause(error)).map_or_else(|| error.to_string(), str::to_owned),
    };
    ConnectError::Unusable(format!("context {context} cannot be used: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_list_has_a_connection_of_its_own_only_until_the_shared_one_is_open() {
        let mute = tower::service_fn(|_| {
            std::future::pending::<Result<http::Response<kube::client::Body>, tower::BoxError>>()
        });
        let session = LoggedInClient::lasting(move |_| kube::Client::new(mute, "default"), "the-server");
        let shared = session.link();
        let is_shared = |size| Arc::ptr_eq(&session.link_for(size), &shared);
        assert_eq!([ReplySize::Usual, ReplySize::Large].map(is_shared), [true, false]);
        shared.hear();
        assert!(is_shared(ReplySize::Large));
    }
}
