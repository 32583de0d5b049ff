//! What it costs for threads to share memory, and to get each other's attention.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// Runs `leader` and `helper` on a thread each, pinned to `cpus`. The first gets the second's handle.
fn on_two_threads<R: Send>(
    cpus: [usize; 2],
    leader: impl FnOnce(&thread::Thread) -> R + Send,
    helper: impl FnOnce() + Send,
) -> R {
    // Where pinning is not possible, the threads float, as a heap's do.
    let pin = |id| _ = core_affinity::set_for_current(core_affinity::CoreId { id });
    thread::scope(|scope| {
        let helper = scope.spawn(|| (pin(cpus[1]), helper()));
        let leader = scope.spawn(move || (pin(cpus[0]), leader(helper.thread())).1);
        leader.join().expect("it does not panic")
    })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Spins, but lets the other thread have the CPU if it seems to need it.
fn await_value(cell: &AtomicU64, value: u64) {
    for spins in 1u64.. {
        if cell.load(Relaxed) == value {
            return;
        } else if spins % (1 << 14) == 0 {
            thread::yield_now();
        }
    }
}

/// Nanoseconds that an atomic OR adds to a plain one, on a line that is in the cache.
pub(super) fn atomic_ns() -> f64 {
    const WRITES: usize = 1 << 14;
    let cells = [0; 512].map(AtomicU64::new);
    let time = |write: &dyn Fn(&AtomicU64)| {
        let start = Instant::now();
        (0..WRITES).for_each(|index| black_box(write)(&cells[index % cells.len()]));
        start.elapsed().as_nanos() as f64 / WRITES as f64
    };
    let extra =
        |_| time(&|cell| _ = cell.fetch_or(1, Relaxed)) - time(&|cell| cell.store(cell.load(Relaxed) | 1, Relaxed));
    median((0..31).map(extra).collect())
}

/// Nanoseconds for a cache line to pass from one of `cpus` to the other.
pub(super) fn transfer_ns(cpus: [usize; 2]) -> f64 {
    const BATCHES: u64 = 31;
    const RALLIES: u64 = 200;
    let ball = AtomicU64::new(0);
    let hit = |count| {
        await_value(&ball, count);
        ball.store(count + 1, Relaxed);
    };
    let batch = |batch: u64| {
        let start = Instant::now();
        (batch * RALLIES..(batch + 1) * RALLIES).for_each(|rally| hit(2 * rally));
        start.elapsed().as_nanos() as f64 / (2 * RALLIES) as f64
    };
    let back = || (0..BATCHES * RALLIES).for_each(|rally| hit(2 * rally + 1));
    median(on_two_threads(cpus, |_| (0..BATCHES).map(batch).collect(), back))
}

/// Nanoseconds in the call that wakes a thread, and from its start until that thread runs.
pub(super) fn wake_ns(cpus: [usize; 2]) -> (f64, f64) {
    const ROUNDS: u64 = 51;
    /// Long enough for the helper's CPU to go idle, as it does between pauses.
    const REST: Duration = Duration::from_millis(1);
    let (asked, answered) = (AtomicU64::new(0), AtomicU64::new(0));
    let wake = |helper: &thread::Thread, round| {
        thread::sleep(REST);
        let start = Instant::now();
        asked.store(round, Relaxed);
        helper.unpark();
        let call = start.elapsed();
        await_value(&answered, round);
        (call.as_nanos() as f64, start.elapsed().as_nanos() as f64)
    };
    let answer = |round| {
        while asked.load(Relaxed) != round {
            thread::park();
        }
        answered.store(round, Relaxed);
    };
    let rounds = |helper: &thread::Thread| (1..=ROUNDS).map(|round| wake(helper, round)).unzip();
    let (calls, delays) = on_two_threads(cpus, rounds, || (1..=ROUNDS).for_each(answer));
    (median(calls), median(delays))
}
