//! The safeguards that a rollout was given, kept in its record so that whoever resumes it has them too.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::Analysis;

/// It holds no address, login or command: those come only from the operator's own machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Safeguards {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analysis: Option<Arc<Analysis>>,
    /// Alerts that were firing then were there for the operator to see, and do not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alerts_from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle: Option<SignedDuration>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_zone: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abort_on_failure: bool,
    /// That there was a `--check`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
}

impl Safeguards {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
