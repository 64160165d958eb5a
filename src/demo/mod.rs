//! A cluster that lives in this process: an API server behind a [`kube::Client`], stand-ins for the
//! controllers, and some rollouts to practise on. It shares rollgate's assumptions, so it proves nothing
//! about Kubernetes.
//!
//! `scenarios` tells the cluster's past, `controllers` and `standin` play it out, and `server` serves it.

mod cluster;
mod controllers;
#[cfg(test)]
pub(crate) mod embedded;
mod object;
mod pass;
mod resource;
mod scenarios;
mod selector;
mod server;
pub mod standin;
mod store;
#[cfg(test)]
mod tests;
mod world;

/// Builds the cluster and sets it running on the current tokio runtime.
pub fn start() -> kube::Client {
    let store = scenarios::play().go_live();
    kube::Client::new(tower::service_fn(move |request| server::answer(store.clone(), request)), "default")
}
