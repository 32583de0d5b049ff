//! Misuse that must not compile. Each case differs from the first, which does, in the one way that it names.
//!
//! ```
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn fine(m: &mut Mutator<NoBarrier>, global: &Global<Dynamic>) {
//!     m.root(|m, root| {
//!         root.set(global.at(m));
//!         m.poll();
//!         m.blocking(|| ());
//!         m.alloc_dynamic(0, 8).unwrap();
//!         m.shape(root.at(m));
//!     })
//! }
//! ```
//!
//! A reference held across an allocation:
//! ```compile_fail,E0502
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn misuse(m: &mut Mutator<NoBarrier>, global: &Global<Dynamic>) {
//!     let stale = global.at(m);
//!     m.alloc_dynamic(0, 8).unwrap();
//!     m.shape(stale);
//! }
//! ```
//!
//! A reference held across a poll:
//! ```compile_fail,E0502
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn misuse(m: &mut Mutator<NoBarrier>, global: &Global<Dynamic>) {
//!     let stale = global.at(m);
//!     m.poll();
//!     m.shape(stale);
//! }
//! ```
//!
//! A reference captured by an initialiser, which runs after any collection:
//! ```compile_fail,E0502
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! gclab_engine::record! { struct Holder { refs { HELD: Dynamic } } }
//! fn misuse(m: &mut Mutator<NoBarrier>, global: &Global<Dynamic>) {
//!     let stale = global.at(m);
//!     m.alloc(|_, holder| holder.set(Holder::HELD, stale)).unwrap();
//! }
//! ```
//!
//! An object under construction that escapes its initialiser, where its stores would have no barrier:
//! ```compile_fail,E0521
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! gclab_engine::record! { struct Holder { refs { HELD: Dynamic } } }
//! fn misuse(m: &mut Mutator<NoBarrier>) {
//!     let mut escaped = None;
//!     m.alloc::<Holder>(|_, holder| escaped = Some(holder)).unwrap();
//! }
//! ```
//!
//! A root that escapes its frame:
//! ```compile_fail
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn misuse(m: &mut Mutator<NoBarrier>) {
//!     m.root(|_, root: Root<Dynamic>| root).clear();
//! }
//! ```
//!
//! A root used in a safe region, where a pause may be updating it:
//! ```compile_fail,E0277
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn misuse(m: &mut Mutator<NoBarrier>) {
//!     m.root(|m, root: Root<Dynamic>| m.blocking(move || root.clear()))
//! }
//! ```
//!
//! A reference sent to another thread, which may be attached to another heap:
//! ```compile_fail,E0277
//! # use gclab_engine::mutator::*;
//! fn misuse(object: Ref<Dynamic>) {
//!     std::thread::scope(|scope| _ = scope.spawn(move || object.address()));
//! }
//! ```
//!
//! A mutator lent to another thread, which could swap it with its own:
//! ```compile_fail,E0277
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! fn misuse(m: &mut Mutator<NoBarrier>) {
//!     std::thread::scope(|scope| _ = scope.spawn(move || m.poll()));
//! }
//! ```
//!
//! A field of one type used on another:
//! ```compile_fail,E0277
//! # use gclab_engine::{barrier::NoBarrier, mutator::*};
//! gclab_engine::record! { struct Small {} struct Large { data { A: u64, B: u64 } } }
//! fn misuse(m: &Mutator<NoBarrier>, small: Ref<Small>) {
//!     m.write(small, Large::B, 1);
//! }
//! ```
