//! One thread makes something, and another finds it without a safepoint in between.

use crate::protocol::{Protocol, require};
use gclab_engine::barrier::{CardSet, NoBarrier};
use gclab_engine::collector::Grant::Tenured;
use gclab_engine::memory::{Object, Slot};
use gclab_engine::runtime::Fault::{Relax, Split};
use gclab_engine::runtime::thread::race;
use gclab_engine::space::{RegionKind, RegionSpace, Traits};
use gclab_engine::trace::Marker;
use gclab_engine::workers::Claims;
use gclab_engine::{Lab, Node, racer};

const HOLDER: Object = Object(8);
const NEW: Object = Object(10);
const CHILD: Object = Object(12);
const ALL: (usize, usize) = (8, 16);

/// A mutator links a new object into one that the marker is about to scan.
fn linked(by_exchange: bool) -> &'static str {
    let (lab, marker) = Lab::new((16, 1), |setup, _| Marker::new(setup), |_| NoBarrier);
    let [holder, child] = lab.heap.attach(|m| [HOLDER, CHILD].map(|object| lab.rooted(m, Tenured(object))));
    marker.inbox().send([HOLDER]);
    lab.plan(Tenured(NEW));
    let mutate = || {
        lab.heap.attach(|m| {
            let (m, new) = m.alloc(|m, new| new.set(Node::FIRST, child.get(m))).expect("the place was planned");
            match by_exchange {
                true => m.compare_exchange(holder.at(m), Node::FIRST, None, new).expect("nobody else stores"),
                false => m.set(holder.at(m), Node::FIRST, new),
            }
        });
    };
    let mark = || lab.collector(1, |gc| gc.phase("mark", |phase| marker.drain(phase, ALL)));
    race([racer("mutator", mutate), racer("marker", mark)]);
    let is_found = marker.marks().get(NEW.0);
    require!(is_found == marker.marks().get(CHILD.0), "the marker scanned the new object before it was initialised");
    if is_found { "found" } else { "missed" }
}

#[test]
fn publication_by_a_store() {
    Protocol::holds("Publishing an object by a store", 2, || linked(false), &["found", "missed"])
        .twin("store relaxed", (Relax, "store", "memory/words.rs"), "before it was initialised")
        .twin("load relaxed", (Relax, "load", "memory/words.rs"), "before it was initialised")
        .print();
}

#[test]
fn publication_by_an_exchange() {
    Protocol::holds("Publishing an object by an exchange", 2, || linked(true), &["found", "missed"])
        .twin("exchange relaxed", (Relax, "compare_exchange", "barrier/mod.rs"), "before it was initialised")
        .print();
}

/// A mutator's exchange fails, and it follows the reference that another mutator has just stored there.
fn beaten() -> &'static str {
    let (lab, _) = Lab::new((16, 1), |_, _| Ok(()), |_| NoBarrier);
    let ([holder, child], mut outcome) =
        (lab.heap.attach(|m| [HOLDER, CHILD].map(|object| lab.rooted(m, Tenured(object)))), "won");
    lab.plan(Tenured(NEW));
    let publish = || {
        lab.heap.attach(|m| {
            let (m, new) = m.alloc(|m, new| new.set(Node::FIRST, child.get(m))).expect("the place was planned");
            m.set(holder.at(m), Node::FIRST, new);
        });
    };
    let exchange = || {
        lab.heap.attach(|m| {
            if let Err(Some(found)) = m.compare_exchange(holder.at(m), Node::FIRST, None, child.get(m)) {
                require!(m.get(found, Node::FIRST).is_some(), "a mutator read the object before it was initialised");
                outcome = "lost";
            }
        });
    };
    race([racer("publisher", publish), racer("exchanger", exchange)]);
    outcome
}

#[test]
fn a_failed_exchange() {
    Protocol::holds("Following a failed exchange", 2, beaten, &["won", "lost"])
        .twin("exchange relaxed", (Relax, "compare_exchange", "barrier/mod.rs"), "before it was initialised")
        .print();
}

/// An object is born in space that the collector is scanning through the slot map, over the remains of a dead one.
fn described() -> &'static str {
    let (lab, marker) = Lab::new((16, 1), |setup, _| Marker::new(setup), |_| NoBarrier);
    let [_, child] = lab.heap.attach(|m| [HOLDER, CHILD].map(|object| lab.rooted(m, Tenured(object))));
    lab.memory.store(Slot(2 * (NEW.0 + 1)), HOLDER);
    lab.plan(Tenured(NEW));
    let mutate = || lab.heap.attach(|m| _ = m.alloc(|m, new| new.set(Node::FIRST, child.get(m))));
    let scan = || {
        let pieces = Claims::new(NEW.0..CHILD.0, 2);
        lab.collector(1, |gc| {
            gc.phase("scan", |phase| marker.trace(phase, ALL, pieces, |grey, it| grey.push_slots(it)))
        });
    };
    race([racer("mutator", mutate), racer("scanner", scan)]);
    require!(!marker.marks().get(HOLDER.0), "the scan followed a dead object's reference");
    if marker.marks().get(CHILD.0) { "found" } else { "missed" }
}

#[test]
fn publication_in_scanned_space() {
    Protocol::holds("Publishing in concurrently scanned space", 2, described, &["found", "missed"])
        .twin("slot map update relaxed", (Relax, "fetch_or", "memory/slot_map.rs"), "dead object")
        .twin("slot map load relaxed", (Relax, "load", "memory/slot_map.rs"), "dead object")
        .print();
}

/// A worker whose stack overflows marks an object and leaves its card to another, which scans only marked objects.
fn overflowed() -> &'static str {
    let (_lab, tables) = Lab::new((16, 1), |setup, _| Ok((setup.word_bitmap()?, CardSet::new(setup)?)), |_| NoBarrier);
    let ((marks, set), words, mut is_taken) = (&*tables, NEW.0..NEW.0 + 2, false);
    let drop_task = || {
        marks.set(words.clone());
        set.insert(words.clone());
    };
    let rescan = || {
        set.drain(ALL.0..ALL.1, |card| {
            require!(marks.get(card.start), "the card left the set, and its object was skipped as unmarked");
            is_taken = true;
        });
    };
    race([racer("dropper", drop_task), racer("rescanner", rescan)]);
    require!(is_taken != (set.count(words) == 1), "the card was neither scanned nor kept");
    if is_taken { "taken" } else { "kept" }
}

#[test]
fn card_set() {
    Protocol::holds("Overflow cards between two markers", 2, overflowed, &["taken", "kept"])
        .twin("insertion relaxed", (Relax, "fetch_or", "barrier/card_set.rs"), "skipped as unmarked")
        .twin("removal relaxed", (Relax, "fetch_and", "barrier/card_set.rs"), "skipped as unmarked")
        .print();
}

/// Three buffers of half a region each, on two threads.
fn opened() -> &'static str {
    let (_lab, space) = Lab::new((32, 1), |setup, _| RegionSpace::new(setup, 8), |_| NoBarrier);
    space.set_quota(RegionKind::Eden, 3);
    let allocate = || {
        let span = space.allocate(RegionKind::Eden, 2, 2).expect("there is room");
        require!(space.map().has(span.start, Traits::EDEN), "a buffer's region has no traits yet");
        span.start
    };
    let (mut one, mut two) = (0, [0; 2]);
    race([racer("one", || one = allocate()), racer("two", || two = [allocate(), allocate()])]);
    require!(!two.contains(&one), "a buffer was granted twice");
    ["first", "second", "third"][two.iter().filter(|&&start| start < one).count()]
}

#[test]
fn opening_a_region() {
    Protocol::holds("Opening a region against allocation in it", 2, opened, &["first", "second", "third"])
        .twin("opening relaxed", (Relax, "swap", "space/regions.rs"), "no traits")
        .twin("bump relaxed", (Relax, "fetch_update", "space/regions.rs"), "no traits")
        .twin("bump split in two", (Split, "fetch_update", "space/regions.rs"), "granted twice")
        .print();
}
