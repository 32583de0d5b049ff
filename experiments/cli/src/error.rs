//! How a command fails, and the exit status that says so.

use gclab_engine::ConfigError;
use std::io;

/// Why a command did not finish.
#[derive(Debug)]
pub enum Error {
    /// Bad usage or input.
    Input(String),
    /// The managed heap was too small.
    OutOfMemory(String),
    /// The reader of the output has seen enough, as with `| head`.
    OutputClosed,
    /// Anything else.
    Other(String),
}

impl Error {
    /// Prints the message, and returns the exit status.
    pub fn report(self) -> u8 {
        let (status, message) = match self {
            Self::Input(message) => (2, message),
            Self::OutOfMemory(message) => (3, message),
            Self::Other(message) => (1, message),
            Self::OutputClosed => return 1,
        };
        eprintln!("error: {message}");
        status
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::Input(error.0)
    }
}

impl From<gclab_study::Error> for Error {
    fn from(error: gclab_study::Error) -> Self {
        match error {
            gclab_study::Error::Input(message) => Self::Input(message),
            gclab_study::Error::Failed(message) => Self::Other(message),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::OutputClosed } else { Self::Other(error.to_string()) }
    }
}
