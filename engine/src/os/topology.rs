//! Which CPUs share a core, a socket or a memory node, and so the order in which to hand them out.
//!
//! Invariant: no core's second hardware thread is handed out before every core's first.

use super::{allowed_cpus, read};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;

/// The most CPUs that an affinity mask can name.
const MAX_CPUS: usize = 1024;

/// One hardware thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cpu {
    /// The kernel's number for it.
    pub id: usize,
    /// The lowest id among the hardware threads of its core.
    pub core: usize,
    /// Its socket.
    pub package: usize,
    /// Its NUMA node.
    pub node: usize,
}

/// How a run's CPUs lie over the NUMA nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spread {
    /// Fill one node's cores before the next node's.
    #[default]
    Compact,
    /// Take a core from each node in turn.
    Even,
}

impl std::str::FromStr for Spread {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "compact" => Ok(Self::Compact),
            "spread" => Ok(Self::Even),
            _ => Err(format!("the placement `{text}` must be compact or spread")),
        }
    }
}

/// The CPUs that a process may use. Where the system does not tell, each is a core of its own on node 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology(pub Vec<Cpu>);

impl Topology {
    /// That of this process.
    pub fn allowed() -> Self {
        static ALLOWED: OnceLock<Topology> = OnceLock::new();
        ALLOWED.get_or_init(|| Self::read(Path::new("/sys/devices/system"), allowed_cpus())).clone()
    }

    fn read(system: &Path, allowed: &[usize]) -> Self {
        let list = |path: String| parse_cpu_list(&read(system.join(path))?);
        let cpus_of = |node| list(format!("node/node{node}/cpulist")).unwrap_or_default();
        let nodes = list("node/online".into()).unwrap_or_default().into_iter();
        let node_of: HashMap<_, _> =
            nodes.flat_map(|node| cpus_of(node).into_iter().map(move |cpu| (cpu, node))).collect();
        let cpu = |&id: &usize| {
            let first = |file| list(format!("cpu/cpu{id}/topology/{file}")).map(|ids| ids[0]);
            let package = read(system.join(format!("cpu/cpu{id}/topology/physical_package_id")));
            Cpu {
                id,
                core: first("thread_siblings_list").unwrap_or(id),
                package: package.and_then(|text| text.parse().ok()).unwrap_or(0),
                node: node_of.get(&id).copied().unwrap_or(0),
            }
        };
        Self(allowed.iter().map(cpu).collect())
    }

    /// Every CPU's id, best first: a run on `n` CPUs takes the first `n`.
    pub fn order(&self, spread: Spread) -> Vec<usize> {
        let (mut threads_of_core, mut cores_of_node) = (HashMap::new(), HashMap::new());
        let mut rank = |cpu: &Cpu| {
            let thread = *threads_of_core.entry(cpu.core).and_modify(|seen| *seen += 1).or_insert(0);
            let turn = *cores_of_node.entry((cpu.node, thread)).and_modify(|seen| *seen += 1).or_insert(0);
            (thread, if spread == Spread::Even { turn } else { 0 }, cpu.package, cpu.node, cpu.id)
        };
        let mut ranked: Vec<_> = self.0.iter().map(&mut rank).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., id)| id).collect()
    }

    /// How many different values `part` has, such as the number of cores for `|cpu| cpu.core`.
    pub fn count(&self, part: fn(&Cpu) -> usize) -> usize {
        self.0.iter().map(part).collect::<std::collections::BTreeSet<_>>().len()
    }
}

/// Reads the kernel's list syntax, such as `0,2-3`. The list is never empty.
pub fn parse_cpu_list(text: &str) -> Option<Vec<usize>> {
    let mut ids = Vec::new();
    for piece in text.split(',') {
        let (first, last) = piece.split_once('-').unwrap_or((piece, piece));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        if first > last || last >= MAX_CPUS {
            return None;
        }
        ids.extend(first..=last);
    }
    Some(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of four cores, each with hardware threads `2n` and `2n + 1`.
    fn two_sockets(allowed: &[usize]) -> Topology {
        let system = tempfile::tempdir().unwrap();
        let write = |path: String, text: String| {
            let path = system.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text + "\n").unwrap();
        };
        write("node/online".into(), "0-1".into());
        (0..2).for_each(|node| write(format!("node/node{node}/cpulist"), format!("{}-{}", node * 8, node * 8 + 7)));
        for id in 0..16 {
            write(format!("cpu/cpu{id}/topology/thread_siblings_list"), format!("{}-{}", id & !1, id | 1));
            write(format!("cpu/cpu{id}/topology/physical_package_id"), (id / 8).to_string());
        }
        Topology::read(system.path(), allowed)
    }

    #[test]
    fn cores_come_before_their_siblings_compactly_or_spread() {
        let machine = two_sockets(&Vec::from_iter(0..16));
        assert_eq!(machine.order(Spread::Compact), [0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15]);
        assert_eq!(machine.order(Spread::Even), [0, 8, 2, 10, 4, 12, 6, 14, 1, 9, 3, 11, 5, 13, 7, 15]);
        assert_eq!([machine.count(|cpu| cpu.core), machine.count(|cpu| cpu.node)], [8, 2]);
    }

    #[test]
    fn local_memory_follows_the_cpus() {
        use crate::os::Nodes::{Interleave, Local, Only};
        let machine = two_sockets(&Vec::from_iter(0..16));
        let nodes = |how: crate::os::Nodes, cpus: &[usize]| how.among(&[0, 1], &machine, cpus).ok();
        assert_eq!([nodes(Local, &[8, 10]), nodes(Local, &[0, 8])], [Some(vec![1]), Some(vec![0, 1])]);
        assert_eq!([Interleave, Only(1), Only(2)].map(|how| nodes(how, &[0])), [Some(vec![0, 1]), Some(vec![1]), None]);
    }

    #[test]
    fn a_set_with_gaps_is_ordered_within_itself() {
        let machine = two_sockets(&[3, 4, 5, 11]);
        assert_eq!(machine.order(Spread::Compact), [3, 4, 11, 5]);
        assert_eq!(machine.order(Spread::Even), [3, 11, 4, 5]);
    }

    #[test]
    fn a_system_that_tells_nothing_keeps_the_order_of_ids() {
        assert_eq!(Topology::read(Path::new("/nonexistent"), &[1, 2, 5]).order(Spread::Even), [1, 2, 5]);
    }
}
