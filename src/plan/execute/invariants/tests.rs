//! Writes that no kind would make, handed straight to the check.

use serde_json::json;

use super::*;
use crate::{
    model::{DynamicObject, Node, Object, Reader, Resource, Store, Update, WatchKey},
    plan::{Intent, Options, Pick, Plan, Request},
    rollout::{
        RevisionState, Settings, Subject, Workload, fingerprint,
        fixtures::{at, budget, gated, meta, unit},
    },
};

const STRATEGY: &str = "/spec/updateStrategy/type";

/// A DaemonSet past its canary, with `a`, `b` and `c` approved at a width of 2, and a PDB that can spare one pod.
struct Case {
    store: Store,
    rollout: Rollout,
    plan: Plan,
}

impl Case {
    fn new() -> Self {
        let mut rollout = gated(["a", "b", "c", "d"].map(|name| unit(name, RevisionState::Old)).into());
        let body = json!({"spec": {"updateStrategy": {"type": "OnDelete"}}});
        let object = DynamicObject { meta: meta("agent"), body, ..DynamicObject::default() };
        rollout.subject = Subject::Workload(Workload::new(object.into(), vec![STRATEGY]));
        rollout.fingerprint = fingerprint(&json!({}));
        rollout.record.as_mut().unwrap().passed = Some(at(0));

        let intent = Intent::Approve { reach: None };
        let request = Request { target: rollout.target.clone(), intent, options: Options::default() };
        let picks = ["a", "b", "c"].map(|name| Pick { name: name.into(), retries: None }).into();
        let plan = Plan { picks, width: 2, ..Plan::blank(&request, &rollout, "operator", at(0)) };

        let mut store = Store::default();
        store.apply(&budgets(), Update::Listed(vec![Object::Budget(budget(3, 4).into())]));
        Self { store, rollout, plan }
    }

    fn each(&self, names: &[&str], write: impl Fn(&Arc<Pod>) -> Write) -> Vec<Write> {
        names.iter().map(|name| write(&self.rollout.unit(name).unwrap().pods[0])).collect()
    }

    fn evicting(&self, names: &[&str]) -> Result<usize, Violation> {
        self.check(self.each(names, |pod| Write::evict(pod, None)))
    }

    fn check(&self, writes: Vec<Write>) -> Result<usize, Violation> {
        let Self { store, rollout, plan } = self;
        let reader = Reader::new(store, at(1));
        let context = StepContext { kind: kinds::of(&rollout.target), reader: &reader, rollout, plan };
        let operation = OperationState { stage: OperationStage::Working, ..OperationState::default() };
        check(context, &operation, writes).map(|permits| permits.len())
    }
}

fn budgets() -> WatchKey {
    WatchKey::within(Resource::BUDGETS, "default")
}

#[test]
fn only_the_approved_units_go_and_no_more_than_the_width() {
    let case = Case::new();
    assert_eq!(case.evicting(&["a", "b"]), Ok(2));
    assert_eq!(case.evicting(&["a", "b", "c"]), Err(stopped("go past the approval")));
    assert_eq!(case.evicting(&["d"]), Err(stopped("go past the approval")));
}

#[test]
fn a_write_is_judged_by_its_pod_and_not_by_the_unit_that_it_names() {
    let case = Case::new();
    let mislabelled = case.each(&["d"], |pod| Write::evict(pod, None).starting(case.rollout.unit("a")));
    assert_eq!(case.check(mislabelled), Err(stopped("go past the approval")));
}

#[test]
fn control_plane_nodes_go_one_at_a_time() {
    let mut case = Case::new();
    let mut node = Node::default();
    node.meta.labels = [("node-role.kubernetes.io/control-plane", "")].into_iter().collect();
    case.rollout.units.iter_mut().for_each(|unit| unit.node = Some(node.clone().into()));
    assert_eq!(case.evicting(&["a"]), Ok(1));
    assert!(matches!(case.evicting(&["a", "b"]), Err(Violation::Never(_))));
}

#[test]
fn deletions_wait_for_the_budget_and_for_fresh_data() {
    let mut case = Case::new();
    let deleting = |case: &Case, names| case.check(case.each(names, Write::delete_pod));
    assert_eq!(deleting(&case, &["a"]), Ok(1));
    assert!(matches!(deleting(&case, &["a", "b"]), Err(Violation::NotYet(wait)) if wait.contains("PDB")));
    let stale = Freshness::Stale { since: at(0), cause: "no answer".into() };
    case.store.apply(&budgets(), Update::Became(stale));
    assert_eq!(deleting(&case, &["a"]), Err(Violation::NotLive));
}

#[test]
fn only_a_hand_off_or_a_release_opens_the_gate_on_old_units() {
    let opening = |verb, goal| {
        let mut case = Case::new();
        (case.plan.verb, case.plan.goal) = (verb, goal);
        let open = Settings::default().with(STRATEGY, "RollingUpdate");
        case.check(kinds::save(&case.rollout, &open, case.rollout.record.as_ref().unwrap()))
    };
    let refused = || Err(stopped("open the gate with old units left"));
    assert_eq!(opening(Verb::Approve, Goal::Roll), refused());
    assert_eq!(opening(Verb::Abort, Goal::Restore), refused());
    assert_eq!(opening(Verb::HandOff, Goal::Roll), Ok(1));
    assert_eq!(opening(Verb::Release, Goal::Restore), Ok(1));
}
