//! One target and its change.

use jiff::SignedDuration;
use serde_json::json;

use crate::{
    kinds::{Change, release},
    model::{IntOrPercent, Name, text},
    plan::{CanaryChoice, Options},
    rollout::{Ability, Addressing, Code, Profile, Successor, Target, Words, fingerprint},
};

pub(super) const BARE: Profile = Profile {
    name: "",
    aliases: &[],
    addressing: Addressing::Name,
    noun: "",
    columns: &[],
    width: IntOrPercent::Count(1),
    ready_within: SignedDuration::from_hours(2),
    successor: Successor::SameName,
    abilities: &[],
    words: Words::WORKLOAD,
};

/// A context's own API servers.
pub static CONTROL_PLANE: Profile = Profile {
    name: "ControlPlane",
    aliases: &["control-plane"],
    noun: "API server",
    abilities: &[Ability::WatchOnly],
    ..BARE
};

#[derive(Clone, Debug)]
pub struct Step {
    /// With no namespace, a workload is in each context's own.
    pub target: Target,
    pub change: Change,
    pub canary: CanaryChoice,
    pub gates: Vec<IntOrPercent>,
    pub options: Options,
    pub accept: Vec<Code>,
    /// Those that later steps take the same target to. One that is at any of them has this step behind it.
    pub later_versions: Vec<Name>,
}

impl Step {
    pub fn target_in(&self, default_namespace: &str) -> Target {
        let Target { kind, key } = &self.target;
        match kind.addressing {
            Addressing::Name if key.namespace.is_empty() => Target::new(kind, default_namespace, &key.name),
            _ => self.target.clone(),
        }
    }

    pub fn is_control_plane(&self) -> bool {
        self.target.kind.name == CONTROL_PLANE.name
    }

    /// Whether something else upgrades it, and rollgate waits for that.
    pub fn is_awaited(&self) -> bool {
        self.target.kind.can(Ability::WatchOnly)
    }

    /// What the Lease of an awaited step's command is named for. One that is left tells of that version alone.
    pub fn lease_of(&self, target: &Target) -> Target {
        let owner = if self.is_control_plane() { String::new() } else { target.key.to_string() };
        let name = format!("{owner} {}", self.change.version.as_deref().unwrap_or_default());
        Target::new(target.kind, "", &name)
    }

    /// Whether its work may change what another step is about.
    pub fn reaches_other_targets(&self) -> bool {
        self.is_awaited() || release::is_release(&self.target) || !self.later_versions.is_empty()
    }

    /// As the file's `target` has it: "ds/agent", "nodes".
    pub fn typed_target(&self) -> String {
        match self.target.kind.addressing {
            Addressing::Name if !self.is_control_plane() => self.target.short(),
            _ => self.target.kind.short_name().to_owned(),
        }
    }

    /// "ds/agent", "nodes -l pool=a".
    pub fn label(&self) -> String {
        match self.target.kind.addressing {
            Addressing::Selector => self.target.arguments(),
            Addressing::Name => self.typed_target(),
        }
    }

    /// This step's version, and those that are past it.
    pub fn versions(&self) -> impl Iterator<Item = &str> {
        self.change.version.as_deref().into_iter().chain(self.later_versions.iter().map(Name::as_str))
    }

    /// How long a leg may take to become healthy by itself.
    pub fn patience(&self) -> SignedDuration {
        let usual = if self.is_awaited() { BARE.ready_within } else { self.target.kind.ready_within };
        self.options.ready_within.unwrap_or(usual)
    }

    /// "agent:1.9", "chart cilium/cilium 1.19.6". It has none of Helm's values.
    pub fn change_in_words(&self) -> String {
        let Change { images, patch, restart_for, version, os_image, kernel, traffic_safe, .. } = &self.change;
        let flagged = [
            (patch.is_some(), "a patch"),
            (restart_for.is_some(), "a restart"),
            (*traffic_safe, "traffic-safe affinity"),
        ];
        let flagged = flagged.into_iter().filter(|(is_given, _)| *is_given).map(|(_, what)| what.to_owned());
        let named =
            images.iter().map(|(_, image)| image).chain([version, os_image, kernel].into_iter().flatten());
        let parts: Vec<_> = named.cloned().chain(self.chart()).chain(flagged).collect();
        text::printable(&parts.join(", ")).into_owned()
    }

    fn chart(&self) -> Option<String> {
        let words = &self.change.chart.0;
        // A URL may hold a login.
        let name =
            words.first()?.rsplit('@').next().filter(|name| !name.starts_with('-')).unwrap_or_default();
        let after_flag = words.windows(2).find(|pair| pair[0] == "--version").map(|pair| pair[1].as_str());
        let version = after_flag.or_else(|| words.iter().find_map(|word| word.strip_prefix("--version=")));
        Some(
            format!("chart {} {}", name.split('?').next().unwrap_or_default(), version.unwrap_or_default())
                .trim()
                .to_owned(),
        )
    }

    /// Tells this step's approvals from those of another step, or of this one before it was edited.
    pub fn digest(&self) -> Name {
        let Change { patch, restart_for, .. } = &self.change;
        fingerprint(&json!([self.label(), self.change_in_words(), patch, restart_for]).to_string().into())
    }
}
