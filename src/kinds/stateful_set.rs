//! StatefulSet: the unit is a pod. The gate is `partition`, or the owner's own `OnDelete`.

use serde_json::Value;

use super::{
    Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
    shared::{
        by_eviction,
        by_partition::{self, Partition},
        workload::{self, UnchangedUnits},
    },
};
use crate::{
    model::{DynamicObject, Name, Pod, Reader, Resource, WatchKey},
    rollout::{
        Code, Finding, Gate, Health, Order, Profile, Record, RevisionState, Rollout, Settings, Summary,
        Target, Unit,
    },
    safety::{Removal, group_labels},
    write::{Permission, Write},
};

const RESOURCE: Resource = Resource::STATEFUL_SETS;
const STRATEGY: &str = "/spec/updateStrategy/type";
const MAX_UNAVAILABLE: &str = "/spec/updateStrategy/rollingUpdate/maxUnavailable";

static PROFILE: Profile = Profile {
    name: "StatefulSet",
    aliases: &["sts", "statefulset", "statefulsets"],
    ..workload::DEFAULT_PROFILE
};

static LAYOUT: Layout = Layout {
    gate_field: "/spec/updateStrategy/rollingUpdate/partition",
    gate_advice: "Leave partition out of the manifest, or set updateStrategy.type to OnDelete there",
    gate_default: "0",
    limits: &[STRATEGY],
    borrows: &["/spec/updateStrategy"],
    ..Layout::POD_TEMPLATE
};
static PARTITION: Partition = Partition(LAYOUT.gate_field);

pub struct StatefulSet;

impl Kind for StatefulSet {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn gated_resources(&self) -> Vec<(Resource, &'static Layout)> {
        vec![(Resource::STATEFUL_SETS, &LAYOUT)]
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        &LAYOUT
    }

    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        workload::summaries(reader, WatchKey::within(RESOURCE, namespace), &LAYOUT, |object| {
            let counts = [
                object.replicas(),
                object.status_count("updatedReplicas"),
                object.status_count("readyReplicas"),
            ];
            let gate = if is_on_delete(object) {
                Gate::Closed
            } else {
                PARTITION.gate_of(object, Record::on(object).ok().flatten().as_ref())
            };
            (!object.meta.labels.has(group_labels::SET))
                .then(|| Summary::from_status(&PROFILE, object, (gate, Order::HighestFirst), counts))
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
        let nodes = workload::nodes(reader, &mut rollout);
        let stored = reader.list::<DynamicObject>(workload::selected_by(&object, Resource::REVISIONS));
        let pods = reader.list::<Pod>(workload::selected_by(&object, Resource::PODS))?;
        let wanted = object.text("/status/updateRevision").unwrap_or_default();
        rollout.revisions =
            workload::revisions(&stored.unwrap_or_default(), &object, &LAYOUT, |one| one.meta.name().clone());
        workload::set_target(&mut rollout, wanted);
        let mut unchanged = UnchangedUnits::since(earlier, &mut rollout, &nodes);

        let (first, refused) =
            (object.count("/spec/ordinals/start").unwrap_or(0), workload::creation_failure(reader, &rollout));
        let unit = |index: usize| {
            let name = Name::from(format!("{}-{}", target.key.name, first.saturating_add(index)));
            let Some(pod) = pods.get(&target.key.namespace, &name) else {
                return Unit::missing(name, refused.as_deref());
            };
            if let Some(unit) = unchanged.take(&name, &[pod]) {
                return unit;
            }
            let mut unit = workload::pod_unit(reader, pod, &nodes, rollout.ready_within());
            unit.revision = pod.meta.labels.get("controller-revision-hash").unwrap_or_default().into();
            unit.generation = if unit.revision == wanted { RevisionState::New } else { RevisionState::Old };
            unit.moving = pod.meta.is_deleting() || unit.is_new() && unit.health == Health::Starting;
            pod.node.iter().for_each(|node| workload::mark_if_node_gone(&mut unit, node, &nodes));
            unit
        };
        rollout.units = (0..object.replicas().min(Unit::MAX_PLACEHOLDERS)).map(unit).collect();
        rollout.total = object.replicas();
        if let Some(set) = object.meta.labels.get(group_labels::SET) {
            let message = format!("this is part of a LeaderWorkerSet, which overwrites it; use lws/{set}");
            rollout.findings.push(Finding::block(Code::OperatorOwned, message));
        }
        if !is_on_delete(&object) {
            let gate = PARTITION.gate_of(&object, rollout.record.as_ref());
            PARTITION.read_into(&mut rollout, gate, Some(&object));
            // Until then a pod below the owner's partition would be recreated old.
            rollout.settled = object.text("/status/currentRevision") == Some(wanted);
        }
        let removal = (rollout.gate != Gate::Open).then_some(removal(&rollout));
        Ok(workload::finish(reader, rollout, removal))
    }

    fn gate(&self, rollout: &Rollout, position: GatePosition) -> Settings {
        match rollout.order {
            Order::Any => Settings::default(),
            _ => Settings::default().with(LAYOUT.gate_field, PARTITION.wanted(rollout, position)),
        }
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        let mut findings = workload::review_budgets(reader, rollout, review, removal(rollout));
        findings.extend(PARTITION.review(rollout));
        if rollout.order == Order::HighestFirst
            && review.width.min(review.units.len()) > 1
            && !review.dry_run.or(rollout.object().map(AsRef::as_ref)).is_some_and(can_widen)
        {
            let message = "without the feature gate MaxUnavailableStatefulSet, the controller replaces each batch one pod at a time";
            findings.push(Finding::note(Code::WidthUnsupported, message));
        }
        if let Some(cause) = review.units.first().and_then(|unit| blocked_by_lower_ordinal(rollout, unit)) {
            findings.push(Finding::note(Code::Unhealthy, cause));
        }
        findings
    }

    /// A pod that is evicted would stay away until the one before it was back.
    fn max_width(&self, rollout: &Rollout, _: Verb, _: &Value) -> Option<usize> {
        (rollout.order == Order::Any && is_ordered(rollout)).then_some(1)
    }

    fn impact(&self, _: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
        if is_on_delete(&patched.object) { Impact::None } else { PARTITION.impact(rollout, patched) }
    }

    fn method(&self, rollout: &Rollout) -> &'static str {
        if rollout.order == Order::Any { by_eviction::METHOD } else { by_partition::METHOD }
    }

    fn permissions(&self, rollout: &Rollout, verb: Verb) -> Vec<Permission> {
        match rollout.order {
            Order::Any => by_eviction::permissions(rollout, verb),
            _ if verb == Verb::Replace => by_eviction::permissions(rollout, verb),
            _ => vec![Permission::to("delete", Resource::PODS, &rollout.target.key.namespace)],
        }
    }

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        if rollout.order == Order::Any || step.is_retry() {
            return evict_in_order(reader, rollout, step);
        }
        let stranded = stranded(reader, rollout, step);
        if !stranded.is_empty() {
            return Advance { writes: stranded, ..Advance::default() };
        }
        let next = step.candidates.first().filter(|_| step.room > 0 && step.in_flight == 0);
        if let Some(cause) = next.and_then(|unit| blocked_by_lower_ordinal(rollout, unit)) {
            return Advance::stall(cause);
        }
        let can_widen = rollout.object().is_some_and(|object| can_widen(object));
        PARTITION.advance(reader, rollout, step, |partition, size| {
            let settings = Settings::default().with(LAYOUT.gate_field, partition);
            if size > 1 || can_widen { settings.with(MAX_UNAVAILABLE, size) } else { settings }
        })
    }

    fn disruption<'a>(&self, _: &Reader<'a>, rollout: &Rollout, _: &[&Unit]) -> Disruption<'a> {
        Disruption::Pods(removal(rollout))
    }
}

fn is_on_delete(object: &DynamicObject) -> bool {
    object.text(STRATEGY) == Some("OnDelete")
}

/// The server keeps `maxUnavailable` only with the feature gate MaxUnavailableStatefulSet.
fn can_widen(object: &DynamicObject) -> bool {
    !object.at(MAX_UNAVAILABLE).is_null()
}

fn is_ordered(rollout: &Rollout) -> bool {
    rollout.at("/spec/podManagementPolicy") != "Parallel"
}

/// Under OrderedReady a pod is made only while all below it are ready. One that serves must not go before then.
fn blocked_by_lower_ordinal(rollout: &Rollout, unit: &Unit) -> Option<String> {
    let mut below = rollout.units.iter().take_while(|other| other.name != unit.name);
    let unready = below.find(|other| !other.is_ready()).filter(|_| unit.is_ready() && is_ordered(rollout))?;
    Some(format!(
        "{} waits for {}, since under OrderedReady it would not be made again until that is ready ({})",
        unit.name,
        unready.name,
        unready.state()
    ))
}

fn evict_in_order(reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
    let is_free = |unit: &&Unit| blocked_by_lower_ordinal(rollout, unit).is_none();
    let candidates: Vec<_> = if step.in_order {
        step.candidates.iter().copied().take_while(is_free).collect()
    } else {
        step.candidates.iter().copied().filter(is_free).collect()
    };
    match step.candidates.first().and_then(|unit| blocked_by_lower_ordinal(rollout, unit)) {
        Some(cause) if candidates.is_empty() && step.in_flight == 0 && step.room > 0 => Advance::stall(cause),
        _ => by_eviction::advance(
            reader,
            rollout,
            &Step { candidates, starting: step.starting.clone(), ..*step },
        ),
    }
}

fn removal(rollout: &Rollout) -> Removal {
    if rollout.order == Order::Any { Removal::Eviction } else { Removal::Controller }
}

/// Under OrderedReady one broken pod stops all the others, wherever it is.
fn stranded(reader: &Reader, rollout: &Rollout, step: &Step) -> Vec<Write> {
    let released = PARTITION.stranded(rollout, reader.now).into_iter();
    // Below the partition a pod comes back on the current revision, so that must be the target.
    let below = step.candidates.iter().filter(|_| rollout.settled);
    let retried = below.filter(|unit| step.discards_broken && unit.health <= Health::Unready);
    let retried = retried.filter_map(|unit| Some(Write::delete_pod(unit.pods.first()?).starting([*unit])));
    released.chain(retried.take(step.room)).collect()
}
