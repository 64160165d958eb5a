//! The fields of a write dialog, and the request that they make.

use std::{path::PathBuf, str::FromStr};

use super::form_field::{FormField, form_fields};
use crate::{
    kinds::{Change, Verb},
    model::{IntOrPercent, Name, text},
    plan::{CHECK_TIMEOUT, CanaryChoice, DrainOptions, Intent, Options, Request, Until},
    rollout::{Order, Rollout, Target},
    ui::{engine_client::RequestDraft, widgets::Field},
};

#[derive(Debug)]
pub enum FieldInput {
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
    pub entries: Vec<(FormField, FieldInput)>,
}

impl Form {
    /// For `start`, `picks` are the canaries.
    pub fn new(verb: Verb, rollout: &Rollout, picks: Vec<Name>, base: Options) -> Self {
        let text = |hint: &str| FieldInput::Text(Field::default(), hint.to_owned());
        let filled = |value: Option<String>, hint: &str| {
            FieldInput::Text(Field::suggesting(value.unwrap_or_default()), hint.to_owned())
        };
        let record = rollout.record.as_ref();
        let recorded = record.map(|record| record.safeguards.clone()).unwrap_or_default();
        let soak =
            base.soak.or(record.map(|record| record.soak)).or(base.default_soak).unwrap_or(rollout.soak());
        let width = base
            .width
            .or(record.and_then(|record| record.width))
            .or(base.default_width)
            .unwrap_or(rollout.width());
        let control = |form_field: &FormField| match form_field {
            FormField::Image(_, image) => filled(Some(image.clone()), "unchanged"),
            FormField::Exec => filled(base.exec.clone(), "by hand"),
            FormField::Surge => filled(base.surge.clone(), "none"),
            FormField::Check => filled(base.check.clone(), "none"),
            FormField::Canary => filled(Some(picks.join(",")).filter(|_| rollout.order == Order::Any), "1"),
            FormField::Soak => text(&text::duration(soak)),
            FormField::Width => text(&width.to_string()),
            FormField::To => {
                text(if record.is_some_and(|record| !record.gates.is_empty()) { "next gate" } else { "all" })
            }
            FormField::Until => text(if base.until.is_some() { "window" } else { "none" }),
            FormField::ReadyWithin => {
                text(&text::duration(base.ready_within.unwrap_or(rollout.ready_within())))
            }
            FormField::CheckTimeout => text(&text::duration(base.check_timeout.unwrap_or(CHECK_TIMEOUT))),
            FormField::Settle => text(&base.settle.or(recorded.settle).map_or("none".into(), text::duration)),
            FormField::Analysis if base.analysis.is_some() => text("as given"),
            FormField::Analysis if recorded.analysis.is_some() => text("as recorded"),
            FormField::GracePeriod => text("its own"),
            FormField::Version | FormField::OsImage | FormField::Kernel => text("unchanged"),
            FormField::Restart | FormField::HandOff | FormField::TrafficSafe => FieldInput::Toggle(false),
            FormField::ByZone => FieldInput::Toggle(base.by_zone.unwrap_or(recorded.by_zone)),
            FormField::AbortOnFailure => {
                FieldInput::Toggle(base.abort_on_failure.unwrap_or(recorded.abort_on_failure))
            }
            _ => text("none"),
        };
        let entries = form_fields(verb, rollout)
            .into_iter()
            .map(|form_field| (form_field.clone(), control(&form_field)))
            .collect();
        Self { target: rollout.target.clone(), verb, picks, base, entries }
    }

    /// The form of a release's leading workload, made the whole release's.
    pub fn for_release(mut self, release: &Target) -> Self {
        self.entries.retain(|(form_field, _)| !matches!(form_field, FormField::HandOff));
        Self { target: release.clone(), ..self }
    }

    pub fn for_playbook(verb: Verb, playbook: &Target, base: Options) -> Self {
        let text = |hint: &str| FieldInput::Text(Field::default(), hint.to_owned());
        let width =
            (FormField::Width, text(&base.width.map_or("each step's".into(), |width| width.to_string())));
        let until = (verb != Verb::Abort)
            .then(|| (FormField::Until, text(if base.until.is_some() { "as given" } else { "none" })));
        Self {
            target: playbook.clone(),
            verb,
            picks: Vec::new(),
            entries: [width].into_iter().chain(until).collect(),
            base,
        }
    }

    pub fn draft(&self) -> Result<RequestDraft, String> {
        let mut values = FormValues { options: self.base.clone(), ..FormValues::default() };
        for (form_field, control) in &self.entries {
            match control {
                FieldInput::Toggle(on) => values.toggle(form_field, *on),
                FieldInput::Text(field, _) => values
                    .read(form_field, field.text())
                    .map_err(|cause| format!("{}: {cause}", form_field.label()))?,
            }
        }
        let FormValues { options, change, patch_file, analysis_file, canary, gates, reach, hand_off, drain } =
            values;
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
        Ok(RequestDraft {
            request: Request { target: self.target.clone(), intent, options },
            patch_file,
            analysis_file,
        })
    }
}

#[derive(Default)]
struct FormValues {
    options: Options,
    change: Change,
    patch_file: Option<PathBuf>,
    analysis_file: Option<PathBuf>,
    canary: CanaryChoice,
    gates: Vec<IntOrPercent>,
    reach: Option<IntOrPercent>,
    hand_off: bool,
    drain: DrainOptions,
}

impl FormValues {
    fn toggle(&mut self, form_field: &FormField, on: bool) {
        match form_field {
            FormField::Restart => self.change.restart = on,
            FormField::TrafficSafe => self.change.traffic_safe = on,
            FormField::ByZone => self.options.by_zone = Some(on),
            FormField::AbortOnFailure => self.options.abort_on_failure = Some(on),
            FormField::HandOff => self.hand_off = on,
            _ => {}
        }
    }

    fn read(&mut self, form_field: &FormField, typed: &str) -> Result<(), String> {
        let given = (!typed.is_empty()).then(|| typed.to_owned());
        let list = || typed.split(',').map(str::trim).filter(|item| !item.is_empty());
        match form_field {
            FormField::Exec => self.options.exec = given,
            FormField::Surge => self.options.surge = given,
            FormField::OsImage => self.change.os_image = given,
            FormField::Kernel => self.change.kernel = given,
            FormField::Check => self.options.check = given,
            FormField::Reason => self.options.reason = given,
            _ if typed.is_empty() => {}
            FormField::Image(_, now) if now == typed => {}
            FormField::Image(..) if typed.contains(' ') => return Err("an image has no spaces".into()),
            FormField::Image(container, _) => self.change.images.push((container.clone(), typed.to_owned())),
            FormField::Version => self.change.version = given,
            FormField::PatchFile => self.patch_file = Some(with_home(typed)),
            FormField::Analysis => self.analysis_file = Some(with_home(typed)),
            FormField::ToRevision => self.change.to_revision = Some(number(typed.trim_start_matches('#'))?),
            FormField::Canary if typed == "per-zone" || typed.parse::<i64>().is_ok() => {
                self.canary = typed.parse()?
            }
            FormField::Canary => self.canary = CanaryChoice::On(list().map(Name::from).collect()),
            FormField::Gates => self.gates = list().map(amount).collect::<Result<_, _>>()?,
            FormField::To => self.reach = Some(amount(typed)?),
            FormField::Width => self.options.width = Some(amount(typed)?),
            FormField::Soak => self.options.soak = Some(text::parse_duration(typed)?),
            FormField::Settle => self.options.settle = Some(text::parse_duration(typed)?),
            FormField::ReadyWithin => self.options.ready_within = Some(text::parse_limit(typed)?),
            FormField::CheckTimeout => self.options.check_timeout = Some(text::parse_limit(typed)?),
            FormField::Timeout => self.options.timeout = Some(text::parse_duration(typed)?),
            FormField::Until => self.options.until = Some(typed.parse::<Until>()?),
            FormField::GracePeriod => self.drain.grace_seconds = Some(number(typed)?),
            FormField::PodSelector => self.drain.pod_selector = given,
            FormField::Restart
            | FormField::TrafficSafe
            | FormField::ByZone
            | FormField::HandOff
            | FormField::AbortOnFailure => {}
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
