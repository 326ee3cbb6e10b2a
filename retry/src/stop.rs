//! Why retrying stopped.

use std::fmt;

/// Why a policy sent no more attempts for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum StopReason {
    /// The failure is one that a retry cannot cure.
    NotRetryable,
    /// A retry might cure the failure, but the request cannot safely be sent twice.
    NotRepeatable,
    /// The call made all the attempts that it may.
    AttemptsExhausted,
    /// The deadline passed, or would pass before the next attempt.
    Deadline,
    /// The budget refused a retry.
    BudgetExhausted,
    /// The server asked for a wait past the deadline or past `max_retry_after`.
    RetryAfterTooLong,
    /// The gate's waiting line was full.
    GateFull,
    /// The gate held the call until it could no longer finish in time. Or the call was made for a
    /// request whose service was too short of workers to let it wait.
    Shed,
    /// The circuit breaker was open, or had let all its trial calls through.
    CircuitOpen,
}

impl StopReason {
    /// Every reason.
    pub const ALL: &'static [Self] = &[
        Self::NotRetryable,
        Self::NotRepeatable,
        Self::AttemptsExhausted,
        Self::Deadline,
        Self::BudgetExhausted,
        Self::RetryAfterTooLong,
        Self::GateFull,
        Self::Shed,
        Self::CircuitOpen,
    ];

    /// A stable name in snake case, for logs and metric labels.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::NotRetryable => "not_retryable",
            Self::NotRepeatable => "not_repeatable",
            Self::AttemptsExhausted => "attempts_exhausted",
            Self::Deadline => "deadline",
            Self::BudgetExhausted => "budget_exhausted",
            Self::RetryAfterTooLong => "retry_after_too_long",
            Self::GateFull => "gate_full",
            Self::Shed => "shed",
            Self::CircuitOpen => "circuit_open",
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotRetryable => "the failure is not retryable",
            Self::NotRepeatable => "the request cannot safely be sent again",
            Self::AttemptsExhausted => "no attempts are left",
            Self::Deadline => "the deadline leaves no time",
            Self::BudgetExhausted => "the retry budget is exhausted",
            Self::RetryAfterTooLong => "the server asked for too long a wait",
            Self::GateFull => "the gate's waiting line is full",
            Self::Shed => "the call could not be let through in time",
            Self::CircuitOpen => "the circuit breaker is open",
        })
    }
}
