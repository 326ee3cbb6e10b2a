//! What a gate shows of itself.

/// What a gate does with the calls that reach it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum GateState {
    /// Every call goes through. A circuit breaker calls this closed.
    #[default]
    Passing,
    /// Calls wait while the attempts in flight are at a limit.
    Limiting,
    /// A few calls go through to test the destination. A circuit breaker calls this half open.
    Probing,
    /// Every call fails at once. A circuit breaker calls this open.
    Refusing,
}

/// A gate's state at one moment.
///
/// A gate keeps no timer, so its state moves on only when a call reaches it. The adaptive gate
/// treats each route apart, and shows the state of the one that it holds back most.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GateSnapshot {
    /// What it does with calls.
    pub state: GateState,
    /// Attempts that the gate let through and that have not ended.
    pub in_flight: u32,
    /// The most attempts that it now allows in flight, over the routes that it limits, if any.
    pub limit: Option<u32>,
    /// Whether it takes the destination to be down: `state` is probing or refusing. This is the
    /// opposite of a circuit breaker's "closed", so prefer `state`.
    pub closed: bool,
    /// Calls that are waiting.
    pub waiting: u32,
    /// Attempts held since the policy was built, or that would have been if it were enforced.
    pub held: u64,
    /// Calls refused because the line was full or the circuit open, or that would have been.
    pub refused: u64,
    /// Held calls given up because they could no longer finish in time.
    pub shed: u64,
}
