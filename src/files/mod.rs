//! Files on the operator's machine: text as editors save it, patches, analyses, playbooks and rollgate's own config.

mod analysis;
mod config;
mod patch;
pub mod playbook;
mod prometheus;
mod text;
mod window;
mod yaml;

use std::{
    fmt,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

pub use analysis::read_analysis;
pub use config::{Config, Defaults};
pub use patch::read_patch;
pub use prometheus::{PrometheusAddress, PrometheusConfig};
pub use text::read_text;
pub use yaml::parse_yaml;

use crate::model::text::printable;

/// What is wrong with a file, and where.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    line: Option<u64>,
    cause: String,
    missing: bool,
}

impl Error {
    pub fn new(path: &Path, cause: impl fmt::Display) -> Self {
        Self { path: path.to_owned(), line: None, cause: cause.to_string(), missing: false }
    }

    pub fn at(self, line: Option<u64>) -> Self {
        Self { line: line.filter(|line| *line > 0), ..self }
    }

    /// Whether there is no such file.
    pub fn is_missing(&self) -> bool {
        self.missing
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        f.write_str(&printable(&format!("{}{line}: {}", self.path.display(), self.cause)))
    }
}

impl std::error::Error for Error {}

/// `$XDG_CONFIG_HOME/rollgate`, or `~/.config/rollgate`.
pub fn config_dir() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("rollgate"))
}

/// `$XDG_STATE_HOME/rollgate`, or `~/.local/state/rollgate`.
pub fn state_dir() -> Option<PathBuf> {
    let base = etcetera::choose_base_strategy().ok()?;
    Some(base.state_dir().unwrap_or_else(|| base.data_dir()).join("rollgate"))
}

/// The line that holds this byte.
fn line_of(text: &[u8], offset: usize) -> u64 {
    text.iter().take(offset).filter(|byte| **byte == b'\n').count() as u64 + 1
}
