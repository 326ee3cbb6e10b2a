//! What the async retry loop needs of a protocol.

use std::borrow::Borrow;
use std::task::{Context, Poll};

#[cfg(feature = "tonic-014")]
use super::late::LateVerdict;
use super::observed::Running;
use super::progress::Failure;
use crate::call::Call;
use crate::observe::Status;
use crate::time::Time;
use crate::{Policy, Verdict};

/// What an adapter is told of the attempt that it is to send.
#[derive(Clone, Copy)]
#[cfg_attr(
    not(all(feature = "tower-05", feature = "reqwest-middleware-05")),
    allow(dead_code)
)]
pub(crate) struct Sending {
    pub(crate) number: u32,
    pub(crate) cutoff: Option<Time>,
    pub(crate) is_hedge: bool,
    /// Whether it follows another attempt, or is made for a request that does.
    pub(crate) is_retry: bool,
}

impl Sending {
    #[inline]
    pub(super) fn of<P: Borrow<Policy> + Clone>(
        call: &Call<P>,
        running: &Running<P>,
        is_hedge: bool,
    ) -> Self {
        Self {
            number: running.attempt.number(),
            cutoff: running.attempt.cutoff(),
            is_hedge,
            is_retry: call.is_retry(),
        }
    }
}

/// What a protocol knows and the loop does not, for attempts that give `Result<T, E>`.
pub(crate) trait Adapter<P, T, E> {
    /// What the call keeps of an `E`.
    type Error;

    /// Ready once an attempt can be sent. The wait is part of the attempt, and an error ends it.
    #[inline]
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), E>> {
        Poll::Ready(Ok(()))
    }

    /// Gives back whatever was reserved for an attempt, since the call is going to wait.
    fn release(&mut self) {}

    /// Whether to send the same attempt again at once, since its request never left the client.
    /// The adapter bounds how often.
    #[inline]
    fn resend(&mut self, _: &E) -> bool {
        false
    }

    /// Whether every `Ok` is a success with no status, which spares a healthy call its judging.
    #[inline]
    fn takes_any_value(&self, _: &P) -> bool {
        false
    }

    /// Gives the verdict and the status, if any. An attempt that was cut off has no `result`,
    /// unless this puts an error in its place. `handle` is what the call was made with.
    fn judge(&mut self, handle: &P, result: &mut Option<Result<T, E>>) -> (Verdict, Status);

    /// Converts an error that has been judged, and has the last word on repeating its attempt.
    fn keep(&self, error: E, verdict: &mut Verdict) -> Self::Error;

    /// Prepares for a retry that was granted, and says whether it can be sent after all.
    fn rewind(&mut self, _: &mut Failure<T, Self::Error>) -> bool {
        true
    }

    /// Whether the request can be sent again while an attempt is in flight.
    fn can_hedge(&mut self) -> bool {
        false
    }

    /// Whether a permanent failure with this status may be the doing of another attempt.
    fn may_be_echo(&mut self, _: Status) -> bool {
        false
    }

    /// Where to leave the call, if only the rest of this successful value can confirm it.
    #[cfg(feature = "tonic-014")]
    #[inline]
    fn late_verdict(&mut self, _: &T) -> Option<&mut Option<Box<LateVerdict>>> {
        None
    }

    /// Takes the value of a deferred call, if it has room for one.
    fn shelve(&mut self, _: &mut Failure<T, Self::Error>) {}

    /// Gives back what [`shelve`](Self::shelve) took.
    #[inline]
    fn unshelve(&mut self) -> Option<T> {
        None
    }
}
