//! Numbers objects in address order. HotSpot's identifiers are addresses.
//!
//! Invariant: memory is linear in the objects and a look-up at worst logarithmic, however the addresses lie.

/// Objects per entry of the directory, if they lie evenly.
const OBJECTS_PER_BUCKET: usize = 8;

pub struct Addresses {
    sorted: Vec<u64>,
    lowest: u64,
    /// An address's bucket is its distance from the lowest, shifted by this.
    shift: u32,
    /// Where each bucket starts in `sorted`, and where the last ends.
    directory: Vec<u32>,
}

impl Addresses {
    /// `None` if an address occurs twice.
    pub fn new(mut sorted: Vec<u64>) -> Option<Self> {
        // A dump is a few ascending runs, which the stable sort merges.
        sorted.sort();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return None;
        }
        let (lowest, highest) = (*sorted.first().unwrap_or(&0), *sorted.last().unwrap_or(&0));
        let width = (highest - lowest) / (sorted.len() / OBJECTS_PER_BUCKET + 2) as u64;
        let shift = width.checked_ilog2().map_or(0, |bits| bits + 1);
        let mut directory = Vec::new();
        for (index, address) in sorted.iter().enumerate() {
            directory.resize(((address - lowest) >> shift) as usize + 1, index as u32);
        }
        directory.push(sorted.len() as u32);
        Some(Self { sorted, lowest, shift, directory })
    }

    pub fn len(&self) -> usize {
        self.sorted.len()
    }

    /// The number of the object at `address`, which is probably `guess`.
    #[inline]
    pub fn find_near(&self, address: u64, guess: usize) -> Option<usize> {
        if self.sorted.get(guess) == Some(&address) { Some(guess) } else { self.find(address) }
    }

    /// The number of the object at `address`.
    #[inline]
    pub fn find(&self, address: u64) -> Option<usize> {
        let bucket = (address.checked_sub(self.lowest)? >> self.shift) as usize;
        let [start, end] = self.directory.get(bucket..)?.first_chunk()?.map(|index| index as usize);
        Some(start + self.sorted[start..end].binary_search(&address).ok()?)
    }
}

#[test]
fn finds_exactly_the_addresses_given_however_they_lie() {
    let clusters = (0..300).map(|index| 8 * index + (index % 3) * (1 << 40));
    for given in [vec![], vec![7], vec![u64::MAX, 0], vec![5, 6, 4], clusters.collect()] {
        let (addresses, mut sorted) = (Addresses::new(given.clone()).unwrap(), given.clone());
        sorted.sort();
        for probe in given.iter().flat_map(|at| [at.wrapping_sub(1), *at, at.wrapping_add(1)]).chain([0, u64::MAX]) {
            assert_eq!(addresses.find(probe), sorted.binary_search(&probe).ok());
        }
    }
    assert!(Addresses::new(vec![8, 16, 8]).is_none());
}
