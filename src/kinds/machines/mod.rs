//! Cluster API's MachineDeployment: the unit is a Machine, the gate is `OnDelete`, and a unit advances by
//! being deleted. That cannot be undone, so everything is checked again before each delete.

mod api;
mod drain_rules;
mod preflight;
mod units;

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::api::Api;
use super::{
    Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
    shared::{
        hosts::{self, NodePods},
        workload,
    },
};
use crate::{
    model::{ClusterRef, DynamicObject, IntOrPercent, Reader, Unknown, WatchKey},
    rollout::{
        Ability, Addressing, Code, Finding, Gate, Order, Profile, Revision, Rollout, Settings, Successor,
        Summary, Target, Unit, Words, fingerprint,
    },
    safety::{DrainSnapshot, Drainer, Fit},
    write::{Permission, Write},
};

static PROFILE: Profile = Profile {
    name: "MachineDeployment",
    aliases: &["md", "machinedeployment", "machinedeployments"],
    addressing: Addressing::Name,
    noun: "Machine",
    columns: &["PHASE", "PODS", "BUDGET"],
    width: IntOrPercent::Count(1),
    ready_within: SignedDuration::from_mins(30),
    successor: Successor::NewName,
    abilities: &[
        Ability::Version,
        Ability::PatchFile,
        Ability::Restart,
        Ability::ToRevision,
        Ability::VacatesNodes,
        Ability::RecreatesOnFailure,
        Ability::Destroys,
    ],
    words: Words::WORKLOAD,
};

pub struct MachineDeployment;

impl Kind for MachineDeployment {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn layout(&self, rollout: &Rollout) -> &'static Layout {
        &Api::of(rollout).layout
    }

    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        let api = Api::served(reader, namespace);
        let summarise = |object: &std::sync::Arc<DynamicObject>| {
            let counts =
                [object.replicas(), object.status_count(api.updated), object.status_count("readyReplicas")];
            let image = object.text("/spec/template/spec/version").unwrap_or_default().into();
            let gate = workload::on_delete_gate(object, api.layout.gate_field);
            Summary { image, ..Summary::from_status(&PROFILE, object, (gate, Order::Any), counts) }
        };
        reader
            .list::<DynamicObject>(WatchKey::within(api.deployments(), namespace))
            .unwrap_or_default()
            .iter()
            .map(summarise)
            .collect()
    }

    fn read(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        read(reader, target, |side| Some(NodePods::read(reader, side)))
    }

    fn read_summary(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        read(reader, target, |_| None)
    }

    fn gate(&self, rollout: &Rollout, _: GatePosition) -> Settings {
        Settings::default().with(self.layout(rollout).gate_field, "OnDelete")
    }

    /// A MachineSet keeps no restart time. A later one makes every Machine old, and an earlier one those
    /// that the restart made.
    fn differs(&self, rollout: &Rollout, unit: &Unit, target: &Revision) -> bool {
        let layout = self.layout(rollout);
        let restart = |template: &Value| {
            template["restartedAt"].as_str().and_then(|time| time.parse::<Timestamp>().ok())
        };
        let by_restart =
            match restart(&target.template).cmp(&restart(&layout.template(&rollout.subject.editable()))) {
                Ordering::Greater => true,
                Ordering::Less => unit.is_new(),
                Ordering::Equal => false,
            };
        let wanted = fingerprint(&layout.fields_of(&target.template));
        by_restart || rollout.revision_of(unit).is_none_or(|revision| revision.fingerprint != wanted)
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        let mut findings = Vec::from_iter(preflight::cluster_class(rollout, review));
        if rollout.gate == Gate::Open && rollout.units.len() > rollout.total {
            let message = "closing the gate in mid-surge makes Cluster API delete as many old Machines as there is surplus";
            findings.push(Finding::confirm(Code::Unapproved, message));
        }
        if !review.units.is_empty() {
            findings.extend(preflight::check(reader, rollout, review.units, review.template));
            findings.extend(hosts::review(snapshot(reader, rollout, review.units), review));
        }
        findings
    }

    fn impact(&self, _: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
        match workload::on_delete_gate(&patched.object, self.layout(rollout).gate_field) {
            Gate::Open => Impact::OpensGate { at_once: 1, pods: Vec::new() },
            _ => Impact::None,
        }
    }

    fn method(&self, _: &Rollout) -> &'static str {
        "delete the Machine, guarded by its UID; Cluster API drains it and makes another"
    }

    fn permissions(&self, rollout: &Rollout, _: Verb) -> Vec<Permission> {
        vec![Permission::to("delete", Api::of(rollout).machines(), &rollout.target.key.namespace)]
    }

    /// One Machine at a time, so that each delete is judged with the last one counted.
    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        let next = step.candidates.first().filter(|_| step.room > 0);
        let Some((next, machine)) = next.and_then(|unit| Some((*unit, unit.machine.as_ref()?))) else {
            return Advance::default();
        };
        let template = self.layout(rollout).template(&rollout.subject.editable());
        let alone = super::what_if(reader, rollout, &[next]);
        let mut findings =
            preflight::check(reader, rollout, &[next], &template).into_iter().chain(alone.findings);
        if let Some(finding) = findings.find(|finding| finding.refuses(step.accepted)) {
            return Advance::halt(format!(
                "{} was not deleted: {} [{}]",
                next.name, finding.message, finding.code
            ));
        }
        if !next.is_new() && !units::is_replacement_disabled(reader, rollout, machine) {
            return Advance::wait(format!(
                "{}: Cluster API has yet to stop its old MachineSet from refilling",
                next.name
            ));
        }
        let delete = Write::delete(Api::of(rollout).machines(), &machine.meta).starting([next]);
        // It evicts nothing, and its successor may be what those in flight need for their pods.
        if next.nodes.is_empty() {
            return Advance::write(delete);
        }
        let draining =
            rollout.units.iter().filter(|unit| unit.machine.as_ref().is_some_and(|it| it.meta.is_deleting()));
        let batch: Vec<_> = draining.chain(step.starting.iter().copied()).chain([next]).collect();
        let together = super::what_if(reader, rollout, &batch);
        // A node may hold more pods than a budget lets go at once. Alone, it only needs the budget to move.
        let blocks = |fit: &Fit| {
            if batch.len() > 1 { !matches!(fit, Fit::Fits { .. }) } else { *fit == Fit::Waits { allowed: 0 } }
        };
        if let Some(demand) = together.demands.iter().flatten().find(|demand| blocks(&demand.fit)) {
            let pods = crate::model::text::listed("pod", &demand.pods);
            return Advance::wait(format!(
                "{}: {pods} must wait for room in PDB {}",
                next.name, demand.budget.meta.key
            ));
        }
        if let Some(finding) = together.findings.iter().find(|finding| finding.refuses(step.accepted)) {
            return Advance::wait(format!("{} waits for those in flight: {}", next.name, finding.message));
        }
        Advance::write(delete)
    }

    fn explain_foreign_unit(&self, reader: &Reader, rollout: &Rollout, name: &str) -> Option<Finding> {
        let namespace = &rollout.target.key.namespace;
        let machines = reader.list::<DynamicObject>(WatchKey::within(Api::of(rollout).machines(), namespace));
        let machine = &machines.ok()?.get(namespace, name)?.meta;
        let whose = match &machine.controller {
            _ if machine.labels.has(api::CONTROL_PLANE) => {
                "is a control-plane Machine, which rollgate never deletes".to_owned()
            }
            Some(owner) => format!("belongs to {} {}, not to {}", owner.kind, owner.name, rollout.target),
            None => format!("does not belong to {}", rollout.target),
        };
        Some(Finding::block(Code::NotOurs, format!("{name} {whose}")))
    }

    fn disruption<'a>(&self, reader: &Reader<'a>, rollout: &Rollout, units: &[&Unit]) -> Disruption<'a> {
        Disruption::Nodes(snapshot(reader, rollout, units).into())
    }
}

fn read<'a>(
    reader: &Reader<'a>,
    target: &Target,
    node_pods: impl Fn(&ClusterRef) -> Option<NodePods<'a>>,
) -> Result<Rollout, Unavailable> {
    let api = Api::served(reader, &target.key.namespace);
    let (mut rollout, object) = workload::open(reader, target, api.deployments(), &api.layout)?;
    rollout.gate = workload::on_delete_gate(&object, api.layout.gate_field);
    units::read(reader, &mut rollout, &object, node_pods)?;
    rollout.obstacle =
        preflight::pauses(reader, &rollout, &[]).into_iter().next().map(|finding| finding.message);
    Ok(workload::conclude(reader, rollout))
}

fn snapshot<'a>(
    reader: &Reader<'a>,
    rollout: &Rollout,
    units: &[&Unit],
) -> Result<DrainSnapshot<'a>, Unknown<'a>> {
    let rules = drain_rules::DrainRules::read(reader, rollout, units);
    DrainSnapshot::read(reader, &rollout.side, Drainer::ClusterApi, move |pod| rules.action(pod))
}
