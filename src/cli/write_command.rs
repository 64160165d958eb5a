//! A writing command: print the plan, ask, run it, and say how it ended.

use std::io::{BufRead, IsTerminal, Write};

use super::{
    Exit, REFUSED, Usage,
    args::{Consent, Global, WriteCommand},
    output::{say, warn},
    plan_text,
    progress::Progress,
    request::{self, WriteArgs},
    session::Outreach,
};
use crate::{
    engine::{Handle, Shutdown},
    plan::{Approved, Ending, Options, Outcome, Proposal, Request},
    rollout::{Ability, Code, Severity},
    write::HookKind,
};

pub const FORCED: &str = "a second signal ended it at once, and killed any running --exec partway; `status` shows what is left in flight";

pub async fn run(global: &Global, command: WriteCommand, shutdown: &Shutdown) -> anyhow::Result<Exit> {
    let arguments = request::read(command, global)?;
    if let Some(file) = arguments.playbook.clone() {
        return super::playbook::write::run(global, &file, arguments, shutdown).await;
    }
    let WriteArgs { target, intent, pace, consent, reason, .. } = arguments;
    let prometheus = pace.evidence.prometheus()?;
    let asked = request::options(pace, &consent.window)?;
    let asked = Options { timeout: consent.timeout, reason, ..asked };
    intent.check_options(&asked).map_err(Usage)?;
    global.check_target(Some(&target))?;
    let (handle, defaults) =
        global.connect(Outreach { notify: consent.window.notify.clone(), prometheus }).await?;
    let target = global.target(&target, &handle)?;
    intent.check_fits(target.kind).map_err(Usage)?;
    let for_pools = asked.commands().find(|(kind, _)| *kind != HookKind::Check);
    if let Some((flag, _)) = for_pools.filter(|_| !target.kind.can(Ability::Exec)) {
        let kind = target.kind.name;
        return Err(Usage(format!(
            "{flag} upgrades nodes, and does not apply to a {kind}; --check tests any unit"
        ))
        .into());
    }
    let options = Options { default_soak: defaults.soak, default_width: defaults.width, ..asked };
    let proposal = handle.propose(Request { target, intent, options }).await?;
    say(&plan_text::describe(&proposal, &handle, &consent.accept));
    if let Some(exit) = withheld(&proposal, &consent).await? {
        return Ok(exit);
    }
    let Some(approved) = proposal.approve(&consent.accept) else { return Ok(Exit::Reached) };
    Ok(conclude(&run_with_progress(&handle, approved, shutdown).await?))
}

/// How the command ends, unless this plan has work and the operator's consent.
pub async fn withheld(proposal: &Proposal, consent: &Consent) -> anyhow::Result<Option<Exit>> {
    if let Some(refusal) = refusal(proposal, &consent.accept) {
        warn(&refusal);
        return Ok(Some(Exit::Refused));
    }
    if !proposal.has_work() {
        return Ok(Some(Exit::Reached));
    }
    if consent.dry_run {
        warn("dry run: nothing was changed");
        return Ok(Some(Exit::Reached));
    }
    Ok((!consent.yes && !agrees(proposal).await?).then_some(Exit::Refused))
}

/// Says how it ended.
pub fn conclude(outcome: &Outcome) -> Exit {
    let (prefix, exit) = match outcome.ending {
        Ending::Finished | Ending::Gated => {
            say(&outcome.message());
            return Exit::Reached;
        }
        Ending::Refused => (REFUSED, Exit::Refused),
        Ending::UnitFailed | Ending::Halted | Ending::Stopped => ("halted", Exit::Halted),
    };
    warn(&format!("{prefix}: {}", outcome.message()));
    exit
}

fn refusal(proposal: &Proposal, accepted: &[Code]) -> Option<String> {
    let refusals = proposal.refusals(accepted);
    let first = refusals.first()?;
    let mut codes: Vec<_> = refusals.iter().map(|finding| finding.code.to_string()).collect();
    codes.sort();
    codes.dedup();
    let way_out = match first.severity {
        Severity::Block => String::new(),
        _ => format!("\nTo go on all the same, add --accept {}", codes.join(",")),
    };
    // On a terminal the plan has just said why. In a log, stderr should say it too.
    let cause = if std::io::stdout().is_terminal() {
        format!(" [{}]", first.code)
    } else {
        format!(": {}", crate::model::text::printable(&first.message))
    };
    Some(format!("{REFUSED}{cause}{way_out}"))
}

async fn agrees(proposal: &Proposal) -> anyhow::Result<bool> {
    if !std::io::stdin().is_terminal() {
        warn(&format!("{REFUSED}: there is no terminal to ask on; add --yes"));
        return Ok(false);
    }
    let (question, agreements) = if proposal.destroys {
        ("This cannot be undone. Type delete to go on: ", ["delete", "delete"])
    } else {
        ("Go on? [y/N] ", ["y", "yes"])
    };
    write!(std::io::stderr(), "{question}")?;
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lock().lines().next()).await?;
    let agreed = answer
        .and_then(Result::ok)
        .is_some_and(|answer| agreements.contains(&answer.trim().to_lowercase().as_str()));
    if !agreed {
        warn("nothing was changed");
    }
    Ok(agreed)
}

/// Runs the operation and shows its progress, until it ends or a second interrupt gives up on it.
async fn run_with_progress(
    handle: &Handle,
    approved: Approved,
    shutdown: &Shutdown,
) -> anyhow::Result<Outcome> {
    let _guard = shutdown.guard(handle);
    shutdown.listen()?;
    let mut notices = handle.notices();
    let mut views = handle.views();
    let progress = Progress::new();
    let if_stopped = approved.plan().if_stopped();
    // In its own task, so that blocked output cannot stall the operation while it holds the Lease.
    let mut outcome = tokio::spawn(execute(handle.clone(), approved, shutdown.clone()));
    let mut stopping = false;
    loop {
        tokio::select! {
            biased;
            () = shutdown.forced() => return Ok(Outcome::new(Ending::Stopped, FORCED)),
            () = shutdown.requested(), if !stopping => {
                stopping = true;
                let consequence = views.borrow().operations.last().map_or(if_stopped, |operation| operation.if_stopped);
                progress.line(&format!("stopping. {consequence}"));
            }
            notice = notices.recv() => if let Ok(notice) = notice {
                progress.tell(&notice);
            },
            Ok(()) = views.changed() => {
                // The engine cannot publish while a view is borrowed, and drawing may block.
                let view = views.borrow().clone();
                if let Some(operation) = view.operations.last() {
                    progress.show(operation);
                }
            }
            outcome = &mut outcome => return outcome?,
        }
    }
}

async fn execute(handle: Handle, approved: Approved, shutdown: Shutdown) -> anyhow::Result<Outcome> {
    match handle.execute(approved).await {
        Ok((_, ended)) => Ok(ended.await),
        Err(_) if shutdown.is_requested() => {
            Ok(Outcome::new(Ending::Stopped, "stopped before it began, and nothing was changed"))
        }
        Err(error) => Err(error.into()),
    }
}
