//! The fields of a write dialog, and the request that they make.

use std::{path::PathBuf, str::FromStr};

use super::slot::{Slot, slots};
use crate::{
    kinds::{Change, Verb},
    model::{IntOrPercent, Name, text},
    plan::{CHECK_TIMEOUT, CanaryChoice, DrainOptions, Intent, Options, Request, Until},
    rollout::{Order, Rollout, Target},
    ui::{link::Draft, widgets::Field},
};

#[derive(Debug)]
pub enum Control {
    /// With what leaving it empty means.
    Text(Field, String),
    Toggle(bool),
}

#[derive(Debug)]
pub struct Form {
    pub target: Target,
    pub verb: Verb,
    picks: Vec<Name>,
    base: Options,
    pub entries: Vec<(Slot, Control)>,
}

impl Form {
    /// For `start`, `picks` are the canaries.
    pub fn new(verb: Verb, rollout: &Rollout, picks: Vec<Name>, base: Options) -> Self {
        let text = |hint: &str| Control::Text(Field::default(), hint.to_owned());
        let filled = |value: Option<String>, hint: &str| {
            Control::Text(Field::new(value.unwrap_or_default()), hint.to_owned())
        };
        let record = rollout.record.as_ref();
        let soak =
            base.soak.or(record.map(|record| record.soak)).or(base.default_soak).unwrap_or(rollout.soak());
        let width = base
            .width
            .or(record.and_then(|record| record.width))
            .or(base.default_width)
            .unwrap_or(rollout.width());
        let control = |slot: &Slot| match slot {
            Slot::Image(_, image) => filled(Some(image.clone()), "unchanged"),
            Slot::Exec => filled(base.exec.clone(), "by hand"),
            Slot::Check => filled(base.check.clone(), "none"),
            Slot::Canary => filled(Some(picks.join(",")).filter(|_| rollout.order == Order::Any), "1"),
            Slot::Soak => text(&text::duration(soak)),
            Slot::Width => text(&width.to_string()),
            Slot::To => {
                text(if record.is_some_and(|record| !record.gates.is_empty()) { "next gate" } else { "all" })
            }
            Slot::Until => text(if base.until.is_some() { "window" } else { "none" }),
            Slot::ReadyWithin => text(&text::duration(base.ready_within.unwrap_or(rollout.ready_within()))),
            Slot::CheckTimeout => text(&text::duration(base.check_timeout.unwrap_or(CHECK_TIMEOUT))),
            Slot::GracePeriod => text("its own"),
            Slot::Version => text("unchanged"),
            Slot::Restart | Slot::HandOff | Slot::TrafficSafe => Control::Toggle(false),
            Slot::ByZone => Control::Toggle(base.by_zone),
            Slot::AbortOnFailure => Control::Toggle(base.abort_on_failure),
            _ => text("none"),
        };
        let entries = slots(verb, rollout).into_iter().map(|slot| (slot.clone(), control(&slot))).collect();
        Self { target: rollout.target.clone(), verb, picks, base, entries }
    }

    pub fn draft(&self) -> Result<Draft, String> {
        let mut asked = Asked { options: self.base.clone(), ..Asked::default() };
        for (slot, control) in &self.entries {
            match control {
                Control::Toggle(on) => asked.toggle(slot, *on),
                Control::Text(field, _) => {
                    asked.read(slot, field.text()).map_err(|cause| format!("{}: {cause}", slot.label()))?
                }
            }
        }
        let Asked { options, change, patch_file, canary, gates, reach, hand_off, drain } = asked;
        let picks = self.picks.clone();
        let intent = match self.verb {
            Verb::Start => Intent::Start { change, canary, gates },
            Verb::Approve if hand_off && reach.is_some() => {
                return Err("hand-off goes all the way; leave `to` empty".into());
            }
            Verb::Approve if !hand_off => Intent::Approve { reach },
            Verb::Approve | Verb::HandOff => Intent::HandOff,
            Verb::Replace => Intent::Replace(picks),
            Verb::Hold => Intent::Hold,
            Verb::Abort => Intent::Abort,
            Verb::Release => Intent::Release,
            Verb::Drain => Intent::Drain(picks, drain),
            Verb::Uncordon => Intent::Uncordon(picks),
        };
        Ok(Draft { request: Request { target: self.target.clone(), intent, options }, patch_file })
    }
}

#[derive(Default)]
struct Asked {
    options: Options,
    change: Change,
    patch_file: Option<PathBuf>,
    canary: CanaryChoice,
    gates: Vec<IntOrPercent>,
    reach: Option<IntOrPercent>,
    hand_off: bool,
    drain: DrainOptions,
}

impl Asked {
    fn toggle(&mut self, slot: &Slot, on: bool) {
        match slot {
            Slot::Restart => self.change.restart = on,
            Slot::TrafficSafe => self.change.traffic_safe = on,
            Slot::ByZone => self.options.by_zone = on,
            Slot::AbortOnFailure => self.options.abort_on_failure = on,
            Slot::HandOff => self.hand_off = on,
            _ => {}
        }
    }

    fn read(&mut self, slot: &Slot, typed: &str) -> Result<(), String> {
        let given = (!typed.is_empty()).then(|| typed.to_owned());
        let list = || typed.split(',').map(str::trim).filter(|item| !item.is_empty());
        match slot {
            Slot::Exec => self.options.exec = given,
            Slot::Check => self.options.check = given,
            Slot::Reason => self.options.reason = given,
            _ if typed.is_empty() => {}
            Slot::Image(_, now) if now == typed => {}
            Slot::Image(..) if typed.contains(' ') => return Err("an image has no spaces".into()),
            Slot::Image(container, _) => self.change.images.push((container.clone(), typed.to_owned())),
            Slot::Version => self.change.version = given,
            Slot::PatchFile => self.patch_file = Some(with_home(typed)),
            Slot::ToRevision => self.change.to_revision = Some(number(typed.trim_start_matches('#'))?),
            Slot::Canary if typed == "per-zone" || typed.parse::<i64>().is_ok() => {
                self.canary = typed.parse()?
            }
            Slot::Canary => self.canary = CanaryChoice::On(list().map(Name::from).collect()),
            Slot::Gates => self.gates = list().map(amount).collect::<Result<_, _>>()?,
            Slot::To => self.reach = Some(amount(typed)?),
            Slot::Width => self.options.width = Some(amount(typed)?),
            Slot::Soak => self.options.soak = Some(text::parse_duration(typed)?),
            Slot::Settle => self.options.settle = Some(text::parse_duration(typed)?),
            Slot::ReadyWithin => self.options.ready_within = Some(text::parse_limit(typed)?),
            Slot::CheckTimeout => self.options.check_timeout = Some(text::parse_limit(typed)?),
            Slot::Timeout => self.options.timeout = Some(text::parse_duration(typed)?),
            Slot::Until => self.options.until = Some(typed.parse::<Until>()?),
            Slot::GracePeriod => self.drain.grace_seconds = Some(number(typed)?),
            Slot::PodSelector => self.drain.pod_selector = given,
            Slot::Restart | Slot::TrafficSafe | Slot::ByZone | Slot::HandOff | Slot::AbortOnFailure => {}
        }
        Ok(())
    }
}

fn number<T: FromStr>(typed: &str) -> Result<T, String> {
    typed.parse().map_err(|_| format!("{typed:?} is not a whole number"))
}

fn amount(typed: &str) -> Result<IntOrPercent, String> {
    match typed.parse()? {
        IntOrPercent::Count(0) | IntOrPercent::Percent(0) => Err("it must be at least 1, or 1%".into()),
        amount => Ok(amount),
    }
}

/// No shell has expanded a path typed here.
fn with_home(path: &str) -> PathBuf {
    path.strip_prefix("~/")
        .and_then(|rest| Some(std::env::home_dir()?.join(rest)))
        .unwrap_or_else(|| path.into())
}
