//! A core/v1 Event.

use jiff::Timestamp;

use super::{Meta, Name, Uid};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub meta: Meta,
    pub involved_kind: Name,
    pub involved_name: Name,
    pub involved_uid: Uid,
    /// Empty unless it is about one of a pod's containers.
    pub container: Name,
    pub warning: bool,
    pub reason: Name,
    pub message: String,
    /// When it was last seen, from whichever of its timestamps is set.
    pub at: Timestamp,
}
