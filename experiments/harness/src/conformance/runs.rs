//! The checks that run a workload, and judge its record.
//!
//! Invariant: each goes through a [`RunRequest`], so `gclab run` can repeat it.

use super::{Check, Coverage, Subject, WORKER_COUNTS, worker_flags};
use crate::record::{RunRecord, Status};
use crate::{Cpus, Registry, RunRequest};
use gclab_engine::options::format_size;
use gclab_engine::os;
use gclab_workloads::Description;
use gclab_workloads::expected::{self, Case};

/// Three or four cases of each workload, with different thread counts.
const SAMPLE_STRIDE: usize = 3;

/// Adds the cases with known checksums, and then the workloads that have none.
pub(super) fn add_checks<'r>(subject: Subject<'r>, coverage: Coverage, all: &mut Vec<Check<'r>>) {
    let Subject { registry, policy, .. } = subject;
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
pub(super) fn restricted_cpus(subject: Subject) -> Result<(), String> {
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
