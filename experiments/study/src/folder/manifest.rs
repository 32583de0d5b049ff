//! `manifest.json`: what ran, where, and what the study's open values (`all`, `3x`) came to.

use crate::Point;
use gclab_engine::os::Machine;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

/// The version of the results format.
pub const FORMAT: u32 = 1;

/// Which program made the results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    /// The executable's name. Any other than `gclab` may have code of its own, of which only the digest tells.
    pub program: String,
    /// gclab's version.
    pub version: String,
    /// Its commit, if it was built from a repository or an artifact.
    pub commit: Option<String>,
    /// Whether the source differed from that commit. Unknown for another program.
    pub dirty: Option<bool>,
    /// The compiler's version.
    pub compiler: String,
    /// The target, profile, optimisation level and `RUSTFLAGS`.
    pub flags: String,
    /// Whether debug assertions were on, which makes times meaningless.
    pub debug_assertions: bool,
    /// The digest of the executable.
    pub binary_sha1: String,
}

/// The circumstances of a folder's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// [`FORMAT`].
    pub format: u32,
    /// The program.
    pub build: Build,
    /// The machine. Under Slurm, the first compute node; the others match it in all but name.
    pub machine: Machine,
    /// The version of each JDK that ran as a peer.
    pub jdks: BTreeMap<String, String>,
    /// The SHA-256 of each file that a workload read, by its name in the study.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, String>,
    /// The seed of the order of runs. Each run's record has its workload's seed.
    pub order_seed: u64,
    /// The time that a hypervisor took from the allowed CPUs during the runs.
    pub steal_ms: Option<u64>,
    /// In bytes, for each workload whose heap is a multiple of its minimum.
    pub minimum_heaps: BTreeMap<String, u64>,
    /// Every point, in the study's order.
    pub points: Vec<Point>,
}

/// One fact in which two manifests differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Such as `machine.kernel`.
    pub name: String,
    /// Its value in the earlier manifest.
    pub then: String,
    /// Its value in the later one.
    pub now: String,
}

impl std::fmt::Display for Difference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: was {}, is {}", self.name, self.then, self.now)
    }
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let value: Value = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        match value["format"].as_u64() {
            Some(format) if format != u64::from(FORMAT) => {
                Err(format!("it has format {format}, and this gclab reads format {FORMAT}"))
            }
            _ => serde_json::from_value(value).map_err(|error| error.to_string()),
        }
    }

    /// The build, the machine and the JDKs, as named lines of text.
    pub fn facts(&self) -> BTreeMap<String, String> {
        let cpus = &self.machine.topology;
        let ids = Vec::from_iter(cpus.0.iter().map(|cpu| cpu.id.to_string())).join(" ");
        let [cores, sockets, nodes] =
            [cpus.count(|cpu| cpu.core), cpus.count(|cpu| cpu.package), cpus.count(|cpu| cpu.node)];
        let mut all = json!({ "build": self.build, "machine": self.machine, "jdk": self.jdks });
        all["machine"]["topology"] = format!("CPUs {ids}; cores: {cores}, sockets: {sockets}, nodes: {nodes}").into();
        flatten(&all)
    }

    /// The facts in which `later` differs.
    pub fn differences(&self, later: &Self) -> Vec<Difference> {
        let (then, now) = (self.facts(), later.facts());
        let shown = |value: Option<&String>| value.map_or("none", String::as_str).to_owned();
        let names: BTreeSet<_> =
            then.keys().chain(now.keys()).filter(|name| then.get(*name) != now.get(*name)).collect();
        let difference =
            |name: &String| Difference { name: name.clone(), then: shown(then.get(name)), now: shown(now.get(name)) };
        names.into_iter().map(difference).collect()
    }
}

/// The leaves of nested objects, under dotted names.
fn flatten(value: &Value) -> BTreeMap<String, String> {
    let leaves = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => flatten(value).into_iter().map(|(inner, text)| (format!("{name}.{inner}"), text)).collect(),
        Value::String(text) => vec![(name.clone(), text.clone())],
        Value::Null => vec![(name.clone(), "none".to_owned())],
        other => vec![(name.clone(), other.to_string())],
    };
    value.as_object().into_iter().flatten().flat_map(leaves).collect()
}
