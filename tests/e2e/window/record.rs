//! The journal, the report and Events.

use std::fs;
use std::path::PathBuf;

use super::*;

fn journals(lab: &Lab) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![lab.home(User::Operator).join(".local/state/rollgate")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    assert!(!files.is_empty(), "there is no journal");
    files
}

#[test]
fn the_report_says_who_did_what_and_what_is_still_borrowed() {
    let lab = lab!(3);
    let flux = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}}});
    lab.daemon_set("agent").with(flux).create();
    lab.run(&format!("{START} --on {} --accept foreign-owner", lab.node(1))).done();
    lab.run("report -o json").done().json();
    for format in ["markdown", "json"] {
        let report = lab.run(&format!("report -o {format}")).done();
        report
            .says("operator")
            .says(lab.node(1))
            .says("agent:v2")
            .says("OnDelete")
            .says("foreign-owner")
            .never_says(lab.node(2));
    }
    lab.run(&format!("{APPROVE} --accept foreign-owner")).done();
    lab.run("report").done().says(lab.node(0)).says(lab.node(2));
}

#[test]
fn an_approval_is_an_event_with_the_name_that_the_server_knows() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(START).done();
    lab.grant_impersonation();
    lab.rollgate(&format!("{APPROVE} --as release-bot --as-group operators")).by(User::Limited).run().done();
    let notes: Vec<_> = lab.our_events().iter().map(|event| event["note"].text().to_lowercase()).collect();
    assert!(notes.iter().any(|note| note.contains("release-bot") && note.contains("approv")), "{notes:?}");
}

#[test]
fn a_write_is_in_the_journal_before_it_is_sent_and_a_torn_line_loses_nothing_else() {
    let lab = lab!(4);
    lab.daemon_set("agent").create();
    lab.run(&format!("{START} --on {}", lab.node(0))).done();
    let (driver, eviction) = approve_until_midway(&lab, "");
    driver.kill();
    let written: String = journals(&lab).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(written.contains(eviction.request.name()) && !written.contains("operator-token"), "{written}");
    drop(eviction);

    for file in journals(&lab) {
        fs::write(&file, fs::read_to_string(&file).unwrap() + "{\"version\":1,\"at\":\"20").unwrap();
    }
    lab.run("report").done().says(lab.node(0));
    lab.lapse_leases();
    lab.run(APPROVE).done();
    let report = lab.run("report").done();
    assert!((0..4).all(|index| report.mentions(&lab.node(index))), "{report}");
}

#[test]
fn a_secret_in_a_patch_reaches_neither_the_journal_nor_an_event() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    let container = json!({"name": "main", "env": [{"name": "PASSWORD", "value": "hunter2"}]});
    lab.write(
        "change.json",
        json!({"spec": {"template": {"spec": {"containers": [container]}}}}).to_string(),
    );
    lab.run("start ds/agent --patch-file change.json --soak 1s --yes").done();
    assert!(journals(&lab).iter().all(|file| !fs::read_to_string(file).unwrap().contains("hunter2")));
    assert!(!json!(lab.our_events()).to_string().contains("hunter2"));
}

#[test]
fn with_no_place_for_the_journal_nothing_is_changed() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    let file = lab.write("not-a-folder", "");
    let outcome = lab.rollgate(START).env("XDG_STATE_HOME", file).run().says("not-a-folder");
    assert!(matches!(outcome.code, Some(1 | 3)), "{outcome}");
    lab.proxy.assert_no_changes();
}

#[test]
fn a_report_with_nothing_to_tell_is_no_error() {
    let lab = lab!(0);
    lab.run("report -o json").done().json();
    lab.run("report").done();
}
