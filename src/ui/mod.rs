//! The console: a client of the engine.
//!
//! `app` holds all state. Its `update` takes a message and returns effects, and its `draw` paints a frame;
//! neither waits for anything. `engine_client` carries the effects out on the engine, and `run` joins
//! both to the terminal.

mod activity;
mod app;
mod appearance;
mod ascii;
mod canvas;
mod clock;
mod command;
mod display;
mod engine_client;
mod fit;
mod guide;
mod header;
mod keys;
mod modal;
mod overview;
mod page;
mod panes;
mod playbook;
mod playbook_client;
mod release;
mod rollout;
mod run;
mod screen_data;
mod styled_text;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod widgets;

use std::sync::Arc;

use futures::future::BoxFuture;
pub use run::run;
pub use terminal::leave_raw_mode;

use crate::{
    conductor::Conductor, engine::Handle, files::Defaults, model::Name, plan::Options, rollout::Target,
};

/// Makes an engine for another context. It may not touch the terminal.
pub type Connect =
    Arc<dyn Fn(String) -> BoxFuture<'static, anyhow::Result<(Handle, Defaults)>> + Send + Sync>;

pub struct Launch {
    pub handle: Handle,
    /// The config for this context, with `--theme` and `--ascii` laid over it.
    pub defaults: Defaults,
    /// The rollout to open on, or else the overview.
    pub target: Option<Target>,
    /// Narrows its units at first.
    pub filter: Option<String>,
    /// The overview's scope. Empty means all namespaces.
    pub namespace: Name,
    /// Labels to show as columns.
    pub labels: Vec<String>,
    /// What every dialog starts from.
    pub options: Options,
    /// The kubeconfig's contexts, and how to reach one. The demo has none.
    pub contexts: Option<(Vec<String>, Connect)>,
    /// Whether to guide a newcomer through the demo's scenarios.
    pub guide: bool,
    /// A playbook, whose grid takes the overview's place. `handle` is then one of its engines.
    pub playbook: Option<Arc<Conductor>>,
}
