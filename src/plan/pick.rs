//! Which units go, and in what order.

use std::collections::{BTreeMap, HashSet};

use super::CanaryChoice;
use crate::{
    kinds::Kind,
    model::{Name, Reader, text},
    rollout::{Ability, Code, Finding, Health, Order, Rollout, Unit, system_owner},
};

/// How many would-be canaries are drained on paper, to find one that can go.
const MAX_REHEARSED: usize = 100;

#[derive(Default)]
pub struct Picked<'r> {
    pub units: Vec<&'r Unit>,
    pub findings: Vec<Finding>,
}

/// Unready units first, since they serve nothing; then one from each zone in turn.
fn spread(units: Vec<&Unit>) -> Vec<&Unit> {
    let mut taken: BTreeMap<&Name, usize> = BTreeMap::new();
    let decision = |unit| {
        let unit: &Unit = unit;
        let decision = taken.entry(&unit.zone).or_default();
        *decision += usize::from(unit.is_ready());
        (unit.is_ready(), *decision, unit)
    };
    let mut turns: Vec<_> = units.into_iter().map(decision).collect();
    turns.sort_by_key(|(ready, decision, unit)| (*ready, *decision, &unit.zone));
    turns.into_iter().map(|(_, _, unit)| unit).collect()
}

/// What a suggested batch is drawn from: the old units, or with none the nodes that could be drained.
pub fn suggestible(rollout: &Rollout) -> Vec<&Unit> {
    let mut units: Vec<_> = rollout.waiting_units().collect();
    if units.is_empty() && rollout.profile().can(Ability::Drain) {
        units.extend(
            rollout
                .units
                .iter()
                .filter(|unit| unit.is_ready() && unit.node.as_ref().is_some_and(|node| !node.cordoned)),
        );
    }
    if units.iter().any(|unit| !unit.is_on_control_plane()) {
        units.retain(|unit| !unit.is_on_control_plane());
    } else {
        units.truncate(1);
    }
    spread(units)
}

/// Those of `units` whose trouble is their own or their node's, and no earlier try's, with what it is.
pub fn troubled<'r>(units: &[&'r Unit]) -> Vec<(&'r Unit, String)> {
    let mut counts: BTreeMap<&Name, usize> = BTreeMap::new();
    units.iter().for_each(|unit| *counts.entry(&unit.revision).or_default() += 1);
    let commonest = counts.into_iter().max_by_key(|(_, count)| *count).map(|(revision, _)| revision);
    let trouble = |unit: &Unit| {
        if !unit.is_ready() {
            return (Some(&unit.revision) == commonest).then(|| unit.state());
        }
        let node = unit.node.as_ref()?;
        let mut system =
            unit.pods.iter().filter(|pod| unit.system_pods.is_some() && system_owner(pod).is_some());
        let unready = system.find(|pod| !pod.ready).map(|pod| format!("pod {} is not ready", pod.meta.key));
        node.pressure
            .map(|pressure| format!("node {} has {}", node.meta.name(), pressure.condition))
            .or(unready)
    };
    let settled = units.iter().filter(|unit| !unit.is_down() && unit.health != Health::Terminating);
    settled.filter_map(|unit| Some((*unit, trouble(unit)?))).collect()
}

/// The order in which an approval takes `units`. One that is in trouble already says nothing of the new
/// revision, so it goes after the others, and before only those that are down.
pub fn for_approval<'r>(rollout: &Rollout, units: Vec<&'r Unit>, by_zone: bool) -> Vec<&'r Unit> {
    let troubled: HashSet<_> = troubled(&units).into_iter().map(|(unit, _)| &unit.name).collect();
    let mut units = in_order(rollout, units, by_zone);
    if rollout.order == Order::Any {
        let is_leaving = |unit: &Unit| unit.node.as_ref().is_some_and(|node| node.is_leaving());
        let goes_late = |unit: &Unit| {
            troubled.contains(&unit.name) && !unit.is_machine_without_node() || is_leaving(unit)
        };
        units.sort_by_key(|unit| (unit.is_down(), goes_late(unit)));
    }
    units
}

/// Broken units first, and those that are down last.
pub fn in_order<'r>(rollout: &Rollout, mut units: Vec<&'r Unit>, by_zone: bool) -> Vec<&'r Unit> {
    match rollout.order {
        Order::HighestFirst => units.reverse(),
        Order::Any if by_zone => units.sort_by_key(|unit| (unit.is_down(), &unit.zone)),
        Order::Any | Order::Counted => {
            units = spread(units);
            units.sort_by_key(|unit| (unit.is_down(), unit.is_on_control_plane()));
        }
    }
    units
}

/// The units of these names, each once. The error is a name that is nothing at all.
pub fn named<'r>(
    kind: &dyn Kind,
    reader: &Reader,
    rollout: &'r Rollout,
    names: &[Name],
) -> Result<Picked<'r>, String> {
    let (mut picked, mut seen) = (Picked::default(), HashSet::new());
    for name in names.iter().filter(|name| seen.insert(*name)) {
        match (rollout.unit(name), kind.explain_foreign_unit(reader, rollout, name)) {
            (Some(unit), _) => picked.units.push(unit),
            (None, Some(finding)) => picked.findings.push(finding),
            (None, None) => {
                let near = text::names(text::near(name, rollout.units.iter().map(|unit| unit.name.as_str())));
                return Err(format!(
                    "there is no {} named {name:?} here; did you mean {near}?",
                    rollout.profile().noun
                ));
            }
        }
    }
    Ok(picked)
}

/// Whether the operator's choice of units can be honoured.
pub fn check_named(rollout: &Rollout, units: &[&Unit], are_retries: bool) -> Vec<Finding> {
    let unsupported = match rollout.order {
        Order::Any => None,
        _ if are_retries => None,
        Order::HighestFirst => Some("a partition goes from the highest down"),
        Order::Counted => Some("its controller chooses the pods"),
    };
    let unsupported = unsupported.map(|why| {
        Finding::block(
            Code::Unsupported,
            format!("units of {} cannot be picked, since {why}; use `approve --to N`", rollout.target),
        )
    });
    let down = units.iter().filter(|unit| unit.is_down());
    let down = down.map(|unit| {
        Finding::block(Code::NodeNotReady, format!("{} cannot be replaced: {}", unit.name, unit.state()))
    });
    unsupported.into_iter().chain(down).collect()
}

/// `old` are the units that the target would replace; `have` already run it.
pub fn canaries<'r>(
    rollout: &'r Rollout,
    old: Vec<&'r Unit>,
    have: &[&Unit],
    choice: &CanaryChoice,
    hindrance: impl Fn(&Unit) -> u8,
) -> Picked<'r> {
    let mut pool: Vec<_> = old.iter().copied().filter(|unit| !unit.is_down()).collect();
    let (reused, broken) = (tried_before(rollout, &pool), broken_before(rollout, &pool));
    let mut zones: HashSet<&Name> = have.iter().map(|unit| &unit.zone).collect();
    let wanted = match choice {
        CanaryChoice::Count(count) => count.saturating_sub(have.len()),
        _ => pool
            .iter()
            .map(|unit| &unit.zone)
            .filter(|zone| !zones.contains(zone))
            .collect::<HashSet<_>>()
            .len(),
    };
    match rollout.order {
        Order::Counted => {
            return Picked { units: pool.into_iter().take(wanted).collect(), findings: Vec::new() };
        }
        Order::HighestFirst => {
            pool = in_order(rollout, old, false);
            let through_broken = pool
                .iter()
                .rposition(|unit| broken.iter().any(|one| one.name == unit.name))
                .map_or(0, |at| at + 1);
            pool.truncate(wanted.max(through_broken));
            return Picked { units: pool, findings: Vec::new() };
        }
        Order::Any => {}
    }
    let is_among = |units: &[&Unit], unit: &Unit| units.iter().any(|one| one.name == unit.name);
    pool = spread(pool);
    pool.sort_by_cached_key(|unit| (!is_among(&broken, unit), !is_among(&reused, unit), drawbacks(unit)));
    let finalists = pool.len().min(MAX_REHEARSED);
    pool[..finalists].sort_by_cached_key(|unit| {
        let [is_unwell, is_on_control_plane, ..] = drawbacks(unit);
        (!is_among(&broken, unit), !is_among(&reused, unit), is_unwell, is_on_control_plane, hindrance(unit))
    });
    if *choice == CanaryChoice::PerZone {
        pool.retain(|unit| zones.insert(&unit.zone) || is_among(&broken, unit));
    }
    pool.truncate(wanted.max(broken.len()));
    let why = |unit: &Unit| match drawbacks(unit) {
        _ if is_among(&reused, unit) => "it ran the last attempt, so no further one is put at risk",
        [false, false, false, _] if unit.node.is_some() => "it is healthy, on a schedulable worker node",
        [false, ..] => "it is healthy, and there is no better one",
        _ => "there is no healthy one",
    };
    let explain = |unit: &&Unit| {
        Finding::note(Code::CanaryChoice, format!("the canary is {}: {}", unit.name, why(unit)))
    };
    Picked { findings: pool.iter().take(3).map(explain).collect(), units: pool }
}

/// Why a unit makes a poor canary, gravest first.
fn drawbacks(unit: &Unit) -> [bool; 4] {
    let node = |test: fn(&crate::model::Node) -> bool| unit.node.as_deref().is_some_and(test);
    [
        unit.moving || !unit.is_ready() || node(|node| node.is_leaving()) || !troubled(&[unit]).is_empty(),
        unit.is_on_control_plane(),
        node(|node| node.cordoned),
        unit.restarts > 0 || node(|node| !node.taints.is_empty()),
    ]
}

/// Units that an earlier `start` moved off the revision that `abort` returns to.
fn tried_before<'r>(rollout: &Rollout, units: &[&'r Unit]) -> Vec<&'r Unit> {
    let healthiest = |revision: &&crate::rollout::Revision| {
        (
            rollout.units.iter().filter(|unit| unit.revision == revision.id && unit.is_ready()).count(),
            !revision.is_target,
        )
    };
    let Some(base) = rollout.revisions.iter().max_by_key(healthiest) else { return Vec::new() };
    units.iter().copied().filter(|unit| unit.revision != base.id).collect()
}

/// Those of them that it broke.
pub fn broken_before<'r>(rollout: &Rollout, units: &[&'r Unit]) -> Vec<&'r Unit> {
    let mut tried = tried_before(rollout, units);
    tried.retain(|unit| {
        matches!(unit.health, Health::Failing | Health::Unready | Health::Starting) && !unit.pods.is_empty()
    });
    tried
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        model::Node,
        rollout::{
            RevisionState,
            fixtures::{gated, unit},
        },
    };

    fn zoned(name: &str) -> Unit {
        Unit { zone: name[..1].into(), node: Some(Arc::default()), ..unit(name, RevisionState::Old) }
    }

    fn names(units: &[&Unit]) -> String {
        units.iter().map(|unit| unit.name.as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_abort_takes_the_broken_first_and_an_approval_last_but_for_the_dead() {
        let mut rollout = gated(["a0", "a1", "a2", "b0", "b1", "c0"].map(zoned).into());
        rollout.units[2].set_health(Health::Failing, "crash");
        rollout.units[3].mark_down("NotReady".into());
        assert_eq!(names(&in_order(&rollout, rollout.units.iter().collect(), false)), "a2 a0 b1 c0 a1 b0");
        assert_eq!(
            names(&for_approval(&rollout, rollout.units.iter().collect(), false)),
            "a0 b1 c0 a1 a2 b0"
        );
    }

    #[test]
    fn a_canary_avoids_the_control_plane_a_cordon_and_a_sick_pod() {
        let mut rollout = gated(["a0", "a1", "a2", "a3", "b0"].map(zoned).into());
        let mut control = Node::default();
        control.meta.labels = [("node-role.kubernetes.io/control-plane", "")].into_iter().collect();
        rollout.units[0].node = Some(control.into());
        rollout.units[1].node = Some(Node { cordoned: true, ..Node::default() }.into());
        rollout.units[2].set_health(Health::Failing, "crash");
        let picked = canaries(&rollout, rollout.units.iter().collect(), &[], &CanaryChoice::PerZone, |_| 0);
        assert_eq!(names(&picked.units), "b0 a3");
    }
}
