//! What a point asks of a run, in the words of `gclab run`.
//!
//! Invariant: a setting reaches only the collectors that declare it, and nothing is set in two places.

use crate::Point;
use crate::point::{axis, on_cpus};
use gclab_engine::Instruments;
use gclab_engine::os::Spread;
use gclab_harness::{Cpus, RunRequest};

/// The axes that stand for an option: each one's name, that option, and the flag that sets it.
const SHORTHANDS: [(&str, &str, &str); 2] =
    [(axis::YOUNG, "MaxNewSize", "-Xmn"), (axis::GC_THREADS, "ParallelGCThreads", "-XX:ParallelGCThreads=")];

/// The option that a collector must declare for the axis `name` to apply to it.
pub(crate) fn option_of(name: &str) -> Option<&str> {
    let shorthand = SHORTHANDS.iter().find(|(axis, ..)| *axis == name);
    shorthand.map(|(_, option, _)| *option).or(name.strip_prefix(axis::OPTIONS))
}

/// A value of the `policy` axis, as a name and flags.
pub(crate) fn split_policy(text: &str) -> Result<(&str, Vec<String>), String> {
    let (name, flags) = text.split_once(' ').unwrap_or((text, ""));
    match flags.split_whitespace().find(|flag| !flag.starts_with("-X")) {
        Some(word) => Err(format!("`{word}` is not one of HotSpot's flags, which alone may follow a policy's name")),
        None => Ok((name, flags.split_whitespace().map(str::to_owned).collect())),
    }
}

/// The run at `point`, with a heap of `heap` bytes, on a collector that has the options that `declares` accepts.
pub(crate) fn request(point: &Point, heap: Option<u64>, declares: impl Fn(&str) -> bool) -> Result<RunRequest, String> {
    let mut words = point.workload_words()?;
    let (policy, mut flags) = split_policy(point.get(axis::POLICY).unwrap_or_default())?;
    flags.extend(heap.into_iter().flat_map(|bytes| [format!("-Xms{bytes}"), format!("-Xmx{bytes}")]));
    for (name, value) in point.table(axis::OPTIONS) {
        flags.push(match value {
            "true" => format!("-XX:+{name}"),
            "false" => format!("-XX:-{name}"),
            _ => format!("-XX:{name}={}", on_cpus(value, point.cpus())?),
        });
    }
    for (name, option, flag) in SHORTHANDS.into_iter().filter(|(_, option, _)| declares(option)) {
        // HotSpot's own rule would leave CPUs of a large machine unused.
        let wants_default = name == axis::GC_THREADS && flags.iter().all(|flag| subject(flag) != option);
        if let Some(value) = point.get(name).or(wants_default.then_some(axis::CPUS)) {
            flags.push(format!("{flag}{}", on_cpus(value, point.cpus())?));
        }
    }
    refuse_repeats(flags.iter().map(|flag| subject(flag)))?;
    refuse_repeats(point.keys().map(|(key, _)| key))?;
    Ok(RunRequest {
        keys: words.split_off(1),
        workload: words.concat(),
        policy: Some(policy.to_owned()),
        flags,
        cpus: Cpus::Count(point.cpus()),
        spread: point.get(axis::PLACEMENT).map_or(Ok(Spread::default()), str::parse)?,
        instruments: Instruments {
            memory: point.get(axis::MEMORY).map(str::parse).transpose()?,
            ..Instruments::default()
        },
        ..RunRequest::default()
    })
}

/// The option that `flag` sets.
pub(crate) fn subject(flag: &str) -> &str {
    let sizes =
        [("-Xms", "InitialHeapSize"), ("-Xmx", "MaxHeapSize"), ("-Xmn", "MaxNewSize"), ("--heap", "MaxHeapSize")];
    match (sizes.iter().find(|(prefix, _)| flag.starts_with(prefix)), flag.strip_prefix("-XX:")) {
        (Some((_, option)), _) => option,
        (None, Some(rest)) => rest.trim_start_matches(['+', '-']).split('=').next().unwrap_or(rest),
        (None, None) => flag,
    }
}

fn refuse_repeats<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let mut seen = std::collections::HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(format!("{name} is set twice")))
}

/// The words after `gclab run` or `gclab model` that ask for `request`, and for JSON.
pub(crate) fn words(request: &RunRequest) -> Vec<String> {
    let RunRequest { workload, keys, policy, flags, cpus, spread, verify, stress_bytes, instruments, .. } = request;
    let cpus = match cpus {
        Cpus::All => None,
        Cpus::Count(count) => Some(format!("--cpus={count}")),
        Cpus::List(ids) => Some(format!("--cpu-list={}", cpu_list(ids))),
    };
    let optional = [
        policy.as_ref().map(|name| format!("--policy={name}")),
        cpus,
        (*spread == Spread::Even).then(|| "--placement=spread".to_owned()),
        verify.then(|| "--verify".to_owned()),
        stress_bytes.map(|bytes| format!("--stress={bytes}")),
        instruments.memory.map(|nodes| format!("--memory={nodes}")),
        instruments.counters.then(|| "--counters".to_owned()),
        instruments.census.then(|| "--census".to_owned()),
    ];
    let start = ["--json".to_owned(), workload.clone()];
    start.into_iter().chain(keys.clone()).chain(optional.into_iter().flatten()).chain(flags.clone()).collect()
}

pub(crate) fn cpu_list(ids: &[usize]) -> String {
    Vec::from_iter(ids.iter().map(usize::to_string)).join(",")
}
