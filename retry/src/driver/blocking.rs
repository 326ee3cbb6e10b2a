//! Retries a blocking closure.

use std::cell::LazyCell;
use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use super::clock::time_of;
use super::observed::Running;
use super::progress::{Failure, Progress, Sequel};
use crate::call::{CallOptions, Step};
use crate::observe::Status;
use crate::{Error, Overrides, Policy, Verdict};

impl Policy {
    /// Runs a blocking `operation` under this policy, once [`call`](BlockingRetry::call) is called.
    ///
    /// A running closure cannot be cut off, so give it a timeout of its own. The deadline still
    /// stops further attempts. It is never hedged.
    ///
    /// ```
    /// let policy = stormbreak::Policy::default();
    /// let port: u16 = policy.retry_blocking(|| "8000".parse()).call()?;
    /// # Ok::<(), stormbreak::Error<std::num::ParseIntError>>(())
    /// ```
    pub fn retry_blocking<T, E, F>(
        &self,
        operation: F,
    ) -> BlockingRetry<'_, F, impl FnMut(&Result<T, E>) -> Verdict + use<T, E, F>>
    where
        F: FnMut() -> Result<T, E>,
    {
        let classify = |result: &Result<T, E>| Verdict::of(result, |_| true);
        BlockingRetry {
            policy: self,
            overrides: Overrides::new(),
            operation,
            classify,
        }
    }
}

/// A blocking call that is ready to run. See [`Policy::retry_blocking`].
#[must_use = "nothing runs until `call` is called"]
pub struct BlockingRetry<'a, F, C> {
    policy: &'a Policy,
    overrides: Overrides,
    operation: F,
    classify: C,
}

impl<'a, T, E, F, C> BlockingRetry<'a, F, C>
where
    F: FnMut() -> Result<T, E>,
    C: FnMut(&Result<T, E>) -> Verdict,
{
    /// Retries only the errors for which `retryable` is true. Without this, every error is retried.
    pub fn when(
        self,
        mut retryable: impl FnMut(&E) -> bool,
    ) -> BlockingRetry<'a, F, impl FnMut(&Result<T, E>) -> Verdict> {
        self.classify(move |result| Verdict::of(result, &mut retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    pub fn classify<D>(self, classify: D) -> BlockingRetry<'a, F, D>
    where
        D: FnMut(&Result<T, E>) -> Verdict,
    {
        BlockingRetry {
            policy: self.policy,
            overrides: self.overrides,
            operation: self.operation,
            classify,
        }
    }

    /// Sets this call apart from the policy's limits. It still draws on the policy's budget.
    pub fn with(mut self, overrides: Overrides) -> Self {
        self.overrides = overrides;
        self
    }

    /// Runs the call, sleeping on this thread between attempts.
    ///
    /// # Errors
    ///
    /// If retrying stops before an attempt returns `Ok`.
    pub fn call(mut self) -> Result<T, Error<E>> {
        let mut now = || time_of(Instant::now());
        let mut progress = Progress::new(self.policy, CallOptions::default());
        progress.apply(&self.overrides);
        let unpark = LazyCell::new(|| Waker::from(Arc::new(Unpark(thread::current()))));
        let mut shelved = None;
        loop {
            let mut running = Running::blank();
            match progress.start(&mut running, &mut now, || &*unpark) {
                Step::Send(()) => shelved = None,
                Step::Hold { until } => {
                    thread::park_timeout(until.since(now()));
                    continue;
                }
                Step::Stop(reason) => return shelved.ok_or_else(|| progress.error(reason)),
            }
            let result = progress.call.within(&running, &mut self.operation);
            let (verdict, status) = ((self.classify)(&result), Status::default());
            let result = match result {
                Ok(value) if verdict.is_success() => {
                    progress.succeed(&mut running, status, &mut now);
                    return Ok(value);
                }
                result => Some(result),
            };
            let failure = Failure {
                result,
                verdict,
                status,
            };
            let prepare = |failure: &mut Failure<T, E>, is_deferred| {
                if is_deferred {
                    shelved = failure.take_value();
                }
                Ok(())
            };
            match progress.fail(&mut running, failure, now(), prepare) {
                Sequel::End(result) => return result,
                Sequel::RetryAt(until) => thread::sleep(until.since(now())),
                Sequel::OthersInFlight => {}
            }
        }
    }
}

impl<F, C> fmt::Debug for BlockingRetry<'_, F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockingRetry")
            .field("policy", self.policy)
            .finish_non_exhaustive()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
