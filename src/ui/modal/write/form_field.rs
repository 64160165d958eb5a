//! The write dialog's fields, and which of them each verb has.

use serde_json::Value;

use crate::{
    kinds::Verb,
    rollout::{Ability, Rollout},
};

/// Each is named as its flag is.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum FormField {
    /// A container's name and its image now.
    Image(String, String),
    Version,
    OsImage,
    Kernel,
    Exec,
    Surge,
    PatchFile,
    ToRevision,
    Restart,
    TrafficSafe,
    Canary,
    Soak,
    Gates,
    To,
    Width,
    Until,
    Settle,
    ByZone,
    HandOff,
    AbortOnFailure,
    ReadyWithin,
    Check,
    CheckTimeout,
    Analysis,
    GracePeriod,
    PodSelector,
    Timeout,
    Reason,
}

impl FormField {
    pub fn label(&self) -> String {
        match self {
            Self::Image(container, _) => format!("image {container}"),
            other => other.to_string(),
        }
    }

    pub fn is_long(&self) -> bool {
        matches!(self, Self::Image(..) | Self::Exec | Self::Surge | Self::Check | Self::Reason)
    }

    pub fn help(&self) -> &'static str {
        match self {
            Self::Image(..) => "the container's new image",
            Self::Version => "a Kubernetes version, such as v1.34.3",
            Self::Exec => "upgrades the node in $ROLLGATE_NODE; empty waits for you to do it",
            Self::Surge => "adds a node before $ROLLGATE_NODE is drained; exec then removes that one",
            Self::OsImage => "what each node's OS image must be afterwards, such as 24.04.3",
            Self::Kernel => "what each node's kernel must be afterwards, such as 6.8.0-51",
            Self::PatchFile => "the path of a patch or a manifest, in YAML or JSON",
            Self::ToRevision => "the number of an earlier revision",
            Self::Restart => "replace everything, with no other change",
            Self::TrafficSafe => "put each new pod beside an old one, so that no node loses traffic",
            Self::Canary => "a count, per-zone, or names with commas between",
            Self::Soak => "how long the canary must stay healthy, such as 90s or 5m",
            Self::Gates => "further stops for approval, such as 25%,50%",
            Self::To => "how many may be new before it stops again, such as 10 or 50%",
            Self::Width => "how many at a time, such as 3 or 10%",
            Self::Until => "the end of the window, such as 04:30 or 90m",
            Self::Settle => "how long to wait after each, such as 2m",
            Self::ByZone => "keep what is in flight inside one zone",
            Self::HandOff => "let the controller do the rest, even if rollgate stops",
            Self::AbortOnFailure => "roll back on a failure, without waiting for you",
            Self::Check => "must exit 0 for each new unit, named in $ROLLGATE_UNIT",
            Self::ReadyWithin => "how long each may take before it has failed, such as 20m",
            Self::CheckTimeout => "how long one check may take, such as 5m",
            Self::Analysis => "the path of a file of queries, limits and alerts to judge new units by",
            Self::GracePeriod => "seconds that each pod has to stop",
            Self::PodSelector => "evict only the pods with these labels",
            Self::Reason => "why; whoever resumes is shown this",
            Self::Timeout => "give up after this long, such as 30m",
        }
    }
}

pub fn form_fields(verb: Verb, rollout: &Rollout) -> Vec<FormField> {
    let mut form_fields = Vec::new();
    if verb == Verb::Start {
        rollout
            .target_revision()
            .iter()
            .for_each(|revision| find_containers(&revision.template, &mut form_fields));
    }
    use FormField::*;
    form_fields.extend(match verb {
        Verb::Start => vec![
            Version,
            OsImage,
            Kernel,
            PatchFile,
            ToRevision,
            Restart,
            TrafficSafe,
            Canary,
            Soak,
            Gates,
            Width,
            Until,
            AbortOnFailure,
            ReadyWithin,
            Analysis,
            Exec,
            Surge,
            Check,
            CheckTimeout,
            Settle,
            ByZone,
            Timeout,
        ],
        Verb::Approve => vec![
            To,
            Width,
            Until,
            Soak,
            HandOff,
            AbortOnFailure,
            ReadyWithin,
            Analysis,
            Exec,
            Surge,
            Check,
            CheckTimeout,
            Settle,
            ByZone,
            Timeout,
        ],
        Verb::Replace => {
            vec![
                Width,
                Soak,
                Until,
                Settle,
                ByZone,
                ReadyWithin,
                Analysis,
                Exec,
                Surge,
                Check,
                CheckTimeout,
                Timeout,
            ]
        }
        Verb::Drain => vec![Width, Until, Timeout, GracePeriod, PodSelector],
        Verb::Hold => vec![Reason],
        _ => Vec::new(),
    });
    let needs = |form_field: &FormField| match form_field {
        Image(..) => Some(Ability::Image),
        Version => Some(Ability::Version),
        PatchFile => Some(Ability::PatchFile),
        ToRevision => Some(Ability::ToRevision),
        Restart => Some(Ability::Restart),
        TrafficSafe => Some(Ability::TrafficSafe),
        HandOff => Some(Ability::HandOff),
        Exec | Surge | OsImage | Kernel => Some(Ability::Exec),
        _ => None,
    };
    form_fields.retain(|form_field| needs(form_field).is_none_or(|ability| rollout.profile().can(ability)));
    form_fields
}

fn find_containers(value: &Value, form_fields: &mut Vec<FormField>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        let containers = inner.as_array().filter(|_| matches!(key.as_str(), "containers" | "initContainers"));
        for container in containers.into_iter().flatten() {
            let [name, image] =
                ["name", "image"].map(|key| container[key].as_str().unwrap_or_default().to_owned());
            if !form_fields
                .iter()
                .any(|form_field| matches!(form_field, FormField::Image(known, _) if *known == name))
            {
                form_fields.push(FormField::Image(name, image));
            }
        }
        find_containers(inner, form_fields);
    }
}
