//! Why a simulation could not run, or could not go on.

use stormbreak_scenario::{InputError, bounds};

/// Why a simulation could not run, or could not go on. Each is the input's fault.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SimError {
    /// A candidate of a search cannot be written for the system that it is for.
    #[error("{0}")]
    Inexpressible(String),
    /// The scenario or a mode cannot be used.
    #[error(transparent)]
    Input(#[from] InputError),
    /// Policy settings were refused.
    #[error(transparent)]
    Settings(#[from] stormbreak::SettingsError),
    /// A limit of a search names something that a summary does not have.
    #[error(transparent)]
    Limit(#[from] stormbreak_measure::require::RequirementError),
    /// A search was given no scenario or no mode.
    #[error("a search needs at least one scenario and one mode")]
    NothingToTune,
    /// A search has no hop whose settings it may choose.
    #[error("every hop is pinned to a `mode`, so there is nothing to tune; unpin one")]
    EveryHopPinned,
    /// A search gave up on a run whose requests were this many times those that its calls need.
    #[error(
        "retries multiplied past {0} times the requests that the calls need; lower `max_attempts` \
         on the pinned hops, or unpin them"
    )]
    Storm(f64),
    /// The mode is another crate's code, which needs real HTTP and real time.
    #[error("`{0}` is another crate, so only `stormbreak compare` can run it")]
    LiveOnly(String),
    /// Calls pile up without end.
    #[error(
        "past the limit of {} calls in flight; lower the rate, or set a shorter `deadline`",
        bounds::IN_FLIGHT
    )]
    TooManyCalls,
    /// Requests pile up in a service without end.
    #[error(
        "past the limit of {most} requests held by `{0}`; lower the rate, or set its `queue`",
        most = bounds::IN_FLIGHT
    )]
    TooManyRequests(String),
    /// Retries at each layer multiply past what can be simulated.
    #[error(
        "retries multiplied past the limit of {} requests for each client call; lower \
         `max_attempts`, retry at fewer layers, or set `abandoned: drop`",
        bounds::RETRIED_REQUESTS_PER_CALL
    )]
    RetriesMultiply,
    /// Looping workers turn far faster than was expected of them.
    #[error(
        "far past the limit of {} calls in one run; lower `duration`, or give the loop a `pause`",
        bounds::CALLS
    )]
    EndlessLoop,
    /// A call retries without end.
    #[error(
        "past the limit of {} attempts for one call; lower `max_attempts`, or add a backoff",
        bounds::ATTEMPTS
    )]
    TooManyAttempts,
    /// A call waits without end.
    #[error(
        "past the limit of {} simulated days with calls still in flight; set a `deadline`",
        bounds::RUN.as_secs() / (24 * 3600)
    )]
    TooLong,
}
