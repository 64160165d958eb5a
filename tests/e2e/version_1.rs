//! Today's binary takes up what the first release left, from the samples in `tests/fixtures/v1`.
//!
//! A record names UIDs, pods and times, which no two clusters share. Those are exchanged, and the rest of its
//! text is put back as it was. Each sample selects nodes of its own, so its labs must take turns.

use std::fs;

use jiff::{SignedDuration, Timestamp};

use crate::harness::*;
use crate::nodes::pools;

const RECORD: &str = "/metadata/annotations/rollgate~1record";

fn sample_text(file: &str) -> String {
    fs::read_to_string(format!("{}/tests/fixtures/v1/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn sample(file: &str) -> Value {
    serde_json::from_str(&sample_text(file)).unwrap()
}

fn record_of(object: &Value) -> Value {
    serde_json::from_str(object.pointer(RECORD).unwrap().text()).unwrap()
}

fn time(value: &Value) -> Timestamp {
    value.text().parse().unwrap()
}

/// The annotations with these names exchanged and every time moved. Returns once the last of those has come.
fn transplanted(annotations: &Value, names: &[(&str, &str)], shift: SignedDuration) -> Value {
    let moved = |quoted: &str| match quoted.parse::<Timestamp>() {
        Ok(time) => {
            wait_until("the sample's last moment", Timestamp::now, |now| *now >= time + shift);
            (time + shift).to_string()
        }
        Err(_) => names.iter().fold(quoted.to_owned(), |text, (old, new)| text.replace(old, new)),
    };
    let ours = annotations.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("rollgate/"));
    ours.map(|(key, text)| (key.clone(), text.text().split('"').map(moved).collect::<Vec<_>>().join("\"")))
        .collect()
}

fn patch_as_rollgate(lab: &Lab, path: &str, patch: Value) {
    lab.api.patch(&format!("{path}?fieldManager=rollgate"), patch);
}

/// The workload as version 1 left it at its gate, and its settings from before.
fn gated_workload<'a>(lab: &'a Lab, sample: &Value) -> (Workload<'a>, Value) {
    let (manifest, gated, record) = (&sample["manifest"], &sample["gated"], record_of(&sample["gated"]));
    let name = manifest.name();
    for index in 0..3 {
        lab.add_node(index, json!({"metadata": {"labels": {"pool": name}}}));
    }
    let mut draft = match manifest["kind"].text() {
        "DaemonSet" => lab.daemon_set(name),
        "Deployment" => lab.deployment(name, 3),
        _ => lab.stateful_set(name, 3),
    };
    draft.manifest = manifest.clone();
    lab.kubectl("create -f -", &manifest.to_string()).done();
    let workload = draft.ready();
    let (before, began) = (workload.settings(), Timestamp::now());

    patch_as_rollgate(lab, &workload.path, json!({"spec": gated["spec"]}));
    let object = workload.observed();
    if manifest["kind"] == "DaemonSet" {
        lab.api.delete(&lab.pod_path(workload.pod_on(&lab.node(0)).name()));
    }
    let pods =
        workload.until("the canary", |pods| pods.iter().any(|pod| pod.tag() == "v2" && pod.is_ready()));
    let canary = pods.iter().find(|pod| pod.tag() == "v2").unwrap();

    let mut names = vec![(record["uid"].text(), object.uid())];
    let mut shift = began.duration_since(time(&record["startedAt"]));
    if let [mark] = record["canaries"].items() {
        let unit = if manifest["kind"] == "DaemonSet" { canary.node() } else { canary.name() };
        names.extend([(mark["unit"].text(), unit), (mark["id"].text(), canary.uid())]);
        let ready = canary["status"]["conditions"].items().iter().find(|found| found["type"] == "Ready");
        shift = time(&ready.unwrap()["lastTransitionTime"]).duration_since(time(&mark["readyAt"]));
    }
    let annotations = transplanted(&gated["metadata"]["annotations"], &names, shift);
    patch_as_rollgate(lab, &workload.path, json!({"metadata": {"annotations": annotations}}));
    workload.observed();
    (workload, before)
}

fn add_gated_pool(lab: &Lab, sample: &Value) {
    let add = |(index, node): (usize, &Value)| {
        // A boot ID may have the node's name in it.
        let status: Value =
            node["status"].to_string().replace(node.name(), &lab.node(index)).parse().unwrap();
        lab.add_node(index, json!({"metadata": {"labels": {"pool": "workers"}}, "status": status}))
    };
    let nodes: Vec<_> = sample.items().iter().enumerate().map(add).collect();
    let pairs = || sample.items().iter().zip(&nodes);
    let names: Vec<_> =
        pairs().flat_map(|(old, new)| [(old.name(), new.name()), (old.uid(), new.uid())]).collect();
    let shift = Timestamp::now().duration_since(time(&record_of(&sample[0])["startedAt"]));
    for (old, new) in pairs() {
        let annotations = transplanted(&old["metadata"]["annotations"], &names, shift);
        let spec = json!({"unschedulable": old["spec"]["unschedulable"]});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": spec});
        patch_as_rollgate(lab, &format!("/api/v1/nodes/{}", new.name()), patch);
    }
}

/// The path and type of each field. All the items of a list share one path.
fn fields(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(members) => {
            let below = members.iter().flat_map(|(key, value)| fields(value, &format!("{path}/{key}")));
            below.chain(members.keys().map(|key| format!("{path}/{key}"))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| fields(item, &format!("{path}/*"))).collect(),
        Value::String(_) => vec![format!("{path} as a string")],
        Value::Number(_) => vec![format!("{path} as a number")],
        Value::Bool(_) => vec![format!("{path} as a boolean")],
        Value::Null => Vec::new(),
    }
}

#[track_caller]
fn assert_keeps_fields(file: &str, today: &Value) {
    let (present, mut lost) = (fields(today, ""), fields(&sample(file), ""));
    lost.retain(|field| !present.contains(field));
    assert!(lost.is_empty(), "{file} has {lost:?}, which {today} lacks");
}

fn is_finished_and_aborted(file: &str, target: &str, status_file: Option<&str>) {
    for (verb, tag) in [("approve", "v2"), ("abort", "v1")] {
        let lab = lab!(0);
        let (workload, before) = gated_workload(&lab, &sample(file));
        workload.budget("budget", json!({"minAvailable": 2}));
        let look = || lab.run(&format!("status {target} -o json")).done().json();
        let status =
            wait_until("the soak", look, |status| status["rollouts"][0]["canary"]["verdict"] != "soaking");
        assert_eq!(status["rollouts"][0].standing(), ("awaiting-approval", 1, 3));
        status_file.into_iter().for_each(|file| assert_keeps_fields(file, &status));

        lab.run(&format!("{verb} {target} --timeout 2m --yes")).done();
        workload.settles_on(tag, 3);
        assert_eq!(workload.settings(), before);
    }
}

#[test]
fn a_daemon_set_is_finished_or_aborted() {
    is_finished_and_aborted("daemonset.json", "ds/agent", Some("status-daemonset.json"));
}

#[test]
fn a_deployment_is_finished_or_aborted() {
    is_finished_and_aborted("deployment.json", "deploy/web", Some("status-deployment.json"));
}

#[test]
fn a_stateful_set_is_finished_or_aborted() {
    is_finished_and_aborted("statefulset.json", "sts/db", Some("status-statefulset.json"));
}

#[test]
fn a_template_with_shell_operators_is_finished_or_aborted() {
    is_finished_and_aborted("shell-operators.json", "deploy/shell", None);
}

#[test]
fn a_pool_is_finished_after_a_kill_or_aborted_at_its_gate() {
    let assert_let_go = |lab: &Lab| {
        assert!(
            lab.cordoned().is_empty() && lab.nodes().iter().all(|node| node.our_annotations().is_empty())
        );
    };
    {
        let lab = lab!(0);
        add_gated_pool(&lab, &sample("pool-killed.json"));
        lab.reboot(&lab.node(1), "v1.34.3");
        lab.run(&format!("approve nodes -l pool=workers {} --timeout 2m --yes", pools::upgrading(&lab)))
            .done();
        assert_eq!(lab.lines("asked"), [lab.node(2)]);
        assert_let_go(&lab);
    }
    let lab = lab!(0);
    add_gated_pool(&lab, &sample("pool.json"));
    let status = lab.run("status nodes -l pool=workers -o json").done();
    assert_eq!(status.rollout().standing(), ("awaiting-approval", 1, 3));
    assert_keeps_fields("status-pool.json", &status.json());
    lab.run("abort nodes -l pool=workers --timeout 2m --yes").done();
    assert_let_go(&lab);
}

#[test]
fn the_journal_gives_the_same_report() {
    let (lab, then) = (lab!(0), sample("report.json"));
    let shift = Timestamp::now().duration_since(time(&then["operations"][0]["began"]))
        - SignedDuration::from_hours(1);
    let recent = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        entry["at"] = json!(time(&entry["at"]) + shift);
        format!("{entry}\n")
    };
    lab.write(
        "state/rollgate/journal.jsonl",
        sample_text("journal.jsonl").lines().map(recent).collect::<String>(),
    );
    // With no cluster to ask, what is left changed comes from the journal too.
    lab.proxy.cut();
    let today =
        lab.rollgate("report -o json").env("XDG_STATE_HOME", lab.folder().join("state")).run().done().json();

    assert_keeps_fields("report.json", &today);
    let changes = json_patch::diff(&then["operations"], &today["operations"]);
    let is_loss = |change: &Value| {
        let path = change["path"].text();
        change["op"] != "add" && !path.ends_with("/at") && !path.ends_with("/began")
    };
    assert_eq!(json!(changes).items().iter().find(|change| is_loss(change)), None);
}

#[test]
fn the_config_and_the_theme_still_apply() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.write("config/rollgate/config.toml", sample_text("config.toml"));
    lab.write("config/rollgate/themes/sample.toml", sample_text("theme.toml"));
    let configured = |line| lab.rollgate(line).env("XDG_CONFIG_HOME", lab.folder().join("config"));
    configured("start ds/agent --image main=agent:v2 --dry-run").run().done().says("9m");

    let console = configured("").env("COLORTERM", "truecolor").in_terminal(100, 30);
    console.sees("agent");
    assert_eq!(console.screen().cell(15, 50).unwrap().bgcolor(), vt100::Color::Rgb(0x10, 0x20, 0x30));
}
