//! What a command on one of Helm's workloads says of the release.

use super::{Error, Handle};
use crate::{
    kinds::{self, GatePosition, release},
    model::{Reader, Scrutiny},
    plan::Proposal,
    rollout::{Code, Finding, Member, Severity, Target},
};

/// One workload would then run the old image on the new configuration, in a release that Helm calls upgraded.
pub async fn refuse_lone_abort(handle: &Handle, target: &Target) -> Result<(), Error> {
    let member = target.clone();
    let read = move |reader: &Reader| {
        let rollout =
            reader.with_scrutiny(Scrutiny::Skipped, || kinds::of(&member).read(reader, &member)).ok()?;
        rollout.membership().map(release::target_with)
    };
    handle.query(read).await?.map_or(Ok(()), |release| {
        Err(Error::Refused(format!(
            "{target} goes back with its release; run `rollgate abort {}`",
            release.arguments()
        )))
    })
}

/// Who owns a field only suggests what the chart names. The stored manifest tells, where it can be read.
pub async fn point_to_release(handle: &Handle, proposal: &mut Proposal) -> Option<()> {
    let target = proposal.target.clone();
    let read = move |reader: &Reader| {
        let kind = kinds::of(&target);
        let rollout = reader.with_scrutiny(Scrutiny::Skipped, || kind.read(reader, &target)).ok()?;
        Some((rollout.place()?.release, kind.gate(&rollout, GatePosition::Arm)))
    };
    let (release, armed) = handle.query(read).await.ok()??;
    let history = handle.writer.as_ref()?.helm_history(&release).await.ok()?;
    let manifest = history.last_deployed()?.manifest().ok()?;
    let object = manifest.get(&Member::of(&proposal.target))?;
    let opens = armed.0.iter().find(|(pointer, armed)| {
        object.pointer(pointer).is_some_and(|named| !named.is_null() && named != *armed)
    });
    let guess = proposal.findings.iter().position(|finding| finding.code == Code::ManifestOwnsGate);
    let severity = guess.map_or(Severity::Note, |at| proposal.findings.remove(at).severity);
    let message = format!(
        "the chart of release {} names {}, so a plain `helm upgrade` opens the gate or conflicts with it. \
         `rollgate start {} -- CHART` upgrades the release behind the gate",
        release.name,
        opens?.0[1..].replace('/', "."),
        release::target(&release).arguments(),
    );
    proposal.findings.push(Finding::new(Code::ManifestOwnsGate, severity, message));
    proposal.findings.sort_by_key(|finding| finding.severity);
    Some(())
}
