//! `preflight`, and the checks that a rollout shares with it. Webhooks and APIServices are the whole cluster's, so
//! the test that makes them has a control plane to itself.

use super::{
    pools::{approve, start, upgrading},
    *,
};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

/// "SEVERITY CODE KIND/NAME" for all but the notes.
fn serious(outcome: Outcome) -> Vec<String> {
    let document = outcome.json();
    let findings = document["findings"].items().iter().filter(|finding| finding["severity"] != "note");
    let line = |it: &Value| {
        format!(
            "{} {} {}/{}",
            it["severity"].text(),
            it["code"].text(),
            it["subject"]["kind"].text(),
            it["subject"]["name"].text()
        )
    };
    findings.map(line).collect()
}

#[test]
fn a_pool_is_walked_at_its_width_and_the_console_shows_the_same() {
    let lab = lab!(3);
    lab.deployment("web", 3).container(json!({"resources": {"requests": {"cpu": "20"}}})).create();
    let annotated =
        json!({"template": {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}});
    lab.stateful_set("trainer", 1).spec(annotated).create();
    let preflight =
        |flags| lab.run(&format!("preflight nodes -l {} --version v1.34.3 -o json {flags}", lab.selector()));
    let trainer = "confirm do-not-disrupt Pod/trainer-0";
    assert_eq!(serious(preflight("").exits(3)), [trainer]);
    assert_eq!(serious(preflight("--width 3 --surge --accept do-not-disrupt").done()), [trainer]);
    assert!(
        serious(preflight("--width 3").exits(3)).contains(&"confirm nowhere-to-go Deployment/web".into())
    );

    let console = lab.rollgate(&format!("nodes -l {}", lab.selector())).in_terminal(160, 40);
    console.sees("v1.33.0").press("F").sees("1 to mend or accept").sees("/trainer-0");
    console.press(":preflight v1.35.0\r").sees("3 to mend");
    lab.proxy.assert_no_writes();
}

#[test]
fn what_may_not_be_read_is_no_pass() {
    let lab = lab!(1);
    for hidden in ["validatingwebhookconfigurations", "apiservices", "nodes"] {
        lab.proxy.heal();
        lab.proxy
            .inject(Fault::status(403, "forbidden"), usize::MAX, move |request| request.resource() == hidden);
        let found = serious(lab.run(&format!("preflight nodes -l {} -o json", lab.selector())).exits(3));
        assert_eq!(found, ["confirm evidence-missing Cluster/"], "{hidden}");
    }
}

#[test]
fn webhooks_apis_and_skew_are_found_and_a_new_outage_stops_the_next_node() {
    let lab = lab!(alone, 3);
    let policy = lab.deployment("policy", 1).create();
    policy.service("policy", "Cluster");
    let webhook = |name: &str, failure_policy: &str| {
        let rule = json!({"apiGroups": ["none.example"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["nothings"]});
        let webhook = json!({
            "name": format!("{name}.lab.example"), "admissionReviewVersions": ["v1"], "sideEffects": "None", "rules": [rule],
            "failurePolicy": failure_policy, "clientConfig": {"service": {"namespace": lab.namespace, "name": name}},
        });
        lab.api.create(
            WEBHOOKS,
            json!({"metadata": {"name": name, "labels": {"lab": lab.namespace}}, "webhooks": [webhook]}),
        );
    };
    webhook("policy", "Fail");
    webhook("advice", "Ignore");
    let host = policy.nodes_with("v1").remove(0);
    lab.run(&format!("drain {host} --accept last-endpoint --dry-run")).asks_to_accept("webhook-at-risk");
    let exec = upgrading(&lab);
    lab.run(&start(&lab, &exec)).done();

    let accepting = format!("{exec} --accept last-endpoint,webhook-at-risk");
    let trap = lab.proxy.trap(|request| request.is_write() && request.resource() == "nodes");
    let mut driver = lab.spawn(&approve(&lab, &accepting));
    let first_write = driver.runs_into(&trap);
    webhook("absent", "Fail");
    let api = json!({
        "group": "absent.example", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "service": {"namespace": lab.namespace, "name": "absent"},
    });
    let apis = "/apis/apiregistration.k8s.io/v1/apiservices";
    lab.api.create(
        apis,
        json!({"metadata": {"name": "v1.absent.example", "labels": {"lab": lab.namespace}}, "spec": api}),
    );
    wait_until(
        "its condition",
        || lab.api.get(&format!("{apis}/v1.absent.example")),
        |api| !api["status"]["conditions"].is_null(),
    );
    first_write.pass();
    driver.says("was not cordoned: webhook absent fails closed");
    driver.kill();

    lab.add_node(5, json!({"status": {"nodeInfo": {"kubeletVersion": "v1.31.9"}}}));
    let mut found = serious(lab.run("preflight --version v1.35.1 -o json").exits(3));
    found.retain(|line| !line.contains("last-endpoint"));
    let expected = [
        format!("block version-skew Node/{}", lab.node(5)),
        "confirm api-unavailable APIService/v1.absent.example".into(),
        "confirm webhook-down ValidatingWebhookConfiguration/absent".into(),
        "confirm webhook-at-risk ValidatingWebhookConfiguration/policy".into(),
    ];
    assert_eq!(found, expected);
    lab.run("preflight").exits(3).never_says("version-skew");
    lab.run("preflight --version v1.36.0").exits(3).says("go to 1.35 first");
}

#[test]
fn a_job_with_no_retry_left_needs_consent() {
    let lab = lab!(1);
    let ignoring =
        json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]});
    for (name, spec) in [
        ("migrate", json!({"backoffLimit": 0})),
        ("retried", json!({"backoffLimit": 1})),
        ("excused", json!({"backoffLimit": 0, "podFailurePolicy": ignoring})),
    ] {
        let mut job = json!({"metadata": {"name": name}, "spec": {"template": lab.template(name, "v1")}});
        json_patch::merge(&mut job["spec"], &spec);
        job["spec"]["template"]["spec"]["restartPolicy"] = "Never".into();
        lab.api.create(&lab.path("batch/v1", "jobs"), job);
    }
    wait_until(
        "their pods",
        || lab.api.list(&lab.path("v1", "pods")),
        |pods| pods.iter().filter(|pod| pod.is_ready()).count() == 3,
    );
    let preview = lab
        .run(&format!("drain {} --accept nowhere-to-go --dry-run", lab.node(0)))
        .asks_to_accept("do-not-disrupt");
    preview.says("Job migrate").never_says("Job retried").never_says("Job excused");
}
