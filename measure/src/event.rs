//! What happens in a run. The simulator and the log parser both speak in these events, so each
//! measure and each plot is written once.

use stormbreak::StopReason;
use stormbreak_scenario::CallKey;

use crate::Knobs;

/// The attempt number of a request whose sender gave none.
pub const UNNUMBERED: u32 = 0;

/// One thing that happened in a lane. Times are nanoseconds since the load started, lengths are
/// nanoseconds, attempts count from 1, and `hop` is a place in the topology's hops, where the
/// clients' own come first. An event read from a line that does not name its client has hop 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An attempt reached its service, which may yet turn it away.
    Arrived {
        /// When it arrived.
        at: u64,
        /// The hop that it was sent on.
        hop: u32,
        /// Which attempt of its call it is, or [`UNNUMBERED`].
        attempt: u32,
        /// Requests that it found waiting, those in service not counted.
        queue_depth: u32,
    },
    /// A service saw a request through to its answer, or still meant to when the run ended.
    Served {
        /// The hop that it was sent on.
        hop: u32,
        /// Whether its caller had stopped waiting by then.
        abandoned: bool,
    },
    /// A client's call drew the hops that it needs. Only told where some hop has a share.
    Drew {
        /// The client's hop.
        hop: u32,
        /// What it drew.
        key: CallKey,
    },
    /// An attempt ended, as its caller saw it.
    AttemptEnded {
        /// When it ended.
        at: u64,
        /// The hop that it was sent on.
        hop: u32,
        /// Which attempt of its call it is.
        attempt: u32,
        /// How long it took.
        latency: u64,
        /// How it ended.
        outcome: Outcome,
    },
    /// A call waited before trying again.
    Waited {
        /// The hop of its call.
        hop: u32,
        /// How long.
        duration: u64,
        /// The attempts made so far: 1 for the wait before the first retry.
        attempt: u32,
    },
    /// A call ended. A summary's counts of calls and their latencies come from this event alone.
    CallEnded {
        /// When it was scheduled to start.
        start: u64,
        /// When it ended.
        end: u64,
        /// The hop that it was made on.
        hop: u32,
        /// Attempts sent, which is 0 if a gate never let the first one go.
        attempts: u32,
        /// Whether an attempt succeeded.
        succeeded: bool,
        /// Why a failed call stopped, unless it was cancelled with the request that made it.
        stop: Option<StopReason>,
    },
    /// A service's call was dropped, since the request that made it had lost to another attempt.
    /// It has neither succeeded nor failed, and has no [`CallEnded`](Self::CallEnded).
    CallCancelled {
        /// When it started.
        start: u64,
        /// When it was dropped.
        end: u64,
        /// The hop that it was made on.
        hop: u32,
        /// Attempts sent.
        attempts: u32,
    },
}

impl Event {
    /// The hop that it happened on.
    #[inline]
    pub fn hop(&self) -> u32 {
        let (Self::Arrived { hop, .. }
        | Self::Served { hop, .. }
        | Self::Drew { hop, .. }
        | Self::AttemptEnded { hop, .. }
        | Self::Waited { hop, .. }
        | Self::CallEnded { hop, .. }
        | Self::CallCancelled { hop, .. }) = *self;
        hop
    }
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A good answer came in time.
    Success,
    /// The service failed it or turned it away, or the connection broke.
    Failure,
    /// The caller stopped waiting.
    Timeout,
    /// The caller could not send it, for want of a file descriptor, say.
    Unsent,
    /// Another attempt succeeded first, of its own call or of one above. It was load, but is no
    /// failure.
    Cancelled,
}

/// Takes a lane's events.
pub trait Sink {
    /// Takes one event.
    fn record(&mut self, event: Event);

    /// Takes the budget that holds from `at`, in a lane that a controller steers. These come in
    /// order of time.
    fn budget_set(&mut self, _at: u64, _budget: Knobs) {}
}

/// Discards events.
impl Sink for () {
    #[inline]
    fn record(&mut self, _: Event) {}
}

/// Keeps every event, so only for short runs.
impl Sink for Vec<Event> {
    fn record(&mut self, event: Event) {
        self.push(event);
    }
}

/// Gives each event to both.
impl<A: Sink, B: Sink> Sink for (A, B) {
    #[inline]
    fn record(&mut self, event: Event) {
        self.0.record(event);
        self.1.record(event);
    }

    fn budget_set(&mut self, at: u64, budget: Knobs) {
        self.0.budget_set(at, budget);
        self.1.budget_set(at, budget);
    }
}
