//! The safe API through which programs use a heap.
//!
//! What keeps it sound:
//! 1. A [`Ref`] borrows the [`Mutator`], and whatever can collect takes the mutator mutably. So no unrooted
//!    reference outlives a collection.
//! 2. A thread has at most one mutator, and neither it nor a [`Ref`] or [`Root`] can leave the thread or the call to
//!    [`Heap::attach`](crate::Heap::attach). So references cannot stray into another heap. A [`Global`] or [`Weak`]
//!    may travel, and checks its heap.
//! 3. Fields that threads can share are atomic. References are published with release and read with acquire.
//!
//! ```
//! use gclab_engine::barrier::Barrier;
//! use gclab_engine::mutator::{Mutator, Ref};
//! use gclab_engine::{OutOfMemory, record};
//!
//! record! {
//!     struct Node {
//!         refs { LEFT: Node, RIGHT: Node }
//!         data { DEPTH: i32 }
//!     }
//! }
//!
//! fn tree<B: Barrier>(m: &mut Mutator<B>, depth: i32) -> Result<Ref<'_, Node>, OutOfMemory> {
//!     m.root2(|m, left, right| {
//!         if depth > 0 {
//!             left.set(tree(m, depth - 1)?);
//!             right.set(tree(m, depth - 1)?);
//!         }
//!         let (_, node) = m.alloc(|m, node| {
//!             node.set(Node::LEFT, left.get(m));
//!             node.set(Node::RIGHT, right.get(m));
//!             node.write(Node::DEPTH, depth);
//!         })?;
//!         Ok(node)
//!     })
//! }
//! ```

mod access;
mod allocate;
mod handles;
#[cfg(doctest)]
mod misuse;
mod refill;
mod roots;
pub(crate) mod rules;
mod thread;
mod types;

pub use access::Sequence;
pub use allocate::{Allocated, Fresh};
pub(crate) use handles::Handles;
pub use handles::{Global, Weak};
pub use roots::{Root, Roots};
pub(crate) use rules::MutatorRules;
pub use thread::Mutator;
pub(crate) use thread::Threads;
#[doc(hidden)]
pub use types::layout;
pub use types::{Array, Data, DataKey, Dynamic, Either, Field, OneOf, Record, Ref, RefKey, Refs, Scalar};
