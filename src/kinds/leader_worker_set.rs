//! LeaderWorkerSet: the unit is a group, and the gate is `partition` with surge turned off.
//! Its StatefulSets are never written, since its controller overwrites them.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    Advance, Disruption, GatePosition, Impact, Kind, Layout, Patched, Review, Step, Unavailable, Verb,
    shared::{
        by_eviction,
        by_partition::{self, Partition},
        workload::{self, UnchangedUnits},
    },
};
use crate::{
    model::{DynamicObject, IntOrPercent, Listing, Name, Node, Pod, Reader, Resource, WatchKey, text},
    rollout::{
        Ability, Code, Finding, Gate, Health, Order, PodHealth, Profile, Record, RevisionState, Rollout,
        Settings, Summary, Target, Unit,
    },
    safety::{
        Removal,
        group_labels::{GROUP, REVISION, SET, WORKER},
    },
    write::Permission,
};

const RESOURCE: Resource = Resource::LEADER_WORKER_SETS;
const CONFIGURATION: &str = "/spec/rolloutStrategy/rollingUpdateConfiguration";
const MAX_UNAVAILABLE: &str = "/spec/rolloutStrategy/rollingUpdateConfiguration/maxUnavailable";
const MAX_SURGE: &str = "/spec/rolloutStrategy/rollingUpdateConfiguration/maxSurge";

static PROFILE: Profile = Profile {
    name: "LeaderWorkerSet",
    aliases: &["lws", "leaderworkerset", "leaderworkersets"],
    noun: "group",
    columns: &["PODS"],
    ready_within: SignedDuration::from_mins(30),
    abilities: &[
        Ability::Image,
        Ability::PatchFile,
        Ability::Restart,
        Ability::ToRevision,
        Ability::RecreatesOnFailure,
    ],
    ..workload::DEFAULT_PROFILE
};

static LAYOUT: Layout = Layout {
    fields: &["leaderWorkerTemplate", "networkConfig"],
    pods: &["/spec/leaderWorkerTemplate/leaderTemplate", "/spec/leaderWorkerTemplate/workerTemplate"],
    implied: Some(("networkConfig", r#"{"subdomainPolicy": "Shared"}"#)),
    gate_field: "/spec/rolloutStrategy/rollingUpdateConfiguration/partition",
    gate_advice: "Leave partition out of the manifest",
    gate_default: "0",
    limits: &[MAX_SURGE],
    borrows: &["/spec/rolloutStrategy"],
    ..Layout::BARE
};
static PARTITION: Partition = Partition(LAYOUT.gate_field);

pub struct LeaderWorkerSet;

impl Kind for LeaderWorkerSet {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn gated_resources(&self) -> Vec<(Resource, &'static Layout)> {
        vec![(Resource::LEADER_WORKER_SETS, &LAYOUT)]
    }

    fn layout(&self, _: &Rollout) -> &'static Layout {
        &LAYOUT
    }

    fn list(&self, reader: &Reader, namespace: &str) -> Vec<Summary> {
        workload::summaries(reader, WatchKey::within(RESOURCE, namespace), &LAYOUT, |object| {
            // The status counts surge groups too.
            let count = |field| object.status_count(field).min(object.replicas());
            Some(Summary::from_status(
                &PROFILE,
                object,
                (gate_of(object, Record::on(object).ok().flatten().as_ref()), Order::HighestFirst),
                [object.replicas(), count("updatedReplicas"), count("readyReplicas")],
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
        let nodes = workload::nodes(reader, &mut rollout);
        let stored = reader.list::<DynamicObject>(parts(target, Resource::REVISIONS));
        let pods = reader.list::<Pod>(parts(target, Resource::PODS));
        let leaders = leaders(reader, target)?;
        let pods = pods?;
        rollout.revisions = workload::revisions(&stored.unwrap_or_default(), &object, &LAYOUT, |one| {
            one.meta.labels.get(REVISION).unwrap_or_default().into()
        });
        let named = leaders.map(|set| set.meta.labels.get(REVISION).unwrap_or_default());
        let wanted = named.filter(|id| !is_superseded(&rollout, &object, id));
        // Before v0.9 the status has no observedGeneration.
        rollout.observed =
            wanted.is_some() && (object.is_observed() || object.at("/status/observedGeneration").is_null());
        let wanted = wanted.unwrap_or_default();
        workload::set_target(&mut rollout, wanted);
        let mut unchanged = UnchangedUnits::since(earlier, &mut rollout, &nodes);

        let mut groups: BTreeMap<usize, Vec<&Arc<Pod>>> = BTreeMap::new();
        for pod in pods.iter().filter(|pod| pod.meta.labels.get(SET) == Some(&target.key.name)) {
            let index = pod.meta.labels.get(GROUP).and_then(|index| index.parse().ok());
            index.into_iter().for_each(|index| groups.entry(index).or_default().push(pod));
        }
        rollout.total = object.replicas();
        let surged = text::names(
            groups.split_off(&rollout.total).keys().map(|index| format!("{}-{index}", target.key.name)),
        );
        if !surged.is_empty() {
            let message = format!("{surged}: surge groups beyond the replica count, which are not counted");
            rollout.findings.push(Finding::note(Code::Unapproved, message));
        }
        let group = |index: usize| {
            let (name, pods) =
                (format!("{}-{index}", target.key.name), groups.remove(&index).unwrap_or_default());
            unchanged
                .take(&name, &pods)
                .unwrap_or_else(|| group(name.into(), pods, wanted, &nodes, reader, &rollout))
        };
        rollout.units = (0..rollout.total.min(Unit::MAX_PLACEHOLDERS)).map(group).collect();
        let gate = gate_of(&object, rollout.record.as_ref());
        PARTITION.read_into(&mut rollout, gate, leaders.map(AsRef::as_ref));
        let removal = (rollout.gate != Gate::Open).then_some(Removal::Controller);
        Ok(workload::finish(reader, rollout, removal))
    }

    /// Surge groups pass the partition, and the two may not both be 0.
    fn gate(&self, rollout: &Rollout, position: GatePosition) -> Settings {
        let unavailable = match IntOrPercent::from_json(rollout.at(MAX_UNAVAILABLE)) {
            Some(IntOrPercent::Percent(percent)) => rollout.total.saturating_mul(percent) / 100,
            Some(IntOrPercent::Count(count)) => count,
            None => 1,
        };
        step_to(PARTITION.wanted(rollout, position), unavailable.max(1))
    }

    fn review(&self, reader: &Reader, rollout: &Rollout, review: &Review) -> Vec<Finding> {
        let mut findings = workload::review_budgets(reader, rollout, review, Removal::Controller);
        findings.extend(PARTITION.review(rollout));
        let budgets = || rollout.budgets.iter().flatten().filter(|budget| budget.allowed().is_some());
        let too_large = review.units.iter().find_map(|unit| {
            let size = |budget: &crate::model::Budget| {
                unit.pods.iter().filter(|pod| pod.is_serving() && budget.covers(pod)).count()
            };
            budgets()
                .find(|budget| (1..size(budget)).contains(&budget.most_allowed()))
                .map(|budget| (unit, budget))
        });
        // While a group is being made again, a budget counts fewer pods and looks tighter than it is.
        let is_whole = rollout.units.iter().all(|unit| !unit.moving && unit.health != Health::Starting);
        if let Some((unit, budget)) = too_large.filter(|_| is_whole) {
            let message = format!(
                "PDB {} never allows as many pods as group {} has; loosen it",
                budget.meta.key, unit.name
            );
            findings.push(Finding::block(Code::BudgetNever, message));
        }
        if rollout.at(CONFIGURATION).is_object() && rollout.at(LAYOUT.gate_field).is_null() {
            let message =
                "this cluster's LeaderWorkerSet CRD has no partition, so there is no gate; it came in v0.7";
            findings.push(Finding::block(Code::Unsupported, message));
        }
        let leaders = leaders(reader, &rollout.target).ok().flatten();
        let narrow =
            leaders.is_some_and(|set| set.at("/spec/updateStrategy/rollingUpdate/maxUnavailable").is_null());
        if narrow && review.width.min(review.units.len()) > 1 {
            let message = "the cluster lacks the feature gate MaxUnavailableStatefulSet, so each batch goes one group at a time";
            findings.push(Finding::note(Code::WidthUnsupported, message));
        }
        findings
    }

    fn impact(&self, _: &Reader, rollout: &Rollout, patched: &Patched) -> Impact {
        PARTITION.impact(rollout, patched)
    }

    fn disruption<'a>(&self, _: &Reader<'a>, _: &Rollout, _: &[&Unit]) -> Disruption<'a> {
        Disruption::Pods(Removal::Controller)
    }

    fn method(&self, _: &Rollout) -> &'static str {
        by_partition::METHOD
    }

    fn permissions(&self, rollout: &Rollout, verb: Verb) -> Vec<Permission> {
        if verb == Verb::Replace {
            return by_eviction::permissions(rollout, verb);
        }
        let has_broken = rollout.units.iter().any(|unit| !unit.is_ready());
        Vec::from_iter(
            has_broken.then(|| Permission::to("delete", Resource::PODS, &rollout.target.key.namespace)),
        )
    }

    fn advance(&self, reader: &Reader, rollout: &Rollout, step: &Step) -> Advance {
        if step.is_retry() {
            return by_eviction::advance(reader, rollout, step);
        }
        let stranded = PARTITION.stranded(rollout, reader.now);
        if !stranded.is_empty() {
            return Advance { writes: stranded, ..Advance::default() };
        }
        PARTITION.advance(reader, rollout, step, step_to)
    }
}

/// Surge groups pass the partition, so a surge that someone has put back opens the gate.
fn gate_of(object: &DynamicObject, record: Option<&Record>) -> Gate {
    let surges = IntOrPercent::from_json(object.at(MAX_SURGE)).is_some_and(|surge| surge.of(1) > 0);
    if surges && record.and_then(|record| record.gate_count(MAX_SURGE)).is_some() {
        return Gate::Open;
    }
    PARTITION.gate_of(object, record)
}

fn step_to(partition: usize, size: usize) -> Settings {
    Settings::default().with(LAYOUT.gate_field, partition).with(MAX_UNAVAILABLE, size).with(MAX_SURGE, 0)
}

fn parts(target: &Target, resource: Resource) -> WatchKey {
    WatchKey::within(resource, &target.key.namespace).labelled(format!("{SET}={}", target.key.name))
}

/// The leaders' StatefulSet, whose label names the target revision.
fn leaders<'a>(reader: &Reader<'a>, target: &Target) -> Result<Option<&'a Arc<DynamicObject>>, Unavailable> {
    let sets = reader.list(parts(target, Resource::STATEFUL_SETS))?;
    Ok(sets.get(&target.key.namespace, &target.key.name))
}

/// Whether that revision holds another template than the spec. The leaders' StatefulSet, or its watch, may lag.
fn is_superseded(rollout: &Rollout, object: &DynamicObject, id: &str) -> bool {
    let Some(stored) = rollout.revisions.iter().find(|revision| revision.id == id) else { return false };
    stored.fingerprint != rollout.fingerprint
        && without_defaults(&stored.template) != without_defaults(&LAYOUT.template(&object.body))
}

/// The controller stores a template as Go encodes it, which adds some empty values and drops others.
fn without_defaults(value: &Value) -> Option<Value> {
    let kept = match value {
        Value::Object(fields) => {
            let is_default = |(key, inner): &(&String, &Value)| {
                *key == "restartPolicy" && *inner == "RecreateGroupOnPodRestart"
            };
            let set = fields.iter().filter(|field| !is_default(field));
            set.filter_map(|(key, inner)| Some((key.as_str(), without_defaults(inner)?))).collect()
        }
        Value::Array(items) => items.iter().map(without_defaults).collect(),
        scalar => scalar.clone(),
    };
    let is_empty = [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(&kept);
    (!is_empty).then_some(kept)
}

fn group(
    name: Name,
    mut pods: Vec<&Arc<Pod>>,
    wanted: &str,
    nodes: &Listing<Node>,
    reader: &Reader,
    rollout: &Rollout,
) -> Unit {
    pods.sort_by_key(|pod| pod.meta.labels.get(WORKER).and_then(|index| index.parse::<usize>().ok()));
    let Some(first) = pods.first() else { return Unit::missing(name, None) };
    let revision_of = |pod: &Pod| Name::from(pod.meta.labels.get(REVISION).unwrap_or_default());
    let leader = Some(first).filter(|pod| *pod.meta.name() == name).map(|pod| pod.meta.uid.clone());
    let mut unit = Unit { id: leader.unwrap_or_default(), revision: revision_of(first), ..Unit::named(name) };
    unit.created = Some(first.meta.created);
    unit.generation = match pods.iter().filter(|pod| revision_of(pod) == wanted).count() {
        0 => RevisionState::Old,
        new if new == pods.len() => RevisionState::New,
        _ => RevisionState::Mixed,
    };

    // A new leader's workers come only once the last leader's have gone, and those are not its fault.
    let health = |pod: &&Arc<Pod>| {
        let judged = PodHealth::read(reader, &rollout.side, pod, rollout.ready_within());
        let is_orphan = *first.meta.name() != unit.name || first.meta.is_deleting();
        let is_older = pod.meta.is_deleting() || pod.meta.created < first.meta.created;
        let is_left_over = unit.revision == wanted && (revision_of(pod) != wanted || is_orphan || is_older);
        if is_left_over && judged.health <= Health::Unready {
            PodHealth { health: Health::Terminating, ..judged }
        } else {
            judged
        }
    };
    let worst = pods
        .iter()
        .map(health)
        .filter(|one| one.health != Health::Ready)
        .min_by_key(|one| (one.health, Reverse(one.wait)));
    pods.iter().for_each(|pod| unit.note_ready(pod));
    unit.grace_ends = pods.iter().filter_map(|pod| pod.meta.grace_ends()).max();
    unit.health = Health::Ready;
    // A change may alter the size, so each group is held to its own revision's.
    let own = rollout
        .revision_of(&unit)
        .and_then(|revision| revision.template["leaderWorkerTemplate"]["size"].as_u64());
    let current = rollout.at("/spec/leaderWorkerTemplate/size").as_u64();
    let size = usize::try_from(own.or(current).unwrap_or(1)).unwrap_or(usize::MAX);
    if let Some(worst) = worst {
        unit.wait = worst.wait;
        unit.set_health(worst.health, worst.reason.unwrap_or_default());
    } else if pods.len() < size {
        unit.set_health(Health::Starting, format!("{} of its {size} pods exist", pods.len()));
    }
    unit.moving = unit.health == Health::Terminating || unit.is_new() && unit.health == Health::Starting;
    unit.cells = vec![format!("{}/{size}", pods.iter().filter(|pod| pod.is_serving()).count()).into()];
    for pod in pods {
        unit.restarts = unit.restarts.saturating_add(pod.restarts());
        unit.pods.push(pod.clone());
        if let Some(host) = pod.host().filter(|host| !unit.nodes.contains(host)) {
            unit.place(host, workload::find_node(nodes, host));
            workload::mark_if_node_gone(&mut unit, host, nodes);
        }
    }
    unit
}

#[cfg(test)]
mod tests {
    use super::*;

    fn template(container: Value) -> Value {
        json!({"size": 2, "workerTemplate": {"spec": {"containers": [container]}}})
    }

    #[test]
    fn a_template_equals_its_encoding_by_go_and_differs_from_any_other() {
        let mut written = template(json!({"image": "llm:v1", "tty": false, "args": []}));
        written["restartPolicy"] = json!("RecreateGroupOnPodRestart");
        let mut stored = template(json!({"image": "llm:v1", "resources": {}}));
        stored["workerTemplate"]["metadata"] = json!({"creationTimestamp": null});
        assert_eq!(without_defaults(&written), without_defaults(&stored));

        for other in [
            template(json!({"image": "llm:v2"})),
            template(json!({"image": "llm:v1", "tty": true})),
            template(json!({"image": "llm:v1", "args": [""]})),
        ] {
            assert_ne!(without_defaults(&other), without_defaults(&stored), "{other}");
        }
        written["restartPolicy"] = json!("None");
        assert_ne!(without_defaults(&written), without_defaults(&stored));
    }
}
