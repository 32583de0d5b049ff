//! A copy of the process that does one piece of work, sends back its result, and ends.
//!
//! Invariant: the copy has only the thread that made it, never returns into that thread's callers, and runs no
//! destructor or exit handler of the original.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Which side of a [`fork`] the caller is on.
pub(crate) enum Forked {
    Original(Awaited),
    Copy(Reply),
}

/// The original's hold on a copy. Dropping it ends the copy.
pub(crate) struct Awaited {
    process: Option<libc::pid_t>,
    pipe: PipeReader,
}

/// The copy's way back. Dropping it, as unwinding does, ends the copy.
pub(crate) struct Reply(PipeWriter);

/// # Safety
/// The copy must take no lock that another thread may hold now. The C library sees to those of its allocator.
pub(crate) unsafe fn fork() -> io::Result<Forked> {
    let (pipe, writer) = io::pipe()?;
    // SAFETY: the caller's promise.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        // It drops its reading end, so that it cannot block for ever if the original dies.
        0 => Ok(Forked::Copy(Reply(writer))),
        process => Ok(Forked::Original(Awaited { process: Some(process), pipe })),
    }
}

impl Awaited {
    /// Waits for the copy to end, and returns what it sent.
    pub fn receive(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.pipe.read_to_end(&mut bytes)?;
        let ended = self.reap().filter(|status| !status.success());
        ended.map_or(Ok(bytes), |status| Err(io::Error::other(format!("its process ended with {status}"))))
    }

    fn reap(&mut self) -> Option<ExitStatus> {
        let (process, mut status) = (self.process.take()?, 0);
        // SAFETY: the status outlives the call.
        (unsafe { libc::waitpid(process, &mut status, 0) } == process).then(|| ExitStatus::from_raw(status))
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        if let Some(process) = self.process {
            // SAFETY: the copy has not been reaped, so the id is still its own.
            unsafe { libc::kill(process, libc::SIGKILL) };
            self.reap();
        }
    }
}

impl Reply {
    pub fn send(&mut self, bytes: &[u8]) -> ! {
        exit(self.0.write_all(bytes).is_ok())
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        exit(false)
    }
}

fn exit(succeeded: bool) -> ! {
    // SAFETY: it takes any status, and runs nothing.
    unsafe { libc::_exit(i32::from(!succeeded)) }
}
