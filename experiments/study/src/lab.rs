//! The program that performs runs, each in a fresh process.
//!
//! Invariant: whatever a child does, the outcome is a record. Only a record that says `ok`, from a child that also
//! exited cleanly, has measurements.

use crate::folder::Build;
use crate::{Error, Result, job, process};
use gclab_engine::memory::MAX_HEAP_BYTES;
use gclab_harness::record::{RunRecord, Status};
use gclab_harness::{Registry, RunRequest};
use gclab_model::Model;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

/// Just above its live data a collector can thrash for hours. A heap counts as too small once a run takes this many
/// times as long as in the first heap that was enough.
const THRASHING: u32 = 20;
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

/// A gclab executable, and what it knows.
pub struct Lab<'r> {
    /// Its policies and workloads.
    pub registry: &'r Registry,
    program: PathBuf,
    build: Build,
    modified: Option<SystemTime>,
}

impl<'r> Lab<'r> {
    /// For the executable `program`, which `build` describes but for its digest.
    pub fn new(registry: &'r Registry, program: PathBuf, build: Build) -> Self {
        Self { registry, modified: modified(&program), program, build }
    }

    pub(crate) fn build(&self) -> Result<Build> {
        let bytes = std::fs::read(self.program()?).map_err(Error::reading(&self.program))?;
        Ok(Build { binary_sha1: sha1_smol::Sha1::from(bytes).digest().to_string(), ..self.build.clone() })
    }

    /// The executable, as long as it is the one that this began with.
    pub(crate) fn program(&self) -> Result<&Path> {
        match modified(&self.program) == self.modified {
            true => Ok(&self.program),
            false => Err(Error::Failed(format!("{} was rebuilt while it ran a study", self.program.display()))),
        }
    }

    /// Performs `request` in a new process.
    pub fn run(&self, request: &RunRequest, limit: Duration) -> Result<RunRecord> {
        let ended = process::run(&mut self.command("run", request)?, limit)?;
        let record = ended.stdout.lines().last().and_then(|line| serde_json::from_str::<RunRecord>(line).ok());
        match record {
            Some(record) if record.status != Status::Ok => Ok(RunRecord { measured: None, ..record }),
            Some(record) if ended.succeeded() && record.measured.is_some() => Ok(record),
            _ => {
                let (status, cause) = ended.failure();
                Ok(self.registry.resolve(request)?.record(status, Some(cause)))
            }
        }
    }

    /// Models `request` in a new process, at the costs of `earlier` if given. The inner error is how that failed.
    pub(crate) fn model(
        &self,
        request: &RunRequest,
        workers: &[usize],
        earlier: Option<&Model>,
        limit: Duration,
    ) -> Result<std::result::Result<Model, String>> {
        let mut command = self.command("model", request)?;
        command.arg(format!("--workers={}", job::cpu_list(workers)));
        let store = |model| -> std::io::Result<_> {
            let file = tempfile::NamedTempFile::new()?;
            std::fs::write(&file, serde_json::to_vec(model)?).map(|()| file)
        };
        let costs = earlier.map(store).transpose().map_err(Error::writing(&std::env::temp_dir()))?;
        costs.iter().for_each(|file| _ = command.arg("--costs").arg(file.path()));
        let ended = process::run(&mut command, limit)?;
        Ok(serde_json::from_str(&ended.stdout).ok().filter(|_| ended.succeeded()).ok_or_else(|| ended.failure().1))
    }

    fn command(&self, name: &str, request: &RunRequest) -> Result<Command> {
        let mut command = Command::new(self.program()?);
        // The child gets the file's name as written, so no message of its has a path of this machine.
        if !request.directory.as_os_str().is_empty() {
            command.current_dir(&request.directory);
        }
        command.arg(name).args(job::words(request));
        Ok(command)
    }

    /// Runs another command in a new process. The inner error is what it said on failing, or how it died.
    pub fn attempt(&self, words: &[&str], limit: Duration) -> Result<std::result::Result<(), String>> {
        let ended = process::run(Command::new(self.program()?).args(words), limit)?;
        Ok(match ended.exit.and_then(|exit| exit.code()) {
            Some(0) => Ok(()),
            Some(_) if !ended.stdout.is_empty() => Err(ended.stdout.trim().to_owned()),
            _ => Err(ended.failure().1),
        })
    }

    /// The smallest heap in which `request` finishes without thrashing, in bytes, by bisection to 1 MiB. `tried` hears
    /// of each size in MiB, and whether it was enough. `None` if no heap is.
    pub fn minimum_heap(
        &self,
        request: &RunRequest,
        limit: Duration,
        mut tried: impl FnMut(u64, bool),
    ) -> Result<Option<u64>> {
        if let Some(flag) = request.flags.iter().find(|flag| job::subject(flag).ends_with("HeapSize")) {
            return Err(Error::Input(format!("{flag}: the heap's size is what is being looked for")));
        }
        let sized = |mib: u64| {
            let flags = request.flags.iter().cloned().chain([format!("--heap={mib}m")]).collect();
            RunRequest { flags, ..request.clone() }
        };
        let largest = MAX_HEAP_BYTES >> 20;
        let usual = self.registry.resolve(request).or_else(|_| self.registry.resolve(&sized(largest)))?;
        let usual = usual.workload.recommended_heap(&usual.params) >> 20;
        let mut patience = None;
        bisect(usual.clamp(1, largest), largest, |mib| {
            let (request, start) = (sized(mib), Instant::now());
            // A heap too small for the policy's layout, or for the given young generation, is too small.
            let is_valid = self.registry.resolve(&request).is_ok();
            let record = is_valid.then(|| self.run(&request, patience.unwrap_or(limit))).transpose()?;
            let is_enough = match record.map(|record| (record.status, record.error.unwrap_or_default())) {
                Some((Status::Ok, _)) => true,
                Some((Status::Timeout, _)) if patience.is_some() => false,
                None | Some((Status::OutOfMemory, _)) => false,
                Some((_, cause)) => return Err(Error::Failed(format!("the run in {mib} MiB failed: {cause}"))),
            };
            if is_enough {
                patience.get_or_insert((THRASHING * start.elapsed()).max(LEAST_PATIENCE).min(limit));
            }
            tried(mib, is_enough);
            Ok(is_enough)
        })
        .map(|found| found.map(|mib| mib << 20))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// The least number up to `largest` that is enough, doubling from `guess` until one is.
fn bisect(guess: u64, largest: u64, mut is_enough: impl FnMut(u64) -> Result<bool>) -> Result<Option<u64>> {
    let (mut short, mut enough) = (0, guess);
    while !is_enough(enough)? {
        if enough == largest {
            return Ok(None);
        }
        (short, enough) = (enough, largest.min(2 * enough));
    }
    while enough - short > 1 {
        let middle = short.midpoint(enough);
        *(if is_enough(middle)? { &mut enough } else { &mut short }) = middle;
    }
    Ok(Some(enough))
}

#[test]
fn bisection_finds_every_threshold() {
    for least in 1..=101 {
        assert_eq!(bisect(16, 100, |size| Ok(size >= least)), Ok((least <= 100).then_some(least)));
    }
}
