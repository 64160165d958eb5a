//! `guard`'s policies, on the real API server.

use crate::{
    groups::served::Served,
    harness::{Json, Lab, Outcome, Value, eventually, json},
    machines::fleet::Fleet,
};

/// Applies the policies to the lab's namespace alone, since other tests open gates on purpose.
fn guard(lab: &Lab, flag: &str) {
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(&lab.run(&format!("guard {flag}")).done().stdout).expect("YAML");
    for object in &mut objects {
        let name = format!("{}-{}", object.name(), lab.namespace);
        let own =
            json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.namespace}}});
        let spec = if object["spec"]["policyName"].is_null() {
            json!({})
        } else {
            json!({"policyName": name, "matchResources": own})
        };
        json_patch::merge(
            object,
            &json!({"metadata": {"name": name, "labels": {"lab": lab.namespace}}, "spec": spec}),
        );
    }
    lab.kubectl("apply -f -", &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
        .done();
}

/// Gates one workload of each kind, and gives `check` a way to apply a manifest that names its gate's fields.
fn with_each_kind(lab: &Lab, check: impl Fn(&dyn Fn(&str) -> Outcome)) {
    let rolling = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}});
    let drafts = [
        ("ds/agent", lab.daemon_set("agent").spec(json!({"updateStrategy": {"type": "RollingUpdate"}}))),
        ("sts/db", lab.stateful_set("db", 2).spec(rolling)),
        ("deploy/web", lab.deployment("web", 2).min_ready_seconds(1)),
    ];
    for (target, draft) in drafts {
        let workload = draft.clone().create();
        let before = workload.settings();
        lab.run(&format!("start {target} --image main={}:v2 --soak 1s --yes", draft.manifest.name())).done();
        let manifest = draft.clone().tagged("v2").manifest.to_string();
        check(&|verb| lab.kubectl(&format!("{verb} -f -"), &manifest));
        assert_eq!(lab.status(target)["gate"], "closed");
        lab.kubectl(&format!("label {target} team=a"), "").done();
        lab.run(&format!("approve {target} --yes")).done();
        assert_eq!(workload.settings(), before);
        lab.kubectl("replace -f -", &manifest).done();
    }
}

#[test]
fn the_validating_guard_refuses_a_write_that_would_open_a_gate() {
    let lab = lab!(2);
    guard(&lab, "--validating");
    with_each_kind(&lab, |write| {
        eventually("the policy to act", || {
            write("replace --dry-run=server")
                .mentions("rollgate has gated")
                .then_some(())
                .ok_or(String::new())
        });
        for verb in ["apply", "apply --server-side --force-conflicts", "replace"] {
            write(verb).exits(1).says("rollgate has gated");
        }
    });
}

#[test]
fn the_mutating_guard_lets_the_write_in_and_keeps_the_gate() {
    let lab = lab!(2);
    guard(&lab, "");
    with_each_kind(&lab, |write| {
        let dry_run = || write("replace --dry-run=server -o json");
        eventually("the policy to act", || {
            Some(dry_run()).filter(|it| it.mentions("rollgate/record")).map(drop).ok_or(dry_run().stderr)
        });
        for verb in ["apply", "apply --server-side --force-conflicts", "replace"] {
            write(verb).done();
        }
    });
}

fn keeps_the_gates_of_custom_resources(lab: &Lab, flag: &str) {
    let _owners = (Served::new(lab, 2), Fleet::new(lab, 2));
    guard(lab, flag);
    let openings = [
        (
            "lws/llm",
            "leaderworkersets/llm",
            json!({"rolloutStrategy": {"rollingUpdateConfiguration": {"partition": 0}}}),
        ),
        (
            "md/workers",
            "machinedeployments.v1beta2.cluster.x-k8s.io/workers",
            json!({"rollout": {"strategy": {"type": "RollingUpdate"}}}),
        ),
    ];
    for (target, object, spec) in openings {
        lab.run(&format!("start {target} --yes")).done();
        let gated = lab.kubectl(&format!("get {object} -o json"), "").done().json()["spec"].take();
        let open = |how: &str| {
            lab.kubectl(
                &format!("patch {object} -o json --type merge -p '{}' {how}", json!({"spec": spec})),
                "",
            )
        };
        let is_kept = |outcome: &Outcome| {
            outcome.mentions("rollgate has gated")
                || outcome.code == Some(0) && outcome.json()["spec"] == gated
        };
        eventually("the policy to act", || {
            let outcome = open("--dry-run=server");
            if is_kept(&outcome) { Ok(()) } else { Err(outcome.stdout + &outcome.stderr) }
        });
        assert!(is_kept(&open("")));
        assert_eq!(lab.status(target)["gate"], "closed");
        lab.run(&format!("release {target} --yes")).done();
    }
}

#[test]
fn the_validating_guard_covers_groups_and_machines() {
    keeps_the_gates_of_custom_resources(&lab!(2), "--validating");
}

#[test]
fn the_mutating_guard_covers_groups_and_machines() {
    keeps_the_gates_of_custom_resources(&lab!(2), "--mutating");
}
