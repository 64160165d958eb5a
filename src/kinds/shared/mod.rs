//! What several kinds have in common.

pub mod by_eviction;
pub mod by_partition;
pub mod departures;
pub mod hosts;
pub mod template;
pub mod workload;
