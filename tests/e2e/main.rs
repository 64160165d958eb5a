//! The built binary, driven as a user drives it, on a real control plane. See [`harness`] for how.

#![cfg(test)]

#[macro_use]
pub mod harness;

mod connections;
mod console;
mod daemon_sets;
mod deployments;
mod evidence;
mod groups;
mod helm;
mod judgment;
mod machines;
mod nodes;
mod playbooks;
mod promises;
mod self_test;
mod shell;
mod stateful_sets;
mod version_1;
mod window;
