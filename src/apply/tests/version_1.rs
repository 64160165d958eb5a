//! What the first release wrote, in `tests/fixtures/v1`, opens with nothing lost.

use serde_json::{Value, json};

use crate::{apply::JournalEntry, kinds::nodes::cordon::NodeRecord, rollout::Record};

fn sample(file: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/fixtures/v1/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Fields may have been added since.
#[track_caller]
fn assert_whole(stored: &str, opened: Value) {
    let changes = json_patch::diff(&serde_json::from_str(stored).unwrap(), &opened);
    let losses: Vec<_> = changes.iter().filter(|change| json!(change)["op"] != "add").collect();
    assert!(losses.is_empty(), "{losses:?} in {stored}");
}

#[track_caller]
fn assert_record_whole(object: &Value) {
    let stored = object["metadata"]["annotations"]["rollgate/record"].as_str().unwrap();
    assert_whole(stored, serde_json::from_str(&Record::parse(stored).unwrap().to_annotation()).unwrap());
}

#[test]
fn each_workloads_record_opens_whole() {
    for file in ["daemonset.json", "deployment.json", "statefulset.json", "shell-operators.json"] {
        assert_record_whole(&serde_json::from_str::<Value>(&sample(file)).unwrap()["gated"]);
    }
}

#[test]
fn a_pools_record_and_its_node_marks_open_whole() {
    let nodes = ["pool.json", "pool-killed.json"]
        .map(|file| serde_json::from_str::<Vec<Value>>(&sample(file)).unwrap())
        .concat();
    nodes.iter().for_each(assert_record_whole);
    let marks: Vec<_> =
        nodes.iter().filter_map(|node| node["metadata"]["annotations"]["rollgate/node"].as_str()).collect();
    assert_eq!(marks.len(), 3);
    for stored in marks {
        assert_whole(stored, json!(serde_json::from_str::<NodeRecord>(stored).unwrap()));
    }
}

#[test]
fn each_line_of_the_journal_opens_whole() {
    for stored in sample("journal.jsonl").lines() {
        assert_whole(stored, json!(serde_json::from_str::<JournalEntry>(stored).unwrap()));
    }
}
