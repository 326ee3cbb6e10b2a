//! Our backoff, for those who keep reqwest-retry or another user of `retry-policies`.

use std::time::{Duration, SystemTime};

use retry_policies::{RetryDecision, RetryPolicy};

use crate::backoff::Waits;
use crate::settings::resolved::Resolved;
use crate::{BackoffKind, Policy};

/// A policy's backoff, attempt limit and deadline alone, as a [`RetryPolicy`].
///
/// That trait never hears of a success or a response, so there is no budget, no gate and no
/// `Retry-After`. It keeps nothing between retries either, so decorrelated jitter draws each wait
/// from a fresh sequence. For the rest, move to the middleware.
///
/// ```
/// use reqwest_retry::RetryTransientMiddleware;
/// use stormbreak::{Mode, Settings};
///
/// let backoff = Settings::new().mode(Mode::EqualJitter).max_attempts(4).build()?.backoff();
/// let middleware = RetryTransientMiddleware::new_with_policy(backoff);
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Backoff(Policy);

impl Policy {
    /// This policy's backoff, which follows its [updates](Self::update).
    pub fn backoff(&self) -> Backoff {
        Backoff(self.clone())
    }
}

impl RetryPolicy for Backoff {
    fn should_retry(&self, started: SystemTime, past_retries: u32) -> RetryDecision {
        let settings = self.0.resolved();
        let attempts = past_retries.saturating_add(1);
        if attempts >= settings.attempt_limit() {
            return RetryDecision::DoNotRetry;
        }
        let deadline = settings
            .deadline
            .and_then(|limit| started.checked_add(limit));
        let seed = self.0.shared.identity.next_seed();
        match SystemTime::now().checked_add(wait(&settings, attempts, seed)) {
            Some(at) if deadline.is_none_or(|deadline| at < deadline) => {
                RetryDecision::Retry { execute_after: at }
            }
            _ => RetryDecision::DoNotRetry,
        }
    }
}

fn wait(settings: &Resolved, retry: u32, seed: Option<u64>) -> Duration {
    // By then a decorrelated sequence has forgotten where it started.
    const MEMORY: u32 = 64;
    let (mut waits, schedule) = (Waits::new(seed), settings.schedule());
    if settings.backoff == BackoffKind::DecorrelatedJitter {
        for earlier in 1..retry.min(MEMORY) {
            waits.before(earlier, &schedule);
        }
    }
    waits.before(retry, &schedule)
}
