//! A step that rollgate does not carry out: it runs the operator's command, if there is one, and waits.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{Conductor, Connection, Terms, running::Run};
use crate::{
    apply::Vacancy,
    engine::{Errand, NoticeKind},
    kinds::Verb,
    model::text,
    plan::{Ending, Options, Outcome, Proposal, Remedy},
    playbook::{Leg, Reading, Standing, foresight, reading::Depth},
    rollout::{Approval, Code, Finding, Severity},
    safety::window,
    write::{Hook, HookKind},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// With the context's own window, which an engine would add by itself.
fn options(connection: &Connection, leg: Leg, terms: Terms) -> Options {
    let mut options = terms.options(connection, leg, Verb::Start);
    options.windows.extend(connection.handle.window().cloned());
    options
}

impl Conductor {
    pub(super) async fn propose_awaiting(
        self: &Arc<Self>,
        connection: &Connection,
        leg: Leg<'_>,
        reading: &Reading,
        terms: Terms,
    ) -> Proposal {
        let (handle, options) = (&connection.handle, options(connection, leg, terms));
        let (version, limit) = (leg.step.change_in_words(), text::duration(leg.step.patience()));
        let summary = match options.exec {
            Some(_) => format!(
                "Run its command, and wait up to {limit} until it is at {version}. That cannot be undone."
            ),
            None => format!("Wait up to {limit} until something else has taken it to {version}."),
        };
        let mut proposal = Proposal::outline(
            &connection.target_of(leg),
            Verb::Start,
            format!("{summary} {}", reading.reason),
        );
        proposal.findings = self.review_awaited(connection, leg).await;
        // Only a fact about its own command may refuse. `preflight` asks about the rest.
        for finding in proposal
            .findings
            .iter_mut()
            .filter(|it| it.severity == Severity::Confirm || options.exec.is_none())
        {
            finding.severity = Severity::Note;
        }
        let now = handle.now();
        let readonly = handle
            .is_readonly()
            .then(|| Finding::block(Code::Readonly, "this is read-only mode, so nothing is run"));
        let driven = reading
            .driver
            .as_ref()
            .map(|user| Finding::block(Code::AnotherDriver, format!("{user} is running its command")));
        let late = options.until.and_then(|until| window::review_whole(now, until.resolve(now), None));
        proposal.findings.extend(
            [readonly, driven, late, window::review_recurring(&options.windows, now)].into_iter().flatten(),
        );
        proposal
    }

    pub(super) async fn review_awaited(
        self: &Arc<Self>,
        connection: &Connection,
        leg: Leg<'_>,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        if leg.step.is_control_plane() {
            let reviewed =
                self.query(leg, |reader, leg, _| foresight::review_control_plane(reader, leg)).await;
            findings = reviewed.unwrap_or_else(|cause| vec![Finding::block(Code::Unreachable, cause)]);
        }
        if let Some(command) = &leg.step.options.exec
            && let Some(program) = connection.handle.missing_program(command).await
        {
            findings.push(crate::plan::missing_program(&(HookKind::Exec, program)));
        }
        findings
    }
}

impl Run<'_> {
    pub async fn await_version(&self, connection: &Connection, leg: Leg<'_>, proposal: &Proposal) -> Outcome {
        let handle = &connection.handle;
        let begin = async {
            let approval = Approval {
                by: handle.user().await?.to_owned(),
                at: handle.now(),
                verb: Verb::Start.to_string(),
                summary: proposal.summary.clone(),
                to: vec![leg.step.change_in_words().into()],
                origin: Some(leg.origin()),
                ..Approval::default()
            };
            let lease = match leg.step.options.exec {
                Some(_) => Some(handle.take_lease(&leg.step.lease_of(&proposal.target)).await?),
                None => None,
            };
            Ok((handle.begin_errand(&proposal.target, approval).await?, lease))
        };
        let (errand, lease) = match begin.await {
            Ok(begun) => begun,
            Err::<_, crate::engine::Error>(error) => return Outcome::new(Ending::Refused, error.to_string()),
        };
        let options = options(connection, leg, self.terms_now());
        let began = handle.now();
        let ran = match (&options.exec, &lease) {
            (Some(command), Some(lease)) => errand.run(&hook(leg, command), lease).await,
            _ => Ok(()),
        };
        // An upgrade that failed with its version in place would pass for done, so its Lease stays to tell.
        let is_half_done =
            ran.is_err() && self.conductor.read(leg, Depth::Version).await.standing != Standing::Pending;
        let outcome = match ran {
            Ok(()) => self.until_done(connection, leg, &options, began).await,
            Err(cause) => Outcome::new(Ending::UnitFailed, cause)
                .offering([Remedy::new(Verb::Approve, "runs it again")]),
        };
        Errand::end(errand, &outcome);
        if let Some(lease) = lease {
            lease.leave(if is_half_done { Vacancy::Dated } else { Vacancy::Deleted }).await;
        }
        outcome
    }

    async fn until_done(
        &self,
        connection: &Connection,
        leg: Leg<'_>,
        options: &Options,
        began: Timestamp,
    ) -> Outcome {
        let (handle, mut told) = (&connection.handle, String::new());
        let until = options.deadline(Verb::Start, began);
        let limit = options.timeout.into_iter().fold(leg.step.patience(), Ord::min);
        loop {
            let reading = tokio::select! {
                reading = self.conductor.read(leg, Depth::Version) => reading,
                outcome = self.interrupted() => return outcome,
            };
            if reading.standing == Standing::Done {
                return Outcome::new(Ending::Finished, reading.cause());
            }
            let now = handle.now();
            let late = match () {
                () if until.is_some_and(|until| now >= until) => Some("the window has ended".to_owned()),
                () => (now.duration_since(began) >= limit)
                    .then(|| format!("timed out after {}", text::duration(limit))),
            };
            if let Some(late) = late {
                return Outcome::halted(format!("{late}. {}", reading.cause()))
                    .offering([Remedy::new(Verb::Approve, "resumes")]);
            }
            if told != reading.reason {
                let wait = format!("waiting for {}. {}", leg.step.change_in_words(), reading.cause());
                handle.tell(&reading.target, NoticeKind::Wait, &wait);
                told = reading.reason;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn hook(leg: Leg, command: &str) -> Hook {
    Hook {
        kind: HookKind::Exec,
        command: command.to_owned(),
        unit: leg.step.label().into(),
        checks: None,
        environment: vec![("ROLLGATE_VERSION", leg.step.change.version.clone().unwrap_or_default())],
        timeout: leg.step.patience(),
    }
}
