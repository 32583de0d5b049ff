//! One very long singly linked list. Tracing it offers no parallelism, and overflows any recursive marker. A cursor
//! sweeps round the list; each operation moves it on, builds a temporary list, and uses that to compute the value of a
//! new node, which replaces the cursor's successor.

use crate::params::INT;
use crate::traverse::{at, follow, starting_at};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Global, Mutator, Root};
use gclab_engine::{OutOfMemory, record};

record! {
    pub struct Node {
        refs { NEXT: Node }
        data { VALUE: i64 }
    }
}

/// The `list` workload. Each thread owns a list.
pub struct List(Params);

impl Workload for List {
    const NAME: &'static str = "list";
    const SUMMARY: &'static str = "One long linked list: tracing with no parallelism and unbounded depth";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 12_000_000, 150_000, 0..=INT, "Nodes replaced").divided(),
        Key::new("nodes", 3_000_000, 150_000, 2..=INT, "Length of the list").divided(),
        Key::new("stride", 4, 4, 1..=INT, "The cursor moves on by fewer nodes than this"),
        Key::new("scratch", 8, 8, 0..=INT, "Length of each operation's temporary list"),
    ];
    type Part = Global<Node>;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(192)
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self(params.clone()))
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let (stride, scratch_length) = (self.0.get("stride"), self.0.get("scratch") as u64);
        let mut hash = Hash::default();
        // The head is never replaced, and the cursor always has a successor.
        m.roots(|m, [head, cursor, scratch]| {
            for _ in 0..self.0.share("nodes") {
                prepend(m, head, rng.bits())?;
            }
            cursor.set(head.get(m));
            for _ in 0..self.0.share("ops") {
                let mut here = cursor.at(m);
                for _ in 0..rng.below(stride) {
                    let next = at(m, here, Node::NEXT);
                    here = if m.get(next, Node::NEXT).is_some() { next } else { head.at(m) };
                }
                cursor.set(here);
                let mut value = m.read(at(m, here, Node::NEXT), Node::VALUE);
                hash.mix(value);

                for index in 0..scratch_length {
                    prepend(m, scratch, hash.0.wrapping_add(index))?;
                }
                let mut rest = scratch.get(m);
                while let Some(node) = rest {
                    value = value.wrapping_add(m.read(node, Node::VALUE));
                    rest = m.get(node, Node::NEXT);
                }
                scratch.clear();
                replace_successor(m, cursor, value)?;
            }
            Ok((hash.0, m.global(head.get(m))))
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, head: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        starting_at(m, head, |m, cursor| {
            follow(m, cursor, |m, node| {
                hash.mix(m.read(node, Node::VALUE));
                m.get(node, Node::NEXT)
            });
        });
        hash.0
    }

    /// Unlinks every node but the head whose value has `slice` in its top bits.
    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, head: &Self::Part, slice: usize) {
        starting_at(m, head, |m, cursor| {
            follow(m, cursor, |m, node| {
                let next = m.get(node, Node::NEXT)?;
                if m.read(next, Node::VALUE) as u64 >> (64 - SLICES.ilog2()) != slice as u64 {
                    return Some(next);
                }
                m.set(node, Node::NEXT, m.get(next, Node::NEXT));
                Some(node)
            });
        });
    }
}

#[inline(always)]
fn prepend<B: Barrier>(m: &mut Mutator<B>, list: Root<Node>, value: u64) -> Result<(), OutOfMemory> {
    let (_, node) = m.alloc(|m, node| {
        node.write(Node::VALUE, value as i64);
        node.set(Node::NEXT, list.get(m));
    })?;
    list.set(node);
    Ok(())
}

#[inline(always)]
fn replace_successor<B: Barrier>(m: &mut Mutator<B>, cursor: Root<Node>, value: i64) -> Result<(), OutOfMemory> {
    let (m, fresh) = m.alloc(|m, node| {
        node.write(Node::VALUE, value);
        node.set(Node::NEXT, m.get(at(m, cursor.at(m), Node::NEXT), Node::NEXT));
    })?;
    let here = cursor.at(m);
    let old = at(m, here, Node::NEXT);
    m.set(here, Node::NEXT, fresh);
    // A dead old node would keep its young successors alive.
    m.set(old, Node::NEXT, None);
    Ok(())
}
