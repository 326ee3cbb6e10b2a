//! What an attempt's result means.

use std::time::Duration;

/// What an attempt's result means to a policy. A classifier returns one for each attempt.
///
/// ```
/// use std::time::Duration;
/// use stormbreak::Verdict;
///
/// let come_back_later = Verdict::throttled().retry_after(Duration::from_secs(2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Verdict {
    pub(crate) outcome: Outcome,
    pub(crate) retry_after: Option<Duration>,
    pub(crate) repeatable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Success,
    Permanent,
    Transient,
    Throttled,
    TimedOut,
    /// Refused by a shield, whose wait is advice that a call follows as far as its time allows.
    Overloaded,
}

impl Outcome {
    pub(crate) fn asks_for_less(self) -> bool {
        matches!(self, Self::Throttled | Self::Overloaded)
    }

    /// Whether the destination did its part, even if the request was at fault.
    #[inline]
    pub(crate) fn shows_health(self) -> bool {
        matches!(self, Self::Success | Self::Permanent)
    }
}

impl Verdict {
    #[inline]
    const fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            retry_after: None,
            repeatable: true,
        }
    }

    /// The attempt worked.
    #[inline]
    pub const fn success() -> Self {
        Self::new(Outcome::Success)
    }

    /// The request itself is at fault, as with a 404. It is not retried and is no sign of overload.
    #[inline]
    pub const fn permanent() -> Self {
        Self::new(Outcome::Permanent)
    }

    /// The attempt failed and another might work, as with a 503 or a reset connection.
    #[inline]
    pub const fn transient() -> Self {
        Self::new(Outcome::Transient)
    }

    /// The server asked for less load, as with a 429. It is retried and is a sign of overload.
    #[inline]
    pub const fn throttled() -> Self {
        Self::new(Outcome::Throttled)
    }

    /// No answer came in time. It is retried, and costs more in a token bucket.
    #[inline]
    pub const fn timed_out() -> Self {
        Self::new(Outcome::TimedOut)
    }

    #[cfg(feature = "unstable")]
    pub(crate) const fn overloaded(wait: Duration) -> Self {
        Self::new(Outcome::Overloaded).retry_after(wait)
    }

    /// Retries no sooner than `wait` from now. If that is past the deadline or
    /// [`max_retry_after`](crate::Settings::max_retry_after), the call stops at once.
    #[inline]
    pub const fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Forbids a retry, because the work may have been done. Budget and gate still see the failure.
    #[inline]
    pub const fn not_repeatable(mut self) -> Self {
        self.repeatable = false;
        self
    }

    /// Whether the attempt worked.
    #[inline]
    pub const fn is_success(self) -> bool {
        matches!(self.outcome, Outcome::Success)
    }

    /// Whether the attempt got no answer in time.
    #[inline]
    pub const fn is_timeout(self) -> bool {
        matches!(self.outcome, Outcome::TimedOut)
    }

    /// The kind of verdict, for logs and labels: `success`, `permanent`, `transient`, `throttled`
    /// or `timed_out`.
    pub const fn as_str(self) -> &'static str {
        match self.outcome {
            Outcome::Success => "success",
            Outcome::Permanent => "permanent",
            Outcome::Transient => "transient",
            Outcome::Throttled | Outcome::Overloaded => "throttled",
            Outcome::TimedOut => "timed_out",
        }
    }

    /// `Ok` is a success. An error is transient if `retryable` says so, and otherwise permanent.
    #[inline]
    pub(crate) fn of<T, E>(result: &Result<T, E>, retryable: impl FnOnce(&E) -> bool) -> Self {
        match result.as_ref().map_err(retryable) {
            Ok(_) => Self::success(),
            Err(true) => Self::transient(),
            Err(false) => Self::permanent(),
        }
    }
}
