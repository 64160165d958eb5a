//! A LeaderWorkerSet `llm` of groups of two, with the stand-in controller behind it.

use std::collections::BTreeSet;

use rollgate::demo::standin::leader_worker_set;

use crate::harness::{History, Json, Lab, Value, eventually, json, stop_slowly, wait_until};

pub const CRD: &str = include_str!("../../crds/leader-worker-set.yaml");
pub const CRD_WITHOUT_PARTITION: &str = include_str!("../../crds/leader-worker-set-without-partition.yaml");

pub struct Served<'a> {
    lab: &'a Lab,
    path: String,
}

/// Installs CRDs, and waits until `collection` is served.
pub fn install(lab: &Lab, crds: &str, collection: &str) {
    // Tests side by side may race to create them.
    wait_until("the CRDs", || lab.kubectl("apply --server-side -f -", crds).code, |code| *code == Some(0));
    eventually(collection, || {
        lab.api.send("GET", collection, "", &Value::Null).map_err(|error| error.to_string())
    });
}

pub fn template(lab: &Lab, tag: &str) -> Value {
    lab.template("llm", tag)
}

impl<'a> Served<'a> {
    pub fn new(lab: &'a Lab, groups: usize) -> Self {
        Self::with(lab, CRD, groups, json!({}))
    }

    /// Each pod takes `seconds` to go.
    pub fn slow_to_stop(lab: &'a Lab, groups: usize, seconds: u32) -> Self {
        let mut slow = template(lab, "v1");
        stop_slowly(&mut slow, seconds);
        Self::with(
            lab,
            CRD,
            groups,
            json!({"leaderWorkerTemplate": {"leaderTemplate": slow, "workerTemplate": slow}}),
        )
    }

    /// `changes` are merged into the spec.
    pub fn with(lab: &'a Lab, crd: &str, groups: usize, changes: Value) -> Self {
        let collection = lab.path("leaderworkerset.x-k8s.io/v1", "leaderworkersets");
        install(lab, crd, &collection);
        let templates = json!({
            "size": 2,
            "restartPolicy": "RecreateGroupOnPodRestart",
            "leaderTemplate": template(lab, "v1"),
            "workerTemplate": template(lab, "v1"),
        });
        let mut spec = json!({"replicas": groups, "leaderWorkerTemplate": templates});
        json_patch::merge(&mut spec, &changes);
        let (version, kind) = ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet");
        lab.api.create(
            &collection,
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": "llm"}, "spec": spec}),
        );
        lab.background(leader_worker_set::run(lab.api.client(), Some(lab.namespace.clone())));
        let served = Self { lab, path: format!("{collection}/llm") };
        served.rests_at(&vec!["v1"; groups]);
        served
    }

    /// A change by someone else.
    pub fn change(&self, spec: Value) {
        self.lab.api.patch(&self.path, json!({"spec": spec}));
    }

    /// Has the status say that the latest spec was acted on.
    pub fn claim_observed(&self) {
        let generation = self.lab.api.get(&self.path)["metadata"]["generation"].take();
        self.lab
            .api
            .patch(&format!("{}/status", self.path), json!({"status": {"observedGeneration": generation}}));
    }

    /// All that a rollout may borrow and must give back.
    pub fn settings(&self) -> Value {
        let set = self.lab.api.get(&self.path);
        json!([set["spec"]["rolloutStrategy"], set["spec"]["replicas"], set.our_annotations()])
    }

    pub fn budget(&self, spec: Value) {
        let mut budget = json!({"metadata": {"name": "llm-budget"}, "spec": spec});
        budget["spec"]["selector"] = json!({"matchLabels": {"app": "llm"}});
        let collection = self.lab.path("policy/v1", "poddisruptionbudgets");
        self.lab.api.create(&collection, budget);
        let look = || self.lab.api.get(&format!("{collection}/llm-budget"));
        wait_until("the budget's status", look, |budget| budget["status"]["observedGeneration"] == 1);
    }

    pub fn follow_pods(&self) -> History {
        self.lab.follow(&self.lab.path("v1", "pods"))
    }

    pub fn follow(&self) -> History {
        self.lab.follow(self.path.trim_end_matches("/llm"))
    }

    /// Waits until the controller has seen the latest spec, and group `n` is ready and wholly on `tags[n]`.
    #[track_caller]
    pub fn rests_at(&self, tags: &[&str]) {
        eventually(&format!("the groups to be on {tags:?}"), || {
            let set = self.lab.api.get(&self.path);
            let pods = self.lab.api.list(&self.lab.path("v1", "pods"));
            let (status, as_wanted) =
                (&set["status"], |pod: &Value| tags.get(group_of(pod)) == Some(&pod.tag()));
            let at_rest = status["observedGeneration"] == set["metadata"]["generation"]
                && status["readyReplicas"] == tags.len()
                && pods.iter().all(|pod| pod.is_ready() && as_wanted(pod));
            let seen: Vec<_> = pods.iter().map(|pod| (pod.name(), pod.tag(), pod.is_ready())).collect();
            at_rest.then_some(()).ok_or_else(|| format!("{status}\n{seen:?}"))
        });
    }
}

pub fn group_of(pod: &Value) -> usize {
    pod.name().split('-').nth(1).and_then(|index| index.parse().ok()).expect("a group's pod")
}

/// The groups that were down together, one set for each time that all had been up.
pub fn waves(pods: &History, groups: usize) -> Vec<BTreeSet<usize>> {
    let down = pods.states(|pods| {
        let ready_in = |group| pods.iter().filter(|pod| group_of(pod) == group && pod.is_ready()).count();
        (0..groups).filter(|&group| ready_in(group) < 2).collect::<BTreeSet<_>>()
    });
    let waves = down.split(BTreeSet::is_empty).filter(|wave| !wave.is_empty());
    waves.map(|wave| wave.iter().flatten().copied().collect()).collect()
}
