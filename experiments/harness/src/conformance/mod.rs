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
use gclab_engine::options::{Declaration, Options, PARALLEL_GC_THREADS, format_size};
use gclab_engine::{ConfigError, os};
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
}

/// A policy to check, with any flags of its own.
#[derive(Clone, Copy)]
pub struct Subject<'r> {
    registry: &'r Registry,
    policy: &'r RegisteredPolicy,
    flags: &'r [String],
}

impl<'r> Subject<'r> {
    /// The policy called `name`. The checks choose sizes and thread counts, so `flags` may not.
    pub fn new(registry: &'r Registry, name: &str, flags: &'r [String]) -> Result<Self, ConfigError> {
        let (policy, options) = registry.configure(Some(name), flags)?;
        let is_chosen = |option: &&Declaration| CHOSEN_BY_CHECKS.contains(&option.name);
        let chosen: Vec<_> = options.declared().iter().filter(is_chosen).cloned().collect();
        options.refuse_given(&chosen, "in a check, which chooses it")?;
        Ok(Self { registry, policy, flags })
    }

    fn options(self, more: &[String]) -> Result<Options, String> {
        let configured = self.registry.configure(Some(self.policy.spec.name), &[self.flags, more].concat());
        configured.map(|(_, options)| options).map_err(|error| error.0)
    }
}

/// Every check of `subject`.
pub fn checks(subject: Subject<'_>, coverage: Coverage) -> Vec<Check<'_>> {
    let Subject { registry, policy, .. } = subject;
    let mut all = Vec::new();
    // The hard cases come first, as they run under the verifier and are small, so their failures say the most.
    let workers: &[usize] = if coverage == Coverage::Full { &WORKER_COUNTS } else { &[4] };
    for flag in worker_flags(policy, workers) {
        all.extend(hard::checks(subject, coverage, flag.as_deref()));
    }
    let known = expected::cases().iter().filter(|case| registry.workload(&case.workload).is_ok());
    for (index, case) in known.enumerate() {
        let mut requests = settings(subject, case);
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
        let plain = request(subject, workload.name, vec!["size=small".into()]);
        let harsh = RunRequest { verify: true, stress_bytes: policy.spec.reclaims.then_some(1 << 20), ..plain.clone() };
        // One that needs more than its name to run, such as a file, is left out.
        if registry.resolve(&plain).is_ok() {
            all.push(Check::new(harsh.to_string(), move || agree(registry, [&harsh, &plain])));
        }
    }
    for seed in 0..if coverage == Coverage::Full { 100 } else { 3 } {
        let trial = move || Trial::with_options(policy, subject.options(&[]).expect("they were accepted"), seed);
        all.push(Check::new(trial().to_string(), move || trial().run().map(drop)));
    }
    all.extend(
        registry
            .workload("list")
            .is_ok()
            .then(|| Check::new(format!("restricted CPUs on {}", policy.spec.name), move || restricted_cpus(subject))),
    );
    all
}

/// Runs the [sample](Coverage::Sample) of checks on the policy called `name`, in this process.
///
/// # Panics
/// At the first that fails.
#[track_caller]
pub fn assert_conforms(registry: &Registry, name: &str) {
    let subject = Subject::new(registry, name, &[]).unwrap_or_else(|error| panic!("{error}"));
    for check in checks(subject, Coverage::Sample) {
        // Named beforehand, in case it takes the process down.
        eprintln!("{}", check.name);
        if let Err(cause) = check.run() {
            panic!("{0}\n    {cause}\n    run it again with: check {name} --only '{0}'", check.name);
        }
    }
}

/// Three or four cases of each workload, with different thread counts.
const SAMPLE_STRIDE: usize = 3;
const CHOSEN_BY_CHECKS: [&str; 5] = ["InitialHeapSize", "MaxHeapSize", "NewSize", "MaxNewSize", "ParallelGCThreads"];
const WORKER_COUNTS: [usize; 4] = [1, 2, 7, 32];

/// The flag for each count, or just no flag if the policy has one worker.
fn worker_flags(policy: &RegisteredPolicy, counts: &[usize]) -> Vec<Option<String>> {
    let flags = counts.iter().map(|count| Some(format!("--gc-threads={count}")));
    if policy.declares(PARALLEL_GC_THREADS.0.name) { flags.collect() } else { vec![None] }
}

/// A run in a heap that suits the policy.
fn request(Subject { registry, policy, flags }: Subject, workload: &str, keys: Vec<String>) -> RunRequest {
    let usual = registry.workload(workload).and_then(|it| Ok(it.recommended_heap(&it.params(&keys)?)));
    let larger = usual.ok().filter(|_| policy.spec.heap_factor > 1).map(|bytes| bytes * policy.spec.heap_factor);
    let flags = flags.iter().cloned().chain(larger.map(|bytes| format!("--heap={}", format_size(bytes)))).collect();
    RunRequest {
        workload: workload.into(),
        keys,
        policy: Some(policy.spec.name.into()),
        flags,
        ..RunRequest::default()
    }
}

/// The ways to run a case, the plain one first.
fn settings(subject: Subject, case: &Case) -> Vec<RunRequest> {
    let policy = subject.policy;
    let plain = request(subject, &case.workload, case.words());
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
        Some(cause) if record.status == Status::OutOfMemory => Err(format!(
            "{cause}\nUnless the policy leaks, register it with `PolicySpec::needing_heap(2)`, as `marksweep` is."
        )),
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
fn restricted_cpus(subject: Subject) -> Result<(), String> {
    let cpus: Vec<_> = os::allowed_cpus().iter().copied().rev().step_by(2).take(4).collect();
    for threads in [cpus.len(), cpus.len() + 1] {
        let keys = vec!["size=small".into(), format!("threads={threads}")];
        let request = RunRequest { cpus: Cpus::List(cpus.clone()), ..request(subject, "list", keys) };
        let record = execute(subject.registry, &request)?;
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
