//! What a process costs, as Linux counts it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::fleet::Fleet;

/// The seconds that a command takes, and its peak memory in MiB.
pub fn run_to_end(program: &Path, arguments: &[&str], fleet: &Fleet) -> Result<(f64, f64)> {
    let (began, mut memory) = (Instant::now(), 0.0);
    let mut command = Command::new(program);
    let mut child =
        command.args(arguments).env_clear().envs(fleet.environment.clone()).stdout(Stdio::null()).spawn()?;
    while child.try_wait()?.is_none() {
        memory = peak_memory(child.id()).unwrap_or(memory);
        thread::sleep(Duration::from_millis(5));
    }
    ensure!(child.wait()?.success(), "{} failed", program.display());
    Ok((began.elapsed().as_secs_f64(), memory))
}

/// In percent of one core.
pub fn cpu_during(pid: u32, work: impl FnOnce()) -> Result<f64> {
    // Unlike the ticks of `stat`, this is in nanoseconds.
    let threads = || -> Result<Vec<(PathBuf, f64)>> {
        let folders = fs::read_dir(format!("/proc/{pid}/task"))?.flatten().map(|entry| entry.path());
        let used = |folder: &Path| {
            fs::read_to_string(folder.join("schedstat")).ok()?.split(' ').next()?.parse().ok()
        };
        Ok(folders.filter_map(|folder| used(&folder).map(|used| (folder, used))).collect())
    };
    let (before, began) = (threads()?, Instant::now());
    work();
    let earlier =
        |thread: &PathBuf| before.iter().find(|(known, _)| known == thread).map_or(0.0, |(_, used)| *used);
    let used: f64 = threads()?.iter().map(|(thread, used)| used - earlier(thread)).sum();
    Ok(100.0 * used / began.elapsed().as_nanos() as f64)
}

/// In MiB.
pub fn peak_memory(pid: u32) -> Result<f64> {
    mebibytes(pid, "VmHWM:")
}

/// In MiB.
pub fn memory(pid: u32) -> Result<f64> {
    mebibytes(pid, "VmRSS:")
}

fn mebibytes(pid: u32, label: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)).context("the process has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
