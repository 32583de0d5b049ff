//! The conformance kit: checks that any policy must pass. `gclab check` runs it, and so can a test.
//!
//! Invariant: a check knows a policy only by its options and its [spec](crate::PolicySpec), and no check passes or fails on speed.

mod cells;
mod hard;
mod limits;
mod races;
mod shapes;

pub(crate) use hard::HardCase;

use crate::record::{RunRecord, Status};
use crate::torture::Trial;
use crate::{Cpus, RegisteredPolicy, Registry, RunRequest};
use gclab_engine::options::{PARALLEL_GC_THREADS, format_size};
use gclab_engine::os;
use gclab_workloads::Description;
use gclab_workloads::expected::{self, Case};

/// How much to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// A third of the small cases in one setting each, and the hard cases at a small size. This takes seconds.
    Sample,
    /// Every case, the small ones in every setting, and the hard cases at full size. This takes minutes.
    Full,
}

/// One check of one policy.
pub struct Check<'r> {
    /// What it runs: for a workload, the command that repeats it.
    pub name: String,
    body: Box<dyn Fn() -> Result<(), String> + Sync + 'r>,
}

impl<'r> Check<'r> {
    fn new(name: String, body: impl Fn() -> Result<(), String> + Sync + 'r) -> Self {
        Self { name, body: Box::new(body) }
    }

    /// Runs it in this process. The error says what went wrong.
    pub fn run(&self) -> Result<(), String> {
        (self.body)()
    }

    /// The command that runs only this check, which is one of `policy` at this `coverage`.
    pub fn command(&self, policy: &str, coverage: Coverage) -> String {
        let full = if coverage == Coverage::Full { " --full" } else { "" };
        format!("gclab check {policy}{full} --only '{}'", self.name)
    }
}

/// Every check of `policy`.
pub fn checks<'r>(registry: &'r Registry, policy: &'r RegisteredPolicy, coverage: Coverage) -> Vec<Check<'r>> {
    let mut all = Vec::new();
    // The hard cases come first, as they run under the verifier and are small, so their failures say the most.
    let workers: &[usize] = if coverage == Coverage::Full { &WORKER_COUNTS } else { &[4] };
    for flag in worker_flags(policy, workers) {
        all.extend(hard::checks(registry, policy, coverage, flag.as_deref()));
    }
    let known = expected::cases().iter().filter(|case| registry.workload(&case.workload).is_ok());
    for (index, case) in known.enumerate() {
        let mut requests = settings(registry, policy, case);
        match (coverage, case.size == "small") {
            (Coverage::Full, true) => {}
            (Coverage::Full, false) if policy.spec.reclaims => requests.truncate(1),
            (Coverage::Sample, true) if index % SAMPLE_STRIDE == 0 => {
                requests = vec![requests.swap_remove(all.len() % requests.len())];
            }
            _ => continue,
        }
        let check = |request: RunRequest| Check::new(request.to_string(), move || matches(registry, &request, case));
        all.extend(requests.into_iter().map(check));
    }
    let is_own = |workload: &&Description| expected::cases().iter().all(|case| case.workload != workload.name);
    for workload in registry.workloads().iter().filter(is_own) {
        let plain = request(registry, policy, workload.name, vec!["size=small".into()]);
        let harsh = RunRequest { verify: true, stress_bytes: policy.spec.reclaims.then_some(1 << 20), ..plain.clone() };
        // One that needs more than its name to run, such as a file, is left out.
        if registry.resolve(&plain).is_ok() {
            all.push(Check::new(harsh.to_string(), move || agree(registry, [&harsh, &plain])));
        }
    }
    for seed in 0..if coverage == Coverage::Full { 100 } else { 3 } {
        all.push(Check::new(Trial::new(policy, seed).to_string(), move || Trial::new(policy, seed).run().map(drop)));
    }
    all.extend(
        registry.workload("list").is_ok().then(|| {
            Check::new(format!("restricted CPUs on {}", policy.spec.name), || restricted_cpus(registry, policy))
        }),
    );
    all
}

/// Runs the [sample](Coverage::Sample) of checks on the policy called `name`, in this process.
///
/// # Panics
/// At the first that fails.
#[track_caller]
pub fn assert_conforms(registry: &Registry, name: &str) {
    let policy = registry.policy(name).unwrap_or_else(|error| panic!("{error}"));
    for check in checks(registry, policy, Coverage::Sample) {
        // Named beforehand, in case it takes the process down.
        eprintln!("{}", check.name);
        if let Err(cause) = check.run() {
            panic!("{}\n    {cause}\n    run it again with: {}", check.name, check.command(name, Coverage::Sample));
        }
    }
}

/// Three or four cases of each workload, with different thread counts.
const SAMPLE_STRIDE: usize = 3;
const WORKER_COUNTS: [usize; 4] = [1, 2, 7, 32];

/// The flag for each count, or just no flag if the policy has one worker.
fn worker_flags(policy: &RegisteredPolicy, counts: &[usize]) -> Vec<Option<String>> {
    let flags = counts.iter().map(|count| Some(format!("--gc-threads={count}")));
    if policy.declares(PARALLEL_GC_THREADS.0.name) { flags.collect() } else { vec![None] }
}

/// A run in a heap that suits the policy.
fn request(registry: &Registry, policy: &RegisteredPolicy, workload: &str, keys: Vec<String>) -> RunRequest {
    let usual = registry.workload(workload).and_then(|it| Ok(it.recommended_heap(&it.params(&keys)?)));
    let larger = usual.ok().filter(|_| policy.spec.heap_factor > 1).map(|bytes| bytes * policy.spec.heap_factor);
    let flags = Vec::from_iter(larger.map(|bytes| format!("--heap={}", format_size(bytes))));
    RunRequest {
        workload: workload.into(),
        keys,
        policy: Some(policy.spec.name.into()),
        flags,
        ..RunRequest::default()
    }
}

/// The ways to run a case, the plain one first.
fn settings(registry: &Registry, policy: &RegisteredPolicy, case: &Case) -> Vec<RunRequest> {
    let plain = request(registry, policy, &case.workload, case.words());
    let verified = RunRequest { verify: true, ..plain.clone() };
    let mut all = vec![
        plain.clone(),
        RunRequest { stress_bytes: Some(64 << 10), ..plain },
        verified.clone(),
        RunRequest { stress_bytes: Some(1 << 20), ..verified.clone() },
        RunRequest { cpus: Cpus::Count(1), ..verified.clone() },
    ];
    let counts = worker_flags(policy, &WORKER_COUNTS).into_iter().flatten();
    all.extend(
        counts.map(|flag| RunRequest { flags: [verified.flags.clone(), vec![flag]].concat(), ..verified.clone() }),
    );
    // Each pause wastes the ends of buffers.
    all.retain(|request| policy.spec.reclaims || request.stress_bytes.is_none());
    all
}

fn execute(registry: &Registry, request: &RunRequest) -> Result<RunRecord, String> {
    let record = registry.resolve(request).and_then(|run| run.execute()).map_err(|error| error.0)?;
    match &record.error {
        None => Ok(record),
        Some(_) if record.status == Status::OutOfMemory => {
            Err("memory ran out: the policy leaks, or needs `PolicySpec::needing_heap`".into())
        }
        Some(cause) => Err(cause.clone()),
    }
}

/// For a workload with no known checksum: collections must not change it.
fn agree(registry: &Registry, requests: [&RunRequest; 2]) -> Result<(), String> {
    let checksum = |request| Ok::<_, String>(execute(registry, request)?.measured.map(|measured| measured.checksum));
    let (first, second) = (checksum(requests[0])?, checksum(requests[1])?);
    if first == second {
        Ok(())
    } else {
        Err(format!("the checksum is {first:?}, but {second:?} in `{}`", requests[1]))
    }
}

fn matches(registry: &Registry, request: &RunRequest, case: &Case) -> Result<(), String> {
    let found = execute(registry, request)?.measured.map(|measured| (measured.checksum, measured.fullgc_checksum));
    let wanted = Some((case.checksum.clone(), case.fullgc_checksum.clone()));
    if found == wanted { Ok(()) } else { Err(format!("the checksums are {found:?}, not {wanted:?}")) }
}

/// Runs on a set of CPUs that has gaps and omits the first, as far as the machine allows.
fn restricted_cpus(registry: &Registry, policy: &RegisteredPolicy) -> Result<(), String> {
    let cpus: Vec<_> = os::allowed_cpus().iter().copied().rev().step_by(2).take(4).collect();
    for threads in [cpus.len(), cpus.len() + 1] {
        let keys = vec!["size=small".into(), format!("threads={threads}")];
        let request = RunRequest { cpus: Cpus::List(cpus.clone()), ..request(registry, policy, "list", keys) };
        let record = execute(registry, &request)?;
        let must_be_pinned = cfg!(target_os = "linux") && cpus.len() == 1;
        let is_astray = |cpu: Option<usize>| cpu.map_or(must_be_pinned, |cpu| !cpus.contains(&cpu));
        if record.cpu_list != cpus || record.threads.len() < threads || record.threads.iter().any(|t| is_astray(t.cpu))
        {
            return Err(format!("`{request}` ran on {:?} with {:?}", record.cpu_list, record.threads));
        }
        if record.oversubscribed != (threads > cpus.len().min(record.cpu_quota.unwrap_or(usize::MAX))) {
            return Err(format!("`{request}` records oversubscribed={}", record.oversubscribed));
        }
    }
    Ok(())
}
