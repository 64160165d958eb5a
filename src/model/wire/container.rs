//! A pod's containers on the wire: their specs and their statuses.

use std::collections::BTreeMap;

use prost::Message;
use serde::Deserialize;

use super::{
    meta::{Time, text_as_bytes},
    prose,
    quantity::{Quantity, resources},
    word,
};
use crate::model::{Container, ContainerState, HostPort, Resources, Termination};

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WireContainer {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    image: String,
    #[prost(message, repeated, tag = "6")]
    ports: Vec<Port>,
    #[prost(message, required, tag = "8")]
    pub resources: Requirements,
    #[prost(string, tag = "24")]
    restart_policy: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    #[prost(int32, tag = "2")]
    host_port: i32,
    #[prost(string, tag = "4")]
    protocol: String,
    #[prost(string, tag = "5")]
    #[serde(rename = "hostIP")]
    host_ip: String,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Requirements {
    #[prost(btree_map = "string, message", tag = "2")]
    requests: BTreeMap<String, Quantity>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    state: State,
    #[prost(message, required, tag = "3")]
    last_state: State,
    #[prost(bool, tag = "4")]
    ready: bool,
    #[prost(int32, tag = "5")]
    restart_count: i32,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct State {
    #[prost(message, optional, tag = "1")]
    waiting: Option<Waiting>,
    #[prost(message, optional, tag = "2")]
    running: Option<Running>,
    #[prost(message, optional, tag = "3")]
    terminated: Option<Terminated>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct Waiting {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "2")]
    message: String,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Running {
    #[prost(message, required, tag = "1")]
    started_at: Time,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    #[prost(int32, tag = "1")]
    exit_code: i32,
    #[prost(string, tag = "3")]
    reason: String,
    /// The tail of the container's output, which need not be UTF-8.
    #[prost(bytes = "vec", tag = "4")]
    #[serde(deserialize_with = "text_as_bytes")]
    message: Vec<u8>,
    #[prost(message, required, tag = "6")]
    finished_at: Time,
}

impl WireContainer {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    pub fn host_ports(&self) -> impl Iterator<Item = HostPort> {
        self.ports.iter().filter(|port| port.host_port > 0).map(|port| HostPort {
            port: port.host_port,
            protocol: word(&port.protocol),
            address: Some(word(&port.host_ip)).filter(|address| !matches!(&**address, "" | "0.0.0.0")),
        })
    }

    pub fn with_status(&self, statuses: &[ContainerStatus]) -> Container {
        let specified =
            Container { name: word(&self.name), image: word(&self.image), ..Container::default() };
        let Some(status) = statuses.iter().find(|status| status.name == self.name) else { return specified };
        Container {
            ready: status.ready,
            restarts: status.restart_count.try_into().unwrap_or(0),
            state: (&status.state).into(),
            last_termination: status.last_state.terminated.as_ref().map(Into::into),
            ..specified
        }
    }
}

impl Requirements {
    pub fn requested(&self) -> Resources {
        resources(&self.requests)
    }
}

impl From<&State> for ContainerState {
    fn from(state: &State) -> Self {
        match state {
            State { waiting: Some(Waiting { reason, message }), .. } => {
                Self::Waiting { reason: word(reason), message: prose(message) }
            }
            State { terminated: Some(terminated), .. } => Self::Terminated(terminated.into()),
            State { running: Some(running), .. } => Self::Running { since: running.started_at.get() },
            _ => Self::Unreported,
        }
    }
}

impl From<&Terminated> for Box<Termination> {
    fn from(wire: &Terminated) -> Self {
        Self::new(Termination {
            reason: word(&wire.reason),
            message: prose(&String::from_utf8_lossy(&wire.message)),
            exit_code: wire.exit_code,
            at: wire.finished_at.get(),
        })
    }
}
