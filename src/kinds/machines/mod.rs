//! Cluster API's MachineDeployment: the unit is a Machine, the gate is `OnDelete`, and a unit advances by
//! being deleted.

mod api;
mod deletion;
mod drain_rules;
mod loans;
mod preflight;
mod templates;
mod units;
pub mod watched;

use std::cmp::Ordering;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use self::api::Api;
use super::{
    Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
    shared::{hosts, workload},
};
use crate::{
    model::{DynamicObject, IntOrPercent, Reader, Unknown, WatchKey},
    rollout::{
        Ability, Addressing, Code, Finding, Gate, Order, Phase, Profile, Revision, Rollout, Settings,
        Successor, Summary, Target, Unit, Words, fingerprint,
    },
    safety::{DrainSnapshot, Drainer},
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
    words: Words { unattended: "within their pods' PDBs", ..Words::WORKLOAD },
};

pub struct MachineDeployment;

impl Kind for MachineDeployment {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn gated_resources(&self) -> Vec<(crate::model::Resource, &'static Layout)> {
        Api::ALL.iter().map(|api| (api.deployments(), &api.layout)).collect()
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
            let row = Summary { image, ..Summary::from_status(&PROFILE, object, (gate, Order::Any), counts) };
            match preflight::awaited_version(reader, api, object).filter(|_| row.phase == Phase::Complete) {
                Some(_) => Summary { phase: Phase::Progressing, verdict: None, ..row },
                None => row,
            }
        };
        reader
            .list::<DynamicObject>(WatchKey::within(api.deployments(), namespace))
            .unwrap_or_default()
            .iter()
            .map(summarise)
            .collect()
    }

    fn open(&self, reader: &Reader, target: &Target) -> Result<Rollout, Unavailable> {
        let api = Api::served(reader, &target.key.namespace);
        Ok(workload::open(reader, target, api.deployments(), &api.layout)?.0)
    }

    fn reread(
        &self,
        reader: &Reader,
        target: &Target,
        earlier: Option<Rollout>,
    ) -> Result<Rollout, Unavailable> {
        let api = Api::served(reader, &target.key.namespace);
        let (mut rollout, object) = workload::open(reader, target, api.deployments(), &api.layout)?;
        rollout.gate = workload::on_delete_gate(&object, api.layout.gate_field);
        units::read(reader, &mut rollout, &object, earlier)?;
        let paused =
            preflight::pauses(reader, &rollout, &[]).into_iter().next().map(|finding| finding.message);
        let complaint = api.condition(&object, "ScalingUp").map(|condition| units::flat(condition.message));
        rollout.obstacle = paused.or(complaint.filter(|message| !rollout.observed && !message.is_empty()));
        rollout.awaited_change = preflight::awaited_version(reader, api, &object);
        let mut rollout = workload::conclude(reader, rollout);
        let old = rollout.old_revision().filter(|_| rollout.units.iter().any(Unit::is_committed));
        rollout.is_one_way =
            old.is_some_and(|old| templates::cannot_return_to(reader, &rollout, &old.template));
        Ok(rollout)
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
        findings.extend(templates::review(reader, rollout, review));
        if !review.units.is_empty() {
            findings.extend(preflight::check(reader, rollout, review.units, review.template));
            findings.extend(hosts::review(reader, rollout, snapshot(reader, rollout, review.units), review));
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

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        let mut advance = deletion::next(reader, rollout, step);
        advance.writes.extend(loans::advance(reader, rollout, step));
        advance
    }

    fn give_back(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        loans::give_back(reader, rollout)
    }

    fn clear(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        let loans = loans::call_in(reader, rollout);
        if loans.is_empty() { workload::clear(rollout) } else { loans }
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

fn snapshot<'a>(
    reader: &Reader<'a>,
    rollout: &Rollout,
    units: &[&Unit],
) -> Result<DrainSnapshot<'a>, Unknown<'a>> {
    let rules = drain_rules::DrainRules::read(reader, rollout, units);
    DrainSnapshot::read(reader, &rollout.side, Drainer::ClusterApi, move |pod| rules.action(pod))
}
