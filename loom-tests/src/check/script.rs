//! The ways in which mutators hide an object. Each mutator has one root, its hand.
//!
//! ```text
//! root -> A    A.1 -> B    B.0 -> X    weak handle -> W
//! ```
//!
//! A marker therefore scans `A.0` before `B.0`, and reaches `W` only if a mutator revives it.

use Field::{A0, B0};
use Step::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    A0,
    B0,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Loads the field into the hand.
    Take(Field),
    /// Reads the weak handle into the hand.
    Revive,
    /// Stores the hand.
    Put(Field),
    /// Stores the hand with a compare-and-exchange against null.
    Exchange(Field),
    /// Stores null.
    Clear(Field),
    /// Empties the hand.
    Forget,
    /// Allocates `N`, old and born marked, with the hand as an initial reference. The hand then holds `N`.
    NewOld,
    /// The same with `Y`, which is young.
    NewYoung,
    /// Has the young generation collected.
    Collect,
    /// Lets a pause happen. In such a script the collector's last pause is part of the race.
    Poll,
}

pub(super) struct Script {
    pub name: &'static str,
    pub mutators: &'static [&'static [Step]],
}

impl Script {
    pub fn has(&self, step: Step) -> bool {
        self.mutators.iter().any(|steps| steps.contains(&step))
    }

    pub fn needs_young(&self) -> bool {
        self.has(NewYoung)
    }
}

pub(super) const ALL: &[Script] = &[
    Script { name: "move X behind the marker", mutators: &[&[Take(B0), Put(A0), Clear(B0), Forget]] },
    Script { name: "keep X only in a root", mutators: &[&[Take(B0), Clear(B0)]] },
    Script { name: "revive W", mutators: &[&[Revive, Put(A0), Forget]] },
    Script { name: "revive W onto a dirty card", mutators: &[&[Take(B0), Put(A0), Revive, Put(A0), Forget]] },
    Script { name: "hide X in a new old object", mutators: &[&[Take(B0), NewOld, Put(A0), Clear(B0), Forget]] },
    Script { name: "hide X in a young object", mutators: &[&[Take(B0), NewYoung, Put(A0), Clear(B0), Forget]] },
    Script { name: "revive W, then collect", mutators: &[&[Revive, Put(A0), Forget, Collect]] },
    Script { name: "move X across a safepoint", mutators: &[&[Take(B0), Clear(B0), Poll, Put(A0), Forget]] },
    Script {
        name: "one thread copies X, another deletes it",
        mutators: &[&[Take(B0), Exchange(A0), Forget], &[Clear(B0)]],
    },
];
