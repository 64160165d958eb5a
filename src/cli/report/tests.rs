use std::cell::Cell;

use serde_json::{Value, json};

use super::*;
use crate::rollout::fixtures::at;

/// An entry of the operation on the rollout of the same name.
fn entry(second: i64, name: &str, event: &str) -> JournalEntry {
    let (event, ending) = event.split_once(' ').unwrap_or((event, ""));
    let entry = json!({
        "version": 1, "at": at(second), "context": "c", "server": "s", "user": "u", "operation": name,
        "kind": "DaemonSet", "namespace": "n", "name": name, "event": event,
        "verb": "start", "summary": "s", "images": [], "width": 1, "accepted": [],
        "write": "evict", "units": ["node"], "refusal": null, "ending": ending, "message": "m", "leftChanged": [],
    });
    serde_json::from_value(entry).unwrap()
}

fn numbered(journal: &[JournalEntry]) -> impl Iterator<Item = Result<(u64, JournalEntry), String>> {
    (0..).zip(journal.iter().cloned()).map(Ok)
}

#[test]
fn operations_that_overlap_come_whole_and_in_the_order_in_which_they_began() {
    let journal = [
        entry(0, "old", "approval"),
        entry(1, "long", "approval"),
        entry(2, "old", "outcome finished"),
        entry(10, "killed", "approval"),
        entry(11, "killed", "sending"),
        entry(12, "long", "sending"),
        entry(13, "long", "answer"),
        entry(14, "long", "outcome gated"),
    ];
    let survey = Survey::of(numbered(&journal), at(5), |_| true).unwrap();
    let brief = |operation: Result<OperationReport, String>| {
        let operation = json!(operation.unwrap());
        json!([operation["name"], operation["writes"][0]["result"], operation["ending"]])
    };
    let from_start = numbered(&journal).skip(survey.start as usize);
    let found: Value = operation::gather(from_start, survey.last_offsets).map(brief).collect();
    assert_eq!(found, json!([["long", "done", "gated"], ["killed", "unanswered", null]]));
}

#[test]
fn an_operation_is_given_up_before_the_next_is_read_even_if_it_never_ended() {
    let pair = |number: i64| ["approval", "sending"].map(|event| entry(number, &number.to_string(), event));
    let journal: Vec<_> = (0..50).flat_map(pair).collect();
    let survey = Survey::of(numbered(&journal), at(0), |_| true).unwrap();
    let read = Cell::new(0);
    let entries = numbered(&journal).inspect(|_| read.set(read.get() + 1));
    let read_by_each: Vec<_> = operation::gather(entries, survey.last_offsets).map(|_| read.take()).collect();
    assert_eq!(read_by_each, [2; 50]);
}

#[test]
fn of_what_is_old_only_the_rollouts_that_did_not_finish_are_kept() {
    let mut journal = vec![entry(0, "killed", "approval")];
    for ending in ["finished", "gated", "halted"] {
        journal.extend([entry(0, ending, "approval"), entry(1, ending, &format!("outcome {ending}"))]);
    }
    let survey = Survey::of(numbered(&journal), at(100), |_| true).unwrap();
    let kept: Vec<_> = survey.last_known.keys().map(|(_, _, name)| name.as_str()).collect();
    assert_eq!((kept, survey.last_offsets.len()), (vec!["gated", "halted", "killed"], 0));
}
