//! A playbook's plan: what an order would do, context by context.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{Conductor, Connection};
use crate::{
    kinds::Verb,
    model::IntOrPercent,
    plan::{Alerting, Ending, Options, Outcome, Proposal, Until},
    playbook::{Course, Leg, Move, Opener},
    rollout::{Code, Finding, Severity},
    write::HookKind,
};

/// What can be asked of a whole playbook.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Run(Opener),
    Hold { reason: Option<String> },
    Abort,
}

/// The flags that go with a playbook.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// In place of each step's own.
    pub width: Option<IntOrPercent>,
    pub until: Option<Until>,
    /// For the whole stretch.
    pub timeout: Option<SignedDuration>,
}

#[derive(Clone, Debug)]
pub struct Itinerary {
    /// The whole in one sentence, with the findings of every part.
    pub overview: Proposal,
    pub parts: Vec<Part>,
    pub(super) terms: Terms,
    pub(super) work: Work,
}

/// One move, as it was shown.
#[derive(Clone, Debug)]
pub struct Part {
    /// "ds/agent in prod-eu".
    pub name: String,
    pub context: String,
    pub server: String,
    /// The config's, for that context.
    pub colour: Option<String>,
    /// Those that it would run on this machine.
    pub commands: Vec<(HookKind, String)>,
    pub proposal: Proposal,
    pub step: Move,
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    Nothing,
    Run(Course),
    Hold {
        reason: Option<String>,
    },
    /// With the contexts in which someone drives.
    Abort {
        driven: Vec<usize>,
    },
}

impl Order {
    pub fn verb(&self) -> Verb {
        match self {
            Self::Run(Opener::Start) => Verb::Start,
            Self::Run(Opener::Approve) => Verb::Approve,
            Self::Hold { .. } => Verb::Hold,
            Self::Abort => Verb::Abort,
        }
    }
}

impl Terms {
    pub(super) fn options(self, connection: &Connection, leg: Leg, verb: Verb) -> Options {
        let own = connection.options_of(leg, verb);
        let timeout = own.timeout.into_iter().chain(self.timeout).filter(|limit| limit.is_positive()).min();
        Options {
            width: self.width.or(own.width),
            until: self.until,
            timeout,
            alerting: Alerting::Playbook,
            ..own
        }
    }
}

impl Part {
    pub(super) fn new(connection: &Connection, leg: Leg, step: Move, proposal: Proposal) -> Self {
        let (context, server) = (leg.context.to_owned(), connection.handle.server().to_owned());
        Self {
            name: leg.name(),
            context,
            server,
            colour: connection.defaults.colour.clone(),
            commands: Vec::new(),
            proposal,
            step,
        }
    }

    /// Its findings, for the overview. Those that the file accepts ask for nothing.
    pub(super) fn findings(&self, accepted_by_file: &[Code]) -> Vec<Finding> {
        let attribute = |finding: &Finding| {
            let message = format!("{}: {}", self.name, finding.message);
            match finding.severity {
                Severity::Confirm if accepted_by_file.contains(&finding.code) => {
                    Finding::note(finding.code, format!("{message} (the playbook accepts this)"))
                }
                _ => Finding { message, ..finding.clone() },
            }
        };
        self.proposal
            .findings
            .iter()
            .filter(|finding| finding.code != Code::NothingToDo)
            .map(attribute)
            .collect()
    }
}

impl Conductor {
    /// It changes nothing.
    pub async fn propose(self: &Arc<Self>, order: Order, mut terms: Terms) -> Itinerary {
        let vigils =
            self.connected().filter(|_| matches!(order, Order::Run(_))).map(|it| it.handle.keep_vigil());
        let _vigils = futures::future::join_all(vigils.map(|vigil| vigil.all_awake())).await;
        let mut itinerary = match order {
            Order::Run(opener) => self.propose_stretch(opener, &mut terms).await,
            Order::Hold { reason } => self.propose_hold(reason),
            Order::Abort => self.propose_abort(terms).await,
        };
        itinerary.overview.findings.sort_by_key(|finding| finding.severity);
        itinerary.overview.findings.dedup();
        itinerary
    }

    /// It runs to its end whether or not that is awaited.
    pub fn execute(
        self: &Arc<Self>,
        itinerary: Itinerary,
        accepted: Vec<Code>,
    ) -> impl Future<Output = Outcome> + use<> {
        let conductor = self.clone();
        let task = tokio::spawn(async move {
            let Itinerary { overview, parts, terms, work } = itinerary;
            if let Some(refusal) = overview.refusals(&accepted).first() {
                return Outcome::new(Ending::Refused, &refusal.message);
            }
            // An engine that is told to stop waits for this, so that every Lease is released.
            let _unfinished: Vec<_> =
                conductor.connected().map(|it| crate::engine::Unfinished::new(&it.handle)).collect();
            let outcome = match work {
                Work::Nothing => return Outcome::new(Ending::Finished, overview.summary),
                Work::Run(course) => conductor.run(course, &parts, terms, &accepted).await,
                Work::Hold { reason } => conductor.hold(reason).await,
                Work::Abort { driven } => conductor.abort(&driven, &parts, &accepted).await,
            };
            conductor.alert(&parts, overview.verb, &outcome).await;
            outcome
        });
        async { task.await.unwrap_or_else(|_| Outcome::stopped()) }
    }

    async fn alert(&self, parts: &[Part], verb: Verb, outcome: &Outcome) {
        /// The cluster may be what went wrong.
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(1);
        let is_worked_on =
            |it: &&Connection| parts.last().is_some_and(|part| part.context == it.handle.context());
        if let Some(Connection { handle, .. }) =
            self.connected().find(is_worked_on).or(self.connected().next())
        {
            let user = tokio::time::timeout(PATIENCE, handle.user()).await.ok().and_then(Result::ok);
            handle.alert(&self.target(), verb, user.unwrap_or_default(), outcome).await;
        }
    }
}
