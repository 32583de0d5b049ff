//! Why a study command stopped. Whatever had finished by then is on disk.

use std::path::Path;

/// A reason to stop, with a message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The study, folder or command line is wrong. Exit status 2.
    #[error("{0}")]
    Input(String),
    /// Anything else. Exit status 1.
    #[error("{0}")]
    Failed(String),
}

/// The result of a study command.
pub type Result<T> = std::result::Result<T, Error>;

/// A result whose problem the caller will place in the study file.
pub(crate) type Checked<T> = std::result::Result<T, String>;

impl Error {
    /// For a file that the user named and that cannot be read.
    pub(crate) fn reading<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    /// For a file that cannot be written.
    pub fn writing<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Failed(format!("cannot write {}: {cause}", path.display()))
    }
}

impl From<gclab_engine::ConfigError> for Error {
    fn from(error: gclab_engine::ConfigError) -> Self {
        Self::Input(error.0)
    }
}
