//! One execution of a check: the tiny heap, the mutators' steps and the collector's phases.
//!
//! Invariant: every object has a region and a card to itself, at a fixed address, so an address is a name.

use super::Collector::{self, *};
use super::script::{Field, Script, Step};
use super::story::{self, Cells};
use crate::ConfigError;
use crate::barrier::{Barrier, Card, CardTable, CardWatch, DualCards, ModUnionTable, RememberedSets, Snapshot};
use crate::collector::{Background, Grant, Interrupted, Phase, Reserved, Setup};
use crate::memory::{Bitmap, Object, Slot, Span};
use crate::mutator::{Global, Mutator, Weak};
use crate::runtime::journal::{self, Act};
use crate::runtime::{fail, thread::race};
use crate::space::{BumpSpace, GRAIN_WORDS, RegionKind, RegionMap, RegionSpace, Traits};
use crate::trace::{Inbox, Marker, evacuate};
use crate::{Lab, Node, Promotion, racer};
use std::sync::Arc;

const A: Object = Object(8);
const B: Object = Object(16);
const X: Object = Object(24);
const W: Object = Object(32);
const N: Object = Object(40);
const COPIES: Span = 48..56;
const Y: Object = Object(56);
const OLD: Span = A.0..Y.0;
pub(super) const END: usize = 64;
pub(super) const NAMES: [(Object, &str); 6] = [(A, "A"), (B, "B"), (X, "X"), (W, "W"), (N, "N"), (Y, "Y")];
/// So that one entry waits in a buffer, and two fill it.
const SATB_BUFFER_ENTRIES: usize = 2;

/// What a barrier can be made from: the same engine types that a real policy would give it.
pub struct Tools {
    /// The card table of every collector but [`Refinement`], where the young generation starts, and whether marking runs.
    pub watch: CardWatch,
    /// The marker's logs, for a [`SatbBuffer`](crate::barrier::SatbBuffer).
    pub snapshot: Snapshot,
    /// Hands the marker objects at once.
    pub inbox: Inbox,
    /// The mark bitmap.
    pub marks: Bitmap,
    /// What the concurrent marker covers.
    pub old: (usize, usize),
    /// The traits of each region.
    pub regions: RegionMap,
    /// The card tables of [`Refinement`].
    pub dual_cards: DualCards,
}

struct Tables {
    tools: Tools,
    marker: Marker,
    mod_union: ModUnionTable,
    sets: RememberedSets,
    copies: BumpSpace,
    cells: Cells,
}

impl Tables {
    fn new(setup: &mut Setup, reserved: &Reserved) -> Result<Self, ConfigError> {
        let (first_card, cards, dual_cards) = (journal::next_cell(), CardTable::new(setup)?, DualCards::new(setup)?);
        let (first_mark, marker) = (journal::next_cell(), Marker::new(setup)?);
        let (first_union, mod_union) = (journal::next_cell(), ModUnionTable::new(setup, cards)?);
        let cells = Cells { slots: reserved.memory.slot_cell(Slot(0)).number(), first_card, first_mark, first_union };
        let space = RegionSpace::new(setup, GRAIN_WORDS)?;
        let (regions, sets) = (space.map(), RememberedSets::new(&space));
        space.set_quota(RegionKind::Eden, 1);
        space.allocate(RegionKind::Eden, GRAIN_WORDS, GRAIN_WORDS);
        regions.add(OLD, Traits::TENURED);
        regions.add(A.0..N.0, Traits::SNAPSHOT);
        [X, W].into_iter().for_each(|candidate| sets.track(candidate.0..candidate.0 + GRAIN_WORDS, 0));
        let tools = Tools {
            watch: CardWatch::new(cards, Y.0),
            snapshot: Snapshot::new(&marker, SATB_BUFFER_ENTRIES),
            inbox: marker.inbox(),
            marks: marker.marks(),
            old: (OLD.start, OLD.end),
            regions,
            dual_cards,
        };
        Ok(Self { tools, marker, mod_union, sets, copies: BumpSpace::new(COPIES), cells })
    }
}

impl Collector {
    pub(super) fn has_young(self) -> bool {
        !matches!(self, SnapshotMarker | IncrementalMarker)
    }

    fn marks(self) -> bool {
        !matches!(self, Scavenger | Refinement)
    }
}

struct Scene<'a, Br> {
    collector: Collector,
    script: &'a Script,
    lab: Lab<Br>,
    tables: Arc<Tables>,
    root: Global<Node>,
    weak: Weak<Node>,
}

/// Plays `script` against `collector`, and says how their accesses fell.
pub(super) fn play<Br: Barrier>(
    collector: Collector,
    script: &Script,
    barrier: Arc<impl Fn(&Tools) -> Br + Send + Sync + 'static>,
) -> &'static str {
    let (lab, tables) = Lab::new((END, 1), Tables::new, move |tables| barrier(&tables.tools));
    let (root, weak, hands) = lab.heap.attach(|m| {
        let [a, b, x, w] = [A, B, X, W].map(|object| lab.rooted(m, Grant::Tenured(object)));
        m.set(a.at(m), Node::SECOND, b.at(m));
        m.set(b.at(m), Node::FIRST, x.at(m));
        (a, m.weak(w.at(m)), Vec::from_iter(script.mutators.iter().map(|_| m.global(None))))
    });
    let scene = &Scene { collector, script, lab, tables, root, weak };
    if collector.marks() {
        scene.start_marking();
    }
    let ends_in_race = script.has(Step::Poll) && collector.marks();
    let collecting = racer("collector", || {
        scene.lab.collector(1, |gc| scene.work_concurrently(gc));
        if ends_in_race {
            scene.finish();
        }
    });
    let names: &[_] = if hands.len() == 1 { &["mutator"] } else { &["mutator 1", "mutator 2"] };
    let mutating = names.iter().zip(script.mutators).zip(&hands).map(|((name, steps), hand)| {
        racer(name, move || scene.lab.heap.attach(|m| steps.iter().for_each(|&step| scene.step(m, hand, step))))
    });
    race(mutating.chain([collecting]));
    let outcome = scene.tables.cells.overlap();
    if !ends_in_race {
        scene.finish();
    }
    outcome
}

fn note(text: &str) {
    journal::record(Act::Note(text.into()));
}

impl<Br: Barrier> Scene<'_, Br> {
    fn step(&self, m: &mut Mutator<Br>, hand: &Global<Node>, step: Step) {
        let holder = |m, field| match field {
            Field::A0 => self.root.at(m),
            Field::B0 => Mutator::get(m, self.root.at(m), Node::SECOND).expect("nothing overwrites A.1"),
        };
        match step {
            Step::Take(field) => hand.set(m, m.get(holder(m, field), Node::FIRST)),
            Step::Put(field) => m.set(holder(m, field), Node::FIRST, hand.get(m)),
            Step::Clear(field) => m.set(holder(m, field), Node::FIRST, None),
            Step::Exchange(field) => _ = m.compare_exchange(holder(m, field), Node::FIRST, None, hand.get(m)),
            Step::Forget => hand.set(m, None),
            Step::Revive => {
                note("read the weak handle to W");
                hand.set(m, self.weak.get(m));
            }
            Step::NewOld | Step::NewYoung => {
                note(if step == Step::NewOld { "allocated N, old and marked" } else { "allocated Y, young" });
                self.lab.plan(if step == Step::NewOld { Grant::Tenured(N) } else { Grant::Nursery(Y.0..Y.0 + 2) });
                let (m, new) = m.alloc(|m, new| new.set(Node::FIRST, hand.get(m))).expect("the place was planned");
                hand.set(m, new);
            }
            Step::Collect => m.blocking(|| self.evacuate()),
            Step::Poll => m.poll(),
        }
    }

    fn start_marking(&self) {
        let tools = &self.tables.tools;
        tools.snapshot.set_active(true);
        tools.watch.set_marking(true);
        tools.inbox.send([A]);
        tools.marks.set(N.0..N.0 + 2);
    }

    fn work_concurrently(&self, gc: &Background) -> Result<(), Interrupted> {
        let Tables { tools, marker, mod_union, sets, .. } = &*self.tables;
        match self.collector {
            SnapshotMarker | IncrementalMarker => gc.phase("mark", |phase| marker.drain(phase, tools.old)),
            Precleaner => gc.phase("mark and preclean", |phase| {
                marker.drain(phase, tools.old)?;
                mod_union.preclean(phase, OLD)?;
                mod_union.rescan(phase, OLD, marker, tools.old).map(drop)
            }),
            Scavenger => gc.pause("scavenge", |pause| pause.phase("scavenge", |phase| self.evacuate_in(phase))),
            Refinement => gc.phase("refine", |phase| {
                note("swapped the card tables");
                tools.dual_cards.refine((gc, phase), tools.regions, sets, || Vec::from([OLD]))
            }),
        }
    }

    fn finish(&self) {
        if self.collector.marks() { self.lab.pause(|phase| self.remark(phase)) } else { self.evacuate() }
    }

    fn remark(&self, phase: &Phase) {
        let (Tables { tools, marker, mod_union, .. }, all) = (&*self.tables, (A.0, END));
        note("stopped the world to finish marking");
        if self.collector == SnapshotMarker {
            marker.drain(phase, tools.old).expect("a pause is never interrupted");
        } else {
            marker.trace_roots_and_cards(phase, all, &mod_union.absorb(phase, OLD), |target| target >= Y);
            mod_union.rescan(phase, OLD, marker, all).expect("a pause is never interrupted");
        }
        self.require(phase, "is not marked", |object| tools.marks.get(object.0));
    }

    fn evacuate(&self) {
        self.lab.pause(|phase| self.evacuate_in(phase));
    }

    fn evacuate_in(&self, phase: &Phase) {
        let Tables { tools, mod_union, sets, copies, .. } = &*self.tables;
        note("stopped the world to evacuate");
        let (cards, sources, is_condemned): (_, _, fn(Object) -> bool) = if self.collector == Refinement {
            let cards = tools.dual_cards.settle(&[OLD]);
            [X, W].into_iter().for_each(|candidate| sets.merge(candidate.0, cards, &OLD));
            (cards, vec![A.0..X.0, N.0..Y.0], |object| [X, W, Y].contains(&object))
        } else {
            (tools.watch.cards, Vec::from([OLD]), |object| object == Y)
        };
        let listed = cards.take(phase, &sources, |card, state| {
            if self.collector.marks() {
                mod_union.record_card(card, state);
            }
            Card::Clean
        });
        evacuate(phase, Promotion { is_condemned, to: copies }, &listed, &[]);
        self.require(phase, "lies in evacuated space, as that reference was not updated", |object| {
            !is_condemned(object)
        });
    }

    /// Ends the search with a story unless `holds` is true of every reachable object.
    fn require(&self, phase: &Phase, problem: &str, holds: impl Fn(Object) -> bool) {
        let (memory, told) = (phase.memory(), journal::read(<[_]>::len));
        let mut paths: Vec<_> = phase.roots().objects().map(|root| (root, "a root".to_owned())).collect();
        while let Some((object, path)) = paths.pop() {
            if !holds(object) {
                let (name, script, story) = (story::name(object), self.script.name, self.tables.cells.tell(told));
                fail(format!("{name} is reachable through {path}, but {problem}.\nScript: {script}.\n{story}"));
            }
            let children = memory.slots(object).map(|slot| (memory.peek(slot), story::field(slot)));
            paths.extend(children.filter(|(child, _)| !child.is_null()));
        }
    }
}
