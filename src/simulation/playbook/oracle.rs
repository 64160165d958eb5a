//! What a playbook may do, judged from the clusters' own objects and none of rollgate's readings.

use super::Estate;
use crate::{
    demo::embedded::{MACHINES, NODES, Object, PODS},
    playbook::{Approving, Opener, Stretch},
    simulation::workload::{Kind, version_of},
};

/// What the command that is running was approved for.
#[derive(Default)]
pub struct Oracle {
    listed: Vec<usize>,
    /// The one stage that it may work in.
    stage: usize,
    /// The leg whose canary the operator saw and passed.
    passed: Option<usize>,
    /// How many of each leg's units had the file's version when it was approved.
    new_before: Vec<usize>,
}

impl Oracle {
    pub fn approving(estate: &Estate, opener: Opener, stretch: &Stretch) -> Self {
        let legs = 0..estate.clusters.len() * estate.workloads.len();
        let first = legs.clone().find(|leg| !has_change(estate, *leg)).filter(|_| opener == Opener::Approve);
        Self {
            listed: stretch.moves.iter().map(|each| each.leg).collect(),
            stage: first.map_or(0, |leg| stage_of(estate, leg)),
            passed: first.filter(|leg| new_units(estate, *leg) > 0),
            new_before: legs.map(|leg| new_units(estate, leg)).collect(),
        }
    }
}

fn stage_of(estate: &Estate, leg: usize) -> usize {
    usize::from(leg >= estate.workloads.len())
}

/// A leg's units, each with whether it has the file's version.
fn units(estate: &Estate, leg: usize) -> Vec<(&Object, bool)> {
    let ((workload, version), world) = (estate.workloads[leg % 2], estate.clusters[leg / 2].world());
    let resource = match workload.kind {
        Kind::Nodes => NODES,
        Kind::MachineDeployment => MACHINES,
        _ => PODS,
    };
    let own = world.all(resource).filter(|object| workload.has_unit(object) && !object.is_terminating());
    own.map(|unit| (unit, version_of(unit) == version.name(workload.kind))).collect()
}

fn new_units(estate: &Estate, leg: usize) -> usize {
    units(estate, leg).iter().filter(|(_, is_new)| *is_new).count()
}

/// Everywhere, and with nothing of rollgate's left.
fn has_change(estate: &Estate, leg: usize) -> bool {
    let (units, (workload, version), world) =
        (units(estate, leg), estate.workloads[leg % 2], estate.clusters[leg / 2].world());
    let mut marked = workload.object(world).into_iter().chain(units.iter().map(|(unit, _)| *unit));
    workload.version(world) == version.name(workload.kind)
        && units.iter().all(|(_, is_new)| *is_new)
        && marked.all(|object| object.annotations()["rollgate/record"].is_null())
}

pub fn is_done(estate: &Estate, leg: usize) -> Result<(), String> {
    let is_healthy = units(estate, leg).iter().any(|(unit, _)| unit.resource != PODS || unit.is_healthy());
    if has_change(estate, leg) && is_healthy { Ok(()) } else { Err(format!("leg {leg} is not done")) }
}

pub fn may_begin(estate: &Estate, leg: usize) -> Result<(), String> {
    match () {
        () if !estate.oracle.listed.contains(&leg) => {
            Err(format!("leg {leg} begins, which the plan did not list"))
        }
        () if stage_of(estate, leg) != estate.oracle.stage => {
            Err(format!("leg {leg} begins, in a stage that was not approved"))
        }
        () => match (0..leg).find(|earlier| !has_change(estate, *earlier)) {
            Some(earlier) => Err(format!("leg {leg} begins before leg {earlier} is done")),
            None => Ok(()),
        },
    }
}

/// A stage that is not `auto` gets one canary, until an `approve` that saw it. A broken one never gets more.
pub fn is_within_approval(estate: &Estate, leg: usize) -> Result<(), String> {
    let Oracle { passed, new_before, .. } = &estate.oracle;
    let is_sound = estate.workloads[leg % 2].1.flaw.is_none();
    let may_finish = is_sound
        && (estate.stages[stage_of(estate, leg)].approval == Approving::Auto || *passed == Some(leg));
    let new = new_units(estate, leg);
    if may_finish || new <= new_before[leg].max(1) {
        Ok(())
    } else {
        Err(format!("leg {leg} has {new} new units, with only its canary approved"))
    }
}
