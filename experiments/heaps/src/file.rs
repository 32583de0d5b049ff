//! Reads a dump, plain or gzipped.
//!
//! Invariant: the file is streamed. It is never held in memory, and no unpacked copy of it is written anywhere.

use crate::graph::ObjectSet;
use crate::hprof::Inventory;
use crate::read_ahead::read_ahead;
use crate::{DumpError, Graph, Shape, progress};
use flate2::bufread::MultiGzDecoder;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];

/// All that is kept of a dump.
#[derive(Debug)]
pub struct HeapDump {
    /// Its objects.
    pub graph: Graph,
    /// The figures of that graph.
    pub shape: Shape,
    /// The SHA-256 of the file as it is stored, in hexadecimal.
    pub sha256: String,
    /// The size of the file, unpacked.
    pub file_bytes: u64,
    /// How long it took to read.
    pub read_time: Duration,
    pub(crate) reachable: ObjectSet,
}

impl HeapDump {
    /// Reads the file at `path`, showing progress on standard error if it is large.
    pub fn read(path: &Path) -> Result<Self, DumpError> {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(DumpError::Foreign("it is not a regular file"));
        }
        let file = File::open(path)?;
        let stamp = || file.metadata().map(|about| (about.len(), about.modified().ok()));
        let (before, dump) = (stamp()?, Self::parse(&file));
        if stamp()? == before { dump } else { Err(DumpError::Changed) }
    }

    /// Reads the whole of `source`, twice.
    pub fn parse(mut source: impl Read + Seek + Send) -> Result<Self, DumpError> {
        let (start, stored_bytes, mut digest) = (Instant::now(), source.seek(SeekFrom::End(0))?, Sha256::new());

        source.rewind()?;
        let hashing = Hashing(progress::step("Finding objects", stored_bytes).wrap_read(&mut source), &mut digest);
        let inventory = read_ahead(unpacked(hashing)?, Inventory::take)??;
        let file_bytes = inventory.file_bytes;

        source.rewind()?;
        let bar = progress::step("Reading references", stored_bytes);
        let graph = read_ahead(unpacked(bar.wrap_read(source))?, |source| inventory.link(source))??;
        let ((shape, reachable), sha256) = (Shape::of(&graph), format!("{:x}", digest.finalize()));
        Ok(Self { graph, shape, sha256, file_bytes, read_time: start.elapsed(), reachable })
    }
}

/// HotSpot packs each block of a dump as a gzip member of its own.
fn unpacked<'r>(source: impl Read + Send + 'r) -> io::Result<Box<dyn Read + Send + 'r>> {
    let mut source = BufReader::with_capacity(1 << 16, source);
    Ok(if source.fill_buf()?.starts_with(&GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(source))
    } else {
        Box::new(source)
    })
}

struct Hashing<'d, R>(R, &'d mut Sha256);

impl<R: Read> Read for Hashing<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}
