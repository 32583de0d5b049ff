//! HotSpot as a peer: `hotspot25:g1` runs the Java twin of a workload on the JDK at `$JDK25_HOME`.
//!
//! Invariant: the JVM gets the CPUs, sizes and flags that a gclab policy would, and every other setting favours it.

mod collectors;
mod log;

use crate::error::Checked;
use crate::{Error, Point, Result, job, process};
use collectors::{RELEASES, Release};
use gclab_engine::os;
use gclab_harness::record::{Measurements, RunRecord, Status};
use gclab_harness::{Registry, RunRequest};
use gclab_workloads::{expected, java};
use serde::Deserialize;
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

const TOOL_LIMIT: Duration = Duration::from_secs(300);

/// The JDKs, each opened when it is first needed.
#[derive(Default)]
pub(crate) struct Peers([OnceCell<Checked<Jdk>>; RELEASES.len()]);

impl Peers {
    pub fn jdk(&self, major: &str) -> Checked<&Jdk> {
        let Some(index) = RELEASES.iter().position(|release| release.major == major) else {
            return Err(format!("there is no peer hotspot{major}; there are hotspot8 and hotspot25"));
        };
        self.0[index].get_or_init(|| Jdk::open(&RELEASES[index])).as_ref().map_err(String::clone)
    }

    /// The version of each JDK that `points` use.
    pub fn versions(&self, points: &[Point]) -> BTreeMap<String, String> {
        let majors = points.iter().filter_map(Point::jdk);
        majors.filter_map(|major| Some((major.to_owned(), self.jdk(major).ok()?.version.clone()))).collect()
    }
}

/// A JDK, with the workloads compiled for it.
pub(crate) struct Jdk {
    release: &'static Release,
    java: PathBuf,
    version: String,
    options: HashSet<String>,
    /// Holds the classes and the latest GC log.
    scratch: TempDir,
    accepted_flags: RefCell<HashSet<Vec<String>>>,
}

/// What the twins' `Main` prints.
#[derive(Deserialize)]
struct Printed {
    checksum: String,
    wall_ms: f64,
    cpu_ms: f64,
    start_uptime_ms: f64,
    end_uptime_ms: f64,
    peak_rss_mb: Option<u64>,
    fullgc_ms: Option<Vec<f64>>,
    fullgc_checksum: Option<String>,
    latency_ms: Option<BTreeMap<String, f64>>,
}

/// Runs a tool of the JDK, and returns its output and its error output.
fn tool(command: &mut Command) -> Checked<(String, String)> {
    let ended = process::run(command, TOOL_LIMIT).map_err(|error| error.to_string())?;
    match ended.succeeded() {
        true => Ok((ended.stdout, ended.stderr)),
        false => Err(format!("{} failed with {}", command.get_program().display(), ended.failure().1)),
    }
}

impl Jdk {
    fn open(release: &'static Release) -> Checked<Self> {
        let (major, variable) = (release.major, format!("JDK{}_HOME", release.major));
        let home = std::env::var_os(&variable).ok_or(format!("set {variable} to the folder of a JDK {major}"))?;
        let [java, javac] = ["java", "javac"].map(|name| PathBuf::from(&home).join("bin").join(name));
        let (flags, banner) =
            tool(Command::new(&java).args(collectors::UNLOCK).args(["-XX:+PrintFlagsFinal", "-version"]))
                .map_err(|problem| format!("{variable} must be the folder of a JDK {major}: {problem}"))?;
        let version = banner.split('"').nth(1).unwrap_or_default();
        if version.trim_start_matches("1.").split(['.', '-']).next() != Some(major) {
            return Err(format!("{variable} must be a JDK {major}, but it is version {version}"));
        }
        let scratch = TempDir::new().map_err(|cause| format!("cannot make a temporary folder: {cause}"))?;
        for (name, text) in java::SOURCES {
            std::fs::write(scratch.path().join(name), text).map_err(|cause| format!("cannot write {name}: {cause}"))?;
        }
        let sources = java::SOURCES.iter().map(|(name, _)| scratch.path().join(name));
        tool(Command::new(javac).args(["-encoding", "UTF-8"]).args(sources))?;
        Ok(Self {
            release,
            java,
            version: banner.lines().find(|line| line.contains("Runtime Environment")).unwrap_or(version).to_owned(),
            options: flags.lines().filter_map(|line| line.split_whitespace().nth(1)).map(str::to_owned).collect(),
            scratch,
            accepted_flags: RefCell::default(),
        })
    }

    pub fn declares(&self, option: &str) -> bool {
        self.options.contains(option)
    }

    /// Refuses a request that the twins or the JVM would.
    pub fn check(&self, registry: &Registry, request: &RunRequest) -> Checked<()> {
        let (record, flags) = self.prepare(registry, request)?;
        if request.instruments.memory.is_some() {
            tool(self.launch(request, &record.cpu_list)?.arg("-version"))?;
        }
        // Sizes and thread counts are many, and starting a JVM for each would take long.
        let is_asked = |flag: &String| flag.starts_with("-XX:") && job::subject(flag) != "ParallelGCThreads";
        let flags = Vec::from_iter(flags.into_iter().filter(is_asked));
        if !self.accepted_flags.borrow().contains(&flags) {
            tool(Command::new(&self.java).args(&flags).args(["-XX:-AlwaysPreTouch", "-version"]))?;
            self.accepted_flags.borrow_mut().insert(flags);
        }
        Ok(())
    }

    /// A record without an outcome, and the JVM's flags.
    fn prepare(&self, registry: &Registry, request: &RunRequest) -> Checked<(RunRecord, Vec<String>)> {
        let (workload, _) = registry.workload_of(request).map_err(|error| error.0)?;
        if expected::cases().iter().all(|case| case.workload != workload.name) {
            return Err(format!("{} has no Java twin", workload.name));
        }
        // A JVM needs an iteration to compile the workload.
        let keys = Vec::from_iter(["warmup=1"].into_iter().chain(request.keys.iter().map(String::as_str)));
        let params = workload.params(&keys).map_err(|error| error.0)?;
        let policy = request.policy.clone().unwrap_or_default();
        let mut flags = self.release.flags(policy.split_once(':').map_or("", |(_, collector)| collector))?;
        if request.flags.iter().all(|flag| !job::subject(flag).ends_with("HeapSize")) {
            flags.extend(["-Xms", "-Xmx"].map(|flag| format!("{flag}{}", workload.recommended_heap(&params))));
        }
        flags.extend(request.flags.iter().cloned());
        let cpu_list = request.cpus.ids(request.spread).map_err(|error| error.0)?;
        let workers = flags.iter().rev().find_map(|flag| flag.strip_prefix("-XX:ParallelGCThreads=")?.parse().ok());
        let usable = cpu_list.len().min(os::cpu_quota().unwrap_or(usize::MAX));
        let record = RunRecord {
            workload: workload.name.to_owned(),
            params: params.values().clone(),
            policy,
            cpus: cpu_list.len(),
            cpu_list,
            cpu_quota: os::cpu_quota(),
            oversubscribed: params.threads().max(workers.unwrap_or(1)) > usable,
            ..RunRecord::default()
        };
        Ok((record, flags))
    }

    /// `java` on these CPUs, and with its memory where the request wants it.
    fn launch(&self, request: &RunRequest, cpus: &[usize]) -> Checked<Command> {
        let mut command = Command::new("taskset");
        command.arg("-c").arg(job::cpu_list(cpus)).current_dir(self.scratch.path());
        // Either would add flags that no record shows.
        command.env_remove("JAVA_TOOL_OPTIONS").env_remove("_JAVA_OPTIONS");
        if let Some(how) = request.instruments.memory {
            let nodes = job::cpu_list(&how.resolve(cpus).map_err(|error| error.0)?);
            command.args(["numactl", if how == os::Nodes::Interleave { "--interleave" } else { "--membind" }, &nodes]);
        }
        command.arg(&self.java);
        Ok(command)
    }

    pub fn run(&self, registry: &Registry, request: &RunRequest, limit: Duration) -> Result<RunRecord> {
        let (record, flags) = self.prepare(registry, request).map_err(Error::Input)?;
        let mut command = self.launch(request, &record.cpu_list).map_err(Error::Input)?;
        // Otherwise a JVM can be too short of memory to say that it is.
        command.arg("-XX:+ExitOnOutOfMemoryError");
        command.args(flags).args(self.release.log_flags(&record.policy)).args(["-cp", ".", "Main", &record.workload]);
        let ended =
            process::run(command.args(record.params.iter().map(|(key, value)| format!("{key}={value}"))), limit)?;
        let printed = ended.stdout.lines().find_map(|line| serde_json::from_str::<Printed>(line).ok());
        let Some(printed) = printed.filter(|_| ended.succeeded()) else {
            let (status, cause) = ended.failure();
            let status = if ended.stdout.contains("java.lang.OutOfMemoryError") { Status::OutOfMemory } else { status };
            return Ok(RunRecord { status, error: Some(cause), ..record });
        };
        let Printed { checksum, wall_ms, cpu_ms, peak_rss_mb, fullgc_ms, fullgc_checksum, latency_ms, .. } = printed;
        if let Some(known) = expected::checksum(&record.workload, &record.params).filter(|known| *known != checksum) {
            let error = Some(format!("checksum is {checksum}, but should be {known}"));
            return Ok(RunRecord { status: Status::WrongChecksum, error, ..record });
        }
        let path = self.scratch.path().join(collectors::LOG);
        let log = std::fs::read_to_string(&path).map_err(Error::reading(&path))?;
        let pauses = self.release.log.read(&log, printed.start_uptime_ms..=printed.end_uptime_ms);
        let measured =
            Measurements { checksum, wall_ms, cpu_ms, peak_rss_mb, fullgc_ms, fullgc_checksum, latency_ms, ..pauses };
        Ok(RunRecord { status: Status::Ok, measured: Some(measured), ..record })
    }
}
