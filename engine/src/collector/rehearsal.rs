//! Tries a collection out on each number of virtual workers, before it runs for real.
//!
//! Invariant: each try happens in a copy of the process. So all of them start from the very same heap and policy, and
//! the real collection is none the wiser.

use crate::events::{Cause, PhaseEvent, Rehearsal};
use crate::heap::Core;
use crate::memory::WORD_BYTES;
use crate::os::{self, Awaited, Forked, Reply};
use crate::workers::lockstep::{self, Lockstep};
use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// A copy may come to need a heap of its own. They run side by side, one per CPU, while those fit in this.
const SIDE_BY_SIDE_BYTES: usize = 4 << 30;

type Outcome = Result<Vec<PhaseEvent>, String>;

/// Chooses the collections to rehearse. Those of one name are much alike, so they are thinned out as they go on, and
/// the cost grows only with the logarithm of a run's length.
#[derive(Default)]
pub(crate) struct Casting {
    wanted: Option<fn(Cause) -> bool>,
    seen: BTreeMap<&'static str, usize>,
}

impl Casting {
    pub fn new(wanted: fn(Cause) -> bool) -> Self {
        Self { wanted: Some(wanted), seen: BTreeMap::new() }
    }

    /// Every explicit collection, and of the others the first four, every second of the next eight, and so on.
    pub fn picks(&mut self, name: &'static str, cause: Cause) -> bool {
        const PER_DOUBLING: usize = 4;
        if !self.wanted.is_some_and(|wanted| wanted(cause)) {
            return false;
        }
        let place = *self.seen.entry(name).and_modify(|place| *place += 1).or_insert(PER_DOUBLING);
        cause == Cause::Explicit || place.is_multiple_of(1 << (place / PER_DOUBLING).ilog2())
    }
}

/// Held by a copy of the process, which must now run the collection.
pub(super) struct Understudy {
    pub workers: usize,
    reply: Reply,
}

impl Understudy {
    /// Sends the original the phases that `collect` returns, and ends the process.
    pub fn perform(mut self, collect: impl FnOnce() -> Vec<PhaseEvent>) -> ! {
        let outcome: Outcome =
            catch_unwind(AssertUnwindSafe(collect)).map_err(|panic| crate::panic_text(&*panic).to_owned());
        self.reply.send(&serde_json::to_vec(&outcome).expect("events are plain data"))
    }
}

/// In a pause. Returns once in each copy, and then in the original with nothing, when all rehearsals are recorded.
pub(super) fn rehearse(core: &Core, plan: &Lockstep, start_ms: f64) -> Option<Understudy> {
    let fail = |workers, why: String| -> ! {
        resume_unwind(Box::new(format!("the rehearsal on {workers} virtual workers failed: {why}")))
    };
    let record = |(workers, copy): (usize, Awaited)| {
        let outcome = copy.receive().and_then(|bytes| Ok(serde_json::from_slice::<Outcome>(&bytes)?));
        let phases = outcome.unwrap_or_else(|error| Err(error.to_string())).unwrap_or_else(|why| fail(workers, why));
        core.events.lock().rehearsals.push(Rehearsal { start_ms, workers, phases });
    };
    let _no_onlooker = core.casting.lock();
    let cpus = core.placement.cpus();
    let most = cpus.len().min(SIDE_BY_SIDE_BYTES / (core.extent.len() * WORD_BYTES)).max(1);
    let mut running = VecDeque::new();
    for workers in plan.counts() {
        if running.len() == most {
            record(running.pop_front().expect("at least one may run"));
        }
        // SAFETY: the copy runs one collection. Mutators are stopped outside the policy, helpers are between jobs,
        // `Heap::usage` waits for the lock above, and a modelled heap has no background thread, so no other
        // thread holds a lock that a collection takes.
        match unsafe { os::fork() }.unwrap_or_else(|error| fail(workers, format!("cannot fork: {error}"))) {
            Forked::Original(copy) => running.push_back((workers, copy)),
            Forked::Copy(reply) => {
                // They are not this process's to end.
                std::mem::forget(running);
                os::confine_thread(cpus);
                lockstep::begin(plan.prices, workers);
                return Some(Understudy { workers, reply });
            }
        }
    }
    running.into_iter().for_each(record);
    None
}

#[test]
fn collections_are_thinned_out_unless_they_are_explicit() {
    let mut casting = Casting::new(|cause| cause != Cause::Stress);
    let mut picked = |name, cause| Vec::from_iter((0..30).filter(|_| casting.picks(name, cause)));
    assert_eq!(picked("scavenge", Cause::Stress), [0; 0]);
    assert_eq!(picked("scavenge", Cause::AllocationFailure), [0, 1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 28]);
    assert_eq!(picked("full", Cause::Explicit).len(), 30);
}
