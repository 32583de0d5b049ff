//! Why a file is not a usable dump. No message quotes the file's contents.

use std::io;

/// Why a dump was refused. Offsets count bytes after any unpacking.
#[derive(Debug, thiserror::Error)]
pub enum DumpError {
    /// It is some other kind of file.
    #[error("not a Java heap dump: {0}")]
    Foreign(&'static str),
    /// It ends too soon.
    #[error("the dump is truncated: it ends after {0} bytes")]
    Truncated(u64),
    /// It contradicts the format or itself.
    #[error("the dump is corrupt near byte {0}: {1}")]
    Corrupt(u64, &'static str),
    /// It exceeds a limit of gclab's.
    #[error("the dump is too large: {0}")]
    TooLarge(&'static str),
    /// It was written to meanwhile.
    #[error("the file changed while it was being read")]
    Changed,
    /// It could not be read or unpacked.
    #[error(transparent)]
    Io(#[from] io::Error),
}
