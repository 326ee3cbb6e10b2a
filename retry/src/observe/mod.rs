//! Telling the outside what calls do.

#[cfg(feature = "metrics-025")]
mod gauges;
#[cfg(feature = "tracing")]
pub(crate) mod log;
#[cfg(feature = "metrics-025")]
mod metrics;

use std::iter;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::time::Time;
use crate::{StopReason, Verdict};

/// Something that happened to a call. See [`Policy::observe`](crate::Policy::observe).
///
/// It holds no header, path, query string or error text, so all of it is safe to log.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    pub(crate) kind: EventKind,
    pub(crate) attempt: u32,
    pub(crate) policy: Option<&'a str>,
    pub(crate) destination: Option<&'a str>,
    /// When the attempt or call that it ends began and ended, if an observer wants latencies.
    #[cfg_attr(not(feature = "metrics-025"), allow(dead_code))]
    pub(crate) period: Option<(Time, Time)>,
}

impl Event<'_> {
    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }

    /// The number of the attempt that has ended or was cancelled, and otherwise of the call's
    /// latest: 1 for the first, and 0 before it.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The policy's [name](crate::Policy::named), if it has one.
    pub fn policy(&self) -> Option<&str> {
        self.policy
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
        /// The `grpc-status`, if the response had one.
        grpc_status: Option<u8>,
    },
    /// The wait before a retry began, or one for the budget or the gate's reserve.
    #[non_exhaustive]
    Waiting {
        /// The backoff, or the longer wait that the server asked for.
        wait: Duration,
    },
    /// The call ended. One that is dropped first reports [`Dropped`](Self::Dropped) instead.
    #[non_exhaustive]
    Finished {
        /// Why it failed, or `None` if it succeeded.
        stop: Option<StopReason>,
    },
    /// The attempt that has just started is a hedge.
    Hedged,
    /// An attempt was dropped, because another of its call gave the answer.
    AttemptCancelled,
    /// The caller dropped the call before it ended, and any attempts in flight with it.
    Dropped,
}

/// What a response said of itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Status {
    pub(crate) http: Option<u16>,
    pub(crate) grpc: Option<u8>,
}

type Observer = Box<dyn Fn(&Event<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers {
    list: List,
    /// Reading the clock costs more than the rest of a call, so it is left out until then.
    want_latencies: AtomicBool,
}

/// It only grows, so that calls read it without a lock.
#[derive(Default)]
struct List(OnceLock<Box<(Observer, Self)>>);

impl Observers {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.list.0.get().is_none()
    }

    pub(crate) fn want_latencies(&self) -> bool {
        self.want_latencies.load(Relaxed)
    }

    pub(crate) fn notify(&self, event: &Event<'_>) {
        for node in iter::successors(self.list.0.get(), |node| node.1.0.get()) {
            (node.0)(event);
        }
    }

    pub(crate) fn push(&self, observer: Observer) {
        let (mut tail, mut node) = (&self.list, Box::new((observer, List::default())));
        while let Err(refused) = tail.0.set(node) {
            (tail, node) = (&tail.0.wait().1, refused);
        }
    }
}
