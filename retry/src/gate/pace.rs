//! Learns from each attempt when the next one may be sent.

use std::time::Duration;

use super::average::blend;
use super::outage::Outage;
use super::sample::Sample;
use super::spacing::PlannedRetry;
use super::ticket::Flight;
use super::window::Window;
use crate::Verdict;
use crate::time::{Time, later, secs};
use crate::verdict::Outcome;

/// An error in less than this share of the lowest mean latency says nothing of the queue.
const QUICK_ERROR: f64 = 0.125;
/// One quicker still, while attempts are limited, is the destination shedding load.
const INSTANT_ERROR: f64 = 0.02;
/// A rest takes at most this share of a call's spare time, so a lone call is never starved.
const LONGEST_REST: f64 = 0.8;
/// With this many calls waiting, the longest rest is halved: more is at stake in finding out.
const CROWD: f64 = 16.0;
/// A full window lets one more through after this many timeouts, in case its attempts have hung.
const STUCK: f64 = 1.5;

/// The policy's settings of the same names, which the pace scales itself by.
pub(crate) struct Timing {
    pub(crate) attempt_timeout: Option<Duration>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) base: Duration,
}

/// Times are in seconds.
#[derive(Debug, Default)]
pub(super) struct Pace {
    window: Window,
    pub(super) outage: Outage,
    attempt_timeout: Option<f64>,
    /// When attempts time out by a limit that is not the policy's, such as the HTTP client's.
    seen_timeout: Option<f64>,
    deadline: Option<f64>,
    /// The deadline, or the longest hold for calls that have none.
    patience: f64,
    base: f64,
    /// The share of recent attempts that failed.
    failing: f64,
    ended: f64,
    last_sent: Time,
    rest_until: Time,
}

impl Pace {
    pub(super) fn configure(&mut self, timing: &Timing, max_wait: Duration) {
        self.attempt_timeout = timing.attempt_timeout.map(|limit| limit.as_secs_f64());
        self.deadline = timing.deadline.map(|limit| limit.as_secs_f64());
        self.patience = self.deadline.unwrap_or(max_wait.as_secs_f64());
        self.base = timing.base.as_secs_f64();
    }

    /// How long an attempt may take before it is wasted.
    #[inline]
    fn timeout(&self) -> f64 {
        match (self.attempt_timeout.or(self.seen_timeout), self.deadline) {
            (Some(timeout), Some(deadline)) => timeout.min(deadline),
            (Some(limit), None) | (None, Some(limit)) => limit,
            (None, None) => self
                .patience
                .max(4.0 * self.window.baseline.usual)
                .max(1e-3),
        }
    }

    #[inline]
    pub(super) fn limit(&self) -> Option<f64> {
        self.window.limit()
    }

    /// The time in which nearly every attempt now ends.
    pub(super) fn ample_time(&self) -> f64 {
        self.window.ample_time().min(self.timeout())
    }

    /// With less time than this, an attempt is not worth sending.
    pub(super) fn least_time(&self) -> f64 {
        self.window.baseline.lowest
    }

    /// When the window allows the next attempt, unless one of those `in_flight` ends first.
    #[inline]
    pub(super) fn window_opens(&self, in_flight: u32) -> Time {
        match self.limit() {
            Some(limit) if f64::from(in_flight) >= limit => {
                later(self.last_sent, STUCK * self.timeout())
            }
            _ => self.rest_until,
        }
    }

    #[inline]
    pub(super) fn next_send(&self, in_flight: u32) -> Time {
        self.outage.next_send().max(self.window_opens(in_flight))
    }

    #[inline]
    pub(super) fn sent(&mut self, now: Time, waiting: usize) {
        self.last_sent = now;
        self.outage.sent(now, waiting, self.patience);
    }

    /// For when the signs of congestion turn out to have come from one broken endpoint.
    pub(super) fn forget_congestion(&mut self) {
        self.window.reset();
        self.rest_until = Time::ZERO;
    }

    pub(super) fn retry_wait(&self, retry: &PlannedRetry) -> Duration {
        retry.spaced(self.failing, self.ample_time())
    }

    #[inline]
    pub(super) fn learn(
        &mut self,
        flight: &Flight,
        deadline: Time,
        verdict: Verdict,
        now: Time,
        waiting: usize,
    ) {
        let outcome = match (verdict.outcome, verdict.retry_after) {
            (Outcome::Transient, Some(wait)) if !wait.is_zero() => Outcome::Throttled,
            (outcome, _) => outcome,
        };
        let latency = secs(flight.sent, now);
        self.count(outcome, now);
        self.notice_timeout(outcome, latency, now < deadline);
        let sample = self.sample(flight, outcome, latency);
        if let Some(sample) = &sample {
            self.window.observe(sample, self.timeout(), waiting > 0);
        }
        self.rest_until = match self.limit() {
            Some(limit) if limit < 1.0 && outcome != Outcome::Permanent => {
                // What this attempt cost the destination, as far as a caller can tell.
                let cost = match outcome {
                    Outcome::Throttled => verdict
                        .retry_after
                        .map_or(self.base, |wait| wait.as_secs_f64())
                        .max(latency),
                    _ if sample.is_none() => self.timeout(),
                    _ => latency,
                };
                let spare = self.patience - self.least_time();
                let longest = LONGEST_REST * spare / (1.0 + waiting as f64 / CROWD);
                later(now, (cost * (1.0 / limit - 1.0)).min(longest))
            }
            _ => Time::ZERO,
        };
    }

    #[inline]
    fn count(&mut self, outcome: Outcome, now: Time) {
        let failed = !outcome.shows_health();
        if failed || self.failing > 0.0 {
            blend(
                &mut self.failing,
                f64::from(failed),
                1.0 / (self.ended + 2.0),
            );
        }
        self.ended = (self.ended + 1.0).min(15.0);
        match outcome {
            Outcome::Success | Outcome::Permanent => self.outage.succeeded(now, self.patience),
            Outcome::Transient => self.outage.failed(now),
            Outcome::Throttled | Outcome::TimedOut => {}
        }
    }

    #[inline]
    fn notice_timeout(&mut self, outcome: Outcome, latency: f64, before_deadline: bool) {
        if outcome != Outcome::TimedOut {
            self.seen_timeout = self.seen_timeout.filter(|&timeout| latency <= timeout);
        } else if before_deadline && latency > self.window.baseline.usual {
            self.seen_timeout = Some(self.seen_timeout.map_or(latency, |seen| seen.max(latency)));
        }
    }

    /// What an attempt says about the destination's queue, if anything.
    #[inline]
    fn sample(&self, flight: &Flight, outcome: Outcome, latency: f64) -> Option<Sample> {
        let (lowest, timeout) = (self.least_time(), self.timeout());
        let (latency, answered) = match outcome {
            Outcome::Success => (latency, true),
            Outcome::Transient if latency > QUICK_ERROR * lowest => (latency, true),
            Outcome::Transient if latency < INSTANT_ERROR * lowest && self.limit().is_some() => {
                (timeout, false)
            }
            Outcome::Transient | Outcome::Permanent => return None,
            Outcome::Throttled => (timeout, false),
            // An attempt that the deadline cut short would have taken longer.
            Outcome::TimedOut => (latency.max(self.window.ample_time()), false),
        };
        let (load, early) = (flight.load.into(), flight.early);
        Some(Sample {
            latency: latency.min(timeout),
            load,
            answered,
            early,
        })
    }
}
