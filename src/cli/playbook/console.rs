//! The console on a playbook, and the demo's.

use std::{path::Path, sync::Arc};

use futures::FutureExt;

use super::{open as open_file, write::refuse_pace};
use crate::{
    apply::Journal,
    cli::{
        args::{Console, DisplayFlags, Global},
        session::Outreach,
    },
    cluster::Clusters,
    conductor::{Conductor, Connect, PlaybookFile, Terms},
    engine::{self, Setup, Shutdown},
    files::Config,
    ui,
};

pub async fn open(
    global: &Global,
    file: &Path,
    Console { display, pace, window, .. }: Console,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    refuse_pace(&pace)?;
    let conductor = open_file(
        global,
        file,
        Outreach { notify: window.notify, prometheus: pace.evidence.prometheus()? },
        &shutdown,
    )?;
    run(conductor, display, Terms { width: pace.width, until: window.until, timeout: None }, shutdown).await
}

pub async fn demo(
    global: &Global,
    display: DisplayFlags,
    start_cluster: fn() -> kube::Client,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    let conductor = demo_conductor(start_cluster, Config::load()?, global.readonly, &shutdown)?;
    run(conductor, display, Terms::default(), shutdown).await
}

/// Each context is a demo cluster of its own.
fn demo_conductor(
    start_cluster: fn() -> kube::Client,
    config: Config,
    readonly: bool,
    shutdown: &Shutdown,
) -> anyhow::Result<Arc<Conductor>> {
    let file = PlaybookFile::parse(Path::new(""), include_str!("demo.yaml").into())?;
    let (journal, defaults) = (Journal::in_memory(), config.for_context("demo"));
    let connect: Connect = Box::new(move |context, _| {
        let setup = Setup { readonly, journal: journal.clone(), notify: None, window: None };
        let clusters = Clusters::from_client(start_cluster(), &context, &format!("in-process {context}"));
        std::future::ready(Ok((engine::spawn(clusters, setup), defaults.clone()))).boxed()
    });
    Ok(Conductor::new(file, None, connect, shutdown.clone()))
}

async fn run(
    conductor: Arc<Conductor>,
    display: DisplayFlags,
    terms: Terms,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    let connection = conductor.any_connection().await.map_err(anyhow::Error::msg)?;
    let launch = ui::Launch {
        handle: connection.handle.clone(),
        defaults: display.over(connection.defaults.clone()),
        target: None,
        filter: None,
        namespace: connection.namespace.as_str().into(),
        labels: display.columns.label_columns,
        options: crate::plan::Options { width: terms.width, until: terms.until, ..Default::default() },
        contexts: None,
        guide: false,
        playbook: Some(conductor.clone()),
    };
    ui::run(launch, shutdown).await
}
