//! Runs one child process to its end or its time limit.
//!
//! Invariant: no child outlives the sweep, and the sweep sleeps while a child is being timed.

use crate::{Error, Result};
use gclab_harness::record::Status;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;
use wait_timeout::ChildExt;

/// SIGHUP, SIGINT and SIGTERM: someone stopped the sweep, which says nothing about the run.
const INTERRUPTIONS: [i32; 3] = [1, 2, 15];
const MAX_CAUSE_CHARS: usize = 1000;

/// What a child left.
pub(crate) struct Ended {
    /// `None` if it was killed at the time limit.
    pub exit: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
    limit: Duration,
}

impl Ended {
    pub fn succeeded(&self) -> bool {
        self.exit.is_some_and(|exit| exit.success())
    }

    /// The status and cause of a child that gave no usable result.
    pub fn failure(&self) -> (Status, String) {
        let said = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let said: String = said.trim().chars().take(MAX_CAUSE_CHARS).collect();
        match self.exit {
            None => (Status::Timeout, format!("still running after {} s", self.limit.as_secs_f64())),
            Some(exit) if said.is_empty() => (Status::Crash, format!("{exit}, and no message")),
            Some(exit) => (Status::Crash, format!("{exit}: {said}")),
        }
    }
}

pub(crate) fn run(command: &mut Command, limit: Duration) -> Result<Ended> {
    let ended = try_run(command, limit)
        .map_err(|cause| Error::Failed(format!("cannot run {}: {cause}", command.get_program().display())))?;
    match ended.exit.and_then(|exit| exit.signal()) {
        Some(signal) if INTERRUPTIONS.contains(&signal) => Err(Error::Failed("interrupted".to_owned())),
        _ => Ok(ended),
    }
}

fn try_run(command: &mut Command, limit: Duration) -> io::Result<Ended> {
    // Unlike pipes, files need no reader while the child runs.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    gclab_engine::os::die_with_parent(command);
    let mut child = command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let exit = child.wait_timeout(limit)?;
    if exit.is_none() {
        child.kill()?;
        child.wait()?;
    }
    Ok(Ended { exit, stdout: text_of(stdout)?, stderr: text_of(stderr)?, limit })
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
