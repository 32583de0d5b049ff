//! Ways to hand out heap words. A space knows nothing of what is live.

mod bump;

pub use bump::BumpSpace;
