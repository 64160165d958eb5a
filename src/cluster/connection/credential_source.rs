//! Where a connection gets new credentials from.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::Connection;
use crate::{
    cluster::{
        Access, Call, RequestError,
        kubeconfig::{Kubeconfig, LoggedInClient, Prompting, ResolvedContext},
    },
    model::{Key, Resource, wire},
};

pub enum CredentialSource {
    Fixed {
        client: kube::Client,
        server: String,
    },
    /// `access` names the context, since the current one may be switched in another terminal.
    Files {
        access: Access,
        resolved: Box<ResolvedContext>,
    },
    /// Where Cluster API keeps a workload cluster's kubeconfig.
    Secret {
        management: Arc<Connection>,
        secret: Key,
        request_timeout: Duration,
    },
}

impl CredentialSource {
    pub async fn log_in(&mut self) -> Result<LoggedInClient, RequestError> {
        match self {
            Self::Fixed { client, server } => {
                let client = client.clone();
                Ok(LoggedInClient::lasting(move |_| client.clone(), server))
            }
            Self::Files { access, resolved } => {
                read_again(access, resolved)?;
                LoggedInClient::open(resolved, Prompting::Forbidden)
                    .await
                    .map_err(|error| RequestError::Login(error.to_string()))
            }
            Self::Secret { management, secret, request_timeout } => {
                let unusable = |cause| {
                    RequestError::NoAccess(format!("the kubeconfig in Secret {secret} is unusable: {cause}"))
                };
                let text = read_secret(management, secret, *request_timeout).await?;
                let resolved = Kubeconfig::resolve_untrusted(&text).map_err(unusable)?;
                LoggedInClient::open(&resolved, Prompting::Forbidden)
                    .await
                    .map_err(|error| unusable(error.to_string()))
            }
        }
    }
}

/// A file that is half written or gone leaves the context as it was.
fn read_again(access: &Access, resolved: &mut ResolvedContext) -> Result<(), RequestError> {
    let Some(Ok(newer)) = access.can_be_read_again().then(|| access.resolve()) else { return Ok(()) };
    if newer.server() != resolved.server() {
        let (context, old, new) = (&resolved.context, resolved.server(), newer.server());
        return Err(RequestError::Login(format!(
            "context {context} now leads to {new}, and rollgate stays with {old}"
        )));
    }
    *resolved = newer;
    Ok(())
}

async fn read_secret(
    management: &Connection,
    secret: &Key,
    request_timeout: Duration,
) -> Result<String, RequestError> {
    let reply = management.send(Call::get(Resource::SECRETS.path(secret)), request_timeout).await?;
    let unread = || format!("cannot read Secret {secret}: {}", reply.status().message);
    match reply.code {
        403 | 404 => return Err(RequestError::NoAccess(unread())),
        _ if !reply.is_success() => return Err(RequestError::Connection(unread())),
        _ => {}
    }
    let value = wire::document(&reply.body)
        .ok()
        .and_then(|found| BASE64_STANDARD.decode(found.text("/data/value")?).ok());
    let text = value.and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| {
        RequestError::NoAccess(format!("Secret {secret} has no kubeconfig under the key `value`"))
    })
}
