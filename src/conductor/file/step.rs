//! One step's keys. A step must say what its target will be like, since that is how it is known to be done.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde_json::Value;

use super::{Keys, some};
use crate::{
    conductor::running::OF_ONE_MOMENT,
    files::{
        self, Error, PrometheusAddress,
        playbook::{Given, StepDocument},
    },
    helm,
    kinds::{self, Change, release::HelmArguments},
    model::{
        text::{self, parse_duration, parse_limit, parse_positive},
        version::{parse_version, version_numbers},
    },
    plan::{CanaryChoice, Options},
    playbook::{CONTROL_PLANE, Step},
    rollout::{Ability, Addressing, Code, Profile, Target},
};

pub fn read_all(
    keys: Keys,
    documents: Vec<Given<StepDocument>>,
    folder: &Path,
    restart_name: &str,
) -> Result<(Vec<Step>, Option<PrometheusAddress>), Error> {
    let (mut steps, mut prometheus) = (Vec::<Step>::new(), None);
    for document in documents {
        let keys = Keys { line: document.line(), ..keys };
        let document = keys.required("steps", document, Ok)?;
        let same_as_before = |text: &str| match text.parse()? {
            address if prometheus.as_ref().is_none_or(|earlier| *earlier == address) => Ok(address),
            _ => Err("every step must name the same one; config.toml takes one for each context".to_owned()),
        };
        prometheus = keys.text("prometheus", document.prometheus.clone(), same_as_before)?.or(prometheus);
        let step = read(keys, document, folder, restart_name)?;
        for earlier in steps.iter_mut().filter(|earlier| is_about_the_same(earlier, &step)) {
            follow(earlier, &step).map_err(|cause| keys.blame("target", None, cause))?;
        }
        steps.push(step);
    }
    Ok((steps, prometheus))
}

/// Two pools may share nodes, whatever their selectors.
fn is_about_the_same(earlier: &Step, later: &Step) -> bool {
    earlier.target == later.target
        || [earlier, later].iter().all(|step| step.target.kind.addressing == Addressing::Selector)
}

/// Only a later version can follow a step without undoing it.
fn follow(earlier: &mut Step, later: &Step) -> Result<(), String> {
    let versions = earlier.change.version.as_deref().zip(later.change.version.as_deref());
    match versions.filter(|(first, second)| version_numbers(first) < version_numbers(second)) {
        Some((_, version)) => earlier.later_versions.push(version.into()),
        None if earlier.target == later.target => {
            return Err(format!(
                "an earlier step has {} too; put both changes in one step, unless this is a later `version`",
                later.label()
            ));
        }
        None => {}
    }
    Ok(())
}

fn read(keys: Keys, document: StepDocument, folder: &Path, restart_name: &str) -> Result<Step, Error> {
    let target = read_target(keys, &document)?;
    refuse_unfit_keys(keys, &document, target.kind)?;
    let StepDocument {
        image, patch_file, restart, version, os_image, kernel, traffic_safe, helm, order, ..
    } = document;
    let plain = |text: &str| Ok(text.to_owned());
    let change = Change {
        images: keys.get("image", image, images)?.unwrap_or_default(),
        patch: keys
            .text("patch-file", patch_file, |path| repeatable(files::read_patch(&folder.join(path))))?,
        restart_for: keys
            .get("restart", restart, Ok)?
            .filter(|wanted| *wanted)
            .map(|_| restart_name.to_owned()),
        version: keys.text("version", version, parse_version)?.map(String::from),
        os_image: keys.text("os-image", os_image, plain)?,
        kernel: keys.text("kernel", kernel, plain)?,
        traffic_safe: keys.get("traffic-safe", traffic_safe, Ok)?.unwrap_or(false),
        chart: keys.get("helm", helm, chart)?.unwrap_or_default(),
        order: keys.get("order", order, Ok)?.unwrap_or_default(),
        ..Change::default()
    };
    if (Change { order: Vec::new(), ..change.clone() }) == Change::default() {
        let fitting: Vec<_> =
            CHANGES.iter().filter(|(_, fits)| fits(target.kind)).map(|(key, _)| format!("`{key}`")).collect();
        return Err(keys.blame(
            "target",
            None,
            format!(
                "this step has no change, so nothing would tell when it is done; give {}",
                fitting.join(" or ")
            ),
        ));
    }
    let StepDocument {
        soak,
        width,
        ready_within,
        settle,
        timeout,
        by_zone,
        check,
        check_timeout,
        exec,
        surge,
        abort_on_failure,
        analysis,
        ..
    } = document;
    let analysis_at = |path: &str| {
        files::read_analysis(&folder.join(path)).map(Arc::new).map_err(|error| error.to_string())
    };
    let options = Options {
        soak: keys.text("soak", soak, parse_duration)?,
        width: keys.text("width", width, parse_positive)?,
        ready_within: keys.text("ready-within", ready_within, parse_limit)?,
        settle: keys.text("settle", settle, parse_duration)?,
        timeout: keys.text("timeout", timeout, parse_duration)?,
        by_zone: keys.get("by-zone", by_zone, Ok)?,
        check: keys.text("check", check, command)?,
        check_timeout: keys.text("check-timeout", check_timeout, parse_limit)?,
        exec: keys.text("exec", exec, command)?,
        surge: keys.text("surge", surge, command)?,
        abort_on_failure: keys.get("abort-on-failure", abort_on_failure, Ok)?,
        analysis: keys.text("analysis", analysis, analysis_at)?,
        ..Options::default()
    };
    let StepDocument { canary, on, gates, accept, .. } = document;
    let count = keys.text("canary", canary, str::parse::<CanaryChoice>)?;
    let named = |units: Vec<String>| match count {
        Some(_) => Err("give `canary` or `on`, and not both".to_owned()),
        None => Ok(CanaryChoice::On(some(units, usize::MAX)?.into_iter().map(Into::into).collect())),
    };
    Ok(Step {
        canary: keys.get("on", on, named)?.or(count).unwrap_or_default(),
        gates: keys
            .get("gates", gates, |all| all.iter().map(|gate| parse_positive(gate)).collect())?
            .unwrap_or_default(),
        accept: keys
            .get("accept", accept, |all| all.iter().map(|code| standing_acceptance(code)).collect())?
            .unwrap_or_default(),
        later_versions: Vec::new(),
        target,
        change,
        options,
    })
}

fn read_target(keys: Keys, document: &StepDocument) -> Result<Target, Error> {
    let namespace =
        keys.text("namespace", document.namespace.clone(), text::parse_namespace)?.unwrap_or_default();
    let selector = keys.text("selector", document.selector.clone(), |text| Ok(text.to_owned()))?;
    let parse = |text: String| {
        let (text, control_plane) = (text.trim(), CONTROL_PLANE.short_name());
        let kind = text.split('/').next().unwrap_or_default();
        let kinds = || kinds::profiles().flat_map(|profile| profile.aliases).copied().chain([control_plane]);
        match kinds::parse_target(text, &namespace, selector.as_deref().filter(|_| !text.contains('/'))) {
            _ if text == control_plane => Ok(Target::new(&CONTROL_PLANE, &namespace, "")),
            Ok(target) => Ok(target),
            Err(_)
                if let Some(near) =
                    text::nearest(kind, kinds()).filter(|near| !near.eq_ignore_ascii_case(kind)) =>
            {
                Err(format!("{kind:?} is not a kind; did you mean {near}?"))
            }
            Err(cause) => Err(cause.replace("a command or ", "").replace(" -l ", ", with `selector`: ")),
        }
    };
    keys.required("target", document.target.clone(), parse)
}

type Fits = fn(&Profile) -> bool;

const CHANGES: [(&str, Fits); 8] = [
    ("image", |kind| kind.can(Ability::Image)),
    ("patch-file", |kind| kind.can(Ability::PatchFile)),
    // A restart is known to be done by a mark in the pod template, which Helm would remove and a Machine lacks.
    ("restart", |kind| kind.can(Ability::Image)),
    ("version", |kind| kind.can(Ability::Version) || kind.can(Ability::WatchOnly)),
    ("os-image", |kind| kind.can(Ability::Exec)),
    ("kernel", |kind| kind.can(Ability::Exec)),
    ("traffic-safe", |kind| kind.can(Ability::TrafficSafe)),
    ("helm", |kind| kind.can(Ability::Chart)),
];

fn refuse_unfit_keys(keys: Keys, it: &StepDocument, kind: &Profile) -> Result<(), Error> {
    if let Some(line) = it.to_revision.line() {
        return Err(keys.blame(
            "to-revision",
            Some(line),
            "each cluster numbers its own revisions; give the `image` or `patch-file` to go back to",
        ));
    }
    let changes = [
        it.image.line(),
        it.patch_file.line(),
        it.restart.line(),
        it.version.line(),
        it.os_image.line(),
        it.kernel.line(),
        it.traffic_safe.line(),
        it.helm.line(),
    ];
    let changes = CHANGES.iter().zip(changes).map(|((key, fits), line)| (*key, line, fits(kind)));
    let (is_pool, is_awaited) = (kind.can(Ability::Exec), kind.can(Ability::WatchOnly));
    let others = [
        ("namespace", it.namespace.line(), !is_pool),
        ("selector", it.selector.line(), is_pool),
        ("order", it.order.line(), kind.can(Ability::Chart)),
        ("exec", it.exec.line(), is_pool || is_awaited),
        ("surge", it.surge.line(), is_pool),
    ];
    let of_rollouts = [
        ("canary", it.canary.line()),
        ("on", it.on.line()),
        ("gates", it.gates.line()),
        ("soak", it.soak.line()),
        ("width", it.width.line()),
        ("settle", it.settle.line()),
        ("by-zone", it.by_zone.line()),
        ("check", it.check.line()),
        ("check-timeout", it.check_timeout.line()),
        ("abort-on-failure", it.abort_on_failure.line()),
        ("analysis", it.analysis.line()),
    ];
    let mut all = changes.chain(others).chain(of_rollouts.map(|(key, line)| (key, line, !is_awaited)));
    match all.find(|(_, line, fits)| line.is_some() && !fits) {
        Some((key, line, _)) => {
            Err(keys.blame(key, line, format!("a step for {} cannot have this", kind.short_name())))
        }
        None => Ok(()),
    }
}

fn images(by_container: BTreeMap<String, String>) -> Result<Vec<(String, String)>, String> {
    let is_word = |text: &String| !text.is_empty() && !text.contains(char::is_whitespace);
    let is_whole = !by_container.is_empty()
        && by_container.iter().all(|(container, image)| is_word(container) && is_word(image));
    if is_whole {
        Ok(by_container.into_iter().collect())
    } else {
        Err(r#"write it as {CONTAINER: "IMAGE"}"#.into())
    }
}

/// A step is done when its patch would change nothing, and that is never so of one that adds to a list.
fn repeatable(patch: Result<Value, Error>) -> Result<Value, String> {
    let patch = patch.map_err(|error| error.to_string())?;
    let is_repeatable = |operation: &Value| {
        let last = operation["path"].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        operation["op"] == "replace"
            || operation["op"] == "add" && last != "-" && last.parse::<usize>().is_err()
    };
    match patch.as_array().into_iter().flatten().find(|operation| !is_repeatable(operation)) {
        Some(operation) => Err(format!(
            "its {} of {} could not be made twice, so nothing would tell that it is done; write it as a merge patch",
            operation["op"], operation["path"]
        )),
        None => Ok(patch),
    }
}

fn chart(words: Vec<String>) -> Result<HelmArguments, String> {
    let arguments = HelmArguments(some(words, usize::MAX)?);
    helm::check_arguments(&arguments).map(|()| arguments)
}

/// The plan shows a command line by line, and must show all of it.
fn command(text: &str) -> Result<String, String> {
    let is_plain = text.split(['\n', '\t']).all(|part| text::printable(part) == part);
    if is_plain {
        Ok(text.to_owned())
    } else {
        Err("it has a control character, which a plan could not show".into())
    }
}

fn standing_acceptance(code: &str) -> Result<Code, String> {
    match code.trim().parse() {
        Ok(code) if OF_ONE_MOMENT.contains(&code) => {
            Err(format!("{code} is for a person to accept when it comes up, with --accept"))
        }
        Ok(code) => Ok(code),
        Err(_) => Err(format!("no finding has the code {code:?}; a plan prints each one in [brackets]")),
    }
}
