//! A mutator's life: attaching, polling, blocking and detaching.
//!
//! Invariant: whenever the thread is not running, its barrier is flushed and its [`Post`] holds its roots and its
//! allocation buffer, for a pause to read.

use super::roots::FrameHead;
use crate::barrier::Barrier;
use crate::collector::{Demand, Pause};
use crate::heap::Core;
use crate::memory::{Memory, Span};
use crate::safepoint::Ticket;
use crate::sync::Mutex;
use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

thread_local! {
    static IS_ATTACHED: Cell<bool> = const { Cell::new(false) };
}

/// What a pause needs of one mutator.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Post {
    pub frames: FrameHead,
    pub unused: Mutex<Span>,
}

/// The attached mutators of a heap.
#[derive(Default)]
pub(crate) struct Threads {
    pub(super) posts: Mutex<Vec<Arc<Post>>>,
    pub(super) count: std::sync::atomic::AtomicUsize,
}

impl Threads {
    fn change(&self, change: impl FnOnce(&mut Vec<Arc<Post>>)) {
        let mut posts = self.posts.lock();
        change(&mut posts);
        self.count.store(posts.len(), std::sync::atomic::Ordering::Relaxed);
    }
}

/// One thread's access to a heap. Methods that take `&mut self` may collect; those that take `&self` cannot.
///
/// A pause waits for every mutator. Allocation polls by itself; a long loop that does not allocate should call
/// [`Self::poll`], and anything that may block belongs in [`Self::blocking`].
pub struct Mutator<B> {
    pub(super) memory: Memory,
    pub(super) barrier: B,
    pub(super) local: Local,
}

/// The part of a mutator that does not depend on its barrier.
pub(super) struct Local {
    /// The allocation buffer is `top..end`. The fast path stops at `limit`, so that it polls every so often.
    pub top: usize,
    pub limit: usize,
    pub end: usize,
    /// The size that the buffer had when it was new.
    pub buffer_words: usize,
    /// The size of the thread's first buffer.
    pub first_buffer_words: Option<usize>,
    /// How far stress has counted this buffer.
    pub counted: usize,
    /// Whether the thread is inside [`Mutator::keeping_order`].
    pub keeps_order: bool,
    pub ticket: Cell<Ticket>,
    pub post: Arc<Post>,
    pub core: Arc<Core>,
    stays_on_thread: PhantomData<*const ()>,
}

impl<B: Barrier> Mutator<B> {
    pub(crate) fn attach<R>(core: &Arc<Core>, barrier: B, body: impl FnOnce(&mut Self) -> R) -> R {
        /// Detaches even if `body` unwinds.
        struct Attached<B: Barrier>(Mutator<B>);

        impl<B: Barrier> Drop for Attached<B> {
            fn drop(&mut self) {
                let Mutator { barrier, local, .. } = &mut self.0;
                barrier.flush();
                local.replace_buffer(0..0);
                local.core.threads.change(|posts| posts.retain(|post| !Arc::ptr_eq(post, &local.post)));
                local.core.safepoint.leave(local.ticket.get());
                IS_ATTACHED.set(false);
            }
        }

        // Loom runs all of a model's threads on one real thread.
        assert!(!IS_ATTACHED.replace(true) || cfg!(loom), "this thread is already attached to a heap");
        let (post, ticket) = (Arc::new(Post::default()), core.safepoint.enter().into());
        core.threads.change(|posts| posts.push(Arc::clone(&post)));
        let (core, stays_on_thread) = (Arc::clone(core), PhantomData);
        let local = Local {
            top: 0,
            limit: 0,
            end: 0,
            buffer_words: 0,
            first_buffer_words: None,
            counted: 0,
            keeps_order: false,
            ticket,
            post,
            core,
            stays_on_thread,
        };
        let mut attached = Attached(Self { memory: local.core.memory, barrier, local });
        attached.0.local.come_back(&attached.0.barrier);
        body(&mut attached.0)
    }

    /// Stops here if a pause is waiting.
    #[inline(always)]
    pub fn poll(&mut self) {
        if self.should_poll() {
            self.local.pass(&self.barrier);
        }
    }

    /// Whether [`Self::poll`] would stop. A loop can test this and root its references only when it must.
    #[inline(always)]
    pub fn should_poll(&self) -> bool {
        self.local.core.safepoint.is_requested(self.local.ticket.get())
    }

    /// Runs `wait` in a safe region: pauses go ahead without this thread, which goes on only when none is in
    /// progress. `Send` keeps roots out of the closure.
    pub fn blocking<R>(&mut self, wait: impl FnOnce() -> R + Send) -> R {
        /// Comes back even if `wait` unwinds, as unwinding unlinks root frames that a pause may be reading.
        struct Away<'m, B: Barrier>(&'m mut Mutator<B>);

        impl<B: Barrier> Drop for Away<'_, B> {
            fn drop(&mut self) {
                let Mutator { barrier, local, .. } = &mut *self.0;
                local.ticket.set(local.core.safepoint.enter());
                local.come_back(barrier);
            }
        }

        self.local.step_away(&self.barrier);
        self.local.core.safepoint.leave(self.local.ticket.get());
        let _away = Away(self);
        wait()
    }

    /// Collects the whole heap, as `System.gc()` does, unless `DisableExplicitGC` is on.
    pub fn collect(&mut self) {
        if self.local.core.mutator_rules.collects_on_request {
            self.demand(Demand::Explicit);
        }
    }

    /// Runs `body` so that what it allocates lies in that order, as far as the policy allows: no buffer is filled out
    /// of turn, and a full collection, which slides, is the first resort for making room.
    pub fn keeping_order<R>(&mut self, body: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.local.keeps_order, true);
        let result = body(self);
        self.local.keeps_order = outer;
        result
    }

    /// Runs one collection of the kind asked for.
    pub fn demand(&mut self, demand: Demand) {
        self.local.demand(&self.barrier, demand);
    }
}

impl Local {
    #[cold]
    pub fn pass(&mut self, barrier: &dyn Barrier) {
        self.step_away(barrier);
        self.ticket.set(self.core.safepoint.pass(self.ticket.get()));
        self.come_back(barrier);
    }

    pub fn demand(&mut self, barrier: &dyn Barrier, demand: Demand) {
        let collect = |core: &Core, pause: &Pause| core.policy.collect(pause, demand);
        while self.pause(barrier, collect).is_none() && self.core.failure().is_none() {}
    }

    /// Stops the world for `body`, unless another thread's pause comes first.
    pub fn pause<R>(&mut self, barrier: &dyn Barrier, body: impl FnOnce(&Core, &Pause) -> R) -> Option<R> {
        self.step_away(barrier);
        let result = Pause::run(&self.core, &self.ticket, |pause| body(&self.core, pause));
        self.come_back(barrier);
        result
    }

    fn step_away(&mut self, barrier: &dyn Barrier) {
        barrier.flush();
        *self.post.unused.lock() = self.top..self.end;
    }

    fn come_back(&mut self, barrier: &dyn Barrier) {
        if std::mem::take(&mut *self.post.unused.lock()).is_empty() {
            (self.top, self.limit, self.end, self.counted) = (0, 0, 0, 0);
        }
        barrier.refresh();
        if let Some(failure) = self.core.failure().filter(|_| !std::thread::panicking()) {
            std::panic::resume_unwind(Box::new(failure.to_owned()));
        }
    }
}
