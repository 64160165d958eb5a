//! A terminal console for Kubernetes upgrades that a person controls.
//!
//! The product is the `rollgate` program. This library has no public interface: what it exports is for its
//! own binary and tests, and may change in any release. `docs/architecture.md` maps the modules.

mod apply;
mod cli;
#[doc(hidden)]
pub mod cluster;
mod conductor;
#[doc(hidden)]
pub mod demo;
mod engine;
mod files;
mod helm;
mod kinds;
#[doc(hidden)]
pub mod model;
mod plan;
mod playbook;
mod rollout;
mod safety;
#[cfg(test)]
mod simulation;
mod ui;
mod write;

#[doc(hidden)]
pub use cli::main;
