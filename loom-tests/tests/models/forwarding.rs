//! Two workers of the copier reach one object at once.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::{CardList, NoBarrier};
use gclab_engine::collector::Grant;
use gclab_engine::memory::Object;
use gclab_engine::runtime::Fault::Split;
use gclab_engine::runtime::thread::race;
use gclab_engine::space::BumpSpace;
use gclab_engine::trace::evacuate;
use gclab_engine::{Lab, Promotion, racer};

const HOLDER: Object = Object(8);
const SHARED: Object = Object(20);
const CHILD: Object = Object(22);

/// A root and an old slot refer to one young object, which has a child. To-space has `room` words.
fn evacuation(room: usize) -> &'static str {
    let (lab, to) = Lab::new((24, 2), |_, _| Ok(BumpSpace::new(10..10 + room)), |_| NoBarrier);
    let root = lab.heap.attach(|m| {
        lab.rooted(m, Grant::Tenured(HOLDER));
        lab.rooted(m, Grant::Nursery(CHILD.0..CHILD.0 + 2));
        lab.rooted(m, Grant::Nursery(SHARED.0..SHARED.0 + 2))
    });
    let (memory, slot, mut done) = (lab.memory, lab.slot(HOLDER, 0), None);
    memory.store(slot, SHARED);
    memory.store(lab.slot(SHARED, 0), CHILD);
    let plan = Promotion { is_condemned: |object| object >= SHARED, to: &to };
    race([racer("leader", || done = Some(lab.pause(|phase| evacuate(phase, plan, &CardList::default(), &[slot]))))]);

    let (done, place) = (done.expect("the pause ran"), Object(lab.heap.attach(|m| root.at(m).address()) / 8));
    let settled = done.promoted_words / 2 + done.stayed.len();
    require!(settled == 2, "two objects were settled {settled} times: one was copied twice");
    require!(memory.peek(slot) == place, "the root and the slot refer to different copies");
    for (old, new) in [(SHARED, place), (CHILD, memory.peek(lab.slot(place, 0)))] {
        require!((old == new) == done.stayed.contains(&old), "a reference to {old:?} was not updated");
        require!(memory.extent(new).len() == 2, "{new:?} has lost its header");
    }
    match (done.stayed.len(), done.locals.iter().filter(|filled| !filled.is_empty()).count()) {
        (0, 1) => "one worker copied both",
        (0, _) => "each worker copied one",
        (1, _) => "one stayed",
        _ => "both stayed",
    }
}

#[test]
fn forwarding() {
    Protocol::holds("Forwarding", 1, || evacuation(8), &["one worker copied both"])
        .twin("header exchange split in two", (Split, "compare_exchange", "trace/copy_worker.rs"), "copied twice")
        .print();
}

#[test]
fn self_forwarding() {
    Protocol::holds("Self-forwarding, with room for one copy", 1, || evacuation(2), &["one stayed", "both stayed"])
        .twin("header exchange split in two", (Split, "compare_exchange", "trace/copy_worker.rs"), "copied twice")
        .print();
}
