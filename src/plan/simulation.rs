//! The real planner and DaemonSet kind against a tiny cluster whose watches lag, repeat and interleave,
//! and whose writes land late, lose their replies, or outlive a killed driver. The cluster enforces no
//! budget, so only the planner can keep one.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use fastrand::Rng;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    Approved, CanaryChoice, Ending, Facts, Intent, Need, Next, Options, Outcome, Permit, Progress, Proposed,
    Request, next, propose,
};
use crate::{
    kinds::{self, Action, Change, Refusal},
    model::{
        Amount, Key, Meta, Name, Node, Object, Owner, Pod, Reader, Resource, Source, Store, Update, wire,
    },
    rollout::{
        ANNOTATION, Target, fingerprint,
        fixtures::{at, budget, meta, pod},
    },
};

const NODES: usize = 12;
const SEEDS: u64 = 20;

struct World {
    rng: Rng,
    millis: i64,
    daemon_set: Value,
    /// By node. A node's pod may be missing.
    pods: BTreeMap<usize, Arc<Pod>>,
    min_available: usize,
    /// What each watch has yet to deliver. Within one watch the order holds.
    backlog: BTreeMap<&'static str, VecDeque<(Key, Option<Object>)>>,
    store: Store,
    sources: Vec<Source>,
    evicted: Vec<usize>,
    fewest_ready: usize,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let daemon_set = json!({
            "metadata": {"name": "agent", "namespace": "default", "uid": "agent", "generation": 1},
            "spec": {
                "selector": {"matchLabels": {"app": "agent"}},
                "updateStrategy": {"type": "RollingUpdate"},
                "template": {"spec": {"containers": [{"name": "main", "image": "v1"}]}},
            },
        });
        let min_available = rng.usize(NODES - 5..NODES);
        let (pods, backlog, store, sources, evicted) = Default::default();
        let mut world = Self {
            rng,
            millis: 0,
            daemon_set,
            pods,
            min_available,
            backlog,
            store,
            sources,
            evicted,
            fewest_ready: NODES,
        };
        for node in 0..NODES {
            let meta = Meta { key: Key::new("", &format!("n{node:02}")), ..meta(&format!("n{node}")) };
            world.publish("nodes", Object::Node(Node { meta, ready: true, ..Node::default() }.into()));
            (0..2).for_each(|_| world.tend(node));
        }
        world.observe();
        world.count_budget();
        world.fewest_ready = NODES;
        world
    }

    fn publish(&mut self, plural: &'static str, object: Object) {
        self.backlog.entry(plural).or_default().push_back((object.meta().key.clone(), Some(object)));
    }

    fn publish_document(&mut self, plural: &'static str, json: &Value) {
        self.publish(plural, Object::Document(wire::document(json.to_string().as_bytes()).unwrap().into()));
    }

    fn hash(&self) -> Name {
        fingerprint(&self.daemon_set["spec"]["template"])
    }

    fn is_gated(&self) -> bool {
        self.daemon_set["spec"]["updateStrategy"]["type"] == "OnDelete"
    }

    fn new_pods(&self) -> usize {
        self.pods.values().filter(|pod| pod.containers[0].image == "v2").count()
    }

    fn observe(&mut self) {
        let owner = json!([{"uid": "agent", "kind": "DaemonSet", "name": "agent", "controller": true}]);
        let (hash, generation) = (self.hash(), self.daemon_set["metadata"]["generation"].clone());
        let metadata = json!({"name": hash, "namespace": "default", "labels": {"controller-revision-hash": hash}, "ownerReferences": owner});
        let data = json!({"spec": {"template": self.daemon_set["spec"]["template"]}});
        self.publish_document(
            "controllerrevisions",
            &json!({"metadata": metadata, "revision": generation, "data": data}),
        );
        self.daemon_set["status"] = json!({"observedGeneration": generation});
        self.publish_document("daemonsets", &self.daemon_set.clone());
    }

    /// One step in the life of a node's pod: gone, created, ready.
    fn tend(&mut self, node: usize) {
        let now = at(self.millis / 1000);
        let next = match self.pods.remove(&node) {
            Some(pod) if pod.meta.is_deleting() => {
                return self.backlog.entry("pods").or_default().push_back((pod.meta.key.clone(), None));
            }
            Some(pod) if pod.ready => return drop(self.pods.insert(node, pod)),
            Some(pod) => Pod { ready: true, ready_changed: Some(now), ..Pod::clone(&pod) },
            None => {
                let mut pod = Pod {
                    ready: false,
                    ready_changed: None,
                    ..pod(&format!("p{node}-{}", self.rng.u32(..)))
                };
                pod.node = Some(format!("n{node:02}").into());
                pod.meta.labels = [("controller-revision-hash", self.hash())].into_iter().collect();
                pod.meta.controller = Some(Owner { uid: "agent".into(), ..Owner::default() });
                pod.containers[0].image =
                    self.daemon_set["spec"]["template"]["spec"]["containers"][0]["image"]
                        .as_str()
                        .unwrap()
                        .into();
                pod
            }
        };
        self.put_pod(node, next);
    }

    fn put_pod(&mut self, node: usize, pod: Pod) {
        self.pods.insert(node, pod.into());
        self.publish("pods", Object::Pod(self.pods[&node].clone()));
        self.fewest_ready = self.fewest_ready.min(self.ready());
    }

    fn ready(&self) -> usize {
        self.pods.values().filter(|pod| pod.is_serving()).count()
    }

    fn count_budget(&mut self) {
        let whole = |count: usize| i64::try_from(count).unwrap();
        let mut status = budget(whole(self.min_available), whole(self.pods.len()));
        status.current_healthy = whole(self.ready());
        status.disruptions_allowed = whole(self.ready().saturating_sub(self.min_available));
        self.publish("poddisruptionbudgets", Object::Budget(status.into()));
    }

    fn patched(&self, permit: &Permit) -> Option<Value> {
        let Action::Patch { operations, .. } = &permit.write().action else { return None };
        // The API server's `test` takes a missing field for null.
        let is_test = |operation: &&Value| operation["op"] == "test";
        let holds = |test: &Value| {
            *self.daemon_set.pointer(test["path"].as_str().unwrap()).unwrap_or(&Value::Null) == test["value"]
        };
        let (tests, changes): (Vec<_>, Vec<_>) = operations.as_array()?.iter().partition(is_test);
        tests.into_iter().all(holds).then_some(())?;
        let mut object = self.daemon_set.clone();
        json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(json!(changes)).unwrap())
            .unwrap();
        if object["spec"] != self.daemon_set["spec"] {
            object["metadata"]["generation"] = (object["metadata"]["generation"].as_i64()? + 1).into();
        }
        Some(object)
    }

    fn apply(&mut self, permit: &Permit) -> Result<(), Refusal> {
        if let Action::Evict { pod, .. } = &permit.write().action {
            let found = self
                .pods
                .iter()
                .find(|(_, other)| other.meta.uid == pod.meta.uid && !other.meta.is_deleting());
            let (node, mut pod) =
                found.map(|(node, pod)| (*node, Pod::clone(pod))).ok_or(Refusal::Outdated("409".into()))?;
            pod.meta.deleting_since = Some(at(self.millis / 1000));
            self.evicted.push(node);
            self.put_pod(node, pod);
        } else {
            self.daemon_set = self.patched(permit).ok_or(Refusal::Outdated("409".into()))?;
            self.publish_document("daemonsets", &self.daemon_set.clone());
            let is_uniform = self.pods.len() == NODES && [0, NODES].contains(&self.new_pods());
            assert!(self.is_gated() || is_uniform, "the gate was opened on a half-done rollout");
        }
        Ok(())
    }

    fn deliver(&mut self, plural: &str) -> Option<()> {
        let source = self.sources.iter().find(|source| source.resource.plural == plural)?;
        let (key, object) = self.backlog.get_mut(plural)?.pop_front()?;
        for _ in 0..self.rng.usize(1..3) {
            self.store.apply(source, object.clone().map_or(Update::Removed(key.clone()), Update::Put));
        }
        Some(())
    }

    fn read<T>(&mut self, read: impl FnOnce(&Reader) -> T) -> T {
        let reader = Reader::new(&self.store, at(0) + SignedDuration::from_millis(self.millis));
        let (value, mut asked) = (read(&reader), reader.sources());
        asked.retain(|source| !self.sources.contains(source));
        asked.iter().for_each(|source| self.store.apply(source, Update::Listed(Vec::new())));
        self.sources.extend(asked);
        value
    }

    /// As a new process does, by listing.
    fn catch_up(&mut self) {
        for _ in 0..3 {
            self.read(|reader| drop(kinds::of(&target()).read(reader, &target())));
            for plural in self.backlog.keys().copied().collect::<Vec<_>>() {
                while self.deliver(plural).is_some() {}
            }
        }
    }

    fn approval(&mut self, intent: &Intent, width: usize) -> Option<Approved> {
        let options = Options {
            width: Some(Amount::Count(width)),
            soak: Some(SignedDuration::from_secs(2)),
            ..Options::default()
        };
        let request = Request { target: target(), intent: intent.clone(), options };
        let mut facts = Facts { holder: Some("op".into()), ..Facts::default() };
        self.count_budget();
        loop {
            self.catch_up();
            match self.read(|reader| propose(reader, &request, &mut facts)) {
                Proposed::Ready(proposal) => {
                    assert!(proposal.refusals(&[]).is_empty(), "{:?}", proposal.findings);
                    return proposal.approve(&[]);
                }
                Proposed::Needs(Need::Rights(rights)) => {
                    facts.rights.extend(rights.into_iter().map(|right| (right, true)))
                }
                Proposed::Needs(Need::Rehearsal(permit)) => {
                    facts.rehearsed =
                        wire::document(self.patched(&permit).unwrap().to_string().as_bytes()).ok();
                }
                Proposed::Needs(Need::Patience) => self.observe(),
                other => panic!("{other:?}"),
            }
        }
    }

    /// Runs an operation to its end, or kills it after `lifetime` steps.
    fn drive(&mut self, intent: &Intent, width: usize, lifetime: usize) -> Option<Outcome> {
        let Some(approved) = self.approval(intent, width) else {
            return Some(Outcome::new(Ending::Gated, "no work"));
        };
        let (mut progress, mut sent, mut answers) = (Progress::default(), Vec::new(), Vec::new());
        for _ in 0..lifetime {
            self.millis += 10;
            match self.rng.usize(..16) {
                0..3 => match self.read(|reader| next(&approved, &mut progress, reader)) {
                    Next::Act(permits) => sent.extend(permits),
                    Next::Wait => {}
                    Next::End(outcome) => return Some(outcome),
                },
                3 if !sent.is_empty() => {
                    let permit = sent.swap_remove(self.rng.usize(..sent.len()));
                    let result = if self.rng.usize(..8) == 0 {
                        Err(Refusal::Unavailable("503".into()))
                    } else {
                        self.apply(&permit)
                    };
                    answers.push((permit, result));
                }
                4 if !answers.is_empty() => {
                    let (permit, result) = answers.swap_remove(self.rng.usize(..answers.len()));
                    progress.settle(permit.write(), result, at(0) + SignedDuration::from_millis(self.millis));
                }
                5 if self.daemon_set["status"]["observedGeneration"]
                    != self.daemon_set["metadata"]["generation"] =>
                {
                    self.observe()
                }
                6 if self.backlog["poddisruptionbudgets"].len() < 3 => self.count_budget(),
                7..11 => {
                    let node = self.rng.usize(..NODES);
                    self.tend(node);
                }
                _ => {
                    let plural = self.rng.choice([
                        "pods",
                        "daemonsets",
                        "controllerrevisions",
                        Resource::BUDGETS.plural,
                    ]);
                    self.deliver(plural.unwrap());
                }
            }
        }
        // What had reached the server lands, with no one to hear of it.
        sent.iter().for_each(|permit| drop(self.apply(permit)));
        None
    }

    fn finish(&mut self, intent: &Intent, width: usize) {
        let outcome = self.drive(intent, width, 50_000).expect("the operation never ended");
        assert!(matches!(outcome.ending, Ending::Finished | Ending::Gated), "{outcome:?}");
    }

    fn assert_restored(&self) {
        assert!(
            !self.is_gated()
                && self.daemon_set["metadata"]["annotations"][ANNOTATION].is_null()
                && self.ready() == NODES
        );
    }
}

fn target() -> Target {
    kinds::parse_target("ds/agent", "default", None).unwrap()
}

fn start() -> Intent {
    let change = Change { images: vec![("main".into(), "v2".into())], ..Change::default() };
    Intent::Start { change, canary: CanaryChoice::default(), gates: Vec::new() }
}

fn each_seed(scenario: impl Fn(&mut World, usize)) {
    let seeds = std::env::var("ROLLGATE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut world = World::new(seed);
        let width = world.rng.usize(1..7);
        scenario(&mut world, width);
        let floor = world.min_available.max(NODES - width);
        assert!(world.fewest_ready >= floor, "only {} were ready, below {floor}", world.fewest_ready);
    }
}

#[test]
fn an_approval_reaches_exactly_as_far_as_it_says_within_budget_and_width() {
    each_seed(|world, width| {
        world.finish(&start(), width);
        assert_eq!(world.evicted.len(), 1);
        let reach = world.rng.usize(2..NODES);
        world.finish(&Intent::Approve { reach: Some(Amount::Count(reach)) }, width);
        assert_eq!((world.evicted.len(), world.new_pods(), world.is_gated()), (reach, reach, true));
        world.finish(&Intent::Approve { reach: None }, width);
        assert_eq!((world.evicted.len(), world.new_pods()), (NODES, NODES));
        world.assert_restored();
    });
}

#[test]
fn picks_go_in_their_order_and_no_others_go() {
    each_seed(|world, width| {
        world.finish(&start(), width);
        let mut picks: Vec<_> = (0..NODES).filter(|node| *node != world.evicted[0]).collect();
        world.rng.shuffle(&mut picks);
        picks.truncate(5);
        world
            .finish(&Intent::Replace(picks.iter().map(|node| format!("n{node:02}").into()).collect()), width);
        assert_eq!(world.evicted[1..], picks);
    });
}

#[test]
fn a_killed_driver_never_passes_its_reach_and_another_finishes_or_aborts() {
    each_seed(|world, width| {
        let reach = world.rng.usize(2..NODES);
        for (intent, most) in [(start(), 1), (Intent::Approve { reach: Some(Amount::Count(reach)) }, reach)] {
            let lifetime = world.rng.usize(..1500);
            world.drive(&intent, width, lifetime);
            world.finish(&intent, width);
            assert_eq!(world.evicted.len(), most);
        }
        let lifetime = world.rng.usize(..1500);
        world.drive(&Intent::Abort, width, lifetime);
        world.finish(&Intent::Abort, width);
        assert_eq!((world.evicted.len(), world.new_pods()), (2 * reach, 0));
        world.assert_restored();
    });
}
