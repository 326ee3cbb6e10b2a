//! Thin loops that run an operation as the core tells them to.

pub(crate) mod blocking;
pub(crate) mod clock;
#[cfg(feature = "tokio")]
pub(crate) mod future;

use crate::call::Next;
use crate::verdict::Outcome;
use crate::{Error, StopReason, Verdict};

/// What a call keeps of its failed attempts.
#[derive(Debug)]
struct Failures<E> {
    last: Option<E>,
    timed_out: bool,
}

impl<E> Failures<E> {
    const NONE: Self = Self {
        last: None,
        timed_out: false,
    };

    /// The call's result if it ends here. Otherwise a value is dropped now, before the wait.
    #[inline]
    fn settle<T>(
        &mut self,
        result: Result<T, E>,
        verdict: Verdict,
        next: Next,
        attempts: u32,
    ) -> Option<Result<T, Error<E>>> {
        let stopped = match next {
            Next::Done => Some(StopReason::NotRetryable),
            Next::Stop(reason) => Some(reason),
            Next::Retry { .. } => None,
        };
        match result {
            Ok(value) if stopped.is_some() => return Some(Ok(value)),
            Ok(_) => {}
            Err(error) => self.last = Some(error),
        }
        self.timed_out = verdict.outcome == Outcome::TimedOut;
        stopped.map(|reason| Err(self.error(reason, attempts)))
    }

    fn error(&mut self, reason: StopReason, attempts: u32) -> Error<E> {
        Error {
            reason,
            attempts,
            timed_out: self.timed_out,
            last: self.last.take(),
        }
    }
}
