//! Tells from its cluster how a leg stands. A file for each sort of step.

mod awaited;
mod pool;
mod release;
mod rollouts;
mod workload;

pub use awaited::server_version;

use std::collections::BTreeSet;

use super::{Leg, Owner, Playbook, Reading, Standing};
use crate::{
    kinds::{self, Unavailable, release::ChartTrial},
    model::{Freshness, Name, Reader, Scrutiny},
    rollout::{Ability, Driver, Phase, Target},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// A workload at rest is taken at its controller's word, so only those under way cost a list of pods.
    Status,
    /// One that has the change is counted from its pods, which also tell when it became ready.
    Pods,
    /// As `Pods`, with no wait for evidence. It is for going back, and gives no verdict to go on by.
    PodsAlone,
    /// An awaited step by its version alone, for the one who runs its command.
    Version,
}

/// What the server or Helm has said of whether the target has the change.
#[derive(Clone, Debug)]
pub struct Trial {
    /// The state of the target that it is true of.
    pub of: Name,
    pub result: Result<Tried, (Standing, String)>,
}

#[derive(Clone, Debug)]
pub enum Tried {
    DryRun { changes_nothing: bool },
    Chart(ChartTrial),
}

/// Why there is no reading.
enum Gap {
    /// It takes a trial, of the target in this state.
    Untried(Name),
    Known(Standing, String),
}

impl From<Unavailable> for Gap {
    fn from(cause: Unavailable) -> Self {
        match cause {
            Unavailable::NotFound(cause) => Self::Known(Standing::Unfit, cause),
            Unavailable::Unreadable(cause) => Self::Known(Standing::Unreachable, cause),
        }
    }
}

/// What each sort of step is read with.
#[derive(Clone, Copy)]
struct Look<'a> {
    reader: &'a Reader<'a>,
    leg: Leg<'a>,
    target: &'a Target,
    depth: Depth,
    trial: Option<&'a Trial>,
}

/// The error asks for a trial, and is its `Trial::of`.
pub fn read(
    reader: &Reader,
    leg: Leg,
    default_namespace: &str,
    depth: Depth,
    trial: Option<&Trial>,
) -> Result<Reading, Name> {
    let target = &leg.step.target_in(default_namespace);
    let look = Look { reader, leg, target, depth, trial };
    let scrutiny =
        if depth == Depth::PodsAlone { Scrutiny::Skipped } else { leg.step.options.analysis.clone().into() };
    let found = reader.with_scrutiny(scrutiny, || match () {
        () if leg.step.is_awaited() => awaited::read(look),
        () if kinds::release::is_release(target) => release::read(look),
        () if target.kind.can(Ability::Exec) => pool::read(look),
        () => workload::read(look),
    });
    let mut reading = match (found, reader.freshness()) {
        (_, Freshness::Stale { cause, .. }) => Reading::new(target, Standing::Unreachable, cause),
        (Ok(reading), _) => reading,
        (Err(Gap::Known(standing, cause)), _) => Reading::new(target, standing, cause),
        (Err(Gap::Untried(state)), _) => return Err(state),
    };
    if reading.standing == Standing::Done && leg.needs_dated_lease() {
        let lease = &leg.playbook.target(default_namespace);
        // An awaited step goes on after its driver has died.
        let last_worked = if leg.step.is_awaited() {
            Driver::left_at(reader, lease)
        } else {
            Driver::last_seen(reader, lease)
        };
        reading.ready_since = reading.ready_since.max(last_worked);
    }
    Ok(reading)
}

/// Who began the rollout that is under way on a leg's target, if one is. It needs no trial, and no evidence.
pub fn rollout_under_way(
    reader: &Reader,
    leg: Leg,
    default_namespace: &str,
) -> Result<Option<Owner>, String> {
    let target = &leg.step.target_in(default_namespace);
    let opened = reader.with_scrutiny(Scrutiny::Skipped, || match () {
        () if leg.step.is_awaited() => Ok(Vec::new()),
        () if kinds::release::is_release(target) => Ok(release::listed(reader, target)),
        () => kinds::of(target).open(reader, target).map(|opened| vec![opened]),
    });
    match (opened, reader.freshness()) {
        (_, Freshness::Stale { cause, .. }) | (Err(Unavailable::Unreadable(cause)), _) => Err(cause),
        (opened, _) => Ok(opened
            .iter()
            .flatten()
            .find_map(rollouts::under_way)
            .map(|record| rollouts::owner_of(record, leg))),
    }
}

/// The targets that it has under way with no step for them. It looks only where its steps are, and in the default.
pub fn strays(reader: &Reader, playbook: &Playbook, default_namespace: &str) -> Vec<Target> {
    let own: Vec<_> = playbook.steps.iter().map(|step| step.target_in(default_namespace)).collect();
    let namespaces = own.iter().map(|target| target.key.namespace.as_str()).chain([default_namespace]);
    let namespaces: BTreeSet<_> = namespaces.filter(|namespace| !namespace.is_empty()).collect();
    let rows = namespaces
        .iter()
        .flat_map(|namespace| kinds::ALL.iter().flat_map(|kind| kind.list(reader, namespace)));
    let begun = |target: Target| {
        let opened = kinds::of(&target).open(reader, &target).ok()?;
        let record =
            rollouts::under_way(&opened).filter(|it| it.playbook.as_ref() == Some(&playbook.name))?;
        Some(record.release.as_ref().map_or(target, kinds::release::target_with))
    };
    let mut strays: Vec<Target> = Vec::new();
    for target in rows.filter(|row| row.phase != Phase::Complete).filter_map(|row| begun(row.target)) {
        strays.extend(Some(target).filter(|it| !own.contains(it) && !strays.contains(it)));
    }
    strays
}

impl<'a> Look<'a> {
    fn tried(self, state: Name) -> Result<&'a Tried, Gap> {
        let trial = self.trial.filter(|trial| trial.of == state).ok_or(Gap::Untried(state))?;
        trial.result.as_ref().map_err(|(standing, cause)| Gap::Known(*standing, cause.clone()))
    }

    fn reading(self, standing: Standing, reason: impl Into<String>) -> Reading {
        Reading::new(self.target, standing, reason)
    }
}
