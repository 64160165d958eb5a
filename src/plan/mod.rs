//! From a request to an approval (`propose`), and from an approval to each next write (`execute`). No I/O.
//! Neither imports the other; the files beside them are what both need.

mod approval;
mod budgets;
mod change;
mod drain;
mod execute;
mod opening;
mod outcome;
mod pick;
mod preflight;
mod previous;
mod propose;
mod remedy;
mod request;
mod safeguards;
mod shared_budget;
mod verdicts;

pub use approval::{Approved, Plan};
use approval::{Goal, Pick, ShownState};
pub use change::{DryRunPatch, between as change_between, draft as draft_patch};
pub use execute::{CHECK_TIMEOUT, Next, OperationState, Permit, next};
pub use outcome::{Ending, Outcome};
pub use pick::suggestible;
pub use preflight::{Preflight, PreflightReport, Section, preflight, review_removed_apis, tally};
pub use propose::{
    Canaries, DryRun, Proposal, Proposed, ReleaseDraft, ReleaseSteps, ReleaseWork, ServerAnswers,
    ServerQuery, few_of_each, missing_program, prefetch, propose,
};
pub use remedy::Remedy;
pub use request::{Alerting, CanaryChoice, DrainOptions, Enlistment, Intent, Options, Request, Until};
