//! An Event, from its document.

use super::{prose, word};
use crate::model::{DynamicObject, Event};

const TIMES: [&str; 4] = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/firstTimestamp"];

pub fn event(document: DynamicObject) -> Event {
    let text = |pointer| document.text(pointer).unwrap_or_default();
    Event {
        involved_kind: word(text("/involvedObject/kind")),
        involved_name: word(text("/involvedObject/name")),
        involved_uid: text("/involvedObject/uid").into(),
        container: word(text("/involvedObject/fieldPath").split(['{', '}']).nth(1).unwrap_or_default()),
        warning: text("/type") == "Warning",
        reason: word(text("/reason")),
        message: prose(text("/message")),
        at: TIMES.iter().filter_map(|pointer| document.time(pointer)).max().unwrap_or(document.meta.created),
        meta: document.meta,
    }
}
