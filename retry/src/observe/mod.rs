//! Telling the outside what calls do.

#[cfg(feature = "tracing")]
pub(crate) mod log;
#[cfg(feature = "metrics-025")]
mod metrics;

use std::iter;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::{Policy, StopReason, Verdict};

/// Something that happened to a call. See [`Policy::observe`].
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

impl Policy {
    /// Calls `observer` with each step of every call through this policy and its clones, from now
    /// on. Observers add up and cannot be removed, so do this once, at start-up.
    ///
    /// It runs on the calling task with no lock held, and should be quick.
    ///
    /// ```
    /// use stormbreak::{EventKind, Policy};
    ///
    /// let policy = Policy::default();
    /// policy.observe(|event| {
    ///     if let EventKind::Waiting { wait, .. } = event.kind() {
    ///         eprintln!("attempt {} failed; the next is in {wait:?}", event.attempt());
    ///     }
    /// });
    /// ```
    pub fn observe(&self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) {
        self.add_observer(Observer::new(observer));
    }
}

#[derive(Clone)]
pub(crate) struct Observer(Arc<dyn Fn(&Event<'_>) + Send + Sync>);

impl Observer {
    pub(crate) fn new(observer: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(observer))
    }

    pub(crate) fn notify(&self, event: &Event<'_>) {
        (self.0)(event);
    }
}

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
            node.0.notify(event);
        }
    }

    pub(crate) fn push(&self, observer: Observer) {
        let mut pending = Some(observer);
        let mut tail = self;
        while let Some(observer) = pending.clone() {
            let node = tail.0.get_or_init(|| {
                pending = None;
                Box::new((observer, Self::default()))
            });
            tail = &node.1;
        }
    }
}
