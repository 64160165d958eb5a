//! `--traffic-safe`: each new pod lands beside an old one, and that old one is the one to go, because a
//! ReplicaSet scales down first on the node that has the most of its Deployment's pods. Three things come
//! before that rule: which old ReplicaSet is scaled down, readiness, and `pod-deletion-cost`.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use serde_json::{Value, json};

use crate::{
    kinds::{Advance, Step},
    model::{Name, text},
    rollout::{Code, RevisionState, Rollout, Settings, Unit},
    write::Write,
};

const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
/// Towards pods of other revisions, and away from those of this one.
const TERMS: [(&str, &str); 2] =
    [("podAffinity", "mismatchLabelKeys"), ("podAntiAffinity", "matchLabelKeys")];
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// On a large cluster the scheduler scores only a sample of the nodes, and the next try sees others.
const MOST_TRIES: usize = 10;

pub fn add_terms(object: &mut Value) {
    for (affinity, keys) in TERMS {
        let pointer = format!("/spec/template/spec/affinity/{affinity}/{PREFERRED}");
        let mut terms = object.pointer(&pointer).and_then(Value::as_array).cloned().unwrap_or_default();
        if !terms.iter().any(|term| is_term(term, keys)) {
            let selector = &object["spec"]["selector"];
            let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": selector, keys: ["pod-template-hash"]});
            terms.push(json!({"weight": 100, "podAffinityTerm": term}));
            Settings::default().with(&pointer, terms).apply_to(object);
        }
    }
}

fn is_term(term: &Value, keys: &str) -> bool {
    let term = &term["podAffinityTerm"];
    term["topologyKey"] == "kubernetes.io/hostname" && term[keys] == json!(["pod-template-hash"])
}

pub fn is_on(template: &Value) -> bool {
    TERMS.iter().all(|(affinity, keys)| {
        let mut terms = template["spec"]["affinity"][affinity][PREFERRED].as_array().into_iter().flatten();
        terms.any(|term| is_term(term, keys))
    })
}

/// Why the controller may take one of these pods before the one that has a new pod beside it, and the way out.
pub fn overruled(leaving: &[&Unit]) -> Option<String> {
    let serving: Vec<_> = leaving.iter().copied().filter(|unit| is_serving(unit)).collect();
    let sets: BTreeSet<_> = serving.iter().map(|unit| &unit.revision).collect();
    if sets.len() > 1 {
        return Some(format!(
            "the pods that must go belong to ReplicaSets {}, and the controller empties one of those at a time, so \
             a node may lose its last endpoint. Finish or `abort` the earlier rollout first",
            text::names(sets)
        ));
    }
    let usual = deletion_cost(serving.first()?);
    if serving.iter().all(|unit| deletion_cost(unit) == usual) {
        return None;
    }
    let priced = serving.iter().filter(|unit| deletion_cost(unit) != 0).map(|unit| &unit.name);
    Some(format!(
        "the controller removes pods by their deletion cost, wherever the new ones land, so a node may lose its \
         last endpoint. Remove the annotation {DELETION_COST} from {}",
        text::listed("pod", priced)
    ))
}

/// By the pod's own condition, which is all that the controller looks at.
fn is_serving(unit: &Unit) -> bool {
    unit.pods.iter().any(|pod| pod.ready)
}

fn deletion_cost(unit: &Unit) -> i32 {
    let cost = unit.pods.first().and_then(|pod| pod.meta.annotations.get(DELETION_COST));
    cost.and_then(|cost| cost.parse().ok()).unwrap_or(0)
}

/// The Deployment's pods on each node.
struct Neighbours<'a>(HashMap<&'a [Name], Vec<&'a Unit>>);

impl<'a> Neighbours<'a> {
    fn of(rollout: &'a Rollout) -> Self {
        let mut by_node = HashMap::<_, Vec<_>>::new();
        for unit in &rollout.units {
            by_node.entry(unit.nodes.as_slice()).or_default().push(unit);
        }
        Self(by_node)
    }

    fn beside(&self, unit: &'a Unit) -> impl Iterator<Item = &'a Unit> {
        let on_node = self.0.get(unit.nodes.as_slice()).into_iter().flatten().copied();
        on_node.filter(move |other| other.name != unit.name)
    }

    fn shares_node(&self, unit: &'a Unit) -> bool {
        self.beside(unit).any(|other| is_serving(other) && !other.is_down())
    }

    /// Whether every node stays served, whichever way the controller breaks a tie among `old`.
    fn can_spare_next(&self, old: &[&'a Unit]) -> bool {
        // The controller counts a pod's neighbours whether or not they are ready.
        let rank = |unit: &'a Unit| (is_serving(unit), Reverse(self.beside(unit).count()));
        let first = old.iter().map(|unit| rank(unit)).min();
        let mut next = old.iter().filter(|unit| Some(rank(unit)) == first);
        next.all(|unit| !is_serving(unit) || unit.is_down() || self.shares_node(unit))
    }
}

/// The affinity is only a preference. `None` if the next release costs no node its last pod, or if the operator
/// has accepted that it may.
pub fn check_placement(rollout: &Rollout, step: &Step) -> Option<Advance> {
    let neighbours = Neighbours::of(rollout);
    let old: Vec<_> = rollout.units.iter().filter(|unit| unit.generation == RevisionState::Old).collect();
    if let Some(cause) = overruled(&old).filter(|_| !step.accepted.contains(&Code::LocalTraffic)) {
        return Some(Advance::halt(format!("{cause}; or `approve --accept {}`", Code::LocalTraffic)));
    }
    if neighbours.can_spare_next(&old) {
        return None;
    }
    let new = || rollout.units.iter().filter(|unit| unit.is_new());
    let stray = new().max_by_key(|unit| (neighbours.shares_node(unit), unit.created, unit.ready_since))?;
    let settled_at = new().filter(|unit| unit.name != stray.name).filter_map(|unit| unit.created).max();
    let tries =
        step.attempts.removed().filter(|pod| settled_at.is_none_or(|at| pod.meta.created >= at)).count();
    if tries >= MOST_TRIES {
        return Some(Advance::halt(format!(
            "after {tries} tries no new pod landed beside an old one, and going on would cost one of {} its last \
             endpoint. Make room there and `approve` again, or `abort`",
            text::names(old.iter().flat_map(|unit| &unit.nodes))
        )));
    }
    Some(Advance::write(Write::evict(stray.pods.first()?, None)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rollout::{Health, fixtures};

    fn pod_on(node: &str, name: &str, generation: RevisionState, ready: bool) -> Unit {
        let pod = crate::model::Pod { ready, ..fixtures::pod(name) };
        Unit { nodes: vec![node.into()], pods: vec![pod.into()], ..fixtures::unit(name, generation) }
    }

    fn can_spare_next(units: Vec<Unit>) -> bool {
        let rollout = fixtures::gated(units);
        let old: Vec<_> = rollout.units.iter().filter(|unit| !unit.is_new()).collect();
        Neighbours::of(&rollout).can_spare_next(&old)
    }

    #[test]
    fn the_next_pod_to_go_is_the_one_that_the_controller_ranks_first() {
        let old = |node, ready| pod_on(node, &format!("old-{node}"), RevisionState::Old, ready);
        let new = |node, ready| pod_on(node, &format!("new-{node}"), RevisionState::New, ready);
        assert!(can_spare_next(vec![old("a", true), new("a", true), old("b", true)]));
        assert!(can_spare_next(vec![old("a", true), old("b", false), new("c", true)]));
        assert!(
            !can_spare_next(vec![old("a", true), new("a", true), old("b", true), new("b", false)]),
            "an unready neighbour doubles a pod up too"
        );
        let on_dead_node = Unit { health: Health::Unknown, ..old("b", true) };
        assert!(
            !can_spare_next(vec![old("a", true), on_dead_node, new("c", true)]),
            "the controller takes a pod for ready until its condition changes"
        );
    }

    #[test]
    fn ready_pods_of_two_replica_sets_overrule_the_affinity() {
        let first = pod_on("a", "first", RevisionState::Old, true);
        let second =
            |ready| Unit { revision: "other".into(), ..pod_on("b", "second", RevisionState::Old, ready) };
        assert!(overruled(&[&first, &second(true)]).is_some());
        assert!(overruled(&[&first, &second(false)]).is_none());
    }

    #[test]
    fn the_terms_join_the_owners_own_and_are_added_once() {
        let affinity = json!({"podAntiAffinity": {PREFERRED: [{"weight": 5}]}});
        let mut object = json!({"spec": {"selector": {}, "template": {"spec": {"affinity": affinity}}}});
        add_terms(&mut object);
        let once = object.clone();
        add_terms(&mut object);
        assert!(object == once && is_on(&object["spec"]["template"]));
        assert_eq!(
            object["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][PREFERRED][0],
            json!({"weight": 5})
        );
    }
}
