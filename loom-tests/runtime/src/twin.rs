//! Broken twins: the shipped code, with one kind of operation in one file made faulty.

use std::cell::Cell;
use std::panic::Location;

/// What goes wrong with an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its ordering becomes `Relaxed`.
    Relax,
    /// It changes nothing.
    Drop,
    /// A read-modify-write becomes a load and then a store.
    Split,
}

/// A fault in every call of one method from one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Twin {
    /// What goes wrong.
    pub fault: Fault,
    /// The method, such as `fetch_or`, or `fence`.
    pub method: &'static str,
    /// How the path of the calling file ends.
    pub file: &'static str,
}

thread_local! {
    pub(crate) static TWIN: Cell<Option<Twin>> = const { Cell::new(None) };
}

/// The fault of the caller's call of `method`, if it has one. Every atomic operation asks first.
#[track_caller]
pub(crate) fn fault(method: &str) -> Option<Fault> {
    crate::search::halt_if_over();
    let file = Location::caller().file();
    TWIN.get().filter(|twin| twin.method == method && file.ends_with(twin.file)).map(|twin| twin.fault)
}
