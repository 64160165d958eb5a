//! From a request to an approval, and from an approval to each next write. No I/O.

mod change;
mod checks;
mod closing;
mod drain;
mod failure;
mod intents;
mod next;
mod opening;
mod outcome;
mod pick;
mod previous;
mod progress;
mod proposal;
mod propose;
mod refusals;
mod request;
mod roll;
mod slots;
mod soak;
mod standing;
mod verdicts;
mod voiding;
mod wording;

pub use change::Draft;
pub use next::{Next, Permit, next};
pub use outcome::{Ending, Outcome};
pub use pick::suggestible;
pub use progress::Progress;
pub use proposal::{Approved, Plan, Proposal};
pub use propose::{Facts, Need, Proposed, propose};
pub use request::{CanaryChoice, DrainOptions, Intent, Options, Request, Until};
pub use soak::CHECK_TIMEOUT;
