//! The verdict on an attempt, and the one rule for whether its request may be sent again.
//!
//! A request is repeated only if doing its work twice is harmless, or if the attempt is known not
//! to have run: it never arrived, or the server refused it. Neither is known after a redirect,
//! since the server that redirected may have acted first.

use http::{HeaderMap, StatusCode};

use super::{Reply, Retry, classify, retry_after, signals};
use crate::Verdict;
use crate::driver::adapter::Sending;
use crate::verdict::Outcome;

/// What an adapter knows of an attempt that failed, besides its reply.
pub(crate) struct Facts<'a> {
    /// The request's.
    pub(crate) headers: &'a HeaderMap,
    /// Whether doing the request's work twice is harmless.
    pub(crate) idempotent: bool,
    /// Whether the adapter is able to send all of the request again.
    pub(crate) resendable: bool,
    /// Whether the last hop never took the request in.
    pub(crate) unsent: bool,
    pub(crate) redirects: Redirects,
    pub(crate) running: &'a mut Running,
}

/// Whether an attempt followed a redirect.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Redirects {
    Impossible,
    /// None was seen, but something below may follow them unseen.
    Unseen,
    Followed,
}

/// Counts the attempts of one call that a server may still be working on.
#[derive(Default)]
pub(crate) struct Running {
    started: u32,
    over: u32,
    /// Whether attempts have run side by side, so that each may have met another's work.
    has_raced: bool,
}

impl Running {
    #[inline]
    pub(crate) fn start(&mut self, attempt: Sending) {
        self.started = self.started.max(attempt.number);
        self.has_raced |= attempt.is_hedge;
    }

    /// Whether there is one besides the attempt that is being judged.
    fn has_another(&self) -> bool {
        self.has_raced || self.started.saturating_sub(self.over) > 1
    }
}

impl Retry {
    /// The user's verdict, or else the protocol's `usual` one. A success is not asked for `facts`.
    #[inline]
    pub(crate) fn judge<'a>(
        &self,
        reply: &Reply<'_>,
        usual: Verdict,
        facts: impl FnOnce() -> Facts<'a>,
    ) -> Verdict {
        let chosen = self.classifier.as_ref().and_then(|judge| judge(reply));
        match chosen.unwrap_or(usual) {
            verdict if verdict.is_success() => verdict,
            _ => self.judge_failure(reply, chosen, usual, facts()),
        }
    }

    #[cold]
    fn judge_failure(
        &self,
        reply: &Reply<'_>,
        chosen: Option<Verdict>,
        usual: Verdict,
        facts: Facts<'_>,
    ) -> Verdict {
        let (mut verdict, refused, over) = match reply.result {
            Ok(head) => {
                let limited = classify::is_rate_limit(head, &self.rate_limit_statuses);
                let refused = limited
                    || classify::is_refusal(head.status)
                    || chosen.is_some_and(|chosen| chosen.outcome == Outcome::Throttled);
                let usual = if limited {
                    Verdict::throttled()
                } else if facts.is_conflict_with_itself(head.status) {
                    Verdict::transient()
                } else {
                    usual
                };
                let verdict = chosen.unwrap_or_else(|| classify::as_advised(usual, head));
                let over = refused || !classify::leaves_work_running(head.status);
                (with_wait(verdict, head.headers), refused, over)
            }
            Err(error) => {
                let mut verdict = chosen.unwrap_or(usual);
                // Some layer below has retried already, and retries must not multiply.
                verdict.repeatable &= crate::Error::find(error).is_none();
                (verdict, false, facts.unsent)
            }
        };
        verdict.repeatable &= self.may_repeat(&facts, refused);
        facts.running.over = facts.running.over.saturating_add(over.into());
        verdict
    }

    fn may_repeat(&self, facts: &Facts<'_>, refused: bool) -> bool {
        let refused = refused && self.retry_refused;
        let never_ran = match facts.redirects {
            Redirects::Impossible => refused || facts.unsent,
            Redirects::Unseen => refused || (facts.unsent && self.retry_unsent),
            Redirects::Followed => false,
        };
        facts.resendable && (facts.idempotent || never_ran)
    }
}

impl Facts<'_> {
    /// A server answers 409 to an idempotency key that it is still working on.
    fn is_conflict_with_itself(&self, status: StatusCode) -> bool {
        status == StatusCode::CONFLICT
            && self.running.has_another()
            && classify::has_idempotency_key(self.headers)
    }
}

/// Puts a retry off for as long as the server asks.
fn with_wait(mut verdict: Verdict, headers: &HeaderMap) -> Verdict {
    if verdict.outcome.shows_health() {
        return verdict;
    }
    // A classifier's wait is a least one, and a shield's only advice.
    let advised = signals::millis(headers, signals::OVERLOADED);
    if let Some(advised) = advised.filter(|_| verdict.retry_after.is_none()) {
        (verdict.outcome, verdict.retry_after) = (Outcome::Overloaded, Some(advised));
    } else if let Some(asked) = retry_after::asked(headers).filter(|wait| !wait.is_zero()) {
        verdict.outcome = Outcome::Throttled;
        verdict.retry_after = verdict.retry_after.or(Some(asked));
    }
    verdict
}
