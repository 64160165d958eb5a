//! Warning Events on the new pods, against the old.

use std::collections::HashMap;

use super::{
    Awaited, Inquiry, Signal, SignalVerdict,
    cohorts::pods_of,
    onsets::{self, Onset},
};
use crate::model::{BuiltIn, Event, Resource, WatchKey, text};

/// A kind of warning counts when the share of new pods that have it is this many times the old pods'.
const TIMES_AS_COMMON: f64 = 3.0;

pub fn signal(inquiry: &Inquiry) -> Result<Signal, Awaited> {
    let Inquiry { reader, rollout, analysis, cohorts } = inquiry;
    let source = match inquiry.judges_nodes() {
        true => WatchKey::all(Resource::EVENTS).with_field("type", "Warning"),
        false => WatchKey::within(Resource::EVENTS, &rollout.target.key.namespace),
    };
    let events = match inquiry.list::<Event>(source)? {
        Ok(events) => events,
        Err(cause) => return Ok(Signal::no_data(BuiltIn::Warnings, inquiry.force(BuiltIn::Warnings), cause)),
    };
    let first_ready = cohorts.new.iter().filter_map(|unit| unit.ready_reported.or(unit.created)).min();
    let mut by_pod = HashMap::<_, Vec<_>>::new();
    for event in events.iter().filter(|event| event.warning && Some(event.at) >= first_ready) {
        by_pod.entry(&event.involved_uid).or_default().push(event);
    }
    let [new, old] = [&cohorts.new, &cohorts.old].map(|units| {
        // Most of the time there is no warning, and then no pod need be looked at.
        let units = if by_pod.is_empty() { &[][..] } else { units };
        let warned = pods_of(units).flat_map(|(unit, pod)| {
            by_pod.get(&pod.meta.uid).into_iter().flatten().map(move |event| (unit, pod, *event))
        });
        (warned.collect::<Vec<_>>(), pods_of(units).count().max(1) as f64)
    });
    if cohorts.old.is_empty() && !new.0.is_empty() {
        let cause = "no old pod is left to show whether the new ones' are usual";
        return Ok(Signal {
            compares: true,
            ..Signal::new(
                BuiltIn::Warnings,
                inquiry.force(BuiltIn::Warnings),
                SignalVerdict::Unclear,
                cause.to_owned(),
            )
        });
    }
    let share = |(warned, pods): &(Vec<(_, _, &std::sync::Arc<Event>)>, f64), reason: &str| {
        warned.iter().filter(|(.., event)| event.reason == reason).count() as f64 / pods
    };
    let unusual = new
        .0
        .iter()
        .filter(|(.., event)| share(&new, &event.reason) > TIMES_AS_COMMON * share(&old, &event.reason));
    let (late, early): (Vec<_>, Vec<_>) = unusual.partition(|(_, pod, event)| {
        event.at.duration_since(pod.start_time.unwrap_or(pod.meta.created)) >= analysis.warm_up
    });
    let describe = |event: &Event| {
        format!("{} on pod {} ({})", event.reason, event.involved_name, text::shortened(&event.message, 80))
    };
    let onsets = late.iter().map(|(unit, _, event)| Onset {
        unit: unit.name.clone(),
        at: event.at,
        what: describe(event),
    });
    let none = "none after the warm-up that the old pods do not have".into();
    let mut signal = onsets::signal(inquiry, BuiltIn::Warnings, onsets.collect(), 0.0, none)
        .measuring(Some(new.0.len() as f64 / new.1), Some(old.0.len() as f64 / old.1));
    let is_warming =
        early.iter().find(|(_, pod, _)| reader.now.duration_since(pod.meta.created) < analysis.warm_up);
    if let Some((.., event)) = is_warming.filter(|_| late.is_empty()) {
        signal.reading.verdict = SignalVerdict::Unclear;
        signal.remark = format!("{}, in its warm-up; a longer soak would settle it", describe(event));
    }
    Ok(signal)
}
