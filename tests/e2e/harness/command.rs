//! Runs the binary.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::{fd::OwnedFd, unix::net::UnixStream};
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::{env, fmt};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Caught, Json, Lab, Trap, User, eventually, reaper};

pub(super) const BINARY: &str = env!("CARGO_BIN_EXE_rollgate");

impl Lab {
    /// A command line, without the program's name, split as a shell would.
    pub fn rollgate(&self, line: &str) -> Rollgate<'_> {
        Rollgate { lab: self, line: line.to_owned(), user: User::Operator, env: BTreeMap::new() }
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.rollgate(line).run()
    }

    pub fn spawn(&self, line: &str) -> Running {
        self.rollgate(line).spawn()
    }

    /// The one rollout in `status TARGET -o json`.
    #[track_caller]
    pub fn status(&self, target: &str) -> Value {
        self.run(&format!("status {target} -o json")).done().rollout()
    }
}

#[must_use]
pub struct Rollgate<'a> {
    pub(super) lab: &'a Lab,
    pub(super) line: String,
    user: User,
    env: BTreeMap<String, OsString>,
}

impl Rollgate<'_> {
    pub fn by(self, user: User) -> Self {
        Self { user, ..self }
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }

    pub fn spawn(self) -> Running {
        self.spawn_into(Stdio::from, Stdio::from)
    }

    /// With a stderr that is full, and that no one reads for as long as the other end is kept.
    pub fn spawn_with_blocked_stderr(self) -> (Running, UnixStream) {
        let (mut stderr, other_end) = UnixStream::pair().expect("a socket pair");
        stderr.set_nonblocking(true).expect("a mode");
        while stderr.write(b".").is_ok() {}
        stderr.set_nonblocking(false).expect("a mode");
        (self.spawn_into(Stdio::from, |_| OwnedFd::from(stderr).into()), other_end)
    }

    /// As `rollgate ... | head -1` does: reads one line, closes the pipe, and waits for the end.
    #[track_caller]
    pub fn run_into_head(self) -> Outcome {
        let mut running = self.spawn_into(|_| Stdio::piped(), Stdio::from);
        let mut line = String::new();
        BufReader::new(running.child.stdout.take().expect("a pipe")).read_line(&mut line).expect("a line");
        Outcome { stdout: line, ..running.finish() }
    }

    fn spawn_into(self, output: impl FnOnce(File) -> Stdio, errors: impl FnOnce(File) -> Stdio) -> Running {
        let stem = self.lab.folder().join(format!("run-{}", fastrand::u64(..)));
        let [stdout, stderr] = ["out", "err"].map(|stream| stem.with_extension(stream));
        let mut command = Command::new(BINARY);
        command.args(self.arguments()).env_clear().envs(self.environment()).current_dir(self.lab.folder());
        command.stdin(Stdio::null());
        command.stdout(output(File::create(&stdout).expect("a file")));
        command.stderr(errors(File::create(&stderr).expect("a file")));
        Running {
            line: format!("rollgate {}", self.line),
            child: reaper::spawn(&mut command),
            stdout,
            stderr,
        }
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        shlex::split(&self.line).expect("a command line")
    }

    /// Nothing of the developer's own gets through but `PATH`, so their clusters are out of reach.
    pub(super) fn environment(&self) -> BTreeMap<String, OsString> {
        let kubeconfig = self.lab.folder().join(format!("kubeconfig-{}", fastrand::u64(..)));
        fs::write(&kubeconfig, self.lab.kubeconfig(self.user).to_string()).expect("a kubeconfig");
        let usual = [
            ("PATH", env::var_os("PATH").unwrap_or_default()),
            ("HOME", self.lab.home(self.user).into()),
            ("KUBECONFIG", kubeconfig.into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
        ];
        usual.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(self.env.clone()).collect()
    }
}

/// Killed when dropped.
pub struct Running {
    line: String,
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    fn printed(&self) -> [Vec<u8>; 2] {
        [&self.stdout, &self.stderr].map(|file| fs::read(file).unwrap_or_default())
    }

    /// What it has printed so far, on either stream.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.printed().concat()).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits until it has printed `text`.
    #[track_caller]
    pub fn says(&mut self, text: &str) {
        let what = format!("`{}` to say {text:?}", self.line);
        eventually(&what, || {
            let running = self.is_running();
            let output = self.output();
            assert!(running || output.contains(text), "it ended while waiting for {what}:\n{output}");
            if output.contains(text) { Ok(()) } else { Err(output) }
        });
    }

    /// Waits until one of its requests is caught.
    #[track_caller]
    pub fn runs_into(&mut self, trap: &Trap) -> Caught {
        eventually(&format!("`{}` to reach the trap", self.line), || {
            assert!(self.is_running(), "`{}` ended before the trap:\n{}", self.line, self.output());
            trap.sprung().ok_or_else(|| self.output())
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a process to signal");
    }

    /// `kill -9`.
    pub fn kill(mut self) {
        self.end();
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let status = eventually(&format!("`{}` to end", self.line), || {
            self.child.try_wait().expect("a child").ok_or_else(|| self.output())
        });
        let [stdout, stderr] = self.printed();
        Outcome::new(self.line.clone(), Output { status, stdout, stderr })
    }

    fn end(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
        // Captured, and shown only if the test fails.
        eprintln!("$ {}\n{}", self.line, self.output());
    }
}

pub struct Outcome {
    line: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn new(line: String, output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { line, code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}: {self}");
        self
    }

    #[track_caller]
    pub fn done(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn refused(self) -> Self {
        self.exits(3)
    }

    /// Refused, with the flag that accepts this `confirm` finding.
    #[track_caller]
    pub fn asks_to_accept(self, code: &str) -> Self {
        self.refused().says(format!("--accept {code}"))
    }

    #[track_caller]
    pub fn halted(self) -> Self {
        self.exits(4)
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn says(self, text: impl AsRef<str>) -> Self {
        assert!(self.mentions(text.as_ref()), "expected {:?}: {self}", text.as_ref());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: impl AsRef<str>) -> Self {
        assert!(!self.mentions(text.as_ref()), "did not expect {:?}: {self}", text.as_ref());
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON ({error}): {self}"),
        }
    }

    /// The one rollout in the output of `status -o json`.
    #[track_caller]
    pub fn rollout(&self) -> Value {
        match self.json()["rollouts"].items() {
            [rollout] => rollout.clone(),
            _ => panic!("expected one rollout: {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}` exited {:?}\n{}{}", self.line, self.code, self.stdout, self.stderr)
    }
}
