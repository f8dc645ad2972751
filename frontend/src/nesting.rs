//! Keeps the recursion over nested types and constants off the caller's stack, which may be as
//! small as 128 KiB.

use std::panic::resume_unwind;
use std::thread;

use crate::fault::{Result, fault};

/// Real programs seldom nest deeper, and this many levels fit any stack.
const LEVELS_ON_CALLERS_STACK: u32 = 16;
/// Enough for the ceiling of the limit `nesting`, in a build without optimisation too.
const OWN_STACK_BYTES: usize = 32 << 20;

/// Runs one level of a recursion. Past the first few, it goes on in a thread of its own while the
/// caller waits.
#[inline]
pub fn descend<T: Send>(
    depth: u32,
    at: u32,
    level: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if depth == LEVELS_ON_CALLERS_STACK {
        on_own_stack(at, level)
    } else {
        level()
    }
}

#[cold]
#[inline(never)]
fn on_own_stack<T: Send>(at: u32, level: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .stack_size(OWN_STACK_BYTES)
            .spawn_scoped(scope, level);
        let thread = thread
            .map_err(|error| fault!(at, "there is no stack for nesting this deep: {error}"))?;
        thread.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
