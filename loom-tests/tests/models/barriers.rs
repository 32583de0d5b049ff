//! The engine's barriers against the collectors that they serve, through the checker that other crates use.

use crate::protocol::Protocol;
use gclab_engine::barrier::{Barrier, Card, CardBarrier, CardTable, CardWatch, NoBarrier, RegionBarrier, Store};
use gclab_engine::memory::{Memory, Object};
use gclab_engine::runtime::Fault::{Drop, Relax};
use gclab_engine::runtime::{Report, Search};
use gclab_engine::sync::Ordering::SeqCst;
use gclab_engine::sync::fence;
use gclab_engine::{Collector, Tools, Verdict, check, explore};

const EVERY_OVERLAP: &[&str] = &["mutators first", "collector first", "interleaved"];
const UNMARKED: &str = "but is not marked";
const DANGLING: &str = "lies in evacuated space";

fn against<B: Barrier>(collector: Collector, barrier: fn(&Tools) -> B) -> impl Fn(Search) -> Report {
    move |search| explore(collector, search, barrier)
}

fn cards(tools: &Tools) -> CardBarrier {
    CardBarrier::new(&tools.watch)
}

fn regions(tools: &Tools) -> RegionBarrier {
    RegionBarrier::new(tools.regions, &tools.dual_cards, &tools.snapshot)
}

/// `UseCondCardMark` as HotSpot has it. JDK 8 compiled it without the fence.
struct Conditional<const FENCED: bool>(CardWatch);

// SAFETY: it only runs in a model.
unsafe impl<const FENCED: bool> Barrier for Conditional<FENCED> {
    fn after_store(&self, _: Memory, store: Store) {
        if FENCED {
            fence(SeqCst);
        }
        if self.0.cards.get(CardTable::card_of(store.slot)) != Card::Dirty {
            self.0.cards.dirty(store.slot);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Lapse {
    BeforeStore,
    Order,
    WeakLoad,
    Flush,
    Refresh,
}

/// A shipped barrier, with one lapse.
struct Careless<B>(B, Lapse);

// SAFETY: it only runs in a model.
unsafe impl<B: Barrier> Barrier for Careless<B> {
    fn before_store(&self, memory: Memory, store: Store) {
        match self.1 {
            Lapse::BeforeStore => {}
            Lapse::Order => self.0.after_store(memory, store),
            _ => self.0.before_store(memory, store),
        }
    }

    fn after_store(&self, memory: Memory, store: Store) {
        if self.1 != Lapse::Order {
            self.0.after_store(memory, store);
        }
    }

    fn on_weak_load(&self, object: Object) {
        if self.1 != Lapse::WeakLoad {
            self.0.on_weak_load(object);
        }
    }

    fn flush(&self) {
        if self.1 != Lapse::Flush {
            self.0.flush();
        }
    }

    fn refresh(&self) {
        if self.1 != Lapse::Refresh {
            self.0.refresh();
        }
    }
}

#[test]
fn card_mark_against_precleaning() {
    let early = against(Collector::Precleaner, |tools| Careless(cards(tools), Lapse::Order));
    Protocol::holds_in("Card mark against precleaning", 1, against(Collector::Precleaner, cards), EVERY_OVERLAP)
        .twin("card store relaxed", (Relax, "store", "barrier/cards.rs"), UNMARKED)
        .twin("precleaner's fence dropped", (Drop, "fence", "barrier/mod_union.rs"), UNMARKED)
        .variant("card marked before the store", early, UNMARKED)
        .print();
}

#[test]
fn conditional_card_mark_against_precleaning() {
    let fenced = against(Collector::Precleaner, |tools| Conditional::<true>(tools.watch.clone()));
    let unfenced = against(Collector::Precleaner, |tools| Conditional::<false>(tools.watch.clone()));
    Protocol::holds_in("Conditional card mark against precleaning", 1, fenced, EVERY_OVERLAP)
        .variant("no StoreLoad in the barrier, as in JDK 8", unfenced, "found the card of A dirty")
        .twin("precleaner's fence dropped", (Drop, "fence", "barrier/mod_union.rs"), UNMARKED)
        .print();
}

#[test]
fn use_cond_card_mark_against_precleaning() {
    let shipped = against(Collector::Precleaner, |tools| {
        let mut watch = tools.watch.clone();
        watch.is_conditional = true;
        CardBarrier::new(&watch)
    });
    let always = against(Collector::Precleaner, |tools| Conditional::<false>(tools.watch.clone()));
    Protocol::holds_in("`UseCondCardMark`, which is unconditional during marking", 1, shipped, EVERY_OVERLAP)
        .variant("conditional during marking too", always, UNMARKED)
        .print();
}

#[test]
fn cards_are_handed_to_the_mod_union_table() {
    let model = against(Collector::IncrementalMarker, cards);
    Protocol::holds_in("Cards to the mod-union table", 1, model, EVERY_OVERLAP)
        .twin("mod-union update skipped", (Drop, "fetch_or", "barrier/card_set.rs"), UNMARKED)
        .print();
}

#[test]
fn card_mark_against_scavenges() {
    Protocol::holds_in("Card mark against a scavenge", 1, against(Collector::Scavenger, cards), EVERY_OVERLAP)
        .variant("no barrier", against(Collector::Scavenger, |_| NoBarrier), DANGLING)
        .print();
}

#[test]
fn satb_against_marking() {
    let with = |lapse| move |search| explore(Collector::SnapshotMarker, search, move |it| Careless(regions(it), lapse));
    let model = against(Collector::SnapshotMarker, regions);
    Protocol::holds_in("SATB logs, hand-over, thread exit and weak reads", 1, model, EVERY_OVERLAP)
        .variant("overwritten value not logged", with(Lapse::BeforeStore), "X is reachable")
        .variant("weak read not logged", with(Lapse::WeakLoad), "W is reachable")
        .variant("buffer not flushed at exit", with(Lapse::Flush), UNMARKED)
        .variant("new thread does not inherit the flag", with(Lapse::Refresh), UNMARKED)
        .print();
}

#[test]
fn card_table_swap_against_refinement() {
    let stale = against(Collector::Refinement, |tools| Careless(regions(tools), Lapse::Refresh));
    Protocol::holds_in("Card-table swap against refinement", 1, against(Collector::Refinement, regions), EVERY_OVERLAP)
        .variant("mutator keeps the retired table", stale, DANGLING)
        .twin("round not recorded for a pause", (Drop, "store", "barrier/refinement.rs"), DANGLING)
        .print();
}

#[test]
fn what_loom_cannot_judge_gets_no_verdict() {
    /// Right, but its StoreLoad is a `SeqCst` exchange on the slot.
    struct Sequential(Conditional<false>);
    // SAFETY: it only runs in a model.
    unsafe impl Barrier for Sequential {
        fn store(&self, memory: Memory, store: Store) {
            memory.slot_cell(store.slot).swap(store.value.0 as u32, SeqCst);
            self.0.after_store(memory, store);
        }
    }
    struct Panicking;
    // SAFETY: it only runs in a model.
    unsafe impl Barrier for Panicking {
        fn on_weak_load(&self, _: Object) {
            panic!("not written yet");
        }
    }

    let hurried = Search { most_executions: 3, ..Search::new(2) };
    for (verdict, reason) in [
        (check(Collector::Precleaner, |tools| Sequential(Conditional(tools.watch.clone()))), "false alarm"),
        (check(Collector::Scavenger, |_| Panicking), "not written yet"),
        (explore(Collector::Precleaner, hurried, cards).into(), "gave up after 3 executions"),
    ] {
        assert!(matches!(&verdict, Verdict::Unknown(found) if found.contains(reason)), "{verdict}");
    }
}
