//! Commands and flags. `docs/reference.md` is checked against these.

mod values;
mod writes;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::ArgValueCompleter;
use jiff::SignedDuration;

pub use writes::{
    Consent, DrainFlags, NodeArgs, Pace, StartFlags, SubjectArgs, TargetArgs, Window, WriteCommand,
};

use super::completion;
use crate::{
    model::{IntOrPercent, text::parse_duration},
    rollout::Code,
};

/// A terminal console for Kubernetes upgrades that a person controls
#[derive(Parser)]
#[command(name = "rollgate", version, max_term_width = 110)]
#[command(after_help = "Examples:
  rollgate demo                                     try it, with no cluster
  rollgate -A                                       every rollout, live
  rollgate start ds/agent --image agent=agent:1.9   one canary, then wait
  rollgate approve ds/agent                         the rest, 10% at a time
  rollgate abort ds/agent                           put it all back
  rollgate -f upgrade.yaml                          a playbook, over several clusters

Exit codes: 0 reached, 1 error, 2 usage, 3 refused (nothing changed), 4 halted.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub console: Console,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Connection")]
pub struct Global {
    /// The kubeconfig to use, in place of $KUBECONFIG and ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context to use
    #[arg(long, global = true, value_name = "NAME")]
    #[arg(add = ArgValueCompleter::new(completion::contexts))]
    pub context: Option<String>,
    /// The namespace, in place of the context's
    #[arg(short, long, global = true, value_name = "NAME", value_parser = values::namespace)]
    #[arg(add = ArgValueCompleter::new(completion::namespaces))]
    pub namespace: Option<String>,
    /// Show rollouts in every namespace
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// Choose nodes by label
    #[arg(short = 'l', long, global = true)]
    pub selector: Option<String>,
    /// The kubeconfig's cluster to use, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub cluster: Option<String>,
    /// The kubeconfig's user to log in as, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub user: Option<String>,
    /// The API server's address, in place of the cluster's
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    pub server: Option<String>,
    /// A bearer token to log in with
    #[arg(long, global = true, hide_short_help = true)]
    pub token: Option<String>,
    /// The authority that signed the server's certificate
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub certificate_authority: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
    /// Act as a member of this group; repeatable
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
    /// How long to wait for one request
    #[arg(long, global = true, value_name = "D", value_parser = parse_duration)]
    pub request_timeout: Option<SignedDuration>,
    /// Refuse every write
    #[arg(long, global = true)]
    pub readonly: bool,
    /// The kubeconfig of a Cluster API workload cluster, in place of its Secret
    #[arg(long, global = true, value_name = "FILE")]
    pub workload_kubeconfig: Option<PathBuf>,
    /// The context of a Cluster API workload cluster, in place of its Secret
    #[arg(long, global = true, value_name = "NAME")]
    #[arg(add = ArgValueCompleter::new(completion::workload_contexts))]
    pub workload_context: Option<String>,
}

#[derive(Args)]
pub struct PlaybookFlag {
    /// A playbook, in place of TARGET: one change, in steps, over stages of clusters
    #[arg(short, long, value_name = "FILE", conflicts_with = "target")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Demo {
    /// Open on a playbook, over two such clusters
    #[arg(long)]
    pub playbook: bool,
    #[command(flatten)]
    pub display: DisplayFlags,
}

#[derive(Args)]
pub struct Console {
    /// The rollout to open: KIND/NAME (ds, deploy, sts, lws, md, kcp, mp, helm), `nodes` with -l, or node/NAME
    #[arg(add = ArgValueCompleter::new(completion::targets))]
    pub target: Option<String>,
    #[command(flatten)]
    pub playbook: PlaybookFlag,
    #[command(flatten)]
    pub display: DisplayFlags,
    #[command(flatten)]
    pub pace: Pace,
    #[command(flatten)]
    pub window: Window,
}

#[derive(Args)]
#[command(next_help_heading = "Console")]
pub struct DisplayFlags {
    /// A built-in or user theme, or the path of a theme or a k9s skin
    #[arg(long, value_name = "NAME")]
    pub theme: Option<String>,
    /// Draw with ASCII only
    #[arg(long)]
    pub ascii: bool,
    #[command(flatten)]
    pub columns: Columns,
}

#[derive(Args)]
pub struct Columns {
    /// Show these labels as columns
    #[arg(short = 'L', long, value_name = "KEY,...", value_delimiter = ',')]
    pub label_columns: Vec<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Evidence")]
pub struct EvidenceFlags {
    /// Judge new units against old ones by this file's queries, limits and alerts; kept for the rollout
    #[arg(long, value_name = "FILE")]
    pub analysis: Option<PathBuf>,
    /// Where to run its queries: a URL, or svc/NAMESPACE/NAME:PORT (found in the cluster unless given)
    #[arg(long, value_name = "ADDRESS")]
    pub prometheus: Option<String>,
}

#[derive(Args)]
pub struct GuardFlags {
    /// Refuse a write that would move a gate; needs no cluster to print
    #[arg(long)]
    pub validating: bool,
    /// Let such a write in, and keep the gate (chosen where the server has such policies)
    #[arg(long, conflicts_with = "validating")]
    pub mutating: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the console on a built-in cluster; no kubeconfig is read
    #[command(after_help = "Examples:\n  rollgate demo --theme light\n  rollgate demo --playbook")]
    Demo(Demo),
    /// Print how rollouts stand; never writes
    #[command(after_help = "Examples:\n  rollgate status -A\n  rollgate status ds/agent -o json --watch")]
    Status(Status),
    /// Walk an upgrade on paper, and print what would stop it; never writes
    #[command(
        after_help = "Examples:\n  rollgate preflight --version v1.35.1\n  rollgate preflight nodes -l pool=a --width 3 -o json"
    )]
    Preflight(PreflightFlags),
    #[command(flatten)]
    Write(Box<WriteCommand>),
    /// Print what was done, by whom and when, and what is left changed
    #[command(after_help = "Example:\n  rollgate report --since 6h > ticket.md")]
    Report(Report),
    /// Print admission policies that keep other writers from opening a gate; never writes
    #[command(after_help = "Example:\n  rollgate guard | kubectl apply -f -")]
    Guard(GuardFlags),
    /// Print a completion script
    #[command(after_help = "Example:\n  source <(rollgate completions bash)")]
    Completions {
        /// The shell
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
        shell: String,
    },
    /// Print the man page
    #[command(after_help = "Example:\n  rollgate man | man -l -")]
    Man,
}

#[derive(Args)]
pub struct Status {
    /// One rollout, in place of all in scope
    #[arg(add = ArgValueCompleter::new(completion::targets))]
    pub target: Option<String>,
    #[command(flatten)]
    pub playbook: PlaybookFlag,
    /// The format
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<StatusFormat>,
    /// Print it again whenever it changes
    #[arg(short, long)]
    pub watch: bool,
    #[command(flatten)]
    pub columns: Columns,
    #[command(flatten)]
    pub evidence: EvidenceFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum StatusFormat {
    Json,
    Yaml,
}

#[derive(Args)]
pub struct PreflightFlags {
    /// One pool or rollout, in place of the control plane and every node
    #[arg(add = ArgValueCompleter::new(completion::targets))]
    pub target: Option<String>,
    #[command(flatten)]
    pub playbook: PlaybookFlag,
    /// The Kubernetes version to go to
    #[arg(long, value_name = "V")]
    pub version: Option<String>,
    /// How many units would be in flight at once
    #[arg(long, value_name = "N|P%", value_parser = values::positive)]
    pub width: Option<IntOrPercent>,
    /// Take each node to be drained only after a new one has joined
    #[arg(long)]
    pub surge: bool,
    /// Accept a `confirm` finding; repeatable
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = values::code)]
    #[arg(add = ArgValueCompleter::new(completion::codes))]
    pub accept: Vec<Code>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    pub output: Option<String>,
}

#[derive(Args)]
pub struct Report {
    /// One rollout, in place of all on this cluster
    #[arg(add = ArgValueCompleter::new(completion::targets))]
    pub target: Option<String>,
    #[command(flatten)]
    pub playbook: PlaybookFlag,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "markdown")]
    pub output: ReportFormat,
    /// How far back to go; a playbook's report has all of its own
    #[arg(long, value_name = "D", value_parser = parse_duration, default_value = "24h")]
    pub since: SignedDuration,
    /// List every unit and every write, as the JSON does
    #[arg(long)]
    pub full: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Markdown,
    Json,
}

#[cfg(test)]
mod tests {
    #[test]
    fn clap_finds_no_clash() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
