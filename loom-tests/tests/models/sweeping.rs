//! A mutator allocates from the free lists while the sweeper rebuilds them.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::NoBarrier;
use gclab_engine::collector::Grant::Tenured;
use gclab_engine::collector::{Reserved, Setup};
use gclab_engine::memory::{Object, Span};
use gclab_engine::runtime::Fault::Split;
use gclab_engine::runtime::thread::race;
use gclab_engine::space::{Coalescing, FreeListSpace};
use gclab_engine::{Lab, racer};

const SPACE: Span = 8..16;
const DEAD: usize = 8;

/// The space holds a dead object, a live one, another dead one, and a free chunk. The sweep takes two steps.
fn allocating(is_born_marked: bool) -> &'static str {
    let equip = |setup: &mut Setup, reserved: &Reserved| {
        let marks = setup.word_bitmap()?;
        Ok((FreeListSpace::new(reserved, SPACE, marks), marks, reserved.slots))
    };
    let (lab, tables) = Lab::new((SPACE.end, 1), equip, |_| NoBarrier);
    let (space, marks, slots) = &*tables;
    let allocate = || {
        lab.heap.attach(|m| {
            let span = space.allocate(2).expect("there is a free chunk");
            lab.rooted(m, Tenured(Object(span.start)));
            span
        })
    };
    let [_, live, _] = [(); 3].map(|()| allocate());
    marks.set(live.clone());
    if is_born_marked {
        space.mark_new_objects();
    }
    let mut new = 0..0;
    let sweep = || lab.collector(1, |gc| gc.phase("sweep", |phase| space.sweep(phase, Coalescing::Always, 0.0)));
    race([racer("mutator", || new = allocate()), racer("sweeper", sweep)]);

    let is_allocated = space.allocation_map();
    for object in [&live, &new] {
        require!(is_allocated(object.clone()), "the sweep freed the live object at {object:?}");
        require!(slots.contains(lab.slot(Object(object.start), 0)), "the slot map has lost the object at {object:?}");
    }
    require!(space.free_words() == 4, "garbage is left");
    match new.start {
        DEAD => "behind the sweep",
        _ => "ahead of the sweep",
    }
}

#[test]
fn allocation_against_the_sweeper() {
    Protocol::holds(
        "Free-list allocation against the sweeper",
        2,
        || allocating(true),
        &["behind the sweep", "ahead of the sweep"],
    )
    .variant("new objects not born marked", |search| search.run(|| allocating(false)), "freed the live object")
    .twin("forgetting slots split in two", (Split, "fetch_and", "memory/bitmap.rs"), "slot map has lost")
    .print();
}
