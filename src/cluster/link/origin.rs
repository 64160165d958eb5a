//! Where a link gets its credentials again.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::Link;
use crate::{
    cluster::{
        Access, Call, Unanswered,
        kubeconfig::{Kubeconfig, ResolvedContext, Session, Terminal},
    },
    model::{Key, Resource, wire},
};

pub enum Origin {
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
        home: Arc<Link>,
        secret: Key,
        patience: Duration,
    },
}

impl Origin {
    pub async fn log_in(&mut self) -> Result<Session, Unanswered> {
        match self {
            Self::Fixed { client, server } => Ok(Session::lasting(client.clone(), server)),
            Self::Files { access, resolved } => {
                read_again(access, resolved)?;
                Session::open(resolved, Terminal::Taken)
                    .await
                    .map_err(|error| Unanswered::Login(error.to_string()))
            }
            Self::Secret { home, secret, patience } => {
                let unusable = |cause| {
                    Unanswered::NoWayIn(format!("the kubeconfig in Secret {secret} is unusable: {cause}"))
                };
                let text = read_secret(home, secret, *patience).await?;
                let resolved = Kubeconfig::resolve_untrusted(&text).map_err(unusable)?;
                Session::open(&resolved, Terminal::Taken).await.map_err(|error| unusable(error.to_string()))
            }
        }
    }
}

/// A file that is half written or gone leaves the context as it was.
fn read_again(access: &Access, resolved: &mut ResolvedContext) -> Result<(), Unanswered> {
    let Some(Ok(newer)) = access.can_be_read_again().then(|| access.resolve()) else { return Ok(()) };
    if newer.server() != resolved.server() {
        let (context, old, new) = (&resolved.context, resolved.server(), newer.server());
        return Err(Unanswered::Login(format!(
            "context {context} now leads to {new}, and rollgate stays with {old}"
        )));
    }
    *resolved = newer;
    Ok(())
}

async fn read_secret(home: &Link, secret: &Key, patience: Duration) -> Result<String, Unanswered> {
    let reply = home.send(Call::get(Resource::SECRETS.path(secret)), patience).await?;
    let unread = || format!("cannot read Secret {secret}: {}", reply.status().message);
    match reply.code {
        403 | 404 => return Err(Unanswered::NoWayIn(unread())),
        _ if !reply.is_success() => return Err(Unanswered::Connection(unread())),
        _ => {}
    }
    let value = wire::document(&reply.body)
        .ok()
        .and_then(|found| BASE64_STANDARD.decode(found.text("/data/value")?).ok());
    let text = value.and_then(|bytes| String::from_utf8(bytes).ok());
    text.ok_or_else(|| {
        Unanswered::NoWayIn(format!("Secret {secret} has no kubeconfig under the key `value`"))
    })
}
