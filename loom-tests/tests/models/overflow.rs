//! A concurrent marker overflows its stack, and a pause takes the marking over at any point, as CMS's foreground
//! collection does.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::Grant::Tenured;
use gclab_engine::collector::{Background, Setup};
use gclab_engine::memory::Object;
use gclab_engine::runtime::Fault::Drop;
use gclab_engine::runtime::thread::race;
use gclab_engine::trace::Marker;
use gclab_engine::{Lab, racer};

const WIDE: Object = Object(8);
const CHILD: Object = Object(18);
const ALL: (usize, usize) = (8, 24);
const FIELDS: usize = 16;

fn interrupted() -> &'static str {
    let equip = |setup: &mut Setup, _: &_| Marker::new(setup)?.with_stack_limit(setup, 2);
    let (lab, marker) = Lab::new((ALL.1, 1), equip, |_| NoBarrier);
    lab.heap.attach(|m| {
        lab.rooted(m, Tenured(CHILD));
        lab.plan(Tenured(WIDE));
        m.alloc_dynamic(FIELDS, 0).expect("the place was planned");
    });
    // The marker keeps its oldest task, which is the second half, and drops the quarter before that.
    lab.memory.store(lab.slot(WIDE, FIELDS / 2 - 1), CHILD);
    marker.inbox().send([WIDE]);

    let mut is_finished = false;
    let mark = |gc: &Background| gc.phase("mark", |phase| marker.drain(phase, ALL));
    let take_over = |gc: &Background| {
        gc.pause("foreground", |pause| {
            pause.interrupt_background();
            pause.phase("mark", |phase| marker.drain(phase, ALL)).expect("a pause is never interrupted");
            require!(marker.marks().get(CHILD.0), "the pause ended with dropped work forgotten");
        })
    };
    race([
        racer("marker", || is_finished = lab.heap.as_background(1, mark).is_ok()),
        racer("pause", || lab.collector(1, take_over)),
    ]);
    let overflowed = lab.heap.take_events().collections.iter().any(|it| it.counter("stack_overflows").is_some());
    match (is_finished, overflowed) {
        (true, true) => "finished after an overflow",
        (true, false) => "finished with no overflow",
        (false, true) => "taken over after an overflow",
        (false, false) => "taken over early",
    }
}

#[test]
fn a_pause_takes_over_from_an_overflowed_marker() {
    let outcomes = &["finished after an overflow", "taken over after an overflow", "taken over early"];
    Protocol::holds("Stack overflow against a pause that takes over", 2, interrupted, outcomes)
        .twin("dropped work not recorded", (Drop, "fetch_or", "barrier/card_set.rs"), "forgotten")
        .print();
}
