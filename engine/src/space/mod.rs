//! Ways to hand out heap words.

mod bump;
mod chunk_lists;
mod demand;
mod free_list;

pub use bump::BumpSpace;
pub use demand::Coalescing;
pub use free_list::{ChunkCache, Fragmentation, FreeListSpace};
