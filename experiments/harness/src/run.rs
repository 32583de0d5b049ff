//! A run: as asked for, and as resolved.
//!
//! Invariant: a [`Run`] has passed every check that needs no heap, its policy's own included.

use crate::record::{RunRecord, Status};
use crate::{Cpus, RegisteredPolicy, Registry};
use gclab_engine::events::{Events, Usage};
use gclab_engine::options::{INITIAL_HEAP_SIZE, MAX_HEAP_SIZE, Options, format_size};
use gclab_engine::{ConfigError, HeapConfig, Instruments, os};
use gclab_workloads::{Description, FILE_KEY, Params};
use std::fmt;
use std::path::PathBuf;

/// A run in the user's words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunRequest {
    /// The workload's name, or the path of a file that a workload reads.
    pub workload: String,
    /// Its `key=value` words.
    pub keys: Vec<String>,
    /// What the path of the workload's file is relative to, if not the working directory.
    pub directory: PathBuf,
    /// The policy's name. Without one, the flags choose, or else the registry's default holds.
    pub policy: Option<String>,
    /// HotSpot's flags, and `--heap=SIZE`, `--young=SIZE` and `--gc-threads=N`.
    pub flags: Vec<String>,
    /// The CPUs to use.
    pub cpus: Cpus,
    /// How they lie over the NUMA nodes, unless they are listed.
    pub spread: os::Spread,
    /// Check the heap around every collection.
    pub verify: bool,
    /// Collect whenever this many bytes have been allocated.
    pub stress_bytes: Option<u64>,
    /// What else to control or measure.
    pub instruments: Instruments,
}

/// The command that asks for it.
impl fmt::Display for RunRequest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let cpus = match &self.cpus {
            Cpus::All => None,
            Cpus::Count(count) => Some(format!("--cpus={count}")),
            Cpus::List(ids) => {
                Some(format!("--cpu-list={}", Vec::from_iter(ids.iter().map(usize::to_string)).join(",")))
            }
        };
        let policy = self.policy.as_ref().map(|name| format!("--policy={name}"));
        let (verify, stress) = (self.verify.then(|| "--verify".into()), self.stress_bytes.map(format_size));
        let last = [cpus, verify, stress.map(|size| format!("--stress={size}"))];
        let mut words = self.keys.iter().chain(&policy).chain(&self.flags).chain(last.iter().flatten());
        write!(out, "gclab run {}", self.workload)?;
        words.try_for_each(|word| write!(out, " {word}"))
    }
}

/// A run that is ready to execute.
pub struct Run<'r> {
    /// Its workload.
    pub workload: &'r Description,
    /// The value of each of the workload's keys.
    pub params: Params,
    /// Its policy.
    pub policy: &'r RegisteredPolicy,
    /// The policy's options, with the values that it derives.
    pub options: Options,
    /// Its heap's configuration.
    pub config: HeapConfig,
}

/// The whole life of a run's heap, warm-up and failure included.
pub struct Journal {
    /// Its pauses and collections.
    pub events: Events,
    /// Its spaces at the end.
    pub usage: Vec<Usage>,
    /// When that was, on the clock of the events.
    pub end_ms: f64,
}

impl Registry {
    /// The workload that `request` names, and its `key=value` words. A path names the workload that reads such files.
    pub fn workload_of(&self, request: &RunRequest) -> Result<(&Description, Vec<String>), ConfigError> {
        let RunRequest { workload: name, keys, .. } = request;
        let reads_it = |workload: &&Description| {
            workload.input.is_some_and(|kind| kind.suffixes.iter().any(|suffix| name.ends_with(suffix)))
        };
        let Some(workload) = self.workloads().iter().find(reads_it) else {
            return Ok((self.workload(name)?, keys.clone()));
        };
        match keys.iter().find(|word| word.split('=').next() == Some(FILE_KEY)) {
            Some(word) => Err(ConfigError(format!("{word}: the run has a file already, {name}"))),
            None => Ok((workload, keys.iter().cloned().chain([format!("{FILE_KEY}={name}")]).collect())),
        }
    }

    /// Checks a request and fills in its defaults. It reads any file, but touches no heap and starts no thread.
    pub fn resolve(&self, request: &RunRequest) -> Result<Run<'_>, ConfigError> {
        let (workload, keys) = self.workload_of(request)?;
        let (policy, mut options) = self.configure(request.policy.as_deref(), &request.flags)?;
        let params = workload.params_in(&request.directory, &keys)?;
        if !options.is_given(&MAX_HEAP_SIZE) {
            let bytes = workload.recommended_heap(&params).max(options.get(&INITIAL_HEAP_SIZE).unwrap_or(0));
            options.set(MAX_HEAP_SIZE.0.name, &bytes.to_string())?;
        }
        let RunRequest { verify, stress_bytes, instruments, .. } = *request;
        let config = HeapConfig {
            options,
            cpus: request.cpus.ids(request.spread)?,
            mutators: params.threads(),
            verify,
            stress_bytes,
            instruments,
        };
        Ok(Run { workload, params, policy, options: (policy.check)(&config)?, config })
    }
}

impl Run<'_> {
    /// Makes the heap and runs the workload, in this process. A run that fails is a record too; the error is for a
    /// heap that the machine cannot provide.
    pub fn execute(&self) -> Result<RunRecord, ConfigError> {
        self.execute_with_journal().map(|(record, _)| record)
    }

    /// Like [`Self::execute`], and also returns all that the heap recorded.
    pub fn execute_with_journal(&self) -> Result<(RunRecord, Journal), ConfigError> {
        (self.policy.execute)(self)
    }

    /// A record of this run that has no measurements.
    pub fn record(&self, status: Status, error: Option<String>) -> RunRecord {
        RunRecord {
            workload: self.workload.name.into(),
            params: self.params.values().clone(),
            input: self.params.file().map(|(_, fingerprint)| fingerprint.clone()),
            policy: self.policy.spec.name.into(),
            cpus: self.config.cpus.len(),
            status,
            error,
            options: self.options.values(),
            cpu_list: self.config.cpus.clone(),
            cpu_quota: os::cpu_quota(),
            threads: Vec::new(),
            oversubscribed: false,
            measured: None,
        }
    }
}
