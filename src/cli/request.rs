//! From a writing command's flags to a request.

use std::{path::PathBuf, sync::Arc};

use super::{
    Usage,
    args::{
        Consent, DrainFlags, EvidenceFlags, Global, NodeArgs, Pace, PlaybookFlag, StartFlags, SubjectArgs,
        TargetArgs, Window, WriteCommand,
    },
};
use crate::{
    files::{self, PrometheusAddress},
    kinds::{Change, release::HelmArguments},
    model::{Analysis, Name},
    plan::{CanaryChoice, DrainOptions, Intent, Options},
    rollout::Code,
};

pub struct WriteArgs {
    /// As typed.
    pub target: String,
    /// In place of the target.
    pub playbook: Option<PathBuf>,
    pub intent: Intent,
    pub pace: Pace,
    pub consent: Consent,
    pub reason: Option<String>,
}

impl EvidenceFlags {
    pub fn analysis(&self) -> Result<Option<Arc<Analysis>>, files::Error> {
        Ok(self.analysis.as_deref().map(files::read_analysis).transpose()?.map(Arc::new))
    }

    /// clap would quote a bad value, and a URL may hold a password.
    pub fn prometheus(&self) -> Result<Option<PrometheusAddress>, Usage> {
        self.prometheus
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|cause| Usage(format!("--prometheus: {cause}")))
    }
}

pub fn options(pace: Pace, window: &Window) -> Result<Options, files::Error> {
    let Pace {
        soak,
        width,
        ready_within,
        settle,
        by_zone,
        check,
        check_timeout,
        exec,
        surge,
        abort_on_failure,
        evidence,
    } = pace;
    Ok(Options {
        soak,
        width,
        analysis: evidence.analysis()?,
        ready_within,
        until: window.until,
        settle,
        by_zone,
        check,
        check_timeout,
        exec,
        surge,
        abort_on_failure,
        ..Options::default()
    })
}

pub fn read(command: WriteCommand, global: &Global) -> anyhow::Result<WriteArgs> {
    let about = |SubjectArgs { target, playbook, consent }, intent, pace| WriteArgs {
        target: target.unwrap_or_default(),
        playbook: playbook.file,
        intent,
        pace,
        consent,
        reason: None,
    };
    let named = |TargetArgs { target, consent }| SubjectArgs {
        target: Some(target),
        playbook: PlaybookFlag { file: None },
        consent,
    };
    let pool =
        |consent, intent, pace| about(named(TargetArgs { target: "nodes".into(), consent }), intent, pace);
    Ok(match command {
        WriteCommand::Start { on, start, pace } => about(on, starting(*start)?, pace),
        WriteCommand::Approve { on, hand_off: true, pace, .. } => about(on, Intent::HandOff, pace),
        WriteCommand::Approve { on, to, pace, .. } => about(on, Intent::Approve { reach: to }, pace),
        WriteCommand::Replace { on, units, pace } => about(named(on), Intent::Replace(units), pace),
        WriteCommand::Hold { on, reason } => WriteArgs { reason, ..about(on, Intent::Hold, Pace::default()) },
        WriteCommand::Abort { on, width } => about(on, Intent::Abort, Pace { width, ..Pace::default() }),
        WriteCommand::Release(on) => about(named(on), Intent::Release, Pace::default()),
        WriteCommand::Uncordon(NodeArgs { names, consent }) => {
            pool(consent, Intent::Uncordon(nodes(names, global)?), Pace::default())
        }
        WriteCommand::Drain { nodes: NodeArgs { names, mut consent }, drain } => {
            let DrainFlags { width, delete_emptydir_data, force, grace_period, pod_selector, .. } = drain;
            let accepted = [(force, Code::UnmanagedPod), (delete_emptydir_data, Code::EmptyDir)];
            consent
                .accept
                .extend(accepted.into_iter().filter(|(flag, _)| *flag == Some(true)).map(|(_, code)| code));
            let options = DrainOptions {
                grace_seconds: grace_period.and_then(|seconds| seconds.try_into().ok()),
                pod_selector,
            };
            pool(consent, Intent::Drain(nodes(names, global)?, options), Pace { width, ..Pace::default() })
        }
    })
}

fn starting(start: StartFlags) -> anyhow::Result<Intent> {
    let StartFlags {
        image,
        patch_file,
        restart,
        to_revision,
        version,
        os_image,
        kernel,
        traffic_safe,
        order,
        chart,
        canary,
        on,
        gates,
    } = start;
    let patch = patch_file.map(|path| files::read_patch(&path)).transpose()?;
    let canary = if on.is_empty() { canary.unwrap_or_default() } else { CanaryChoice::On(on) };
    Ok(Intent::Start {
        change: Change {
            images: image,
            patch,
            restart,
            restart_for: None,
            to_revision,
            version,
            os_image,
            kernel,
            traffic_safe,
            chart: HelmArguments(chart),
            order,
        },
        canary,
        gates,
    })
}

/// With neither names nor a selector, it would be every node of the cluster.
fn nodes(names: Vec<Name>, global: &Global) -> Result<Vec<Name>, Usage> {
    if names.is_empty() == global.selector.as_ref().is_none_or(|selector| selector.trim().is_empty()) {
        return Err(Usage("name the nodes, or choose them with -l, but not both".into()));
    }
    Ok(names
        .iter()
        .map(|name| name.strip_prefix("node/").or(name.strip_prefix("nodes/")).unwrap_or(name).into())
        .collect())
}
