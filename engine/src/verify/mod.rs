//! The independent heap check behind `--verify`. It shares no tracing code with the collectors.
//!
//! A [`Census`] numbers the reachable objects in the order that one fixed traversal finds them, and digests each
//! with the numbers of its targets. Addresses play no part, so a correct collection leaves the census unchanged,
//! while a lost, duplicated, merged or altered object changes it.

mod history;
mod survey;

pub(crate) use history::History;
pub(crate) use survey::Surveyor;

use crate::heap::Core;
use crate::memory::{Memory, Object, POISON, Slot, SlotMap, Span, WORD_BYTES};
use crate::mutator::Roots;
use std::fmt::Write;

/// What is wrong with a heap, and the path from a root to the object concerned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct Flaw {
    text: String,
    subject: Option<(Object, Source)>,
    is_from_undescribed_field: bool,
}

impl Flaw {
    /// A flaw that concerns no one object. For those that do, see [`Census::require`].
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), subject: None, is_from_undescribed_field: false }
    }
}

/// How the traversal first came to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Root(u32),
    Weak(u32),
    Field { holder: u32, index: u32 },
}

/// Every object that roots or weak handles reach, at one moment of a pause.
pub struct Census {
    memory: Memory,
    slots: SlotMap,
    extent: Span,
    /// By number. Those that only weak handles reach come after the first `strong`.
    objects: Vec<(Object, Source)>,
    digests: Vec<u64>,
    strong: usize,
    /// The number of each root's and each weak handle's target.
    roots: Vec<Option<u32>>,
    weak: Vec<Option<u32>>,
}

/// For each heap word, the number of the object that starts there plus one, [`INSIDE`], or 0. Only pages that hold
/// reachable objects are made.
struct Numbers(Vec<Option<Box<[u32; Self::PAGE]>>>);

const INSIDE: u32 = u32::MAX;

impl Numbers {
    const PAGE: usize = 4096;

    fn at(&mut self, word: usize) -> &mut u32 {
        &mut self.0[word / Self::PAGE].get_or_insert_with(|| Box::new([0; Self::PAGE]))[word % Self::PAGE]
    }
}

fn fold(digest: u64, value: u64) -> u64 {
    (digest.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Census {
    pub(crate) fn take(core: &Core, roots: &Roots) -> Result<Self, Flaw> {
        let (memory, slots, extent) = (core.memory, core.slots, core.extent.clone());
        let mut numbers = Numbers(vec![None; extent.end.div_ceil(Numbers::PAGE)]);
        let mut census =
            Self { memory, slots, extent, objects: vec![], digests: vec![], strong: 0, roots: vec![], weak: vec![] };
        for (index, object) in (0..).zip(roots.objects()) {
            let number = census.visit(&mut numbers, object, Source::Root(index))?;
            census.roots.push(number);
        }
        census.explore(&mut numbers)?;
        census.strong = census.objects.len();
        for (index, object) in (0..).zip(roots.weak_objects()) {
            let number = census.visit(&mut numbers, object, Source::Weak(index))?;
            census.weak.push(number);
        }
        census.explore(&mut numbers)?;
        Ok(census)
    }

    /// Digests every object found so far, and those that it leads to.
    fn explore(&mut self, numbers: &mut Numbers) -> Result<(), Flaw> {
        while let Some(&(object, _)) = self.objects.get(self.digests.len()) {
            let (holder, header) = (self.digests.len() as u32, self.memory.header(object));
            let (words, cells) = self.memory.shape(object, header);
            let mut digest = fold(0, header.identity());
            for (index, cell) in (0..).zip(cells.clone()) {
                let target = self.visit(numbers, self.memory.peek(Slot(cell)), Source::Field { holder, index })?;
                digest = fold(digest, target.map_or(u64::MAX, u64::from));
            }
            // SAFETY: `visit` has checked that the object lies in the heap, and the world is stopped.
            let body = unsafe { std::slice::from_raw_parts(self.memory.data::<u32>(object, 0), 2 * words) };
            let first = object.cell(0).0;
            let data = body[2..cells.start - first].iter().chain(&body[cells.end - first..]);
            self.digests.push(data.fold(digest, |digest, &cell| fold(digest, cell.into())));
        }
        Ok(())
    }

    /// The number of `object`, which is checked and listed if it is new.
    fn visit(&mut self, numbers: &mut Numbers, object: Object, source: Source) -> Result<Option<u32>, Flaw> {
        if object.is_null() {
            return Ok(None);
        }
        let flaw = |problem| Err(self.flaw(object, source, problem));
        if object.0 as u32 == POISON as u32 && !self.extent.contains(&object.0) {
            return flaw("is a reference read from freed memory");
        } else if !self.extent.contains(&object.0) {
            return flaw("lies outside the heap");
        }
        match *numbers.at(object.0) {
            0 => {}
            INSIDE => return flaw("lies inside another object"),
            known => return Ok(Some(known - 1)),
        }
        let header = self.memory.header(object);
        if header.free_words().is_some() {
            return flaw("has been freed");
        } else if header.is_settled() {
            return flaw("still has a forwarding header, so this reference to it was not updated");
        }
        let (words, cells) = self.memory.shape(object, header);
        if header.0 == 0 || object.0 + words > self.extent.end || cells.end > object.cell(2 * words).0 {
            return flaw("has no valid header");
        }
        if (object.0 + 1..object.0 + words).any(|word| std::mem::replace(numbers.at(word), INSIDE) != 0) {
            return flaw("overlaps another object");
        }
        let described = self.slots.0.count(2 * object.0..2 * (object.0 + words));
        if described != 0 && (described != cells.len() || described != self.slots.0.count(cells)) {
            return flaw("lies where the slot map has the fields of a freed object: see `SlotMap::forget`");
        }
        let number = self.objects.len() as u32;
        *numbers.at(object.0) = number + 1;
        self.objects.push((object, source));
        Ok(Some(number))
    }

    /// Checks that a collection changed nothing that the program can see.
    pub(crate) fn matches(&self, before: &Self) -> Result<(), Flaw> {
        if let Some(root) = (0..self.roots.len()).find(|&root| self.roots[root] != before.roots[root]) {
            let problem = "is not what this root referred to before, or is a second copy of it";
            let object = self.roots[root].map_or(Object::NULL, |number| self.objects[number as usize].0);
            return Err(self.flaw(object, Source::Root(root as u32), problem));
        }
        if let Some(number) = (0..self.strong).find(|&number| before.digests.get(number) != Some(&self.digests[number]))
        {
            let (object, source) = self.objects[number];
            return Err(self.flaw(object, source, "has changed, or refers to another object or a second copy"));
        }
        for (handle, (&now, &then)) in self.weak.iter().zip(&before.weak).enumerate() {
            let is_strong = |number: Option<u32>| number.is_some_and(|number| (number as usize) < self.strong);
            if (is_strong(now) || is_strong(then)) && now != then {
                return Err(Flaw::new(format!(
                    "weak handle {handle} was cleared or changed though its target is reachable"
                )));
            }
        }
        Ok(())
    }

    /// The heap's words.
    pub fn memory(&self) -> Memory {
        self.memory
    }

    /// Fails, saying that an object `problem`, unless `holds` is true of the words of each one.
    pub fn require(&self, problem: &str, holds: impl Fn(Span) -> bool) -> Result<(), Flaw> {
        match self.objects.iter().find(|(object, _)| !holds(self.memory.extent(*object))) {
            Some(&(object, source)) => Err(self.flaw(object, source, problem)),
            None => Ok(()),
        }
    }

    /// Fails, saying that a target `problem`, unless `holds` is true of every non-null reference.
    pub fn require_references(&self, problem: &str, holds: impl Fn(Slot, Object) -> bool) -> Result<(), Flaw> {
        for (holder, &(object, _)) in (0..).zip(&self.objects) {
            for (index, slot) in (0..).zip(self.memory.slots(object)) {
                let target = self.memory.peek(slot);
                if !target.is_null() && !holds(slot, target) {
                    return Err(self.flaw(target, Source::Field { holder, index }, problem));
                }
            }
        }
        Ok(())
    }

    /// Checks that the slot map has the fields of each object for which `is_tenured`, and of no other.
    pub fn require_slot_map(&self, is_tenured: impl Fn(Object) -> bool) -> Result<(), Flaw> {
        // The census has found that it has all of an object's fields or none.
        let is_described = |object| self.memory.slots(object).next().map(|slot| self.slots.contains(slot));
        let agrees = |wanted: bool| {
            let is_tenured = &is_tenured;
            move |span: Span| {
                is_described(Object(span.start)) != Some(!wanted) || is_tenured(Object(span.start)) != wanted
            }
        };
        self.require("is tenured, but missing from the slot map: see `SlotMap::describe`", agrees(true))?;
        self.require("is in the slot map, but not tenured: see `SlotMap::forget`", agrees(false))
    }

    fn flaw(&self, object: Object, mut source: Source, problem: &str) -> Flaw {
        const SHOWN: usize = 6;
        let subject = Some((object, source));
        let is_from_undescribed_field = matches!(source, Source::Field { holder, .. }
            if self.memory.slots(self.objects[holder as usize].0).all(|slot| !self.slots.contains(slot)));
        let address = |object: Object| format!("{:#x}", object.0 * WORD_BYTES);
        let mut steps = Vec::new();
        let mut path = loop {
            match source {
                Source::Root(index) => break format!("root {index}"),
                Source::Weak(index) => break format!("weak handle {index}"),
                Source::Field { holder, index } => {
                    steps.push((self.objects[holder as usize].0, index));
                    source = self.objects[holder as usize].1;
                }
            }
        };
        if steps.len() > SHOWN {
            write!(path, " -> ({} objects)", steps.len() - SHOWN).expect("strings grow");
        }
        for &(holder, index) in steps.iter().take(SHOWN).rev() {
            write!(path, " -> field {index} of {}", address(holder)).expect("strings grow");
        }
        Flaw {
            text: format!("the object at {} {problem}; path: {path}", address(object)),
            subject,
            is_from_undescribed_field,
        }
    }
}
