//! What other libraries call our keys.

/// What a key asks for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// A count that includes the first attempt.
    Attempts,
    /// A count that leaves it out.
    Retries,
    /// A count that includes it in some libraries and not in others.
    AttemptsOrRetries,
    /// How much the wait grows in some libraries, and the first wait in others.
    FactorOrBase,
    /// The limit on an attempt in some libraries, and on the call in others.
    TimeoutOrDeadline,
    /// Our key of that name, which takes a number.
    Number(&'static str),
    /// Our key of that name, which takes a duration.
    Wait(&'static str),
    /// Our key of that name, which takes a duration or `none`.
    Limit(&'static str),
    /// Our key of that name, which takes a share.
    Share(&'static str),
    Jitter,
    HedgeDelay,
    /// A level of nesting around the keys.
    Section,
    /// Which failures are retried.
    Conditions,
}

impl Meaning {
    /// A key that a section must take for this meaning to apply there.
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Attempts
            | Self::Retries
            | Self::AttemptsOrRetries
            | Self::Section
            | Self::Conditions => "max_attempts",
            Self::FactorOrBase => "factor",
            Self::TimeoutOrDeadline => "attempt_timeout",
            Self::HedgeDelay => "hedge",
            Self::Jitter => "backoff",
            Self::Number(key) | Self::Wait(key) | Self::Limit(key) | Self::Share(key) => key,
        }
    }
}

/// Each meaning and its words. Ours are among them for the sake of `maxAttempts` and `base_ms`.
///
/// Case, separators, a `with_` or `retry_` in front and a unit behind are ignored in matching.
pub(super) const WORDS: &[(Meaning, &str)] = &[
    (
        Meaning::Attempts,
        "max_attempts maximum_attempts total_attempts total_max_attempts stop_after_attempt \
         max_tries num_attempts num_of_attempts",
    ),
    (
        Meaning::Retries,
        "retries max_retries maximum_retries num_retries max_num_retries number_of_retries \
         total_retries retry max_retry retry_count max_retry_count retry_limit retry_max \
         max_times backoff_limit total",
    ),
    (
        Meaning::AttemptsOrRetries,
        "attempts max_retry_attempts tries",
    ),
    (
        Meaning::Wait("base"),
        "base initial_backoff initial_interval initial_delay initial_wait initial_retry_delay \
         base_delay base_interval base_backoff backoff_base starting_delay min_backoff min_delay \
         min_interval min_retry_interval min_retry_delay min_timeout min_wait wait_min \
         wait_duration wait delay interval backoff",
    ),
    (
        Meaning::Number("factor"),
        "factor backoff_multiplier backoff_coefficient backoff_rate \
         exponential_backoff_multiplier delay_multiplier exp_base",
    ),
    (Meaning::FactorOrBase, "multiplier backoff_factor"),
    (
        Meaning::Wait("cap"),
        "cap max_backoff maximum_backoff backoff_max max_interval maximum_interval max_delay \
         max_retry_interval max_retry_delay max_timeout max_wait wait_max",
    ),
    (
        Meaning::Limit("attempt_timeout"),
        "attempt_timeout per_try_timeout try_timeout per_attempt_timeout per_attempt_recv_timeout \
         api_call_attempt_timeout operation_attempt_timeout",
    ),
    (
        Meaning::Limit("deadline"),
        "deadline max_elapsed_time max_time max_retry_time max_duration total_timeout \
         overall_timeout total_delay stop_after_delay api_call_timeout operation_timeout",
    ),
    (Meaning::TimeoutOrDeadline, "timeout request_timeout"),
    (
        Meaning::Wait("max_retry_after"),
        "max_retry_after retry_after_max",
    ),
    (
        Meaning::Jitter,
        "jitter use_jitter jitter_factor randomize randomization_factor backoff_jitter",
    ),
    (
        Meaning::Conditions,
        "retry_on retry_if retry_exceptions retryable_status_codes retriable_status_codes \
         status_codes status_forcelist allowed_methods",
    ),
    (
        Meaning::Section,
        "retry_policy retry_config retry_options retry_settings retry_strategy",
    ),
    (Meaning::HedgeDelay, "hedging_delay hedge_delay hedge_after"),
    (Meaning::Number("percent"), "budget_percent"),
    (Meaning::Number("min_concurrency"), "min_retry_concurrency"),
    (
        Meaning::Number("reserve_per_second"),
        "min_retries_per_second min_retries_per_sec min_per_sec",
    ),
    (
        Meaning::Number("max_in_flight"),
        "max_concurrent_calls max_concurrency concurrency_limit max_requests",
    ),
    (
        Meaning::Number("max_waiting"),
        "max_pending_requests queue_limit",
    ),
    (Meaning::Wait("max_wait"), "max_wait_duration"),
    (
        Meaning::Share("failure_rate"),
        "failure_rate_threshold failure_ratio error_threshold_percentage",
    ),
    (Meaning::Number("window"), "sliding_window_size"),
    (
        Meaning::Number("min_calls"),
        "minimum_number_of_calls minimum_throughput request_volume_threshold",
    ),
    (
        Meaning::Wait("open_for"),
        "wait_duration_in_open_state break_duration sleep_window reset_timeout",
    ),
    (
        Meaning::Number("trial_calls"),
        "permitted_number_of_calls_in_half_open_state",
    ),
];
