//! A call that is made on behalf of a request which a shield has let in.

use std::borrow::Borrow;
use std::time::Duration;

use super::{Call, Step};
use crate::serving::Serving;
use crate::time::Time;
use crate::verdict::Outcome;
use crate::{Policy, StopReason};

/// How often a call in a gate's line asks whether its service can still afford that.
const RECHECK: Duration = Duration::from_millis(100);

impl<P: Borrow<Policy> + Clone> Call<P> {
    /// Gives a new call the deadline of `serving`, if that is sooner than its own.
    pub fn on_behalf_of(&mut self, serving: Serving, now: Time) {
        let shared = &*self.policy.borrow().shared;
        if serving.deadline() != Time::NEVER {
            self.limits.shorten(serving.deadline().since(now), shared);
        }
        serving.call_began(now);
        self.trouble.force().serving = Some(serving);
    }

    /// Whether this attempt is a retry, or is made for a request that is one.
    #[inline]
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub fn is_retry(&self) -> bool {
        self.attempts > 1 || self.serving().is_some_and(Serving::is_retry)
    }

    pub(super) fn serving(&self) -> Option<&Serving> {
        self.trouble.get()?.serving.as_ref()
    }

    /// Its request, unless every shield only watches that, and so must change nothing.
    pub(super) fn enforced_serving(&self) -> Option<&Serving> {
        self.serving().filter(|it| it.is_enforced())
    }

    /// Ends a hold at once if the service is short of workers.
    pub(super) fn afford(&mut self, step: Step<()>, now: Time) -> Step<()> {
        match (step, self.enforced_serving()) {
            (Step::Hold { .. }, Some(serving)) if serving.cannot_wait(now) => {
                let gate = &self.policy.borrow().shared.gate;
                gate.turn_away(&mut self.trouble.force().ticket);
                self.stop(StopReason::Shed)
            }
            (Step::Hold { until }, Some(_)) if self.is_in_line() => Step::Hold {
                until: until.min(now + RECHECK),
            },
            (step, _) => step,
        }
    }

    /// Whether a retry after `outcome` may keep a worker. One after a plain error soon ends.
    pub(super) fn can_afford_retry(&self, outcome: Outcome, now: Time) -> bool {
        outcome == Outcome::Transient || !self.serving().is_some_and(|it| it.cannot_wait(now))
    }
}

impl<P: Borrow<Policy>> Call<P> {
    /// Tells the request how the call ended, unless that has been done.
    pub(crate) fn report_end(&mut self, stop: Option<StopReason>, now: Option<Time>) {
        if let Some(serving) = self.trouble.made.as_mut().and_then(|it| it.serving.take()) {
            serving.call_ended(stop.map(|reason| (reason, self.attempts)), now);
        }
    }
}
