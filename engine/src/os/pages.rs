//! On which NUMA nodes a heap's pages go, and what the kernel really gave.
//!
//! Invariant: a placement that the kernel refuses is an error, never a run on other nodes.

use super::{Reservation, Topology, bytes_field, parse_cpu_list, read};
use crate::ConfigError;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::{fmt, io};

/// Where a heap and its side tables lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    /// Page by page over every node that the process may use.
    Interleave,
    /// On the nodes of the heap's CPUs.
    Local,
    /// On this node.
    Only(usize),
}

impl std::str::FromStr for Nodes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix("node:").and_then(|node| node.parse().ok())) {
            ("interleave", _) => Ok(Self::Interleave),
            ("local", _) => Ok(Self::Local),
            (_, Some(node)) => Ok(Self::Only(node)),
            _ => Err(format!("the memory placement `{text}` must be interleave, local or node:N")),
        }
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Interleave => write!(out, "interleave"),
            Self::Local => write!(out, "local"),
            Self::Only(node) => write!(out, "node:{node}"),
        }
    }
}

impl Nodes {
    /// The nodes that this comes to for a heap on `cpus`.
    pub fn resolve(self, cpus: &[usize]) -> Result<Vec<usize>, ConfigError> {
        let allowed = super::field("/proc/self/status", "Mems_allowed_list").and_then(|list| parse_cpu_list(&list));
        self.among(&allowed.unwrap_or_default(), &Topology::allowed(), cpus)
    }

    pub(super) fn among(
        self,
        allowed: &[usize],
        machine: &Topology,
        cpus: &[usize],
    ) -> Result<Vec<usize>, ConfigError> {
        let is_wanted = |node: &usize| match self {
            Self::Interleave => true,
            Self::Local => machine.0.iter().any(|cpu| cpu.node == *node && cpus.contains(&cpu.id)),
            Self::Only(only) => only == *node,
        };
        let nodes = Vec::from_iter(allowed.iter().copied().filter(is_wanted));
        match nodes.is_empty() {
            true => {
                Err(ConfigError(format!("memory cannot be placed as {self}; this process may use nodes {allowed:?}")))
            }
            false => Ok(nodes),
        }
    }
}

impl Reservation {
    /// Puts every page, touched yet or not, on `nodes`.
    #[cfg(target_os = "linux")]
    pub fn bind(&self, how: Nodes, nodes: &[usize]) -> io::Result<()> {
        const MOVE_TOUCHED_PAGES: libc::c_ulong = 1 << 1;
        let mode = if how == Nodes::Interleave { libc::MPOL_INTERLEAVE } else { libc::MPOL_BIND };
        let mut mask = [0u64; 16];
        nodes.iter().for_each(|node| mask[node / 64] |= 1 << (node % 64));
        // The kernel reads one bit fewer than it is told.
        let (start, length, bits) = (self.map.as_mut_ptr(), self.map.len(), 64 * mask.len() + 1);
        // SAFETY: the range is this mapping, the mask has the bits that are read, and moving pages changes no content.
        let status = unsafe {
            libc::syscall(libc::SYS_mbind, start, length, libc::c_long::from(mode), &mask, bits, MOVE_TOUCHED_PAGES)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn bind(&self, _: Nodes, _: &[usize]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// How much of it is in memory.
    pub fn resident_bytes(&self) -> Option<u64> {
        // SAFETY: the call has no preconditions.
        let page = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) }).ok()?;
        let mut states = vec![0u8; self.map.len().div_ceil(page)];
        // SAFETY: the range is this mapping, and `states` has a byte for each of its pages.
        let status = unsafe { libc::mincore(self.map.as_mut_ptr().cast(), self.map.len(), states.as_mut_ptr().cast()) };
        (status == 0).then(|| (states.iter().filter(|state| *state & 1 == 1).count() * page) as u64)
    }
}

/// The memory that a heap has taken. What the system does not tell is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// The resident part of the heap itself.
    pub heap_bytes: Option<u64>,
    /// The resident part of its side tables, such as cards and bitmaps.
    pub table_bytes: Option<u64>,
    /// How much of the process's memory is in transparent huge pages.
    pub huge_page_bytes: Option<u64>,
    /// The process's anonymous pages on each node, named as in `N0`.
    pub pages_per_node: Option<BTreeMap<String, u64>>,
}

impl Footprint {
    pub(crate) fn of<'a>(heap: &Reservation, tables: impl Iterator<Item = &'a Reservation>) -> Self {
        Self {
            heap_bytes: heap.resident_bytes(),
            table_bytes: tables.map(Reservation::resident_bytes).sum(),
            huge_page_bytes: bytes_field("/proc/self/smaps_rollup", "AnonHugePages"),
            pages_per_node: read("/proc/self/numa_maps").map(|maps| pages_per_node(&maps)),
        }
    }
}

fn pages_per_node(numa_maps: &str) -> BTreeMap<String, u64> {
    let mut totals = BTreeMap::new();
    let words = numa_maps.lines().filter(|mapping| !mapping.contains(" file=")).flat_map(str::split_whitespace);
    for (node, pages) in words.filter(|word| word.starts_with('N')).filter_map(|word| word.split_once('=')) {
        *totals.entry(node.to_owned()).or_default() += pages.parse().unwrap_or(0);
    }
    totals
}

#[test]
fn anonymous_pages_are_summed_by_node() {
    let maps = "55d0 default file=/bin/gclab mapped=9 N0=9 kernelpagesize_kB=4\n\
                7f00 interleave:0-1 anon=1024 dirty=1024 N0=512 N1=512 kernelpagesize_kB=4\n\
                7ffc default stack anon=3 dirty=3 N1=3 kernelpagesize_kB=4\n";
    assert_eq!(pages_per_node(maps), [("N0".to_owned(), 512), ("N1".to_owned(), 515)].into());
}
