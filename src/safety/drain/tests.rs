use serde_json::json;

use super::*;
use crate::{
    model::{Budget, Freshness, Key, Object, Owner, Resources, Store, Update},
    rollout::{Code, Unit, fixtures},
    safety::Fit,
};

/// Nodes n0, n1 and n2 with room for two CPUs each, and these pods and budgets.
struct Cluster(Store);

fn pod(name: &str, node: &str, edit: impl FnOnce(&mut Pod)) -> Pod {
    let mut pod = fixtures::pod(name);
    pod.node = Some(node.into());
    pod.requests.pods = 1;
    pod.meta.controller =
        Some(Owner { kind: "ReplicaSet".into(), name: "web-abc".into(), ..Owner::default() });
    edit(&mut pod);
    pod
}

fn web(count: usize) -> Vec<Pod> {
    (0..count).map(|at| pod(&format!("web-{at}"), &format!("n{at}"), |_| {})).collect()
}

impl Cluster {
    fn new(pods: Vec<Pod>, budgets: Vec<Budget>) -> Self {
        let node = |name: &str| {
            let mut meta = fixtures::meta(name);
            meta.key = Key::new("", name);
            let allocatable =
                Resources { milli_cpu: 2000, memory_bytes: 1 << 30, pods: 10, others: Vec::new() };
            Object::Node(Arc::new(Node { meta, ready: true, allocatable, ..Node::default() }))
        };
        let mut cluster = Self(Store::default());
        cluster.list(Resource::NODES, ["n0", "n1", "n2"].map(node).into());
        cluster.list(Resource::PODS, pods.into_iter().map(|pod| Object::Pod(pod.into())).collect());
        cluster.list(
            Resource::BUDGETS,
            budgets.into_iter().map(|budget| Object::Budget(budget.into())).collect(),
        );
        cluster.list(Resource::AUTOSCALERS, Vec::new());
        cluster
    }

    fn list(&mut self, resource: Resource, objects: Vec<Object>) {
        self.0.apply(&WatchKey::all(resource), Update::Listed(objects));
    }

    fn document(&mut self, resource: Resource, body: serde_json::Value) {
        let document = DynamicObject { meta: fixtures::meta("web"), body, ..DynamicObject::default() };
        self.list(resource, vec![Object::DynamicObject(document.into())]);
    }

    fn forbid(&mut self, resource: Resource) {
        self.0.apply(&WatchKey::all(resource), Update::Became(Freshness::Forbidden("no".into())));
    }

    fn snapshot(&self) -> DrainSnapshot<'_> {
        DrainSnapshot::read(
            &Reader::new(&self.0, fixtures::at(0)),
            &ClusterRef::Current,
            Drainer::Rollgate,
            DrainAction::usual,
        )
        .unwrap()
    }

    fn fit(&self, nodes: &[&str]) -> Fit {
        self.snapshot().simulate_drain(nodes).demands.unwrap().remove(0).fit
    }

    fn codes(&self, nodes: &[&str]) -> Vec<Code> {
        self.snapshot().simulate_drain(nodes).findings.iter().map(|finding| finding.code).collect()
    }
}

#[test]
fn nodes_that_each_fit_may_not_fit_together() {
    let cluster = Cluster::new(web(3), vec![fixtures::budget(2, 3)]);
    assert_eq!(cluster.fit(&["n0"]), Fit::Fits { left: 0 });
    assert_eq!(cluster.fit(&["n0", "n1"]), Fit::Waits { allowed: 1 });
}

#[test]
fn a_budget_never_refills_from_pods_that_have_nowhere_to_go() {
    let mut pods = web(3);
    pods.iter_mut().for_each(|pod| pod.requests.milli_cpu = 1500);
    let cluster = Cluster::new(pods, vec![fixtures::budget(2, 3)]);
    assert_eq!(cluster.codes(&["n0"]), [Code::NowhereToGo]);
    assert_eq!(cluster.codes(&["n0", "n1"]), [Code::BudgetNever, Code::NowhereToGo]);
}

#[test]
fn one_pod_costs_its_whole_group() {
    let mut pods = web(3);
    let labels =
        [("leaderworkerset.sigs.k8s.io/name", "llm"), ("leaderworkerset.sigs.k8s.io/group-index", "0")];
    pods.iter_mut().for_each(|pod| pod.meta.labels = labels.into_iter().collect());
    assert_eq!(
        Cluster::new(pods, vec![fixtures::budget(1, 3)]).codes(&["n0"]),
        [Code::BudgetNever, Code::GroupRestart]
    );
}

#[test]
fn a_single_replica_can_borrow_another_unless_an_autoscaler_owns_the_count() {
    let only =
        pod("web-0", "n0", |pod| pod.meta.labels = [("pod-template-hash", "abc")].into_iter().collect());
    let mut cluster = Cluster::new(vec![only], vec![fixtures::budget(1, 1)]);
    cluster.document(Resource::DEPLOYMENTS, json!({"spec": {"replicas": 1}}));
    assert_eq!(cluster.codes(&["n0"]), [Code::SingleReplica]);
    let in_turn = cluster.snapshot().simulate(
        &[vec!["n0"], vec!["n1"], vec!["n2"]],
        Capacity::AsItIs,
        Grouping::Together,
    );
    assert_eq!(Vec::from_iter(in_turn.findings.iter().map(|it| it.code)), [Code::SingleReplica]);
    cluster.document(
        Resource::AUTOSCALERS,
        json!({"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}}),
    );
    assert_eq!(cluster.codes(&["n0"]), [Code::BudgetNever]);
}

#[test]
fn a_list_that_cannot_be_read_is_asked_about_only_where_it_could_matter() {
    let (asked, blocked) = (vec![Code::EvidenceMissing], vec![Code::BudgetNever, Code::EvidenceMissing]);
    let cases = [
        (Resource::CLAIMS, "claims", asked.clone()),
        (Resource::VOLUMES, "claims", asked.clone()),
        (Resource::NODES, "plain", asked.clone()),
        (Resource::LEADER_WORKER_SETS, "worker", asked),
        (Resource::DEPLOYMENTS, "single", blocked.clone()),
        (Resource::AUTOSCALERS, "single", blocked),
    ];
    for (resource, sort, expected) in cases {
        let mut pods = vec![pod("web-0", "n0", |pod| match sort {
            "claims" => pod.claims = vec!["web".into()],
            "worker" => pod.meta.labels = worker_labels(),
            "single" => pod.meta.labels = [("pod-template-hash", "abc")].into_iter().collect(),
            _ => {}
        })];
        if sort != "plain" {
            pods.push(pod("other", "n1", |pod| pod.meta.key = Key::new("other", "other")));
        }
        let mut cluster =
            Cluster::new(pods, Vec::from_iter((sort == "single").then(|| fixtures::budget(1, 1))));
        cluster.document(Resource::CLAIMS, json!({"spec": {"volumeName": "disk"}}));
        cluster.document(Resource::DEPLOYMENTS, json!({"spec": {"replicas": 1}}));
        cluster.forbid(resource);
        assert_eq!(
            (cluster.codes(&["n0"]), cluster.codes(&["n1"])),
            (expected, vec![]),
            "{}",
            resource.plural
        );
    }
}

fn worker_labels() -> crate::model::Labels {
    use crate::safety::group_labels::{GROUP, SET, WORKER};
    [(SET, "llm"), (GROUP, "0"), (WORKER, "1")].into_iter().collect()
}

#[test]
fn a_group_whose_restart_policy_cannot_be_read_does_not_block() {
    let mut pods = web(3);
    pods.iter_mut().for_each(|pod| pod.meta.labels = worker_labels());
    let mut cluster = Cluster::new(pods, vec![fixtures::budget(1, 3)]);
    cluster.forbid(Resource::LEADER_WORKER_SETS);
    assert_eq!(cluster.codes(&["n0"]), [Code::EvidenceMissing, Code::BudgetTight, Code::GroupRestart]);
}

#[test]
fn the_suggestion_skips_a_hazard_and_stops_at_the_budget() {
    let mut pods = web(3);
    pods[0].meta.controller = None;
    let cluster = Cluster::new(pods, vec![fixtures::budget(2, 3)]);
    let units = ["n0", "n1", "n2"].map(|name| Unit { nodes: vec![name.into()], ..Unit::named(name) });
    let batch = cluster.snapshot().suggest(&units.iter().collect::<Vec<_>>(), 3);
    assert_eq!(batch.iter().map(|unit| unit.name.as_str()).collect::<Vec<_>>(), ["n1"]);
}

#[test]
fn a_budget_does_not_count_on_a_pod_that_was_never_made() {
    let short = Budget { current_healthy: 2, disruptions_allowed: 0, ..fixtures::budget(2, 3) };
    assert!(
        matches!(Cluster::new(web(2), vec![short]).fit(&["n0"]), Fit::Spent(why) if why.contains("2 of the 3"))
    );
}

#[test]
fn two_budgets_keep_an_unready_pod_too() {
    let mut pods = web(3);
    pods[0].ready = false;
    let second = Budget { meta: fixtures::meta("second"), ..fixtures::budget(1, 3) };
    assert_eq!(
        Cluster::new(pods, vec![fixtures::budget(1, 3), second]).codes(&["n0"]),
        [Code::BudgetOverlap]
    );
}

#[test]
fn a_jobs_evictions_add_up_against_its_retries() {
    let job = Owner { kind: "Job".into(), name: "web".into(), ..Owner::default() };
    let mut pods = web(2);
    pods.iter_mut().for_each(|pod| pod.meta.controller = Some(job.clone()));
    let mut cluster = Cluster::new(pods, Vec::new());
    cluster.document(Resource::JOBS, json!({"spec": {"backoffLimit": 1}}));
    assert_eq!((cluster.codes(&["n0"]), cluster.codes(&["n0", "n1"])), (vec![], vec![Code::DoNotDisrupt]));
}

#[test]
fn a_surge_destroys_a_volume_that_its_driver_ties_to_the_node() {
    let mut cluster =
        Cluster::new(vec![pod("web-0", "n0", |pod| pod.claims = vec!["web".into()])], Vec::new());
    cluster.document(Resource::CLAIMS, json!({"spec": {"volumeName": "disk"}}));
    let term = json!({"matchExpressions": [{"key": "topology.topolvm.io/node", "operator": "In", "values": ["n0"]}]});
    let body = json!({"spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}});
    let mut volume = DynamicObject { body, ..DynamicObject::default() };
    volume.meta.key = Key::new("", "disk");
    cluster.list(Resource::VOLUMES, vec![Object::DynamicObject(volume.into())]);
    let findings =
        cluster.snapshot().simulate(&[vec!["n0"]], Capacity::AddedFirst, Grouping::Together).findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|it| it.code)), [Code::LocalVolume, Code::NowhereToGo]);
    assert!(findings[0].message.contains("destroyed"));
}
