//! A progress bar, shown on a terminal once a run has gone on for a while.

use crate::files;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const WIDTH: usize = 40;
const INTERVAL: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    total: usize,
    state: Option<Mutex<State>>,
}

struct State {
    done: usize,
    last_change: Instant,
    is_drawn: bool,
}

impl Progress {
    pub fn new(total: usize) -> Progress {
        let is_shown = total > 1 && std::io::stderr().is_terminal();
        let state = || {
            Mutex::new(State {
                done: 0,
                last_change: Instant::now(),
                is_drawn: false,
            })
        };
        Progress {
            total,
            state: is_shown.then(state),
        }
    }

    pub fn advance(&self) {
        let Some(Ok(mut state)) = self.state.as_ref().map(Mutex::lock) else {
            return;
        };
        state.done += 1;
        if state.last_change.elapsed() >= INTERVAL {
            let bar = "=".repeat(WIDTH * state.done / self.total);
            files::note(&format!(
                "{ERASE_LINE}[{bar:<WIDTH$}] {}/{}",
                state.done, self.total
            ));
            (state.last_change, state.is_drawn) = (Instant::now(), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self
            .state
            .take()
            .and_then(|state| state.into_inner().ok())
            .is_some_and(|state| state.is_drawn)
        {
            files::note(ERASE_LINE);
        }
    }
}
