//! The command line: a client of the engine, and the way into the console.

mod args;
mod completion;
mod guard;
mod man;
mod output;
mod parse;
mod plan_text;
mod playbook;
mod preflight;
mod progress;
mod report;
mod request;
mod session;
mod status;
mod write_command;

use std::{
    io::{self, Write},
    panic,
    path::Path,
    process::ExitCode,
    time::Duration,
};

use clap::CommandFactory;

use self::args::{Arguments, Command};
use crate::{
    engine::{self, Shutdown},
    helm, ui,
};

const REFUSED: &str = "refused, and nothing was changed";

/// The exit codes. clap itself exits with 2 on a usage error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Reached = 0,
    Error = 1,
    Usage = 2,
    Refused = 3,
    Halted = 4,
}

/// A mistake on the command line that clap cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the program. `demo` starts the built-in cluster.
pub fn main(demo: fn() -> kube::Client) -> ExitCode {
    clap_complete::CompleteEnv::with_factory(Arguments::command).var(completion::VARIABLE).complete();
    if let [command, gates] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..]
        && command == helm::RENDER_COMMAND
    {
        return ExitCode::from(post_render(gates.as_ref()).unwrap_or_else(|error| report_error(&error)) as u8);
    }
    let arguments = parse::arguments().unwrap_or_else(|error| error.exit());
    let exit = block_on(supervise(arguments, demo)).unwrap_or_else(|error| report_error(&error));
    ExitCode::from(exit as u8)
}

/// Helm runs this, and no person does.
fn post_render(gates: &Path) -> anyhow::Result<Exit> {
    let gated = helm::render(gates, &io::read_to_string(io::stdin())?).map_err(anyhow::Error::msg)?;
    io::stdout().write_all(gated.as_bytes())?;
    Ok(Exit::Reached)
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // Tasks are dropped, which ends any command. A thread that is blocked on the terminal is not waited for.
    runtime.shutdown_timeout(Duration::from_millis(200));
    result
}

/// Runs the client on a thread of its own, so that a signal can end the process while that is blocked on output.
async fn supervise(arguments: Arguments, demo: fn() -> kube::Client) -> anyhow::Result<Exit> {
    let shutdown = Shutdown::default();
    let client = tokio::task::spawn_blocking({
        let runtime = tokio::runtime::Handle::current();
        let shutdown = shutdown.clone();
        move || runtime.block_on(run(arguments, demo, shutdown)).unwrap_or_else(|error| report_error(&error))
    });
    tokio::select! {
        exit = client => Ok(exit.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))),
        () = shutdown.overdue() => {
            ui::leave_raw_mode();
            Ok(Exit::Halted)
        }
    }
}

fn report_error(error: &anyhow::Error) -> Exit {
    let (prefix, exit) = match error.downcast_ref() {
        Some(engine::Error::Refused(_)) => (REFUSED, Exit::Refused),
        _ if error.is::<Usage>() => ("error", Exit::Usage),
        _ => ("error", Exit::Error),
    };
    output::warn(&format!("{prefix}: {error:#}"));
    exit
}

async fn run(
    Arguments { command, console, global }: Arguments,
    demo: fn() -> kube::Client,
    shutdown: Shutdown,
) -> anyhow::Result<Exit> {
    match command {
        None if let Some(file) = console.playbook.file.clone() => {
            playbook::console::open(&global, &file, console, shutdown).await?
        }
        Some(Command::Demo(flags)) if flags.playbook => {
            playbook::console::demo(&global, flags.display, demo, shutdown).await?
        }
        Some(Command::Status(flags)) if let Some(file) = flags.playbook.file.clone() => {
            playbook::status::run(&global, &file, flags, &shutdown).await?
        }
        Some(Command::Preflight(flags)) if let Some(file) = flags.playbook.file.clone() => {
            return playbook::preflight::run(&global, &file, flags, &shutdown).await;
        }
        Some(Command::Report(flags)) if let Some(file) = flags.playbook.file.clone() => {
            playbook::report::run(&global, &file, flags, &shutdown).await?
        }
        None => session::console(&global, console, shutdown).await?,
        Some(Command::Demo(flags)) => session::demo(&global, flags.display, demo(), shutdown).await?,
        Some(Command::Status(options)) => status::run(&global, options).await?,
        Some(Command::Preflight(flags)) => return preflight::run(&global, flags).await,
        Some(Command::Report(options)) => report::run(&global, options).await?,
        Some(Command::Completions { shell }) => completion::print_script(&shell)?,
        Some(Command::Guard(flags)) => guard::run(&global, flags).await?,
        Some(Command::Man) => man::print()?,
        Some(Command::Write(command)) => return write_command::run(&global, *command, &shutdown).await,
    }
    Ok(Exit::Reached)
}
