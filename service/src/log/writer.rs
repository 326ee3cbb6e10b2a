//! Carries lines to a sink in batches, on a thread of its own.
//!
//! A slow sink slows the agent, and loses nothing. Only a sink that fails, or takes nothing for
//! seconds on end, loses lines, and then they are counted and told.

use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

const FLUSH_EVERY: Duration = Duration::from_millis(20);
const BATCH_BYTES: usize = 256 * 1024;
const BACKLOG_BYTES: usize = 8 * 1024 * 1024;
const STALL_LIMIT: Duration = Duration::from_secs(5);
const STALLED: &str = "nothing is reading the log";

/// Some lines never reached the log.
#[derive(Debug, thiserror::Error)]
#[error("{count} log lines were lost: {cause}")]
pub struct LostLines {
    count: u64,
    cause: String,
}

#[derive(Debug, Default)]
pub(super) struct Writer {
    state: Mutex<State>,
    work: Condvar,
    progress: Condvar,
}

#[derive(Debug, Default)]
struct State {
    waiting: Vec<u8>,
    waiting_lines: u64,
    lines_being_written: u64,
    lost: u64,
    first_cause: Option<String>,
    stalled: bool,
    closed: bool,
}

impl State {
    fn lose(&mut self, lines: u64, cause: &str) {
        self.lost += lines;
        if self.first_cause.is_none() {
            self.first_cause = Some(cause.to_owned());
            // On a thread of its own, since standard error may be the same blocked pipe.
            let warning = format!("warning: log lines are being lost: {cause}");
            let _ = std::thread::Builder::new().spawn(move || crate::stderr::tell(&warning));
        }
    }

    fn unwritten(&self) -> u64 {
        self.waiting_lines + self.lines_being_written
    }
}

impl Writer {
    /// Starts the thread, which calls `tick` before each batch and ends with the writer.
    pub(super) fn spawn(sink: impl Write + Send + 'static, tick: fn()) -> io::Result<Arc<Self>> {
        let writer = Arc::new(Self::default());
        let weak = Arc::downgrade(&writer);
        std::thread::Builder::new()
            .name("log".to_owned())
            .spawn(move || Self::drain(&weak, sink, tick))?;
        Ok(writer)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn push(&self, line: &[u8]) {
        let full = |state: &mut State| state.waiting.len() >= BACKLOG_BYTES;
        let mut state = self.lock();
        if full(&mut state) && !state.stalled {
            state = wait_while(&self.progress, state, STALL_LIMIT, full);
            state.stalled = full(&mut state);
        }
        if state.stalled || state.closed {
            state.lose(1, STALLED);
            return;
        }
        let before = state.waiting.len();
        state.waiting.extend_from_slice(line);
        state.waiting.push(b'\n');
        state.waiting_lines += 1;
        if before < BATCH_BYTES && state.waiting.len() >= BATCH_BYTES {
            self.work.notify_one();
        }
    }

    fn drain(writer: &Weak<Self>, mut sink: impl Write, tick: fn()) {
        let mut batch = Vec::new();
        while let Some(writer) = writer.upgrade() {
            let mut state = wait_while(&writer.work, writer.lock(), FLUSH_EVERY, |state| {
                state.waiting.len() < BATCH_BYTES && !state.closed
            });
            batch.clear();
            std::mem::swap(&mut batch, &mut state.waiting);
            state.lines_being_written = std::mem::take(&mut state.waiting_lines);
            state.stalled = false;
            let last = state.closed;
            drop(state);
            writer.progress.notify_all();

            tick();
            let written = sink.write_all(&batch).and_then(|()| sink.flush());

            let mut state = writer.lock();
            let lines = std::mem::take(&mut state.lines_being_written);
            if let (Err(error), 1..) = (written, lines) {
                state.lose(lines, &error.to_string());
            }
            writer.progress.notify_all();
            if last {
                return;
            }
        }
    }

    pub(super) fn lost(&self) -> u64 {
        self.lock().lost
    }

    pub(super) fn close(&self, limit: Duration) -> Result<(), LostLines> {
        let mut state = self.lock();
        state.closed = true;
        self.work.notify_one();
        let state = wait_while(&self.progress, state, limit, |state| state.unwritten() > 0);
        match state.lost + state.unwritten() {
            0 => Ok(()),
            count => Err(LostLines {
                count,
                cause: state.first_cause.as_deref().unwrap_or(STALLED).to_owned(),
            }),
        }
    }
}

fn wait_while<'a>(
    signal: &Condvar,
    state: MutexGuard<'a, State>,
    limit: Duration,
    condition: impl FnMut(&mut State) -> bool,
) -> MutexGuard<'a, State> {
    let waited = signal.wait_timeout_while(state, limit, condition);
    waited.unwrap_or_else(PoisonError::into_inner).0
}
