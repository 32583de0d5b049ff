//! Reads on a second thread, so that hashing and unpacking overlap with parsing.
//!
//! Invariant: the parser sees the source's bytes and then its error, in order. The thread ends with the parser.

use std::io::{self, Cursor, Read};
use std::sync::mpsc::{Receiver, sync_channel};

const BLOCK_BYTES: usize = 256 << 10;
const BLOCKS_AHEAD: usize = 8;

struct Blocks {
    current: Cursor<Vec<u8>>,
    rest: Receiver<io::Result<Vec<u8>>>,
}

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64
            && let Ok(block) = self.rest.recv()
        {
            self.current = Cursor::new(block?);
        }
        self.current.read(buffer)
    }
}

/// Gives `parse` the bytes of `source`.
pub(crate) fn read_ahead<R>(mut source: impl Read + Send, parse: impl FnOnce(&mut dyn Read) -> R) -> io::Result<R> {
    let (sender, rest) = sync_channel(BLOCKS_AHEAD);
    let feed = move || {
        loop {
            let mut block = Vec::with_capacity(BLOCK_BYTES);
            let outcome = source.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block);
            let is_wanted = block.is_empty() || sender.send(Ok(block)).is_ok();
            match outcome {
                Ok(BLOCK_BYTES) if is_wanted => {}
                Ok(_) => return,
                Err(error) => return drop(sender.send(Err(error))),
            }
        }
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("dump reader".into()).spawn_scoped(scope, feed)?;
        Ok(parse(&mut Blocks { current: Cursor::default(), rest }))
    })
}
