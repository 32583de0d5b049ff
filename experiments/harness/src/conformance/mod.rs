//! The conformance kit: checks that any policy must pass. `gclab check` runs it, and so can a test.
//!
//! Invariant: a check knows a policy only by its options and its [spec](crate::PolicySpec), and no check passes or
//! fails on speed.

mod cells;
mod hard;
mod limits;
mod races;
mod runs;
mod shapes;

pub(crate) use hard::HardCase;

use crate::torture::Trial;
use crate::{RegisteredPolicy, Registry};
use gclab_engine::ConfigError;
use gclab_engine::options::{Declaration, Options, PARALLEL_GC_THREADS};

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
    runs::add_checks(subject, coverage, &mut all);
    for seed in 0..if coverage == Coverage::Full { 100 } else { 3 } {
        let trial = move || Trial::with_options(policy, subject.options(&[]).expect("they were accepted"), seed);
        all.push(Check::new(trial().to_string(), move || trial().run().map(drop)));
    }
    all.extend(registry.workload("list").is_ok().then(|| {
        Check::new(format!("restricted CPUs on {}", policy.spec.name), move || runs::restricted_cpus(subject))
    }));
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

const CHOSEN_BY_CHECKS: [&str; 5] = ["InitialHeapSize", "MaxHeapSize", "NewSize", "MaxNewSize", "ParallelGCThreads"];
const WORKER_COUNTS: [usize; 4] = [1, 2, 7, 32];

/// The flag for each count, or just no flag if the policy has one worker.
fn worker_flags(policy: &RegisteredPolicy, counts: &[usize]) -> Vec<Option<String>> {
    let flags = counts.iter().map(|count| Some(format!("--gc-threads={count}")));
    if policy.declares(PARALLEL_GC_THREADS.0.name) { flags.collect() } else { vec![None] }
}
