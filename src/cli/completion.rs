//! Shell completion: the script that a shell loads, and the candidates that it then asks for.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    time::Duration,
};

use anyhow::Context;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use clap_complete::{CompletionCandidate, env::Shells};

use super::{
    args::{Arguments, Global},
    output,
};
use crate::{
    apply::Journal,
    cluster::{Access, Clusters},
    engine::{self, Handle, Setup},
    kinds::{self, nodes::cordon, release},
    model::{Name, Node, Resource, WatchKey},
    rollout::{Addressing, Code, Profile, Unit},
};

/// The variable by which a shell asks for candidates.
pub const VARIABLE: &str = "ROLLGATE_COMPLETE";
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// The codes that can be a `confirm`. A test holds this to the reference.
const ACCEPTABLE: &[Code] = &[
    Code::ApiUnavailable,
    Code::Bake,
    Code::BudgetNever,
    Code::BudgetUncomputable,
    Code::BudgetUnknown,
    Code::CanaryUnclear,
    Code::DoNotDisrupt,
    Code::DrainOverride,
    Code::DrainSkipped,
    Code::EmptyDir,
    Code::EvidenceMissing,
    Code::ForeignOwner,
    Code::InFlight,
    Code::LastEndpoint,
    Code::LocalTraffic,
    Code::LocalVolume,
    Code::ManifestOwnsGate,
    Code::NoCanary,
    Code::NoSurge,
    Code::NowhereToGo,
    Code::OldUnitsLeft,
    Code::OrderOnly,
    Code::OtherChange,
    Code::PlacementChange,
    Code::Recreate,
    Code::ReleaseState,
    Code::RemovedApi,
    Code::SafeguardDropped,
    Code::ServiceGap,
    Code::SingleReplica,
    Code::StepUnhealthy,
    Code::SurgeAtRisk,
    Code::TrafficUnknown,
    Code::Unapproved,
    Code::UnitFailed,
    Code::UnmanagedPod,
    Code::VersionSkew,
    Code::WebhookAtRisk,
    Code::WebhookDown,
];

pub fn print_script(shell: &str) -> anyhow::Result<()> {
    let shells = Shells::builtins();
    let mut script = Vec::new();
    let completer =
        shells.completer(shell).with_context(|| format!("there are no completions for {shell}"))?;
    completer.write_registration(VARIABLE, "rollgate", "rollgate", "rollgate", &mut script)?;
    output::verbatim(&script);
    Ok(())
}

pub fn codes(typed: &OsStr) -> Vec<CompletionCandidate> {
    offer(typed, ACCEPTABLE)
}

pub fn contexts(typed: &OsStr) -> Vec<CompletionCandidate> {
    offer(typed, CommandLine::read().global.access().contexts().unwrap_or_default())
}

pub fn workload_contexts(typed: &OsStr) -> Vec<CompletionCandidate> {
    let global = CommandLine::read().global;
    let access = Access { kubeconfig: global.workload_kubeconfig.or(global.kubeconfig), ..Access::default() };
    offer(typed, access.contexts().unwrap_or_default())
}

pub fn namespaces(typed: &OsStr) -> Vec<CompletionCandidate> {
    offer(typed, look_up(async |_, handle| Ok(handle.namespaces().await)))
}

/// The kinds, and after a slash the live names.
pub fn targets(typed: &OsStr) -> Vec<CompletionCandidate> {
    let Some((spelling, _)) = typed.to_str().and_then(|typed| typed.split_once('/')) else {
        let profiles = kinds::profiles();
        let spell = |kind: &Profile| match kind.addressing {
            Addressing::Name => format!("{}/", kind.short_name()),
            Addressing::Selector => kind.short_name().to_owned(),
        };
        return offer(typed, profiles.map(spell));
    };
    let names = look_up(async |line, handle| {
        let target = line.global.target(&format!("{spelling}/any"), handle)?;
        if release::is_release(&target) {
            let rows = handle.query(move |reader| release::list(reader, &target.key.namespace)).await?;
            let names: BTreeSet<_> =
                rows.into_iter().filter_map(|row| Some(row.place?.release.name)).collect();
            return Ok(names.into_iter().collect());
        }
        let rows = handle.query(move |reader| kinds::of(&target).list(reader, &target.key.namespace)).await?;
        Ok(rows.into_iter().map(|row| row.target.key.name).collect())
    });
    offer(typed, names.iter().map(|name| format!("{spelling}/{name}")))
}

/// The units of the target that is on the line.
pub fn units(typed: &OsStr) -> Vec<CompletionCandidate> {
    let names = look_up(async |line, handle| {
        let target = line.global.target(line.target().context("no target yet")?, handle)?;
        let rollout =
            handle.query(move |reader| kinds::of(&target).read_summary(reader, &target, None)).await??;
        let can_be_named = |unit: &&Unit| !unit.id.0.is_empty();
        Ok(rollout.units.iter().filter(can_be_named).map(|unit| unit.name.clone()).collect())
    });
    offer(typed, names)
}

/// Every node for `drain`, and for `uncordon` those whose cordon it would lift.
pub fn nodes(typed: &OsStr) -> Vec<CompletionCandidate> {
    let names = look_up(async |line, handle| {
        let only_ours = line.matches.subcommand_name() == Some("uncordon");
        let names = handle.query(move |reader| {
            let all = reader.list::<Node>(WatchKey::all(Resource::NODES)).unwrap_or_default();
            all.iter()
                .filter(|node| !only_ours || cordon::is_ours(node))
                .map(|node| node.meta.name().clone())
                .collect()
        });
        Ok(names.await?)
    });
    offer(typed, names)
}

/// A name with a control character is left out, since a shell would print it.
fn offer(typed: &OsStr, words: impl IntoIterator<Item = impl ToString>) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let words = words.into_iter().map(|word| word.to_string());
    let fits = |word: &String| word.starts_with(&*typed) && !word.contains(char::is_control);
    words.filter(fits).map(CompletionCandidate::new).collect()
}

/// Completion cannot show an error, so any failure gives no names.
fn look_up(read: impl AsyncFnOnce(&CommandLine, &Handle) -> anyhow::Result<Vec<Name>>) -> Vec<Name> {
    let line = CommandLine::read();
    let names = async {
        let setup = Setup { readonly: true, journal: Journal::in_memory(), notify: None, window: None };
        let handle = engine::spawn(Clusters::connect_quietly(&line.global.access()).await?, setup);
        read(&line, &handle).await
    };
    super::block_on(async { tokio::time::timeout(LOOKUP_TIMEOUT, names).await? }).unwrap_or_default()
}

/// The command line so far, whose `-n`, `--context` and target apply.
#[derive(Default)]
struct CommandLine {
    global: Global,
    matches: ArgMatches,
}

impl CommandLine {
    /// The shell passes it after `--`.
    fn read() -> Self {
        Self::parse(std::env::args_os().skip_while(|word| word != "--").skip(1)).unwrap_or_default()
    }

    fn parse(words: impl Iterator<Item = OsString>) -> Option<Self> {
        let matches =
            Arguments::command().ignore_errors(true).try_get_matches_from(rejoin_words(words)).ok()?;
        Some(Self { global: Global::from_arg_matches(&matches).unwrap_or_default(), matches })
    }

    fn target(&self) -> Option<&String> {
        self.matches.subcommand()?.1.try_get_one("target").ok()?
    }
}

/// clap reads no further than the first bad value. So this joins what bash has split at `=` and `:`, and fills in
/// the word that is yet to be typed.
fn rejoin_words(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut joined = Vec::<OsString>::new();
    let mut after_joint = false;
    for word in words {
        let is_joint = word == "=" || word == ":";
        let word = if word.is_empty() { "x".into() } else { word };
        match joined.last_mut().filter(|_| is_joint || after_joint) {
            Some(last) => last.push(word),
            None => joined.push(word),
        }
        after_joint = is_joint;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_count_after_a_word_that_bash_split_or_that_is_still_empty() {
        let typed = "rollgate start ds/a --image c = i : 2 -n '' --context arn : prod";
        let line = CommandLine::parse(shlex::split(typed).unwrap().into_iter().map(OsString::from)).unwrap();
        assert_eq!(line.target().unwrap(), "ds/a");
        assert_eq!(line.global.context.unwrap(), "arn:prod");
    }
}
