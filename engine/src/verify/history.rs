//! What each phase of a collection did to the objects that were reachable before it, so that a flaw can be explained.
//!
//! Invariant: it only reads headers, and it is consulted only once a flaw has been found.

use super::{Census, Flaw, Source};
use crate::memory::{Header, WORD_BYTES};

/// A census, and the changes to its objects' headers since.
pub(crate) struct History {
    pub before: Census,
    headers: Vec<Header>,
    phases: Vec<(&'static str, Vec<(u32, Header)>)>,
}

impl History {
    pub fn new(before: Census) -> Self {
        let headers = before.objects.iter().map(|&(object, _)| before.memory.header(object)).collect();
        Self { before, headers, phases: Vec::new() }
    }

    /// The phase `name` has ended.
    pub fn note(&mut self, name: &'static str) {
        let mut changes = Vec::new();
        for ((number, &(object, _)), known) in (0..).zip(&self.before.objects).zip(&mut self.headers) {
            let header = self.before.memory.header(object);
            if std::mem::replace(known, header) != header {
                changes.push((number, header));
            }
        }
        self.phases.push((name, changes));
    }

    /// Adds to `flaw` the phases that touched its object, and the likely cause.
    pub fn explain(&self, flaw: Flaw) -> Flaw {
        let objects = &self.before.objects;
        let known = flaw.subject.and_then(|(object, source)| {
            let by_address = objects.iter().position(|known| known.0 == object);
            Some((by_address.or_else(|| objects.iter().position(|known| known.1 == source))?, object, source))
        });
        let Some((number, object, source)) = known else { return self.in_some_phase(flaw) };
        let changes = |number: usize| {
            self.phases.iter().filter_map(move |(name, changes)| {
                Some((name, changes[changes.binary_search_by_key(&(number as u32), |change| change.0).ok()?].1))
            })
        };
        let was_forwarded = changes(number).any(|(_, header)| header.free_words().is_none() && header.is_settled());
        let it = if was_forwarded { "its old place" } else { "it" };
        let describe = |(name, header): (_, Header)| match header.new_place(objects[number].0) {
            _ if header.free_words().is_some() => format!("phase `{name}` freed {it}"),
            place if header.is_settled() => format!("phase `{name}` forwarded it to {:#x}", place.0 * WORD_BYTES),
            _ => format!("phase `{name}` overwrote {it}"),
        };
        let story: Vec<_> = changes(number).map(describe).collect();
        let was_freed = changes(number).any(|(_, header)| header.free_words().is_some());
        let cause = match source {
            _ if story.is_empty() => return self.in_some_phase(flaw),
            _ if objects[number].0 != object => "its new place is wrong, or was also given to another object",
            _ if !was_freed && !was_forwarded => "another object was moved over it",
            Source::Root(_) => "this root was missed",
            Source::Weak(_) => "this weak handle was neither updated nor cleared",
            Source::Field { .. } if flaw.is_from_undescribed_field => {
                "this field was not scanned; its holder is not in the slot map, so no card can lead to it"
            }
            Source::Field { .. } => {
                "this field was not scanned; if its holder was not traced, a barrier missed a store"
            }
        };
        Flaw::new(format!("{flaw}; {}; likely cause: {cause}", story.join(", then ")))
    }

    fn in_some_phase(&self, flaw: Flaw) -> Flaw {
        let names: Vec<_> = self.phases.iter().map(|(name, _)| format!("`{name}`")).collect();
        Flaw::new(format!("{flaw}; it went wrong in one of the phases [{}]", names.join(", ")))
    }
}
