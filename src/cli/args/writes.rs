//! The commands that write, and their flags.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use clap_complete::ArgValueCompleter;
use jiff::SignedDuration;

use super::{
    EvidenceFlags, PlaybookFlag,
    values::{code, image, positive},
};
use crate::{
    cli::completion,
    model::{
        IntOrPercent, Name,
        text::{parse_duration, parse_limit},
    },
    plan::{CanaryChoice, Until},
    rollout::Code,
};

#[derive(Subcommand)]
pub enum WriteCommand {
    /// Close the gate, make a change, replace the canary, and return after its soak
    #[command(
        after_help = "With no change it takes over one that is pending. With none pending it closes the gate \
and returns, so that the next `helm upgrade` or `kubectl apply` waits.

Examples:
  rollgate start ds/agent --image agent=agent:1.9 --canary per-zone
  rollgate start deploy/web --image web=web:2.4 --analysis health.yaml
  rollgate start sts/db --restart --gates 25%,50%
  rollgate start deploy/edge --patch-file edge.yaml --traffic-safe
  rollgate start helm/cilium -- cilium/cilium --version 1.19.6 --reuse-values
  rollgate start nodes -l pool=a --version v1.34.3 --exec ./upgrade-node
  rollgate start -f upgrade.yaml"
    )]
    Start {
        #[command(flatten)]
        on: SubjectArgs,
        #[command(flatten)]
        start: Box<StartFlags>,
        #[command(flatten)]
        pace: Pace,
    },
    /// Go on to the next gate, or all the way; also resumes
    #[command(
        after_help = "Examples:\n  rollgate approve ds/agent --to 25%\n  rollgate approve sts/db --width 1 --until 04:30"
    )]
    Approve {
        #[command(flatten)]
        on: SubjectArgs,
        /// Stop once this many units are new, canaries included
        #[arg(long, value_name = "N|P%", value_parser = positive, help_heading = "Reach")]
        to: Option<IntOrPercent>,
        /// Let a DaemonSet's controller replace the rest; it goes on if rollgate dies
        #[arg(long, conflicts_with = "to", help_heading = "Reach")]
        hand_off: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Replace exactly these units (nodes, pods or Machines), in this order
    #[command(after_help = "Example:\n  rollgate replace md/workers workers-x7k2p workers-9qf4d")]
    Replace {
        #[command(flatten)]
        on: TargetArgs,
        /// The units, as `status` names them
        #[arg(required = true, value_name = "UNIT", help_heading = None)]
        #[arg(add = ArgValueCompleter::new(completion::units))]
        units: Vec<Name>,
        #[command(flatten)]
        pace: Pace,
    },
    /// Close the gate now, and stop whoever drives; units in flight finish
    #[command(after_help = "Example:\n  rollgate hold ds/agent --reason 'errors on the dashboard' --yes")]
    Hold {
        #[command(flatten)]
        on: SubjectArgs,
        /// Say why; whoever resumes is shown this
        #[arg(long, value_name = "TEXT", help_heading = "Hold")]
        reason: Option<String>,
    },
    /// Return to the previous template, replace what was updated, and restore the settings
    #[command(after_help = "Example:\n  rollgate abort ds/agent")]
    Abort {
        #[command(flatten)]
        on: SubjectArgs,
        /// How many units go back at once
        #[arg(long, value_name = "N|P%", value_parser = positive, help_heading = "Pace")]
        width: Option<IntOrPercent>,
    },
    /// Restore the settings and hand the rollout back to its controller
    #[command(after_help = "Example:\n  rollgate release ds/agent --accept old-units-left")]
    Release(TargetArgs),
    /// Preview, cordon and evict, within every budget; the cordon stays
    #[command(
        after_help = "Examples:\n  rollgate drain node-3 node-7 --dry-run\n  rollgate drain -l pool=a --width 3"
    )]
    Drain {
        #[command(flatten)]
        nodes: NodeArgs,
        #[command(flatten)]
        drain: DrainFlags,
    },
    /// Lift a cordon that rollgate set
    #[command(after_help = "Example:\n  rollgate uncordon node-3 node-7")]
    Uncordon(NodeArgs),
}

#[derive(Args)]
pub struct SubjectArgs {
    /// KIND/NAME, or `nodes` with -l
    #[arg(required_unless_present = "file", add = ArgValueCompleter::new(completion::targets))]
    pub target: Option<String>,
    #[command(flatten)]
    pub playbook: PlaybookFlag,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct TargetArgs {
    /// KIND/NAME, or `nodes` with -l
    #[arg(add = ArgValueCompleter::new(completion::targets))]
    pub target: String,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
pub struct NodeArgs {
    /// The nodes, unless -l chooses them
    #[arg(value_name = "NODE", add = ArgValueCompleter::new(completion::nodes))]
    pub names: Vec<Name>,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
#[command(next_help_heading = "Consent")]
pub struct Consent {
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Print the plan and its findings, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Accept a `confirm` finding; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = code)]
    #[arg(add = ArgValueCompleter::new(completion::codes))]
    pub accept: Vec<Code>,
    /// Halt after this long
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    pub timeout: Option<SignedDuration>,
    #[command(flatten)]
    pub window: Window,
}

#[derive(Args)]
#[command(next_help_heading = "Window")]
pub struct Window {
    /// Begin no unit that would finish after this: 04:30, 90m or RFC 3339
    #[arg(long, value_name = "TIME")]
    pub until: Option<Until>,
    /// Run this with JSON on stdin when approval is needed, a unit fails or the work ends
    #[arg(long, value_name = "CMD")]
    pub notify: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Change")]
pub struct StartFlags {
    /// Set a container's image; repeatable, and `*` names every container
    #[arg(long, value_name = "CONTAINER=IMAGE", value_parser = image)]
    pub image: Vec<(String, String)>,
    /// Apply a YAML or JSON patch, or a whole manifest
    #[arg(long, value_name = "FILE")]
    pub patch_file: Option<PathBuf>,
    /// Replace every unit, with no other change
    #[arg(long)]
    pub restart: bool,
    /// Return to an earlier template
    #[arg(long, value_name = "N", conflicts_with = "patch_file")]
    pub to_revision: Option<i64>,
    /// The Kubernetes version for Machines or nodes
    #[arg(long, value_name = "V")]
    pub version: Option<String>,
    /// The OS image that a pool's nodes must report afterwards, or a part of its name
    #[arg(long, value_name = "TEXT")]
    pub os_image: Option<String>,
    /// The kernel version that a pool's nodes must report afterwards, or a part of it
    #[arg(long, value_name = "TEXT")]
    pub kernel: Option<String>,
    /// Put each new pod of a Deployment beside an old one, so that no node loses its local endpoint
    #[arg(long)]
    pub traffic_safe: bool,
    /// The order of a Helm release's workloads, such as ds/a,deploy/b; kept for the upgrade
    #[arg(long, value_name = "KIND/NAME,...", value_delimiter = ',')]
    pub order: Vec<String>,
    /// For helm/RELEASE: the chart, and any flags of `helm upgrade`
    #[arg(last = true, value_name = "CHART")]
    pub chart: Vec<String>,
    /// How many canaries (1 unless given)
    #[arg(long, value_name = "N|per-zone", help_heading = "Canary")]
    pub canary: Option<CanaryChoice>,
    /// Make these units the canaries
    #[arg(
        long,
        value_name = "UNIT,...",
        value_delimiter = ',',
        conflicts_with = "canary",
        help_heading = "Canary"
    )]
    #[arg(add = ArgValueCompleter::new(completion::units))]
    pub on: Vec<Name>,
    /// Further points at which to wait for approval, such as 25%,50%
    #[arg(long, value_name = "N|P%,...", value_delimiter = ',', value_parser = positive, help_heading = "Canary")]
    pub gates: Vec<IntOrPercent>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Pace")]
pub struct Pace {
    /// How long the canary must stay ready (2m unless given); kept for the rollout
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    pub soak: Option<SignedDuration>,
    /// How many units are in flight at once (10% unless given; 1 for Machines and nodes)
    #[arg(long, value_name = "N|P%", value_parser = positive)]
    pub width: Option<IntOrPercent>,
    /// How long a unit may take before it has failed (10m unless given; 30m for groups, Machines and nodes)
    #[arg(long, value_name = "D", value_parser = parse_limit)]
    pub ready_within: Option<SignedDuration>,
    /// Wait this long after each unit before its slot frees
    #[arg(long, value_name = "D", value_parser = parse_duration)]
    pub settle: Option<SignedDuration>,
    /// Keep what is in flight inside one zone
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub by_zone: Option<bool>,
    /// A command that must exit 0 for each new unit, named in $ROLLGATE_UNIT
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// How long one --check may take (1m unless given)
    #[arg(long, value_name = "D", value_parser = parse_limit)]
    pub check_timeout: Option<SignedDuration>,
    /// A command that upgrades the drained node named in $ROLLGATE_NODE
    #[arg(long, value_name = "CMD")]
    pub exec: Option<String>,
    /// A command that adds a node to the pool before $ROLLGATE_NODE is drained; --exec then removes that one
    #[arg(long, value_name = "CMD")]
    pub surge: Option<String>,
    /// Abort when a unit fails, without waiting for a person
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub abort_on_failure: Option<bool>,
    #[command(flatten)]
    pub evidence: EvidenceFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Drain")]
pub struct DrainFlags {
    /// How many nodes are emptied at once (1 unless given)
    #[arg(long, value_name = "N|P%", value_parser = positive)]
    pub width: Option<IntOrPercent>,
    /// Accepted as kubectl's; DaemonSet pods are always left
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub ignore_daemonsets: Option<bool>,
    /// Evict pods that keep data in an emptyDir
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub delete_emptydir_data: Option<bool>,
    /// Evict pods that have no controller
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    pub force: Option<bool>,
    /// Seconds that each pod gets to stop; a negative number means the pod's own
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub grace_period: Option<i32>,
    /// Evict only the pods with these labels
    #[arg(long, value_name = "SELECTOR")]
    pub pod_selector: Option<String>,
}
