//! Helm: running it, and reading and editing what it renders and stores.

mod arguments;
mod changes;
mod complaint;
mod gating;
mod manifest;
mod program;
mod secrets;
mod stored;

pub use arguments::check_arguments;
pub use changes::Changes;
pub use complaint::Complaint;
pub use gating::{Gates, RENDER_COMMAND, render};
pub use manifest::Manifest;
pub use program::{Helm, Rendered};
pub use secrets::Secrets;
pub use stored::{History, StoredRevision};
