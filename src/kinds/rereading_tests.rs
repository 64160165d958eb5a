//! `Kind::reread` against `Kind::read`, on a cluster that changes at random.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    kinds,
    model::{
        Budget, Effect, Key, Meta, Node, Object, Owner, Pod, Reader, Selector, Store, Taint, Update, wire,
    },
    rollout::{
        Rollout,
        fixtures::{at, budget, meta, pod},
    },
    safety::group_labels::{GROUP, REVISION, SET},
};

fn document(json: &Value) -> Update {
    Update::Put(Object::DynamicObject(wire::document(json.to_string().as_bytes()).unwrap().into()))
}

fn template(random: &mut Rng) -> Value {
    let tolerations = if random.bool() { json!([{"operator": "Exists"}]) } else { json!([]) };
    json!({"spec": {"tolerations": tolerations}})
}

/// One object that reads as a workload of any kind.
fn workload(random: &mut Rng, step: i64) -> Update {
    let metadata = json!({"name": "agent", "namespace": "default", "uid": "agent", "generation": step, "labels": labels(random)});
    let strategy = match random.u8(..3) {
        0 => json!({"type": "OnDelete"}),
        partition => json!({"rollingUpdate": {"partition": partition}}),
    };
    let spec = json!({
        "replicas": random.u8(4..7), "template": template(random), "updateStrategy": strategy,
        "leaderWorkerTemplate": {"size": random.u8(1..3)},
    });
    let status = json!({"observedGeneration": step, "updateRevision": revision(random)});
    document(&json!({"metadata": metadata, "spec": spec, "status": status}))
}

fn revision(random: &mut Rng) -> String {
    format!("h{}", random.u8(..3))
}

fn labels(random: &mut Rng) -> BTreeMap<&'static str, String> {
    let hash = revision(random);
    [("controller-revision-hash", hash.clone()), (REVISION, hash), (SET, "agent".into())].into()
}

/// A resource, and something that happens to one of its objects.
fn event(random: &mut Rng, step: i64) -> (&'static str, Update) {
    let (index, hash) = (random.u8(..6), revision(random));
    let node = format!("n{index}");
    let pod_name = format!("agent-{index}{}", if random.u8(..4) == 0 { "-1" } else { "" });
    let budget_name = format!("pdb{}", index % 3);
    match random.u8(..24) {
        0 | 21 => {
            let plurals = ["daemonsets", "deployments", "statefulsets", "leaderworkersets"];
            (plurals[random.usize(..plurals.len())], workload(random, step))
        }
        1 => {
            let owners = json!([{"uid": "agent", "controller": true}]);
            let labels = json!({"controller-revision-hash": hash, REVISION: hash});
            let metadata = json!({"name": hash, "uid": hash, "namespace": "default", "labels": labels, "ownerReferences": owners});
            let spec = json!({"template": template(random)});
            let stored =
                json!({"metadata": metadata, "revision": step, "data": {"spec": spec}, "spec": spec});
            (if random.bool() { "controllerrevisions" } else { "replicasets" }, document(&stored))
        }
        23 => ("poddisruptionbudgets", Update::Removed(Key::new("default", &budget_name))),
        20 | 22 => {
            let mut budget = Budget { meta: meta(&budget_name), ..budget(random.i64(1..4), 4) };
            budget.selector =
                Some(Selector::from_labels(&[("controller-revision-hash", hash)].into_iter().collect()));
            ("poddisruptionbudgets", Update::Put(Object::Budget(budget.into())))
        }
        2 => ("nodes", Update::Removed(Key::new("", &node))),
        3..8 => {
            let taint = Taint { effect: Effect::NoSchedule, ..Taint::default() };
            let node = Node {
                meta: Meta { key: Key::new("", &node), ..meta(&node) },
                ready: random.u8(..5) > 0,
                kubelet_version: format!("v1.34.{}", random.u8(..8)).into(),
                taints: vec![taint; usize::from(random.u8(..4) == 0)],
                ..Node::default()
            };
            ("nodes", Update::Put(Object::Node(node.into())))
        }
        8..11 => ("pods", Update::Removed(Key::new("default", &pod_name))),
        _ => {
            let mut pod = Pod { node: Some(node.into()), ready: random.u8(..4) > 0, ..pod(&pod_name) };
            pod.meta.created = at(step * 100);
            pod.meta.labels = labels(random).into_iter().chain([(GROUP, index.to_string())]).collect();
            let owner = if random.bool() { "agent" } else { &hash };
            pod.meta.controller = Some(Owner { uid: owner.into(), ..Owner::default() });
            ("pods", Update::Put(Object::Pod(pod.into())))
        }
    }
}

#[test]
fn a_rereading_equals_a_fresh_one_whatever_happened_between() {
    ["ds/agent", "deploy/agent", "sts/agent", "lws/agent", "nodes"].into_iter().for_each(rereads_alike);
}

fn rereads_alike(target: &str) {
    let target = kinds::parse_target(target, "default", None).unwrap();
    let (kind, mut random, mut store) = (kinds::of(&target), Rng::with_seed(3), Store::default());
    let (mut sources, mut earlier, mut reused) = (Vec::new(), None::<Rollout>, 0);
    for step in 1..2000 {
        let reader = Reader::new(&store, at(step * 100));
        let fresh = kind.read(&reader, &target).ok();
        if let (Some(mut earlier), Some(fresh)) = (std::mem::replace(&mut earlier, fresh.clone()), &fresh) {
            // A unit that keeps this mark was reused.
            let mark = Some(at(i64::from(i32::MAX)));
            earlier.units.iter_mut().for_each(|unit| unit.grace_ends = mark);
            let mut again = kind.reread(&reader, &target, Some(earlier)).unwrap();
            for (unit, fresh) in
                again.units.iter_mut().zip(&fresh.units).filter(|(unit, _)| unit.grace_ends == mark)
            {
                unit.grace_ends = fresh.grace_ends;
                reused += 1;
            }
            assert_eq!(format!("{again:?}"), format!("{fresh:?}"), "{target} at step {step}");
        }
        let new: Vec<_> = reader.sources().into_iter().filter(|source| !sources.contains(source)).collect();
        new.iter().for_each(|source| store.apply(source, Update::Listed(Vec::new())));
        sources.extend(new);
        let (plural, update) = event(&mut random, step);
        if let Some(source) = sources.iter().find(|source| source.resource.plural == plural) {
            store.apply(source, update);
        }
    }
    assert!(reused > 100, "only {reused} units of {target} were reused");
}
