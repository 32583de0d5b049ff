//! Big-endian values from a reader, through one buffer of fixed size.
//!
//! Invariant: nothing is read past the end of the current record, and no length in the file sizes an allocation.

use crate::DumpError;
use std::io::{ErrorKind, Read};

/// The most that one [`Stream::take`] returns.
pub const BUFFER_BYTES: usize = 1 << 20;

pub struct Stream<'r> {
    source: &'r mut dyn Read,
    buffer: Box<[u8]>,
    /// The unread part of the buffer is `at..filled`.
    at: usize,
    filled: usize,
    /// Where in the file the buffer starts.
    base: u64,
    /// Where in the file the current record ends.
    pub record_end: u64,
    pub id_bytes: usize,
}

/// The identifier that `bytes` start with.
#[inline]
pub fn id_in(bytes: &[u8], id_bytes: usize) -> u64 {
    match bytes.first_chunk() {
        Some(wide) if id_bytes == 8 => u64::from_be_bytes(*wide),
        _ => bytes.first_chunk().map_or(0, |narrow| u32::from_be_bytes(*narrow).into()),
    }
}

impl<'r> Stream<'r> {
    pub fn new(source: &'r mut dyn Read) -> Self {
        let buffer = vec![0; BUFFER_BYTES].into();
        Self { source, buffer, at: 0, filled: 0, base: 0, record_end: u64::MAX, id_bytes: 8 }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.base + self.at as u64
    }

    #[cold]
    pub fn corrupt(&self, problem: &'static str) -> DumpError {
        DumpError::Corrupt(self.position(), problem)
    }

    /// Whether the file has `count` more bytes, which are then in the buffer.
    #[inline]
    pub fn has(&mut self, count: usize) -> Result<bool, DumpError> {
        if self.filled - self.at >= count { Ok(true) } else { self.refill(count) }
    }

    #[cold]
    fn refill(&mut self, count: usize) -> Result<bool, DumpError> {
        self.buffer.copy_within(self.at..self.filled, 0);
        (self.base, self.filled, self.at) = (self.position(), self.filled - self.at, 0);
        while self.filled < count {
            let end = self.base + self.filled as u64;
            match self.source.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Ok(false),
                Ok(read) => self.filled += read,
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted => {}
                    ErrorKind::UnexpectedEof => return Err(DumpError::Truncated(end)),
                    ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                        return Err(DumpError::Corrupt(end, "its gzip data is damaged"));
                    }
                    _ => return Err(error.into()),
                },
            }
        }
        Ok(true)
    }

    #[inline]
    fn require(&self, count: u64) -> Result<(), DumpError> {
        if count <= self.record_end - self.position() { Ok(()) } else { Err(self.corrupt("a record is overrun")) }
    }

    /// The next `count` bytes, for a count up to [`BUFFER_BYTES`].
    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&[u8], DumpError> {
        self.require(count as u64)?;
        if !self.has(count)? {
            return Err(DumpError::Truncated(self.base + self.filled as u64));
        }
        self.at += count;
        Ok(&self.buffer[self.at - count..self.at])
    }

    /// Shows the next `count` bytes to `visit`, in pieces that split no identifier.
    #[inline]
    pub fn pieces(&mut self, mut count: u64, mut visit: impl FnMut(&[u8])) -> Result<(), DumpError> {
        const PIECE_BYTES: u64 = 1 << 14;
        self.require(count)?;
        while count > 0 {
            let piece = count.min(PIECE_BYTES);
            visit(self.take(piece as usize)?);
            count -= piece;
        }
        Ok(())
    }

    #[inline]
    pub fn skip(&mut self, count: u64) -> Result<(), DumpError> {
        self.pieces(count, |_| ())
    }

    /// An unsigned number of `N` bytes.
    #[inline]
    pub fn number<const N: usize>(&mut self) -> Result<u64, DumpError> {
        let mut wide = [0; 8];
        wide[8 - N..].copy_from_slice(self.take(N)?);
        Ok(u64::from_be_bytes(wide))
    }

    #[inline]
    pub fn id(&mut self) -> Result<u64, DumpError> {
        if self.id_bytes == 8 { self.number::<8>() } else { self.number::<4>() }
    }
}
