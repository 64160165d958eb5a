//! Reads the command line, with clearer errors than clap's for common mistakes.

use clap::{
    CommandFactory, FromArgMatches,
    error::{ContextKind, ErrorKind},
    parser::ValueSource,
};

use super::args::Arguments;
use crate::kinds::parse_target;

pub fn arguments() -> Result<Arguments, clap::Error> {
    let as_plugin =
        std::env::args_os().next().is_some_and(|name| name.to_string_lossy().ends_with("kubectl-rollgate"));
    let name = if as_plugin { "kubectl rollgate" } else { "rollgate" };
    let usage = format!("{name} [OPTIONS] [TARGET]\n       {name} COMMAND [OPTIONS]");
    let mut command = Arguments::command().bin_name(name).override_usage(usage);
    let matches = command
        .try_get_matches_from_mut(std::env::args_os())
        .map_err(|error| explain_typo(&mut command, &error).unwrap_or(error))?;
    let is_no_kind = |word: &&String| {
        ["", "/any"].iter().all(|rest| parse_target(&format!("{word}{rest}"), "", None).is_err())
    };
    let word = matches.get_one::<String>("target").filter(is_no_kind);
    if let Some(advice) = word.and_then(|word| near_command(&command, word)) {
        return Err(command.error(ErrorKind::InvalidSubcommand, advice));
    }
    // Before a command, a flag such as --until would be the console's, and so be ignored.
    let is_given =
        |arg: &&clap::Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let ours = Arguments::command();
    let stray = ours.get_arguments().filter(|arg| !arg.is_global_set()).find(is_given);
    match stray.zip(matches.subcommand_name()) {
        Some((arg, name)) => {
            let what = arg.get_long().map_or("the target".into(), |flag| format!("--{flag}"));
            Err(command.error(ErrorKind::ArgumentConflict, format!("put {what} after `{name}`")))
        }
        None => Arguments::from_arg_matches(&matches),
    }
}

/// A mistyped command passes for a target, and `ds agent` for two, so clap blames the word after it.
fn explain_typo(command: &mut clap::Command, error: &clap::Error) -> Option<clap::Error> {
    let blamed =
        error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand))?.to_string();
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let before = &words.windows(2).find(|pair| pair[1] == blamed && !blamed.starts_with('-'))?[0];
    let advice = match parse_target(&format!("{before}/{blamed}"), "", None) {
        Ok(_) => format!("write the target as {before}/{blamed}"),
        Err(_) => near_command(command, before)?,
    };
    Some(command.error(ErrorKind::UnknownArgument, advice))
}

fn near_command(command: &clap::Command, word: &str) -> Option<String> {
    let distance = |name: &&str| strsim::damerau_levenshtein(name, word);
    let name = command.get_subcommands().map(clap::Command::get_name).min_by_key(distance)?;
    (1..=2).contains(&distance(&name)).then(|| format!("there is no command {word:?}; did you mean {name}?"))
}
