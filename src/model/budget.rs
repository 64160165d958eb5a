//! A PodDisruptionBudget.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Labels, Meta, Name, Pod, Selector};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Budget {
    pub meta: Meta,
    /// `None` selects no pod; an empty selector, the whole namespace.
    pub selector: Option<Selector>,
    pub threshold: Option<Threshold>,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub always_allows_unhealthy: bool,
    pub observed_generation: i64,
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    pub expected_pods: i64,
    /// Evictions that the server has already charged.
    pub disrupted_pods: Vec<Name>,
    /// The message of `DisruptionAllowed`, when its reason is `SyncFailed`.
    pub sync_failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threshold {
    MinAvailable(IntOrPercent),
    MaxUnavailable(IntOrPercent),
}

impl Budget {
    pub const KIND: &str = "PodDisruptionBudget";

    /// Whether, with so many pods healthy, the server evicts a running pod that is not ready at no cost.
    pub fn spares_unready(&self, healthy: i64) -> bool {
        self.always_allows_unhealthy || healthy >= self.desired_healthy && self.desired_healthy > 0
    }

    pub fn covers(&self, pod: &Pod) -> bool {
        self.selects(pod.meta.namespace(), &pod.meta.labels)
    }

    pub fn selects(&self, namespace: &str, labels: &Labels) -> bool {
        self.meta.namespace() == namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    /// What it allows when every pod is healthy.
    pub fn most_allowed(&self) -> usize {
        usize::try_from(self.expected_pods.saturating_sub(self.desired_healthy)).unwrap_or(0)
    }

    /// `most_allowed`, from the number of pods if the cluster cannot compute the budget.
    pub fn most_allowed_of(&self, pods: usize) -> usize {
        match self.allowed() {
            Some(allowed) => self.most_allowed().max(allowed),
            None => pods.saturating_sub(self.required_of(pods)),
        }
    }

    /// What the cluster allows now, unless it has not worked that out.
    pub fn allowed(&self) -> Option<usize> {
        let computed = self.sync_failure.is_none() && self.observed_generation >= self.meta.generation;
        computed.then(|| usize::try_from(self.disruptions_allowed).unwrap_or(0))
    }

    /// How many of `expected` pods must stay healthy.
    pub fn required_of(&self, expected: usize) -> usize {
        match self.threshold {
            Some(Threshold::MinAvailable(amount)) => amount.of(expected),
            Some(Threshold::MaxUnavailable(amount)) => expected.saturating_sub(amount.of(expected)),
            None => 0,
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::MinAvailable(amount) => write!(f, "minAvailable: {amount}"),
            Self::MaxUnavailable(amount) => write!(f, "maxUnavailable: {amount}"),
        }
    }
}

/// A count or a percentage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum IntOrPercent {
    Count(usize),
    Percent(usize),
}

impl IntOrPercent {
    /// Percentages round up.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => total.saturating_mul(percent).div_ceil(100),
        }
    }

    /// Reads Kubernetes' `IntOrString`.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => text.parse().ok(),
            other => usize::try_from(other.as_u64()?).ok().map(Self::Count),
        }
    }
}

impl FromStr for IntOrPercent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Count),
        };
        amount.ok_or_else(|| format!("{text:?} is not a count such as 3 or a percentage such as 25%"))
    }
}

impl TryFrom<String> for IntOrPercent {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<IntOrPercent> for Value {
    fn from(amount: IntOrPercent) -> Self {
        match amount {
            IntOrPercent::Count(count) => count.into(),
            IntOrPercent::Percent(_) => amount.to_string().into(),
        }
    }
}

impl From<IntOrPercent> for String {
    fn from(amount: IntOrPercent) -> Self {
        amount.to_string()
    }
}

impl fmt::Display for IntOrPercent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
