//! The sizes of the buffers that workers copy into (PLABs).

use crate::Average;
use gclab_engine::collector::Setup;
use gclab_engine::options::{Declaration, Flag};
use gclab_engine::sync::Mutex;

/// The size of a worker's buffer in survivor space.
pub const YOUNG_PLAB_SIZE: Flag<u64> =
    Flag::number("YoungPLABSize", 2..=1 << 20, 4096, "Words in a worker's buffer in survivor space");
/// The size of a worker's buffer in the old generation.
pub const OLD_PLAB_SIZE: Flag<u64> =
    Flag::number("OldPLABSize", 2..=1 << 20, 4096, "Words in a worker's buffer in the old generation");
const RESIZE_PLAB: Flag<bool> = Flag::switch("ResizePLAB", false, "Size those buffers by what recent pauses copied");

/// A worker's last buffer is half empty on average, so five buffers each waste a tenth of what is copied.
const REFILLS: usize = 5;
const RESIZED_WORDS: std::ops::RangeInclusive<usize> = 256..=1 << 20;
const WEIGHT: u32 = 75;

/// The buffer sizes in survivor space and in the old generation, in that order.
pub struct CopyBuffers {
    stated: [usize; 2],
    most: usize,
    workers: usize,
    /// The words that pauses copy, if the sizes follow them.
    copied: Option<Mutex<[Average; 2]>>,
}

impl CopyBuffers {
    /// The options that [`Self::new`] reads.
    pub fn options() -> [Declaration; 3] {
        [YOUNG_PLAB_SIZE.0, OLD_PLAB_SIZE.0, RESIZE_PLAB.0]
    }

    /// Buffers of at most `most` words.
    pub fn new(setup: &mut Setup, most: usize) -> Self {
        let (workers, options) = (setup.workers(), setup.options());
        let stated = [YOUNG_PLAB_SIZE, OLD_PLAB_SIZE].map(|flag| options.get(&flag) as usize);
        Self { stated, most, workers, copied: options.get(&RESIZE_PLAB).then(|| Mutex::new([Average::new(WEIGHT); 2])) }
    }

    /// The sizes for the next pause.
    pub fn words(&self) -> [usize; 2] {
        let resized = |copied: Average| {
            (copied.mean() as usize / (REFILLS * self.workers)).clamp(*RESIZED_WORDS.start(), *RESIZED_WORDS.end())
        };
        let copied = self.copied.as_ref().map(|copied| *copied.lock()).filter(|copied| copied[0].samples() > 0);
        copied.map_or(self.stated, |copied| copied.map(resized)).map(|words| words.min(self.most))
    }

    /// Notes how many words a pause copied.
    pub fn observe(&self, words: [usize; 2]) {
        if let Some(copied) = &self.copied {
            copied.lock().iter_mut().zip(words).for_each(|(average, words)| average.add(words as f64));
        }
    }
}
