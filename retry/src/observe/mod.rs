//! Telling the outside what calls do.

#[cfg(feature = "tracing")]
pub(crate) mod log;
#[cfg(feature = "metrics-025")]
mod metrics;

use std::iter;
use std::sync::OnceLock;
use std::time::Duration;

use crate::{StopReason, Verdict};

/// Something that happened to a call. See [`Policy::observe`](crate::Policy::observe).
///
/// It holds no header, path, query string or error text, so all of it is safe to log.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub(crate) kind: EventKind,
    pub(crate) attempt: u32,
    pub(crate) destination: Option<&'a str>,
}

impl Event<'_> {
    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// The number of the call's latest attempt: 1 for the first, and 0 before it.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The `host` or `host:port`, where an HTTP adapter keeps state for each.
    pub fn destination(&self) -> Option<&str> {
        self.destination
    }
}

/// The steps of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The call began.
    Started,
    /// The gate began to hold the next attempt.
    Held,
    /// An attempt is being sent.
    AttemptStarted,
    /// An attempt returned or was cut off.
    #[non_exhaustive]
    AttemptEnded {
        /// How it was judged.
        verdict: Verdict,
        /// The HTTP status, if there was a response.
        status: Option<u16>,
    },
    /// A retry was granted, and the wait before it began.
    #[non_exhaustive]
    Waiting {
        /// The backoff, or the longer wait that the server asked for.
        wait: Duration,
    },
    /// The call ended. One that is dropped first never reports this.
    #[non_exhaustive]
    Finished {
        /// Why it failed, or `None` if it succeeded.
        stop: Option<StopReason>,
    },
}

type Observer = Box<dyn Fn(&Event<'_>) + Send + Sync>;

/// A list that only grows, so that calls read it without a lock.
#[derive(Default)]
pub(crate) struct Observers(OnceLock<Box<(Observer, Self)>>);

impl Observers {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub(crate) fn notify(&self, event: &Event<'_>) {
        for node in iter::successors(self.0.get(), |node| node.1.0.get()) {
            (node.0)(event);
        }
    }

    pub(crate) fn push(&self, observer: Observer) {
        let (mut tail, mut node) = (self, Box::new((observer, Self::default())));
        while let Err(refused) = tail.0.set(node) {
            (tail, node) = (&tail.0.wait().1, refused);
        }
    }
}
