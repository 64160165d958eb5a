//! Slim projections of API objects, and the store that holds them. No I/O.

mod budget;
mod dynamic_object;
mod event;
mod history;
mod listing;
mod meta;
mod node;
mod peer_rules;
mod pod;
mod reader;
mod resources;
mod scheduling;
mod selector;
mod store;
pub mod text;
pub mod version;
mod watch_key;
pub mod wire;

pub use budget::{Budget, IntOrPercent, Threshold};
pub use dynamic_object::{Condition, DynamicObject};
pub use event::Event;
pub use history::Stamp;
pub use listing::{Listing, Objects, Stored, Unknown, unreadable};
pub use meta::{Key, Labels, Meta, Name, Owner, Uid};
pub use node::Node;
pub use peer_rules::{HostPort, PeerRules, PodTerm, Spread};
pub use pod::{Container, ContainerState, Pod, PodPhase, Termination};
pub use reader::{ReadSet, Reader};
pub use resources::Resources;
pub use scheduling::{Effect, Placement, Taint, Toleration};
pub use selector::{Operator, Requirement, Selector};
pub use store::{Freshness, Object, Store, Update};
pub use watch_key::{ClusterRef, Resource, WatchKey};
