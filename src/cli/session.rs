//! From flags and config to a running engine, and to the console on top of it.

use std::sync::Arc;

use futures::FutureExt;

use super::{
    Usage,
    args::{Console, DisplayFlags, Global},
    request,
};
use crate::{
    apply::Journal,
    cluster::{Access, Clusters, Overrides},
    engine::{self, Handle, Setup, Shutdown},
    files::{Config, Defaults, PrometheusAddress},
    kinds,
    model::{Name, Resource},
    rollout::{Profile, Target},
    ui,
};

/// Whom an engine may contact, besides the cluster.
#[derive(Clone, Default)]
pub struct Outreach {
    pub notify: Option<String>,
    pub prometheus: Option<PrometheusAddress>,
}

impl Global {
    pub fn access(&self) -> Access {
        Access {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            overrides: Overrides {
                cluster: self.cluster.clone(),
                user: self.user.clone(),
                server: self.server.clone(),
                token: self.token.clone().map(Into::into),
                certificate_authority: self
                    .certificate_authority
                    .as_deref()
                    .map(|file| std::path::absolute(file).unwrap_or_default()),
                insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            },
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.as_group.clone(),
            request_timeout: self
                .request_timeout
                .filter(|timeout| timeout.is_positive())
                .map(|timeout| timeout.unsigned_abs()),
            workload_kubeconfig: self.workload_kubeconfig.clone(),
            workload_context: self.workload_context.clone(),
            folder: None,
        }
    }

    pub async fn connect(&self, outreach: Outreach) -> anyhow::Result<(Handle, Defaults)> {
        let config = Config::load()?;
        Ok(self.start_engine(Clusters::connect(&self.access()).await?, &config, outreach))
    }

    /// For a command that writes nothing, and can do with the server's cache of one resource.
    pub async fn connect_with_cached(
        &self,
        resource: Resource,
        outreach: Outreach,
    ) -> anyhow::Result<(Handle, Defaults)> {
        let config = Config::load()?;
        let clusters = Clusters::connect(&self.access()).await?.with_cached_lists_of(resource);
        Ok(self.start_engine(clusters, &config, outreach))
    }

    pub fn start_engine(
        &self,
        clusters: Clusters,
        config: &Config,
        Outreach { notify, prometheus }: Outreach,
    ) -> (Handle, Defaults) {
        let defaults = config.for_context(clusters.context());
        let setup = Setup {
            readonly: self.readonly || defaults.readonly,
            journal: Journal::in_state_folder(),
            notify,
            window: defaults.window.clone(),
        };
        (engine::spawn(clusters.with_prometheus(defaults.prometheus.clone().at(prometheus)), setup), defaults)
    }

    /// Empty for every namespace.
    pub fn scope(&self, handle: &Handle) -> Name {
        if self.all_namespaces { Name::default() } else { self.namespace_in(handle).into() }
    }

    fn namespace_in<'a>(&'a self, handle: &'a Handle) -> &'a str {
        self.namespace.as_deref().unwrap_or(handle.default_namespace())
    }

    /// Finds a mistake in a target before anything is connected to, and gives its kind.
    pub fn check_target(&self, text: Option<&str>) -> Result<Option<&'static Profile>, Usage> {
        match (text, &self.selector) {
            (Some(text), selector) => kinds::parse_target(text, "", selector.as_deref())
                .map(|target| Some(target.kind))
                .map_err(Usage),
            (None, Some(_)) => Err(Usage("-l chooses nodes; name the target as `nodes`".into())),
            (None, None) => Ok(None),
        }
    }

    pub fn target(&self, text: &str, handle: &Handle) -> Result<Target, Usage> {
        kinds::parse_target(text, self.namespace_in(handle), self.selector.as_deref()).map_err(Usage)
    }
}

impl DisplayFlags {
    pub fn over(&self, defaults: Defaults) -> Defaults {
        Defaults {
            theme: self.theme.clone().or(defaults.theme),
            ascii: self.ascii || defaults.ascii,
            ..defaults
        }
    }
}

pub async fn console(
    global: &Global,
    Console { target, display, pace, window, .. }: Console,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    // A pool is chosen by label, and no label is sure to hold a node's name.
    let node = target
        .as_deref()
        .and_then(|text| text.split_once('/'))
        .filter(|(kind, _)| kinds::nodes::PROFILE.aliases.contains(kind));
    let filter = node.map(|(_, name)| name.to_owned());
    let target = if filter.is_some() { Some("nodes".to_owned()) } else { target };
    global.check_target(target.as_deref())?;
    let outreach = Outreach { notify: window.notify.clone(), prometheus: pace.evidence.prometheus()? };
    let options = request::options(pace, &window)?;
    let config = Arc::new(Config::load()?);
    let access = global.access();
    let labels = display.columns.label_columns.clone();
    // A console follows its watches, so its first lists may come from the cache that feeds them.
    let clusters = Clusters::connect(&access).await?.with_cached_first_lists().at_ease();
    let (handle, defaults) = global.start_engine(clusters, &config, outreach);
    let defaults = display.over(defaults);
    handle.scrutinise(options.analysis.clone().into());

    let shared = Arc::new((global.clone(), config, display, window.notify, options.analysis.clone()));
    let connect: ui::Connect = Arc::new(move |context| {
        let shared = shared.clone();
        async move {
            let (global, config, display, notify, analysis) = &*shared;
            // A workload cluster belongs to the context that it was named for, and so do a Prometheus and a token.
            let access = Access {
                overrides: Overrides::default(),
                context: Some(context),
                workload_kubeconfig: None,
                workload_context: None,
                ..global.access()
            };
            let clusters = Clusters::connect_quietly(&access).await?.with_cached_first_lists().at_ease();
            let (handle, defaults) =
                global.start_engine(clusters, config, Outreach { notify: notify.clone(), prometheus: None });
            handle.scrutinise(analysis.clone().into());
            Ok((handle, display.over(defaults)))
        }
        .boxed()
    });
    let target = target.map(|target| global.target(&target, &handle)).transpose()?;
    let namespace = global.scope(&handle);
    let contexts = Some((access.contexts().unwrap_or_default(), connect));
    let launch = ui::Launch {
        handle,
        defaults,
        target,
        filter,
        namespace,
        labels,
        options,
        contexts,
        guide: false,
        playbook: None,
    };
    ui::run(launch, shutdown).await
}

pub async fn demo(
    global: &Global,
    display: DisplayFlags,
    client: kube::Client,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    const SOAK: jiff::SignedDuration = jiff::SignedDuration::from_secs(10);
    let setup =
        Setup { readonly: global.readonly, journal: Journal::in_memory(), notify: None, window: None };
    let handle = engine::spawn(Clusters::from_client(client, "demo", "in-process"), setup);
    let defaults = display.over(Defaults { soak: Some(SOAK), ..Config::load()?.for_context("demo") });
    let options = crate::plan::Options { default_soak: defaults.soak, ..Default::default() };
    let namespace = global.namespace.as_deref().unwrap_or_default().into();
    let labels = display.columns.label_columns;
    let launch = ui::Launch {
        handle,
        defaults,
        target: None,
        filter: None,
        namespace,
        labels,
        options,
        contexts: None,
        guide: true,
        playbook: None,
    };
    ui::run(launch, shutdown).await
}
