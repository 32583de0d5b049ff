//! The program that performs runs, each in a fresh process.
//!
//! Invariant: whatever a child does, the outcome is a record. Only a record that says `ok`, from a child that also
//! exited cleanly, has measurements.

use crate::folder::Build;
use crate::{Error, Result, job, process};
use gclab_engine::memory::MAX_HEAP_BYTES;
use gclab_harness::record::{RunRecord, Status};
use gclab_harness::{Registry, RunRequest};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

/// A gclab executable, and what it knows.
pub struct Lab<'r> {
    /// Its policies and workloads.
    pub registry: &'r Registry,
    pub(crate) program: PathBuf,
    pub(crate) build: Build,
    modified: Option<SystemTime>,
}

impl<'r> Lab<'r> {
    /// For the executable `program`, whose digest completes `build`.
    pub fn new(registry: &'r Registry, program: PathBuf, build: Build) -> Result<Self> {
        let bytes = std::fs::read(&program).map_err(Error::reading(&program))?;
        let binary_sha1 = sha1_smol::Sha1::from(bytes).digest().to_string();
        Ok(Self { registry, modified: modified(&program), program, build: Build { binary_sha1, ..build } })
    }

    /// Performs `request` in a new process.
    pub fn run(&self, request: &RunRequest, limit: Duration) -> Result<RunRecord> {
        if modified(&self.program) != self.modified {
            return Err(Error::Failed(format!("{} was rebuilt while it ran a study", self.program.display())));
        }
        let ended = process::run(Command::new(&self.program).args(job::words(request)), limit)?;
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

    /// The smallest heap in which `request` finishes within `limit`, in bytes, by bisection to 1 MiB. `tried` hears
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
        bisect(usual.clamp(1, largest), largest, |mib| {
            // A heap too small for the policy's layout, or for the given young generation, is too small.
            let record =
                self.registry.resolve(&sized(mib)).is_ok().then(|| self.run(&sized(mib), limit)).transpose()?;
            let is_enough = match record.map(|record| (record.status, record.error.unwrap_or_default())) {
                Some((Status::Ok, _)) => true,
                Some((Status::Timeout, _)) if mib <= usual => false,
                None | Some((Status::OutOfMemory, _)) => false,
                Some((_, cause)) => return Err(Error::Failed(format!("the run in {mib} MiB failed: {cause}"))),
            };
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
