//! A child process that cannot outlive the harness, and what it has used.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use crate::machine::proc_field;

const START_LIMIT: Duration = Duration::from_secs(60);
const STOP_LIMIT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const LOG_LINES_SHOWN: usize = 20;

/// Ended by its pid when dropped.
pub struct Process {
    name: &'static str,
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    /// Runs the program and arguments of `command` on `core`, with its output in files under `folder`.
    pub fn spawn(name: &'static str, command: &Command, core: usize, folder: &Path) -> Result<Self> {
        let stdout = folder.join(format!("{name}.stdout"));
        let stderr = folder.join(format!("{name}.stderr"));
        // Both tools exec, so the pid is the program's. The death signal covers a harness that is killed outright.
        let child = Command::new("setpriv")
            .args(["--pdeathsig", "KILL", "taskset", "--cpu-list"])
            .arg(core.to_string())
            .arg(command.get_program())
            .args(command.get_args())
            .stdin(Stdio::null())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?)
            .spawn()
            .context("cannot run setpriv, which is part of util-linux")?;
        Ok(Self { name, child, stdout, stderr })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `probe`, given the standard output so far, returns something.
    pub async fn ready<T>(&mut self, probe: impl Fn(&str) -> Option<T>) -> Result<T> {
        let deadline = Instant::now() + START_LIMIT;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                bail!("{} ended before it was ready ({status}){}", self.name, self.log());
            }
            if let Some(found) = probe(&fs::read_to_string(&self.stdout)?) {
                return Ok(found);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        bail!("{} was not ready within {START_LIMIT:?}{}", self.name, self.log())
    }

    /// Waits for a successful exit and returns the standard output.
    pub async fn output(mut self) -> Result<String> {
        let deadline = Instant::now() + START_LIMIT;
        while Instant::now() < deadline {
            if let Some(status) = self.child.try_wait()? {
                let stdout = fs::read_to_string(&self.stdout)?;
                ensure!(status.success(), "{} failed ({status}) {stdout}{}", self.name, self.log());
                return Ok(stdout);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        bail!("{} did not end within {START_LIMIT:?}{}", self.name, self.log())
    }

    /// User and system time of all its threads, including those that have ended.
    pub fn cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id()))?;
        // proc(5): utime and stime are fields 14 and 15. Field 2 is in parentheses and may hold spaces.
        let (_, from_third_field) = stat.rsplit_once(')').context("cannot read the process's CPU time")?;
        let mut ticks = 0;
        for field in from_third_field.split_whitespace().skip(11).take(2) {
            ticks += field.parse::<u64>()?;
        }
        Ok(Duration::from_micros(ticks * 1_000_000 / rustix::param::clock_ticks_per_second()))
    }

    pub fn resident_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()))?;
        let resident =
            proc_field(&status, "VmRSS").with_context(|| format!("{} has ended{}", self.name, self.log()))?;
        Ok(resident.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
    }

    /// The end of its standard error, to append to a message: the file does not outlast the run.
    pub fn log(&self) -> String {
        let text = fs::read_to_string(&self.stderr).unwrap_or_default();
        let earlier = text.lines().count().saturating_sub(LOG_LINES_SHOWN);
        text.lines().skip(earlier).flat_map(|line| ["\n  | ", line]).collect()
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once it has been reaped, its pid may belong to another process.
        if !self.is_running() {
            return;
        }
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let deadline = Instant::now() + STOP_LIMIT;
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(POLL_INTERVAL);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
