//! Each way to say what changes.

use super::*;

fn pod_spec(agent: &Workload) -> Value {
    agent.get()["spec"]["template"]["spec"].take()
}

#[test]
fn several_images_change_together_and_abort_puts_back_the_whole_template() {
    let lab = lab!(2);
    let containers = json!({
        "initContainers": [{"name": "setup", "image": "setup:v1"}],
        "containers": [{"name": "main", "image": "agent:v1"}, {"name": "logs", "image": "logs:v1"}],
    });
    let agent = lab.daemon_set("agent").pod_spec(containers).create();
    let before = agent.get()["spec"].take();
    let pinned = format!("registry.example:5000/setup@sha256:{}", "a".repeat(64));
    lab.run(&format!("{START} --image setup={pinned}")).done().says("agent:v2");
    let spec = &agent.pods_tagged("v2")[0]["spec"];
    assert_eq!([&spec["initContainers"][0]["image"], &spec["containers"][1]["image"]], [&*pinned, "logs:v1"]);
    lab.run(ABORT).done();
    assert_eq!(agent.get()["spec"], before);
}

#[test]
fn a_yaml_patch_is_merged_as_kubectl_merges_it() {
    let lab = lab!(2);
    let env = json!([{"name": "KEEP", "value": "1"}, {"name": "DROP", "value": "1"}]);
    let agent = lab.daemon_set("agent").container(json!({"env": env})).create();
    let before = pod_spec(&agent);
    let patch = "\u{feff}# saved on Windows\r\nspec:\r\n  template:\r\n    spec:\r\n      containers:\r\n      - name: main\r\n        \
                 env:\r\n        - {name: DROP, $patch: delete}\r\n        - {name: LEVEL, value: debug}\r\n";
    lab.write("change.yaml", patch);
    let expected =
        lab.kubectl("patch ds agent --patch-file change.yaml --dry-run=server -o json", "").done().json();
    lab.run("start ds/agent --patch-file change.yaml --soak 1s --yes").done();
    assert_eq!(pod_spec(&agent), expected["spec"]["template"]["spec"]);
    assert_eq!(lab.status("ds/agent").standing(), ("awaiting-approval", 1, 2));
    lab.run(ABORT).done();
    assert_eq!(pod_spec(&agent), before);
}

#[test]
fn a_whole_manifest_as_the_patch_cannot_open_the_gate() {
    let lab = lab!(3);
    let draft = lab.daemon_set("agent").spec(json!({"updateStrategy": {"type": "RollingUpdate"}}));
    let agent = draft.clone().create();
    lab.write("agent.json", draft.tagged("v2").manifest.to_string());
    lab.run("start ds/agent --patch-file agent.json --soak 1s --yes").done();
    agent.rests_at(&[("v1", 2), ("v2", 1)]);
    assert_eq!(strategy(&agent), "OnDelete");
}

#[test]
fn a_restart_is_marked_as_kubectl_marks_it() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    let restarted =
        |pod: &&Value| pod["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string();
    lab.run("start ds/agent --restart --soak 1s --yes").done();
    assert_eq!(agent.pods().iter().filter(restarted).count(), 1);
    lab.run(APPROVE).done();
    assert_eq!(agent.pods().iter().filter(restarted).count(), 3);
}

#[test]
fn an_earlier_revision_is_rolled_out_like_any_change() {
    let lab = lab!(3);
    let agent = lab.daemon_set("agent").create();
    agent.set_tag("v2");
    agent.settles_on("v2", 3);
    let unknown = lab.run("start ds/agent --to-revision 9 --yes").says("9").says("1");
    assert!(matches!(unknown.code, Some(1..=3)), "{unknown}");
    lab.run("start ds/agent --to-revision 1 --soak 1s --yes").done();
    agent.rests_at(&[("v1", 1), ("v2", 2)]);
    lab.run(ABORT).done();
    assert_eq!(agent.ready_with("v2"), 3);
}

#[test]
fn a_reused_revision_is_found_and_the_image_that_runs_is_no_change() {
    let lab = lab!(2);
    let agent = lab.daemon_set("agent").create();
    let revisions = lab.path("apps/v1", "controllerrevisions");
    let mut copy = lab.api.list(&revisions).remove(0);
    for tag in ["v2", "v1"] {
        lab.run(&START.replace("v2", tag)).done();
        lab.run(APPROVE).done();
        assert_eq!(agent.ready_with(tag), 2);
    }
    let labels = json!({"controller-revision-hash": "copy"});
    json_patch::merge(
        &mut copy,
        &json!({"metadata": {"name": "agent-copy", "labels": labels, "uid": null, "resourceVersion": null}}),
    );
    lab.api.create(&revisions, copy);
    assert_eq!(lab.status("ds/agent").standing(), ("complete", 2, 2));

    lab.proxy.clear_log();
    lab.run(&start_with("v1")).done().says("nothing");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_change_that_only_reorders_is_not_made_unless_accepted() {
    let lab = lab!(2);
    let other = json!({"key": "other", "operator": "Exists"});
    let agent = lab.daemon_set("agent").pod_spec(json!({"tolerations": [lab.taint(), other]})).create();
    let reordered = json!({"tolerations": [other, lab.taint()]});
    lab.write("change.json", json!({"spec": {"template": {"spec": reordered}}}).to_string());
    let start = "start ds/agent --patch-file change.json --soak 1s --yes";
    lab.run(start).asks_to_accept("order-only");
    lab.proxy.assert_no_changes();
    lab.run(&format!("{start} --accept order-only")).done();
    assert_eq!(pod_spec(&agent)["tolerations"], reordered["tolerations"]);
}
