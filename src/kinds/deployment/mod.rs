//! Deployment: the unit is a pod. With a huge `minReadySeconds` no new pod ever counts as available, so
//! the controller comes to rest where `maxSurge` and `maxUnavailable` put it. That is the gate.

mod counts;
mod review;
mod scale_down;
mod surge;
mod traffic_safe;
mod units;

use serde_json::Value;

use self::counts::{Counts, NEVER_AVAILABLE, strategy};
use super::{
    Advance, Change, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable,
    Verb,
    shared::{by_eviction, workload},
};
use crate::{
    model::{DynamicObject, Reader, Resource, WatchKey},
    rollout::{
        ANNOTATION, Ability, Code, Finding, Gate, Order, Phase, Profile, Record, Rollout, Settings, Stage,
        Successor, Summary, Target, Unit, Words,
    },
    safety::Removal,
    write::{Permission, Write},
};

const RESOURCE: Resource = Resource::DEPLOYMENTS;
const PAUSED: &str = "/spec/paused";
const MIN_READY: &str = "/spec/minReadySeconds";
const DEADLINE: &str = "/spec/progressDeadlineSeconds";

static PROFILE: Profile = Profile {
    name: "Deployment",
    aliases: &["deploy", "deployment", "deployments"],
    successor: Successor::NewName,
    abilities: &[
        Ability::Image,
        Ability::PatchFile,
        Ability::Restart,
        Ability::ToRevision,
        Ability::TrafficSafe,
    ],
    words: Words {
        note: |target| {
            format!("Gated by rollgate, so `kubectl rollout undo` will hang. Use `rollgate abort {target}`.")
        },
        ..Words::WORKLOAD
    },
    ..workload::DEFAULT_PROFILE
};

static LAYOUT: Layout = Layout {
    gate_field: PAUSED,
    gate_advice: "Leave paused out of the manifest",
    gate_default: "null",
    limits: &[MIN_READY, counts::SURGE, counts::UNAVAILABLE],
    borrows: &["/spec/strategy", MIN_READY, DEADLINE, PAUSED],
    ..Layout::POD_TEMPLATE
};

pub struct Deployment;

impl Kind for Deployment {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn gated_resources(&self) -> Vec<(Resource, &'static Layout)> {
        vec![(Resource::DEPLOYMENTS, &LAYOUT)]
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        &LAYOUT
    }

    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        workload::summaries(reader, WatchKey::within(RESOURCE, namespace), &LAYOUT, |object| {
            let count = |field| object.status_count(field);
            let old = count("replicas").saturating_sub(count("updatedReplicas"));
            let counts = [object.replicas(), count("updatedReplicas"), count("readyReplicas")]
                .map(|n| n.min(object.replicas()));
            let gate = gate_of(object, Record::on(object).ok().flatten().as_ref());
            let mut summary = Summary::from_status(&PROFILE, object, (gate, Order::Counted), counts);
            if has_lost_record(object) {
                summary.phase = Phase::Blocked;
            }
            summary.verdict = summary.verdict.filter(|_| old == 0 && summary.phase != Phase::Blocked);
            Some(summary)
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
        rollout.gate = gate_of(&object, rollout.record.as_ref());
        rollout.order = Order::Counted;
        units::read(reader, &mut rollout, &object, earlier)?;
        if has_lost_record(&object) {
            let message = "rollgate's record is gone, as after `kubectl rollout undo`, and the gate is still closed; `release` gets it moving";
            rollout.findings.push(Finding::block(Code::RecordLost, message));
        } else if counts::is_pinned(&object) {
            let message = "`kubectl rollout undo` hangs behind this gate; use `abort`, or `release`";
            rollout.findings.push(Finding::note(Code::UndoHangs, message));
        }
        rollout.findings.extend(weak_gate(&rollout, &object));
        Ok(workload::finish(reader, rollout, None))
    }

    fn edit(
        &self,
        reader: &Reader,
        rollout: &Rollout,
        change: &Change,
        object: &mut Value,
    ) -> Result<(), String> {
        LAYOUT.edit(rollout, change, object, reader.now)?;
        if change.traffic_safe {
            traffic_safe::add_terms(object);
        }
        Ok(())
    }

    fn gate(&self, rollout: &Rollout, position: GatePosition) -> Settings {
        let counts = Counts::of(rollout);
        let is_pinned = rollout.object().is_some_and(|object| counts::is_pinned(object));
        let pinned = |surge, unavailable| {
            let settings = strategy(surge, unavailable).with(PAUSED, Value::Null);
            settings.with(MIN_READY, NEVER_AVAILABLE).with(DEADLINE, NEVER_AVAILABLE + 1)
        };
        match position {
            GatePosition::Change { canaries, in_place: true } => pinned(0, canaries.max(1)),
            GatePosition::Change { canaries, in_place: false } => pinned(canaries.max(1), 0),
            GatePosition::Return => surge::paused_and_never_available(),
            GatePosition::Hold | GatePosition::Rest { more: 0, .. } if is_pinned => counts.at_rest(),
            GatePosition::Arm
            | GatePosition::Hold
            | GatePosition::HandOff(_)
            | GatePosition::Rest { more: 0, .. } => Settings::default().with(PAUSED, true),
            // New pods that count as available would let old ones go, so `surge` pins it while it is paused.
            GatePosition::Rest { .. } if !is_pinned && counts.new > 0 => {
                Settings::default().with(PAUSED, true)
            }
            GatePosition::Rest { more, in_place: true } => pinned(0, counts.new + more),
            GatePosition::Rest { more, in_place: false } => pinned(counts.surplus() + more, 0),
            // The old pods must count as available again, or they could never replace the new.
            GatePosition::Abort { width } => {
                let original = |pointer: &str, settings: Settings| {
                    let saved = rollout.record.as_ref().and_then(|record| record.borrowed.get(pointer));
                    settings.with(pointer, saved.unwrap_or(rollout.at(pointer)).clone())
                };
                let width = if traffic_safe::is_on(rollout.at("/spec/template")) { 1 } else { width };
                // A budget may have tightened since the plan was made, and an abort is not refused for that.
                let unavailable = counts::max_unavailable(rollout).map_or(width, |most| most.min(width));
                let pace = if counts.in_place { strategy(0, unavailable) } else { strategy(width, 0) };
                original(MIN_READY, original(DEADLINE, pace.with(PAUSED, Value::Null)))
            }
        }
    }

    /// In place, an abort's width is the controller's `maxUnavailable`, and no one checks the budgets after it.
    fn max_width(&self, rollout: &Rollout, verb: Verb, template: &Value) -> Option<usize> {
        if traffic_safe::is_on(&template["template"]) {
            return Some(1);
        }
        counts::max_unavailable(rollout).filter(|_| verb == Verb::Abort && Counts::of(rollout).in_place)
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        let is_dropped = |kept: &DynamicObject| !traffic_safe::is_on(kept.at("/spec/template"));
        if review.traffic_safe && review.dry_run.is_some_and(is_dropped) {
            let message = "this server drops matchLabelKeys and mismatchLabelKeys from pod affinity, which \
                           --traffic-safe needs; they are on by default from Kubernetes 1.31";
            return vec![Finding::block(Code::Unsupported, message)];
        }
        review::review(reader, rollout, review)
    }

    fn impact(&self, reader: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
        scale_down::impact(reader, rollout, patched)
    }

    fn disruption<'a>(&self, _: &Reader<'a>, _: &Rollout, _: &[&Unit]) -> Disruption<'a> {
        Disruption::Pods(Removal::Controller)
    }

    fn method(&self, _: &Rollout) -> &'static str {
        "patch maxSurge to add new pods; once they are ready, patch maxUnavailable to release as many old ones"
    }

    fn permissions(&self, rollout: &Rollout, verb: Verb) -> Vec<Permission> {
        let namespace = &rollout.target.key.namespace;
        let removals = if verb == Verb::Replace {
            by_eviction::permissions(rollout, verb)
        } else {
            vec![Permission::to_evict(namespace)]
        };
        [Permission::to("patch", Resource::REPLICA_SETS, namespace)].into_iter().chain(removals).collect()
    }

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        let writes = self.give_back(reader, rollout);
        if !writes.is_empty() {
            return Advance { writes, ..Advance::default() };
        }
        match (rollout.stage(), rollout.units.iter().filter(|unit| !unit.is_committed()).count()) {
            (Some(Stage::Aborting), 0) => Advance::default(),
            (Some(Stage::Aborting), left) => {
                let stall = format!("the controller has {} to take back", rollout.count(left));
                let unready = rollout.units.iter().find(|unit| unit.is_new() && !unit.is_ready());
                Advance::stall(unready.map_or(stall.clone(), |unit| {
                    format!("{stall}, and waits for {}. Mend that, or `release`", unit.state())
                }))
            }
            _ if step.is_retry() => by_eviction::advance(reader, rollout, step),
            _ => surge::advance(reader, rollout, step),
        }
    }

    fn give_back(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        scale_down::restore_availability(reader, rollout)
    }

    /// The controller copies the annotation to its ReplicaSets, and `kubectl rollout undo` would copy it back.
    fn clear(&self, reader: &Reader, rollout: &Rollout) -> Vec<Write> {
        let Some(object) = rollout.object().filter(|_| rollout.record.is_none()) else {
            return workload::clear(rollout);
        };
        let sets = units::sets(reader, object).unwrap_or_default();
        let copies = sets.into_iter().filter(|set| set.meta.annotations.has(ANNOTATION));
        copies.map(|set| scale_down::let_go(rollout, set)).collect()
    }

    /// `kubectl rollout undo` drops the record and keeps the gate. Kubernetes' defaults get it moving.
    fn reset_gate(&self, rollout: &Rollout) -> Settings {
        if rollout.at(MIN_READY) == NEVER_AVAILABLE {
            return strategy("25%", "25%").with(MIN_READY, Value::Null).with(DEADLINE, 600);
        }
        workload::default_gate(rollout, &LAYOUT)
    }
}

fn gate_of(object: &DynamicObject, record: Option<&Record>) -> Gate {
    let holds =
        counts::is_pinned(object) && !record.is_some_and(|record| counts::is_loosened(object, record));
    if object.flag(PAUSED) || holds { Gate::Closed } else { Gate::Open }
}

fn has_lost_record(object: &DynamicObject) -> bool {
    object.at(MIN_READY) == NEVER_AVAILABLE && !object.meta.annotations.has(ANNOTATION)
}

/// Between a release and its surge `maxUnavailable` is above 0. Only a driver that died leaves it so.
fn weak_gate(rollout: &Rollout, object: &DynamicObject) -> Option<Finding> {
    let counts = Counts::of(rollout);
    let is_weak = rollout.gate == Gate::Closed && !object.flag(PAUSED) && counts.unavailable > 0;
    let way_out = if counts.in_place {
        "That is so for as long as pods are replaced in place; `approve` or `abort` ends it"
    } else {
        "rollgate stopped between two steps; `hold` closes it, and `approve` goes on"
    };
    let message = format!(
        "the gate is weak: with maxUnavailable at {}, scaling or a change of template would move pods with no \
         approval. {way_out}",
        counts.unavailable
    );
    (is_weak && rollout.record.is_some() && rollout.driver.is_none())
        .then(|| Finding::note(Code::GateWeak, message))
}
