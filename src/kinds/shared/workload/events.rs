//! The Events that bear on a rollout.

use std::{collections::HashSet, sync::Arc};

use crate::{
    model::{Event, Objects, Reader, Resource, WatchKey},
    rollout::Rollout,
};

/// The screen has room for few, and a failure's cause is among the latest.
const MAX_EVENTS: usize = 200;

fn namespace_events<'a>(reader: &Reader<'a>, rollout: &Rollout) -> Objects<'a, Event> {
    reader.peek(WatchKey::within(Resource::EVENTS, &rollout.target.key.namespace)).unwrap_or_default()
}

/// Why the controller cannot create a pod, if it has said so since the last approval.
pub fn creation_failure(reader: &Reader, rollout: &Rollout) -> Option<String> {
    let recent = |event: &Event| match &rollout.record {
        Some(record) => event.at > record.approved_at.unwrap_or(record.started_at),
        None => reader.now.duration_since(event.at) < rollout.ready_within(),
    };
    let failures = namespace_events(reader, rollout).iter().filter(|event| event.reason == "FailedCreate");
    let latest = failures
        .filter(|event| event.involved_uid == rollout.uid && recent(event))
        .max_by_key(|event| event.at)?;
    Some(format!("FailedCreate: {}", latest.message))
}

/// Whether a controller could have added this to its own name: ordinals, hashes and random letters, which have no vowels.
fn is_generated(suffix: &str) -> bool {
    let is_ordinal = |part: &str| part.bytes().all(|c| c.is_ascii_digit());
    let is_random = |part: &str| part.len() >= 5 && !part.contains(['a', 'e', 'i', 'o', 'u', 'y']);
    suffix.split('-').all(|part| is_ordinal(part) || is_random(part))
}

/// Keeps the events about the workload and what it has made, which includes pods that are gone.
pub fn gather_events(reader: &Reader, rollout: &mut Rollout) {
    let prefix = format!("{}-", rollout.target.key.name);
    let machines: HashSet<_> =
        rollout.units.iter().filter(|unit| unit.machine.is_some()).map(|unit| &unit.id).collect();
    let ours = |event: &&Arc<Event>| {
        event.involved_uid == rollout.uid
            || event.involved_name.strip_prefix(&prefix).is_some_and(is_generated)
            || machines.contains(&event.involved_uid)
    };
    rollout.events = latest(namespace_events(reader, rollout).iter().filter(ours));
}

pub fn latest<'e>(events: impl Iterator<Item = &'e Arc<Event>>) -> Vec<Arc<Event>> {
    let mut events: Vec<_> = events.collect();
    // Times are whole seconds, but a name ends in its nanosecond.
    events.sort_by_key(|event| std::cmp::Reverse((event.at, event.meta.name())));
    events.into_iter().take(MAX_EVENTS).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_with_a_longer_name_is_another() {
        let suffixes = ["x7k2p", "6f75bcbb77-x7k2p", "3", "0-1", "proxy", "proxy-x7k2p", "dns-x7k2p"];
        assert_eq!(suffixes.map(is_generated), [true, true, true, true, false, false, false]);
    }

    #[test]
    fn events_of_one_second_keep_their_order() {
        let events = ["agent.18a0", "agent.18a1"].map(|name| {
            let mut event = Event::default();
            event.meta.key.name = name.into();
            Arc::new(event)
        });
        assert_eq!(latest(events.iter())[0].meta.name(), "agent.18a1");
    }
}
