//! A window as a playbook or the config file has it.

use jiff::{SignedDuration, civil::Weekday, tz::TimeZone};
use serde::Deserialize;

use crate::model::{RecurringWindow, WEEK, text};

const FULL_WEEK: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// When units may begin. One that ends before it begins runs past midnight.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Window"))]
#[serde(deny_unknown_fields)]
pub struct WindowDocument {
    /// The days on which it opens, such as [Sat, Sun]. The default is every day.
    #[serde(default = "every_day")]
    days: Vec<String>,
    /// Such as "02:00".
    from: String,
    /// Such as "04:30", or "24:00".
    to: String,
    /// A time zone's name, such as Europe/Berlin or UTC.
    zone: String,
}

fn every_day() -> Vec<String> {
    WEEK.map(String::from).into()
}

impl TryFrom<WindowDocument> for RecurringWindow {
    type Error = String;

    fn try_from(WindowDocument { days, from, to, zone }: WindowDocument) -> Result<Self, String> {
        let mut days = days.iter().map(|day| weekday(day)).collect::<Result<Vec<_>, _>>()?;
        days.sort_by_key(|day| day.to_monday_zero_offset());
        days.dedup();
        let (from, to) = (time_of_day("from", &from)?, time_of_day("to", &to)?);
        match () {
            () if days.is_empty() => Err("days: it would never open; leave `days` out for every day".into()),
            () if from == to || from.as_hours() == 24 => {
                Err("`from` and `to` leave no time between them; a whole day is from 00:00 to 24:00".into())
            }
            () => Ok(Self { days, from, to, zone: time_zone(&zone)? }),
        }
    }
}

fn weekday(name: &str) -> Result<Weekday, String> {
    let is_named =
        |at: &usize| [WEEK[*at], FULL_WEEK[*at]].iter().any(|day| day.eq_ignore_ascii_case(name.trim()));
    let day = (0..WEEK.len()).find(is_named).and_then(|at| Weekday::Monday.cycle_forward().nth(at));
    day.ok_or_else(|| format!("days: {name:?} is not a day; list any of {}", WEEK.join(", ")))
}

fn time_of_day(key: &str, text: &str) -> Result<SignedDuration, String> {
    let time = jiff::civil::Time::strptime("%H:%M", text.trim()).ok();
    let since_midnight = time.map(|time| time.duration_since(jiff::civil::Time::midnight()));
    since_midnight
        .or((text.trim() == "24:00").then_some(SignedDuration::from_hours(24)))
        .ok_or_else(|| format!("{key}: {text:?} is not a time of day such as 02:00 or 23:30"))
}

fn time_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        let known: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
        let hint = text::nearest(name, known.iter().map(String::as_str).filter(|zone| zone.contains('/')))
            .unwrap_or("Europe/Berlin");
        format!("zone: {name:?} is not a time zone; give a name such as {hint}")
    })
}
