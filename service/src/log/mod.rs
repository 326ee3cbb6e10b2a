//! The agents' JSON Lines log.

mod clock;
mod subscriber;
mod writer;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use stormbreak_measure::line::{self, Timestamp};
use tokio::time::Instant;
use tracing::Dispatch;

use clock::Clock;
pub use writer::LostLines;
use writer::Writer;

/// One agent's log. It has a subscriber of its own, since one process may run many agents. Clones
/// share it.
#[derive(Clone, Debug)]
pub struct Log {
    dispatch: Dispatch,
    writer: Arc<Writer>,
    clock: &'static Clock,
    warns_on_stderr: bool,
}

impl Log {
    /// A log that goes to `sink`.
    ///
    /// # Errors
    ///
    /// If its thread cannot be started.
    pub fn to(sink: impl Write + Send + 'static) -> io::Result<Self> {
        Self::new(sink, || {}, false)
    }

    /// The log of a process that stands alone. It goes to standard output, and it is also where
    /// the warnings of the libraries in use end up.
    ///
    /// # Errors
    ///
    /// If its thread cannot be started.
    pub fn stdout() -> io::Result<Self> {
        let log = Self::new(io::stdout(), || Clock::get().follow_the_wall(), true)?;
        let _ = tracing::dispatcher::set_global_default(log.dispatch.clone());
        Ok(log)
    }

    fn new(sink: impl Write + Send + 'static, tick: fn(), stderr: bool) -> io::Result<Self> {
        let writer = Writer::spawn(sink, tick)?;
        Ok(Self {
            dispatch: subscriber::dispatch(writer.clone()),
            writer,
            clock: Clock::get(),
            warns_on_stderr: stderr,
        })
    }

    /// Writes one line about the moment `at`.
    pub fn write<B: line::Body>(&self, at: Timestamp, body: &B) {
        subscriber::emit(&self.dispatch, at, body);
    }

    /// Writes a line of traffic, with its hop if there are several services.
    pub fn write_on<B: line::Body>(&self, at: Timestamp, hop: Option<line::Ends<'_>>, body: B) {
        match hop {
            None => self.write(at, &body),
            hop => self.write(at, &line::OnHop { hop, body }),
        }
    }

    /// Writes a note, and in a process that stands alone tells its user too.
    pub fn warn(&self, message: String) {
        if self.warns_on_stderr {
            crate::stderr::tell(&format!("warning: {message}"));
        }
        self.write(self.now(), &line::Note::new(message));
    }

    /// The present moment.
    pub fn now(&self) -> Timestamp {
        self.timestamp(Instant::now())
    }

    /// The wall-clock time of an instant.
    pub fn timestamp(&self, instant: Instant) -> Timestamp {
        self.clock.timestamp(instant.into_std())
    }

    /// Publishes how many lines have been lost, as the counter `name`.
    pub fn report_losses(&self, metrics: &crate::Metrics, name: &'static str) {
        let help = "Log lines that could not be written.";
        metrics
            .counter(name, help, &[])
            .absolute(self.writer.lost());
    }

    /// Writes out what is waiting, blocking for at most `limit`. Later lines are lost.
    ///
    /// # Errors
    ///
    /// If any line, at any time, did not reach the sink.
    pub fn close(&self, limit: Duration) -> Result<(), LostLines> {
        self.writer.close(limit)
    }
}
