//! The settings of the machine that bear on a measurement.
//!
//! Invariant: what the system does not tell is absent.

use super::{Topology, allowed_cpus, bytes_field, cpu_quota, field, read};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::time::Duration;

/// The machine, as far as this process may use it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The host's name.
    pub host: Option<String>,
    /// The operating system and architecture.
    pub platform: String,
    /// The kernel's release.
    pub kernel: Option<String>,
    /// The processor's name; on AArch64, its part number.
    pub cpu_model: Option<String>,
    /// The allowed CPUs.
    pub topology: Topology,
    /// The frequency governors of those CPUs.
    pub governor: Option<String>,
    /// The transparent huge page mode.
    pub huge_pages: Option<String>,
    /// Physical memory, to the nearest GiB.
    pub memory_gib: Option<u64>,
    /// See [`cpu_quota`].
    pub cpu_quota: Option<usize>,
}

impl Machine {
    /// Reads this machine's settings.
    pub fn current() -> Self {
        let governor = |cpu| read(format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/scaling_governor"));
        let governors: BTreeSet<_> = allowed_cpus().iter().filter_map(governor).collect();
        let modes = read("/sys/kernel/mm/transparent_hugepage/enabled");
        Self {
            host: read("/proc/sys/kernel/hostname"),
            platform: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            kernel: read("/proc/sys/kernel/osrelease"),
            cpu_model: field("/proc/cpuinfo", "model name").or_else(|| field("/proc/cpuinfo", "CPU part")),
            topology: Topology::allowed(),
            governor: governors.into_iter().reduce(|all, next| format!("{all}, {next}")),
            huge_pages: modes.and_then(|modes| Some(modes.split(['[', ']']).nth(1)?.to_owned())),
            memory_gib: bytes_field("/proc/meminfo", "MemTotal").map(|bytes| (bytes + (1 << 29)) >> 30),
            cpu_quota: cpu_quota(),
        }
    }
}

/// The time since boot that a hypervisor has taken from the allowed CPUs, summed over them.
pub fn stolen_time() -> Option<Duration> {
    const STEAL_COLUMN: usize = 7;
    const MS_PER_TICK: u64 = 10;
    let ticks = |line: &str| {
        let mut words = line.split_whitespace();
        let cpu = words.next()?.strip_prefix("cpu")?.parse().ok()?;
        allowed_cpus().contains(&cpu).then_some(words.nth(STEAL_COLUMN)?.parse::<u64>().ok()?)
    };
    let total = read("/proc/stat")?.lines().filter_map(ticks).reduce(|a, b| a + b)?;
    Some(Duration::from_millis(total * MS_PER_TICK))
}
