//! Retells the journal of an execution in terms of objects, fields, cards and marks.

use super::scene::{END, NAMES};
use crate::barrier::{CARD_WORDS, Card};
use crate::memory::{Object, Slot};
use crate::runtime::journal::{self, Act, Entry};

pub(super) const INTERLEAVED: &str = "interleaved";
pub(super) const SEQUENTIAL: &str =
    "This may be a false alarm: loom treats a SeqCst access as AcqRel. Write StoreLoad as fence(SeqCst).";
const CARDS: usize = END / CARD_WORDS;
/// The one of the generational collectors, and G1's two.
const TABLES: [&str; 3] = ["", " in the first table", " in the second table"];

/// The journal's numbers for the first atomic of each table.
pub(super) struct Cells {
    pub slots: usize,
    pub first_card: usize,
    pub first_mark: usize,
    pub first_union: usize,
}

pub(super) fn name(object: Object) -> &'static str {
    let named = NAMES.iter().find(|(place, _)| *place == object);
    named.map_or(if object.is_null() { "null" } else { "a copy" }, |(_, name)| name)
}

/// Every object is a header and then two references.
pub(super) fn field(slot: Slot) -> String {
    format!("{}.{}", name(Object(slot.word() - 1)), slot.0 % 2)
}

/// The objects for which `bits` has the bit number `bit_of(object)`.
fn names_in(bits: u64, bit_of: impl Fn(Object) -> usize) -> Option<String> {
    let names = NAMES.iter().filter(|(object, _)| bits >> bit_of(*object) & 1 != 0).map(|(_, name)| name.to_string());
    names.reduce(|all, next| format!("{all} and {next}"))
}

fn state(value: u64) -> String {
    format!("{:?}", [Card::Clean, Card::Known, Card::Dirty][value as usize]).to_lowercase()
}

impl Cells {
    /// The story of the journal's first `entries` entries, a numbered line for each that matters.
    pub fn tell(&self, entries: usize) -> String {
        journal::read(|journal| {
            let journal = &journal[..entries];
            let mut lines: Vec<_> =
                journal.iter().filter_map(|entry| Some((&entry.thread, self.line(entry)?))).collect();
            lines.dedup();
            let numbered = (1..).zip(lines).map(|(number, (thread, line))| format!("{number:4}. {thread:9} {line}\n"));
            let is_doubtful = journal.iter().any(|entry| matches!(entry.act, Act::Access { is_sequential: true, .. }));
            numbered.chain(is_doubtful.then(|| SEQUENTIAL.into())).collect()
        })
    }

    /// How the mutators' and the collector's accesses to fields and cards fell.
    pub fn overlap(&self) -> &'static str {
        let touches_heap = |entry: &&Entry| match entry.act {
            Act::Access { cell, .. } => self.slot(cell).is_some() || self.card(cell).is_some(),
            _ => false,
        };
        let mut turns: Vec<bool> = journal::read(|all| all.iter().filter(touches_heap).map(is_mutator).collect());
        turns.dedup();
        match turns[..] {
            [_, _, _, ..] => INTERLEAVED,
            [true, ..] => "mutators first",
            _ => "collector first",
        }
    }

    /// Only the second word of an object has fields.
    fn slot(&self, cell: usize) -> Option<Slot> {
        cell.checked_sub(self.slots).filter(|&cell| cell < 2 * END).map(Slot).filter(|slot| slot.word() % 2 == 1)
    }

    /// The object that has the card, and the table.
    fn card(&self, cell: usize) -> Option<(Object, &'static str)> {
        let card = cell.checked_sub(self.first_card)?;
        Some((Object(card % CARDS * CARD_WORDS), TABLES.get(card / CARDS)?))
    }

    fn line(&self, entry: &Entry) -> Option<String> {
        match &entry.act {
            Act::Note(text) => Some(text.clone()),
            Act::Fence => Some("ran a fence".into()),
            Act::Offer(tasks) => {
                let names = names_in(tasks.iter().fold(0, |bits, &word| bits | 1 << (word % END)), |object| object.0)?;
                Some(if is_mutator(entry) {
                    format!("logged {names} for the marker")
                } else {
                    format!("put {names} aside")
                })
            }
            &Act::Access { cell, read, written, is_stale, .. } => {
                let line = self.access(is_mutator(entry), cell, read, written, is_stale)?;
                Some(if is_stale { format!("{line} (a stale value)") } else { line })
            }
        }
    }

    fn access(
        &self,
        by_mutator: bool,
        cell: usize,
        read: Option<u64>,
        written: Option<u64>,
        is_stale: bool,
    ) -> Option<String> {
        let (old, new) = (read.unwrap_or(0), written.unwrap_or(0));
        if let Some(slot) = self.slot(cell) {
            let (field, target) = (field(slot), name(Object(written.or(read)? as usize)));
            match written {
                Some(_) => Some(format!("stored {target} in {field}")),
                None if by_mutator => Some(format!("read {target} from {field}")),
                None => Some(format!("scanned {field} and found {target}")),
            }
        } else if let Some((object, table)) = self.card(cell) {
            let card = format!("the card of {}{table}", name(object));
            match written {
                Some(_) if new == Card::Dirty as u64 => Some(format!("dirtied {card}")),
                Some(_) if new == Card::Clean as u64 => Some(format!("cleaned {card}")),
                Some(_) => Some(format!("took {card}, leaving it {}", state(new))),
                None => (by_mutator || is_stale).then(|| format!("found {card} {}", state(old))),
            }
        } else if cell == self.first_mark && written.is_some() {
            names_in(new & !old, |object| object.0).filter(|_| read.is_some()).map(|names| format!("marked {names}"))
        } else if cell == self.first_mark && by_mutator {
            Some(format!("saw marks on {}", names_in(old, |object| object.0).unwrap_or("nothing".into())))
        } else if cell == self.first_union && written.is_some() {
            let names = names_in(new ^ old, |object| object.0 / CARD_WORDS)?;
            let (verb, way) = if new > old { ("put", "into") } else { ("took", "out of") };
            Some(format!("{verb} the card of {names} {way} the mod-union table"))
        } else {
            None
        }
    }
}

fn is_mutator(entry: &Entry) -> bool {
    entry.thread.starts_with("mutator")
}
