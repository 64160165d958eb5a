//! The commands that take `-f FILE`.

pub mod console;
pub mod preflight;
pub mod report;
pub mod status;
pub mod write;

use std::{path::Path, sync::Arc};

use futures::FutureExt;

use super::{Usage, args::Global, session::Outreach};
use crate::{
    cluster::{Access, Clusters},
    conductor::{Conductor, Connect, Login, PlaybookFile},
    engine::Shutdown,
    files::Config,
};

const SCHEMA: u32 = 1;

/// Reads the file, and connects to nothing yet.
fn open(
    global: &Global,
    path: &Path,
    outreach: Outreach,
    shutdown: &Shutdown,
) -> anyhow::Result<Arc<Conductor>> {
    refuse_flags([("-l", global.selector.is_some()), ("-A", global.all_namespaces)])?;
    let mut file = PlaybookFile::read(path)?;
    let access = Access { folder: Some(file.folder.clone()), ..global.access() };
    let names_contexts = file.has_stages();
    if names_contexts {
        let of_one = [
            ("--context", global.context.is_some()),
            (access.overrides.flags().next().unwrap_or_default(), access.overrides.flags().next().is_some()),
            ("--workload-context", global.workload_context.is_some()),
            ("--workload-kubeconfig", global.workload_kubeconfig.is_some()),
        ];
        if let Some((flag, _)) = of_one.into_iter().find(|(flag, is_given)| {
            *is_given && (!flag.starts_with("--workload") || file.playbook.contexts().count() > 1)
        }) {
            return Err(Usage(format!(
                "{flag} is for one cluster, and this playbook names its own under `stages`; leave it out"
            ))
            .into());
        }
        // A kubeconfig that cannot be read is the operator's mistake, and no cluster's.
        access.contexts()?;
    } else {
        file.run_in(access.context_name()?);
    }
    if !access.can_be_read_again() {
        anyhow::bail!("a playbook reads the kubeconfig once for each context; give it as a file, not a pipe");
    }
    let outreach = Outreach { prometheus: outreach.prometheus.or(file.prometheus.clone()), ..outreach };
    let shared = Arc::new((global.clone(), Config::load()?, access, outreach));
    let connect: Connect = Box::new(move |context, login| {
        let shared = shared.clone();
        async move {
            let (global, config, access, outreach) = &*shared;
            // Inside a pod there is a cluster, and no context to name.
            let is_named = names_contexts || access.contexts().is_ok_and(|known| known.contains(&context));
            let access = Access { context: is_named.then_some(context), ..access.clone() };
            let clusters = match login {
                Login::Quiet => Clusters::connect_quietly(&access).await,
                Login::MayPrompt => Clusters::connect(&access).await,
            };
            Ok(global.start_engine(
                clusters.map_err(|error| error.to_string())?.at_ease(),
                config,
                outreach.clone(),
            ))
        }
        .boxed()
    });
    Ok(Conductor::new(file, global.namespace.clone(), connect, shutdown.clone()))
}

/// A flag that would change what the file says has no place beside it.
fn refuse_flags<'a>(flags: impl IntoIterator<Item = (&'a str, bool)>) -> Result<(), Usage> {
    match flags.into_iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => {
            Err(Usage(format!("{flag} does not go with -f; a playbook's steps say that themselves")))
        }
        None => Ok(()),
    }
}

/// "spring-upgrade (CHG-1234)".
fn title(conductor: &Conductor) -> String {
    let playbook = conductor.playbook();
    playbook
        .ticket
        .as_ref()
        .map_or(playbook.name.to_string(), |ticket| format!("{} ({ticket})", playbook.name))
}
