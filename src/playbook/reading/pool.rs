//! A pool has no template, so it has a step's change if each of its nodes reports it.

use jiff::SignedDuration;

use super::{
    Gap, Look,
    rollouts::{DONE, EARLIER_STEP},
};
use crate::{
    kinds,
    model::{Name, Node, text},
    playbook::{Reading, Standing},
    rollout::{Driver, NodeSoftware, Unit},
};

/// A node that joins is not Ready at first.
const TIME_TO_JOIN: SignedDuration = SignedDuration::from_mins(10);

pub fn read(look: Look) -> Result<Reading, Gap> {
    let Look { reader, leg, target, .. } = look;
    let (kind, change) = (kinds::of(target), &leg.step.change);
    let opened = kind.open(reader, target)?;
    let part = |given: &Option<String>| given.as_deref().map(|text| Name::from(text.trim()));
    let wanted = NodeSoftware {
        kubelet: part(&change.version),
        os_image: part(&change.os_image),
        kernel: part(&change.kernel),
    };
    let is_later = |version: &Name| leg.step.later_versions.contains(version);
    if let Some(recorded) =
        opened.record.as_ref().and_then(|record| Some(record.pool.as_ref()?.target.clone()))
    {
        return Ok(match () {
            () if recorded == wanted => look.judge(&[kind.read(reader, target)?]),
            () if recorded.kubelet.as_ref().is_some_and(is_later) => {
                look.reading(Standing::Done, "A later step is taking it further.")
            }
            () if recorded.kubelet.as_ref().is_some_and(|version| leg.follows_one_to(version)) => {
                look.reading(Standing::Pending, EARLIER_STEP)
            }
            () => look.without_change(&[opened], &recorded.to_string()),
        });
    }

    let has_change = |node: &Node| {
        let at = |version: &Name| NodeSoftware { kubelet: Some(version.clone()), ..NodeSoftware::default() };
        wanted.runs_on(node) || leg.step.later_versions.iter().any(|later| at(later).runs_on(node))
    };
    let nodes = || opened.units.iter().filter_map(|unit| Some((unit, unit.node.as_deref()?)));
    let old: Vec<_> = nodes().filter(|(_, node)| !has_change(node)).collect();
    let is_joining =
        |unit: &&Unit| unit.created.is_some_and(|at| reader.now.duration_since(at) < TIME_TO_JOIN);
    let down = text::names(opened.down_units().map(Unit::state));
    let cordoned = text::names(kinds::our_cordons(&opened).map(|unit| &unit.name));
    let is_left_out =
        |unit: &Unit| unit.is_down() || kinds::our_cordons(&opened).any(|it| it.name == unit.name);
    let (standing, reason) = match old.iter().find(|(unit, _)| !is_left_out(unit)) {
        Some((_, node)) => {
            (Standing::Pending, format!("It has {} on {}.", wanted.found_on(node), opened.count(old.len())))
        }
        None if !cordoned.is_empty() => {
            (Standing::Unhealthy, format!("rollgate has left {cordoned} cordoned; `uncordon` lifts that."))
        }
        None if down.is_empty() => (Standing::Done, DONE.to_owned()),
        None if opened.down_units().all(|unit| is_joining(&unit)) => {
            (Standing::Settling, format!("Waiting: {down}."))
        }
        None => (Standing::Unhealthy, format!("{down}.")),
    };
    Ok(Reading {
        progress: Some((opened.total.saturating_sub(old.len()), opened.total)),
        driver: Driver::read(reader, target).map(|driver| driver.user),
        ready_since: opened.units.iter().filter_map(|unit| unit.ready_since).max(),
        ..look.reading(standing, reason)
    })
}
