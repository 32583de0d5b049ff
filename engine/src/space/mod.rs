//! Ways to hand out heap words.

mod bump;
mod chunk_lists;
mod demand;
mod free_list;
mod holes;
mod region_map;
mod regions;

pub use bump::BumpSpace;
pub use demand::Coalescing;
pub use free_list::{ChunkCache, Fragmentation, FreeListSpace};
pub use holes::HoleSpace;
pub use region_map::{GRAIN_WORDS, RegionMap, Traits};
pub use regions::{Region, RegionKind, RegionSpace};
