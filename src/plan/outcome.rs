//! How an operation ended.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub ending: Ending,
    pub message: String,
    /// The message without what follows from it.
    pub cause: String,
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
    pub fn new(ending: Ending, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { ending, cause: message.clone(), message }
    }

    pub fn halted(message: impl Into<String>) -> Self {
        Self::new(Ending::Halted, message)
    }

    pub fn stopped() -> Self {
        Self::new(Ending::Stopped, "stopped; the same command resumes it")
    }
}
