//! A maintenance window that recurs by day, on the wall clock of its own time zone.

use std::fmt;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, Weekday},
    tz::{AmbiguousOffset, TimeZone},
};

use super::text;

pub const WEEK: [&str; 7] = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq)]
pub struct RecurringWindow {
    /// The days on which it opens.
    pub days: Vec<Weekday>,
    /// Both count from midnight. With `to` before `from`, it ends on the next day.
    pub from: SignedDuration,
    pub to: SignedDuration,
    pub zone: TimeZone,
}

/// One time that a window is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    pub begins: Timestamp,
    pub ends: Timestamp,
}

impl RecurringWindow {
    /// The opening that holds `now`, or else the next. Whole days in a row are one opening.
    pub fn opening(&self, now: Timestamp) -> Option<Opening> {
        let yesterday = self.zone.to_datetime(now).date().yesterday().ok()?;
        let days = yesterday.series(jiff::Span::new().days(1)).take(16);
        let mut openings = days.filter_map(|day| self.opening_on(day)).filter(|opening| opening.ends > now);
        let first = openings.next()?;
        Some(openings.fold(first, |whole, next| {
            if next.begins <= whole.ends { Opening { ends: next.ends, ..whole } } else { whole }
        }))
    }

    /// When it closes, if it is open.
    pub fn open_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.opening(now).filter(|opening| opening.begins <= now).map(|opening| opening.ends)
    }

    /// "on Sat 2 Jan at 02:00, in 1d".
    pub fn next_in_words(&self, now: Timestamp) -> String {
        self.opening(now).map_or("never".into(), |Opening { begins, .. }| {
            let when = begins.to_zoned(self.zone.clone()).strftime("%a %-d %b at %H:%M");
            format!("on {when}, in {}", text::duration(begins.duration_since(now)))
        })
    }

    fn opening_on(&self, day: Date) -> Option<Opening> {
        self.days.contains(&day.weekday()).then_some(())?;
        let to = if self.to > self.from { self.to } else { self.to + DAY };
        let opening = Opening { begins: self.reached(day, self.from)?, ends: self.reached(day, to)? };
        (opening.begins < opening.ends).then_some(opening)
    }

    /// The first instant at which the clocks show this time, or have jumped past it.
    fn reached(&self, day: Date, since_midnight: SignedDuration) -> Option<Timestamp> {
        let time = self.zone.to_ambiguous_timestamp(day.at(0, 0, 0, 0).checked_add(since_midnight).ok()?);
        let is_skipped = matches!(time.offset(), AmbiguousOffset::Gap { .. });
        let earlier = time.earlier().ok()?;
        if is_skipped { Some(self.zone.following(earlier).next()?.timestamp()) } else { Some(earlier) }
    }
}

/// "Sat, Sun 02:00-04:30 Europe/Berlin".
impl fmt::Display for RecurringWindow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let days: Vec<_> = self.days.iter().map(|day| WEEK[day.to_monday_zero_offset() as usize]).collect();
        let days = if days.len() == WEEK.len() { "daily".into() } else { days.join(", ") };
        let [from, to] =
            [self.from, self.to].map(|it| format!("{:02}:{:02}", it.as_hours(), it.as_mins() % 60));
        write!(f, "{days} {from}-{to} {}", self.zone.iana_name().unwrap_or("UTC"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In Berlin, with both ends in minutes from midnight.
    fn opening(days: &[Weekday], [from, to]: [i64; 2], now: &str) -> String {
        let [from, to] = [from, to].map(SignedDuration::from_mins);
        let window =
            RecurringWindow { days: days.into(), from, to, zone: TimeZone::get("Europe/Berlin").unwrap() };
        let Opening { begins, ends } = window.opening(now.parse().unwrap()).unwrap();
        format!("{} to {}", begins.strftime("%d %H:%M"), ends.strftime("%d %H:%M"))
    }

    #[test]
    fn a_window_past_midnight_belongs_to_the_day_on_which_it_opens() {
        let friday_night = |now| opening(&[Weekday::Friday], [23 * 60, 2 * 60], now);
        assert_eq!(friday_night("2027-01-02T00:30:00Z"), "01 22:00 to 02 01:00");
        assert_eq!(friday_night("2027-01-01T00:30:00Z"), "01 22:00 to 02 01:00");
        assert_eq!(friday_night("2027-01-02T01:00:00Z"), "08 22:00 to 09 01:00");
    }

    #[test]
    fn a_change_of_clocks_shortens_or_lengthens_the_window() {
        let sunday = |times, now| opening(&[Weekday::Sunday], times, now);
        let (spring, autumn) = ("2027-03-27T12:00:00Z", "2027-10-30T12:00:00Z");
        assert_eq!(sunday([120, 270], spring), "28 01:00 to 28 02:30");
        assert_eq!(sunday([150, 195], spring), "28 01:00 to 28 01:15");
        assert_eq!(sunday([60, 150], spring), "28 00:00 to 28 01:00");
        assert_eq!(sunday([120, 170], spring), "04 00:00 to 04 00:50");
        assert_eq!(sunday([120, 270], autumn), "31 00:00 to 31 03:30");
        assert_eq!(sunday([60, 150], autumn), "30 23:00 to 31 00:30");
    }

    #[test]
    fn whole_days_in_a_row_are_one_opening() {
        let weekend = [Weekday::Saturday, Weekday::Sunday];
        assert_eq!(opening(&weekend, [0, 24 * 60], "2027-01-02T12:00:00Z"), "01 23:00 to 03 23:00");
    }
}
