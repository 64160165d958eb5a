//! The judge's findings in words: what was seen, or what would settle it.

use jiff::SignedDuration;

use super::{
    judge::{Comparison, Judgment, Reason},
    measured::Observed,
    signal::show,
};
use crate::model::{Metric, text};

pub const NO_LABEL: &str =
    "its series have no label `pod` or `node`; aggregate by one, or set `max` or `min`";

pub fn explain(
    result: &Comparison,
    metric: &Metric,
    is_limit: bool,
    noun: &str,
    worst: Option<&Observed>,
) -> String {
    let [new, old] = [result.new, result.old].map(|value| show(&metric.name, value));
    let who =
        worst.filter(|_| !noun.is_empty()).map_or("it".to_owned(), |one| format!("{noun} {}", one.name));
    let against = format!("{new} against {old} on the old {noun}s");
    let limits = [("min", metric.min), ("max", metric.max)].into_iter().filter(|(_, limit)| limit.is_some());
    let limits = text::names(limits.map(|(key, limit)| format!("{key} {}", show(&metric.name, limit))));
    let reason = match result.judgment {
        Judgment::Fine if is_limit => return format!("{new} is within its limit ({limits})"),
        Judgment::Worse if is_limit => return format!("{new} is beyond its limit ({limits})"),
        Judgment::Fine | Judgment::Worse => {
            let ratio = result
                .new
                .zip(result.old)
                .map(|(new, old)| new / old)
                .filter(|ratio| (0.1..1e3).contains(ratio));
            return ratio
                .map_or(against, |ratio| format!("{ratio:.1} times the old {noun}s' ({new} against {old})"));
        }
        Judgment::NoData if worst.is_none() => return format!("no {noun} to measure is new and ready"),
        Judgment::NoData if worst.is_some_and(|one| one.series.is_none()) => {
            return format!("there is no series for {who}");
        }
        Judgment::NoData => return format!("the latest samples of {who} are missing, or NaN"),
        Judgment::Unclear(reason) => reason,
    };
    match reason {
        Reason::TooEarly(seconds) => {
            format!(
                "too few samples since the warm-up; {} more will settle it",
                text::duration(SignedDuration::from_secs(seconds))
            )
        }
        Reason::Unconfirmed => {
            format!("{against}, which may be its warm-up; a few more samples will settle it")
        }
        Reason::Recovering => {
            format!("{against}, and still moving towards them; a longer soak would settle it")
        }
        Reason::FewOld(0) => format!(
            "no old {noun} has data to compare with; end a count of errors with `or 0 * ...`, or set a `max` or `min`"
        ),
        Reason::FewOld(_) => {
            format!("only one old {noun} has data, and it takes two; a `max` or `min` needs none")
        }
        Reason::Close(Some(canaries)) => {
            format!(
                "{against}, too close to call; {canaries} canaries would settle it, with `start --canary {canaries}`"
            )
        }
        Reason::Close(None) if metric.has_limit() => {
            format!(
                "{against}, too close to call; a longer soak may settle it, or leave `tolerance` and `worse` out to judge by the limit alone"
            )
        }
        Reason::Close(None) => {
            format!(
                "{against}, too close to call for how much those differ; a longer soak may settle it, or a `max` or `min`"
            )
        }
        Reason::StandsOut => format!("{who} stands out, at {against}; a longer soak may settle it"),
        Reason::Rare => {
            format!("{who} has had some, and the old {noun}s none; a longer soak would tell whether it lasts")
        }
        Reason::Idle => format!("it is 0 on the old {noun}s too; traffic would settle it"),
        Reason::Counter => {
            format!("it only rises, as a counter does, and a new {noun}'s starts again; compare its rate()")
        }
        Reason::Negative => "it is negative, so there is no ratio to judge; set a `max` or `min`".into(),
    }
}
