//! What sets one call apart from the others through its policy.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use crate::call::CallOptions;

/// Limits for one call, in place of its policy's. The call still draws on the policy's budget.
///
/// Give it to a closure's call with `with`, and to an HTTP or gRPC request as an extension.
///
/// ```
/// use std::time::Duration;
/// use stormbreak::{Overrides, Policy};
///
/// let in_a_hurry = Overrides::new().max_attempts(2).deadline(Duration::from_millis(300));
/// let policy = Policy::default();
/// let port: u16 = policy.retry_blocking(|| "8000".parse()).with(in_a_hurry).call()?;
/// # Ok::<(), stormbreak::Error<std::num::ParseIntError>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Overrides {
    pub(crate) options: CallOptions,
    pub(crate) idempotent: Option<bool>,
}

impl Overrides {
    /// Overrides nothing.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// The most attempts, the first included, so 0 and 1 both mean no retry. A policy whose
    /// backoff is `none` never retries, whatever this says.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.options.max_attempts = Some(attempts);
        self
    }

    /// How long one attempt may take. [`Duration::MAX`] lifts the policy's limit.
    pub fn attempt_timeout(mut self, timeout: Duration) -> Self {
        self.options.attempt_timeout = Some(timeout);
        self
    }

    /// How long the whole call may take. [`Duration::MAX`] lifts the policy's limit.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.options.deadline = Some(deadline);
        self
    }

    /// Whether doing the work twice is harmless, whatever the HTTP method says.
    ///
    /// `true` lets a `POST` be retried. `false` forbids a retry of anything that may have run.
    pub fn idempotent(mut self, idempotent: bool) -> Self {
        self.idempotent = Some(idempotent);
        self
    }

    /// Names the route or operation, so that the gate does not take one that always fails for an
    /// outage of the whole destination. HTTP and gRPC calls get a name from their method and path.
    pub fn endpoint(mut self, name: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        self.options.endpoint = Some(hasher.finish());
        self
    }

    /// Seeds this call's jitter.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }
}
