//! Runs `--exec`, `--surge`, `--check` and `--notify` through `sh -c`, apart from the terminal.

use std::{collections::VecDeque, fs::File, io, os::unix::fs::FileExt, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncWriteExt, process::Command};

use super::Workplace;
use crate::{
    model::text,
    write::{Hook, WriteError},
};

const LONGEST_LINE: usize = 2000;
/// How many of its last lines go in the journal, and in the message of a failure.
const JOURNALED_LINES: usize = 200;
const QUOTED_LINES: usize = 3;
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_BYTES_PER_POLL: u64 = 64 << 10;

/// The result, and its last lines.
pub async fn run(
    hook: &Hook,
    workplace: Workplace<'_>,
    output: impl Fn(String) + Send + Sync,
) -> (Result<(), WriteError>, Vec<String>) {
    let mut sh = workplace.shell();
    sh.envs(hook.environment.iter().cloned());
    let (result, lines) = match workplace.choose_context(&mut sh) {
        Ok(_kubeconfig) => shell(sh, &hook.command, b"", hook.timeout.unsigned_abs(), output).await,
        Err(error) => (Err(format!("could not be told its context: {error}")), Vec::new()),
    };
    (result.map_err(|cause| WriteError::Final(format!("{} {cause}", hook.kind))), lines)
}

/// The program that a command begins with, if this machine has no such thing. One that needs expanding gets the
/// benefit of the doubt.
pub async fn missing_program(command: &str, workplace: Workplace<'_>) -> Option<String> {
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    let program = command.split_whitespace().next().filter(is_plain)?;
    let test =
        if program.contains('/') { r#"test -f "$1" && test -x "$1""# } else { r#"command -v -- "$1""# };
    let found =
        workplace.shell().args(["-c", test, "sh", program]).stdin(Stdio::null()).output().await.ok()?;
    (!found.status.success()).then(|| program.to_owned())
}

pub async fn notify(command: &str, message: &serde_json::Value) -> Result<(), String> {
    let input = format!("{message}\n");
    shell(Command::new("sh"), command, input.as_bytes(), NOTIFY_TIMEOUT, |_| {})
        .await
        .0
        .map_err(|cause| format!("--notify {cause}"))
}

/// When dropped, kills the command's process group, unless the command has exited.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn shell(
    mut shell: Command,
    command: &str,
    input: &[u8],
    timeout: Duration,
    output: impl Fn(String) + Send + Sync,
) -> (Result<(), String>, Vec<String>) {
    let mut start = || {
        let (output_file, file) = OutputFile::create()?;
        shell.args(["-c", command]).process_group(0);
        io::Result::Ok((
            shell.stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(file).spawn()?,
            output_file,
        ))
    };
    let (mut child, mut output_file) = match start() {
        Ok(started) => started,
        Err(error) => return (Err(format!("could not be started: {error}")), Vec::new()),
    };
    let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let exit = async {
        if let Some(mut stdin) = child.stdin.take() {
            let _ = stdin.write_all(input).await;
        }
        child.wait().await
    };
    let mut exit = std::pin::pin!(tokio::time::timeout(timeout, exit));
    let ended = loop {
        let ended = tokio::time::timeout(POLL_INTERVAL, &mut exit).await.ok();
        output_file.catch_up(ended.is_some(), &output);
        if let Some(ended) = ended {
            break ended;
        }
    };
    group.0 = group.0.filter(|_| ended.is_err());
    let lines = Vec::from(output_file.last);
    let cause = match ended {
        Ok(Ok(status)) if status.success() => return (Ok(()), lines),
        Ok(Ok(status)) => {
            status.code().map_or(format!("ended with {status}"), |code| format!("exited with {code}"))
        }
        Ok(Err(error)) => format!("was lost: {error}"),
        Err(_) => format!("timed out after {}", text::duration(timeout.try_into().unwrap_or_default())),
    };
    let quote = lines[lines.len().saturating_sub(QUOTED_LINES)..].join(" | ");
    let quote = &quote[..quote.floor_char_boundary(400)];
    (Err(if quote.is_empty() { cause } else { format!("{cause}: {quote}") }), lines)
}

/// A command's output. It goes to a nameless file, since a pipe would kill the command, half done, once
/// rollgate had been killed.
struct OutputFile {
    file: File,
    read: u64,
    last: VecDeque<String>,
}

impl OutputFile {
    fn create() -> io::Result<(Self, File)> {
        let file = tempfile::Builder::new().append(true).tempfile()?.into_file();
        Ok((Self { file: file.try_clone()?, read: 0, last: VecDeque::new() }, file))
    }

    /// Passes on the whole lines that are new, or their tail if there is a flood of them.
    fn catch_up(&mut self, has_ended: bool, output: impl Fn(String)) {
        let end = self.file.metadata().map_or(0, |file| file.len());
        self.read = self.read.max(end.saturating_sub(MAX_BYTES_PER_POLL));
        let mut bytes = vec![0; end.saturating_sub(self.read) as usize];
        if self.file.read_exact_at(&mut bytes, self.read).is_err() {
            return;
        }
        for line in
            bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| has_ended || line.ends_with(b"\n"))
        {
            self.read += line.len() as u64;
            let line = String::from_utf8_lossy(&line[..line.len().min(LONGEST_LINE)]);
            let line = text::printable(line.trim_end()).into_owned();
            self.last.push_back(line.clone());
            self.last.drain(..self.last.len().saturating_sub(JOURNALED_LINES));
            output(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn sh(command: &str, timeout: Duration) -> Result<(), String> {
        let mut sh = Command::new("sh");
        sh.env("NAME", "$(exit 9); x");
        shell(sh, command, b"", timeout, |_| {}).await.0
    }

    #[tokio::test]
    async fn a_name_stays_text_and_a_failure_quotes_the_output() {
        let result = sh(r#"printf '%s\033[2J\n' "$NAME"; exit 3"#, Duration::from_secs(60)).await;
        assert_eq!(result, Err("exited with 3: $(exit 9); x[2J".into()));
    }

    #[tokio::test]
    async fn a_command_that_hangs_times_out() {
        assert_eq!(sh("sleep 600", Duration::from_millis(50)).await, Err("timed out after 0s".into()));
    }
}
