//! Situations that have broken real collectors, and the heap that each gets.
//!
//! Invariant: a case fails by panicking on a mutator thread, or by a finding of the verifier.

use super::{Check, Coverage, Subject, limits, races, shapes};
use gclab_engine::barrier::Barrier;
use gclab_engine::{Heap, HeapConfig};
use gclab_workloads::{Failure, on_one_thread};

#[derive(Clone, Copy, Debug)]
pub(crate) enum HardCase {
    HugeOldArray { length: usize },
    DeepList { length: usize, is_doubled: bool },
    WeakReadDuringMarking,
    BulkCopy,
    ThreadsThatExit,
    ThreadsThatDoNotAllocate,
    AbsurdSizes,
    EndlessList,
    NearlyFullHeap { garbage: usize },
    FailedPromotion,
}

impl HardCase {
    pub(crate) fn run<B: Barrier>(self, heap: &Heap<B>) -> Result<(), Failure> {
        match self {
            Self::HugeOldArray { length } => on_one_thread(heap, |m| shapes::huge_old_array(m, length)),
            Self::DeepList { length, is_doubled } => on_one_thread(heap, |m| shapes::deep_list(m, length, is_doubled)),
            Self::WeakReadDuringMarking => on_one_thread(heap, |m| races::weak_read_during_marking(heap, m)),
            Self::BulkCopy => races::bulk_copy(heap),
            Self::ThreadsThatExit => on_one_thread(heap, |m| races::threads_that_exit(heap, m)),
            Self::ThreadsThatDoNotAllocate => races::threads_that_do_not_allocate(heap),
            Self::AbsurdSizes => on_one_thread(heap, |m| limits::absurd_sizes(heap, m)),
            Self::EndlessList => on_one_thread(heap, |m| limits::fill_up(heap, m, 0)),
            Self::NearlyFullHeap { garbage } => on_one_thread(heap, |m| limits::fill_up(heap, m, garbage)),
            Self::FailedPromotion => on_one_thread(heap, |m| limits::failed_promotion(heap, m)),
        }
    }

    fn heap_mib(self) -> usize {
        match self {
            // Three times the live data, which suits a semispace collector too.
            Self::HugeOldArray { length } | Self::DeepList { length, .. } => (3 * 28 * length) >> 20,
            Self::EndlessList | Self::NearlyFullHeap { .. } => 8,
            _ => 16,
        }
    }

    fn needs_reuse(self) -> bool {
        !matches!(self, Self::HugeOldArray { .. } | Self::DeepList { .. } | Self::ThreadsThatDoNotAllocate)
    }

    fn mutators(self) -> usize {
        match self {
            Self::BulkCopy => 2,
            Self::ThreadsThatDoNotAllocate => races::IDLERS + 1,
            _ => 1,
        }
    }
}

pub(super) fn checks<'r>(subject: Subject<'r>, coverage: Coverage, workers_flag: Option<&str>) -> Vec<Check<'r>> {
    use HardCase::*;
    let (width, depth, garbage) =
        if coverage == Coverage::Full { (3_000_000, 10_000_000, 3) } else { (200_000, 300_000, 1) };
    let policy = subject.policy;
    let is_generational = policy.declares("MaxNewSize");
    let cases = [
        HugeOldArray { length: width },
        DeepList { length: depth, is_doubled: false },
        DeepList { length: depth, is_doubled: true },
        WeakReadDuringMarking,
        BulkCopy,
        ThreadsThatExit,
        ThreadsThatDoNotAllocate,
        AbsurdSizes,
        EndlessList,
        NearlyFullHeap { garbage },
    ];
    let check = |case: HardCase| {
        let mut flags = vec![format!("--heap={}m", case.heap_mib())];
        flags.extend(workers_flag.map(String::from));
        if is_generational && matches!(case, HugeOldArray { .. } | DeepList { .. }) && coverage == Coverage::Full {
            // A pause goal would shrink eden to make up for the verifier, and so call it hundreds of times.
            flags.push(format!("--young={}m", case.heap_mib() / 3));
        } else if matches!(case, FailedPromotion) {
            flags.push("--young=4m".into());
            flags.extend(policy.declares("MaxTenuringThreshold").then(|| "-XX:MaxTenuringThreshold=0".into()));
        }
        Check::new(format!("{case:?} on {} {}", policy.spec.name, flags.join(" ")), move || {
            let options = subject.options(&flags)?;
            let config = HeapConfig { mutators: case.mutators(), verify: true, ..HeapConfig::with_options(options) };
            (policy.hard_case)(case, config)
        })
    };
    let cases = cases.into_iter().chain(is_generational.then_some(FailedPromotion));
    cases.filter(|case| policy.spec.reclaims || !case.needs_reuse()).map(check).collect()
}
