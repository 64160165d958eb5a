use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    kinds,
    model::{Effect, Key, Meta, Node, Object, Owner, Pod, Reader, Selector, Store, Taint, Update, wire},
    rollout::{
        Rollout,
        fixtures::{at, budget, meta, pod},
    },
};

fn document(json: &Value) -> Update {
    Update::Put(Object::DynamicObject(wire::document(json.to_string().as_bytes()).unwrap().into()))
}

fn template(random: &mut Rng) -> Value {
    let tolerations = if random.bool() { json!([{"operator": "Exists"}]) } else { json!([]) };
    json!({"spec": {"tolerations": tolerations}})
}

/// A resource, and something that happens to one of its objects.
fn event(random: &mut Rng, step: i64) -> (&'static str, Update) {
    let (node, hash) = (format!("n{}", random.u8(..6)), format!("h{}", random.u8(..3)));
    let pod_name = format!("{node}-{}", u8::from(random.u8(..8) == 0));
    match random.u8(..21) {
        0 => {
            let metadata =
                json!({"name": "agent", "namespace": "default", "uid": "agent", "generation": step});
            (
                "daemonsets",
                document(
                    &json!({"metadata": metadata, "spec": {"template": template(random), "updateStrategy": {"type": "OnDelete"}}}),
                ),
            )
        }
        1 => {
            let owners = json!([{"uid": "agent", "controller": true}]);
            let labels = json!({"controller-revision-hash": hash});
            let metadata =
                json!({"name": hash, "namespace": "default", "labels": labels, "ownerReferences": owners});
            let data = json!({"spec": {"template": template(random)}});
            ("controllerrevisions", document(&json!({"metadata": metadata, "revision": step, "data": data})))
        }
        20 => {
            let mut budget = budget(random.i64(1..4), 4);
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
                taints: vec![taint; usize::from(random.u8(..4) == 0)],
                ..Node::default()
            };
            ("nodes", Update::Put(Object::Node(node.into())))
        }
        8..11 => ("pods", Update::Removed(Key::new("default", &format!("{node}-{}", random.u8(..2))))),
        _ => {
            let mut pod = Pod { node: Some(node.into()), ready: random.u8(..4) > 0, ..pod(&pod_name) };
            pod.meta.created = at(step * 100);
            pod.meta.labels = [("controller-revision-hash", hash)].into_iter().collect();
            pod.meta.controller = Some(Owner { uid: "agent".into(), ..Owner::default() });
            ("pods", Update::Put(Object::Pod(pod.into())))
        }
    }
}

#[test]
fn a_rereading_equals_a_fresh_one_whatever_happened_between() {
    rereads_alike("ds/agent");
    rereads_alike("nodes");
}

fn rereads_alike(target: &str) {
    let target = kinds::parse_target(target, "default", None).unwrap();
    let (kind, mut random, mut store) = (kinds::of(&target), Rng::with_seed(3), Store::default());
    let (mut sources, mut earlier, mut reused) = (Vec::new(), None::<Rollout>, 0);
    for step in 1..2000 {
        let reader = Reader::new(&store, at(step * 100));
        let fresh = kind.read(&reader, &target).ok();
        if let (Some(mut earlier), Some(fresh)) = (std::mem::replace(&mut earlier, fresh.clone()), &fresh) {
            // No pod here is being deleted, so a unit that keeps this mark was reused.
            earlier.units.iter_mut().for_each(|unit| unit.grace_ends = Some(at(i64::from(i32::MAX))));
            let mut again = kind.reread(&reader, earlier).unwrap();
            reused += again.units.iter_mut().filter_map(|unit| unit.grace_ends.take()).count();
            assert_eq!(format!("{again:?}"), format!("{fresh:?}"), "at step {step}");
        }
        let new: Vec<_> = reader.sources().into_iter().filter(|source| !sources.contains(source)).collect();
        new.iter().for_each(|source| store.apply(source, Update::Listed(Vec::new())));
        sources.extend(new);
        let (plural, update) = event(&mut random, step);
        if let Some(source) = sources.iter().find(|source| source.resource.plural == plural) {
            store.apply(source, update);
        }
    }
    assert!(reused > 500, "only {reused} units were reused");
}
