//! The connection to one API server: a client that is rebuilt whenever its credentials expire.

mod credential_source;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::{Response, StatusCode, Version};
use kube::client::Body;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{
    Access, Call, ConnectError, Reply, RequestError,
    call::JSON,
    clock::ServerClock,
    kubeconfig::{LoggedInClient, Prompting, ResolvedContext},
    link::Link,
};
use crate::model::Key;
use credential_source::CredentialSource;

/// Every watch gets the same 401, and a plugin should not run once for each.
const BETWEEN_LOGINS: Duration = Duration::from_secs(5);

pub struct Connection {
    pub clock: ServerClock,
    login: Arc<Mutex<Login>>,
    /// Its URL, from the first request on. The login may be locked when that is wanted.
    server: OnceLock<String>,
    interruptions: Arc<()>,
}

/// Held by a watch that was live, until it resumes or gives up.
pub struct Interruption {
    _counted: Arc<()>,
}

struct Login {
    credentials: CredentialSource,
    session: Result<Arc<LoggedInClient>, RequestError>,
    renewed: Option<Instant>,
}

impl Connection {
    pub async fn open(
        access: &Access,
        resolved: ResolvedContext,
        prompting: Prompting,
    ) -> Result<Arc<Self>, ConnectError> {
        let session = LoggedInClient::open(&resolved, prompting).await?;
        let access =
            Access { context: resolved.is_named.then(|| resolved.context.clone()), ..access.clone() };
        Ok(Self::new(CredentialSource::Files { access, resolved: Box::new(resolved) }, Ok(Arc::new(session))))
    }

    pub fn fixed(client: kube::Client, server: &str) -> Arc<Self> {
        let credentials = CredentialSource::Fixed { client: client.clone(), server: server.to_owned() };
        Self::new(credentials, Ok(Arc::new(LoggedInClient::lasting(move |_| client.clone(), server))))
    }

    pub fn through_secret(management: Arc<Self>, cluster: &Key, request_timeout: Duration) -> Arc<Self> {
        let secret = Key::new(&cluster.namespace, &format!("{}-kubeconfig", cluster.name));
        let unread = RequestError::NoAccess(format!("Secret {secret} has not been read"));
        Self::new(CredentialSource::Secret { management, secret, request_timeout }, Err(unread))
    }

    fn new(credentials: CredentialSource, session: Result<Arc<LoggedInClient>, RequestError>) -> Arc<Self> {
        let login = Login { credentials, session, renewed: None };
        Arc::new(Self {
            clock: ServerClock::default(),
            login: Arc::new(Mutex::new(login)),
            server: OnceLock::new(),
            interruptions: Arc::default(),
        })
    }

    pub fn interruption(&self) -> Interruption {
        Interruption { _counted: self.interruptions.clone() }
    }

    pub fn has_interruptions(&self) -> bool {
        Arc::strong_count(&self.interruptions) > 1
    }

    pub async fn send(&self, call: Call, request_timeout: Duration) -> Result<Reply, RequestError> {
        let exchange = async { Reply::read(self.request(call, JSON).await?).await };
        timeout(request_timeout, exchange).await.map_err(|_| {
            self.reconnect();
            self.timed_out(request_timeout)
        })?
    }

    pub fn timed_out(&self, request_timeout: Duration) -> RequestError {
        let server = self.server.get().map_or("the API server", String::as_str).to_owned();
        RequestError::Timeout { server, request_timeout }
    }

    /// For when a connection has gone silent. The idle ones have probably died with it, as when a
    /// VPN drops, and each would take a whole timeout to find out.
    pub fn reconnect(&self) {
        if let Some(session) = self.current() {
            session.reconnect();
        }
    }

    /// There is none while a login is under way.
    fn current(&self) -> Option<Arc<LoggedInClient>> {
        self.login.try_lock().ok()?.session.clone().ok()
    }

    /// The one that the next request is likely to take.
    pub fn link(&self) -> Option<Arc<Link>> {
        Some(self.current()?.link())
    }

    /// Returns once the headers are in, with its `Arc<Link>` as an extension. The deadline is the caller's to set.
    pub async fn request(&self, call: Call, accept: &str) -> Result<Response<Body>, RequestError> {
        let session = self.session().await?;
        self.server.get_or_init(|| session.server.clone());
        let (sent, link) = (Instant::now(), session.link_for(call.reply_size));
        let mut response = link.client.send(call.into_request(accept)?).await.map_err(|error| {
            let failure = RequestError::from_client(&session.server, &error);
            // A server that dislikes a client certificate says so in the handshake.
            if matches!(failure, RequestError::Login(_)) || failure.to_string().contains("alert") {
                session.reject();
            }
            failure
        })?;
        self.clock.observe(response.headers(), sent);
        if response.status() == StatusCode::UNAUTHORIZED {
            session.reject();
        }
        // An error may be a proxy's own.
        if response.version() == Version::HTTP_2 && response.status().is_success() {
            link.hear();
        }
        response.extensions_mut().insert(link);
        Ok(response)
    }

    async fn session(&self) -> Result<Arc<LoggedInClient>, RequestError> {
        let login = self.login.clone().lock_owned().await;
        let is_good = login.session.as_ref().is_ok_and(|session| !session.is_rejected() && !session.is_due());
        if is_good || login.renewed.is_some_and(|renewed| renewed.elapsed() < BETWEEN_LOGINS) {
            return login.session.clone();
        }
        // In a task of its own, so that a caller who gives up does not end a login half way.
        let renewal = tokio::spawn(renew(login));
        renewal.await.unwrap_or_else(|_| Err(RequestError::Login("renewing it was interrupted".into())))
    }
}

// Boxed, since reading a Secret goes through another connection's `session`.
fn renew(
    mut login: tokio::sync::OwnedMutexGuard<Login>,
) -> futures::future::BoxFuture<'static, Result<Arc<LoggedInClient>, RequestError>> {
    Box::pin(async move {
        let renewed = login.credentials.log_in().await.map(Arc::new);
        if let Err(error) = &renewed {
            tracing::warn!("cannot log in: {error}");
        }
        let still_accepted = login.session.as_ref().is_ok_and(|session| !session.is_rejected());
        if renewed.is_ok() || !still_accepted {
            login.session = renewed;
        }
        login.renewed = Some(Instant::now());
        login.session.clone()
    })
}
