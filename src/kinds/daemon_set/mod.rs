//! DaemonSet: the unit is a node, the gate is `OnDelete`, and a unit advances by eviction.

mod earlier;
mod kubevirt;
mod units;

use serde_json::Value;

use self::earlier::Budgets;
pub(super) use self::units::{placement, wants};
use super::{
    Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
    shared::{by_eviction, workload},
};
use crate::{
    model::{IntOrPercent, Node, Placement, Reader, Resource, WatchKey},
    rollout::{Ability, Code, Finding, Gate, Order, Profile, Rollout, Settings, Summary, Target, Unit},
    safety::{Removal, managers},
    write::Permission,
};

const RESOURCE: Resource = Resource::DAEMON_SETS;
const MAX_SURGE: &str = "/spec/updateStrategy/rollingUpdate/maxSurge";
const MAX_UNAVAILABLE: &str = "/spec/updateStrategy/rollingUpdate/maxUnavailable";

static PROFILE: Profile = Profile {
    name: "DaemonSet",
    aliases: &["ds", "daemonset", "daemonsets"],
    noun: "node",
    abilities: &[Ability::Image, Ability::PatchFile, Ability::Restart, Ability::ToRevision, Ability::HandOff],
    ..workload::DEFAULT_PROFILE
};

static LAYOUT: Layout = Layout {
    gate_field: "/spec/updateStrategy/type",
    gate_advice: "Set updateStrategy.type to OnDelete in the manifest, or in the chart's values",
    gate_default: r#""RollingUpdate""#,
    borrows: &["/spec/updateStrategy"],
    ..Layout::POD_TEMPLATE
};

pub struct DaemonSet;

impl Kind for DaemonSet {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn gated_resources(&self) -> Vec<(Resource, &'static Layout)> {
        vec![(Resource::DAEMON_SETS, &LAYOUT)]
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        &LAYOUT
    }

    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        workload::summaries(reader, WatchKey::within(RESOURCE, namespace), &LAYOUT, |object| {
            let counts = ["desiredNumberScheduled", "updatedNumberScheduled", "numberReady"];
            let gate = workload::on_delete_gate(object, LAYOUT.gate_field);
            Some(Summary::from_status(
                &PROFILE,
                object,
                (gate, Order::Any),
                counts.map(|field| object.status_count(field)),
            ))
        })
    }

    fn open(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        Ok(workload::open(reader, target, RESOURCE, &LAYOUT)?.0)
    }

    fn reread(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable> {
        let (mut rollout, object) = workload::open_to_read(reader, target, RESOURCE, &LAYOUT)?;
        let is_kubevirts = managers::is_kubevirts(&object);
        rollout.gate =
            if is_kubevirts { Gate::Open } else { workload::on_delete_gate(&object, LAYOUT.gate_field) };
        let earlier_budgets = units::read(reader, &mut rollout, &object, earlier)?;
        let removal = (rollout.gate == Gate::Closed).then_some(Removal::Eviction);
        let mut rollout = match earlier_budgets {
            Some(Budgets { budgets, obstacle }) => {
                workload::conclude(reader, Rollout { budgets, obstacle, ..rollout })
            }
            None => workload::finish(reader, rollout, removal),
        };
        rollout.findings.extend(is_kubevirts.then(|| kubevirt::describe(&rollout, &object)));
        Ok(rollout)
    }

    fn gate(&self, rollout: &Rollout, position: GatePosition) -> Settings {
        let GatePosition::HandOff(width) = position else {
            return Settings::default().with(LAYOUT.gate_field, "OnDelete");
        };
        let open = Settings::default().with(LAYOUT.gate_field, "RollingUpdate");
        // The server rejects maxSurge and maxUnavailable both above zero.
        match (surges(rollout), budget_room(rollout)) {
            (true, _) => open.with(MAX_SURGE, width),
            (false, Some(room)) if room < width.of(rollout.total) => open.with(MAX_UNAVAILABLE, room.max(1)),
            (false, _) => open.with(MAX_UNAVAILABLE, width),
        }
    }

    fn max_width(&self, rollout: &Rollout, verb: Verb, _: &Value) -> Option<usize> {
        budget_room(rollout).filter(|_| verb == Verb::HandOff && !surges(rollout))
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        let mut findings = Vec::from_iter(placement_change(rollout, review));
        let handing_off = review.verb == Verb::HandOff;
        if surges(rollout)
            && rollout.gate == Gate::Open
            && rollout.units.iter().any(|unit| unit.pods.len() > 1)
        {
            findings.push(Finding::note(
                Code::ServiceGap,
                "closing the gate makes the controller delete the surged pods",
            ));
        }
        if handing_off && surges(rollout) {
            return findings;
        }
        if surges(rollout) && review.units.iter().any(|unit| unit.is_ready()) {
            let message = "maxSurge keeps a ready pod on every node, and each eviction opens that gap. After the \
                           canary, `approve --hand-off` lets the controller surge the rest";
            findings.push(Finding::confirm(Code::ServiceGap, message));
        }
        if handing_off && budget_room(rollout) == Some(0) {
            let message =
                "a PDB has no room now, and the controller would ignore it; approve without --hand-off";
            findings.push(Finding::block(Code::BudgetTight, message));
        }
        let way_out = "With maxSurge, `approve --hand-off` replaces pods with no gap";
        findings.extend(workload::review_traffic(reader, rollout, review.units, way_out));
        let removal = if handing_off { Removal::Controller } else { Removal::Eviction };
        findings.extend(workload::review_budgets(reader, rollout, review, removal));
        findings
    }

    fn impact(&self, _: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
        if workload::on_delete_gate(&patched.object, LAYOUT.gate_field) != Gate::Open {
            return Impact::None;
        }
        let unavailable = IntOrPercent::from_json(patched.object.at(MAX_UNAVAILABLE));
        Impact::OpensGate {
            at_once: unavailable.map_or(1, |amount| amount.of(rollout.total)),
            pods: Vec::new(),
        }
    }

    fn method(&self, _: &Rollout) -> &'static str {
        by_eviction::METHOD
    }

    fn permissions(&self, rollout: &Rollout, verb: Verb) -> Vec<Permission> {
        if verb == Verb::HandOff { Vec::new() } else { by_eviction::permissions(rollout, verb) }
    }

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        by_eviction::advance(reader, rollout, step)
    }

    fn disruption<'a>(&self, _: &Reader<'a>, _: &Rollout, _: &[&Unit]) -> Disruption<'a> {
        Disruption::Pods(Removal::Eviction)
    }

    fn explain_foreign_unit(&self, reader: &Reader, rollout: &Rollout, name: &str) -> Option<Finding> {
        reader.list::<Node>(WatchKey::all(Resource::NODES)).ok()?.get("", name)?;
        let message = format!(
            "{} would put no pod on {name}, because of its selector, affinity or tolerations",
            rollout.target
        );
        Some(Finding::block(Code::Misscheduled, message))
    }
}

fn surges(rollout: &Rollout) -> bool {
    IntOrPercent::from_json(rollout.at(MAX_SURGE)).is_some_and(|surge| surge.of(1) > 0)
}

/// What the tightest budget allows, counted here if the cluster cannot.
fn budget_room(rollout: &Rollout) -> Option<usize> {
    let ready = rollout.units.iter().filter(|unit| unit.is_ready()).count();
    let budgets = rollout.budgets.iter().flatten();
    budgets
        .map(|budget| budget.allowed().unwrap_or(ready.saturating_sub(budget.required_of(rollout.total))))
        .min()
}

/// The controller adds and removes pods for a new selector, affinity or toleration even under OnDelete.
fn placement_change(rollout: &Rollout, review: &Review) -> Option<Finding> {
    let placement = |spec: &Value| (Placement::from_spec(spec), spec["nodeName"].clone());
    let (before, after) = (rollout.at("/spec/template/spec"), &review.template["template"]["spec"]);
    let ((mut old, old_node), (mut new, new_node)) = (placement(before), placement(after));
    for placement in [&mut old, &mut new] {
        placement.tolerations.sort_by_cached_key(|toleration| format!("{toleration:?}"));
    }
    let loses = |unit: &&Unit| {
        unit.node.as_ref().is_some_and(|node| !units::wants(&units::placement(after), after, node))
    };
    let losing = match crate::model::text::names(rollout.units.iter().filter(loses).map(|unit| &unit.name)) {
        none if none.is_empty() => none,
        names => format!("; {names} will no longer have a pod"),
    };
    let message = format!(
        "a change of selector, affinity or tolerations acts at once on every node, gate or not{losing}"
    );
    let severity = if review.verb == Verb::Abort { Finding::note } else { Finding::confirm };
    (old != new || old_node != new_node).then(|| severity(Code::PlacementChange, message))
}
