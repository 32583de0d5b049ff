//! A pause against mutators that attach, poll, block and detach.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::NoBarrier;
use gclab_engine::runtime::Fault::Drop;
use gclab_engine::runtime::thread::race;
use gclab_engine::sync::AtomicUsize;
use gclab_engine::sync::Ordering::Relaxed;
use gclab_engine::{Lab, racer};

/// Everyone counts without synchronising, so a count is lost unless the safepoint keeps them apart and orders them.
fn counting(pauses: usize, works_while_blocked: bool) -> &'static str {
    let (lab, _) = Lab::new((16, 1), |_, _| Ok(()), |_| NoBarrier);
    let (total, seen) = (AtomicUsize::new(0), std::cell::Cell::new(0));
    let add = |amount| {
        let before = total.load(Relaxed);
        total.store(before + amount, Relaxed);
        before
    };
    let mutate = || {
        lab.heap.attach(|m| {
            add(1);
            m.poll();
            add(1);
            m.blocking(|| add_if(works_while_blocked, add));
            add_if(!works_while_blocked, add);
        });
    };
    let collect = || seen.set(lab.pause(|_| add(10)) % 10);
    race((0..pauses).map(|_| racer("collector", collect)).chain([racer("mutator", mutate)]));
    require!(total.load(Relaxed) == 3 + 10 * pauses, "a thread ran during a pause");
    ["before attaching", "at the poll", "in the safe region", "after detaching"][seen.get()]
}

fn add_if(condition: bool, add: impl Fn(usize) -> usize) {
    if condition {
        add(1);
    }
}

const EVERYWHERE: &[&str] = &["before attaching", "at the poll", "in the safe region", "after detaching"];

#[test]
fn polls_and_safe_regions() {
    Protocol::holds("Safepoint, safe region, attach and detach", 3, || counting(1, false), EVERYWHERE)
        .twin("wake-up dropped", (Drop, "notify_all", "sync.rs"), "deadlock")
        .variant("heap used in a safe region", |search| search.run(|| counting(1, true)), "ran during a pause")
        .print();
}

#[test]
fn two_threads_ask_for_a_pause() {
    Protocol::holds("Two requests for a pause at once", 1, || counting(2, false), EVERYWHERE)
        .twin("request not counted", (Drop, "fetch_add", "safepoint.rs"), "deadlock")
        .print();
}
