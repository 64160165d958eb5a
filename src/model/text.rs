//! Words for people: counts, lists, durations, and text that is safe to print.

use std::{borrow::Cow, fmt::Display};

use jiff::SignedDuration;

use super::IntOrPercent;

/// How many names a list gives before it counts the rest.
const NAMED: usize = 5;

/// Drops what a terminal would obey, and what would reorder the line. Line breaks become spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let spaced = text.chars().map(|c| if matches!(c, '\n' | '\t') { ' ' } else { c });
    spaced.filter(|c| !unsafe_char(*c)).collect::<String>().into()
}

/// A version 1 journal may name a command with its key in the console, as in "`abort` (U)".
pub fn without_keys(text: &str) -> String {
    let mut parts = text.split("` (");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |kept, part| match part.as_bytes() {
        [key, b')', ..] if key.is_ascii_alphabetic() => format!("{kept}`{}", &part[2..]),
        _ => format!("{kept}` ({part}"),
    })
}

/// "pod a", "pods a, b".
pub fn listed<T: Display>(noun: &str, all: impl IntoIterator<Item = T>) -> String {
    let all: Vec<_> = all.into_iter().collect();
    format!("{noun}{} {}", if all.len() == 1 { "" } else { "s" }, names(all))
}

/// "1 node", "3 nodes".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c, d, e and 7 more".
pub fn names<T: Display>(all: impl IntoIterator<Item = T>) -> String {
    let mut all = all.into_iter();
    let named: Vec<_> = all.by_ref().take(NAMED).map(|name| name.to_string()).collect();
    match all.count() {
        0 => named.join(", "),
        rest => format!("{} and {rest} more", named.join(", ")),
    }
}

/// "45s", "2m", "2m30s", "1h42m", "12d": never more than two parts.
pub fn duration(span: SignedDuration) -> String {
    let seconds = span.as_secs().max(0);
    let (big, big_unit, small, small_unit) = match seconds {
        ..60 => (seconds, "s", 0, ""),
        60..600 => (seconds / 60, "m", seconds % 60, "s"),
        600..3600 => (seconds / 60, "m", 0, ""),
        3600..172_800 => (seconds / 3600, "h", seconds % 3600 / 60, "m"),
        _ => (seconds / 86_400, "d", 0, ""),
    };
    if small == 0 { format!("{big}{big_unit}") } else { format!("{big}{big_unit}{small}{small_unit}") }
}

/// Reads "90s", "2m" or "1h30m".
pub fn parse_duration(text: &str) -> Result<SignedDuration, String> {
    parse_at_least(text, SignedDuration::ZERO)
}

pub fn parse_namespace(text: &str) -> Result<String, String> {
    let is_label =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if is_label {
        Ok(text.into())
    } else {
        Err("a namespace has lower-case letters, digits and dashes".into())
    }
}

pub fn parse_positive(text: &str) -> Result<IntOrPercent, String> {
    let amount: IntOrPercent = text.parse()?;
    if amount.of(1) > 0 { Ok(amount) } else { Err("it must be above 0".into()) }
}

/// Reads a time limit, which nothing could meet if it were zero.
pub fn parse_limit(text: &str) -> Result<SignedDuration, String> {
    parse_at_least(text, SignedDuration::from_secs(1))
}

fn parse_at_least(text: &str, shortest: SignedDuration) -> Result<SignedDuration, String> {
    const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 365);
    let parsed = if text.trim() == "0" { Ok(SignedDuration::ZERO) } else { text.trim().parse() };
    let span = parsed.map_err(|_| format!("{text:?} is not a duration such as 90s, 2m or 1h30m"))?;
    if (shortest..=LONGEST).contains(&span) {
        return Ok(span);
    }
    Err(format!("{text:?} is out of range; give from {} to {}h", duration(shortest), LONGEST.as_hours()))
}

/// At most `most` characters, with an ellipsis if some were cut.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The candidate that `wanted` is most likely a slip for, if any is.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = shortened(wanted, 60).to_lowercase();
    let likeness =
        |candidate: &str| strsim::normalized_damerau_levenshtein(&wanted, &candidate.to_lowercase());
    let best = candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|candidate| likeness(candidate) >= 0.6)
}

/// The candidates that look like `wanted`, nearest first; or the first few, when none does.
pub fn near<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let distance = |candidate: &str| {
        if candidate.contains(wanted) { 1 } else { strsim::damerau_levenshtein(wanted, candidate) }
    };
    let mut ranked: Vec<_> =
        candidates.into_iter().map(|candidate| (distance(candidate), candidate)).collect();
    ranked.sort_unstable();
    let close = ranked.iter().filter(|(distance, _)| *distance <= 2.max(wanted.len() / 3)).count();
    ranked.into_iter().take(if close == 0 { NAMED } else { close.min(NAMED) }).map(|(_, name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_marks_are_dropped() {
        assert_eq!(printable("a\x1b[2J\u{9b}b\u{202e}c\nd 한"), "a[2Jbc d 한");
    }

    #[test]
    fn only_a_key_is_taken_from_behind_a_command() {
        assert_eq!(without_keys("`abort` (U) or `x` (later) (U)"), "`abort` or `x` (later) (U)");
    }

    #[test]
    fn durations_have_at_most_two_parts() {
        let shown = [-5, 45, 120, 150, 725, 6120, 1_100_000].map(|s| duration(SignedDuration::from_secs(s)));
        assert_eq!(shown, ["0s", "45s", "2m", "2m30s", "12m", "1h42m", "12d"]);
    }

    #[test]
    fn durations_that_would_overflow_a_clock_are_refused() {
        assert_eq!(parse_duration("1h30m"), Ok(SignedDuration::from_mins(90)));
        assert!(["-1s", "999999999h", "soon", "5"].iter().all(|text| parse_duration(text).is_err()));
    }

    #[test]
    fn a_duration_out_of_range_is_told_the_range() {
        assert_eq!(parse_limit("0").unwrap_err(), r#""0" is out of range; give from 1s to 8760h"#);
        assert!(parse_duration("8761h").unwrap_err().ends_with("from 0s to 8760h"));
    }

    #[test]
    fn near_names_put_the_typo_first() {
        assert_eq!(near("mian", ["sidecar", "main"]), ["main"]);
        assert_eq!(near("zzzzzz", ["b", "a"]), ["a", "b"]);
    }
}
