//! `start`, `approve`, `hold` and `abort` of a playbook.

use std::{io::IsTerminal, path::Path, sync::Arc, time::Duration};

use super::{open, refuse_flags, title};
use crate::{
    cli::{
        Exit, Usage,
        args::{Global, Pace},
        output::{field, say},
        plan_text,
        progress::Progress,
        request::WriteArgs,
        session::Outreach,
        write_command::{FORCED, conclude, withheld},
    },
    conductor::{Conductor, Itinerary, Order, Terms},
    engine::Shutdown,
    kinds::{Change, Verb},
    model::text,
    plan::{CanaryChoice, Ending, Intent, Options, Outcome},
    playbook::Opener,
    rollout::Code,
};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

pub async fn run(
    global: &Global,
    file: &Path,
    arguments: WriteArgs,
    shutdown: &Shutdown,
) -> anyhow::Result<Exit> {
    let WriteArgs { intent, pace, consent, reason, .. } = arguments;
    intent.check_options(&Options { reason: reason.clone(), ..Options::default() }).map_err(Usage)?;
    let order = order(intent, reason)?;
    refuse_pace(&pace)?;
    let outreach =
        Outreach { notify: consent.window.notify.clone(), prometheus: pace.evidence.prometheus()? };
    let conductor = open(global, file, outreach, shutdown)?;
    // A hold waits for no other cluster's login.
    let (is_hold, may_prompt) = (order.verb() == Verb::Hold, std::io::stdin().is_terminal());
    if may_prompt && !is_hold {
        conductor.log_in().await;
    }
    let terms = Terms { width: pace.width, until: consent.window.until, timeout: consent.timeout };
    let itinerary = conductor.propose(order, terms).await;
    say(&describe(&conductor, &itinerary, &consent.accept));
    if let Some(exit) = withheld(&itinerary.overview, &consent).await? {
        return Ok(exit);
    }
    let run =
        async || run_with_progress(&conductor, itinerary.clone(), consent.accept.clone(), shutdown).await;
    let exit = conclude(&run().await?);
    if may_prompt && is_hold && !shutdown.is_requested() {
        let logged_in = conductor.connected().count();
        conductor.log_in().await;
        if conductor.connected().count() > logged_in {
            return Ok(conclude(&run().await?));
        }
    }
    Ok(exit)
}

fn order(intent: Intent, reason: Option<String>) -> Result<Order, Usage> {
    match intent {
        Intent::Start { change, canary, gates } => {
            let flags = [
                ("a change", change != Change::default()),
                ("--canary", canary != CanaryChoice::default()),
                ("--gates", !gates.is_empty()),
            ];
            refuse_flags(flags).map(|()| Order::Run(Opener::Start))
        }
        Intent::Approve { reach: None } => Ok(Order::Run(Opener::Approve)),
        Intent::Hold => Ok(Order::Hold { reason }),
        Intent::Abort => Ok(Order::Abort),
        _ => Err(Usage(
            "--to and --hand-off do not go with -f; give the step `gates`, or approve its target itself"
                .into(),
        )),
    }
}

pub fn refuse_pace(pace: &Pace) -> Result<(), Usage> {
    let Pace {
        soak,
        width: _,
        ready_within,
        settle,
        by_zone,
        check,
        check_timeout,
        exec,
        surge,
        abort_on_failure,
        evidence,
    } = pace;
    refuse_flags([
        ("--soak", soak.is_some()),
        ("--ready-within", ready_within.is_some()),
        ("--settle", settle.is_some()),
        ("--by-zone", by_zone.is_some()),
        ("--check", check.is_some()),
        ("--check-timeout", check_timeout.is_some()),
        ("--exec", exec.is_some()),
        ("--surge", surge.is_some()),
        ("--abort-on-failure", abort_on_failure.is_some()),
        ("--analysis", evidence.analysis.is_some()),
    ])
}

fn describe(
    conductor: &Conductor,
    Itinerary { overview, parts, .. }: &Itinerary,
    accepted: &[Code],
) -> String {
    let mut lines =
        vec![format!("{} playbook {}", overview.verb, title(conductor)), field("plan", &overview.summary)];
    lines.extend(plan_text::evidence(&overview.signals));
    for (number, alike) in (1..).zip(parts.chunk_by(|a, b| a.step.leg == b.step.leg)) {
        let first = &alike[0];
        let namespace = Some(&first.proposal.target.key.namespace)
            .filter(|it| !it.is_empty())
            .map(|it| format!(", namespace {it}"));
        let heading = format!("{number}. {} ({}){}", first.name, first.server, namespace.unwrap_or_default());
        lines.extend([String::new(), text::printable(&heading).into_owned()]);
        lines.extend(plan_text::labelled("plan", alike.iter().map(|part| &part.proposal.summary)));
        lines.extend(plan_text::details(&first.proposal));
        for (kind, command) in &first.commands {
            lines.extend(plan_text::labelled(kind.key(), command.lines()));
        }
    }
    lines.extend((!parts.is_empty() && !overview.findings.is_empty()).then(String::new));
    lines.extend(overview.findings.iter().map(|finding| plan_text::finding(finding, accepted)));
    lines.join("\n")
}

async fn run_with_progress(
    conductor: &Arc<Conductor>,
    itinerary: Itinerary,
    accepted: Vec<Code>,
    shutdown: &Shutdown,
) -> anyhow::Result<Outcome> {
    shutdown.listen()?;
    let (mut notices, progress) = (conductor.notices(), Progress::new());
    let mut outcome = std::pin::pin!(conductor.execute(itinerary, accepted));
    let mut stopping = false;
    let mut ticks = tokio::time::interval(PROGRESS_INTERVAL);
    loop {
        tokio::select! {
            biased;
            () = shutdown.forced() => return Ok(Outcome::new(Ending::Stopped, FORCED)),
            () = shutdown.requested(), if !stopping => {
                stopping = true;
                progress.line("stopping. Nothing new begins, a running command is waited for, and every gate stays closed.");
            }
            Ok((_, notice)) = notices.recv() => progress.tell(&notice),
            outcome = &mut outcome => return Ok(outcome),
            _ = ticks.tick() => conductor.operations().last().iter().for_each(|(_, operation)| progress.show(operation)),
        }
    }
}
