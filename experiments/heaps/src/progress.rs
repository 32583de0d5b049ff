//! Progress on standard error: a bar on a terminal, and otherwise a line as each long step begins.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A step over fewer bytes is done before anyone wonders.
const LONG_BYTES: u64 = 32 << 20;

/// The bar of a step that covers `bytes`. It disappears when dropped.
pub(crate) fn step(what: &'static str, bytes: u64) -> ProgressBar {
    if bytes < LONG_BYTES {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {msg}").expect("it is valid");
    let bar = ProgressBar::new(bytes).with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        eprintln!("{what} ({} MiB)", bytes >> 20);
    }
    bar
}
