//! The object graph as it should be, in ordinary memory that no collector touches.
//!
//! Invariant: a field changes in the heap and in the shadow under one lock, which is never held across a safepoint.
//! Collectors take no such lock, so they still race with every access.

use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Dynamic, Mutator, Ref};
use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// An object's number, which its first and last data word hold.
pub(super) type Id = usize;

/// A reference, and the object that the shadow says it is.
pub(super) type Known<'m> = (Ref<'m, Dynamic>, Id);

struct Node {
    /// Its numbers of references and of data words.
    shape: (usize, usize),
    fields: Mutex<Vec<Option<Id>>>,
}

pub(super) struct Shadow(Vec<OnceLock<Node>>);

impl Shadow {
    pub fn new(objects: usize) -> Self {
        Self((0..objects).map(|_| OnceLock::new()).collect())
    }

    /// Enters a new object, whose references are null.
    pub fn enter<B: Barrier>(&self, m: &Mutator<B>, (object, id): Known) {
        let shape @ (references, words) = m.shape(object);
        assert!((0..references).all(|field| m.get(object, field).is_none()), "object {id} was born with a reference");
        [0, words - 1].into_iter().for_each(|word| m.write(object, word, id as u64));
        assert!(self.0[id].set(Node { shape, fields: vec![None; references].into() }).is_ok(), "ids are used once");
    }

    pub fn references(&self, id: Id) -> usize {
        self.node(id).shape.0
    }

    /// Panics unless `found` is the object `expected`, or both are null.
    #[track_caller]
    pub fn check<'m, B: Barrier>(
        &self,
        m: &Mutator<B>,
        found: Option<Ref<'m, Dynamic>>,
        expected: Option<Id>,
    ) -> Option<Known<'m>> {
        assert!(found.is_some() == expected.is_some(), "found {found:?} where the shadow has object {expected:?}");
        let (object, id) = found.zip(expected)?;
        let shape = self.node(id).shape;
        assert!(m.shape(object) == shape, "object {id} is lost: {object:?} has the shape {:?}", m.shape(object));
        let marks = [0, shape.1 - 1].map(|word| m.read(object, word));
        assert!(marks == [id as u64; 2], "object {id} is lost: {object:?} is marked {marks:?}");
        Some((object, id))
    }

    pub fn load<'m, B: Barrier>(&self, m: &'m Mutator<B>, (holder, id): Known, field: usize) -> Option<Known<'m>> {
        let fields = self.fields(id);
        self.check(m, m.get(holder, field), fields[field])
    }

    /// Stores `value`, by an exchange if `is_atomic`, and returns what it replaced.
    pub fn swap<'m, B: Barrier>(
        &self,
        m: &'m Mutator<B>,
        ((holder, id), field): (Known, usize),
        value: Option<Known<'m>>,
        is_atomic: bool,
    ) -> Option<Known<'m>> {
        let mut fields = self.fields(id);
        let (old, (new, new_id)) = (m.get(holder, field), value.unzip());
        if is_atomic {
            m.compare_exchange(holder, field, old, new).expect("the lock keeps other stores out");
        } else {
            m.set(holder, field, new);
        }
        self.check(m, old, std::mem::replace(&mut fields[field], new_id))
    }

    /// Checks everything that `start` leads to. One object with two addresses has been copied twice.
    pub fn walk<B: Barrier>(&self, m: &Mutator<B>, start: Known) {
        let (mut ids, mut addresses, mut stack) = (HashSet::new(), HashSet::new(), vec![start]);
        while let Some(known @ (object, id)) = stack.pop() {
            if addresses.insert(object.address()) {
                assert!(ids.insert(id), "object {id} has a second copy, {object:?}");
                stack.extend((0..self.references(id)).filter_map(|field| self.load(m, known, field)));
            }
        }
    }

    fn node(&self, id: Id) -> &Node {
        self.0[id].get().expect("an object is entered before it is shared")
    }

    /// After one thread's failure the others run on to their next poll, and only the first is reported.
    fn fields(&self, id: Id) -> MutexGuard<'_, Vec<Option<Id>>> {
        self.node(id).fields.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
