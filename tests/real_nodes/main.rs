//! The built binary on real kubelets, containers and kube-proxy. See [`harness`] for how.

#![cfg(test)]

#[macro_use]
pub mod harness;

mod canaries;
mod evidence;
mod logs;
mod nodes;
mod stand_in;
mod traffic;
