//! What one attempt says about the destination's queue.

/// How one attempt went. Times are in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// At most the timeout.
    pub(super) latency: f64,
    /// Attempts in flight when it was sent, itself included.
    pub(super) load: f64,
    pub(super) answered: bool,
    /// Whether it was among the first attempts ever sent.
    pub(super) early: bool,
}
