//! Loom's atomics, each access of which is journalled and may be broken by a twin.
//!
//! A byte is stored with a swap. Loom does not order a plain store against a racing swap, and would raise a false
//! alarm on every card mark; the price is that a model checks a slightly stronger mark than the one that ships.

use crate::journal::{self, Act};
use crate::twin::{Fault, fault};
use std::sync::atomic::Ordering::{self, Relaxed, SeqCst};

/// A fence, which a twin can only drop.
#[track_caller]
pub fn fence(order: Ordering) {
    if fault("fence").is_none() {
        journal::record(Act::Fence);
        loom::sync::atomic::fence(order);
    }
}

#[derive(Debug)]
struct Witness {
    cell: usize,
    latest: std::sync::atomic::AtomicU64,
}

impl Witness {
    fn saw(&self, read: Option<u64>, written: Option<u64>, order: Ordering) {
        let is_stale = read.is_some_and(|value| value != self.latest.load(Relaxed));
        written.inspect(|&value| self.latest.store(value, Relaxed));
        journal::record(Act::Access { cell: self.cell, read, written, is_stale, is_sequential: order == SeqCst });
    }
}

macro_rules! updates {
    ($value:ty: $($method:ident $next:expr),*) => {$(
        #[doc = concat!("As the standard `", stringify!($method), "`.")]
        #[track_caller]
        pub fn $method(&self, operand: $value, order: Ordering) -> $value {
            let next: fn($value, $value) -> $value = $next;
            let old = match fault(stringify!($method)) {
                None => self.0.$method(operand, order),
                Some(Fault::Relax) => self.0.$method(operand, Relaxed),
                Some(Fault::Drop) => return self.load(Relaxed),
                Some(Fault::Split) => {
                    let old = self.0.load(Relaxed);
                    self.0.swap(next(old, operand), order);
                    old
                }
            };
            self.1.saw(Some(old as u64), Some(next(old, operand) as u64), order);
            old
        }
    )*};
}

macro_rules! atomic {
    ($name:ident, $value:ty, stored by $store:ident $(, $method:ident $next:expr)*) => {
        #[doc = concat!("A model of the standard `", stringify!($name), "`.")]
        #[derive(Debug)]
        pub struct $name(loom::sync::atomic::$name, Witness);

        impl $name {
            /// A new atomic.
            pub fn new(value: $value) -> Self {
                let witness = Witness { cell: journal::new_cell(), latest: (value as u64).into() };
                Self(loom::sync::atomic::$name::new(value), witness)
            }

            /// Its number in the journal.
            pub fn number(&self) -> usize {
                self.1.cell
            }

            /// As the standard `load`.
            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                let value = self.0.load(fault("load").map_or(order, |_| Relaxed));
                self.1.saw(Some(value as u64), None, order);
                value
            }

            /// As the standard `store`.
            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                let fault = fault("store");
                if fault != Some(Fault::Drop) {
                    self.0.$store(value, fault.map_or(order, |_| Relaxed));
                    self.1.saw(None, Some(value as u64), order);
                }
            }

            /// As the standard `compare_exchange`.
            #[track_caller]
            pub fn compare_exchange(
                &self,
                expected: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.exchange(fault("compare_exchange"), expected, new, (success, failure))
            }

            /// As the standard `fetch_update`.
            #[track_caller]
            pub fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut next: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let (fault, mut old) = (fault("fetch_update"), self.load(failure));
                loop {
                    match self.exchange(fault, old, next(old).ok_or(old)?, (success, failure)) {
                        Err(found) => old = found,
                        done => return done,
                    }
                }
            }

            fn exchange(
                &self,
                fault: Option<Fault>,
                expected: $value,
                new: $value,
                (success, failure): (Ordering, Ordering),
            ) -> Result<$value, $value> {
                let result = match fault {
                    None => self.0.compare_exchange(expected, new, success, failure),
                    Some(Fault::Relax) => self.0.compare_exchange(expected, new, Relaxed, Relaxed),
                    Some(Fault::Drop) => return Ok(expected),
                    Some(Fault::Split) => match self.0.load(failure) {
                        found if found == expected => Ok(self.0.swap(new, success)).and(Ok(found)),
                        found => Err(found),
                    },
                };
                let (Ok(found) | Err(found)) = result;
                self.1.saw(Some(found as u64), result.ok().map(|_| new as u64), success);
                result
            }

            updates!($value: swap |_, new| new, fetch_or |a, b| a | b, fetch_and |a, b| a & b, fetch_xor |a, b| a ^ b);
            updates!($value: $($method $next),*);
        }

        impl Default for $name {
            fn default() -> Self {
                Self::new(Default::default())
            }
        }

        impl From<$value> for $name {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident $value:ident $store:ident),*) => {$(
        atomic!(
            $name, $value, stored by $store,
            fetch_add $value::wrapping_add, fetch_sub $value::wrapping_sub, fetch_max Ord::max, fetch_min Ord::min
        );
    )*};
}

atomic!(AtomicBool, bool, stored by store);
integers!(AtomicU8 u8 swap, AtomicU32 u32 store, AtomicU64 u64 store, AtomicUsize usize store);
