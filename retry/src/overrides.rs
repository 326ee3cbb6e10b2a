//! What sets one call apart from the others through its policy.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::Policy;
use crate::call::CallOptions;
use crate::time::nanos;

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
    pub(crate) within: Option<Duration>,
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

    /// Ends the call within `limit`, or at its deadline if that is sooner. Unlike
    /// [`deadline`](Self::deadline) it never lengthens a call, so it suits the time that your own
    /// caller has left. Of several, the shortest holds.
    pub fn within(mut self, limit: Duration) -> Self {
        self.within = self.within.into_iter().chain([limit]).min();
        self
    }

    /// Whether doing the work twice is harmless, whatever the HTTP method says.
    ///
    /// `true` lets a `POST` be retried and hedged. `false` forbids a hedge, and a retry of
    /// anything that may have run.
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

    /// Adds these to the overrides that a request has already, where inserting them would replace
    /// those. Of a limit that both set, this one holds.
    ///
    /// ```
    /// # let mut request = http::Request::new(());
    /// use stormbreak::Overrides;
    ///
    /// Overrides::new().idempotent(true).add_to(request.extensions_mut());
    /// Overrides::new().max_attempts(5).add_to(request.extensions_mut());
    /// ```
    #[cfg(feature = "__http")]
    pub fn add_to(self, extensions: &mut http::Extensions) {
        let earlier = extensions.get_or_insert_default::<Self>();
        let (ours, theirs) = (self.options, earlier.options);
        *earlier = Self {
            options: CallOptions {
                seed: ours.seed.or(theirs.seed),
                endpoint: ours.endpoint.or(theirs.endpoint),
                max_attempts: ours.max_attempts.or(theirs.max_attempts),
                attempt_timeout: ours.attempt_timeout.or(theirs.attempt_timeout),
                deadline: ours.deadline.or(theirs.deadline),
            },
            idempotent: self.idempotent.or(earlier.idempotent),
            within: self.within.into_iter().chain(earlier.within).min(),
        };
    }

    /// `options`, with the deadline that they have under `policy` cut to [`within`](Self::within).
    #[inline]
    pub(crate) fn shorten(&self, mut options: CallOptions, policy: &Policy) -> CallOptions {
        if let Some(limit) = self.within {
            let usual = || policy.shared.deadline.load(Relaxed);
            if nanos(limit) < options.deadline.map_or_else(usual, nanos) {
                options.deadline = Some(limit);
            }
        }
        options
    }

    /// Seeds this call's jitter.
    #[cfg(feature = "unstable")]
    #[doc(hidden)]
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = Some(seed);
        self
    }
}
