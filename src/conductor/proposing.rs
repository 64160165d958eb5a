//! The plan of `start` and `approve`: the stretch to the next stop, with each engine's own plan for its part.

use std::sync::Arc;

use futures::future::join_all;

use super::{Conductor, Connection, Itinerary, Order, Part, Terms, itinerary::Work};
use crate::{
    engine::Error,
    kinds::Verb,
    plan::{Proposal, Request, Until},
    playbook::{Action, Course, Leg, Move, Opener, Outlook, Reading, State, Stretch, foresight, obstacle},
    rollout::{Code, Finding, Severity},
};

impl Conductor {
    pub(super) async fn propose_stretch(self: &Arc<Self>, opener: Opener, terms: &mut Terms) -> Itinerary {
        let playbook = self.playbook();
        playbook.legs().for_each(|leg| self.forget_trial(leg));
        let (readings, strays) = tokio::join!(self.survey(), self.strays());
        let now = self.now();
        terms.until = terms.until.map(|until| Until::At(until.resolve(now)));
        let mut stretch = Stretch::plan(playbook, &readings, opener, now);
        let mut parts = self.parts_of(&stretch, &readings, *terms).await;
        let mut findings = std::mem::take(&mut stretch.findings);
        if opener == Opener::Approve {
            findings.extend(cut_before_block(&mut stretch, &mut parts));
        }
        for (part, leg) in parts.iter().filter_map(|part| Some((part, playbook.leg(part.step.leg)?))) {
            findings.extend(part.findings(&leg.step.accept));
        }
        findings.extend(self.own_obstacles());
        findings.extend(strays.iter().map(|stray| Finding::confirm(Code::OtherChange, stray.to_string())));

        let (target, verb) = (self.target(), Order::Run(opener).verb());
        let outlook = Outlook::of(playbook, &readings, now);
        let has_failed = outlook.state == State::Failed || !strays.is_empty();
        if parts.is_empty() && has_failed && findings.iter().all(|finding| !finding.refuses(&[])) {
            findings.extend(outlook.leg.and_then(|at| Some(obstacle(playbook.leg(at)?, &readings[at]))));
        }
        let mut overview = if findings.iter().any(|finding| finding.severity == Severity::Block)
            && parts.is_empty()
        {
            Proposal::outline(&target, verb, format!("rollgate cannot {verb} {} now.", playbook.name))
        } else if parts.is_empty() {
            let Outlook { situation, next, .. } = outlook;
            let next = next.map(|(verb, effect)| format!(" `{verb}` {effect}")).unwrap_or_default();
            // With no work there is nothing to accept, but a failure must not pass for success.
            findings.iter_mut().filter(|_| !has_failed).for_each(|finding| finding.severity = Severity::Note);
            Proposal::nothing_to_do(&target, verb, &format!("{situation}{next}"))
        } else {
            Proposal::outline(&target, verb, format!("This {}.", stretch.in_words(playbook)))
        };
        overview.findings.extend(findings);
        overview.destroys = parts.iter().any(|part| part.proposal.destroys);
        overview.signals = parts.iter().flat_map(|part| part.proposal.signals.clone()).collect();
        let work = if parts.is_empty() { Work::Nothing } else { Work::Run(Course::new(stretch, readings)) };
        Itinerary { overview, parts, terms: *terms, work }
    }

    /// One context at a time, since a plan may read every pod there.
    async fn parts_of(self: &Arc<Self>, stretch: &Stretch, readings: &[Reading], terms: Terms) -> Vec<Part> {
        let moves: Vec<_> = stretch
            .moves
            .iter()
            .enumerate()
            .filter_map(|(at, step)| Some((at, *step, self.playbook().leg(step.leg)?)))
            .collect();
        let mut parts = Vec::new();
        for alike in moves.chunk_by(|(_, _, a), (_, _, b)| a.context_index == b.context_index) {
            let context = alike[0].2.context_index;
            let Ok(connection) = self.connection(context).await else { continue };
            let part = async |&(at, step, leg): &(usize, Move, Leg<'_>)| {
                let earlier = &stretch.moves[..at];
                let mut proposal = match step.action {
                    Action::GoOn if earlier.last().is_some_and(|last| last.leg == step.leg) => {
                        going_on(connection, leg, terms)
                    }
                    _ => self.propose_move(connection, leg, step.action, &readings[leg.index], terms).await,
                };
                let may_mend = |other: &Move| other.action != Action::Await || step.action == Action::Begin;
                if alike.iter().any(|(_, other, _)| other.leg < step.leg && may_mend(other)) {
                    proposal.findings = self.foreseen(leg, proposal.findings).await;
                }
                let runs_commands = !matches!(step.action, Action::Await | Action::OpenGate);
                let commands = leg
                    .step
                    .options
                    .commands()
                    .filter(|_| runs_commands)
                    .map(|(kind, line)| (kind, line.to_owned()));
                Part { commands: commands.collect(), ..Part::new(connection, leg, step, proposal) }
            };
            let is_first = parts.is_empty();
            parts.extend(join_all(alike.iter().map(part)).await);
            if !is_first {
                self.forget_pods(context);
            }
        }
        parts
    }

    /// As things stand now.
    pub(super) async fn propose_move(
        self: &Arc<Self>,
        connection: &Connection,
        leg: Leg<'_>,
        action: Action,
        reading: &Reading,
        terms: Terms,
    ) -> Proposal {
        let target = connection.target_of(leg);
        let Some(intent) = leg.intent(action) else {
            return match action {
                Action::Begin => self.propose_awaiting(connection, leg, reading, terms).await,
                _ => Proposal::outline(
                    &target,
                    Verb::Approve,
                    format!("Write nothing, and wait until it is healthy. {}", reading.reason),
                ),
            };
        };
        let verb = intent.verb();
        let request =
            Request { target: target.clone(), intent, options: terms.options(connection, leg, verb) };
        connection.handle.propose(request).await.unwrap_or_else(|error| {
            let code = if matches!(error, Error::Failed(_)) { Code::Unreachable } else { Code::StepUnfit };
            let mut refused =
                Proposal::outline(&target, verb, format!("rollgate cannot {verb} {target} now."));
            refused.findings.push(Finding::block(code, error.to_string()));
            refused
        })
    }

    /// A step's findings, less what the steps before it will have mended or ended.
    pub(super) async fn foreseen(self: &Arc<Self>, leg: Leg<'_>, mut findings: Vec<Finding>) -> Vec<Finding> {
        findings.retain(|finding| finding.code != Code::AnotherDriver);
        let today = findings.clone();
        let amended = self.query(leg, move |reader, leg, _| {
            let mut findings = today.clone();
            foresight::amend(reader, leg, &mut findings);
            findings
        });
        amended.await.unwrap_or(findings)
    }

    fn own_obstacles(&self) -> Vec<Finding> {
        let is_driving = *self.is_driving.borrow();
        let driving = is_driving.then(|| {
            Finding::block(
                Code::AnotherDriver,
                "this console is running the playbook already; `hold` stops it",
            )
        });
        let edited = self.file.has_changed().then(|| {
            Finding::block(
                Code::OtherChange,
                "the playbook's file has changed since this console read it; open it again",
            )
        });
        driving.into_iter().chain(edited).collect()
    }
}

/// What follows a canary in an `auto` stage. Its plan is made once the canary has soaked.
fn going_on(connection: &Connection, leg: Leg, terms: Terms) -> Proposal {
    let options = terms.options(connection, leg, Verb::Approve);
    let kind = leg.step.target.kind;
    let width = options.width.or(options.default_width).unwrap_or(kind.width);
    let summary = format!(
        "If the canary is healthy, go on unasked with the rest, {width} at a time. Any other verdict stops here."
    );
    Proposal::outline(&connection.target_of(leg), Verb::Approve, summary)
}

/// A later step that is blocked does not keep the one under way from finishing.
fn cut_before_block(stretch: &mut Stretch, parts: &mut Vec<Part>) -> Option<Finding> {
    let first = parts.iter().find(|part| part.step.action != Action::Await)?.step.leg;
    let block =
        |part: &Part| part.findings(&[]).into_iter().find(|finding| finding.severity == Severity::Block);
    let (leg, block) =
        parts.iter().find_map(|part| Some((part.step.leg, block(part)?))).filter(|(leg, _)| *leg > first)?;
    stretch.cut_before(leg);
    parts.retain(|part| part.step.leg < leg);
    Some(Finding { severity: Severity::Note, ..block })
}
