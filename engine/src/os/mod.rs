//! Every call to the operating system. Linux has them all; elsewhere threads run unpinned and pages are ordinary.

pub mod counters;
mod fork;
mod machine;
mod pages;
mod topology;

pub(crate) use fork::{Awaited, Forked, Reply, fork};
pub use machine::{Machine, stolen_time};
pub use pages::{Footprint, Nodes};
pub use topology::{Cpu, Spread, Topology, parse_cpu_list};

use memmap2::{MmapOptions, MmapRaw};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;
/// The smallest page of any supported platform.
const PAGE_BYTES: usize = 4096;

/// Zeroed address space that takes memory only where it is touched.
pub(crate) struct Reservation {
    map: MmapRaw,
    padding: usize,
}

impl Reservation {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let map = MmapRaw::from(MmapOptions::new().len(bytes + 2 * HUGE_PAGE_BYTES).no_reserve_swap().map_anon()?);
        // A kernel without transparent huge pages refuses, and ordinary pages serve.
        #[cfg(target_os = "linux")]
        if bytes >= HUGE_PAGE_BYTES / 4 {
            let _ = map.advise(memmap2::Advice::HugePage);
        }
        let padding = map.as_ptr().align_offset(HUGE_PAGE_BYTES);
        Ok(Self { map, padding })
    }

    /// Aligned to a huge page.
    pub fn start(&self) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.padding)
    }

    /// Faults the pages of `bytes` in, and changes no content.
    pub fn touch(&self, bytes: Range<usize>) {
        use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
        assert!(self.padding + bytes.end <= self.map.len());
        for offset in bytes.step_by(PAGE_BYTES) {
            // SAFETY: the assertion keeps the byte inside the mapping.
            let byte = unsafe { AtomicU8::from_ptr(self.start().add(offset)) };
            // An exchange counts as a write even where it fails or changes nothing.
            let _ = byte.compare_exchange(0, 0, Relaxed, Relaxed);
        }
    }

    /// Gives the pages of `bytes` back to the system. They read as zero or as before, and come back when written.
    ///
    /// # Safety
    /// Nothing may depend on their contents, and `bytes` must start and end on a page.
    pub unsafe fn release(&self, bytes: Range<usize>) {
        assert!(self.padding + bytes.end <= self.map.len());
        let advice = memmap2::UncheckedAdvice::DontNeed;
        // SAFETY: the caller has no use for the contents. If the kernel refuses, the pages merely stay.
        let _ = unsafe { self.map.unchecked_advise_range(advice, self.padding + bytes.start, bytes.len()) };
    }
}

/// The CPUs that the process may use. Read once, as pinning narrows what later calls would see.
pub fn allowed_cpus() -> &'static [usize] {
    static ALLOWED: OnceLock<Vec<usize>> = OnceLock::new();
    ALLOWED.get_or_init(|| core_affinity::get_core_ids().map_or(vec![0], |ids| ids.iter().map(|cpu| cpu.id).collect()))
}

/// The whole CPUs that a control group's quota is worth, if that is fewer than the calling thread may use.
pub fn cpu_quota() -> Option<usize> {
    let usable = std::thread::available_parallelism().ok()?.get();
    (usable < core_affinity::get_core_ids()?.len()).then_some(usable)
}

/// Keeps the calling thread on `cpus`, and returns the CPU that the kernel then says it is pinned to, if only one.
pub(crate) fn confine_thread(cpus: &[usize]) -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        if let [id] = *cpus {
            core_affinity::set_for_current(core_affinity::CoreId { id });
        } else {
            // SAFETY: an all-zero `cpu_set_t` is empty, `CPU_SET` checks its index, and the size passed is the set's.
            unsafe {
                let mut set: libc::cpu_set_t = std::mem::zeroed();
                cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
                libc::sched_setaffinity(0, size_of_val(&set), &set);
            }
        }
        if let [only] = core_affinity::get_core_ids()?[..] {
            return Some(only.id);
        }
    }
    let _ = cpus;
    None
}

pub(crate) fn current_cpu() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call has no arguments and no preconditions.
    return usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// CPU time used so far by all threads of the process.
pub fn process_cpu_time() -> Duration {
    read_clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub(crate) fn thread_cpu_time() -> Duration {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    let status = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(status, 0, "POSIX CPU-time clocks are always readable");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The most memory that this program has had resident, where the system tells.
pub fn peak_resident_bytes() -> Option<u64> {
    // `getrusage` would include the parent's peak from before `exec`.
    bytes_field("/proc/self/status", "VmHWM")
}

/// Has the kernel kill the process that `command` starts when the starting thread ends, however it ends.
pub fn die_with_parent(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
    let _ = command;
}

/// The trimmed content of a file of the kernel's.
fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().to_owned())
}

/// The value of the first `name: value` line in a file of the kernel's.
fn field(path: &str, name: &str) -> Option<String> {
    let text = read(path)?;
    let (_, value) = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

fn bytes_field(path: &str, name: &str) -> Option<u64> {
    Some(field(path, name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
