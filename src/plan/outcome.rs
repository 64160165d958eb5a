//! How an operation ended.

use super::Remedy;
use crate::model::{Name, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub ending: Ending,
    pub cause: String,
    /// What holds the rest back, as it stood after the last write.
    pub gate: Option<String>,
    pub remedies: Vec<Remedy>,
    /// The nodes that it leaves cordoned.
    pub cordoned: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Ending {
    /// It reached what was asked, and nothing waits for the operator.
    Finished,
    /// It reached what was asked, and a gate holds the rest.
    Gated,
    /// Nothing was changed.
    Refused,
    UnitFailed,
    /// A timeout, the window, a hold, or an approval that no longer holds.
    Halted,
    /// The operator quit, or began something else on the same rollout.
    Stopped,
}

impl Outcome {
    pub fn new(ending: Ending, cause: impl Into<String>) -> Self {
        Self { ending, cause: cause.into(), gate: None, remedies: Vec::new(), cordoned: Vec::new() }
    }

    pub fn offering(self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        Self { remedies: remedies.into_iter().collect(), ..self }
    }

    /// All of it, in words.
    pub fn message(&self) -> String {
        let mut message = self.cause.clone();
        if let Some(gate) = &self.gate {
            message += &format!(". {gate}");
        }
        if !self.remedies.is_empty() {
            message += &format!("; {}", Remedy::list(&self.remedies));
        }
        if !self.cordoned.is_empty() {
            let stay = if self.cordoned.len() == 1 { "stays" } else { "stay" };
            message += &format!(". {} {stay} cordoned; `uncordon` lifts that", text::names(&self.cordoned));
        }
        message
    }

    pub fn halted(message: impl Into<String>) -> Self {
        Self::new(Ending::Halted, message)
    }

    /// The picks that are done would refuse the same `replace`.
    pub fn stopped_replacing() -> Self {
        Self::new(Ending::Stopped, "stopped; `replace` resumes it, with the picks that are not done")
    }

    pub fn stopped() -> Self {
        Self::new(Ending::Stopped, "stopped; the same command resumes it")
    }
}
