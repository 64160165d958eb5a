//! Which nodes should have a pod, and which revision each one runs, by the controller's own rules.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{
    LAYOUT,
    earlier::{Budgets, CachedUnits},
};
use crate::{
    kinds::{Unavailable, shared::workload},
    model::{
        Budget, DynamicObject, Effect, Name, Node, Placement, Pod, Reader, Resource, Taint, Toleration,
        WatchKey, text,
    },
    rollout::{Code, Finding, Health, ListVersions, PodHealth, RevisionState, Rollout, Unit},
};

const HASH: &str = "controller-revision-hash";

/// A template's placement, with the tolerations that the controller adds to every pod.
pub fn placement(spec: &Value) -> Placement {
    let executing = ["not-ready", "unreachable"].map(|key| (key, Effect::NoExecute));
    let scheduling = ["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].into_iter();
    let scheduling = scheduling.chain((spec["hostNetwork"] == true).then_some("network-unavailable"));
    let added = executing.into_iter().chain(scheduling.map(|key| (key, Effect::NoSchedule)));
    let mut placement = Placement::from_spec(spec);
    placement.tolerations.extend(added.map(|(key, effect)| Toleration {
        key: format!("node.kubernetes.io/{key}").into(),
        value: None,
        effect: Some(effect),
    }));
    placement
}

pub fn wants(placement: &Placement, spec: &Value, node: &Node) -> bool {
    placement.selects(node)
        && placement.untolerated_taint(node).is_none()
        && spec["nodeName"].as_str().is_none_or(|name| name == node.meta.name())
}

/// A dead node is tainted, and the controller stops counting it. It must not drop out of sight for that:
/// the new pod may be what killed it.
fn outage_taint(placement: &Placement, spec: &Value, node: &Node) -> Option<String> {
    let is_outage = |taint: &Taint| {
        matches!(
            taint.key.strip_prefix("node.kubernetes.io/"),
            Some("not-ready" | "unreachable" | "network-unavailable")
        )
    };
    let taint = node.taints.iter().find(|taint| is_outage(taint))?;
    let recovered = Node {
        taints: node.taints.iter().filter(|taint| !is_outage(taint)).cloned().collect(),
        ..node.clone()
    };
    let tainted = || format!("node {} is tainted {}", node.meta.name(), taint.key);
    wants(placement, spec, &recovered).then(|| node.outage().unwrap_or_else(tainted))
}

/// Returns what `earlier` says of the budgets, if that still holds.
pub fn read(
    reader: &Reader,
    rollout: &mut Rollout,
    object: &DynamicObject,
    earlier: Option<Rollout>,
) -> Result<Option<Budgets>, Unavailable> {
    let nodes = workload::nodes(reader, rollout);
    let (pods, stored) = (
        reader.list::<Pod>(workload::selected_by(object, Resource::PODS)),
        reader.list::<DynamicObject>(workload::selected_by(object, Resource::REVISIONS)),
    );
    let budgets = reader.list::<Budget>(WatchKey::within(Resource::BUDGETS, object.meta.namespace()));
    let (pods, stored) = (pods?, stored?);
    // Without the nodes, the units are made from the pods below.
    let (are_nodes_known, nodes) = (nodes.is_ok(), nodes.unwrap_or_default());
    rollout.basis = ListVersions {
        nodes: nodes.stamp(),
        pods: pods.stamp(),
        budgets: budgets.unwrap_or_default().stamp(),
    };
    rollout.revisions = workload::revisions(&stored, object, &LAYOUT, |one| {
        one.meta.labels.get(HASH).unwrap_or_default().into()
    });
    let target = Target::find(rollout, object);

    let is_ours = |pod: &&Arc<Pod>| pod.meta.is_controlled_by(&object.meta);
    let ours_on = |node: &str| pods.hosted_by(node).iter().filter(is_ours).collect::<Vec<_>>();
    let unit = |name: &Name, node: Option<&Arc<Node>>, pods: Vec<&Arc<Pod>>| {
        let mut unit = Unit::named(name.clone());
        unit.place(name, node);
        target.fill(&mut unit, pods, reader, rollout);
        workload::mark_if_node_down(&mut unit, node);
        unit
    };

    let spec = object.at("/spec/template/spec");
    let (placement, mut misscheduled) = (placement(spec), Vec::new());
    let mut unit_on = |node: &Arc<Node>| {
        let (name, pods) = (node.meta.name(), ours_on(node.meta.name()));
        if node.is_leaving() && !node.ready {
            None
        } else if wants(&placement, spec, node) {
            Some(unit(name, Some(node), pods))
        } else if let Some(outage) = outage_taint(&placement, spec, node).filter(|_| !pods.is_empty()) {
            let mut unit = unit(name, Some(node), pods);
            unit.mark_down(outage);
            Some(unit)
        } else {
            if pods.iter().any(|pod| !pod.meta.is_deleting()) && !node.is_leaving() {
                misscheduled.push(name.clone());
            }
            None
        }
    };
    let (mut units, earlier_budgets) =
        match earlier.and_then(|it| CachedUnits::usable(it, rollout, &nodes, &pods)) {
            Some(earlier) => earlier.renew(|name| unit_on(nodes.get("", name)?)),
            None => (nodes.iter().filter_map(unit_on).collect(), None),
        };
    if !are_nodes_known {
        let hosts: BTreeSet<_> = pods.iter().filter(is_ours).filter_map(|pod| pod.host()).collect();
        units.extend(hosts.into_iter().map(|name| unit(name, None, ours_on(name))));
        let missing = object.status_count("desiredNumberScheduled").saturating_sub(units.len());
        units.extend((1..=missing).take(Unit::MAX_PLACEHOLDERS).map(Unit::placeholder));
    }
    if units.iter().any(|unit| unit.health == Health::Missing)
        && let Some(cause) = workload::creation_failure(reader, rollout)
    {
        let missing = units.iter_mut().filter(|unit| unit.health == Health::Missing);
        missing.for_each(|unit| unit.set_health(Health::Failing, &cause));
    }
    if !misscheduled.is_empty() {
        let message = format!(
            "{} has a pod that would not be made again (a taint or selector). It is not counted, and the \
             controller removes it for good once RollingUpdate is back",
            text::names(misscheduled)
        );
        rollout.findings.push(Finding::note(Code::Misscheduled, message));
    }
    rollout.total = units.len();
    rollout.units = units;
    Ok(earlier_budgets)
}

/// What marks a pod as new.
struct Target<'a> {
    /// Each stored revision that equals the template, the highest first. The controller merges copies.
    hashes: Vec<Name>,
    template_generation: Option<&'a str>,
}

impl<'a> Target<'a> {
    fn find(rollout: &mut Rollout, object: &'a DynamicObject) -> Self {
        rollout.revisions.sort_by_key(|revision| std::cmp::Reverse(revision.number));
        let equal = rollout.revisions.iter().filter(|revision| revision.fingerprint == rollout.fingerprint);
        let hashes: Vec<_> = equal.map(|revision| revision.id.clone()).collect();
        match hashes.first() {
            Some(hash) => workload::set_target(rollout, hash),
            None => rollout.observed = false,
        }
        Self {
            hashes,
            template_generation: object.meta.annotations.get("deprecated.daemonset.template.generation"),
        }
    }

    fn is_on(&self, pod: &Pod) -> bool {
        let labels = &pod.meta.labels;
        labels.get(HASH).is_some_and(|hash| self.hashes.iter().any(|target| target == hash))
            || self
                .template_generation
                .is_some_and(|ours| labels.get("pod-template-generation") == Some(ours))
    }

    /// A surge puts a new pod beside the old one. The new one then speaks for the unit.
    fn fill(&self, unit: &mut Unit, mut pods: Vec<&Arc<Pod>>, reader: &Reader, rollout: &Rollout) {
        pods.sort_by_key(|pod| (pod.meta.is_deleting() || pod.is_finished(), !self.is_on(pod)));
        let Some((pod, others)) = pods.split_first() else {
            unit.moving = true;
            return unit.set_health(Health::Missing, "waiting for its pod");
        };
        let is_new = self.is_on(pod);
        unit.pods.extend(others.iter().copied().cloned());
        unit.fill(pod, PodHealth::read(reader, &rollout.side, pod, rollout.ready_within()));
        unit.revision = match self.hashes.first().filter(|_| is_new) {
            Some(hash) => hash.clone(),
            None => pod.meta.labels.get(HASH).unwrap_or_default().into(),
        };
        let has_old_pod = others.iter().any(|other| !self.is_on(other) && !other.meta.is_deleting());
        unit.generation = match (is_new, has_old_pod) {
            (true, true) => RevisionState::Mixed,
            (true, false) => RevisionState::New,
            (false, _) => RevisionState::Old,
        };
        unit.moving = pod.meta.is_deleting()
            || unit.generation == RevisionState::Mixed
            || is_new && unit.health == Health::Starting;
    }
}
