//! The order-sensitive fold behind every checksum.

/// A running hash. Narrow values are sign-extended, as in Java.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hash(pub u64);

impl Default for Hash {
    #[inline(always)]
    fn default() -> Self {
        Self(0xCBF2_9CE4_8422_2325)
    }
}

impl Hash {
    /// Folds in one value.
    #[inline(always)]
    pub fn mix(&mut self, value: impl Into<i64>) {
        self.0 = (self.0.rotate_left(23) ^ value.into() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).wrapping_add(1);
    }

    /// Folds in the length, then every element.
    #[inline(always)]
    pub fn mix_all(&mut self, values: impl ExactSizeIterator<Item: Into<i64>>) {
        let mut hash = *self;
        hash.mix(values.len() as i64);
        values.for_each(|value| hash.mix(value));
        *self = hash;
    }
}
