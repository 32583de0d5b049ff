//! The two ways in which a request to the engine can be refused. Neither leaves a heap damaged.

/// A setting that cannot be honoured. The message names it and says what would be valid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// An allocation did not fit even after the policy's last resort. The heap still works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the managed heap is out of memory")]
pub struct OutOfMemory;

/// The choice that `typed` most resembles, for "did you mean" messages.
pub fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |choice: &str| strsim::normalized_damerau_levenshtein(&typed, &choice.to_lowercase());
    choices.into_iter().min_by(|a, b| likeness(b).total_cmp(&likeness(a)))
}

/// The message of a caught panic.
pub fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("a panic without a message")
}
