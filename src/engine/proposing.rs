//! Turns a request into a proposal, by getting from the server whatever the planner says it needs.

use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::oneshot;

use super::{Error, Handle};
use crate::{
    apply::Writer,
    kinds::Unavailable,
    model::{Freshness, Reader},
    plan::{self, Proposal, Proposed, Request, ServerAnswers, ServerQuery},
    write::{Permission, WriteError},
};

const PAUSE: Duration = Duration::from_millis(200);
/// How long a controller, or an object that keeps changing, is waited for.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub async fn propose(handle: &Handle, request: Request) -> Result<Proposal, Error> {
    let mut facts = ServerAnswers::default();
    for (kind, command) in request.options.commands() {
        facts.missing_programs.extend(handle.missing_program(command).await.map(|program| (kind, program)));
    }
    let mut waited = Duration::ZERO;
    if let Some(writer) = handle.writer.clone() {
        tokio::spawn(async move { writer.user().await.is_ok() });
    }
    // Read first: a failed list gives the clearest error for an unreachable cluster.
    let asked = request.clone();
    ((), facts.permissions) =
        query_asking(handle, move |reader| ((), plan::prefetch(reader, &asked))).await?;
    if let Some(writer) = &handle.writer {
        // With stale data the plan is refused, and should say so at once.
        let is_stale = matches!(handle.views.borrow().freshness, Freshness::Stale { .. });
        facts.user = match tokio::time::timeout(
            if is_stale { PAUSE * 10 } else { Duration::MAX },
            writer.user(),
        )
        .await
        {
            Ok(Ok(user)) => user.to_owned(),
            Ok(Err(cause)) if !is_stale => return Err(Error::Failed(cause)),
            _ => String::new(),
        };
        facts.holder = Some(writer.holder(&facts.user));
    }
    loop {
        let proposed = try_planning(handle, &request, &mut facts).await?;
        let obstacle = match (proposed, &handle.writer) {
            (Proposed::Ready(proposal), _) => return Ok(*proposal),
            (Proposed::Invalid(cause) | Proposed::Unavailable(Unavailable::NotFound(cause)), _) => {
                return Err(Error::Invalid(cause));
            }
            (Proposed::Unavailable(Unavailable::Unreadable(cause)), _) => {
                return Err(Error::Refused(format!("{cause}; docs/rbac has a role that may")));
            }
            (Proposed::Needs(need), Some(writer)) => satisfy(need, writer, &mut facts).await?,
            (Proposed::Needs(_), None) => return Err(Error::Refused("this is read-only mode".into())),
        };
        if let Some(obstacle) = obstacle {
            waited += PAUSE;
            if waited > MAX_WAIT {
                return Err(Error::Refused(obstacle));
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

/// While rights are asked about, it loads the lists that the plan will read if they are granted.
async fn try_planning(
    handle: &Handle,
    request: &Request,
    facts: &mut ServerAnswers,
) -> Result<Proposed, Error> {
    let (request, known) = (request.clone(), facts.clone());
    let planning = move |reader: &Reader| {
        let mut facts = known.clone();
        let proposed = plan::propose(reader, &request, &mut facts);
        let Proposed::Needs(ServerQuery::Permissions(wanted)) = &proposed else {
            return ((proposed, facts), None);
        };
        let (wanted, mut hoped) = (wanted.clone(), facts.clone());
        hoped.permissions.extend(wanted.iter().map(|permission| (permission.clone(), true)));
        drop(plan::propose(reader, &request, &mut hoped));
        ((proposed, facts), Some(wanted))
    };
    let ((mut proposed, known), answers) = query_asking(handle, planning).await?;
    *facts = known;
    if let Proposed::Needs(ServerQuery::Permissions(wanted)) = &mut proposed {
        wanted.retain(|wanted| answers.iter().all(|(answered, _)| answered != wanted));
    }
    facts.permissions.extend(answers);
    Ok(proposed)
}

/// Runs a query. To save a round trip, the first rights that it names are asked about while its lists load.
async fn query_asking<T: Send + 'static>(
    handle: &Handle,
    read: impl Fn(&Reader) -> (T, Option<Vec<Permission>>) + Send + 'static,
) -> Result<(T, Vec<(Permission, bool)>), Error> {
    let (ask, asked) = oneshot::channel();
    let mut ask = Some(ask);
    let reading = handle.query(move |reader| {
        let (value, wanted) = read(reader);
        if let Some(wanted) = wanted
            && let Some(ask) = ask.take()
        {
            drop(ask.send(wanted));
        }
        value
    });
    let asking = async {
        match (asked.await, &handle.writer) {
            (Ok(permissions), Some(writer)) => ask_about(permissions, writer).await,
            _ => Ok(Vec::new()),
        }
    };
    tokio::try_join!(reading, asking)
}

async fn ask_about(permissions: Vec<Permission>, writer: &Writer) -> Result<Vec<(Permission, bool)>, Error> {
    let answers = try_join_all(permissions.iter().map(|permission| writer.may(permission))).await;
    Ok(permissions.into_iter().zip(answers.map_err(Error::Failed)?).collect())
}

/// Fetches what the planner asked for. Returns the reason to wait, if that is not possible yet.
async fn satisfy(
    need: ServerQuery,
    writer: &Writer,
    facts: &mut ServerAnswers,
) -> Result<Option<String>, Error> {
    match need {
        ServerQuery::Patience(complaint) => {
            let why = complaint
                .map_or("is it running?".into(), |said| format!("it says: {said}. `abort` goes back"));
            return Ok(Some(format!(
                "the controller has not acted on the latest change, so old and new cannot be told apart; {why}"
            )));
        }
        ServerQuery::Permissions(permissions) => {
            facts.permissions.extend(ask_about(permissions, writer).await?)
        }
        ServerQuery::Patched(draft) => {
            facts.patched = Some(writer.try_draft(&draft).await.map_err(|refusal| match refusal {
                WriteError::Final(cause) if crate::apply::is_admission_denial(&cause) => {
                    Error::Refused(format!("the server refuses the change: {cause}"))
                }
                WriteError::Final(cause) => {
                    Error::Invalid(format!("the server cannot apply the patch file: {cause}"))
                }
                other => Error::Failed(other.to_string()),
            })?);
        }
        ServerQuery::DryRun(write) => match writer.dry_run(&write).await {
            Ok(object) => facts.dry_run_result = Some(object),
            Err(WriteError::Outdated(cause)) => {
                return Ok(Some(format!(
                    "the server keeps refusing the change ({cause}); is another controller writing to the object?"
                )));
            }
            Err(WriteError::Final(cause) | WriteError::Forbidden(cause)) => {
                return Err(Error::Refused(format!("the server refuses the change: {cause}")));
            }
            Err(other) => return Err(Error::Failed(other.to_string())),
        },
    }
    Ok(None)
}
