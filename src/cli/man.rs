//! The man page, from the same definitions as `--help`.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::{
    Man,
    roff::{Roff, bold, roman},
};

use super::{args::Arguments, output};

const DESCRIPTION: [&str; 3] = [
    "rollgate puts a change on one canary, shows its health and the disruption budgets, and waits. Approve, and the \
     rest follows in batches; abort before the end, and it goes back. What holds a rollout is a setting in the cluster, so it \
     stays held if rollgate dies.",
    "With no command it opens the console, on the overview or on TARGET. A TARGET is KIND/NAME (ds, deploy, sts, \
     lws, md, kcp, mp, helm), or nodes with -l SELECTOR. D is a duration such as 90s or 1h30m. Every command takes the \
     options under CONNECTION.",
    "A command that writes prints its plan and asks first. Plans and results go to standard output, and progress \
     and refusals to standard error.",
];

const EXIT_STATUS: &[(&str, &str)] = &[
    ("0", "It reached what was asked, which may be a gate. status exits 0 whatever the phase."),
    ("1", "An error: no connection, no such object, a bad file."),
    ("2", "A mistake on the command line."),
    (
        "3",
        "Refused, and nothing was changed: a finding, or you said no. preflight found something in the way.",
    ),
    (
        "4",
        "Halted: a unit failed, the verdict turned unclear, time ran out, someone held it, the approval was voided, or a signal came.",
    ),
];

const ENVIRONMENT: &[(&str, &str)] = &[
    ("KUBECONFIG", "The kubeconfig files to merge, with colons between them."),
    ("KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT", "The API server, in a pod that has no kubeconfig."),
    (
        "HTTPS_PROXY, HTTP_PROXY, NO_PROXY",
        "The proxy, where the kubeconfig has no proxy-url. Loopback is never proxied.",
    ),
    ("XDG_CONFIG_HOME, XDG_STATE_HOME", "Take the place of ~/.config and ~/.local/state."),
    (
        "NO_COLOR, COLORTERM, COLORFGBG",
        "Turn colour off, allow 24-bit colour, and hint at the terminal's background.",
    ),
    ("LC_ALL, LC_CTYPE, LANG", "With a locale that is not UTF-8, the console draws in ASCII."),
    ("K9S_CONFIG_DIR", "The folder whose skins --theme k9s:NAME looks in."),
    (
        "PATH, HELM_*",
        "Which helm is run for a release, and its settings. HELM_DRIVER must be unset or secret.",
    ),
    ("TZ", "The zone of a clock time given to --until, and of the times in progress lines."),
    (
        "ROLLGATE_CONTEXT, ROLLGATE_VERSION, ROLLGATE_UNIT, ROLLGATE_NODE, ROLLGATE_POD, ROLLGATE_NAMESPACE",
        "Set by rollgate for --check and --exec. One that does not apply is empty.",
    ),
];

const FILES: &[(&str, &str)] = &[
    ("~/.kube/config", "The kubeconfig, unless --kubeconfig or KUBECONFIG names another."),
    (
        "~/.config/rollgate/config.toml",
        "Optional defaults, for every context or for some: readonly, soak, width, window, prometheus, colour, theme and ascii.",
    ),
    ("~/.config/rollgate/themes/NAME.toml", "A theme of your own."),
    (
        "~/.local/state/rollgate/journal.jsonl",
        "Each approval, write and outcome, which report reads. Nothing is written to a cluster without it.",
    ),
];

pub fn print() -> io::Result<()> {
    let program = Arguments::command().long_about(DESCRIPTION.join("\n\n"));
    let usage = "rollgate [OPTIONS] [TARGET]\nrollgate COMMAND [OPTIONS]";
    let man = Man::new(program.clone().override_usage(usage)).title("ROLLGATE").manual("User Commands");
    // An empty date would be left out, and the fields after it would shift.
    let man = man.date("\"\"");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // A flag that is hyphenated or stretched cannot be searched for.
    Roff::new().control("nh", []).control("ad", ["l"]).to_writer(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    examples(&program).to_writer(&mut page)?;
    for command in program.get_subcommands() {
        command_section(command, &mut page)?;
    }
    extra_sections().to_writer(&mut page)?;
    output::verbatim(&page);
    Ok(())
}

/// clap_mangen makes a page for each command. Here that page's sections become subsections of this one.
fn command_section(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let name = format!("rollgate {}", command.get_name());
    let man = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
    let mut sections = Vec::new();
    man.render_synopsis_section(&mut sections)?;
    man.render_description_section(&mut sections)?;
    man.render_options_section(&mut sections)?;
    Roff::new().control("SH", [name.to_uppercase().as_str()]).to_writer(page)?;
    page.write_all(String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ").as_bytes())?;
    examples(command).to_writer(page)
}

/// The end of `--help`, with its columns kept.
fn examples(command: &Command) -> Roff {
    let mut roff = Roff::new();
    if let Some(text) = command.get_after_help() {
        roff.control("PP", []).control("nf", []).text([roman(text.to_string())]).control("fi", []);
    }
    roff
}

fn extra_sections() -> Roff {
    let mut roff = Roff::new();
    for (title, entries) in [("EXIT STATUS", EXIT_STATUS), ("ENVIRONMENT", ENVIRONMENT), ("FILES", FILES)] {
        roff.control("SH", [title]);
        for (term, meaning) in entries {
            roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
        }
    }
    roff.control("SH", ["SEE ALSO"])
        .text([bold("kubectl"), roman("(1), and the manual in rollgate's docs folder.")]);
    roff
}
