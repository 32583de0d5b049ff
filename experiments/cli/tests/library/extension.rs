//! Another crate can add a policy with a barrier of its own, and a workload of its own.

use crate::run_json;
use gclab::engine::barrier::{Barrier, CardBarrier, Store};
use gclab::engine::collector::{Demand, Grant, Pause, Policy, Request, Setup};
use gclab::engine::events::Usage;
use gclab::engine::memory::Memory;
use gclab::engine::mutator::{Global, Mutator};
use gclab::engine::options::{Declaration, Flag};
use gclab::engine::verify::{Census, Flaw};
use gclab::engine::{ConfigError, OutOfMemory, record};
use gclab::harness::conformance::{Coverage, Subject, checks};
use gclab::harness::record::Status;
use gclab::workloads::{Key, Params, Rng, Workload};
use gclab::{PolicySpec, Registry};
use gclab_serial::Serial;

const MARK_CARDS: Flag<bool> = Flag::switch("MarkCards", true, "Off breaks the barrier");

/// The card barrier, with a switch that breaks it.
struct Switched(Option<CardBarrier>);

// SAFETY: it is the card barrier. Tests that switch it off run under the verifier, which stops the heap before a
// scavenge can miss a reference.
unsafe impl Barrier for Switched {
    #[inline(always)]
    fn after_store(&self, memory: Memory, store: Store) {
        self.0.iter().for_each(|cards| cards.after_store(memory, store));
    }

    fn refresh(&self) {
        self.0.iter().for_each(Barrier::refresh);
    }
}

struct Custom {
    serial: Serial,
    marks_cards: bool,
}

// SAFETY: every decision is Serial's; see `Switched` for the barrier.
unsafe impl Policy for Custom {
    type Barrier = Switched;

    fn options() -> Vec<Declaration> {
        [Serial::options(), vec![MARK_CARDS.0]].concat()
    }

    fn new(setup: &mut Setup) -> Result<Self, ConfigError> {
        Ok(Self { marks_cards: setup.options().get(&MARK_CARDS), serial: Serial::new(setup)? })
    }

    fn barrier(&self) -> Switched {
        Switched(self.marks_cards.then(|| self.serial.barrier()))
    }

    fn allocate(&self, request: Request) -> Option<Grant> {
        self.serial.allocate(request)
    }

    fn collect_for(&self, pause: &Pause, request: Request) -> Option<Grant> {
        self.serial.collect_for(pause, request)
    }

    fn collect(&self, pause: &Pause, demand: Demand) {
        self.serial.collect(pause, demand);
    }

    fn usage(&self) -> Vec<Usage> {
        self.serial.usage()
    }

    fn audit(&self, census: &Census) -> Result<(), Flaw> {
        self.serial.audit(census)
    }
}

record! {
    struct Total {
        data { SUM: u64 }
    }
}

/// Sums the numbers below `ops`, with a new object for each.
struct Sum(Params);

impl Workload for Sum {
    const NAME: &'static str = "sum";
    const SUMMARY: &'static str = "Adds up numbers";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 1_000_000, 1000, 0..=1 << 30, "Numbers to add"),
        Key::new("panics", 0, 0, 0..=1, "Thread 1 panics, while the others wait for ever"),
    ];
    type Part = Global<Total>;

    fn recommended_heap(_: &Params) -> u64 {
        8 << 20
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self(params.clone()))
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, thread: usize, _: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        while self.0.get("panics") == 1 {
            assert!(thread != 1, "as asked");
            m.poll();
        }
        let total = m.alloc(|_, _| ()).map(|(m, zero)| m.global(zero))?;
        for number in 0..self.0.get("ops") as u64 {
            let sum = self.walk(m, &total) + number;
            m.alloc(|_, next| next.write(Total::SUM, sum)).map(|(m, next)| total.set(m, next))?;
        }
        Ok((0, total))
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, total: &Self::Part) -> u64 {
        m.read(total.at(m), Total::SUM)
    }

    fn drop_slice<B: Barrier>(&self, _: &mut Mutator<B>, _: &Self::Part, _: usize) {}
}

fn extended() -> Registry {
    let spec = PolicySpec::new("custom", "Serial with a barrier of its own").selected_by(&["-XX:+UseCustomGC"]);
    gclab::builtin().policy::<Custom>(spec).workload::<Sum>().build()
}

#[test]
fn the_new_workload_runs_on_every_policy() {
    let registry = extended();
    for policy in registry.policies().iter().filter(|policy| policy.spec.name != "nogc") {
        let (status, record) = run_json(&registry, &format!("sum --policy {}", policy.spec.name));
        let measured = record.measured.unwrap();
        assert_eq!((status, measured.checksum), (0, format!("{:016x}", 499_999_500_000_u64)));
        assert!(measured.pause_count > 0);
    }
}

#[test]
fn the_new_policy_passes_the_conformance_checks_of_a_built_in_workload() {
    let registry = extended();
    let mut all = checks(Subject::new(&registry, "custom", &[]).unwrap(), Coverage::Sample);
    all.retain(|check| check.name.contains("graph") || check.name.contains("BulkCopy"));
    assert!(all.len() > 1);
    all.iter().for_each(|check| assert_eq!(check.run(), Ok(()), "{}", check.name));
}

#[test]
fn the_verifier_finds_a_broken_barrier_and_the_record_says_so() {
    let (status, record) = run_json(&extended(), "splay size=small threads=2 -XX:+UseCustomGC -XX:-MarkCards --verify");
    assert_eq!((status, record.status, record.policy.as_str()), (1, Status::Crash, "custom"));
    assert!(record.error.as_ref().unwrap().starts_with("heap check failed before"), "{:?}", record.error);
}

#[test]
fn a_panic_on_one_thread_ends_the_run() {
    let registry = extended();
    for policy in registry.policies() {
        let (status, record) = run_json(&registry, &format!("sum panics=1 threads=3 --policy {}", policy.spec.name));
        assert_eq!((status, record.status, record.measured), (1, Status::Crash, None));
        assert_eq!(record.error.unwrap(), "mutator 1 panicked: as asked");
    }
}
