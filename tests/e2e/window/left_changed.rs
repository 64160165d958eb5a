//! What is left changed has no age.

use jiff::SignedDuration;

use super::*;

#[test]
fn the_report_lists_a_gate_that_is_older_than_since() {
    let lab = lab!(2);
    lab.daemon_set("agent").create();
    lab.run(START).done();
    let journal = lab.home(User::Operator).join(".local/state/rollgate/journal.jsonl");
    let aged = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        entry["at"] = json!(jiff::Timestamp::now() - SignedDuration::from_hours(72));
        format!("{entry}\n")
    };
    let lines: String = std::fs::read_to_string(&journal).unwrap().lines().map(aged).collect();
    std::fs::write(&journal, lines).unwrap();

    for line in ["report -o json", "report ds/agent -o json"] {
        let report = lab.run(line).done().says("OnDelete").json();
        assert_eq!((&report["operations"], &report["leftChanged"][0]["live"]), (&json!([]), &json!(true)));
    }
    lab.rollgate("report ds/agent").by(User::Colleague).run().done().says("OnDelete");
}
